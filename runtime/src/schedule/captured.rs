//! Work in graphs that another library has captured.
//!
//! That library replays them unseen. So the work keeps its memory and its fault slots until the
//! driver says that the graph is gone, and its panics are looked for now and then.

use std::cell::Cell;

use super::Work;
use crate::cuda::{Capture, FaultSlots, GraphLife};
use crate::error::require;
use crate::memory::Region;
use crate::rare::Rare;
use crate::{Error, Result};

/// Fault slots come in batches of this many, since each batch is two allocations.
const BATCH: usize = 64;

static GRAPHS: Rare<Graph> = Rare::new();

thread_local! {
    static IS_RECORDING: Cell<bool> = const { Cell::new(false) };
}

struct Graph {
    capture: u64,
    life: GraphLife,
    /// Work `k` of a batch has its slot `k`.
    batches: Vec<(FaultSlots, Vec<Work>)>,
    memory: Vec<Region>,
}

/// Runs `record`, which does not unwind. Any command of this thread that is not recorded is refused
/// meanwhile, since it would see nothing of what the recorded ones write.
pub(crate) fn while_recording<R>(record: impl FnOnce() -> R) -> R {
    let was_recording = IS_RECORDING.replace(true);
    let result = record();
    IS_RECORDING.set(was_recording);
    result
}

#[inline]
pub(super) fn check_not_recording() -> Result<()> {
    require!(
        !IS_RECORDING.get(),
        "a function cannot read a buffer on the host, or use another queue, while a CUDA graph captures it"
    );
    Ok(())
}

/// # Safety
/// The steps were recorded for the capture's GPU, and reach only `memory`. In each replay, that is
/// valid and free of conflicting use.
pub(crate) unsafe fn add_to_graph(
    capture: &Capture<'_>,
    steps: Vec<Work>,
    memory: impl Iterator<Item = Region>,
) -> Result<()> {
    GRAPHS.edit(|graphs| {
        let graph = match graphs.iter().position(|graph| graph.capture == capture.id) {
            Some(index) => &mut graphs[index],
            None => {
                let (life, batches, memory) = (capture.watch_graph()?, Vec::new(), Vec::new());
                graphs.push_mut(Graph { capture: capture.id, life, batches, memory })
            }
        };
        graph.memory.extend(memory);
        for work in steps {
            let (slots, works) = match graph.batches.last_mut().filter(|(_, it)| it.len() < BATCH) {
                Some(batch) => batch,
                None => graph
                    .batches
                    .push_mut((FaultSlots::take(capture.stream.gpu, BATCH)?, Vec::new())),
            };
            let slot = slots.slot(works.len() as u64);
            // SAFETY: the work, its slot and its memory are kept for as long as the graph can run.
            unsafe { works.push_mut(work).enqueue(capture.stream, slot) }?;
        }
        Ok(())
    })
}

/// The panics that replays have had, as one. It also lets go of the graphs that are gone.
#[inline]
pub(crate) fn graph_errors() -> Result<()> {
    let mut errors = Ok(());
    let mut look_at = |graph: &mut Graph| {
        let has_ended = graph.life.has_ended();
        for (slots, works) in graph.batches.iter().filter(|(it, _)| it.has_failure(0..BATCH as u64))
        {
            let watched = (0..).map(|k| slots.slot(k)).zip(works);
            for (slot, work) in watched.filter(|(slot, _)| slot.has_failure()) {
                // SAFETY: the slot is that work's, and the lock keeps other threads out.
                let panic = unsafe { work.finish(slot) };
                errors = Error::after(errors.clone(), panic.map_or(Ok(()), Err));
            }
        }
        has_ended
    };
    let ended: Vec<_> = GRAPHS.edit_if_any(|graphs| graphs.extract_if(.., &mut look_at).collect());
    ended.into_iter().flat_map(|graph| graph.batches).for_each(|(slots, _)| slots.give_back());
    errors
}
