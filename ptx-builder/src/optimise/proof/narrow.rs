//! Does a kernel's index arithmetic in 32 bits, which takes a GPU half the instructions or fewer.
//!
//! The launch must prove that each such value fits an `i32`. Extending it with its sign then gives
//! back the same 64 bits, and keeps the order of both signed and unsigned comparisons.
//!
//! A value is narrowed only if its operands fit too. Each is proven under the facts that hold
//! wherever it has an effect, since LLVM moves arithmetic in front of the tests that guard it.
//! Elsewhere its twin may be wrong or poison, and nothing sees that. Then:
//!
//! - A sum, a difference, a product and a short left shift of such operands are exact in 64 bits.
//!   If the result fits, it is exact in 32 too, which is what the twin's `nsw` says.
//! - Operations on bits, a signed shift, a phi and a `select` commute with extending the sign. A
//!   minimum, a maximum and a saturating difference choose by an order that it keeps.
//! - An unsigned division, remainder or right shift sees the extended bits, so its operands must
//!   also be proven not to be negative. So must what a mask of more than 31 bits is put on.

use std::collections::{HashMap, HashSet};

use super::meaning::low_bits;
use super::ranges::{Known, Ranges};
use super::steps::{Id, Step, Steps};
use crate::llvm::{Builder, Module, Value, opcode};

const INTRINSICS: [&str; 5] =
    ["llvm.umin.i64", "llvm.umax.i64", "llvm.smin.i64", "llvm.smax.i64", "llvm.usub.sat.i64"];
/// An index that is scaled by more than this is likely a hash, which would never fit.
const LARGEST_FACTOR: i64 = 1 << 20;

