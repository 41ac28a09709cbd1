//! Loops with one way in and one way round, and how their values change from trip to trip.

use super::polynomial::{Atom, Polynomial, Polynomials};
use crate::llvm::{Block, Edge, Flow, Value, opcode};

/// How many variables in a row may take their values from another.
const MOST_FOLLOWERS: usize = 2;

pub(super) struct Round<'a> {
    flow: &'a Flow,
    pub(super) from: Block,
    pub(super) header: Block,
    pub(super) latch: Block,
}

/// A value that is `first + trip * change`, with trips counted from zero.
pub(super) struct Progression {
    pub(super) first: Polynomial,
    pub(super) change: Polynomial,
}

impl<'a> Round<'a> {
    pub(super) fn at(header: Block, flow: &'a Flow) -> Option<Self> {
        let &[first, second] = flow.predecessors(header) else { return None };
        let (from, latch) = match [first, second].map(|from| flow.goes_back(from, header)) {
            [false, true] => (first, second),
            [true, false] => (second, first),
            _ => return None,
        };
        let is_only_way_in = latch == header || flow.strictly_dominates(header, latch);
        is_only_way_in.then_some(Round { flow, from, header, latch })
    }

    /// The edges that every trip takes if it goes round, where it has a choice.
    pub(super) fn tests(&self) -> Vec<Edge> {
        let blocks = std::iter::successors(Some(self.latch), |&block| self.flow.dominator(block));
        let inner = blocks.take_while(|&block| block != self.header);
        let inner = inner.filter_map(|to| self.flow.edge(self.flow.only_predecessor(to)?, to));
        self.flow.edge(self.latch, self.header).into_iter().chain(inner).collect()
    }

    pub(super) fn is_variable(&self, value: Value) -> bool {
        value.is(opcode::PHI) && value.block() == self.header
    }

    /// A block that dominates the header is outside the loop, so its values stay as they are.
    pub(super) fn is_fixed(&self, value: Value) -> bool {
        !value.is_instruction() || self.flow.strictly_dominates(value.block(), self.header)
    }

    /// What a variable is at first, and what it is on coming round.
    pub(super) fn start_and_next(&self, variable: Value) -> Option<(Value, Value)> {
        let incoming = variable.incoming();
        let along = |block| Some(incoming.iter().find(|&&(_, from)| from == block)?.0);
        along(self.from).zip(along(self.latch))
    }

    /// `None` unless `sum` is made of fixed values, and of variables that grow by such.
    pub(super) fn progression(
        &self,
        sum: &Polynomial,
        all: &mut Polynomials,
    ) -> Option<Progression> {
        self.progression_within(sum, all, MOST_FOLLOWERS)
    }

    fn progression_within(
        &self,
        sum: &Polynomial,
        all: &mut Polynomials,
        followers: usize,
    ) -> Option<Progression> {
        let (mut first, mut change) = (sum.clone(), Polynomial::constant(sum.bits, 0));
        for (product, coefficient) in sum.terms() {
            if self.are_fixed(product, all) {
                continue;
            }
            let &[atom] = product else { return None };
            let variable = Some(all.value(atom)).filter(|&value| self.is_variable(value))?;
            let (start, next) = self.start_and_next(variable)?;
            let [variable, start, next] = [variable, start, next].map(|value| all.of(value));
            let mut step = next.plus(-1, &variable);
            if !step.terms().all(|(product, _)| self.are_fixed(product, all)) {
                // A variable that is handed another's value is one step behind it, if it starts so.
                let ahead = self.progression_within(&next, all, followers.checked_sub(1)?)?;
                step = Some(ahead.change).filter(|step| start.plus(1, step) == ahead.first)?;
            }
            first = first.plus(coefficient, &start.plus(-1, &variable));
            change = change.plus(coefficient, &step);
        }
        Some(Progression { first, change })
    }

    fn are_fixed(&self, atoms: &[Atom], all: &Polynomials) -> bool {
        atoms.iter().all(|&atom| self.is_fixed(all.value(atom)))
    }
}
