//! A function's control flow: which blocks dominate which, and which edges are failed checks.

use std::collections::{HashMap, HashSet};

use super::numbers::opcode;
use super::value::{Block, Value};

/// One way out of a conditional branch.
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub(crate) from: Block,
    pub(crate) condition: Value,
    /// What the condition is on this edge.
    pub(crate) holds: bool,
}

pub(crate) struct Flow {
    /// The reachable blocks. Each comes before its successors, except around a loop.
    order: Vec<Block>,
    rank: HashMap<Block, usize>,
    predecessors: HashMap<Block, Vec<Block>>,
    /// By rank, the rank of each block's immediate dominator.
    dominators: Vec<usize>,
    /// The blocks from which the thread can only report a failure.
    doomed: HashSet<Block>,
}

impl Flow {
    pub(crate) fn of(function: Value) -> Self {
        fn visit(block: Block, seen: &mut HashSet<Block>, finished: &mut Vec<Block>) {
            if seen.insert(block) {
                block.successors().into_iter().for_each(|next| visit(next, seen, finished));
                finished.push(block);
            }
        }
        let mut order = Vec::new();
        visit(function.blocks()[0], &mut HashSet::new(), &mut order);

        let (mut doomed, mut predecessors) = (HashSet::new(), HashMap::<_, Vec<_>>::new());
        for &block in &order {
            let successors = block.successors();
            let only_fails =
                !successors.is_empty() && successors.iter().all(|next| doomed.contains(next));
            doomed.extend(
                (only_fails || block.terminator().opcode() == opcode::UNREACHABLE).then_some(block),
            );
            successors
                .into_iter()
                .for_each(|next| predecessors.entry(next).or_default().push(block));
        }
        order.reverse();
        let rank = order.iter().enumerate().map(|(rank, &block)| (block, rank)).collect();
        let mut flow = Flow { order, rank, predecessors, dominators: Vec::new(), doomed };
        flow.dominators = flow.find_dominators();
        flow
    }

    /// The algorithm of Cooper, Harvey and Kennedy.
    fn find_dominators(&self) -> Vec<usize> {
        const UNKNOWN: usize = usize::MAX;
        let mut dominators = vec![UNKNOWN; self.order.len()];
        dominators[0] = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (rank, block) in self.order.iter().enumerate().skip(1) {
                let known = self.predecessors[block]
                    .iter()
                    .map(|from| self.rank[from])
                    .filter(|&from| dominators[from] != UNKNOWN);
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        (a, b) = (dominators[a.max(b)], a.min(b));
                    }
                    a
                });
                let common = common.unwrap_or(UNKNOWN);
                changed |= std::mem::replace(&mut dominators[rank], common) != common;
            }
        }
        dominators
    }

    /// The blocks from which the thread may end well. Each comes after those that dominate it.
    pub(crate) fn live_blocks(&self) -> impl Iterator<Item = Block> {
        self.order.iter().copied().filter(|block| !self.doomed.contains(block))
    }

    /// Puts reachable blocks before their successors, except around a loop.
    pub(crate) fn sort(&self, blocks: &mut [Block]) {
        blocks.sort_by_key(|block| self.rank.get(block));
    }

    pub(crate) fn is_reachable(&self, block: Block) -> bool {
        self.rank.contains_key(&block)
    }

    pub(crate) fn dominator(&self, block: Block) -> Option<Block> {
        self.rank
            .get(&block)
            .filter(|&&rank| rank > 0)
            .map(|&rank| self.order[self.dominators[rank]])
    }

    /// Whether every way to `block` has been through `earlier` before.
    pub(crate) fn strictly_dominates(&self, earlier: Block, block: Block) -> bool {
        std::iter::successors(self.dominator(block), |&block| self.dominator(block))
            .any(|block| block == earlier)
    }

    /// Whether the edge goes back around a loop. An edge from unreachable code counts as one.
    pub(crate) fn goes_back(&self, from: Block, to: Block) -> bool {
        self.rank.get(&from).is_none_or(|&from| from >= self.rank[&to])
    }

    pub(crate) fn only_predecessor(&self, block: Block) -> Option<Block> {
        match *self.predecessors(block) {
            [from] => Some(from),
            _ => None,
        }
    }

    pub(crate) fn predecessors(&self, block: Block) -> &[Block] {
        self.predecessors.get(&block).map_or(&[], Vec::as_slice)
    }

    /// The edge, if a condition chooses it.
    pub(crate) fn edge(&self, from: Block, to: Block) -> Option<Edge> {
        let (branch, successors) = (from.terminator(), from.successors());
        let is_conditional = branch.opcode() == opcode::BRANCH
            && successors.len() == 2
            && successors[0] != successors[1];
        is_conditional.then(|| Edge {
            from,
            condition: branch.condition(),
            holds: successors[0] == to,
        })
    }

    pub(crate) fn is_doomed(&self, block: Block) -> bool {
        self.doomed.contains(&block)
    }

    /// The blocks from which the thread can still return, each before its successors.
    pub(crate) fn returning(&self) -> Vec<Block> {
        let returns = |block: &Block| block.successors().is_empty() && !self.is_doomed(*block);
        let mut pending: Vec<Block> = self.order.iter().copied().filter(returns).collect();
        let mut found = HashSet::new();
        while let Some(block) = pending.pop() {
            if found.insert(block) {
                pending.extend(self.predecessors(block));
            }
        }
        self.order.iter().copied().filter(|block| found.contains(block)).collect()
    }

    pub(crate) fn is_check(&self, block: Block) -> bool {
        block.successors().iter().any(|next| self.doomed.contains(next))
    }

    /// The edges on which a check has failed.
    pub(crate) fn checks(&self) -> Vec<Edge> {
        let live = self.order.iter().filter(|block| !self.doomed.contains(block));
        let failing = |&from: &Block| {
            self.edge(from, from.successors().into_iter().find(|next| self.doomed.contains(next))?)
        };
        live.filter_map(failing).collect()
    }
}