/// The 64-bit values behind a kernel's addresses.
pub(super) struct Indices {
    /// In the function's order.
    values: Vec<Value>,
    /// For each, its step, and its operands' steps if they must not be negative.
    steps: HashMap<Value, (Id, Vec<Id>)>,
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
        | opcode::OR
        | opcode::XOR
        | opcode::DIVIDE
        | opcode::REMAINDER
        | opcode::PHI => true,
        opcode::MULTIPLY => {
            second.is_none_or(|factor| factor.unsigned_abs() <= LARGEST_FACTOR as u64)
        }
        opcode::SHIFT_RIGHT | opcode::SIGNED_SHIFT_RIGHT => {
            second.is_some_and(|shift| (0..32).contains(&shift))
        }
        opcode::SHIFT_LEFT => {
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

fn has_wide_mask(value: Value) -> bool {
    value.is(opcode::AND)
        && value.operands()[1].constant().is_some_and(|mask| mask > i32::MAX.into())
}

/// The operands that must fit. A wide mask need not: what it is put on has no high bits.
fn inputs(value: Value) -> Option<Vec<Value>> {
    let mut operands = narrowable_operands(value)?;
    operands.truncate(operands.len() - usize::from(has_wide_mask(value)));
    Some(operands)
}

/// Whether the result differs between 32 and 64 bits for an operand that is negative.
fn needs_natural_operands(value: Value) -> bool {
    has_wide_mask(value)
        || [opcode::DIVIDE, opcode::REMAINDER, opcode::SHIFT_RIGHT]
            .iter()
            .any(|&operation| value.is(operation))
}

/// Whether the value may well fit although what it comes from does not.
fn is_source(value: Value) -> bool {
    let is_small = |operand: &Value| {
        operand.constant().is_some_and(|number| (0..=u32::MAX.into()).contains(&number))
    };
    match value.opcode() {
        opcode::LOAD | opcode::ZERO_EXTEND | opcode::SIGN_EXTEND | opcode::REMAINDER => true,
        opcode::AND => value.operands().iter().any(is_small),
        opcode::CALL => narrowable_operands(value).is_some(),
        _ => low_bits(value).is_some(),
    }
}

/// The facts that hold wherever each value has an effect.
struct Places<'a, 'flow> {
    ranges: &'a mut Ranges<'flow>,
    known: HashMap<Value, Known>,
}

impl Places<'_, '_> {
    fn of(&mut self, value: Value) -> Known {
        use opcode::*;
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        // These only pass poison on. A division by it is undefined.
        let arithmetic =
            [ADD, SUBTRACT, MULTIPLY, SHIFT_LEFT, SHIFT_RIGHT, SIGNED_SHIFT_RIGHT, AND, OR, XOR];
        let others = [ZERO_EXTEND, SIGN_EXTEND, TRUNCATE, COMPARE, SELECT, ADDRESS];
        let mut places = Vec::new();
        if arithmetic.iter().chain(&others).any(|&plain| value.is(plain)) {
            for user in value.users() {
                if user.is(PHI) {
                    let edges =
                        user.incoming().into_iter().filter(|&(operand, _)| operand == value);
                    places.extend(edges.map(|(_, from)| self.ranges.known_on(from, user.block())));
                } else if self.ranges.flow.is_reachable(user.block()) {
                    places.push(self.at_use(value, user));
                }
            }
        }
        let known = places.into_iter().reduce(|a, b| self.ranges.shared(a, b));
        let known = known.unwrap_or_else(|| self.ranges.known_in(value.block()));
        self.known.insert(value, known);
        known
    }

    fn at_use(&mut self, value: Value, user: Value) -> Known {
        let known = self.of(user);
        match user.operands()[..] {
            [condition, yes, no] if user.is(opcode::SELECT) && condition != value && yes != no => {
                self.ranges.assume(condition, yes == value, known)
            }
            _ => known,
        }
    }
}

impl Indices {
    pub(super) fn find(kernel: Value, ranges: &mut Ranges<'_>) -> Self {
        let mut instructions = kernel.instructions();
        instructions.retain(|instruction| ranges.flow.is_reachable(instruction.block()));
        let addresses = instructions.iter().filter(|instruction| instruction.is(opcode::ADDRESS));
        let mut pending: Vec<Value> = addresses.flat_map(|address| address.operands()).collect();
        pending.extend(instructions.iter().filter(|&&value| ranges.is_counter(value)));
        let mut found = HashSet::new();
        while let Some(value) = pending.pop() {
            if is_wide(value) && found.insert(value) {
                pending.extend(narrowable_operands(value).unwrap_or_default());
                for user in value.users() {
                    match user.opcode() {
                        // A loop's end is compared with its counter.
                        opcode::COMPARE => pending.extend(user.operands()),
                        opcode::DIVIDE | opcode::REMAINDER if user.operands()[0] == value => {
                            pending.push(user)
                        }
                        _ => {}
                    }
                }
            }
        }
        instructions.retain(|value| found.contains(value));
        let (mut places, mut steps) = (Places { ranges, known: HashMap::new() }, HashMap::new());
        for &value in &instructions {
            let known = places.of(value);
            let natural = inputs(value).filter(|_| needs_natural_operands(value));
            let mut step = |value| places.ranges.value(value, known);
            steps.insert(value, (step(value), natural.into_iter().flatten().map(step).collect()));
        }
        Indices { values: instructions, steps }
    }

    /// Keeps the values that the launch bounds and that come only from such. Gives the steps that
    /// have no value if they all fit.
    pub(super) fn keep_bounded(&mut self, is_bounded: &[bool], steps: &mut Steps) -> Vec<Id> {
        self.steps.retain(|_, (step, _)| is_bounded[*step]);
        loop {
            let is_lost = |&value: &Value| !is_source(value) && !self.has_twin(value);
            let lost: Vec<Value> = self.steps.keys().copied().filter(is_lost).collect();
            if lost.is_empty() {
                break;
            }
            lost.iter().for_each(|value| _ = self.steps.remove(value));
        }
        // A source that nothing narrow uses need not fit.
        let is_narrow = |user: Value| self.is_narrow_comparison(user) || self.has_twin(user);
        let is_used = |&value: &Value| {
            self.fits(value) && (self.has_twin(value) || value.users().into_iter().any(is_narrow))
        };
        self.values = self.values.iter().copied().filter(is_used).collect();

        let twins = self.values.iter().filter(|&&value| self.has_twin(value));
        let natural = twins.flat_map(|value| self.steps[value].1.clone()).collect();
        let all = self.values.iter().map(|value| self.steps[value].0).collect();
        let mut outside = |mut ids: Vec<Id>, least: i32| {
            ids.sort_unstable();
            ids.dedup();
            let all = ids.into_iter().reduce(|a, b| steps.add(Step::Join(a, b)))?;
            Some(steps.outside(64, all, least.into(), i32::MAX.into()))
        };
        [outside(all, i32::MIN), outside(natural, 0)].into_iter().flatten().collect()
    }

    fn fits(&self, value: Value) -> bool {
        value
            .constant()
            .map_or(self.steps.contains_key(&value), |constant| i32::try_from(constant).is_ok())
    }

    fn has_twin(&self, value: Value) -> bool {
        let is_usable = |operand: Value| {
            self.fits(operand)
                && !(needs_natural_operands(value)
                    && operand.constant().is_some_and(i64::is_negative))
        };
        self.fits(value) && inputs(value).is_some_and(|inputs| inputs.into_iter().all(is_usable))
    }

    fn is_narrow_comparison(&self, value: Value) -> bool {
        value.is(opcode::COMPARE) && value.operands().into_iter().all(|operand| self.fits(operand))
    }

    /// Each value becomes the extension of a 32-bit twin. LLVM then folds the casts between them.
    pub(super) fn rewrite(self, module: &Module<'_>) {
        let comparisons = self.values.iter().flat_map(|value| value.users());
        let comparisons: Vec<Value> =
            comparisons.filter(|&user| self.is_narrow_comparison(user)).collect();
        let twinned: Vec<Value> =
            self.values.iter().copied().filter(|&value| self.has_twin(value)).collect();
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
        for value in twinned {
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
                    (_, opcode::OR) if value.is_disjoint() => {
                        builder.without_signed_wrap(opcode::ADD, a, b)
                    }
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
