//! How the GPU's threads combine their totals: by warp, by block, and in the last block to finish.
//!
//! A total is of any type, so one that comes from a thread that has panicked would be no value at
//! all. After each exchange, the threads therefore exit unless all of them are still there.

use core::marker::PhantomData;
use core::sync::atomic::Ordering;

use super::{Phase, SWEEP_THREADS};
use crate::MemoryScope::Device;
use crate::group::LANES;
use crate::op::Operator;
use crate::reducer::{Running, STARTED};
use crate::target::{self, Arithmetic, Bits, Peers, map_words};

const PEERS: Peers<'static> = Peers(PhantomData);

/// Comes before the first step, in one thread of each block.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub(super) block: usize,
}

impl Phase for Start {
    #[inline(always)]
    unsafe fn run<T: Copy, Op: Operator<T>>(self, reduction: Running<'_, T, Op>) {
        if self.block == 0 {
            // SAFETY: no block is the last until this thread has finished.
            unsafe { reduction.clear_result() };
        }
        // SAFETY: the word is live, and reached only atomically.
        unsafe { u64::fetch_add(reduction.progress, STARTED, Device) };
    }
}

/// Comes after each step, in every thread. The next step's ids follow those of the whole warp.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) thread: usize,
}

impl Phase for Step {
    #[inline(always)]
    unsafe fn run<T: Copy, Op: Operator<T>>(self, reduction: Running<'_, T, Op>) {
        if !Op::COMMUTES {
            let lane = self.thread % LANES;
            let total = over_lanes(*reduction.total, reduction.operator, lane, LANES);
            *reduction.total = if lane == 0 { total } else { reduction.identity };
        }
    }
}

/// Comes after the last step, in every thread.
#[derive(Clone, Copy)]
pub(super) struct Finish {
    pub(super) thread: usize,
    pub(super) block: usize,
    pub(super) blocks: usize,
}

impl Phase for Finish {
    #[inline(always)]
    unsafe fn run<T: Copy, Op: Operator<T>>(self, reduction: Running<'_, T, Op>) {
        let Finish { thread, block, blocks } = self;
        let mut total = over_block(*reduction.total, reduction.operator, thread);
        let mut is_last = false;
        if thread == 0 {
            // SAFETY: each block has a part of its own, and the word is reached only atomically.
            unsafe {
                reduction.parts.add(block).write(total);
                target::fence(Ordering::Release, Device);
                let progress = u64::fetch_add(reduction.progress, 1, Device);
                is_last = progress == blocks as u64 * (STARTED + 1) - 1;
                if is_last {
                    target::fence(Ordering::Acquire, Device);
                    u64::atomic_store(reduction.progress, 0, Device);
                }
            }
        }
        if PEERS.count(is_last) == 0 {
            return;
        }
        let each = blocks.div_ceil(SWEEP_THREADS);
        // SAFETY: every block has written its part, and the fences and the barrier show it here.
        total = unsafe { reduction.total_of_parts(thread * each, blocks.min((thread + 1) * each)) };
        total = over_block(total, reduction.operator, thread);
        if thread == 0 {
            // SAFETY: one block is the last.
            unsafe { reduction.set_result(total) };
        }
    }
}

/// Gives lane 0 the total of the first `lanes`.
#[inline(always)]
fn over_lanes<T: Copy>(mut total: T, operator: &impl Operator<T>, lane: usize, lanes: usize) -> T {
    let mut distance = 1;
    while distance < lanes {
        let above = map_words!(total: T, |word| PEERS.shuffle(*word, lane ^ distance));
        if PEERS.ballot(true) != u32::MAX {
            target::exit();
        }
        if lane < lanes && lane & (2 * distance - 1) == 0 {
            // SAFETY: every word came from one live lane's value.
            total = operator.apply(total, unsafe { above.assume_init() });
        }
        distance *= 2;
    }
    total
}

/// Gives thread 0 the total of the block.
#[inline(always)]
fn over_block<T: Copy>(total: T, operator: &impl Operator<T>, thread: usize) -> T {
    const WARPS: usize = SWEEP_THREADS / LANES;
    let lane = thread % LANES;
    let total = over_lanes(total, operator, lane, LANES);
    let offerer = if lane == 0 { Some(thread) } else { None };
    let totals = PEERS.relay(total, offerer, lane % WARPS * LANES, WARPS);
    if PEERS.count(true) as usize != SWEEP_THREADS {
        target::exit();
    }
    // SAFETY: every word came from one live thread's value.
    let totals = unsafe { totals.assume_init() };
    if thread < LANES { over_lanes(totals, operator, lane, WARPS) } else { totals }
}
