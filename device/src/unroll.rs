//! Requests to unroll a loop.

use crate::target;

/// Asks a GPU to run `STEPS` steps of a loop between two jumps, as CUDA's `#pragma unroll STEPS`
/// does. With 1, the loop is not unrolled. The most is 1,024.
///
/// Call it first in the loop's body, or in the closure that an iterator calls for each element. It
/// does nothing on the CPU, and outside a loop the build warns of it. Except in strict mode, it may
/// change how floats round.
#[inline(always)]
pub fn unroll<const STEPS: u32>() {
    const { assert!(0 < STEPS && STEPS <= 1024, "a loop is unrolled by 1 to 1,024 steps") };
    target::unroll(STEPS);
}

/// As [`unroll`], for all the steps of a loop whose length is known when the kernel is built, and is
/// at most 1,024.
#[inline(always)]
pub fn unroll_fully() {
    target::unroll(0);
}
