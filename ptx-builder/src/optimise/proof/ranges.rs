//! Turns a kernel's integers into steps, each narrowed by the branches that lead to where it is used.

use std::collections::HashMap;

use sikl_proof::Operation::{self, *};
use sikl_proof::Relation::{self, *};

use super::steps::{Id, Step, Steps};
use crate::llvm::{Block, Edge, Flow, Value, opcode};

/// LLVM's integer predicates in its order, each with its negation and with its operands swapped.
#[rustfmt::skip]
const RELATIONS: [(Relation, usize, usize); 10] = [
    (Equal, 1, 0), (NotEqual, 0, 1),
    (Above, 5, 4), (NotBelow, 4, 5), (Below, 3, 2), (NotAbove, 2, 3),
    (Greater, 9, 8), (NotLess, 8, 9), (Less, 7, 6), (NotGreater, 6, 7),
];
const NOT_EQUAL: usize = 1;

/// A comparison that holds.
#[derive(Clone, Copy)]
struct Fact {
    subject: Value,
    /// An index into [`RELATIONS`].
    relation: usize,
    other: Value,
    /// What held before it.
    earlier: Known,
}

/// The latest of the facts that hold somewhere.
type Known = Option<usize>;

pub(super) struct Ranges<'a> {
    flow: &'a Flow,
    kernel: Value,
    steps: Steps,
    facts: Vec<Fact>,
    in_block: HashMap<Block, Known>,
    assumed: HashMap<(Known, Value, bool), Known>,
    values: HashMap<(Value, Known), Id>,
    phis: HashMap<Value, Id>,
    /// Loop variables whose values on coming round are still to be written.
    open_loops: Vec<(Value, Id)>,
}

impl<'a> Ranges<'a> {
    pub(super) fn new(kernel: Value, flow: &'a Flow) -> Self {
        let (steps, facts, in_block, assumed, values, phis, open_loops) = Default::default();
        Ranges { flow, kernel, steps, facts, in_block, assumed, values, phis, open_loops }
    }

    /// A step that has no value unless the edge can be taken.
    pub(super) fn failure(&mut self, edge: Edge) -> Id {
        let known = self.known_in(edge.from);
        self.possible(edge.condition, edge.holds, known)
    }

    /// A step that has no value if `value` always fits an `i32`, and if asked is never negative.
    pub(super) fn overflow(&mut self, value: Value, is_natural: bool) -> Option<Id> {
        let known = self.flow.is_reachable(value.block()).then(|| self.known_in(value.block()))?;
        let least = if is_natural { 0 } else { i64::from(i32::MIN) };
        let (id, [least, count]) = (
            self.value(value, known),
            [least, (1 << 31) - least].map(|number| self.steps.add(Step::Constant(number))),
        );
        let shifted = self.steps.add(Step::Binary(Subtract, 64, id, least));
        Some(self.steps.add(Step::Where(NotBelow, 64, shifted, count)))
    }

    pub(super) fn finish(mut self) -> Steps {
        while let Some((phi, variable)) = self.open_loops.pop() {
            if let Some(back) = self.incoming(phi, true) {
                self.steps.close_loop(variable, back);
            }
        }
        self.steps
    }

    fn known_in(&mut self, block: Block) -> Known {
        if let Some(&known) = self.in_block.get(&block) {
            return known;
        }
        let known = match self.flow.only_predecessor(block) {
            Some(from) => self.known_on(from, block),
            None => self.flow.dominator(block).and_then(|dominator| self.known_in(dominator)),
        };
        self.in_block.insert(block, known);
        known
    }

    fn known_on(&mut self, from: Block, to: Block) -> Known {
        let known = self.known_in(from);
        // What a check establishes is what the proof is about to show anyway.
        match self.flow.edge(from, to).filter(|_| !self.flow.is_check(from)) {
            Some(edge) => self.assume(edge.condition, edge.holds, known),
            None => known,
        }
    }

    fn assume(&mut self, condition: Value, holds: bool, known: Known) -> Known {
        if let Some(&after) = self.assumed.get(&(known, condition, holds)) {
            return after;
        }
        let after = match Logic::of(condition, holds) {
            Logic::Both(first, second) => {
                let known = self.assume(first, holds, known);
                self.assume(second, holds, known)
            }
            Logic::Same(inner, holds) => self.assume(inner, holds, known),
            Logic::Compare(relation, left, right) => {
                self.facts.push(Fact { subject: left, relation, other: right, earlier: known });
                self.facts.push(Fact {
                    subject: right,
                    relation: RELATIONS[relation].2,
                    other: left,
                    earlier: Some(self.facts.len() - 1),
                });
                Some(self.facts.len() - 1)
            }
            Logic::Either(..) | Logic::Unknown => known,
        };
        self.assumed.insert((known, condition, holds), after);
        after
    }

