//! The CPU device's side. Cells are relaxed atomics here, so that a race is not undefined.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{
    AtomicI32, AtomicI64, AtomicIsize, AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize,
};

use super::{Arithmetic, Bits, Word};
use crate::MemoryScope;
use crate::abi::IndexFault;

#[cold]
#[inline(never)]
#[track_caller]
pub(crate) fn fail(fault: IndexFault) -> ! {
    panic!("{fault}")
}

#[inline(always)]
pub(crate) fn unroll(_steps: u32) {}

macro_rules! words {
    ($($word:ty => $atomic:ty),*) => {$(
        impl Word for $word {
            #[inline(always)]
            unsafe fn load(cell: *mut Self) -> Self {
                // SAFETY: the cell is live and aligned, and all its accesses are atomic.
                unsafe { <$atomic>::from_ptr(cell) }.load(Relaxed)
            }

            #[inline(always)]
            unsafe fn store(cell: *mut Self, value: Self) {
                // SAFETY: as for `load`.
                unsafe { <$atomic>::from_ptr(cell) }.store(value, Relaxed)
            }
        }
    )*};
}

words!(u8 => AtomicU8, u16 => AtomicU16, u32 => AtomicU32, u64 => AtomicU64);

macro_rules! updates {
    ($atomic:ty: $($method:ident),*) => {$(
        #[inline(always)]
        unsafe fn $method(cell: *mut Self, value: Self, _: MemoryScope) -> Self {
            // SAFETY: the cell is live and aligned, and all its accesses are atomic.
            unsafe { <$atomic>::from_ptr(cell) }.$method(value, Relaxed)
        }
    )*};
}

macro_rules! bits {
    ($($bits:ty => $atomic:ty),*) => {$(
        impl Bits for $bits {
            updates!($atomic: swap, fetch_and, fetch_or, fetch_xor);

            #[inline(always)]
            unsafe fn atomic_load(cell: *mut Self, _: MemoryScope) -> Self {
                // SAFETY: passed on from the caller.
                unsafe { Word::load(cell) }
            }

            #[inline(always)]
            unsafe fn atomic_store(cell: *mut Self, value: Self, _: MemoryScope) {
                // SAFETY: passed on from the caller.
                unsafe { Word::store(cell, value) }
            }

            #[inline(always)]
            unsafe fn compare_swap(cell: *mut Self, expected: Self, new: Self, _: MemoryScope) -> Self {
                // SAFETY: the cell is live and aligned, and all its accesses are atomic.
                let cell = unsafe { <$atomic>::from_ptr(cell) };
                let (Ok(old) | Err(old)) = cell.compare_exchange(expected, new, Relaxed, Relaxed);
                old
            }
        }
    )*};
}

bits!(u16 => AtomicU16, u32 => AtomicU32, u64 => AtomicU64);

macro_rules! integers {
    ($($integer:ty => $atomic:ty),*) => {$(
        impl Arithmetic for $integer {
            updates!($atomic: fetch_add, fetch_min, fetch_max);
        }
    )*};
}

integers!(
    u32 => AtomicU32, i32 => AtomicI32, u64 => AtomicU64, i64 => AtomicI64,
    usize => AtomicUsize, isize => AtomicIsize
);

macro_rules! floats {
    ($($float:ty => $atomic:ty),*) => {$(
        impl Arithmetic for $float {
            floats!(@methods $atomic:
                fetch_add => core::ops::Add::add, fetch_min => Self::min, fetch_max => Self::max);
        }
    )*};
    (@methods $atomic:ty: $($method:ident => $combine:expr),*) => {$(
        #[inline(always)]
        unsafe fn $method(cell: *mut Self, value: Self, _: MemoryScope) -> Self {
            // SAFETY: the cell is live and aligned, and all its accesses are atomic.
            let bits = unsafe { <$atomic>::from_ptr(cell.cast()) };
            let combine = |old| $combine(Self::from_bits(old), value).to_bits();
            Self::from_bits(bits.update(Relaxed, Relaxed, combine))
        }
    )*};
}

floats!(f32 => AtomicU32, f64 => AtomicU64);
