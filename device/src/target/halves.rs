//! Atomics on the `half` crate's types. Only a GPU's addition is an instruction.

use half::{bf16, f16};

use super::{Arithmetic, update_by_swapping};
use crate::MemoryScope;

#[cfg(target_arch = "nvptx64")]
unsafe extern "C" {
    fn sikl_fetch_add_f16(cell: *mut u16, value: u16, scope: u32) -> u16;
    fn sikl_fetch_add_bf16(cell: *mut u16, value: u16, scope: u32) -> u16;
    safe fn sikl_adds_bf16_atomically() -> bool;
}

macro_rules! halves {
    ($($half:ty: $add:ident if $has_instruction:expr;)*) => {$(
        impl Arithmetic for $half {
            #[inline(always)]
            unsafe fn fetch_add(cell: *mut Self, value: Self, scope: MemoryScope) -> Self {
                #[cfg(target_arch = "nvptx64")]
                if $has_instruction {
                    // SAFETY: the cell is live and aligned.
                    return Self::from_bits(unsafe { $add(cell.cast(), value.to_bits(), scope as u32) });
                }
                let sum = |old| (Self::from_bits(old) + value).to_bits();
                // SAFETY: passed on from the caller.
                Self::from_bits(unsafe { update_by_swapping(cell.cast(), scope, sum) })
            }

            halves!(@extremes fetch_min => f32::min, fetch_max => f32::max);
        }
    )*};
    // In `f32`, since older versions of the crate let a NaN win.
    (@extremes $($method:ident => $choose:expr),*) => {$(
        #[inline(always)]
        unsafe fn $method(cell: *mut Self, value: Self, scope: MemoryScope) -> Self {
            let wide = |bits| Self::from_bits(bits).to_f32();
            let choose = |old| Self::from_f32($choose(wide(old), value.to_f32())).to_bits();
            // SAFETY: passed on from the caller.
            Self::from_bits(unsafe { update_by_swapping(cell.cast(), scope, choose) })
        }
    )*};
}

halves! {
    f16: sikl_fetch_add_f16 if true;
    bf16: sikl_fetch_add_bf16 if sikl_adds_bf16_atomically();
}
