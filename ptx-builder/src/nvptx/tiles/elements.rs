//! The stretches of a tile kernel in which each thread runs the user's code on elements of its own.

use std::collections::HashSet;

use crate::llvm::{Builder, Module, Value, opcode};

const ELEMENTS_START: &str = "sikl_note_elements_start";
const ELEMENTS_MAY_FAIL: &str = "sikl_note_elements_may_fail";
pub(super) const IS_ECHO: &str = "sikl_note_is_echo";
pub(super) const NOTES: [&str; 2] = [ELEMENTS_START, ELEMENTS_MAY_FAIL];

/// Tells each stretch whether a thread may exit in it, and each `print!` whether it is in one.
pub(super) fn answer_notes(module: &Module<'_>, kernel: Value) {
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
    // The first thread prints for its tile, unless that may be for an element.
    let is_helper = |call: &Value| {
        may_exit(*call) && !call.callee().is_some_and(|it| it.name().starts_with("sikl_"))
    };
    let calls_helpers = on_elements.iter().any(is_helper);
    for question in module.calls_of(IS_ECHO) {
        let thread = module.declare("llvm.nvvm.read.ptx.sreg.tid.x", question.ty().function(&[]));
        question.replace_by(
            match !on_elements.contains(&question)
                && (question.function() == kernel || !calls_helpers)
            {
                true => Builder::before(question).call(thread, &[]),
                false => question.ty().zero(),
            },
        );
        question.erase();
    }
    starts.into_iter().for_each(Value::erase);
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
