//! What a tile kernel needs of the link step. The device crate has the rest.
//!
//! All threads of its group run the same path. This keeps them on it, and works out what they keep in
//! local memory.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use sikl_proof::TileMemory;

use super::refusals::chain_through;
use super::wrapper;
use crate::llvm::{Builder, Flow, Module, Target, Value, opcode};
use crate::model::{Architecture, Facts, Need, Pointer, Refusal};

/// The device crate has slots for this many open streams.
const MOST_OPEN: usize = 8;

const DRAIN: &str = "sikl_soft_drain_copies";
const TAKE: &str = "sikl_note_take_memory";
const RETURN: &str = "sikl_note_return_memory";
const IS_ECHO: &str = "sikl_note_is_echo";
const STAGED: &str = "sikl_note_staged";
const ELEMENTS_START: &str = "sikl_note_elements_start";
const ELEMENTS_MAY_FAIL: &str = "sikl_note_elements_may_fail";

/// The functions by which the device crate asks what it is compiled for.
pub(crate) fn definitions(architecture: Architecture) -> String {
    let (number, has_wgmma) = (architecture.number, architecture == Architecture::SM_90A);
    format!(
        "define i32 @sikl_architecture() {{ ret i32 {number} }}
        define zeroext i1 @sikl_has_wgmma() {{ ret i1 {has_wgmma} }}"
    )
}

/// This comes before any pass. An atomic is refused, since through one an element's closure could
/// tell each thread something else.
pub(crate) fn prepare(module: &Module<'_>) -> Option<Refusal> {
    for instruction in module.instructions() {
        if instruction.is_atomic() && !instruction.function().name().starts_with("sikl_") {
            return Some(refusal(Need::Atomic, instruction));
        }
        // rustc does not say so, and LLVM would copy such an instruction into both arms of a branch.
        if instruction.called_assembly().is_some() && !instruction.is_pure_assembly() {
            instruction.add_attribute("convergent");
        }
    }
    if let Some(never) = module.function("sikl_is_echo") {
        never.replace_by(module.declare(IS_ECHO, never.held_type()));
    }
    for note in
        [TAKE, RETURN, STAGED, ELEMENTS_START, ELEMENTS_MAY_FAIL].map(|it| module.function(it))
    {
        note.inspect(|note| note.add_attribute("convergent"));
    }
    None
}

/// In fast mode. Other kernels keep libdevice's, since this one has only 11 bits.
pub(crate) fn approximate_tanh(module: &Module<'_>) {
    if let Some(approximate) = module.function("sikl_soft_approximate_tanh") {
        let exact = ["tanhf", "llvm.tanh.f32"].into_iter().filter_map(|name| module.function(name));
        exact.for_each(|exact| exact.replace_by(approximate));
    }
}

/// Whether the assembler will run a finished form's `wgmma`s one at a time. It does if the kernel
/// has a call that it cannot inline, as formatting has.
pub(crate) fn serialises_products(module: &Module<'_>) -> bool {
    let is_product = |call: &Value| {
        call.called_assembly().is_some_and(|it| it.assembly_text().contains("wgmma"))
    };
    let formats = ["sikl_report_formatted", "sikl_report_print"]
        .iter()
        .any(|name| module.function(name).is_some());
    formats && module.instructions().iter().any(is_product)
}

/// This follows the search for recursion, to which the drain's own dead panics would look like some.
pub(crate) fn drain_before_exits(module: &Module<'_>) -> Result<()> {
    let drain = module.function(DRAIN).context("the device crate cannot drain copies")?;
    for exit in module.calls_of("llvm.nvvm.exit") {
        Builder::before(exit).call(drain, &[]);
    }
    Ok(())
}

fn refusal(need: Need, instruction: Value) -> Refusal {
    Refusal { need, chain: chain_through(instruction, &mut HashSet::new()) }
}

/// Takes the device crate's notes out of a simplified kernel.
pub(crate) fn settle(module: &Module<'_>, facts: &Facts) -> Result<Result<TileMemory, Refusal>> {
    let kernel = wrapper::kernel(module)?;
    let mut memory = match lay_out(module, kernel) {
        Ok(memory) => memory,
        Err(note) => return Ok(Err(refusal(Need::TileMemory, note))),
    };

    let tiled = facts.pointers.iter().zip(1..).filter(|(kind, _)| **kind == Pointer::Tiled);
    let tiled: Vec<_> = tiled.map(|(_, at)| kernel.parameter(at)).collect();
    for note in module.calls_of(STAGED) {
        // One that is chosen at run time may be any.
        memory.staged |=
            tiled.iter().position(|it| *it == note.operands()[0]).map_or(!0, |at| 1 << at);
        note.erase();
    }

    let (starts, mut failing, mut on_elements) =
        (module.calls_of(ELEMENTS_START), HashSet::new(), HashSet::new());
    for &start in &starts {
        let (calls, ends) = work_on_elements(start);
        if calls.iter().any(|&call| may_exit(call)) {
            failing.extend(ends);
        }
        on_elements.extend(calls);
    }
    for end in module.calls_of(ELEMENTS_MAY_FAIL) {
        end.replace_by(end.ty().integer(failing.contains(&end).into()));
        end.erase();
    }
    // The first thread prints for its tile. A function that stays a call may be an element's.
    for question in module.calls_of(IS_ECHO) {
        let thread = module.declare("llvm.nvvm.read.ptx.sreg.tid.x", question.ty().function(&[]));
        question.replace_by(
            match question.function() == kernel && !on_elements.contains(&question) {
                true => Builder::before(question).call(thread, &[]),
                false => question.ty().zero(),
            },
        );
        question.erase();
    }
    starts.into_iter().for_each(Value::erase);
    module.run("function(instsimplify,simplifycfg)", &Target::neutral())?;
    Ok(Ok(memory))
}

/// Follows the stack of local memory through the kernel, and tells each part what lies below it: the
/// held bytes, those for each stage and the open streams, in 24 bits each. An error is the note to blame.
fn lay_out(module: &Module<'_>, kernel: Value) -> Result<TileMemory, Value> {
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

/// The calls in the work on elements that follows `start`, and the notes that end it.
fn work_on_elements(start: Value) -> (Vec<Value>, Vec<Value>) {
    let (mut calls, mut ends) = (Vec::new(), Vec::new());
    let (mut waiting, mut seen) = (Vec::from_iter(start.next()), HashSet::new());
    while let Some(instruction) = waiting.pop() {
        if instruction.callee().is_some_and(|callee| callee.name() == ELEMENTS_MAY_FAIL) {
            ends.push(instruction);
            continue;
        }
        calls.extend(instruction.is(opcode::CALL).then_some(instruction));
        match instruction.next() {
            Some(next) => waiting.push(next),
            None => {
                let new =
                    instruction.block().successors().into_iter().filter(|it| seen.insert(*it));
                waiting.extend(new.map(|block| block.instructions()[0]));
            }
        }
    }
    (calls, ends)
}

fn may_exit(call: Value) -> bool {
    match call.callee().map(Value::name) {
        Some(name) => !name.starts_with("llvm.") || name == "llvm.nvvm.exit",
        None => call.called_assembly().is_none(),
    }
}
