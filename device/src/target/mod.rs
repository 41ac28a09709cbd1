//! The few operations that differ between the CPU and the GPU.

#![allow(clippy::missing_safety_doc, reason = "each trait states its one rule")]

#[cfg(not(target_arch = "nvptx64"))]
mod cpu;
#[cfg(not(target_arch = "nvptx64"))]
mod cpu_combine;
#[cfg(not(target_arch = "nvptx64"))]
mod cpu_looped;
#[cfg(not(target_arch = "nvptx64"))]
mod cpu_observer;
#[cfg(not(target_arch = "nvptx64"))]
mod cpu_peers;
#[cfg(not(target_arch = "nvptx64"))]
mod cpu_seats;
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) use {
    cpu::{fail, unroll},
    cpu_combine::Combination,
    cpu_peers::{Host, Peers},
};
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    cpu_looped::{Looped, NoNamesake},
    cpu_observer::*,
    cpu_seats::*,
};

#[cfg(target_arch = "nvptx64")]
mod gpu;
#[cfg(target_arch = "nvptx64")]
mod gpu_grid;
#[cfg(target_arch = "nvptx64")]
mod gpu_relay;
#[cfg(target_arch = "nvptx64")]
mod gpu_values;
#[cfg(target_arch = "nvptx64")]
mod gpu_words;
#[cfg(target_arch = "nvptx64")]
pub(crate) use {gpu::*, gpu_words::*};

#[cfg(feature = "half")]
mod halves;

use crate::MemoryScope;

/// What an access does to a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    /// It only reads.
    Read,
    /// It only writes.
    Write,
    /// It reads and writes in one atomic step.
    Update,
}

/// An unsigned integer that can be loaded and stored while other work-items do the same. Every
/// method needs an aligned pointer into a live cell.
pub(crate) trait Word: Copy {
    unsafe fn load(cell: *mut Self) -> Self;
    unsafe fn store(cell: *mut Self, value: Self);
}

/// Relaxed atomics that depend on the kind of number. Every method needs a pointer to a live cell.
pub trait Arithmetic: Sized {
    #[doc(hidden)]
    unsafe fn fetch_add(cell: *mut Self, value: Self, scope: MemoryScope) -> Self;
    #[doc(hidden)]
    unsafe fn fetch_min(cell: *mut Self, value: Self, scope: MemoryScope) -> Self;
    #[doc(hidden)]
    unsafe fn fetch_max(cell: *mut Self, value: Self, scope: MemoryScope) -> Self;
}

/// Relaxed atomics that depend only on the size. Every method needs a pointer to a live cell.
pub trait Bits: Sized {
    unsafe fn atomic_load(cell: *mut Self, scope: MemoryScope) -> Self;
    unsafe fn atomic_store(cell: *mut Self, value: Self, scope: MemoryScope);
    unsafe fn compare_swap(cell: *mut Self, expected: Self, new: Self, scope: MemoryScope) -> Self;
    unsafe fn swap(cell: *mut Self, value: Self, scope: MemoryScope) -> Self;
    unsafe fn fetch_and(cell: *mut Self, value: Self, scope: MemoryScope) -> Self;
    unsafe fn fetch_or(cell: *mut Self, value: Self, scope: MemoryScope) -> Self;
    unsafe fn fetch_xor(cell: *mut Self, value: Self, scope: MemoryScope) -> Self;
}

/// Replaces the cell's bits by what `change` makes of them, and returns the old ones.
#[cfg(any(feature = "half", target_arch = "nvptx64"))]
#[inline(always)]
unsafe fn update_by_swapping(
    cell: *mut u16,
    scope: MemoryScope,
    change: impl Fn(u16) -> u16,
) -> u16 {
    // SAFETY: the caller passes the pointer of a live cell.
    let mut expected = unsafe { u16::atomic_load(cell, scope) };
    loop {
        // SAFETY: as above.
        match unsafe { u16::compare_swap(cell, expected, change(expected), scope) } {
            found if found == expected => return found,
            found => expected = found,
        }
    }
}
