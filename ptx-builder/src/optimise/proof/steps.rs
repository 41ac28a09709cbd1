//! The steps of a proof while it is being built.

use std::collections::HashMap;

use sikl_proof::Operation::{And, Min, Remainder};
use sikl_proof::Relation::{Below, Equal, NotAbove};

use crate::model::Proof;

pub(super) type Id = usize;

pub(super) type Step = sikl_proof::Step<Id>;

#[derive(Default)]
pub(super) struct Steps {
    list: Vec<Step>,
    known: HashMap<Step, Id>,
}

impl Steps {
    pub(super) fn add(&mut self, step: Step) -> Id {
        *self.known.entry(step).or_insert_with(|| {
            self.list.push(step);
            self.list.len() - 1
        })
    }

    /// A loop's variable, which may be anything on coming round until [`Steps::close_loop`] says more.
    pub(super) fn open_loop(&mut self, bits: u8, entry: Id) -> Id {
        let any = self.add(Step::Any(bits));
        self.list.push(Step::Loop(bits, entry, any));
        self.list.len() - 1
    }

    pub(super) fn close_loop(&mut self, variable: Id, value: Id) {
        if let Step::Loop(_, _, back) = &mut self.list[variable] {
            *back = value;
        }
    }

    /// For each step, whether the launch bounds it. One that data decides would fail most proofs,
    /// and take the other checks' removal with it. A wrong answer costs only speed, since the host
    /// still proves whatever is removed.
    pub(super) fn bounded(&self) -> Vec<bool> {
        let mut bounded = vec![true; self.list.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (id, step) in self.list.iter().enumerate() {
                let is_bounded = match *step {
                    Step::Constant(_) | Step::Parameter(..) | Step::Register(_) => true,
                    Step::Any(_) => false,
                    Step::Binary(Min | And, _, a, b) => bounded[a] || bounded[b],
                    Step::Binary(Remainder, _, _, b) => bounded[b],
                    Step::Where(_, _, a, _) | Step::Unsigned(_, a) | Step::Truncate(_, a)
                        if bounded[a] =>
                    {
                        true
                    }
                    Step::Where(relation, _, _, b) => {
                        matches!(relation, Below | NotAbove | Equal) && bounded[b]
                    }
                    Step::Unsigned(..) | Step::Truncate(..) => false,
                    Step::Binary(_, _, a, b)
                    | Step::Gate(a, b)
                    | Step::Join(a, b)
                    | Step::Loop(_, a, b) => bounded[a] && bounded[b],
                };
                changed |= std::mem::replace(&mut bounded[id], is_bounded) != is_bounded;
            }
        }
        bounded
    }

    /// The proof of these failures alone. Its parameters come first, where the runtime looks for them.
    pub(super) fn needed_by(self, failures: &[Id]) -> Proof {
        let (mut is_needed, mut pending) = (vec![false; self.list.len()], failures.to_vec());
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_needed[id], true) {
                self.list[id].map(|operand| pending.push(operand));
            }
        }
        let mut order: Vec<Id> = (0..self.list.len()).filter(|&id| is_needed[id]).collect();
        order.sort_by_key(|&id| !matches!(self.list[id], Step::Parameter(..)));
        let renumbered: HashMap<Id, Id> =
            order.iter().enumerate().map(|(new, &old)| (old, new)).collect();
        let renumber = |&id: &Id| self.list[id].map(|operand| renumbered[&operand] as u16);
        let mut failures: Vec<_> = failures.iter().map(|id| renumbered[id] as u16).collect();
        failures.sort_unstable();
        failures.dedup();
        Proof { steps: order.iter().map(renumber).collect(), failures }
    }
}
