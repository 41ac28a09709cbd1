//! Turns calls of `sikl::unroll` into what LLVM's loop passes read.
//!
//! A hint is sound, whichever loop it lands on.

use std::collections::HashSet;

use anyhow::Result;

use crate::llvm::{Block, Flow, Module, Target, Value};
use crate::model::FilePosition;
use crate::nvptx::intrinsics::UNROLL;

const DISABLE: &str = "llvm.loop.unroll.disable";
const FULL: &str = "llvm.loop.unroll.full";
const COUNT: &str = "llvm.loop.unroll.count";
const PROPERTIES: [&str; 3] = [DISABLE, FULL, COUNT];

struct Loop {
    /// The blocks that go back to its start.
    latches: Vec<Block>,
    blocks: HashSet<Block>,
}

/// This comes after inlining, which brings a closure into its iterator's loop, and before any loop pass.
///
/// Returns the places of the hints that are in no loop.
pub(crate) fn mark_loops(module: &Module<'_>) -> Result<Vec<FilePosition>> {
    let Some(note) = module.function(UNROLL) else { return Ok(Vec::new()) };
    // This parts loops that share their start, as that of a `filter` and the user's do.
    module.run("function(loop-simplify)", &Target::neutral())?;
    let hints = note.users();
    let mut idle: Vec<_> = hints.iter().filter_map(|&hint| written_at(hint)).collect();
    for function in hints.iter().map(|hint| hint.function()).collect::<HashSet<_>>() {
        let loops = loops_of(function);
        let with_loop = |&hint: &Value| {
            let around = loops.iter().filter(|around| around.blocks.contains(&hint.block()));
            Some((hint, around.min_by_key(|around| around.blocks.len())?))
        };
        let placed: Vec<_> = hints.iter().filter_map(with_loop).collect();
        for &(hint, around) in &placed {
            idle.retain(|place| Some(place) != written_at(hint).as_ref());
            // An iterator may run its first or last step outside its loop, and so in the next one out.
            let belongs_further_in = placed.iter().any(|&(copy, inner)| {
                inner.blocks.len() < around.blocks.len()
                    && around.blocks.contains(&copy.block())
                    && written_at(copy) == written_at(hint)
            });
            if !belongs_further_in {
                mark(around, hint.operands()[0]);
            }
        }
    }
    hints.into_iter().for_each(Value::erase);
    Ok(idle)
}

/// Asks for the short innermost loops among the `hot` blocks to be unrolled, and for no other to be.
pub(crate) fn unroll_only(function: Value, hot: &HashSet<Block>) {
    /// Enough for one wide load of `f32`s.
    const STEPS: i64 = 4;
    const MOST_INSTRUCTIONS: usize = 120;
    let (loops, number) = (loops_of(function), function.ty().of_width(32));
    for around in &loops {
        let is_inside = |other: &&Loop| other.blocks.is_subset(&around.blocks);
        let size: usize = around.blocks.iter().map(|block| block.instructions().len()).sum();
        let is_users =
            PROPERTIES.iter().any(|name| around.latches[0].terminator().has_loop_property(name));
        if !hot.contains(&around.latches[0]) {
            mark(around, number.integer(1));
        } else if !is_users
            && loops.iter().filter(is_inside).count() == 1
            && size <= MOST_INSTRUCTIONS
        {
            mark(around, number.integer(STEPS));
        }
    }
}

/// Whether the loop that `latch` ends is not to be unrolled.
pub(crate) fn stays_rolled(latch: Block) -> bool {
    latch.terminator().has_loop_property(DISABLE)
}

fn mark(around: &Loop, count: Value) {
    let (name, value) = match count.constant() {
        Some(0) => (FULL, None),
        Some(1) => (DISABLE, None),
        Some(_) => (COUNT, Some(count)),
        None => return,
    };
    let branches: Vec<_> = around.latches.iter().map(|latch| latch.terminator()).collect();
    Value::set_loop_property(&branches, name, value);
}

fn written_at(hint: Value) -> Option<FilePosition> {
    let at = hint.locations().find(|at| at.is_users())?;
    Some(FilePosition { file: at.file(), at: at.position() })
}

fn loops_of(function: Value) -> Vec<Loop> {
    let flow = Flow::of(function);
    let at = |header: Block| {
        let mut latches = flow.predecessors(header).to_vec();
        latches.retain(|&from| from == header || flow.strictly_dominates(header, from));
        let (mut blocks, mut waiting) = (HashSet::from([header]), latches.clone());
        while let Some(block) = waiting.pop() {
            if blocks.insert(block) {
                waiting.extend(flow.predecessors(block));
            }
        }
        (!latches.is_empty()).then_some(Loop { latches, blocks })
    };
    function.blocks().into_iter().filter_map(at).collect()
}
