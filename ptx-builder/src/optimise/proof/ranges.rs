//! Turns a kernel's integers into steps, each narrowed by the branches that lead to where it is used.
//!
//! A value is a different number on each trip of a loop, yet a comparison made earlier still speaks
//! of the same one. Each fact comes from an edge that dominates the place of use, and its operands'
//! definitions dominate that edge. None can run again and reach that place without the edge being
//! taken again. For the same reason, facts at a use hold for the operands of the value's definition.

use std::collections::HashMap;

use sikl_proof::Operation::*;
use sikl_proof::Relation::{self, *};

use super::meaning::{Logic, RELATIONS, intrinsic, is_never_poison, register, width};
use super::steps::{Id, Step, Steps};
use crate::llvm::{Block, Edge, Flow, Value, opcode};

/// The first parameter starts with the address of the launch's fault slot, which is chosen after the
/// proof. The host has all bytes from this offset on, and the kernel cannot change them.
const FIRST_KNOWN_BYTE: i64 = 8;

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
pub(super) type Known = Option<usize>;

pub(super) struct Ranges<'a> {
    pub(super) flow: &'a Flow,
    kernel: Value,
    pub(super) steps: Steps,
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

    /// The comparisons that hold, each in both orders of its operands.
    pub(super) fn facts(&self, known: Known) -> impl Iterator<Item = (Value, Relation, Value)> {
        self.latest_first(known).map(|fact| (fact.subject, RELATIONS[fact.relation].0, fact.other))
    }

    fn latest_first(&self, known: Known) -> impl Iterator<Item = Fact> {
        let indices = std::iter::successors(known, |&index| self.facts[index].earlier);
        indices.map(|index| self.facts[index])
    }

    /// A block with one way in has that edge's facts. Any other has those of its dominator, which
    /// every way to it has been through.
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

    pub(super) fn known_on(&mut self, from: Block, to: Block) -> Known {
        let known = self.known_in(from);
        // What a check establishes is what the proof is about to show, so it is never assumed.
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

    pub(super) fn value(&mut self, value: Value, known: Known) -> Id {
        if let Some(constant) = value.constant() {
            return self.steps.add(Step::Constant(constant));
        }
        if let Some(&id) = self.values.get(&(value, known)) {
            return id;
        }
        let mut id = self
            .definition(value, known)
            .unwrap_or_else(|| self.steps.add(Step::Any(width(value))));
        let facts: Vec<Fact> = self.latest_first(known).collect();
        // Oldest first, since `!=` only trims an end that other facts have set.
        for Fact { subject, relation, other, earlier } in facts.into_iter().rev() {
            // Extending loses nothing, so a fact about the wider value narrows this one too.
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
                let offset = operands[0].offset_in_params(self.kernel)?;
                let is_known = offset >= FIRST_KNOWN_BYTE && bits.is_multiple_of(8);
                return is_known.then(|| self.steps.add(Step::Parameter(bits, offset as u16)));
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
            // Steps are signed, so one bit is -1 where the comparison holds, and 0 where it does not.
            opcode::COMPARE => {
                return Some(self.choice(
                    value,
                    |ranges, index, _| ranges.steps.add(Step::Constant(index as i64 - 2)),
                    known,
                ));
            }
            // A product that wraps has the same bits.
            opcode::SHIFT_LEFT => {
                let factor = self.steps.add(Step::Constant(
                    1 << operands[1].constant().filter(|shift| (0..63).contains(shift))?,
                ));
                let shifted = self.value(operands[0], known);
                return Some(self.steps.add(Step::Binary(Multiply, bits, shifted, factor)));
            }
            // The result of an operation with an overflow flag. The flag itself may be anything.
            opcode::EXTRACT if bits > 1 => (intrinsic(operands[0], true)?, operands[0].operands()),
            opcode::CALL => match register(value) {
                Some(register) => return Some(self.steps.add(Step::Register(register))),
                None => (intrinsic(value, false)?, operands),
            },
            opcode::ADD => (Add, operands),
            // With a bit on both sides it is poison, and otherwise nothing carries.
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
            // Steps are signed already.
            opcode::SIGN_EXTEND => Some(id),
            // Frozen poison may be anything, whatever the operation that made it would have given.
            _ => is_never_poison(source).then_some(id),
        }
    }

    /// `arm(1)` where the condition holds, and `arm(2)` where it does not. An arm is the result only
    /// when the condition has that truth, so it may assume so.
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

    /// A phi has a value that came along some edge, under that edge's facts. Every cycle has an edge
    /// that goes back, so only those need the host to iterate.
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
}
