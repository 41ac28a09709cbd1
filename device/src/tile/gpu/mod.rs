//! Tiles on a GPU: every thread of a group runs the kernel's closure, and holds a share of each tile.
//!
//! The tensor cores' instructions need all threads to come to them together. They do, because what
//! differs between threads is seen only by the elements' closures. Those are `Sync` and a tile kernel
//! has no atomics, so they can tell the kernel nothing, except by [failing](Group::failing_together).

/// Runs a block for each number below a constant. Only with constant indices does a thread's share
/// of a tile stay in registers.
macro_rules! each {
    ($index:ident < $count:expr, $body:block) => {{
        #[allow(unused_mut)]
        let mut step = |$index: usize| $body;
        const { assert!($count <= 64) };
        each!(@ step, $count, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27
            28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57
            58 59 60 61 62 63);
    }};
    (@ $step:ident, $count:expr, $($number:literal)*) => {$(
        if const { $number < $count } {
            $step($number);
        }
    )*};
}

mod edges;
mod engine;
mod entry;
mod fetch;
mod group;
mod held;
mod local;
mod mma;
mod multiply;
mod pairs;
mod refill;
mod stream;
mod wgmma;
mod wide;

pub(super) use edges::{read_or_zero, write_if};
pub(super) use group::Group;
pub(super) use held::{Held, Spot};
pub(super) use local::Stored;
pub(super) use multiply::{multiplies_from_registers, multiply, multiply_held};
pub(super) use pairs::loads_in_pairs;
pub(super) use stream::{hold, stream};
pub(super) use wide::has_pieces;

use super::TiledParameter;

unsafe extern "C" {
    /// That of the module being made, such as 80 for `sm_80`.
    safe fn sikl_architecture() -> u32;
    /// Whether that is `sm_90a`.
    safe fn sikl_has_wgmma() -> bool;
}

#[inline(always)]
fn has_tensor_cores() -> bool {
    sikl_architecture() >= 80
}

#[inline(always)]
fn has_copy_engine() -> bool {
    sikl_architecture() >= 90
}

/// # Safety
/// `memory` is the entry of a `TilesArg`.
#[inline(always)]
pub(super) unsafe fn data_of(memory: *mut u8) -> *mut u8 {
    // SAFETY: on a GPU, such an entry leads to a parameter of the kernel.
    unsafe { (*memory.cast::<TiledParameter>()).data as *mut u8 }
}

/// The same bits as another type. Generic code calls it where a constant has shown what `A` is.
#[inline(always)]
fn bits<A: bytemuck::Pod, B: bytemuck::Pod>(value: A) -> B {
    assert!(size_of::<A>() == size_of::<B>());
    // SAFETY: the sizes are equal, and any bits are a `B`.
    unsafe { core::mem::transmute_copy(&value) }
}

/// The same number. LLVM would work out all that follows from it before any loop around this, and
/// keep the results in registers that the tiles need.
#[inline(always)]
pub(super) fn anew(mut number: usize) -> usize {
    // SAFETY: this changes nothing.
    unsafe { core::arch::asm!("mov.b64 {0}, {0};", inout(reg64) number, options(nomem, nostack)) };
    number
}
