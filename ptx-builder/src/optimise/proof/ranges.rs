//! Turns a kernel's integers into steps, each narrowed by the branches that lead to where it is used.
//!
//! A value is a different number on each trip of a loop, yet a comparison made earlier still speaks
//! of the same one. Each fact comes from an edge that dominates the place of use, and its operands'
//! definitions dominate that edge. None can run again and reach that place without the edge being
//! taken again. For the same reason, facts at a use hold for the operands of the value's definition.

use std::collections::HashMap;
use std::rc::Rc;

use sikl_proof::Operation::{self, *};
use sikl_proof::Relation::{self, *};

use super::counted::Trips;
use super::meaning::{
    Logic, LowBits, RELATIONS, checked, intrinsic, is_never_poison, known_parameter, low_bits,
    register, width,
};
use super::parts::Division;
use super::relations::Bound;
use super::steps::{Id, Step, Steps};
use crate::llvm::{Block, Edge, Flow, Value, opcode};
use crate::optimise::polynomial::Polynomials;
use crate::optimise::uniform::Uniformity;

/// Each arm of a choice is worked out anew under its own facts, so a chain of choices would double at
/// every link. Beyond this many, the arms assume nothing.
const MOST_NESTED_CHOICES: usize = 4;

/// A comparison that holds.
#[derive(Clone, Copy)]
pub(super) struct Fact {
    pub(super) subject: Value,
    /// An index into [`RELATIONS`].
    pub(super) relation: usize,
    pub(super) other: Value,
    /// What held before the comparison.
    pub(super) earlier: Known,
    /// The next in the list: `earlier`, or the same comparison in its first order.
    pub(super) before: Known,
}

impl Fact {
    pub(super) fn is_first_order(&self) -> bool {
        self.before == self.earlier
    }
}

/// The latest of the facts that hold somewhere.
pub(super) type Known = Option<usize>;

pub(super) struct Ranges<'a> {
    pub(super) flow: &'a Flow,
    kernel: Value,
    pub(super) steps: Steps,
    pub(super) polynomials: Polynomials,
    pub(super) uniformity: Uniformity,
    pub(super) facts: Vec<Fact>,
    /// By the latest fact.
    pub(super) bounds: HashMap<usize, Rc<[Bound]>>,
    pub(super) divisions: HashMap<Known, Rc<[Division]>>,
    /// By a loop's header.
    pub(super) trips: HashMap<Block, Rc<Trips>>,
    gates: HashMap<Block, Option<Id>>,
    in_block: HashMap<Block, Known>,
    assumed: HashMap<(Known, Value, bool), Known>,
    shared: HashMap<(Known, Known), Known>,
    values: HashMap<(Value, Known), Id>,
    phis: HashMap<Value, Id>,
    /// Loop variables whose values on coming round are still to be written.
    open_loops: Vec<(Value, Id)>,
    nested_choices: usize,
}

impl<'a> Ranges<'a> {
    pub(super) fn new(kernel: Value, flow: &'a Flow) -> Self {
        let (steps, polynomials, uniformity, facts, bounds, divisions, trips) = Default::default();
        let (gates, in_block, assumed, shared, values, phis, open_loops) = Default::default();
        Ranges {
            flow,
            kernel,
            steps,
            polynomials,
            uniformity,
            facts,
            bounds,
            divisions,
            trips,
            gates,
            in_block,
            assumed,
            shared,
            values,
            phis,
            open_loops,
            nested_choices: 0,
        }
    }

    /// A step that has no value unless the edge can be taken.
    pub(super) fn failure(&mut self, edge: Edge) -> Id {
        let known = self.known_in(edge.from);
        let failure = self.possible(edge.condition, edge.holds, known, true);
        self.gate(edge.from).map_or(failure, |gate| self.steps.add(Step::Gate(failure, gate)))
    }

