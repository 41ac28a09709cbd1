//! What an instruction may do besides giving a value.

use crate::llvm::{Value, opcode, ordering};
use crate::nvptx::intrinsics::READABLE;

/// Whether the instruction gives poison at worst, whatever its operands are.
pub(super) fn is_harmless(instruction: Value) -> bool {
    use opcode::*;
    match instruction.opcode() {
        // These are undefined for a divisor that is zero or poison. The signed ones are for -1 too.
        DIVIDE | REMAINDER => instruction.operands()[1].constant().is_some_and(|by| by != 0),
        CALL => instruction.callee().is_some_and(|callee| callee.has_attribute("speculatable")),
        // Sums, products, shifts, bit operations, addresses and casts.
        ADD..=FMUL | FDIV | SHIFT_LEFT..=XOR | ADDRESS..=BIT_CAST => true,
        COMPARE | FLOAT_COMPARE | PHI | SELECT | EXTRACT | NEGATE | FREEZE => true,
        _ => false,
    }
}

/// Threads that meet at a barrier or a shuffle must all be at the same copy of it.
pub(super) fn may_be_copied(instruction: Value) -> bool {
    !instruction.is(opcode::CALL)
        || instruction.is_pure_assembly()
        || instruction.callee().is_some_and(|callee| {
            let name = callee.name();
            name == READABLE || name.starts_with("llvm.") && !callee.has_attribute("convergent")
        })
}

/// Whether it is a fence, or an atomic access that orders others.
pub(super) fn synchronises(instruction: Value) -> bool {
    use opcode::*;
    matches!(instruction.opcode(), FENCE | LOAD | STORE | COMPARE_EXCHANGE | READ_MODIFY_WRITE)
        && instruction.ordering() >= ordering::ACQUIRE
}

/// Whether it only computes a value from its operands, or chooses the next block.
pub(super) fn only_computes(instruction: Value) -> bool {
    use opcode::*;
    is_harmless(instruction)
        || instruction.is_pure_assembly()
        || matches!(instruction.opcode(), BRANCH..=UNREACHABLE | ADD..=XOR)
}

/// Whether a work-item that is certain to fail may leave it out, if it does not need the result.
///
/// Its launch's output is then void. The other threads of its group wait at their barrier until it
/// has made its report, so none goes on without its stores and reports a failure that came of that.
pub(super) fn may_be_skipped(instruction: Value) -> bool {
    const CALLS: [&str; 7] = [
        READABLE,
        "llvm.assume",
        "llvm.experimental.noalias",
        "llvm.lifetime",
        "llvm.mem",
        "llvm.nvvm.bar",
        "llvm.nvvm.shfl",
    ];
    only_computes(instruction)
        || instruction.is_plain_access()
        || instruction.callee().is_some_and(|callee| {
            let name = callee.name();
            CALLS.iter().any(|start| name.starts_with(start))
        })
}
