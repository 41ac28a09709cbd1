//! Multiplies out the offset of an element in 32 bits, which takes one instruction and not four.
//!
//! A load that is reached is inside its buffer, which has fewer than 2^31 elements. Sums and
//! products that wrap at 32 bits therefore give its offset exactly.

use std::collections::HashMap;

use super::early::Early;
use super::loops::Loop;
use super::readable::{Buffer, Readable};
use crate::llvm::{Builder, Flow, Value, opcode};
use crate::optimise::short_comparisons::low_half;

/// Neighbours up to this many elements apart share one address, plus a constant for each. That
/// address is this far before the middle one, so that its offset fits an `i32` for them all.
const REACH: i64 = 1024;
const MOST_TERMS: usize = 8;

/// An address, as the start of its buffer plus multiples of elements plus `bytes`.
struct Sum {
    terms: Vec<(Value, i64)>,
    bytes: i64,
}

pub(super) fn shorten(loops: &[Loop], flow: &Flow, readable: &Readable<'_>) {
    let innermost: HashMap<_, _> =
        loops.iter().flat_map(|it| it.blocks.iter().map(move |&block| (block, it))).collect();
    for block in flow.returning() {
        for load in block.instructions().into_iter().filter(|it| it.is(opcode::LOAD)) {
            let address = load.operands()[0];
            let Some(buffer) = readable.holding(address) else { continue };
            let Some(sum) = Sum::of(address, buffer) else { continue };
            // LLVM steps through a loop's addresses by adding to them, which takes no product.
            let is_stepped = |term| {
                innermost.get(&block).is_some_and(|it| {
                    it.stride(term, &mut Early::new(it.entry, &it.blocks)).is_some()
                })
            };
            if sum.terms.iter().any(|&(term, _)| is_product(term) && !is_stepped(term)) {
                load.set_operand(0, sum.in_32_bits(buffer, &Builder::before(load)));
            }
        }
    }
}

fn is_product(value: Value) -> bool {
    let is_scaled = value.is(opcode::MULTIPLY) || value.is(opcode::SHIFT_LEFT);
    is_scaled
        && match value.operands()[..] {
            [scaled, by] if by.is_integer_constant() => is_product(scaled) || is_sum(scaled),
            _ => true,
        }
}

fn is_sum(value: Value) -> bool {
    value.is(opcode::ADD) && value.operands().into_iter().any(is_product)
}

impl Sum {
    fn of(mut address: Value, buffer: Buffer) -> Option<Self> {
        let (mut sum, size) = (Sum { terms: Vec::new(), bytes: 0 }, buffer.element_size);
        while address != buffer.start {
            let [base, index] = address.operands()[..] else { return None };
            let scale = address.element_size() as i64;
            let mut pending = vec![index];
            while let Some(term) = pending.pop() {
                if term.ty().integer_bits() != Some(64) || sum.terms.len() > MOST_TERMS {
                    return None;
                } else if let Some(constant) = term.constant() {
                    sum.bytes = sum.bytes.checked_add(constant.checked_mul(scale)?)?;
                } else if term.is(opcode::ADD) {
                    pending.extend(term.operands());
                } else {
                    (scale.checked_rem(size)? == 0).then_some(())?;
                    sum.terms.push((term, scale / size));
                }
            }
            address = base;
        }
        (sum.bytes.checked_div(size)?.unsigned_abs() < REACH as u64).then_some(sum)
    }

    fn in_32_bits(&self, buffer: Buffer, builder: &Builder) -> Value {
        let (long, size) = (self.terms[0].0.ty(), buffer.element_size);
        let short = long.of_width(32);
        let offset = self.terms.iter().fold(short.integer(-REACH), |sum, &(term, factor)| {
            let term = low_half(term, builder);
            let term = builder.binary(opcode::MULTIPLY, term, short.integer(factor));
            builder.binary(opcode::ADD, sum, term)
        });
        // LLVM would do all of this in 64 bits again.
        let offset = builder.pure_assembly(short, "mov.b32 $0, $1;", "=r,r", &[offset]);
        let offset = builder.cast(opcode::SIGN_EXTEND, offset, long);
        let bytes = builder.without_signed_wrap(opcode::MULTIPLY, offset, long.integer(size));
        builder.offset(builder.offset(buffer.start, bytes), long.integer(self.bytes + REACH * size))
    }
}
