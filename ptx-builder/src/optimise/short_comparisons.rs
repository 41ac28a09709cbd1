//! Compares small 64-bit integers by their low halves, which takes one instruction and not two.
//!
//! Cutting both to 32 bits keeps their unsigned order if both are below 2^32. It also does if one is
//! below 2^31 and the other is no further below zero than that: a negative one stays the greater.
//! LLVM would widen such a comparison again, so this runs after its last pass.

use anyhow::Result;

use super::interval::is_within;
use crate::llvm::{Builder, Flow, Module, Value, opcode};
use crate::nvptx::wrapper;

const MOST_DEPTH: u32 = 8;
/// LLVM joins comparisons with these.
const CHOICES: [&str; 2] = ["llvm.umin.i64", "llvm.umax.i64"];
/// In LLVM's order, the predicates from this one on are signed.
const FIRST_SIGNED: usize = 6;

pub(crate) fn shorten(module: &Module<'_>) -> Result<()> {
    let kernel = wrapper::kernel(module)?;
    let flow = Flow::of(kernel);
    let is_long = |value: Value| value.ty().integer_bits() == Some(64);
    let is_natural = |value| is_within(value, 0, u32::MAX.into());
    let keeps_order =
        |a, b| is_within(a, 0, i32::MAX.into()) && is_within(b, i32::MIN.into(), u32::MAX.into());
    let blocks = kernel.blocks().into_iter().filter(|&block| !flow.is_doomed(block));
    for value in blocks.flat_map(|block| block.instructions()) {
        let name = value.callee().map(Value::name).unwrap_or_default();
        let chooses = CHOICES.contains(&name.as_str());
        if !(chooses || value.is(opcode::COMPARE) && value.predicate() < FIRST_SIGNED) {
            continue;
        }
        let (a, b) = (value.operands()[0], value.operands()[1]);
        let is_small = is_long(a)
            && (is_natural(a) && is_natural(b)
                || !chooses && (keeps_order(a, b) || keeps_order(b, a)));
        if !is_small {
            continue;
        }
        let builder = Builder::before(value);
        let [a, b] = [a, b].map(|side| low_half(side, &builder));
        let short = if chooses {
            let choice = module.declare(&name.replace("i64", "i32"), a.ty().function(&[a.ty(); 2]));
            builder.cast(opcode::ZERO_EXTEND, builder.call(choice, &[a, b]), value.ty())
        } else {
            builder.compare(value.predicate(), a, b)
        };
        // The way to a report keeps the long one, which then moves there with its operands.
        for user in value.users().into_iter().filter(|user| !flow.is_doomed(user.block())) {
            let places = user.operands().into_iter().enumerate().filter(|(_, it)| *it == value);
            places.for_each(|(index, _)| user.set_operand(index, short));
        }
    }
    Ok(())
}

/// The low half of a 64-bit integer, worked out in 32 bits as far as can be.
pub(super) fn low_half(value: Value, builder: &Builder) -> Value {
    fn within(depth: u32, value: Value, builder: &Builder) -> Value {
        let is_short = |by: Value| by.constant().is_some_and(|by| (0..32).contains(&by));
        let wraps =
            [opcode::ADD, opcode::SUBTRACT, opcode::MULTIPLY].iter().any(|&it| value.is(it))
                || value.is(opcode::SHIFT_LEFT) && is_short(value.operands()[1]);
        if depth == 0 || !wraps {
            return builder.cast(opcode::TRUNCATE, value, value.ty().of_width(32));
        }
        let [a, b] = [0, 1].map(|side| within(depth - 1, value.operands()[side], builder));
        builder.binary(value.opcode(), a, b)
    }
    within(MOST_DEPTH, value, builder)
}
