//! PTX that does nothing, but across which the assembler moves no load and no prefetch.

/// The assembler would drop a second test of the same condition, so each use has its own.
#[derive(Clone, Copy)]
pub(super) enum Fence {
    AfterWait = 0,
    AfterPrefetches = 1,
}

impl Fence {
    /// An exit from `entry` that no thread takes, since the first word of a launch is an address.
    pub(super) fn text(self, entry: &str) -> String {
        format!(
            "{{\n.reg .b64 %first;\n.reg .pred %never;\nld.param.b64 %first, [{entry}_param_0];\n\
             setp.eq.b64 %never, %first, {};\n@%never exit;\n}}\n",
            self as u8
        )
    }
}