    /// A step that has no value unless `condition` can be `holds`.
    fn possible(&mut self, condition: Value, holds: bool, known: Known) -> Id {
        let step = match Logic::of(condition, holds) {
            Logic::Both(first, second) => {
                let after_first = self.assume(first, holds, known);
                Step::Gate(
                    self.possible(first, holds, known),
                    self.possible(second, holds, after_first),
                )
            }
            Logic::Either(first, second) => {
                Step::Join(self.possible(first, holds, known), self.possible(second, holds, known))
            }
            Logic::Same(inner, holds) => return self.possible(inner, holds, known),
            Logic::Compare(relation, left, right) => {
                let (bits, left, right) =
                    (width(left), self.value(left, known), self.value(right, known));
                // The gates make the result depend on data wherever an operand does.
                let narrowed =
                    self.steps.add(Step::Where(RELATIONS[relation].0, bits, left, right));
                Step::Gate(self.steps.add(Step::Gate(narrowed, left)), right)
            }
            Logic::Unknown => Step::Any(1),
        };
        self.steps.add(step)
    }

    fn value(&mut self, value: Value, known: Known) -> Id {
        if let Some(constant) = value.constant() {
            return self.steps.add(Step::Constant(constant));
        }
        if let Some(&id) = self.values.get(&(value, known)) {
            return id;
        }
        let mut id = self
            .definition(value, known)
            .unwrap_or_else(|| self.steps.add(Step::Any(width(value))));
        let facts: Vec<Fact> = std::iter::successors(known, |&index| self.facts[index].earlier)
            .map(|index| self.facts[index])
            .collect();
        // Oldest first, since `!=` only trims an end that other facts have set.
        for Fact { subject, relation, other, earlier } in facts.into_iter().rev() {
            let is_extended = subject.is(opcode::ZERO_EXTEND) && subject.operands()[0] == value;
            if subject == value || is_extended {
                let (other, wide) = (
                    self.value(other, earlier),
                    if is_extended { self.steps.add(Step::Unsigned(width(value), id)) } else { id },
                );
                id =
                    self.steps.add(Step::Where(RELATIONS[relation].0, width(subject), wide, other));
                id =
                    if is_extended { self.steps.add(Step::Truncate(width(value), id)) } else { id };
            }
        }
        self.values.insert((value, known), id);
        id
    }

    /// `None` if the value may be anything.
    fn definition(&mut self, value: Value, known: Known) -> Option<Id> {
        let bits = value.ty().integer_bits().filter(|_| value.is_instruction())? as u8;
        let operands = value.operands();
        let (operation, operands) = match value.opcode() {
            opcode::PHI => return self.phi(value),
            opcode::LOAD => {
                return Some(self.steps.add(Step::Parameter(
                    bits,
                    operands[0].offset_in_params(self.kernel).filter(|_| bits.is_multiple_of(8))?
                        as u16,
                )));
            }
            opcode::SIGN_EXTEND | opcode::ZERO_EXTEND | opcode::TRUNCATE | opcode::FREEZE => {
                return self.cast(value, operands[0], known);
            }
            opcode::SELECT => {
                return Some(self.choice(
                    operands[0],
                    |ranges, index, known| ranges.value(operands[index], known),
                    known,
                ));
            }
            opcode::COMPARE => {
                return Some(self.choice(
                    value,
                    |ranges, index, _| ranges.steps.add(Step::Constant(index as i64 - 2)),
                    known,
                ));
            }
            opcode::SHIFT_LEFT => {
                let factor = self.steps.add(Step::Constant(
                    1 << operands[1].constant().filter(|shift| (0..63).contains(shift))?,
                ));
                let shifted = self.value(operands[0], known);
                return Some(self.steps.add(Step::Binary(Multiply, bits, shifted, factor)));
            }
            // The result of an operation with an overflow flag.
            opcode::EXTRACT if bits > 1 => (intrinsic(operands[0], true)?, operands[0].operands()),
            opcode::CALL => match register(value) {
                Some(register) => return Some(self.steps.add(Step::Register(register))),
                None => (intrinsic(value, false)?, operands),
            },
            opcode::ADD => (Add, operands),
            opcode::OR if value.is_disjoint() => (Add, operands),
            opcode::SUBTRACT => (Subtract, operands),
            opcode::MULTIPLY => (Multiply, operands),
            opcode::DIVIDE => (Divide, operands),
            opcode::REMAINDER => (Remainder, operands),
            opcode::SHIFT_RIGHT => (ShiftRight, operands),
            opcode::AND => (And, operands),
            opcode::OR | opcode::XOR => (Merge, operands),
            _ => return None,
        };
        let step = Step::Binary(
            operation,
            bits,
            self.value(operands[0], known),
            self.value(operands[1], known),
        );
        Some(self.steps.add(step))
    }

