//! The steps of a proof while it is being built.

use std::collections::{HashMap, HashSet};

use sikl_proof::Operation::{Add, Multiply};
use sikl_proof::Relation::{Equal, Greater, Less};

use super::MOST_STEPS;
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

    pub(super) fn constant(&mut self, value: i64) -> Id {
        self.add(Step::Constant(value))
    }

    pub(super) fn sum(&mut self, bits: u8, a: Id, b: Id) -> Id {
        if self.list[b] == Step::Constant(0) { a } else { self.add(Step::Binary(Add, bits, a, b)) }
    }

    pub(super) fn product(&mut self, bits: u8, a: Id, b: Id) -> Id {
        match self.list[b] {
            Step::Constant(1) => a,
            _ => self.add(Step::Binary(Multiply, bits, a, b)),
        }
    }

    /// The same values, which are no longer taken to be bounded.
    pub(super) fn as_data(&mut self, id: Id) -> Id {
        let any = self.add(Step::Any(1));
        self.add(Step::Gate(id, any))
    }

    /// The values that both have.
    pub(super) fn common(&mut self, bits: u8, a: Id, b: Id) -> Id {
        if a == b { a } else { self.add(Step::Where(Equal, bits, a, b)) }
    }

    /// The values of `id` that are less than `least` or greater than `most`.
    pub(super) fn outside(&mut self, bits: u8, id: Id, least: i64, most: i64) -> Id {
        let [less, greater] = [(Less, least), (Greater, most)].map(|(relation, end)| {
            let end = self.constant(end);
            self.add(Step::Where(relation, bits, id, end))
        });
        self.add(Step::Join(less, greater))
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

    /// Whether the step's values come from a thread's or a group's index.
    pub(super) fn follows_item(&self, id: Id) -> bool {
        let is_needed = self.needed(&[id]);
        self.list
            .iter()
            .zip(is_needed)
            .any(|(step, is_needed)| is_needed && matches!(step, Step::Register(..6)))
    }

    /// For each step, whether one of `roots` uses it.
    fn needed(&self, roots: &[Id]) -> Vec<bool> {
        let (mut is_needed, mut pending) = (vec![false; self.list.len()], roots.to_vec());
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_needed[id], true) {
                self.list[id].map(|operand| pending.push(operand));
            }
        }
        is_needed
    }

    /// For each step, whether a proof may have it. If `failures` need too many in all, a few costly
    /// ones are not to take the others' proof with them.
    pub(super) fn affordable(&self, failures: impl Iterator<Item = Id>) -> Vec<bool> {
        let is_needed = self.needed(&failures.collect::<Vec<_>>());
        if is_needed.into_iter().filter(|&it| it).count() <= MOST_STEPS {
            return vec![true; self.list.len()];
        }
        let mut is_cheap = Vec::new();
        for id in 0..self.list.len() {
            let (mut seen, mut pending) = (HashSet::new(), vec![id]);
            let is_dear = |id: &mut Id| is_cheap.get(*id) == Some(&false);
            while let Some(id) = pending.pop_if(|id| !is_dear(id) && seen.len() < MOST_STEPS / 8) {
                if seen.insert(id) {
                    self.list[id].map(|operand| pending.push(operand));
                }
            }
            is_cheap.push(pending.is_empty());
        }
        is_cheap
    }

    /// For each step, whether the launch seems to bound it.
    pub(super) fn bounded(&self) -> Vec<bool> {
        super::bounded::bounded(&self.list)
    }

    /// The proof of these failures alone. Its parameters come first, where the runtime looks for them.
    pub(super) fn needed_by(self, failures: &[Id]) -> Proof {
        let is_needed = self.needed(failures);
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
