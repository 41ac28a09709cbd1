//! The barrier over a GPU's whole grid, all of whose blocks are resident.
//!
//! One thread of each block waits on a word in the launch's slot, and the rest wait for that thread.
//! A block's last thread to return counts the block as arrived for good. A thread that panics counts
//! nothing, so those that wait also watch for a panic.
//!
//! Every function here needs a launch that has reserved local memory for the barrier.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::{Arithmetic, Bits, Peers, exit, fence, slot};
use crate::MemoryScope::{Device, WorkGroup};

/// The word has three counts: the blocks that wait, those that have left, and the barriers passed.
const WAITING: u64 = 1;
const LEFT: u64 = 1 << 20;
const PASSED: u64 = 1 << 40;

unsafe extern "C" {
    safe fn sikl_local_memory() -> *mut u8;
}

/// How many of the block's threads have returned.
#[inline(always)]
fn returned() -> *mut u32 {
    sikl_local_memory().cast()
}

/// The rank of the thread that waits for the block. Any may have returned, so each barrier chooses.
#[inline(always)]
fn leader() -> *mut u32 {
    returned().wrapping_add(1)
}

/// Counts this block as `WAITING` or as `LEFT`, and opens the barrier if no other is still to come.
/// Returns how many barriers had been passed.
#[inline(always)]
unsafe fn arrive(state: u64, blocks: usize) -> u64 {
    // SAFETY: the slot outlives the launch, which starts with the word at zero.
    unsafe {
        let word = &raw mut (*slot()).grid.counts;
        fence(AcqRel, Device);
        let counts = u64::fetch_add(word, state, Device) + state;
        let (waiting, left) = (counts % LEFT, counts % PASSED / LEFT);
        if waiting + left == blocks as u64 {
            u64::fetch_add(word, PASSED - waiting, Device);
        }
        counts / PASSED
    }
}

impl Peers<'_> {
    /// `wait_for_start` must follow.
    #[inline(always)]
    pub(crate) unsafe fn join_grid(self, rank: usize) {
        if rank == 0 {
            // SAFETY: the memory is reserved.
            unsafe { u32::atomic_store(returned(), 0, WorkGroup) };
        }
    }

    #[inline(always)]
    pub(crate) unsafe fn leave_grid(self, threads: usize, blocks: usize) {
        fence(Release, WorkGroup);
        // SAFETY: the memory is reserved.
        unsafe {
            if u32::fetch_add(returned(), 1, WorkGroup) as usize == threads - 1 {
                arrive(LEFT, blocks);
            }
        }
    }

    #[inline(always)]
    pub(crate) unsafe fn grid_barrier(self, rank: usize, blocks: usize) {
        let mut has_failed = false;
        // SAFETY: the memory is reserved, and the slot outlives the launch.
        unsafe {
            u32::atomic_store(leader(), rank as u32, WorkGroup);
            self.barrier();
            if u32::atomic_load(leader(), WorkGroup) == rank as u32 {
                // With the fence in `arrive`, this takes in what the threads that returned wrote.
                u32::atomic_load(returned(), WorkGroup);
                let (passed, mut is_open) = (arrive(WAITING, blocks), false);
                while !is_open && !has_failed {
                    let grid = &raw mut (*slot()).grid;
                    is_open = u64::atomic_load(&raw mut (*grid).counts, Device) / PASSED != passed;
                    has_failed = u64::atomic_load(&raw mut (*grid).is_abandoned, Device) != 0;
                }
                fence(Acquire, Device);
            }
        }
        if self.count(has_failed) != 0 {
            exit();
        }
    }
}
