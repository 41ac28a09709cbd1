//! Which instructions of a group of steps run ahead, and in how many rounds of loads.

use std::collections::{HashMap, HashSet};

use super::chain::Chain;
use super::effects::is_harmless;
use super::readable::{Buffer, Readable};
use crate::llvm::{Value, opcode};

/// Each round is a branch, and a wait for memory.
const MOST_ROUNDS: usize = 3;

pub(super) struct Schedule {
    /// For each step, the round of each instruction that a way out of the loop depends on. Round 0
    /// needs no load, and each later one starts with loads at addresses from earlier ones.
    pub(super) steps: Vec<HashMap<Value, usize>>,
    pub(super) rounds: usize,
    /// For each load among them, the buffer that it is held to.
    pub(super) buffers: HashMap<Value, Buffer>,
}

impl Schedule {
    /// `None` if some way out depends on an instruction that cannot run ahead.
    pub(super) fn of(chain: &Chain, count: usize, readable: &Readable<'_>) -> Option<Self> {
        let (mut ahead, mut buffers) = (HashSet::new(), HashMap::new());
        let guards = |block| chain.guards(block).iter().map(|edge| edge.condition);
        let tested = chain.onward.iter().flat_map(|edge| guards(edge.from).chain([edge.condition]));
        let mut pending: Vec<Value> = tested.collect();
        let inputs = |value: Value| {
            let mut inputs = value.operands();
            inputs.extend(guards(value.block()).filter(|_| value.is(opcode::LOAD)));
            inputs
        };
        while let Some(value) = pending.pop() {
            if !chain.contains(value) || !ahead.insert(value) {
                continue;
            }
            let joins_paths = value.is(opcode::PHI) && value.block() != chain.header();
            if value.is(opcode::LOAD) && value.is_plain_access() {
                buffers.insert(value, readable.guess(value.operands()[0], chain.header())?);
            } else if joins_paths || !is_harmless(value) {
                return None;
            }
            pending.extend(inputs(value));
        }

        let (phis, mut body) = (chain.header().phis(), chain.body());
        body.retain(|value| ahead.contains(value));
        let mut steps: Vec<HashMap<Value, usize>> = Vec::new();
        for _ in 0..count {
            let carried =
                |&phi: &Value| Some((phi, *steps.last()?.get(&chain.start_and_next(phi).1)?));
            let mut rounds: HashMap<_, _> = phis.iter().filter_map(carried).collect();
            for &value in &body {
                let latest = inputs(value).into_iter().filter_map(|it| rounds.get(&it)).max();
                let round = latest.unwrap_or(&0) + usize::from(value.is(opcode::LOAD));
                rounds.insert(value, round);
            }
            steps.push(rounds);
        }
        let rounds_of = |step: &HashMap<Value, usize>| step.values().max().unwrap_or(&0) + 1;
        let rounds = steps.iter().map(rounds_of).max()?;
        // A loop that follows a list needs more rounds with each step, and would gain nothing.
        let overlaps = rounds == rounds_of(&steps[0]) || count > MOST_ROUNDS;
        (rounds <= MOST_ROUNDS && overlaps).then_some(Schedule { steps, rounds, buffers })
    }
}
