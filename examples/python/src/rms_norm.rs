//! RMSNorm along the rows of a matrix, and its gradient.
//!
//! A work-group takes a row. Each of its items takes `RUN` neighbouring columns at a time, which are
//! one wide load.

use half::{bf16, f16};
use num_traits::{Float, Zero};
use sikl::prelude::*;
use sikl::{DeviceKind, Result};

use crate::check_shape;
use crate::real::Real;

const LONG_RUN: usize = 8;
/// The backward pass has enough groups to give each multiprocessor so many items.
const ITEMS_FOR_A_UNIT: usize = 1024;

/// The CPU runs a group's items in turn, so more would gain nothing there.
fn group_size(q: &Queue, runs: usize) -> usize {
    match q.device().kind() {
        DeviceKind::Gpu => runs.div_ceil(2).next_power_of_two().clamp(32, 256),
        _ => 1,
    }
}

/// Writes `x / sqrt(mean(x**2) + eps) * weight` to `y`. The mean is along each row.
#[sikl::python::function(T = [f16, bf16, f32, f64])]
fn rms_norm_forward<T: Real>(
    q: &Queue,
    x: &Buffer<T, 2>,
    weight: &Buffer<T>,
    eps: T::Wide,
    y: &mut Buffer<T, 2>,
) -> Result<Event> {
    check_shape("weight", weight.shape(), [x.shape()[1]])?;
    check_shape("y", y.shape(), x.shape())?;
    match weight.len() % LONG_RUN {
        0 => forward::<T, LONG_RUN>(q, x, weight, eps, y),
        _ => forward::<T, 1>(q, x, weight, eps, y),
    }
}

#[kernel]
fn forward<T: Real, const RUN: usize>(
    q: &Queue,
    x: &Buffer<T, 2>,
    weight: &Buffer<T>,
    eps: T::Wide,
    y: &mut Buffer<T, 2>,
) -> Result<Event> {
    let [rows, n] = x.shape();
    let (group, per_column, y) = (group_size(q, n / RUN), T::wide(1.0 / n as f64), y.cells());
    q.parallel_for(NdRange::new([rows * group], [group]), |it| {
        let ([r], [t]) = (it.group_id(), it.local_id());
        let mut squares = T::Wide::zero();
        for run in (t..n / RUN).step_by(group) {
            for c in run * RUN..(run + 1) * RUN {
                squares = squares + x[[r, c]].widen().powi(2);
            }
        }
        let scale = (it.group().reduce(squares, |a, b| a + b) * per_column + eps).sqrt().recip();
        for run in (t..n / RUN).step_by(group) {
            let start = run * RUN;
            let values: [T; RUN] = std::array::from_fn(|k| {
                T::narrow(x[[r, start + k]].widen() * scale * weight[start + k].widen())
            });
            (0..RUN).for_each(|k| y[[r, start + k]].set(values[k]));
        }
    })
}

/// Writes the gradients of `rms_norm_forward` to `dx` and `dweight`, given that of its result.
///
/// The sums of a row's columns must fit a work-group's local memory.
#[sikl::python::function(T = [f16, bf16, f32, f64])]
fn rms_norm_backward<T: Real>(
    q: &Queue,
    dy: &Buffer<T, 2>,
    x: &Buffer<T, 2>,
    weight: &Buffer<T>,
    eps: T::Wide,
    dx: &mut Buffer<T, 2>,
    dweight: &mut Buffer<T>,
) -> Result<Event> {
    let [rows, n] = x.shape();
    check_shape("dy", dy.shape(), [rows, n])?;
    check_shape("weight", weight.shape(), [n])?;
    check_shape("dx", dx.shape(), [rows, n])?;
    check_shape("dweight", dweight.shape(), [n])?;
    let groups_for_a_unit = (ITEMS_FOR_A_UNIT / group_size(q, n / LONG_RUN)).min(16);
    let parts = rows.min(groups_for_a_unit * q.device().compute_units());
    let mut sums = Buffer::filled([parts, n], T::Wide::zero())?;
    // The next kernel writes every element, so none needs its zero.
    sums.discard();
    match n % LONG_RUN {
        0 => backward::<T, LONG_RUN>(q, [dy, x], weight, eps, dx, &mut sums),
        _ => backward::<T, 1>(q, [dy, x], weight, eps, dx, &mut sums),
    }?;
    add_rows(q, &sums, dweight)
}

