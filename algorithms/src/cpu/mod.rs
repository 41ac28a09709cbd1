//! The algorithms as the CPU device runs them: each work-item takes long parts of the input.
//!
//! Their kernels are never launched on a GPU, so they have no body in its build.

mod filter;
mod histogram;
mod scan;
mod sort;

use sikl::{Device, Queue};

pub(crate) use filter::filter;
pub(crate) use histogram::histogram;
pub(crate) use scan::scan;
pub(crate) use sort::sort_pass;

/// A shorter part does not pay for waking a thread.
const SHORTEST_PART: usize = 1 << 14;
/// With several, a slow thread delays the others less.
const PARTS_FOR_A_THREAD: usize = 4;

/// The checking device is there to try the GPU's kernels, so it does not count.
pub(crate) fn is_device_of(q: &Queue) -> bool {
    q.device() == Device::cpu()
}

/// The length of the parts of `len` elements. It is never zero.
fn part_len(q: &Queue, len: usize) -> usize {
    let parts = match q.device().compute_units() {
        1 => 1,
        threads => threads * PARTS_FOR_A_THREAD,
    };
    len.div_ceil(parts).max(SHORTEST_PART)
}

/// The part with this index. The last may be short.
#[inline]
fn part<T>(all: &[T], part_len: usize, index: usize) -> &[T] {
    let rest = &all[index * part_len..];
    &rest[..part_len.min(rest.len())]
}
