//! Tests the checks that remain early and together, so that loads need not wait for them one by one.
//!
//! No load can start before the check in front of it, and a loop with a check does not unroll. So:
//!
//! - A check whose index moves evenly is tested once, before its loop (`whole_loop`).
//! - A loop with other checks gets a new one in front of it (`group`). That works out, for a group of
//!   steps, whether any would leave the loop, and if none would, runs them with no check.
//!   Otherwise the old loop takes over from the group's first step.
//! - The checks of straight code are tested where the first of them is (`straight`).
//!
//! A work-item that fails such a test runs the checks one by one, and fails just as it always did.
//! A test has no effect and no fault. It is only arithmetic, and loads from buffers that the kernel
//! only reads, each of which is first compared with its buffer's size.

mod chain;
mod check;
mod early;
mod effects;
mod group;
mod loops;
mod offsets;
mod readable;
mod replay;
mod schedule;
mod straight;
mod whole_loop;

use std::collections::HashSet;

use anyhow::Result;

use super::neighbours::Neighbours;
use super::unroll::stays_rolled;
use crate::llvm::{Flow, Module, Target, Value, opcode};
use crate::model::site::Options;
use crate::nvptx::wrapper;
use chain::Chain;
use loops::Loop;
use readable::Readable;
use schedule::Schedule;

/// Each loop then has one way in and one way round, and hands its values out through phis.
const TIDY: &str = "function(instsimplify,adce,simplifycfg,loop-simplify,lcssa)";
/// The most instructions in a group. A longer step has enough work of its own to overlap.
const GROUP_LIMIT: usize = 400;
/// The most bytes that a group loads. They are all in registers at once.
const GROUP_BYTES: u64 = 160;

/// For the narrow variant, whose buffers have fewer than 2^31 elements.
pub(crate) fn unroll_checked_loops(
    module: &Module<'_>,
    options: &Options,
    target: &Target,
) -> Result<()> {
    module.run(TIDY, target)?;
    let kernel = wrapper::kernel(module)?;
    let flow = Flow::of(kernel);
    let (loops, readable) = (Loop::all(&flow), Readable::of(module, &flow));
    let neighbours = Neighbours::find(&flow);
    offsets::shorten(&loops, &flow, &readable);
    neighbours.link();
    if loops.iter().filter(|it| whole_loop::lift_checks(it, &flow, &readable, module)).count() > 0 {
        module.run(TIDY, target)?;
    }

    let flow = Flow::of(kernel);
    let (readable, mut left_over) = (Readable::of(module, &flow), HashSet::new());
    let chains: Vec<Chain> =
        flow.returning().into_iter().filter_map(|header| Chain::at(header, &flow)).collect();
    for mut chain in
        chains.into_iter().filter(|chain| chain.needs_group(&flow) && !stays_rolled(chain.latch()))
    {
        for steps in group_lengths(&chain, module) {
            // Checks that no data decides are mostly switched off, and not worth copying branches for.
            let gains = |schedule: &Schedule| schedule.rounds > 1 || !chain.has_branches();
            if let Some(schedule) = Schedule::of(&chain, steps, &readable).filter(gains) {
                group::put_before(&mut chain, &schedule, &flow, module);
                free_registers(kernel, options);
                left_over.extend(chain.blocks.iter().copied());
            }
        }
    }

    let flow = Flow::of(kernel);
    straight::gather_checks(left_over, &flow, &Readable::of(module, &flow), module);
    readable::erase_notes(module);
    Ok(())
}

/// The longest group that fits, and then one of two, so that few steps are left for the old loop.
fn group_lengths(chain: &Chain, module: &Module<'_>) -> Vec<usize> {
    let body = chain.body();
    let loads = body.iter().filter(|value| value.is(opcode::LOAD));
    let bytes: u64 = loads.map(|load| module.size_of(load.ty()).max(4)).sum();
    let fits =
        |&steps: &usize| steps * body.len() <= GROUP_LIMIT && steps as u64 * bytes <= GROUP_BYTES;
    // The assembler starts few loads across a branch, so more such steps would only take registers.
    let longest: &[usize] = if chain.has_branches() { &[4] } else { &[8, 4] };
    longest.iter().copied().find(fits).into_iter().chain(Some(2).filter(fits)).collect()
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
