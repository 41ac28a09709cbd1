//! bytemuck's `Pod` trait, with Sikl's derive under the same name.

// With its `derive` feature, bytemuck has a macro of this name too. Ours hides it, since a name
// that is spelled out comes before one from a glob.
pub use bytemucks::*;
pub use sikl_macros::Pod;

mod bytemucks {
    pub use bytemuck::Pod;
}

/// What the derive asks of each field. It exists so that the mistake gets advice.
///
/// # Safety
/// The type is `Pod`.
#[diagnostic::on_unimplemented(
    message = "a `Pod` struct cannot have a field of type `{Self}`",
    label = "not `Pod`",
    note = "any bits must make a value: use numbers, other `Pod` structs and arrays of those"
)]
pub unsafe trait PodField {}

// SAFETY: the bound says so.
#[diagnostic::do_not_recommend]
unsafe impl<T: bytemuck::Pod> PodField for T {}
