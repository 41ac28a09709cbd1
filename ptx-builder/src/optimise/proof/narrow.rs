//! Does a kernel's index arithmetic in 32 bits, which takes a GPU half the instructions or fewer.
//!
//! The launch must prove that each such value fits an `i32`. Extending it with its sign then gives
//! back the same 64 bits, and keeps the order of both signed and unsigned comparisons.
//!
//! A value is narrowed only if its operands fit too, each proven where it is defined. Then:
//!
//! - A sum, a difference, a product and a short left shift of such operands are exact in 64 bits.
//!   If the result fits, it is exact in 32 too, which is what the twin's `nsw` says.
//! - `&`, a phi and a `select` commute with extending the sign. A minimum, a maximum and a
//!   saturating difference choose by an order that it keeps.
//! - An unsigned division, remainder or right shift sees the extended bits, so its operands must
//!   also be proven not to be negative.

use std::collections::{HashMap, HashSet};

use super::ranges::Ranges;
use super::steps::Id;
use crate::llvm::{Builder, Module, Value, opcode};

const INTRINSICS: [&str; 5] =
    ["llvm.umin.i64", "llvm.umax.i64", "llvm.smin.i64", "llvm.smax.i64", "llvm.usub.sat.i64"];
/// An index that is scaled by more than this is likely a hash, which would never fit.
const LARGEST_FACTOR: i64 = 1 << 20;

/// The 64-bit values behind a kernel's addresses.
pub(super) struct Indices {
    /// In the function's order.
    values: Vec<Value>,
    /// For each, the step that has no value if it fits.
    overflows: HashMap<Value, Id>,
}

fn is_wide(value: Value) -> bool {
    value.is_instruction() && value.ty().integer_bits() == Some(64)
}

/// The operands of an operation that can be done in 32 bits, or `None` for any other instruction.
fn narrowable_operands(value: Value) -> Option<Vec<Value>> {
    let operands = value.operands();
    let second = operands.get(1).and_then(|operand| operand.constant());
    let is_supported = match value.opcode() {
        opcode::ADD
        | opcode::SUBTRACT
        | opcode::AND
        | opcode::DIVIDE
        | opcode::REMAINDER
        | opcode::PHI => true,
        opcode::OR => value.is_disjoint(),
        opcode::MULTIPLY => {
            second.is_none_or(|factor| factor.unsigned_abs() <= LARGEST_FACTOR as u64)
        }
        opcode::SHIFT_LEFT | opcode::SHIFT_RIGHT => {
            second.is_some_and(|shift| (0..=LARGEST_FACTOR.ilog2().into()).contains(&shift))
        }
        opcode::SELECT => return Some(operands[1..].into()),
        _ => {
            return value
                .callee()
                .filter(|callee| INTRINSICS.contains(&callee.name().as_str()))
                .map(|_| operands[..2].into());
        }
    };
    is_supported.then_some(operands)
}

/// Whether the result differs between 32 and 64 bits for an operand that is negative.
fn needs_natural_operands(value: Value) -> bool {
    [opcode::DIVIDE, opcode::REMAINDER, opcode::SHIFT_RIGHT]
        .iter()
        .any(|&operation| value.is(operation))
}

impl Indices {
    pub(super) fn find(kernel: Value, ranges: &mut Ranges<'_>) -> Self {
        let instructions = kernel.instructions();
        let addresses = instructions.iter().filter(|instruction| instruction.is(opcode::ADDRESS));
        let mut pending: Vec<Value> = addresses.flat_map(|address| address.operands()).collect();
        let mut found = HashSet::new();
        while let Some(value) = pending.pop() {
            if is_wide(value) && found.insert(value) {
                pending.extend(narrowable_operands(value).unwrap_or_default());
                // A loop's end is compared with its counter.
                pending.extend(
                    value
                        .users()
                        .into_iter()
                        .filter(|user| user.is(opcode::COMPARE))
                        .flat_map(Value::operands),
                );
            }
        }
        let values: Vec<Value> =
            instructions.into_iter().filter(|value| found.contains(value)).collect();
        let overflow = |&value: &Value| {
            let is_natural = value.users().into_iter().any(needs_natural_operands);
            Some((value, ranges.overflow(value, is_natural)?))
        };
        Indices { overflows: values.iter().filter_map(overflow).collect(), values }
    }

