//! Keeps the next steps of a stream on their way to local memory while the kernel works on one.

use super::engine::{Slot, is_elected};
use super::fetch::{self, MOST_BATCHES_LEFT, Source};
use super::group::{PEERS, Taken};
use super::refill::{Copies, Fill};
use super::{Group, has_copy_engine};

/// With fewer, a stage cannot be spared for a part of a step.
const STAGES_TO_REFILL_LATE: u32 = 3;

/// The stages of one stream, which its steps take in turn.
#[derive(Clone, Copy)]
struct Ring<'a, S> {
    group: &'a Group,
    source: &'a S,
    /// The source has this many steps.
    len: u32,
    start: u32,
    stages: u32,
    depth: u32,
}

#[inline(always)]
pub(in crate::tile) fn stream<const ROWS: usize, S: Source>(
    group: &Group,
    source: &S,
    len: usize,
    body: impl FnMut(S::Staged<'_>),
) {
    source.note();
    group.with_memory(Taken { held_bytes: 0, stage_bytes: S::BYTES, depth: 1 }, |start, depth| {
        // The launch has checked that a staged matrix's extents fit.
        let ring = Ring { group, source, len: len as u32, start, stages: group.stages, depth };
        match has_copy_engine() {
            true => ring.run_by_engine(body),
            false => ring.run_by_threads::<ROWS>(body),
        }
    });
}

/// Lends `body` the first step of `source`, which has one.
#[inline(always)]
pub(in crate::tile) fn hold<const ROWS: usize, S: Source, Output>(
    group: &Group,
    source: &S,
    body: impl FnOnce(S::Staged<'_>) -> Output,
) -> Output {
    source.note();
    group.with_memory(Taken { held_bytes: S::BYTES, stage_bytes: 0, depth: 1 }, |start, depth| {
        if has_copy_engine() {
            Ring { group, source, len: 1, start, stages: 1, depth }.start_engine();
            Slot::new(depth, 0).wait(0);
        } else {
            // SAFETY: the memory has just been lent.
            unsafe { source.start_threads::<ROWS>(group, 0, start) };
            fetch::wait_for_all();
            group.meet();
        }
        body(source.staged(0, start))
    })
}

impl<S: Source> Ring<'_, S> {
    #[inline(always)]
    fn address(&self, stage: u32) -> u32 {
        self.start.wrapping_add(stage.wrapping_mul(S::BYTES))
    }

    #[inline(always)]
    fn fill(&self, step: u32, stage: u32, phase: u32) -> Fill {
        let mut strips = Copies::NONE;
        self.source.list_copies(step, self.address(stage), &mut strips, 0);
        Fill {
            slot: Slot::new(self.depth, stage),
            phase,
            bytes: self.source.copied_bytes(),
            strips,
        }
    }

    #[inline(always)]
    fn start_engine(&self) {
        if self.source.copied_bytes() < S::TILE_BYTES {
            core::hint::cold_path();
            for stage in 0..self.stages.min(self.len) {
                crate::unroll::<1>();
                self.source.clear_short(self.group, self.address(stage));
            }
            self.group.publish();
        }
        // Starting a copy takes long, so the warps share the stages.
        let mut stage = self.group.warp;
        while stage < self.stages.min(self.len) {
            crate::unroll::<1>();
            if is_elected() {
                Slot::new(self.depth, stage).restart();
                // SAFETY: the step is below the length, and the memory has just been lent.
                unsafe { self.fill(stage, stage, 0).start() };
            }
            stage = stage.wrapping_add(self.group.threads / 32);
        }
        self.group.meet();
    }

    #[inline(always)]
    fn run_by_engine(&self, mut body: impl FnMut(S::Staged<'_>)) {
        let group = self.group;
        // A stream around this one may be owed a stage.
        group.repay();
        self.start_engine();
        let (mut stage, mut phase) = (0, 0);
        // SAFETY: it is not due.
        unsafe { group.owe(self.fill(0, 0, 0), false) };
        for step in 0..self.len {
            crate::unroll::<1>();
            Slot::new(self.depth, stage).wait(phase);
            group.debt.has_overlap.set(false);
            body(self.source.staged(step, self.address(stage)));
            PEERS.sub_barrier();
            group.repay();
            let next = step.wrapping_add(self.stages);
            // SAFETY: the last debt has just been paid, and all lanes have left the stage.
            unsafe { group.owe(self.fill(next, stage, phase ^ 1), next < self.len) };
            if !group.debt.has_overlap.get() || self.stages < STAGES_TO_REFILL_LATE {
                group.repay();
            }
            stage = stage.wrapping_add(1);
            if stage == self.stages {
                (stage, phase) = (0, phase ^ 1);
            }
        }
        // The last step owes nothing, which LLVM cannot see.
        group.debt.forget();
    }

    /// Each turn fetches one step, and works on the one that is `lead` steps before it.
    #[inline(always)]
    fn run_by_threads<const ROWS: usize>(&self, mut body: impl FnMut(S::Staged<'_>)) {
        let lead = self.stages.wrapping_sub(1).min(MOST_BATCHES_LEFT + 1);
        let mut stage = 0;
        for turn in 0..self.len.wrapping_add(lead) {
            crate::unroll::<1>();
            if turn >= lead {
                fetch::wait_for_all_but(lead.saturating_sub(1));
                self.group.meet();
            }
            if turn < self.len {
                // SAFETY: the stage is new, or all threads left it before they met.
                unsafe { self.source.start_threads::<ROWS>(self.group, turn, self.address(stage)) };
            }
            fetch::end_batch();
            stage = if stage == lead { 0 } else { stage.wrapping_add(1) };
            if turn >= lead {
                if lead == 0 {
                    fetch::wait_for_all_but(0);
                    self.group.meet();
                }
                body(self.source.staged(turn.wrapping_sub(lead), self.address(stage)));
            }
        }
    }
}