/// Each row of `sums` gets one group's share of the weight's gradient.
#[kernel]
fn backward<T: Real, const RUN: usize>(
    q: &Queue,
    [dy, x]: [&Buffer<T, 2>; 2],
    weight: &Buffer<T>,
    eps: T::Wide,
    dx: &mut Buffer<T, 2>,
    sums: &mut Buffer<T::Wide, 2>,
) -> Result<Event> {
    let ([rows, n], [parts, _]) = (x.shape(), sums.shape());
    let (runs, per_column, zero) = (n / RUN, T::wide(1.0 / n as f64), T::Wide::zero());
    let (group, dx, sums) = (group_size(q, runs), dx.cells(), sums.cells());
    // Column `run * RUN + k` is at `k * runs + run`, so that neighbouring items use different banks.
    let own = Local::<[T::Wide]>::with_len(n);
    q.parallel_for(NdRange::new([parts * group], [group]), |it| {
        let ([part], [t]) = (it.group_id(), it.local_id());
        for run in (t..runs).step_by(group) {
            (0..RUN).for_each(|k| own[k * runs + run].set(zero));
        }
        for r in (part..rows).step_by(parts) {
            let [mut squares, mut products] = [zero; 2];
            for run in (t..runs).step_by(group) {
                for c in run * RUN..(run + 1) * RUN {
                    let value = x[[r, c]].widen();
                    squares = squares + value * value;
                    products = products + value * dy[[r, c]].widen() * weight[c].widen();
                }
            }
            let [squares, products] =
                it.group().reduce([squares, products], |a, b| [a[0] + b[0], a[1] + b[1]]);
            let scale = (squares * per_column + eps).sqrt().recip();
            let along_x = products * per_column * scale * scale;
            for run in (t..runs).step_by(group) {
                let start = run * RUN;
                let inputs: [_; RUN] = std::array::from_fn(|k| {
                    [x[[r, start + k]], dy[[r, start + k]], weight[start + k]].map(T::widen)
                });
                for (k, [value, slope, gain]) in inputs.into_iter().enumerate() {
                    dx[[r, start + k]].set(T::narrow(scale * (slope * gain - value * along_x)));
                }
                for (k, [value, slope, _]) in inputs.into_iter().enumerate() {
                    own[k * runs + run].update(|sum| sum + slope * value * scale);
                }
            }
        }
        for run in (t..runs).step_by(group) {
            (0..RUN).for_each(|k| sums[[part, run * RUN + k]].set(own[k * runs + run].get()));
        }
    })
}

/// A group takes 32 columns, and each of its 16 sub-groups some of the rows.
#[kernel]
fn add_rows<T: Real>(q: &Queue, sums: &Buffer<T::Wide, 2>, total: &mut Buffer<T>) -> Result<Event> {
    let ([parts, n], zero) = (sums.shape(), T::Wide::zero());
    let (shares, total) = (Local::<[[T::Wide; 32]; 16]>::new(), total.cells());
    q.parallel_for(NdRange::covering([16, n], [16, 32]), |it| {
        let ([share, lane], [_, c]) = (it.local_id(), it.id().coords());
        let rows = (share..if c < n { parts } else { 0 }).step_by(16);
        shares[share][lane].set(rows.fold(zero, |sum, part| sum + sums[[part, c]]));
        it.group().barrier();
        if share == 0 && c < n {
            total[c].set(T::narrow((0..16).fold(zero, |sum, k| sum + shares[k][lane].get())));
        }
    })
}
