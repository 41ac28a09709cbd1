//! Estimates the stack of a kernel that recurses or calls through pointers, as formatting does.
//!
//! For any other kernel the driver works it out. For these it reserves 1 KiB a thread, which printing
//! one float overflows.

use std::collections::HashMap;

use anyhow::Result;

use super::call_graph::{is_indirect_call, is_pointed_at};
use super::wrapper::kernel;
use crate::llvm::{Module, Value};

/// Saved registers and spills, which only the driver's compiler knows.
const FRAME_BYTES: u64 = 128;
/// For the frames of nested formatters, and for spills beyond [`FRAME_BYTES`].
const SPARE_BYTES: u64 = 2048;

/// What a thread needs if no function is entered twice, or 0 if the driver needs no help.
pub(crate) fn bytes_to_reserve(module: &Module<'_>) -> Result<u64> {
    let (bytes, is_open_ended) = once_through(module)?;
    Ok(if is_open_ended { bytes + SPARE_BYTES } else { 0 })
}

/// What the kernel's callees need if none is entered twice.
pub(super) fn bytes_of_callees(module: &Module<'_>) -> Result<u64> {
    Ok(once_through(module)?.0 - frame(module, kernel(module)?))
}

/// The deepest chain of calls that has no function twice, and whether there can be a deeper one.
fn once_through(module: &Module<'_>) -> Result<(u64, bool)> {
    let mut walk = Walk { module, depths: HashMap::new(), is_open_ended: false };
    let direct = walk.depth(kernel(module)?);
    if !walk.is_open_ended {
        return Ok((direct, false));
    }
    let pointed_at = module.functions().into_iter().filter(|&function| is_pointed_at(function));
    let indirect = pointed_at.map(|function| walk.depth(function)).max();
    Ok((direct + indirect.unwrap_or(0), true))
}

fn frame(module: &Module<'_>, function: Value) -> u64 {
    let variables =
        function.instructions().into_iter().map(|variable| module.stack_bytes(variable));
    FRAME_BYTES + variables.sum::<u64>()
}

struct Walk<'a> {
    module: &'a Module<'a>,
    /// `None` while the function is being walked.
    depths: HashMap<Value, Option<u64>>,
    is_open_ended: bool,
}

impl Walk<'_> {
    /// The stack of the deepest chain of direct calls from `function`.
    fn depth(&mut self, function: Value) -> u64 {
        if let Some(&depth) = self.depths.get(&function) {
            self.is_open_ended |= depth.is_none();
            return depth.unwrap_or(0);
        }
        self.depths.insert(function, None);
        let (own, mut deepest) = (frame(self.module, function), 0);
        for instruction in function.instructions() {
            match instruction.callee() {
                Some(callee) if callee.is_declaration() => {}
                Some(callee) => deepest = deepest.max(self.depth(callee)),
                None => self.is_open_ended |= is_indirect_call(instruction),
            }
        }
        self.depths.insert(function, Some(own + deepest));
        own + deepest
    }
}
