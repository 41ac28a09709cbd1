//! Runs a launch block by block, and brings a block's threads together where they wait.

mod parts;
mod thread;

use std::collections::VecDeque;

use anyhow::{Result, ensure};

use crate::memory::{Memory, SHARED, SHARED_SPACING, UNWRITTEN};
use crate::program::{Function, Meeting, Module, SPECIAL};
use thread::{State, Thread};

pub(crate) const MOST_THREADS: u32 = 1024;
const WARP: usize = 32;
const BRANCHES_IN_A_TURN: usize = 256;

pub(crate) struct Launch<'a> {
    pub(crate) module: &'a Module,
    pub(crate) kernel: &'a Function,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: usize,
    /// The bytes of each parameter.
    pub(crate) arguments: Vec<Vec<u8>>,
}

impl<'a> Launch<'a> {
    pub(crate) fn run(&self, memory: &mut Memory) -> Result<()> {
        for block_id in positions(self.grid) {
            let mut threads = self.start_block(block_id, memory)?;
            self.run_block(block_id, &mut threads, memory, usize::MAX)?;
        }
        Ok(())
    }

    /// Has the blocks take turns, so that they can wait for each other.
    pub(crate) fn run_together(&self, memory: &mut Memory) -> Result<()> {
        let mut blocks = VecDeque::new();
        for block_id in positions(self.grid) {
            let shared = Vec::from_iter(self.shared().map(|(_, len)| vec![UNWRITTEN; len]));
            blocks.push_back((block_id, self.start_block(block_id, memory)?, shared));
        }
        while let Some((block_id, mut threads, mut shared)) = blocks.pop_front() {
            let mut swap = |memory: &mut Memory| {
                self.shared().zip(&mut shared).try_for_each(|((address, len), own)| {
                    memory.bytes(address, len).map(|bytes| bytes.swap_with_slice(own))
                })
            };
            swap(memory)?;
            let is_over = self.run_block(block_id, &mut threads, memory, BRANCHES_IN_A_TURN)?;
            swap(memory)?;
            blocks.extend((!is_over).then_some((block_id, threads, shared)));
        }
        Ok(())
    }

    /// The address and the size of each variable in shared memory.
    fn shared(&self) -> impl Iterator<Item = (u64, usize)> {
        self.module.shared.iter().zip(0..).map(|(bytes, index)| {
            (SHARED + index * SHARED_SPACING, bytes.unwrap_or(self.shared_bytes))
        })
    }

    fn start_block(&self, block_id: [u32; 3], memory: &mut Memory) -> Result<Vec<Thread<'a>>> {
        let Launch { kernel, grid, block, .. } = *self;
        let fits = block.iter().product::<u32>() <= kernel.most_threads.unwrap_or(MOST_THREADS)
            && kernel.required_block.is_none_or(|required| required == block);
        ensure!(fits, "`{}` was not compiled for blocks of {block:?}", kernel.name);
        let mut frame = vec![UNWRITTEN; kernel.frame_bytes];
        for (place, argument) in kernel.parameters.iter().zip(&self.arguments) {
            frame[place.clone()].copy_from_slice(argument);
        }
        self.shared().try_for_each(|(address, len)| memory.place(address, len))?;
        let start = |(rank, id)| {
            let mut special = [(rank % WARP) as u32; SPECIAL.len()];
            special[..12].copy_from_slice([id, block_id, block, grid].as_flattened());
            Thread::new(kernel, &frame, special)
        };
        Ok(positions(block).enumerate().map(start).collect())
    }

    /// Returns whether the block is over, which it is unless a thread has taken so many `branches`.
    fn run_block(
        &self,
        block_id: [u32; 3],
        threads: &mut [Thread<'a>],
        memory: &mut Memory,
        branches: usize,
    ) -> Result<bool> {
        loop {
            threads.iter_mut().try_for_each(|thread| thread.run(self.module, memory, branches))?;
            if threads.iter().any(|thread| matches!(thread.state, State::Ready)) {
                return Ok(false);
            }
            if threads.iter().all(|thread| matches!(thread.state, State::Exited)) {
                return Ok(true);
            }
            let warps_met = threads.chunks_mut(WARP).map(meet_in_warp).filter(|&met| met);
            let have_met = warps_met.count() > 0 || meet_at_barrier(threads);
            ensure!(have_met, "the threads of block {block_id:?} wait for different things");
        }
    }
}

fn positions([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..z).flat_map(move |z| (0..y).flat_map(move |y| (0..x).map(move |x| [x, y, z])))
}

/// What the threads that have not exited all wait at, and each thread's operands.
fn gathered(threads: &[Thread<'_>]) -> Option<(Meeting, Vec<Option<[u64; 4]>>)> {
    let waiting = threads.iter().map(|thread| match thread.state {
        State::Waiting(meeting, _, operands) => Some((meeting, operands)),
        _ => None,
    });
    let (first, _) = waiting.clone().flatten().next()?;
    let is_shared = waiting.clone().flatten().all(|(meeting, _)| meeting == first);
    is_shared.then(|| (first, waiting.map(|waits| Some(waits?.1)).collect()))
}

fn meet_at_barrier(block: &mut [Thread<'_>]) -> bool {
    let Some((Meeting::Barrier, operands)) = gathered(block) else { return false };
    let count = operands.iter().flatten().map(|[_, holds, ..]| holds & 1).sum();
    block.iter_mut().for_each(|thread| thread.resume(count));
    true
}

fn meet_in_warp(warp: &mut [Thread<'_>]) -> bool {
    if parts::meet(warp) {
        return true;
    }
    let is_whole = |meeting| !matches!(meeting, Meeting::Barrier | Meeting::Part(_));
    let gathered = gathered(warp).filter(|(meeting, _)| is_whole(*meeting));
    let Some((meeting, operands)) = gathered else { return false };
    let first_of = |lane: usize| Some((*operands.get(lane)?)?[0]);
    for (lane, thread) in warp.iter_mut().enumerate() {
        let Some([_, other, ..]) = operands[lane] else { continue };
        let other = other as usize % WARP;
        let result = match meeting {
            Meeting::Ballot => {
                Some((0..WARP).map(|lane| (first_of(lane).unwrap_or(0) & 1) << lane).sum())
            }
            Meeting::Match => {
                let alike = (0..WARP).filter(|&other| first_of(other) == first_of(lane));
                Some(alike.map(|other| 1 << other).sum())
            }
            Meeting::ShuffleFrom => first_of(other),
            Meeting::ShuffleUp => first_of(lane.checked_sub(other).unwrap_or(lane)),
            Meeting::ShuffleXor => first_of(lane ^ other),
            Meeting::Barrier | Meeting::WarpBarrier | Meeting::Part(_) => None,
        };
        thread.resume(result.unwrap_or(u32::from_le_bytes([UNWRITTEN; 4]).into()));
    }
    true
}