    fn cast(&mut self, value: Value, source: Value, known: Known) -> Option<Id> {
        let from = source.ty().integer_bits()? as u8;
        let id = self.value(source, known);
        match value.opcode() {
            opcode::ZERO_EXTEND => Some(self.steps.add(Step::Unsigned(from, id))),
            opcode::TRUNCATE => Some(self.steps.add(Step::Truncate(width(value), id))),
            opcode::SIGN_EXTEND => Some(id),
            // Frozen poison may be anything, whatever the operation that made it would have given.
            _ => is_never_poison(source).then_some(id),
        }
    }

    /// `arm(1)` where the condition holds, and `arm(2)` where it does not.
    fn choice(
        &mut self,
        condition: Value,
        arm: impl Fn(&mut Self, usize, Known) -> Id,
        known: Known,
    ) -> Id {
        let [first, second] = [(1, true), (2, false)].map(|(index, holds)| {
            let assumed = self.assume(condition, holds, known);
            let step =
                Step::Gate(arm(self, index, assumed), self.possible(condition, holds, known));
            self.steps.add(step)
        });
        self.steps.add(Step::Join(first, second))
    }

    fn phi(&mut self, phi: Value) -> Option<Id> {
        if let Some(&id) = self.phis.get(&phi) {
            return Some(id);
        }
        let entry = self.incoming(phi, false)?;
        let is_loop =
            phi.incoming().iter().any(|&(_, from)| self.flow.goes_back(from, phi.block()));
        let id = if !is_loop {
            entry
        } else if let Some(id) = self.counted(phi, entry) {
            id
        } else {
            let variable = self.steps.open_loop(width(phi), entry);
            self.open_loops.push((phi, variable));
            variable
        };
        self.phis.insert(phi, id);
        Some(id)
    }

    /// The values that a phi gets from the edges that go back around a loop, or from the others.
    fn incoming(&mut self, phi: Value, from_behind: bool) -> Option<Id> {
        let mut all = None;
        for (value, from) in phi.incoming() {
            if self.flow.goes_back(from, phi.block()) == from_behind {
                let known = self.known_on(from, phi.block());
                let id = self.value(value, known);
                all = Some(all.map_or(id, |earlier| self.steps.add(Step::Join(earlier, id))));
            }
        }
        all
    }

    /// `step_by` counts its trips down in one variable, and never compares the one that it yields.
    fn counted(&mut self, phi: Value, entry: Id) -> Option<Id> {
        let (header, bits) = (phi.block(), width(phi));
        let Stepped { start, from, latch, step, .. } = self.stepped(phi)?;
        let Logic::Compare(NOT_EQUAL, tested, end) =
            self.flow.edge(latch, header).map(|edge| Logic::of(edge.condition, edge.holds))?
        else {
            return None;
        };
        let is_countdown = |counter: &Stepped| {
            counter.next == tested
                && counter.step.constant() == Some(-1)
                && end.constant() == Some(0)
        };
        let others = header
            .instructions()
            .into_iter()
            .filter(|&other| other != phi && other.is(opcode::PHI) && other.ty() == phi.ty());
        let trips = others.filter_map(|other| self.stepped(other)).find(is_countdown)?.start;

        let known = self.known_on(from, header);
        let (any, one) = (self.steps.add(Step::Any(bits)), self.steps.add(Step::Constant(1)));
        let last_trip = Step::Binary(Subtract, bits, self.value(trips, known), one);
        let trip = Step::Where(NotAbove, bits, any, self.steps.add(last_trip));
        let offset = Step::Binary(Multiply, bits, self.steps.add(trip), self.value(step, known));
        let value = Step::Binary(Add, bits, entry, self.steps.add(offset));
        let value = self.steps.add(value);
        // Intervals forget that an item which starts later also makes fewer trips.
        let Some(end) = end_of_trips(trips, start, step) else { return Some(value) };
        let below_end = Step::Where(Below, bits, value, self.value(end, known));
        Some(self.steps.add(below_end))
    }

    fn stepped(&self, phi: Value) -> Option<Stepped> {
        let mut incoming = phi.incoming();
        incoming.sort_by_key(|&(_, from)| self.flow.goes_back(from, phi.block()));
        let [(start, from), (next, latch)] = incoming[..] else { return None };
        let step = other_operand(next, opcode::ADD, phi)
            .filter(|_| !self.flow.goes_back(from, phi.block()))?;
        let is_fixed =
            !step.is_instruction() || self.flow.strictly_dominates(step.block(), phi.block());
        is_fixed.then_some(Stepped { start, from, next, latch, step })
    }
}

