//! Bounds a loop's variable by the number of trips, where the loop never compares the variable itself.
//!
//! `step_by` makes such loops: it counts its trips down in one variable, and yields another.

use sikl_proof::Operation::*;
use sikl_proof::Relation::*;

use super::meaning::{Logic, NOT_EQUAL, intrinsic, width};
use super::ranges::{Known, Ranges};
use super::steps::{Id, Step};
use crate::llvm::{Block, Value, opcode};

impl Ranges<'_> {
    /// The values of `phi`, which starts among those of `entry`. `None` for any other kind of loop.
    pub(super) fn counted(&mut self, phi: Value, entry: Id) -> Option<Id> {
        let (header, bits) = (phi.block(), width(phi));
        let Stepped { start, from, latch, step, .. } = self.stepped(phi)?;
        let Logic::Compare(NOT_EQUAL, tested, zero) =
            self.flow.edge(latch, header).map(|edge| Logic::of(edge.condition, edge.holds))?
        else {
            return None;
        };
        let is_countdown = |counter: &Stepped| {
            (counter.from, counter.latch) == (from, latch)
                && counter.next == tested
                && counter.step.constant() == Some(-1)
                && zero.constant() == Some(0)
        };
        let others =
            header.phis().into_iter().filter(|&other| other != phi && other.ty() == phi.ty());
        let trips = others.filter_map(|other| self.stepped(other)).find(is_countdown)?.start;

        // The only way round is taken after trip `t`, counted from 0, if `trips - 1 - t` is not zero.
        // So `t` is at most `trips - 1`, and the variable is `start + t * step`. All of this wraps
        // as the kernel does: a countdown from zero allows every `t`.
        let known = self.known_on(from, header);
        let (any, one) = (self.steps.add(Step::Any(bits)), self.steps.add(Step::Constant(1)));
        let last_trip = Step::Binary(Subtract, bits, self.value(trips, known), one);
        let trip = Step::Where(NotAbove, bits, any, self.steps.add(last_trip));
        let offset = Step::Binary(Multiply, bits, self.steps.add(trip), self.value(step, known));
        let value = Step::Binary(Add, bits, entry, self.steps.add(offset));
        let value = self.steps.add(value);

        // Intervals forget that an item which starts later also makes fewer trips. If `trips` is
        // `distance / step` rounded up and is not zero, then `distance` is `end - start`, and
        // `t * step` is below it. With no trip to make, the loop runs on past `end`.
        let Some(Span { end, distance }) = span_of(trips, start, step) else { return Some(value) };
        if !self.has_a_trip(known, [trips, distance], [start, end]) {
            return Some(value);
        }
        let below_end = Step::Where(Below, bits, value, self.value(end, known));
        Some(self.steps.add(below_end))
    }

    /// Whether a branch has shown that one of `counts` is not zero, or that `start` is below `end`.
    /// For a [`Span`], each of these follows from any other.
    fn has_a_trip(&self, known: Known, counts: [Value; 2], [start, end]: [Value; 2]) -> bool {
        self.facts(known).any(|(subject, relation, other)| match relation {
            NotEqual => counts.contains(&subject) && other.constant() == Some(0),
            Below => (subject, other) == (start, end),
            _ => false,
        })
    }

    fn stepped(&self, phi: Value) -> Option<Stepped> {
        let mut incoming = phi.incoming();
        incoming.sort_by_key(|&(_, from)| self.flow.goes_back(from, phi.block()));
        let [(start, from), (next, latch)] = incoming[..] else { return None };
        let step = other_operand(next, opcode::ADD, phi)
            .filter(|_| !self.flow.goes_back(from, phi.block()))?;
        // `next` uses the phi, so every way to the latch is through the header. A block that
        // dominates the header is then outside the loop, and its values stay as they are.
        let is_fixed =
            !step.is_instruction() || self.flow.strictly_dominates(step.block(), phi.block());
        is_fixed.then_some(Stepped { start, from, next, latch, step })
    }
}

/// A loop variable that grows by a fixed step, in a loop with one way in and one way round.
struct Stepped {
    start: Value,
    from: Block,
    next: Value,
    latch: Block,
    step: Value,
}

/// What a stepped range covers: `distance` is `end.saturating_sub(start)`.
struct Span {
    end: Value,
    distance: Value,
}

/// `x`, if `value` is the commutative `operation` of `one` and `x`.
fn other_operand(value: Value, operation: u32, one: Value) -> Option<Value> {
    match Some(value).filter(|value| value.is(operation))?.operands()[..] {
        [a, b] if a == one => Some(b),
        [a, b] if b == one => Some(a),
        _ => None,
    }
}

/// The span, if `trips` is `end.saturating_sub(start).div_ceil(step)`.
fn span_of(trips: Value, start: Value, step: Value) -> Option<Span> {
    let operands = |value: Value, operation| {
        Some(value).filter(|value| value.is(operation)).map(Value::operands)
    };
    // The value that `value` divides by `step`, or takes the remainder of. LLVM uses bits for a power of two.
    let divided = |value: Value, plain: u32, with_bits: u32, bits: fn(i64) -> i64| {
        let is_power = |by: Value| {
            step.constant()
                .is_some_and(|step| step.count_ones() == 1 && by.constant() == Some(bits(step)))
        };
        let by_step = operands(value, plain).filter(|operands| operands[1] == step);
        by_step
            .or_else(|| operands(value, with_bits).filter(|operands| is_power(operands[1])))
            .map(|operands| operands[0])
    };
    let sum = operands(trips, opcode::ADD)?;
    let (quotient, rounding) =
        if sum[0].is(opcode::ZERO_EXTEND) { (sum[1], sum[0]) } else { (sum[0], sum[1]) };
    let distance = divided(quotient, opcode::DIVIDE, opcode::SHIFT_RIGHT, |step| {
        step.trailing_zeros().into()
    })?;
    let Logic::Compare(NOT_EQUAL, remainder, zero) =
        Logic::of(operands(rounding, opcode::ZERO_EXTEND)?[0], true)
    else {
        return None;
    };
    let is_rounded_up = zero.constant() == Some(0)
        && divided(remainder, opcode::REMAINDER, opcode::AND, |step| step.wrapping_sub(1))
            == Some(distance);
    let ends = operands(distance, opcode::CALL)
        .filter(|_| is_rounded_up && intrinsic(distance, false) == Some(SaturatingSubtract))?;
    (ends[1] == start).then_some(Span { end: ends[0], distance })
}
