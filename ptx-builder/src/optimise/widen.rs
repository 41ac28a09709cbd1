//! Decides which kernels get the wide variant, in which a thread runs several work-items.
//!
//! Either answer is sound: the variant runs the same body for the same ids. It moves their own
//! elements early and late, which no work-item can tell, since a written buffer is reached only at
//! one's own id. It drops their checks, and a launch takes it only if every id has its element.

use anyhow::Result;

use super::reach::has_loop;
use super::role::loads_data;
use super::unroll::has_nested_loop;
use crate::llvm::{Block, Flow, Module, Value, opcode};
use crate::model::{Facts, Pointer};
use crate::nvptx::intrinsics::RELAY;
use crate::nvptx::wrapper::kernel;

/// Up to this many instructions, a work-item is taken to be limited by memory and not by arithmetic.
const COARSEN_LIMIT: usize = 600;

/// Whether the simplified kernel is short and straight, so that running several work-items in one
/// thread saves memory accesses without making the others strided.
/// Unless it has a reduction, it must not be one that `reads_across_rows`.
pub(crate) fn gains_from_coarsening(
    module: &Module<'_>,
    facts: &Facts,
    reads_across_rows: bool,
) -> Result<bool> {
    let (kernel, buffers) = (kernel(module)?, facts.pointers.len());
    // The ways to a report repeat some of the kernel's code.
    let blocks = Flow::of(kernel).returning();
    let instructions: Vec<_> = blocks.into_iter().flat_map(Block::instructions).collect();
    let is_real_call = |instruction: &Value| {
        instruction.opcode() == opcode::CALL
            && instruction
                .callee()
                .is_none_or(|callee| !callee.is_declaration() && !callee.has_attribute("noreturn"))
    };
    let reads: Vec<u64> = instructions
        .iter()
        .filter(|&&instruction| loads_data(instruction))
        .map(|load| module.size_of(load.ty()))
        .collect();
    // A stencil's other reads would become strided. The fields of one element are several reads too.
    let reads_own_elements =
        reads.len() <= buffers || reads.iter().sum::<u64>() <= buffers as u64 * facts.own_size;
    // So would the accesses to cells, among which the own element's are no different.
    let has_cells = facts.pointers.contains(&Pointer::Shared);
    // Only a reduction brings the relay into a range kernel, with loops and reads of its own.
    // An item's loop is inside that over the items.
    let is_simple = match module.variable(RELAY) {
        Some(_) => instructions.len() <= 4 * COARSEN_LIMIT && !has_nested_loop(kernel),
        None => {
            instructions.len() <= COARSEN_LIMIT
                && reads_own_elements
                && !has_cells
                && !has_loop(kernel)
                && !reads_across_rows
        }
    };
    Ok(is_simple && !instructions.iter().any(is_real_call))
}
