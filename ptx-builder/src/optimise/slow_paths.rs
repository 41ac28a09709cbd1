//! Keeps operands that an `if` rules out from a division or a square root.
//!
//! LLVM takes both to be cheap, and works them out before the `if`. A zero or a negative number then
//! sends the whole warp down the assembler's slow path, for a result that nothing uses.

use crate::llvm::{Builder, Module, Value, fast_math, opcode};

pub(super) fn has_slow_path(value: Value) -> bool {
    (value.is(opcode::FDIV) || value.callee().is_some_and(is_root))
        && (value.ty().is_f64() || value.allowed_float_changes() & fast_math::APPROXIMATE == 0)
}

fn is_root(function: Value) -> bool {
    function.name().starts_with("llvm.sqrt.")
}

/// This comes before LLVM's passes. Options do the same for a division that has more in its branch.
pub(super) fn keep_roots_in_their_branches(module: &Module<'_>) {
    for root in module.functions().into_iter().filter(|&it| is_root(it)) {
        root.remove_attribute("speculatable");
    }
}

/// Where only one arm of a choice has a quotient, divides ones when the other is chosen.
pub(crate) fn disarm_divisions(kernel: Value) {
    for division in kernel.instructions() {
        if !division.is(opcode::FDIV) || !has_slow_path(division) {
            continue;
        }
        let [choice] = division.users()[..] else { continue };
        if !choice.is(opcode::SELECT) || choice.block() != division.block() {
            continue;
        }
        let (builder, arms, one) =
            (Builder::before(choice), choice.operands(), division.ty().float(1.0));
        let harmless = |operand: Value| match arms[1] == division {
            _ if operand.is_constant() => operand,
            true => builder.select(arms[0], operand, one),
            false => builder.select(arms[0], one, operand),
        };
        let operands: Vec<Value> = division.operands().into_iter().map(harmless).collect();
        division.replace_by(builder.copy(division, &operands));
        division.erase();
    }
}
