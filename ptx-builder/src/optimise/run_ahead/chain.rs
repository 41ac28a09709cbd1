//! Loops with no loop inside, whose steps can be copied one after another.

use std::collections::HashMap;

use super::early::Early;
use super::effects::may_be_copied;
use super::loops::Loop;
use crate::llvm::{Block, Builder, Edge, Flow, Value, opcode};

pub(super) struct Chain {
    /// The block before the loop, which leads nowhere else.
    pub(super) entry: Block,
    /// From the header to the block that goes back to it, each before its successors.
    pub(super) blocks: Vec<Block>,
    /// The edges that stay in the loop where another leaves it, in order.
    pub(super) onward: Vec<Edge>,
    /// The blocks that a step may skip, each with its guards.
    optional: HashMap<Block, Vec<Edge>>,
}

impl Chain {
    /// The loop that starts at `header`, if it is a chain.
    pub(super) fn at(header: Block, flow: &Flow) -> Option<Self> {
        let Loop { entry, latch, mut blocks, .. } = Loop::at(header, flow)?;
        flow.sort(&mut blocks);
        let (mut onward, mut optional) = (Vec::new(), HashMap::<Block, Vec<Edge>>::new());
        for &from in &blocks {
            let (all, mut inside) = (from.successors(), from.successors());
            inside.retain(|to| blocks.contains(to));
            if inside.iter().any(|&to| flow.goes_back(from, to) != (from == latch)) {
                return None;
            }
            match (all.len(), &inside[..]) {
                (1, _) => {}
                (_, &[to]) => onward.push(flow.edge(from, to)?),
                // A fork must be a branch on a condition, since a `switch` is not copied.
                _ => _ = flow.edge(from, inside[0])?,
            }
            if from != latch && !flow.strictly_dominates(from, latch) {
                let mut guards = optional.get(&flow.dominator(from)?).cloned().unwrap_or_default();
                let fork = |fork: &Block| fork.successors().iter().all(|to| blocks.contains(to));
                let fork = flow.only_predecessor(from).filter(fork);
                guards.extend(fork.and_then(|fork| flow.edge(fork, from)));
                optional.insert(from, guards);
            }
        }
        let chain = Chain { entry, blocks, onward, optional };
        chain.body().into_iter().all(may_be_copied).then_some(chain)
    }

    pub(super) fn has_branches(&self) -> bool {
        !self.optional.is_empty()
    }

    /// Whether a step may go round without running `block`.
    pub(super) fn may_skip(&self, block: Block) -> bool {
        self.optional.contains_key(&block)
    }

    /// Edges that a step has taken if it runs `block`, in order. One that takes them may still skip it.
    pub(super) fn guards(&self, block: Block) -> &[Edge] {
        self.optional.get(&block).map_or(&[], Vec::as_slice)
    }

    /// Gives a variable another start, which comes from the block `from`.
    pub(super) fn restart(&mut self, phi: Value, start: Value, from: Block) {
        // LLVM's C interface cannot change the block that a phi's value comes from.
        let incoming = [(start, from), (self.start_and_next(phi).1, self.latch())];
        let new = Builder::before(phi).phi(phi.ty(), incoming.into_iter());
        phi.replace_by(new);
        phi.erase();
        let edges = self.onward.iter_mut().chain(self.optional.values_mut().flatten());
        edges.filter(|edge| edge.condition == phi).for_each(|edge| edge.condition = new);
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

    /// One step's instructions, without its phis and branches.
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
