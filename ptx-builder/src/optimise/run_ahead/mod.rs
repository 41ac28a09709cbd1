//! Unrolls loops that still have checks in them, by testing several steps' checks at once.
//!
//! No load can start before the check in front of it, so such a loop waits for memory at every step.
//! A new loop is put before it that works out, for a group of steps, whether any would leave the
//! loop. If none would, it runs the group with no branch. Otherwise the old loop takes over from the
//! group's first step, and ends or fails just as it always did. So no check is lost.
//!
//! Working that out must have no effect and no fault. It is only arithmetic, and loads from buffers
//! that the kernel only reads, each of which is first compared with its buffer's size.

mod chain;
mod group;
mod schedule;

use anyhow::Result;

use super::unroll::stays_rolled;
use crate::llvm::{Flow, Module, Target, Value};
use crate::model::site::Options;
use crate::nvptx::intrinsics::READABLE;
use crate::nvptx::wrapper;
use chain::Chain;
use schedule::{Readable, Schedule};

/// A loop gets a group of each of these lengths, so that few steps are left for the slow loop.
const GROUP_STEPS: [usize; 2] = [8, 2];
/// The most instructions in a group. A longer step has enough work of its own to overlap.
const GROUP_LIMIT: usize = 400;

/// For the narrow variant, whose buffers are aligned to 16 bytes.
pub(crate) fn unroll_checked_loops(
    module: &Module<'_>,
    options: &Options,
    target: &Target,
) -> Result<()> {
    // Each loop then has one way in and one way round, and hands its values out through phis.
    module.run("function(instsimplify,adce,simplifycfg,loop-simplify,lcssa)", target)?;
    let kernel = wrapper::kernel(module)?;
    let notes = module.function(READABLE).map_or(Vec::new(), Value::users);
    let sizes: Vec<_> = notes.iter().map(|note| (note.block(), note.operands())).collect();
    notes.into_iter().for_each(Value::erase);

    let flow = Flow::of(kernel);
    let chains: Vec<Chain> =
        kernel.blocks().into_iter().filter_map(|header| Chain::at(header, &flow)).collect();
    for mut chain in chains.into_iter().filter(|chain| !stays_rolled(chain.latch())) {
        let known = sizes.iter().filter(|(block, _)| {
            flow.is_reachable(*block) && flow.strictly_dominates(*block, chain.header())
        });
        let readable: Readable = known.map(|(_, note)| (note[0], note[1])).collect();
        for steps in GROUP_STEPS {
            if steps * chain.body().len() <= GROUP_LIMIT
                && let Some(schedule) = Schedule::of(&chain, steps, &readable)
            {
                group::put_before(&mut chain, &schedule, module);
                free_registers(kernel, options);
            }
        }
    }
    Ok(())
}

/// Given no limit, the assembler aims for 32 registers, and gets there by making a group's loads wait
/// for each other again. Either of these limits allows it all that there are.
fn free_registers(kernel: Value, options: &Options) {
    match (options.max_group_size, options.min_resident_groups) {
        (None, _) => kernel.set_option(c"nvvm.maxnreg", c"255"),
        (Some(_), None) => kernel.set_option(c"nvvm.minctasm", c"1"),
        (Some(_), Some(_)) => {}
    }
}