    /// A step that has no value unless the branches before `block` can lead to it. It depends on data
    /// if one of them does, as in `if is_inner[i] { a[i - 1] }`.
    fn gate(&mut self, block: Block) -> Option<Id> {
        if let Some(&gate) = self.gates.get(&block) {
            return gate;
        }
        let (flow, dominator) = (self.flow, self.flow.dominator(block)?);
        let mut gate = self.gate(dominator);
        // Every item gets past a check, and out of a loop.
        let is_choice = |&from: &Block| {
            !flow.is_check(from)
                && !from.successors().into_iter().any(|to| flow.goes_back(from, to))
        };
        let edge =
            flow.only_predecessor(block).filter(is_choice).and_then(|from| flow.edge(from, block));
        let taken = if let Some(edge) = edge {
            let known = self.known_in(dominator);
            Some(self.possible(edge.condition, edge.holds, known, false))
        } else {
            let is_case = !dominator.terminator().is(opcode::BRANCH)
                && dominator.successors().contains(&block);
            is_case.then(|| self.steps.add(Step::Any(1)))
        };
        if let Some(taken) = taken {
            gate = Some(gate.map_or(taken, |gate| self.steps.add(Step::Gate(taken, gate))));
        }
        self.gates.insert(block, gate);
        gate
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
    pub(super) fn latest_first(&self, known: Known) -> impl Iterator<Item = Fact> {
        let indices = std::iter::successors(known, |&index| self.facts[index].before);
        indices.map(|index| self.facts[index])
    }

    /// What holds in both places.
    pub(super) fn shared(&mut self, first: Known, second: Known) -> Known {
        if let Some(&known) = self.shared.get(&(first, second)) {
            return known;
        }
        let (mut known, mut other) = (first, second);
        while known != other {
            let later = known.max(other).and_then(|index| self.facts[index].earlier);
            (known, other) = (later, known.min(other));
        }
        // Two branches may test the same in another order.
        let meaning = |fact: &Fact| (fact.subject, fact.relation, fact.other);
        let [ours, theirs] = [first, second].map(|later| self.newer(later, known));
        for fact in ours.into_iter().rev().filter(Fact::is_first_order) {
            if theirs.iter().any(|same| meaning(same) == meaning(&fact)) {
                known = self.add_comparison(fact.subject, fact.relation, fact.other, known);
            }
        }
        self.shared.insert((first, second), known);
        known
    }

    /// A block with one way in has that edge's facts. Any other has those of its dominator, which
    /// every way to it has been through.
    pub(super) fn known_in(&mut self, block: Block) -> Known {
        if let Some(&known) = self.in_block.get(&block) {
            return known;
        }
        let known = match self.flow.only_predecessor(block) {
            Some(from) => self.known_on(from, block),
            None => {
                let known =
                    self.flow.dominator(block).and_then(|dominator| self.known_in(dominator));
                self.merged(block, known)
            }
        };
        self.in_block.insert(block, known);
        known
    }

    /// Adds what each way into `block` has shown, and `a <= b` where each has `a < b` or `a == b`.
    fn merged(&mut self, block: Block, before: Known) -> Known {
        let ways = self.flow.predecessors(block);
        if ways.is_empty() || ways.iter().any(|&from| self.flow.goes_back(from, block)) {
            return before;
        }
        let ways: Vec<Known> = ways.iter().map(|&from| self.known_on(from, block)).collect();
        let mut known = ways[1..].iter().fold(ways[0], |known, &way| self.shared(known, way));
        let ways: Vec<Vec<Fact>> = ways.into_iter().map(|way| self.newer(way, before)).collect();
        for &Fact { subject, relation, other, .. } in &ways[0] {
            let all_show = |relations: &[Relation]| {
                let shows = |fact: &Fact| {
                    (fact.subject, fact.other) == (subject, other)
                        && relations.contains(&RELATIONS[fact.relation].0)
                };
                ways.iter().all(|facts| facts.iter().any(shows))
            };
            for (strict, weak) in [(Below, NotAbove), (Less, NotGreater)] {
                if all_show(&[strict, weak, Equal])
                    && !all_show(&[RELATIONS[relation].0])
                    && let Some(weak) = RELATIONS.iter().position(|relation| relation.0 == weak)
                {
                    known = self.add_fact(subject, weak, other, known);
                }
            }
        }
        known
    }

    /// The facts of `known` that were added after those of `before`.
    fn newer(&self, known: Known, before: Known) -> Vec<Fact> {
        let indices = std::iter::successors(known, |&index| self.facts[index].before);
        indices.take_while(|&index| Some(index) > before).map(|index| self.facts[index]).collect()
    }

    /// `id`, unless one of the uniform facts that came after `before` cannot hold.
    pub(super) fn if_launch_allows(&mut self, mut id: Id, known: Known, before: Known) -> Id {
        for fact in self.newer(known, before).into_iter().filter(Fact::is_first_order) {
            if [fact.subject, fact.other].iter().all(|&value| self.uniformity.is_uniform(value)) {
                let [a, b] = [fact.subject, fact.other].map(|value| self.value(value, None));
                let holds = Step::Where(RELATIONS[fact.relation].0, width(fact.subject), a, b);
                let holds = self.steps.add(holds);
                id = self.steps.add(Step::Gate(id, holds));
            }
        }
        id
    }

    pub(super) fn known_on(&mut self, from: Block, to: Block) -> Known {
        let known = self.known_in(from);
        // What a check establishes is what the proof is about to show, so it is never assumed.
        match self.flow.edge(from, to).filter(|_| !self.flow.is_check(from)) {
            Some(edge) => self.assume(edge.condition, edge.holds, known),
            None => known,
        }
    }

    pub(super) fn assume(&mut self, condition: Value, holds: bool, known: Known) -> Known {
        if let Some(&after) = self.assumed.get(&(known, condition, holds)) {
            return after;
        }
        let after = match Logic::of(condition, holds) {
            Logic::Both(first, second) => {
                let known = self.assume(first, holds, known);
                self.assume(second, holds, known)
            }
            Logic::Same(inner, holds) => self.assume(inner, holds, known),
            Logic::Compare(relation, left, right) => self.add_fact(left, relation, right, known),
            Logic::Either(..) | Logic::Unknown => known,
        };
        self.assumed.insert((known, condition, holds), after);
        after
    }

    fn add_fact(&mut self, left: Value, relation: usize, right: Value, mut known: Known) -> Known {
        // LLVM makes one test of `a >= 0 && b >= 0`, and of `a < n && b < n`.
        let is_of_both = match RELATIONS[relation].0 {
            Greater => left.is(opcode::OR) && right.constant() == Some(-1),
            NotLess => left.is(opcode::OR) && right.constant() == Some(0),
            Below | NotAbove => left.is(opcode::OR) || intrinsic(left, false) == Some(Max),
            _ => false,
        };
        if is_of_both {
            for &operand in &left.operands()[..2] {
                known = self.add_fact(operand, relation, right, known);
            }
        }
        self.add_comparison(left, relation, right, known)
    }

    fn add_comparison(
        &mut self,
        left: Value,
        relation: usize,
        right: Value,
        known: Known,
    ) -> Known {
        let first = Fact { subject: left, relation, other: right, earlier: known, before: known };
        let (relation, before) = (RELATIONS[relation].2, Some(self.facts.len()));
        self.facts.extend([first, Fact { subject: right, relation, other: left, before, ..first }]);
        Some(self.facts.len() - 1)
    }

    /// A step that has no value unless `condition` can be `holds`.
    fn possible(&mut self, condition: Value, holds: bool, known: Known, is_check: bool) -> Id {
        let step = match Logic::of(condition, holds) {
            Logic::Both(first, second) => {
                let after_first = self.assume(first, holds, known);
                Step::Gate(
                    self.possible(first, holds, known, is_check),
                    self.possible(second, holds, after_first, is_check),
                )
            }
            Logic::Either(first, second) => Step::Join(
                self.possible(first, holds, known, is_check),
                self.possible(second, holds, known, is_check),
            ),
            Logic::Same(inner, holds) => return self.possible(inner, holds, known, is_check),
            // An iterator's test for its end is no choice that data makes.
            Logic::Compare(_, left, _) if left.ty().is_generic_pointer() && !is_check => {
                Step::Constant(0)
            }
            Logic::Compare(relation, left, right) => {
                let [a, b] = [left, right].map(|value| self.value(value, known));
                let mut id = self.steps.add(Step::Where(RELATIONS[relation].0, width(left), a, b));
                let varies = [left, right].map(|value| !self.uniformity.is_uniform(value));
                // The gates make the result depend on data wherever an operand does.
                for (operand, _) in [a, b].into_iter().zip(varies).filter(|&(_, varies)| varies) {
                    id = self.steps.add(Step::Gate(id, operand));
                }
                if !is_check || varies != [true; 2] {
                    return id;
                }
                match self.by_difference(left, relation, right, known) {
                    Some(related) => Step::Gate(id, related),
                    // Intervals seldom keep apart two values that both follow the work-item, so
                    // those count as data.
                    None if self.steps.follows_item(a) && self.steps.follows_item(b) => {
                        return self.steps.as_data(id);
                    }
                    None => return id,
                }
            }
            // A `bool` in memory is a byte.
            Logic::Unknown if condition.is(opcode::TRUNCATE) => {
                let truth = self.steps.constant(-i64::from(!holds));
                Step::Where(NotEqual, 1, self.value(condition, known), truth)
            }
            Logic::Unknown => Step::Any(1),
        };
        self.steps.add(step)
    }

    pub(super) fn value(&mut self, value: Value, known: Known) -> Id {
        if let Some(constant) = value.constant() {
            return self.steps.constant(constant);
        }
        // The host has its one value, which no fact can add to.
        let known = known.filter(|_| !self.uniformity.is_uniform(value));
        if let Some(&id) = self.values.get(&(value, known)) {
            return id;
        }
        let mut id = self
            .definition(value, known)
            .unwrap_or_else(|| self.steps.add(Step::Any(width(value))));
        let facts: Vec<Fact> =
            self.latest_first(known).filter(|fact| fact.subject == value).collect();
        // Oldest first, since `!=` only trims an end that other facts have set.
        for Fact { relation, other, earlier, .. } in facts.into_iter().rev() {
            let other = self.value(other, earlier);
            id = self.steps.add(Step::Where(RELATIONS[relation].0, width(value), id, other));
        }
        if value.ty().integer_bits().is_some() {
            id = self.related(value, id, known);
            // Its parts are worked out from what is known so far.
            self.values.insert((value, known), id);
            id = self.by_parts(value, id, known);
            id = self.by_parts_of_others(value, id, known);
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
                let (bits, offset) = known_parameter(value, self.kernel)?;
                return Some(self.steps.add(Step::Parameter(bits, offset)));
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
            // The result of an operation with an overflow flag. The flag itself may be anything.
            opcode::EXTRACT => checked(value).map(|(operation, a, b)| (operation, vec![a, b]))?,
            opcode::CALL
                if value.callee().is_some_and(|callee| callee.name().starts_with("llvm.abs.")) =>
            {
                let (signed, zero) = (self.value(operands[0], known), self.steps.constant(0));
                let [natural, negative] = [NotLess, Less]
                    .map(|relation| self.steps.add(Step::Where(relation, bits, signed, zero)));
                let negated = self.steps.add(Step::Binary(Subtract, bits, zero, negative));
                return Some(self.steps.add(Step::Join(natural, negated)));
            }
            opcode::CALL => match register(value) {
                Some(register) => return Some(self.steps.add(Step::Register(register))),
                None => (intrinsic(value, false)?, operands),
            },
            opcode::ADD => match self
                .by_arms(Add, operands[1], operands[0], known)
                .or_else(|| self.by_arms(Add, operands[0], operands[1], known))
            {
                Some(id) => return Some(id),
                None => (Add, operands),
            },
            opcode::SUBTRACT => match self.by_arms(Subtract, operands[0], operands[1], known) {
                Some(id) => return Some(id),
                None => (Subtract, operands),
            },
            opcode::XOR if operands[1].constant() == Some(-1) => {
                (Subtract, vec![operands[1], operands[0]])
            }
            // A product that wraps has the same bits, and the guess at what is bounded sees its size.
            opcode::SHIFT_LEFT => match operands[1].constant() {
                Some(shift @ 0..63) => {
                    (Multiply, vec![operands[0], value.ty().integer(1 << shift)])
                }
                _ => (ShiftLeft, operands),
            },
            opcode::SIGNED_SHIFT_RIGHT => match low_bits(value) {
                Some(LowBits { whole, added, kept }) => {
                    let (low, added) =
                        (self.truncated(whole, kept, known), self.steps.constant(added));
                    return Some(self.steps.sum(kept, low, added));
                }
                None => (SignedShiftRight, operands),
            },
            opcode::SIGNED_DIVIDE => (SignedDivide, operands),
            opcode::SIGNED_REMAINDER => (SignedRemainder, operands),
            // With a bit on both sides it is poison, and otherwise nothing carries.
            opcode::OR if value.is_disjoint() => (Add, operands),
            opcode::MULTIPLY => (Multiply, operands),
            opcode::DIVIDE => (Divide, operands),
            opcode::REMAINDER => (Remainder, operands),
            opcode::SHIFT_RIGHT => (ShiftRight, operands),
            opcode::AND if bits == 64 && operands[1].constant() == Some(u32::MAX.into()) => {
                let low = self.truncated(operands[0], 32, known);
                return Some(self.steps.add(Step::Unsigned(32, low)));
            }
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

    /// `other` plus or minus `select`, arm by arm, if one arm is zero or both are uniform. That is how
    /// `rem_euclid` and a periodic neighbour move by a length only where it is needed.
    fn by_arms(
        &mut self,
        operation: Operation,
        other: Value,
        select: Value,
        known: Known,
    ) -> Option<Id> {
        let operands = Some(select).filter(|select| select.is(opcode::SELECT))?.operands();
        let is_step = operands[1..].iter().any(|arm| arm.constant() == Some(0))
            || operands[1..].iter().all(|&arm| self.uniformity.is_uniform(arm));
        // A uniform choice has one arm in each launch anyway.
        (is_step && !self.uniformity.is_uniform(select)).then_some(())?;
        let arm = |ranges: &mut Self, index: usize, known| {
            let [a, b] = [other, operands[index]].map(|value| ranges.value(value, known));
            ranges.steps.add(Step::Binary(operation, width(select), a, b))
        };
        Some(self.choice(operands[0], arm, known))
    }

    /// The low bits of `whole`. LLVM may do a narrow sum in a wide one, where -1 becomes 2^32 - 1.
    fn truncated(&mut self, whole: Value, bits: u8, known: Known) -> Id {
        let low = |number: i64| number << (64 - bits) >> (64 - bits);
        let operands = if whole.is(opcode::ADD) { whole.operands() } else { Vec::new() };
        let id = match operands.get(1).and_then(|operand| operand.constant()) {
            Some(number) if low(number) != number => {
                let (varying, number) =
                    (self.value(operands[0], known), self.steps.constant(low(number)));
                self.steps.sum(width(whole), varying, number)
            }
            _ => self.value(whole, known),
        };
        self.steps.add(Step::Truncate(bits, id))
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
        self.nested_choices += 1;
        let [first, second] = [(1, true), (2, false)].map(|(index, holds)| {
            let assumed = match self.nested_choices {
                ..=MOST_NESTED_CHOICES => self.assume(condition, holds, known),
                _ => known,
            };
            let step = Step::Gate(
                arm(self, index, assumed),
                self.possible(condition, holds, known, false),
            );
            self.steps.add(step)
        });
        self.nested_choices -= 1;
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
        let id = match is_loop.then(|| self.counted(phi, entry)) {
            None => entry,
            Some(Some((counted, false))) => counted,
            Some(counted) => {
                let variable = self.steps.open_loop(width(phi), entry);
                self.open_loops.push((phi, variable));
                counted.map_or(variable, |(id, _)| self.steps.common(width(phi), variable, id))
            }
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
                let before =
                    self.flow.dominator(phi.block()).and_then(|block| self.known_in(block));
                let id = self.value(value, known);
                let id = self.if_launch_allows(id, known, before);
                all = Some(all.map_or(id, |earlier| self.steps.add(Step::Join(earlier, id))));
            }
        }
        all
    }
}
