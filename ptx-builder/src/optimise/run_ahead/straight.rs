//! Tests the checks of straight code together, so that the loads between them can start together.
//!
//! All the checks whose conditions can be worked out where the first one is are tested there. The
//! loads that the others wait for follow at once, and those checks are the next round.

use std::collections::HashSet;

use super::check::{Bound, Check};
use super::early::{Early, base_and_offset};
use super::effects::{may_be_copied, synchronises};
use super::readable::Readable;
use super::replay::Replay;
use crate::llvm::{Block, Builder, Flow, Module, Value, opcode};

/// Each round may copy all the code after it.
const MOST_ROUNDS: usize = 4;

/// Leaves the blocks in `done` as they are.
pub(super) fn gather_checks(
    mut done: HashSet<Block>,
    flow: &Flow,
    readable: &Readable<'_>,
    module: &Module<'_>,
) {
    let runs: Vec<_> = flow.returning().into_iter().map(|at| run(at, flow, &mut done)).collect();
    for blocks in runs {
        let mut rounds = 0;
        for first in 0..blocks.len() {
            if rounds < MOST_ROUNDS && round(&blocks[first..], flow, readable, module).is_some() {
                rounds += 1;
            }
        }
    }
}

/// The blocks from `first` on that follow each other unless a check fails.
fn run(first: Block, flow: &Flow, done: &mut HashSet<Block>) -> Vec<Block> {
    let (mut blocks, mut next) = (Vec::new(), Some(first));
    while let Some(block) = next.filter(|&block| done.insert(block)) {
        let mut onward = block.successors();
        onward.retain(|&to| !flow.is_doomed(to));
        let [to] = onward[..] else { break };
        blocks.push(block);
        let follows = flow.only_predecessor(to).is_some()
            && to.phis().is_empty()
            && to.instructions().into_iter().all(|it| may_be_copied(it) && !synchronises(it));
        next = follows.then_some(to);
    }
    blocks
}

/// Tests all that it can after the first block's check. `None` if that would gain nothing.
fn round(
    blocks: &[Block],
    flow: &Flow,
    readable: &Readable<'_>,
    module: &Module<'_>,
) -> Option<()> {
    let (head, later) = (Check::ending(blocks[0], flow)?, &blocks[1..]);
    let mut early = Early::new(head.block, later.first().map(|_| later)?);
    let (mut bounds, mut waiting) = (Vec::new(), Vec::new());
    for check in blocks.iter().filter_map(|&block| Check::ending(block, flow)) {
        match (early.value(check.test.condition), Bound::of(check)) {
            (None, _) => waiting.push(check),
            (_, Some(bound)) => bound.join(&mut bounds),
            (Some(value), None) => {
                early.require(check.test.passes(value, &early.builder), &[check])
            }
        }
    }
    for bound in bounds {
        let (index, limit) = (early.value(bound.index)?, early.value(bound.limit)?);
        for end in bound.ends(index, &early.builder) {
            early.require(early.builder.is_below(end, limit), &bound.checks);
        }
    }

    let (mut awaited, mut loads) = (awaited_loads(later, &waiting), Vec::new());
    while let Some(&load) = awaited.first() {
        let (base, alignment) = (base_and_offset(load).0, load.alignment());
        let is_near =
            |it: &mut Value| base_and_offset(*it).0 == base && it.alignment() == alignment;
        let near: Vec<_> = awaited.extract_if(.., is_near).collect();
        loads.extend(early.locate(&near, readable, module));
    }

    let mut covered: HashSet<Block> = early.tested.iter().map(|check| check.block).collect();
    covered.extend(loads.iter().map(|early| early.load.block()));
    let last = later.iter().rposition(|block| covered.contains(block))?;
    let (entry, first) = set_branch_apart(head.block, later[0]);
    let replayed = [&[first], &later[..=last]].concat();
    let replay = Replay::of(&replayed, flow, readable).expect("a run's blocks may be copied");
    replay.run_unless(early.verdict, entry);

    early.tested.iter().for_each(|check| check.remove());
    Check { block: first, ..head }.remove();
    loads.into_iter().for_each(|load| load.make_before(first.terminator()));
    Some(())
}

/// The loads that the `waiting` checks depend on, and that are behind the first of them.
fn awaited_loads(blocks: &[Block], waiting: &[Check]) -> Vec<Value> {
    let is_free = |block: &&Block| waiting.first().is_none_or(|check| check.block != **block);
    let behind = blocks.iter().skip_while(is_free).skip(1);
    let mut needed: HashSet<Value> = waiting.iter().map(|check| check.test.condition).collect();
    let mut values: Vec<Value> = behind.flat_map(|block| block.instructions()).collect();
    for value in values.iter().rev() {
        if needed.contains(value) {
            needed.extend(value.operands());
        }
    }
    values.retain(|it| needed.contains(it) && it.is(opcode::LOAD) && it.is_plain_access());
    values
}

/// Puts two blocks between `block` and `next`: an empty one, and one with a copy of its branch.
fn set_branch_apart(block: Block, next: Block) -> (Block, Block) {
    let (branch, successors) = (block.terminator(), block.successors());
    let [entry, copy] = [(); 2].map(|()| next.new_before());
    Builder::at_end(entry, branch).jump(copy);
    Builder::at_end(copy, branch).copy(branch, &[]);
    let onward = usize::from(successors[1] == next);
    for phi in successors[1 - onward].phis() {
        let reported = phi.incoming().into_iter().filter(|(_, from)| *from == block);
        reported.for_each(|(value, _)| phi.add_incoming(value, copy));
    }
    branch.set_successor(onward, entry);
    (entry, copy)
}