    /// Keeps the values that the launch bounds and that come only from such. Gives their steps.
    pub(super) fn keep_bounded(&mut self, is_bounded: &[bool]) -> Vec<Id> {
        self.overflows.retain(|_, step| is_bounded[*step]);
        loop {
            let is_usable = |&value: &Value| match narrowable_operands(value) {
                Some(operands) => operands.iter().all(|&operand| {
                    self.fits(operand)
                        && !(needs_natural_operands(value)
                            && operand.constant().is_some_and(i64::is_negative))
                }),
                None => [opcode::LOAD, opcode::ZERO_EXTEND, opcode::SIGN_EXTEND]
                    .iter()
                    .any(|&source| value.is(source)),
            };
            let kept: Vec<Value> = self
                .values
                .iter()
                .copied()
                .filter(|value| self.overflows.contains_key(value) && is_usable(value))
                .collect();
            if kept.len() == self.values.len() {
                return kept.iter().map(|value| self.overflows[value]).collect();
            }
            self.overflows = kept.iter().map(|&value| (value, self.overflows[&value])).collect();
            self.values = kept;
        }
    }

    fn fits(&self, value: Value) -> bool {
        value
            .constant()
            .map_or(self.overflows.contains_key(&value), |constant| i32::try_from(constant).is_ok())
    }

    /// Each value becomes the extension of a 32-bit twin. LLVM then folds the casts between them.
    pub(super) fn rewrite(self, module: &Module<'_>) {
        let comparisons = self.values.iter().flat_map(|value| value.users());
        let comparisons: Vec<Value> = comparisons
            .filter(|user| {
                user.is(opcode::COMPARE)
                    && user.operands().into_iter().all(|operand| self.fits(operand))
            })
            .collect();
        // Operands are set in place, so a comparison that is listed twice is narrow the second time.
        for comparison in comparisons {
            let builder = Builder::before(comparison);
            for (index, operand) in comparison.operands().into_iter().enumerate() {
                comparison.set_operand(
                    index,
                    builder.cast(opcode::TRUNCATE, operand, operand.ty().of_width(32)),
                );
            }
        }
        for value in self.values {
            let Some(operands) = narrowable_operands(value) else { continue };
            let (builder, narrow) = (Builder::before(value), value.ty().of_width(32));
            let cut = |builder: &Builder, operand| builder.cast(opcode::TRUNCATE, operand, narrow);
            let twin = if value.is(opcode::PHI) {
                let incoming = value.incoming().into_iter().map(|(operand, from)| {
                    (cut(&Builder::before(from.terminator()), operand), from)
                });
                // Two edges from one block must bring the very same value.
                let by_block: HashMap<_, _> =
                    incoming.map(|(operand, from)| (from, operand)).collect();
                builder.phi(
                    narrow,
                    value.incoming().into_iter().map(|(_, from)| (by_block[&from], from)),
                )
            } else {
                let [a, b] = [0, 1].map(|index| cut(&builder, operands[index]));
                match (value.callee(), value.opcode()) {
                    (Some(callee), _) => builder.call(
                        module.declare(
                            &callee.name().replace("i64", "i32"),
                            narrow.function(&[narrow; 2]),
                        ),
                        &[a, b],
                    ),
                    (_, opcode::SELECT) => builder.select(value.operands()[0], a, b),
                    (_, opcode::OR) => builder.without_signed_wrap(opcode::ADD, a, b),
                    (_, operation) => builder.without_signed_wrap(operation, a, b),
                }
            };
            let after_phis = std::iter::successors(Some(value), |value| value.next())
                .find(|next| !next.is(opcode::PHI));
            value.replace_by(Builder::before(after_phis.unwrap_or(value)).cast(
                opcode::SIGN_EXTEND,
                twin,
                value.ty(),
            ));
        }
    }
}
