//! What a tile kernel needs of the link step. The device crate has the rest.

mod elements;
mod half_pairs;
mod memory;

use std::collections::HashSet;

use anyhow::{Context, Result};
use sikl_proof::TileMemory;

pub(crate) use half_pairs::narrow_in_pairs;
pub(crate) use memory::larger;

use super::refusals::chain_through;
use super::wrapper;
use crate::llvm::{Builder, Module, Target, Value, opcode};
use crate::model::{Architecture, Facts, Need, Refusal, Slowdown};

const DRAIN: &str = "sikl_soft_drain_copies";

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
        never.replace_by(module.declare(elements::IS_ECHO, never.held_type()));
    }
    for note in
        memory::NOTES.iter().chain(&elements::NOTES).filter_map(|name| module.function(name))
    {
        note.add_attribute("convergent");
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

/// What makes a finished form slow, and the user can mend.
pub(crate) fn find_slowdown(module: &Module<'_>) -> Result<Option<Slowdown>> {
    /// A formatted message takes less than this of a thread's stack, and a tile worth the name no less.
    const BYTES_OF_A_TILE: u64 = 256;
    let mut variables =
        wrapper::kernel(module)?.instructions().into_iter().filter(|it| it.is(opcode::VARIABLE));
    if variables.any(|variable| module.stack_bytes(variable) >= BYTES_OF_A_TILE) {
        return Ok(Some(Slowdown::TileInMemory));
    }
    // The assembler runs `wgmma`s one at a time if there is a call that it cannot inline.
    let is_product = |call: &Value| {
        call.called_assembly().is_some_and(|it| it.assembly_text().contains("wgmma"))
    };
    let formats = ["sikl_report_formatted", "sikl_report_print"]
        .iter()
        .any(|name| module.function(name).is_some());
    Ok((formats && module.instructions().iter().any(is_product)).then_some(Slowdown::Formatting))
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
    let memory = match memory::lay_out(module, kernel) {
        Ok(memory) => TileMemory { staged: memory::find_staged(module, kernel, facts), ..memory },
        Err(note) => return Ok(Err(refusal(Need::TileMemory, note))),
    };
    elements::answer_notes(module, kernel);
    module.run("function(instsimplify,simplifycfg)", &Target::neutral())?;
    Ok(Ok(memory))
}

/// Moves the work on each element down to the block that needs it, which may lie between two stores.
pub(crate) fn delay_arithmetic(module: &Module<'_>) -> Result<()> {
    // libdevice's assembly does not say that it ends, so LLVM would leave it where it is.
    for call in module.instructions() {
        if call.called_assembly().is_some() && call.is_pure_assembly() {
            call.add_attribute("willreturn");
        }
    }
    module.run("function(sink)", &Target::neutral())
}
