//! Which values differ between the items of a batch, and whether the items can run in step.

use std::collections::HashSet;

use crate::llvm::{Block, Flow, Value, opcode};
use crate::optimise::reach::{has_loop, is_in_loop, reached_from, with_users};
use crate::optimise::role::{Role, loads_data, role};

/// The most instructions of a batch. A longer item has enough work of its own to overlap.
const MOST_INSTRUCTIONS: usize = 2000;

pub(super) struct Survey {
    /// The instructions that each item runs for itself.
    pub(super) own: HashSet<Value>,
    pub(super) is_promising: bool,
}

impl Survey {
    /// `indices` are the calls that tell the items apart.
    pub(super) fn of(kernel: Value, flow: &Flow, indices: &[Value], size: usize) -> Option<Self> {
        let live: Vec<Value> = flow.live_blocks().flat_map(Block::instructions).collect();
        // The items would share a variable in memory.
        let is_refused = |value: &Value| {
            role(*value) == Role::Unknown && !indices.contains(value)
                || value.operands().iter().any(|operand| operand.is(opcode::VARIABLE))
        };
        if live.iter().any(is_refused) {
            return None;
        }
        let effects = || live.iter().copied().filter(|&value| role(value) == Role::Effect);
        let own = with_users(indices.iter().copied().chain(effects()));
        let from_data = with_users(live.iter().copied().filter(|&it| loads_data(it)));
        let after_effects = reached_from(effects().map(Value::block));

        // A loop has loads enough in flight, and gains only from those that its items share.
        let is_shared =
            |load: &Value| loads_data(*load) && !own.contains(load) && is_in_loop(load.block());
        let mut is_promising = !has_loop(kernel) || live.iter().any(is_shared);
        for block in flow.live_blocks() {
            let (branch, successors) = (block.terminator(), block.successors());
            let may_part = own.contains(&branch);
            if (may_part || flow.is_check(block)) && after_effects.contains(&block) {
                return None;
            }
            if may_part && !branch.is(opcode::BRANCH) {
                return None;
            }
            if may_part && !flow.is_check(block) {
                // Items that leave a loop at different trips would always part.
                let stays = |&next: &Block| reached_from([next]).contains(&block);
                if stays(&successors[0]) != stays(&successors[1]) {
                    return None;
                }
            }
            is_promising &= !(may_part && from_data.contains(&branch));
        }
        let copies = live.iter().filter(|value| own.contains(value)).count() * size;
        (copies <= MOST_INSTRUCTIONS).then_some(Survey { own, is_promising })
    }
}
