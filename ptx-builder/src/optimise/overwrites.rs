//! Finds the buffers whose old contents a launch does not need, so that they are not filled or uploaded.
//!
//! That holds if each work-item stores every byte of its own element on every way to its end, and
//! reads none. The runtime also makes sure that the launch has no check left that could fail.

use std::collections::HashSet;

use super::address::{Addresses, Precision};
use super::reach::closure;
use crate::llvm::{Block, Flow, Module, Value, opcode};
use crate::nvptx::intrinsics::{OWN_ELEMENT, READABLE};

/// For each of `buffers`, the size of its elements if they are overwritten, and otherwise 0. This takes
/// out the calls with which the device crate says that an item starts, and what it may write.
pub(crate) fn find(module: &Module<'_>, kernel: Value, buffers: &[Value]) -> Vec<usize> {
    let notes = module.calls_of(OWN_ELEMENT);
    let described: Vec<_> = notes.iter().map(|note| (note.block(), note.operands())).collect();
    notes.into_iter().for_each(Value::erase);

    let flow = Flow::of(kernel);
    let size = |&buffer: &Value| {
        let mut own = described.iter().filter(|(_, operands)| operands[0] == buffer);
        let ((start, operands), None) = (own.next()?, own.next()) else { return None };
        let size =
            operands[1].constant().filter(|size| (1..=i64::from(u128::BITS)).contains(size))?;
        is_overwritten(module, &flow, buffer, size, *start).then_some(size as usize)
    };
    let sizes = buffers.iter().map(|buffer| size(buffer).unwrap_or(0));
    if fails_only_at_checks(kernel, &flow) { sizes.collect() } else { Vec::new() }
}

fn fails_only_at_checks(kernel: Value, flow: &Flow) -> bool {
    let is_known = |call: Value| {
        call.is_pure_call()
            || call
                .callee()
                .map(Value::name)
                .is_some_and(|name| name.starts_with("llvm.") || name == READABLE)
    };
    let is_plain = |block: Block| {
        (!flow.is_check(block) || block.terminator().is(opcode::BRANCH))
            && block.instructions().into_iter().filter(|it| it.is(opcode::CALL)).all(is_known)
    };
    !flow.is_doomed(kernel.blocks()[0]) && flow.live_blocks().all(is_plain)
}

fn is_overwritten(
    module: &Module<'_>,
    flow: &Flow,
    buffer: Value,
    size: i64,
    start: Block,
) -> bool {
    let is_address = |value: &Value| *value == buffer || value.is(opcode::ADDRESS);
    let reached =
        closure([buffer], |value| if is_address(&value) { value.users() } else { Vec::new() });
    let mut addresses = Addresses::new(Precision::Exact);
    let mut stores = Vec::new();
    for &store in reached.iter().filter(|value| !is_address(value)) {
        if !store.is(opcode::STORE) || reached.contains(&store.operands()[0]) {
            return false;
        }
        // A store is always inside the item's own element, so what is left over is its place there.
        let (rest, constant) = addresses.of_access(store).split();
        let is_whole = |(product, coefficient): (&[usize], i64)| {
            coefficient % size == 0
                || product.iter().all(|&it| addresses.unknowns[it] == Some(buffer))
        };
        let bits = store.moved_type().width().map(u64::from);
        let (from, bytes) = (
            constant.rem_euclid(size),
            bits.map_or(module.size_of(store.moved_type()), |it| it / 8),
        );
        stores.extend(
            rest.terms().all(is_whole).then_some((store.block(), from..from + bytes as i64)),
        );
    }
    (0..size).all(|byte| {
        let storing: HashSet<Block> = stores
            .iter()
            .filter(|(_, bytes)| bytes.contains(&byte))
            .map(|(block, _)| *block)
            .collect();
        let onward =
            |block: Block| if storing.contains(&block) { Vec::new() } else { block.successors() };
        // In a kernel with reductions, the way to the next item is also a way to the end.
        let ends = |block: &Block| block.successors().is_empty() && !flow.is_doomed(*block);
        !closure([start], onward).iter().any(|block| ends(block) && !storing.contains(block))
    })
}
