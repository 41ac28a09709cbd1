//! Tests a check once for all of a loop's steps, if its index moves by the same amount in each.
//!
//! Only checks that every step reaches are taken, and the number of steps is exact. So a work-item
//! that fails the test is certain to fail in the loop.

use super::check::{Bound, Check};
use super::early::Early;
use super::loops::Loop;
use super::readable::Readable;
use super::replay::Replay;
use crate::llvm::{Block, Builder, Flow, Module, Value, opcode};
use crate::optimise::interval::is_within;

/// Returns whether any check left the loop.
pub(super) fn lift_checks(
    steps: &Loop,
    flow: &Flow,
    readable: &Readable<'_>,
    module: &Module<'_>,
) -> bool {
    let mut checks: Vec<_> =
        steps.blocks.iter().filter_map(|&at| Check::ending(at, flow)).collect();
    checks.retain(|check| steps.always_runs(check.block, flow));
    if checks.is_empty() {
        return false;
    }
    let mut early = Early::new(steps.entry, &steps.blocks);
    let mut bounds = Vec::new();
    for check in checks {
        if let Some(bound) = Bound::of(check) {
            bound.join(&mut bounds);
        } else if steps.is_fixed(check.test.condition, &mut early)
            && let Some(value) = early.value(check.test.condition)
        {
            early.require(check.test.passes(value, &early.builder), &[check]);
        }
    }
    let later = steps.later_steps(flow, &mut early).map(|later| early.builder.freeze(later));
    for bound in bounds {
        require_in_each_step(&bound, steps, later, &mut early);
    }
    // LLVM takes no load out of a loop from behind a check.
    let mut loads = Vec::new();
    for load in loads_behind_checks(steps, flow, &early.tested) {
        if steps.is_fixed(load.operands()[0], &mut early) {
            loads.extend(early.locate(&[load], readable, module));
        }
    }
    if early.tested.is_empty() && loads.is_empty() {
        return false;
    }
    let Some(replay) = Replay::of(&steps.blocks, flow, readable) else { return false };
    replay.run_unless(early.verdict, steps.entry);
    early.tested.into_iter().for_each(Check::remove);
    let place = steps.set_entry_apart().terminator();
    loads.into_iter().for_each(|load| load.make_before(place));
    true
}

/// The loads that every step makes, after a check that is not among `lifted`.
fn loads_behind_checks(steps: &Loop, flow: &Flow, lifted: &[Check]) -> Vec<Value> {
    let mut always = steps.blocks.clone();
    always.retain(|&block| steps.always_runs(block, flow));
    let stays = |&block: &Block| {
        Check::ending(block, flow).is_some() && lifted.iter().all(|check| check.block != block)
    };
    let staying: Vec<Block> = always.iter().copied().filter(stays).collect();
    always.retain(|&block| staying.iter().any(|&check| flow.strictly_dominates(check, block)));
    let values = always.into_iter().flat_map(Block::instructions);
    values.filter(|value| value.is(opcode::LOAD) && value.is_plain_access()).collect()
}

fn require_in_each_step(
    bound: &Bound,
    steps: &Loop,
    later: Option<Value>,
    early: &mut Early,
) -> Option<()> {
    let limit = steps.is_fixed(bound.limit, early).then(|| early.value(bound.limit))??;
    let mut index = bound.index;
    let mut ends = bound.ends(early.value(index)?, &early.builder);
    // One 32-bit index is below such a limit just when its extension is.
    let is_extended = (index.is(opcode::ZERO_EXTEND) || index.is(opcode::SIGN_EXTEND))
        && index.operands()[0].ty().integer_bits() == Some(32)
        && is_within(bound.limit, 0, i32::MAX.into())
        && bound.adds_nothing();
    let limit = if is_extended {
        index = index.operands()[0];
        ends = vec![early.value(index)?];
        early.builder.cast(opcode::TRUNCATE, limit, index.ty())
    } else {
        limit
    };
    let stride = steps.stride(index, early)?;
    let later = if stride.constant() == Some(0) { None } else { Some(later?) };
    for first in ends {
        early.require(early.builder.is_below(first, limit), &bound.checks);
        if let Some(later) = later {
            let passes = stays_below(first, stride, later, limit, &early.builder);
            early.require(passes, &bound.checks);
        }
    }
    Some(())
}

/// Whether an index that starts below `limit` is still so after each of `count` strides.
///
/// The limit is not negative, so no stride can wrap from one index below it to another.
fn stays_below(
    first: Value,
    stride: Value,
    count: Value,
    limit: Value,
    builder: &Builder,
) -> Value {
    let ty = first.ty();
    // A loop that takes one step may have poison for a stride.
    let stride = if stride.is_integer_constant() { stride } else { builder.freeze(stride) };
    let greatest = ty.integer(i64::MAX >> (64 - ty.integer_bits().unwrap_or(64)));
    let falls = builder.is_below(greatest, stride);
    let size = builder.select(falls, builder.binary(opcode::SUBTRACT, ty.zero(), stride), stride);
    let last = builder.binary(opcode::SUBTRACT, limit, ty.integer(1));
    let room = builder.select(falls, first, builder.binary(opcode::SUBTRACT, last, first));

    let bits = if size.constant() == Some(1) { 64 } else { 128 };
    let [size, count, room] =
        [size, count, room].map(|it| builder.cast(opcode::ZERO_EXTEND, it, ty.of_width(bits)));
    let leaves = builder.is_below(room, builder.binary(opcode::MULTIPLY, size, count));
    builder.binary(opcode::XOR, leaves, leaves.ty().integer(1))
}
