//! Estimates the stack of a kernel that recurses or calls through pointers, as formatting does.
//!
//! For any other kernel the driver works it out. For these it reserves 1 KiB a thread, which printing
//! one float overflows.

use std::collections::HashMap;

use anyhow::Result;

use super::wrapper::kernel;
use crate::llvm::{Module, Value, opcode};

/// Saved registers and spills, which only the driver's compiler knows.
const FRAME_BYTES: u64 = 128;
/// For recursion, and for the frames of nested formatters.
const SPARE_BYTES: u64 = 2048;

/// 0 if the driver needs no help.
pub(crate) fn bytes_to_reserve(module: &Module<'_>) -> Result<u64> {
    let mut walk = Walk { module, depths: HashMap::new(), is_open_ended: false };
    let direct = walk.depth(kernel(module)?);
    if !walk.is_open_ended {
        return Ok(0);
    }
    let is_pointed_at = |function: &Value| {
        function
            .users()
            .iter()
            .any(|user| !user.is_instruction() || user.callee() != Some(*function))
    };
    let indirect = module
        .functions()
        .into_iter()
        .filter(is_pointed_at)
        .map(|function| walk.depth(function))
        .max();
    Ok(direct + indirect.unwrap_or(0) + SPARE_BYTES)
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
        let (mut own, mut deepest) = (FRAME_BYTES, 0);
        for instruction in function.instructions() {
            own += self.module.stack_bytes(instruction);
            match instruction.callee() {
                Some(callee) if callee.is_declaration() => {}
                Some(callee) => deepest = deepest.max(self.depth(callee)),
                None => {
                    self.is_open_ended |= instruction.is(opcode::CALL)
                        && instruction.operands().last().is_some_and(|called| !called.is_assembly())
                }
            }
        }
        self.depths.insert(function, Some(own + deepest));
        own + deepest
    }
}