/// A loop variable that grows by a fixed step.
struct Stepped {
    start: Value,
    from: Block,
    next: Value,
    latch: Block,
    step: Value,
}

/// What it takes for a condition to have a given truth.
enum Logic {
    /// Both of these have that truth.
    Both(Value, Value),
    /// One of these has it.
    Either(Value, Value),
    /// This one has this truth.
    Same(Value, bool),
    Compare(usize, Value, Value),
    Unknown,
}

impl Logic {
    fn of(condition: Value, holds: bool) -> Self {
        if !condition.is_instruction() {
            return Logic::Unknown;
        }
        let (is_and, first, second) = match (condition.opcode(), &condition.operands()[..]) {
            (opcode::COMPARE, &[left, right]) if left.ty().integer_bits().is_some() => {
                let relation = condition.predicate();
                return Logic::Compare(
                    if holds { relation } else { RELATIONS[relation].1 },
                    left,
                    right,
                );
            }
            (opcode::XOR, &[inner, all]) if all.constant() == Some(-1) => {
                return Logic::Same(inner, !holds);
            }
            (opcode::FREEZE, &[inner]) if is_never_poison(inner) => {
                return Logic::Same(inner, holds);
            }
            (opcode::AND, &[first, second]) => (true, first, second),
            (opcode::OR, &[first, second]) => (false, first, second),
            (opcode::SELECT, &[first, second, no]) if no.constant() == Some(0) => {
                (true, first, second)
            }
            (opcode::SELECT, &[first, yes, second]) if yes.constant() == Some(-1) => {
                (false, first, second)
            }
            _ => return Logic::Unknown,
        };
        if is_and == holds { Logic::Both(first, second) } else { Logic::Either(first, second) }
    }
}

/// Whether the value is a parameter or a register, or a comparison or an extension of such.
fn is_never_poison(value: Value) -> bool {
    let is_plain =
        [opcode::ZERO_EXTEND, opcode::COMPARE, opcode::AND].iter().any(|&plain| value.is(plain));
    value.constant().is_some()
        || register(value).is_some()
        || (is_plain && !value.has_flags() && value.operands().into_iter().all(is_never_poison))
}

fn width(value: Value) -> u8 {
    value.ty().integer_bits().unwrap_or(64) as u8
}

fn register(value: Value) -> Option<u8> {
    let name = Some(value).filter(|value| value.is_instruction())?.callee()?.name();
    let (register, axis) = name.strip_prefix("llvm.nvvm.read.ptx.sreg.")?.split_once('.')?;
    let register =
        ["tid", "ctaid", "ntid", "nctaid"].iter().position(|known| *known == register)?;
    Some((3 * register + "xyz".find(axis)?) as u8)
}

/// The operation that a call to an intrinsic performs.
fn intrinsic(call: Value, with_overflow: bool) -> Option<Operation> {
    let name = Some(call).filter(|call| call.is_instruction())?.callee()?.name();
    Some(match (name.strip_prefix("llvm.")?.rsplit_once('.')?.0, with_overflow) {
        ("umin", false) => Min,
        ("umax", false) => Max,
        ("smin", false) => SignedMin,
        ("smax", false) => SignedMax,
        ("usub.sat", false) => SaturatingSubtract,
        ("uadd.with.overflow" | "sadd.with.overflow", true) => Add,
        ("usub.with.overflow" | "ssub.with.overflow", true) => Subtract,
        ("umul.with.overflow" | "smul.with.overflow", true) => Multiply,
        _ => return None,
    })
}

/// `x`, if `value` is the commutative `operation` of `one` and `x`.
fn other_operand(value: Value, operation: u32, one: Value) -> Option<Value> {
    match Some(value).filter(|value| value.is(operation))?.operands()[..] {
        [a, b] if a == one => Some(b),
        [a, b] if b == one => Some(a),
        _ => None,
    }
}

/// `end`, if `trips` is `end.saturating_sub(start).div_ceil(step)`.
fn end_of_trips(trips: Value, start: Value, step: Value) -> Option<Value> {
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
        && divided(remainder, opcode::REMAINDER, opcode::AND, |step| step - 1) == Some(distance);
    let ends = operands(distance, opcode::CALL)
        .filter(|_| is_rounded_up && intrinsic(distance, false) == Some(SaturatingSubtract))?;
    (ends[1] == start).then_some(ends[0])
}
