//! Decides once how a kernel's floats round, so that all forms made from it give the same bits.
//!
//! Left to LLVM and the assembler, what is fused or reordered depends on the code around it. So each
//! change that the float mode allows is made here or never, and the permissions are then taken away.

use crate::llvm::fast_math::{APPROXIMATE, CONTRACT, RECIPROCAL};
use crate::llvm::{Builder, Module, Value, opcode};

pub(crate) fn settle_rounding(module: &Module<'_>) {
    let those = |opcodes: &'static [u32], flag| {
        module.instructions().into_iter().filter(move |&value| {
            opcodes.iter().any(|&opcode| allows(value, opcode, flag))
                && (value.ty().is_f32() || value.ty().is_f64())
        })
    };
    those(&[opcode::FDIV], RECIPROCAL).for_each(multiply_by_reciprocal);
    those(&[opcode::FDIV], APPROXIMATE).for_each(|reciprocal| join_with_root(reciprocal, module));
    those(&[opcode::FADD, opcode::FSUB], CONTRACT).for_each(|sum| fuse(sum, module));
    // LLVM's C interface cannot clear a permission. A division keeps its own, which only reciprocals have now.
    for value in those(&[opcode::FADD, opcode::FSUB, opcode::FMUL], CONTRACT) {
        let operands = value.operands();
        value.replace_by(Builder::before(value).binary(value.opcode(), operands[0], operands[1]));
        value.erase();
    }
}

fn allows(value: Value, opcode: u32, change: u32) -> bool {
    value.is(opcode) && value.allowed_float_changes() & change != 0
}

fn multiply_by_reciprocal(division: Value) {
    let (builder, operands, one) =
        (Builder::before(division), division.operands(), division.ty().float(1.0));
    if operands[0] != one {
        let reciprocal = builder.copy(division, &[one, operands[1]]);
        let product = builder.binary(opcode::FMUL, operands[0], reciprocal);
        product.allow_float_changes(CONTRACT);
        division.replace_by(product);
        division.erase();
    }
}

/// LLVM would do this only where no check has come between the two.
fn join_with_root(reciprocal: Value, module: &Module<'_>) {
    let (root, ty) = (reciprocal.operands()[1], reciprocal.ty());
    let is_root = root.is(opcode::CALL)
        && root.callee().is_some_and(|callee| callee.name().starts_with("llvm.sqrt."));
    if is_root && ty.is_f32() {
        let joined = module.declare("llvm.nvvm.rsqrt.approx.f", ty.function(&[ty]));
        reciprocal.replace_by(Builder::before(reciprocal).call(joined, &root.operands()[..1]));
        reciprocal.erase();
    }
}

/// The product that `value` is, and whether it is negated.
fn as_product(value: Value) -> Option<(Value, bool)> {
    match value.is(opcode::NEGATE) {
        true => as_product(value.operands()[0]).map(|(product, is_negated)| (product, !is_negated)),
        false => allows(value, opcode::FMUL, CONTRACT).then_some((value, false)),
    }
}

fn fuse(sum: Value, module: &Module<'_>) {
    let (operands, ty) = (sum.operands(), sum.ty());
    let products = (0..2).filter_map(|side| Some((side, as_product(operands[side])?)));
    // A product that others use too must be computed anyway.
    let Some((side, (product, is_negated))) =
        products.min_by_key(|(_, (product, _))| product.users().len() > 1)
    else {
        return;
    };
    let builder = Builder::before(sum);
    let signed = |value, is_negative| if is_negative { builder.negate(value) } else { value };
    let is_subtracted = |side| sum.is(opcode::FSUB) && side == 1;
    let factors = product.operands();
    let arguments = [
        signed(factors[0], is_negated != is_subtracted(side)),
        factors[1],
        signed(operands[1 - side], is_subtracted(1 - side)),
    ];
    let name = if ty.is_f32() { "llvm.fma.f32" } else { "llvm.fma.f64" };
    sum.replace_by(builder.call(module.declare(name, ty.function(&[ty; 3])), &arguments));
    sum.erase();
}
