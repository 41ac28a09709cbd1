//! What follows from some values or blocks.

use std::collections::HashSet;

use crate::llvm::{Block, Flow, Value, opcode};

/// The values, and all that are computed from them.
pub(super) fn with_users(values: impl Iterator<Item = Value>) -> HashSet<Value> {
    closure(values, Value::users)
}

/// The pointers that `address` may be an offset from.
pub(super) fn origins(address: Value) -> Vec<Value> {
    let bases = |pointer: Value| match pointer.is_instruction().then(|| pointer.opcode()) {
        Some(opcode::ADDRESS) => pointer.operands()[..1].to_vec(),
        Some(opcode::SELECT) => pointer.operands()[1..].to_vec(),
        Some(opcode::PHI) => pointer.operands(),
        _ => Vec::new(),
    };
    closure([address], bases).into_iter().filter(|&pointer| bases(pointer).is_empty()).collect()
}

/// The blocks, and all that can follow them.
pub(super) fn reached_from(blocks: impl IntoIterator<Item = Block>) -> HashSet<Block> {
    closure(blocks, Block::successors)
}

pub(crate) fn has_loop(function: Value) -> bool {
    let flow = Flow::of(function);
    let goes_back =
        |block: Block| block.successors().into_iter().any(|next| flow.goes_back(block, next));
    flow.live_blocks().any(goes_back)
}

pub(super) fn is_in_loop(block: Block) -> bool {
    reached_from(block.successors()).contains(&block)
}

/// All that [`is_in_loop`] holds for, in one walk. A loop with two ways in adds those before it.
pub(super) fn blocks_in_loops(flow: &Flow) -> HashSet<Block> {
    let around = |header: Block| {
        let latches =
            flow.predecessors(header).iter().filter(|&&from| flow.goes_back(from, header));
        closure(latches.copied(), |it| {
            if it == header { Vec::new() } else { flow.predecessors(it).into() }
        })
    };
    flow.live_blocks().flat_map(around).collect()
}

pub(super) fn closure<T: Copy + Eq + std::hash::Hash>(
    start: impl IntoIterator<Item = T>,
    next: impl Fn(T) -> Vec<T>,
) -> HashSet<T> {
    let (mut found, mut pending) = (HashSet::new(), Vec::from_iter(start));
    while let Some(item) = pending.pop() {
        if found.insert(item) {
            pending.extend(next(item));
        }
    }
    found
}
