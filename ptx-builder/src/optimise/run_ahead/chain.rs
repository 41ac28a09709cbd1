//! Loops whose steps run straight through, except where they leave.

use super::early::Early;
use super::effects::may_be_copied;
use super::loops::Loop;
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
    /// The loop that starts at `header`, if it is a chain.
    pub(super) fn at(header: Block, flow: &Flow) -> Option<Self> {
        let Loop { entry, latch, .. } = Loop::at(header, flow)?;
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
        let is_plain = blocks[1..].iter().all(|block| block.phis().is_empty());
        let chain = Chain { entry, blocks, onward };
        (is_plain && chain.body().into_iter().all(may_be_copied)).then_some(chain)
    }

    pub(super) fn as_loop(&self, flow: &Flow) -> Loop {
        let leaves = |edge: &&Edge| !flow.is_check(edge.from);
        let leaving = self.onward.iter().filter(leaves).map(|edge| edge.from).collect();
        Loop { entry: self.entry, blocks: self.blocks.clone(), latch: self.latch(), leaving }
    }

    /// Whether its loads wait for each other unless it gets a group. LLVM and the assembler unroll
    /// only a loop with one way out, whose counter moves by a constant.
    pub(super) fn needs_group(&self, flow: &Flow) -> bool {
        if self.blocks.iter().any(|&block| flow.is_check(block)) {
            return true;
        }
        let (steps, mut early) = (self.as_loop(flow), Early::new(self.entry, &self.blocks));
        let mut stride = |value: Value| match value.ty().width() {
            Some(_) => steps.stride(value, &mut early),
            None => steps.byte_stride(value, &mut early),
        };
        let is_counted = matches!(self.onward[..], [Edge { condition, .. }]
            if condition.is(opcode::COMPARE)
                && condition.operands().into_iter().all(|side| stride(side).is_some_and(Value::is_integer_constant)));
        let moves =
            |load: Value| stride(load.operands()[0]).is_some_and(|by| by.constant() != Some(0));
        !is_counted && self.body().into_iter().filter(|value| value.is(opcode::LOAD)).any(moves)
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
