//! Loops whose steps run straight through, except where they leave.

use super::effects::may_be_copied;
use crate::llvm::{Block, Edge, Flow, Value, opcode};

pub(super) struct Chain {
    /// The block before the loop, which leads nowhere else.
    pub(super) entry: Block,
    /// From the header to the block that goes back to it.
    pub(super) blocks: Vec<Block>,
    /// The edges that stay in the loop where another leaves it, in order.
    pub(super) onward: Vec<Edge>,
}

impl Chain {
    /// The loop that starts at `header`, if it is a chain and has a check in it.
    pub(super) fn at(header: Block, flow: &Flow) -> Option<Self> {
        let &[first, second] = flow.predecessors(header) else { return None };
        let (entry, latch) = match [first, second].map(|from| flow.goes_back(from, header)) {
            [false, true] => (first, second),
            [true, false] => (second, first),
            _ => return None,
        };
        let mut blocks = vec![latch];
        while blocks[0] != header {
            blocks.insert(0, flow.only_predecessor(blocks[0])?);
        }
        let mut onward = Vec::new();
        for (&from, &to) in blocks.iter().zip(blocks.iter().cycle().skip(1)) {
            if from.successors().len() > 1 {
                onward.push(flow.edge(from, to)?);
            }
        }
        let is_plain = entry.successors().len() == 1
            && blocks[1..].iter().all(|block| block.phis().is_empty());
        let has_check = blocks.iter().any(|&block| flow.is_check(block));
        let chain = Chain { entry, blocks, onward };
        (is_plain && has_check && chain.body().into_iter().all(may_be_copied)).then_some(chain)
    }

    pub(super) fn header(&self) -> Block {
        self.blocks[0]
    }

    pub(super) fn latch(&self) -> Block {
        self.blocks[self.blocks.len() - 1]
    }

    pub(super) fn contains(&self, value: Value) -> bool {
        value.is_instruction() && self.blocks.contains(&value.block())
    }

    /// One step's instructions, without its variables and branches.
    pub(super) fn body(&self) -> Vec<Value> {
        let instructions = self.blocks.iter().flat_map(|block| block.instructions());
        instructions.filter(|value| !value.is(opcode::PHI) && !value.is(opcode::BRANCH)).collect()
    }

    /// What a variable of the loop is at first, and what it is on coming round.
    pub(super) fn start_and_next(&self, phi: Value) -> (Value, Value) {
        let incoming = phi.incoming();
        let start = usize::from(incoming[0].1 == self.latch());
        (incoming[start].0, incoming[1 - start].0)
    }
}
