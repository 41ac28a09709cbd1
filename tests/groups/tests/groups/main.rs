//! Work-items that work together, on every device present.

mod algorithms;
mod atomics;
mod cells;
mod checking;
mod grid_barrier;
mod group_functions;
mod group_reductions;
mod group_values;
mod loops_and_stacks;
mod offsets;
mod reductions;
mod scatter;
mod views;

use sikl::prelude::*;
use sikl_tests::each_device_and_checker as each_device;

/// A buffer of `len` default values.
fn zeros<T: Element + Default>(len: usize) -> Buffer<T> {
    Buffer::from(vec![T::default(); len])
}

/// The map `x -> a * x + b` as `[a, b]`.
type Affine = [u32; 2];

const UNCHANGED: Affine = [1, 0];

/// One map after another: associative, but not commutative, so it shows any change of order.
fn then([a, b]: Affine, [c, d]: Affine) -> Affine {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
}

/// A different map for each index.
fn affine(index: usize) -> Affine {
    let bits = (index as u32).wrapping_add(1).wrapping_mul(0x9E37_79B9);
    [bits | 1, bits >> 7]
}

/// `small`, and on a GPU also sizes that fill it many times over.
fn sizes(q: &Queue, small: &[usize]) -> Vec<usize> {
    let is_gpu = q.device().kind() == sikl::DeviceKind::Gpu;
    [small, if is_gpu { &[300_007, 1_200_003] } else { &[] }].concat()
}
