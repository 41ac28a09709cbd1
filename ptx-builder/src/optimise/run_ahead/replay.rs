//! The copy of some blocks that a work-item runs once it is certain to fail in them.
//!
//! The copy has all their checks in their order, so it reports the same failure. It never leads
//! back to the kernel, and so keeps no value alive there.

use std::collections::{HashMap, HashSet};

use super::effects::{may_be_copied, may_be_skipped, only_computes};
use super::readable::Readable;
use crate::llvm::{Block, Builder, Flow, Value, opcode};

/// The one report that reads none of the work-item's memory.
const INDEX_REPORT: &str = "sikl_report_index";

pub(super) struct Replay {
    /// The blocks, and then those in which their checks report.
    blocks: Vec<Block>,
    needed: HashSet<Value>,
}

impl Replay {
    /// `blocks` are entered only at the first. `None` if they cannot be copied.
    pub(super) fn of(blocks: &[Block], flow: &Flow, readable: &Readable<'_>) -> Option<Self> {
        let (mut all, mut seen, mut next) = (blocks.to_vec(), HashSet::new(), 0);
        while let Some(block) = all.get(next) {
            let reports = block.successors().into_iter();
            all.extend(reports.filter(|&to| flow.is_doomed(to) && seen.insert(to)));
            next += 1;
        }
        let [body, reports] = [blocks, &all[blocks.len()..]]
            .map(|blocks| blocks.iter().flat_map(|block| block.instructions()).collect::<Vec<_>>());
        let needed = only_the_checks(&body, &reports, readable).or_else(|| {
            let is_copyable = body.iter().copied().all(may_be_copied);
            is_copyable.then(|| body.iter().chain(&reports).copied().collect())
        })?;
        Some(Replay { blocks: all, needed })
    }

    /// Makes `entry`, which leads only to the blocks, go to their copy unless `passes` holds.
    pub(super) fn run_unless(self, passes: Value, entry: Block) {
        let (first, jump) = (self.blocks[0], entry.terminator());
        let blocks: HashMap<_, _> =
            self.blocks.iter().map(|&old| (old, first.new_before())).collect();
        let never = first.new_before();
        Builder::at_end(never, jump).unreachable();

        let mut copies = Vec::new();
        for block in &self.blocks {
            for old in block.instructions().into_iter().filter(|old| self.needed.contains(old)) {
                let builder = Builder::at_end(blocks[block], old);
                copies.push(match old.is(opcode::PHI) {
                    true => (old, builder.phi(old.ty(), std::iter::empty())),
                    false => (old, builder.copy(old, &[])),
                });
            }
            for (index, to) in block.successors().iter().enumerate() {
                blocks[block].terminator().set_successor(index, *blocks.get(to).unwrap_or(&never));
            }
        }
        let values: HashMap<_, _> = copies.iter().copied().collect();
        let copy_of = |value| values.get(&value).copied().unwrap_or(value);
        for (old, new) in copies {
            if old.is(opcode::PHI) {
                for (value, from) in old.incoming() {
                    match blocks.get(&from) {
                        Some(&from) => new.add_incoming(copy_of(value), from),
                        None if old.block() == first => new.add_incoming(value, from),
                        None => {}
                    }
                }
            } else {
                let operands = new.operands().into_iter().enumerate();
                operands.for_each(|(index, value)| new.set_operand(index, copy_of(value)));
                // Shared with the early test, each comparison would hold a register of its own there.
                if new.is(opcode::COMPARE)
                    && let Some(32 | 64) = new.operands()[0].ty().integer_bits()
                {
                    new.set_operand(0, Builder::before(new).hidden(new.operands()[0]));
                }
            }
        }
        Builder::before(jump).branch(passes, first, blocks[&first]);
        jump.erase();
    }
}

/// The instructions that find and report the failure, if the others may be left out. They may not
/// if one of these reads memory that can change.
fn only_the_checks(
    body: &[Value],
    reports: &[Value],
    readable: &Readable<'_>,
) -> Option<HashSet<Value>> {
    if !body.iter().copied().all(may_be_skipped) {
        return None;
    }
    let inside: HashSet<Value> = body.iter().chain(reports).copied().collect();
    let branches = body.iter().filter(|value| value.next().is_none());
    let mut pending: Vec<Value> = branches.chain(reports).copied().collect();
    let mut needed = HashSet::new();
    while let Some(value) = pending.pop() {
        if !inside.contains(&value) || !needed.insert(value) {
            continue;
        }
        let operands = value.operands();
        let reads_constant = value.is(opcode::LOAD)
            && (readable.holding(operands[0]).is_some()
                || operands[0].offset_in_params(value.function()).is_some());
        let reports = || value.callee().is_some_and(|callee| callee.name() == INDEX_REPORT);
        if !(only_computes(value) || reads_constant || reports()) {
            return None;
        }
        pending.extend(operands);
    }
    Some(needed)
}
