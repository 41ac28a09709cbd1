//! What a check tests, in a form that can be tested elsewhere and for several checks at once.

use crate::llvm::{Block, Builder, Flow, Value, opcode};
use crate::optimise::interval::is_within;

/// A branch with one way that only leads to a report.
#[derive(Clone, Copy)]
pub(super) struct Check {
    pub(super) block: Block,
    pub(super) test: Test,
    /// The check cannot fail unless this holds. It is assembly, which the runtime may turn off.
    pub(super) switch: Option<Value>,
    /// What the branch's own condition is if the check passes.
    pub(super) passing: bool,
}

/// That `condition` is `holds`.
#[derive(Clone, Copy)]
pub(super) struct Test {
    pub(super) condition: Value,
    pub(super) holds: bool,
}

/// That `low` is below `high`, or at most equal to it.
#[derive(Clone, Copy)]
pub(super) struct Order {
    pub(super) low: Value,
    pub(super) high: Value,
    pub(super) may_equal: bool,
    pub(super) is_signed: bool,
}

impl Check {
    pub(super) fn ending(block: Block, flow: &Flow) -> Option<Self> {
        let onward = block.successors().into_iter().find(|&to| !flow.is_doomed(to))?;
        let edge = flow.edge(block, onward).filter(|_| flow.is_check(block))?;
        let test = Test::new(edge.condition, edge.holds);
        let (test, switch) = test.without_switch().map_or((test, None), |(a, b)| (a, Some(b)));
        let check = Check { block, test, switch, passing: edge.holds };
        (!edge.condition.is_integer_constant()).then_some(check)
    }

    pub(super) fn remove(self) {
        let passing = self.test.condition.ty().integer(self.passing.into());
        self.block.terminator().set_condition(passing);
    }
}

impl Test {
    pub(super) fn new(condition: Value, holds: bool) -> Self {
        match condition.is(opcode::XOR).then(|| condition.operands()).as_deref() {
            Some(&[inner, flip]) if flip.constant() == Some(-1) => Test::new(inner, !holds),
            _ => Test { condition, holds },
        }
    }

    /// Splits a test that passes if another does, or if a switch is off.
    fn without_switch(self) -> Option<(Test, Value)> {
        let either = if self.holds { opcode::OR } else { opcode::AND };
        let operands = self.condition.is(either).then(|| self.condition.operands())?;
        let sides = [0, 1].map(|side| Test::new(operands[side], self.holds));
        let off = sides.iter().position(|side| is_switch(side.condition) && !side.holds)?;
        Some((sides[1 - off], sides[off].condition))
    }

    pub(super) fn order(self) -> Option<Order> {
        let operands = self.condition.is(opcode::COMPARE).then(|| self.condition.operands())?;
        operands[0].ty().integer_bits()?;
        // From here they are `>`, `>=`, `<` and `<=`, first unsigned and then signed.
        let predicate = self.condition.predicate().checked_sub(2)?;
        let low = usize::from((predicate % 4 < 2) == self.holds);
        Some(Order {
            low: operands[low],
            high: operands[1 - low],
            may_equal: (predicate % 2 == 1) == self.holds,
            is_signed: predicate >= 4,
        })
    }

    /// The two integers, if it tests that they differ.
    pub(super) fn difference(self) -> Option<[Value; 2]> {
        let operands = self.condition.is(opcode::COMPARE).then(|| self.condition.operands())?;
        operands[0].ty().integer_bits()?;
        (self.condition.predicate() == usize::from(self.holds)).then(|| [operands[0], operands[1]])
    }

    /// Whether it passes, given the value of its condition.
    pub(super) fn passes(self, condition: Value, builder: &Builder) -> Value {
        builder.binary(opcode::XOR, condition, condition.ty().integer((!self.holds).into()))
    }
}

fn is_switch(value: Value) -> bool {
    value.is(opcode::CALL) && value.operands().last().is_some_and(|code| code.is_assembly())
}

/// Checks that `index` plus any of some constants is below `limit`, which is not negative.
///
/// If the least and the greatest sum are, then so are those between, since none has wrapped.
pub(super) struct Bound {
    pub(super) index: Value,
    pub(super) limit: Value,
    least: i64,
    greatest: i64,
    pub(super) checks: Vec<Check>,
}

impl Bound {
    pub(super) fn of(check: Check) -> Option<Self> {
        let Order { low: mut index, high, may_equal, is_signed } = check.test.order()?;
        let limit = match may_equal {
            true => high.ty().integer(high.constant().filter(|&c| c >= 0)?.checked_add(1)?),
            false => high,
        };
        let mut added = 0;
        while index.is(opcode::ADD) || index.is(opcode::OR) && index.is_disjoint() {
            let operands = index.operands();
            let Some(small) = operands[1].constant().and_then(|c| i16::try_from(c).ok()) else {
                break;
            };
            (index, added) = (operands[0], added + i64::from(small));
        }
        if let Some(small) = index.constant().and_then(|c| i16::try_from(c).ok()) {
            (index, added) = (index.ty().zero(), added + i64::from(small));
        }
        let bits = limit.ty().integer_bits().filter(|&bits| bits >= 32)?;
        let bound = Bound { index, limit, least: added, greatest: added, checks: vec![check] };
        (!is_signed && is_within(limit, 0, i64::MAX >> (64 - bits))).then_some(bound)
    }

    pub(super) fn join(self, others: &mut Vec<Bound>) {
        match others.iter_mut().find(|it| (it.index, it.limit) == (self.index, self.limit)) {
            Some(same) => {
                same.least = same.least.min(self.least);
                same.greatest = same.greatest.max(self.greatest);
                same.checks.extend(self.checks);
            }
            None => others.push(self),
        }
    }

    pub(super) fn adds_nothing(&self) -> bool {
        (self.least, self.greatest) == (0, 0)
    }

    /// The least and the greatest sum, given the value of the index.
    pub(super) fn ends(&self, index: Value, builder: &Builder) -> Vec<Value> {
        let mut ends = vec![self.least, self.greatest];
        ends.dedup();
        ends.into_iter()
            .map(|c| builder.binary(opcode::ADD, index, index.ty().integer(c)))
            .collect()
    }
}
