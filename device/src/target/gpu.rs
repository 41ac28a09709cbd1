//! The GPU's side. The builder's link step defines every `sikl_*` function.

use core::marker::PhantomData;
use core::panic::Location;
use core::sync::atomic::Ordering;

use super::{Arithmetic, Bits, RawWord, Touch, Word, update_by_swapping};
use crate::MemoryScope;
use crate::abi::{FaultSlot, IndexFault, gpu_report};

// A `scope` is a `MemoryScope` as a number.
unsafe extern "C" {
    safe fn sikl_barrier();
    safe fn sikl_barrier_count(condition: u32) -> u32;
    safe fn sikl_sub_barrier();
    safe fn sikl_ballot(condition: u32) -> u32;
    safe fn sikl_shuffle_idx(word: RawWord, lane: u32) -> u32;
    safe fn sikl_shuffle_up(word: RawWord, distance: u32) -> u32;
    safe fn sikl_shuffle_xor(word: RawWord, mask: u32) -> u32;
    // With 0, the loop is unrolled fully.
    #[link_name = "sikl_unroll"]
    pub(crate) safe fn unroll(steps: u32);
    safe fn sikl_fence_acq_rel(scope: u32);
    safe fn sikl_fence_seq_cst(scope: u32);
    safe fn sikl_get_slot() -> u64;
    #[link_name = "sikl_exit"]
    pub(crate) safe fn exit() -> !;
}

#[derive(Clone, Copy)]
pub(crate) struct Peers<'item>(pub(crate) PhantomData<&'item ()>);

impl Peers<'_> {
    #[inline(always)]
    pub(crate) fn barrier(self) {
        sikl_barrier();
    }

    #[inline(always)]
    pub(crate) fn sub_barrier(self) {
        sikl_sub_barrier();
    }

    /// Comes before the body, after rank 0 has prepared the group's reserved memory.
    #[inline(always)]
    pub(crate) fn wait_for_start(self) {
        sikl_barrier();
    }

    #[inline(always)]
    pub(crate) fn pause(self) {
        // SAFETY: the runtime keeps the slot for as long as the launch runs.
        unsafe {
            if u64::atomic_load(&raw mut (*slot()).claimed, MemoryScope::Device) != 0 {
                abandon_grid(slot());
                exit();
            }
        }
    }

    #[inline(always)]
    pub(crate) fn count(self, condition: bool) -> u32 {
        sikl_barrier_count(condition.into())
    }

    #[inline(always)]
    pub(crate) fn ballot(self, condition: bool) -> u32 {
        sikl_ballot(condition.into())
    }

    #[inline(always)]
    pub(crate) fn shuffle(self, word: RawWord, lane: usize) -> RawWord {
        RawWord::new(sikl_shuffle_idx(word, lane as u32))
    }

    #[inline(always)]
    pub(crate) fn shuffle_word(self, word: u32, lane: u32) -> u32 {
        sikl_shuffle_idx(RawWord::new(word), lane)
    }

    #[inline(always)]
    pub(crate) fn shuffle_up(self, word: RawWord, distance: usize) -> RawWord {
        RawWord::new(sikl_shuffle_up(word, distance as u32))
    }

    #[inline(always)]
    pub(crate) fn shuffle_xor(self, word: RawWord, mask: usize) -> RawWord {
        RawWord::new(sikl_shuffle_xor(word, mask as u32))
    }
}

#[inline(always)]
pub(super) fn slot() -> *mut FaultSlot {
    sikl_get_slot() as *mut FaultSlot
}

/// Tells those that may wait at a grid's barrier that this thread will not come. `slot` is the launch's.
#[inline(always)]
pub(crate) unsafe fn abandon_grid(slot: *mut FaultSlot) {
    // SAFETY: the word is live, and reached only atomically.
    unsafe { u64::atomic_store(&raw mut (*slot).grid.is_abandoned, 1, MemoryScope::Device) }
}

pub(crate) use fence as unwatched_fence;

/// Only the checking device watches cells.
#[inline(always)]
pub(crate) fn touch<T>(_: *mut T, _: Touch, _: Option<MemoryScope>) {}

#[inline(always)]
pub(crate) fn fence(order: Ordering, scope: MemoryScope) {
    match order {
        Ordering::SeqCst => sikl_fence_seq_cst(scope as u32),
        _ => sikl_fence_acq_rel(scope as u32),
    }
}

#[inline(always)]
#[track_caller]
pub(crate) fn fail(fault: IndexFault) -> ! {
    gpu_report::index_fault(fault, Location::caller())
}

macro_rules! words {
    ($($word:ty),*) => {$(
        impl Word for $word {
            #[inline(always)]
            unsafe fn load(cell: *mut Self) -> Self {
                unsafe extern "C" {
                    // A plain load, then `freeze`: a race gives some value, never LLVM's `undef`.
                    #[link_name = concat!("sikl_load_", stringify!($word))]
                    fn load(cell: *mut $word) -> $word;
                }
                // SAFETY: the cell is live and aligned.
                unsafe { load(cell) }
            }

            #[inline(always)]
            unsafe fn store(cell: *mut Self, value: Self) {
                // SAFETY: the cell is live and aligned.
                unsafe { cell.write(value) }
            }
        }
    )*};
}

words!(u8, u16, u32, u64);

macro_rules! atomics {
    ($number:ty, $name:literal: $($method:ident($($value:ident),*) -> $output:ty),*) => {$(
        #[inline(always)]
        unsafe fn $method(cell: *mut Self, $($value: Self,)* scope: MemoryScope) -> $output {
            unsafe extern "C" {
                #[link_name = concat!("sikl_", stringify!($method), "_", $name)]
                fn atomic(cell: *mut $number, $($value: $number,)* scope: u32) -> $output;
            }
            // SAFETY: the cell is live and aligned.
            unsafe { atomic(cell, $($value,)* scope as u32) }
        }
    )*};
}

macro_rules! numbers {
    ($($number:ty as $name:literal),*) => {$(
        impl Arithmetic for $number {
            atomics!($number, $name:
                fetch_add(value) -> $number, fetch_min(value) -> $number, fetch_max(value) -> $number);
        }
    )*};
}

numbers!(
    u32 as "u32", i32 as "i32", u64 as "u64", i64 as "i64", usize as "u64", isize as "i64",
    f32 as "f32", f64 as "f64"
);

macro_rules! bits {
    ($($bits:ty as $name:literal),*) => {$(
        impl Bits for $bits {
            atomics!($bits, $name:
                atomic_load() -> $bits, atomic_store(value) -> (), compare_swap(expected, new) -> $bits,
                swap(value) -> $bits, fetch_and(value) -> $bits, fetch_or(value) -> $bits,
                fetch_xor(value) -> $bits);
        }
    )*};
}

bits!(u32 as "u32", u64 as "u64");

macro_rules! by_swapping {
    ($($method:ident => $combine:expr),*) => {$(
        #[inline(always)]
        unsafe fn $method(cell: *mut Self, value: Self, scope: MemoryScope) -> Self {
            // SAFETY: passed on from the caller.
            unsafe { update_by_swapping(cell, scope, |old| $combine(old, value)) }
        }
    )*};
}

impl Bits for u16 {
    atomics!(u16, "u16":
        atomic_load() -> u16, atomic_store(value) -> (), compare_swap(expected, new) -> u16);
    by_swapping!(swap => |_, new| new, fetch_and => |a, b| a & b, fetch_or => |a, b| a | b,
        fetch_xor => |a, b| a ^ b);
}
