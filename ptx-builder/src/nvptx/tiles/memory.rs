//! What a tile kernel keeps in local memory, and where.

use std::collections::HashMap;

use sikl_proof::TileMemory;

use crate::llvm::{Flow, Module, Value};
use crate::model::{Facts, Pointer};

/// The device crate has slots for this many open streams.
const MOST_OPEN: usize = 8;

const TAKE: &str = "sikl_note_take_memory";
const RETURN: &str = "sikl_note_return_memory";
const STAGED: &str = "sikl_note_staged";
pub(super) const NOTES: [&str; 3] = [TAKE, RETURN, STAGED];

/// Follows the stack of local memory through the kernel, and tells each part what lies below it: the
/// held bytes, those for each stage and the open streams, in 24 bits each. An error is the note to blame.
pub(super) fn lay_out(module: &Module<'_>, kernel: Value) -> Result<TileMemory, Value> {
    let (mut memory, mut answers, mut at_start) =
        (TileMemory::NONE, HashMap::new(), HashMap::new());
    let flow = Flow::of(kernel);
    let mut waiting = vec![(kernel.blocks()[0], Vec::<(Value, [usize; 3])>::new())];
    while let Some((block, mut stack)) = waiting.pop() {
        if let Some(known) = at_start.insert(block, stack.clone()) {
            // Panics share their last blocks, and take nothing there.
            let matters = known != stack && !flow.is_doomed(block);
            let differing = known.iter().chain(&stack).find(|_| matters);
            differing.map_or(Ok(()), |(note, _)| Err(*note))?;
            continue;
        }
        for call in block.instructions() {
            match call.callee().map(Value::name).as_deref() {
                Some(TAKE) => {
                    let below = stack.last().map_or([0; 3], |(_, sums)| *sums);
                    let sum =
                        |at: usize| Some(below[at] + call.operands()[at].constant()? as usize);
                    let (Some(held_bytes), Some(stage_bytes), Some(open @ ..=MOST_OPEN)) =
                        (sum(0), sum(1), sum(2))
                    else {
                        return Err(call);
                    };
                    memory = larger(memory, TileMemory { held_bytes, stage_bytes, staged: 0 });
                    answers.insert(call, below[0] | below[1] << 24 | below[2] << 48);
                    stack.push((call, [held_bytes, stage_bytes, open]));
                }
                Some(RETURN) => drop(stack.pop()),
                _ => {}
            }
        }
        waiting.extend(block.successors().into_iter().map(|next| (next, stack.clone())));
    }
    for note in module.calls_of(TAKE) {
        note.replace_by(note.ty().integer(*answers.get(&note).ok_or(note)? as i64));
        note.erase();
    }
    module.calls_of(RETURN).into_iter().for_each(Value::erase);
    Ok(memory)
}

/// Room for either.
pub(crate) fn larger(first: TileMemory, second: TileMemory) -> TileMemory {
    TileMemory {
        held_bytes: first.held_bytes.max(second.held_bytes),
        stage_bytes: first.stage_bytes.max(second.stage_bytes),
        staged: first.staged | second.staged,
    }
}

/// As [`TileMemory::staged`].
pub(super) fn find_staged(module: &Module<'_>, kernel: Value, facts: &Facts) -> u32 {
    let mut staged = 0;
    let tiled = facts.pointers.iter().zip(1..).filter(|(kind, _)| **kind == Pointer::Tiled);
    let tiled: Vec<_> = tiled.map(|(_, at)| kernel.parameter(at)).collect();
    for note in module.calls_of(STAGED) {
        // One that is chosen at run time may be any.
        staged |= tiled.iter().position(|it| *it == note.operands()[0]).map_or(!0, |at| 1 << at);
        note.erase();
    }
    staged
}
