//! Requests to unroll a loop.

use crate::target;

/// Asks a GPU to run `STEPS` steps of a loop between two jumps, as CUDA's `#pragma unroll STEPS`
/// does. With 1, the loop is not unrolled.
///
/// Call it first in the loop's body, or in the closure that an iterator calls for each element. It
/// changes no result, and does nothing on the CPU or outside a loop.
#[inline(always)]
pub fn unroll<const STEPS: u32>() {
    const { assert!(STEPS > 0, "a loop is unrolled by at least one step") };
    target::unroll(STEPS);
}

/// As [`unroll`], for all the steps of a loop whose length is known when the kernel is built.
#[inline(always)]
pub fn unroll_fully() {
    target::unroll(0);
}
