//! Tells LLVM's loop passes what to unroll: what `sikl::unroll` asks for, and what the builder wants.
//!
//! A hint is sound, whichever loop it lands on.

use std::collections::HashSet;

use anyhow::Result;

use super::reach::{closure, origins};
use crate::llvm::{Block, Flow, Module, Target, Value, opcode};
use crate::model::FilePosition;
use crate::nvptx::intrinsics::UNROLL;

const DISABLE: &str = "llvm.loop.unroll.disable";
const FULL: &str = "llvm.loop.unroll.full";
const COUNT: &str = "llvm.loop.unroll.count";
const ENABLE: &str = "llvm.loop.unroll.enable";
const PROPERTIES: [&str; 3] = [DISABLE, FULL, COUNT];

struct Loop {
    /// The blocks that go back to its start.
    latches: Vec<Block>,
    blocks: HashSet<Block>,
}

impl Loop {
    fn branches(&self) -> Vec<Value> {
        self.latches.iter().map(|latch| latch.terminator()).collect()
    }

    fn is_marked(&self) -> bool {
        PROPERTIES.iter().any(|name| self.latches[0].terminator().has_loop_property(name))
    }

    fn is_innermost(&self, all: &[Loop]) -> bool {
        all.iter().filter(|other| other.blocks.is_subset(&self.blocks)).count() == 1
    }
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

/// Unrolls the short innermost loops that count through a thread's own array, if LLVM can bound their
/// steps. The array can then stay in registers, as in `row.iter().zip(weights)`.
pub(super) fn free_arrays(module: &Module<'_>, kernel: Value) -> Result<()> {
    const MOST_INSTRUCTIONS: usize = 64;
    let indexes_array = |it: &Value| {
        it.is_plain_access()
            && it.address().is(opcode::ADDRESS)
            && it.address().operands()[1..].iter().any(|&index| is_counted(index))
            && origins(it.address()).iter().any(|base| base.is(opcode::VARIABLE))
    };
    let (loops, mut has_marked) = (loops_of(kernel), false);
    for around in loops.iter().filter(|it| it.is_innermost(&loops) && !it.is_marked()) {
        let body: Vec<Value> = around.blocks.iter().flat_map(|it| it.instructions()).collect();
        if body.len() <= MOST_INSTRUCTIONS && body.iter().any(indexes_array) {
            Value::set_loop_property(&around.branches(), ENABLE, None);
            has_marked = true;
        }
    }
    if !has_marked {
        return Ok(());
    }
    let passes =
        "function(loop(loop-unroll-full),sroa,instcombine<no-verify-fixpoint>,simplifycfg)";
    module.run(passes, &Target::neutral())?;
    // A later pass would unroll a marked loop further than is usual. LLVM ignores the new mark.
    for around in loops_of(kernel).iter().filter(|it| it.branches()[0].has_loop_property(ENABLE)) {
        Value::set_loop_property(&around.branches(), "llvm.loop.sikl.plain", None);
    }
    Ok(())
}

/// Whether an index is a loop's variable, perhaps scaled or moved.
fn is_counted(index: Value) -> bool {
    use opcode::*;
    let keeps_order = [ADD, SUBTRACT, MULTIPLY, SHIFT_LEFT, ZERO_EXTEND, SIGN_EXTEND];
    let parts = |it: Value| {
        if keeps_order.iter().any(|&kind| it.is(kind)) { it.operands() } else { Vec::new() }
    };
    closure([index], parts).iter().any(|part| part.is(PHI))
}

/// Whether one of the function's loops is inside another.
pub(super) fn has_nested_loop(function: Value) -> bool {
    let loops = loops_of(function);
    !loops.iter().all(|it| it.is_innermost(&loops))
}

/// Asks for the short innermost loops among the `hot` blocks to be unrolled, and for no other to be.
pub(crate) fn unroll_only(function: Value, hot: &HashSet<Block>) {
    /// Enough for one wide load of `f32`s.
    const STEPS: i64 = 4;
    const MOST_INSTRUCTIONS: usize = 120;
    let (loops, number) = (loops_of(function), function.ty().of_width(32));
    for around in &loops {
        let size: usize = around.blocks.iter().map(|block| block.instructions().len()).sum();
        if !hot.contains(&around.latches[0]) {
            mark(around, number.integer(1));
        } else if !around.is_marked() && around.is_innermost(&loops) && size <= MOST_INSTRUCTIONS {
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
    Value::set_loop_property(&around.branches(), name, value);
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
