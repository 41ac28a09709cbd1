//! Row kernels of neural networks, stored in `bf16` and computed in `f32`.

use anyhow::Result;
use half::bf16;
use sikl::Device;
use sikl::prelude::*;

use crate::cases::{GROUP, Measured};
use crate::inputs::{SignedBf16, generate};
use crate::timing::{on_device, timed_queue};

const ROWS: usize = 16384;
const COLUMNS: usize = 4096;

#[kernel]
pub(crate) fn softmax_bf16(device: Device) -> Result<Measured> {
    let (q, rows, n) = (timed_queue(device)?, ROWS, COLUMNS);
    let (x, mut out) =
        (generate(&q, [rows, n], SignedBf16(1))?, Buffer::filled([rows, n], bf16::NAN)?);
    let y = out.cells();
    let us = on_device(|| {
        q.parallel_for(NdRange::new([rows * GROUP], [GROUP]), |it| {
            let ([r], [t]) = (it.group_id(), it.local_id());
            let mine = || (t..n).step_by(GROUP).map(|c| x[[r, c]].to_f32());
            let largest = it.group().reduce(mine().fold(f32::NEG_INFINITY, f32::max), f32::max);
            let total =
                it.group().reduce(mine().map(|v| (v - largest).exp()).sum(), |a: f32, b| a + b);
            for c in (t..n).step_by(GROUP) {
                y[[r, c]].set(bf16::from_f32((x[[r, c]].to_f32() - largest).exp() / total));
            }
        })
    })?;
    Measured::with_output(us, 4 * rows * n, &out)
}

#[kernel]
pub(crate) fn rms_norm_bf16(device: Device) -> Result<Measured> {
    let (q, rows, n) = (timed_queue(device)?, ROWS, COLUMNS);
    let (x, gain) = (generate(&q, [rows, n], SignedBf16(1))?, generate(&q, n, SignedBf16(2))?);
    let mut out = Buffer::filled([rows, n], bf16::NAN)?;
    let y = out.cells();
    let us = on_device(|| {
        q.parallel_for(NdRange::new([rows * GROUP], [GROUP]), |it| {
            let ([r], [t]) = (it.group_id(), it.local_id());
            let row = x.row(r);
            let squares: f32 = row.iter().skip(t).step_by(GROUP).map(|v| v.to_f32().powi(2)).sum();
            let mean = it.group().reduce(squares, |a, b| a + b) / n as f32;
            let scale = 1.0 / (mean + 1e-5).sqrt();
            for c in (t..n).step_by(GROUP) {
                y[[r, c]].set(bf16::from_f32(row[c].to_f32() * scale * gain[c].to_f32()));
            }
        })
    })?;
    Measured::with_output(us, 4 * rows * n, &out)
}

/// A sub-group for each row, whose items take eight neighbouring columns at a time.
#[kernel]
pub(crate) fn matvec_bf16(device: Device) -> Result<Measured> {
    let (q, rows, n) = (timed_queue(device)?, 2 * ROWS, COLUMNS);
    let (a, x) = (generate(&q, [rows, n], SignedBf16(1))?, generate(&q, n, SignedBf16(2))?);
    let mut out = Buffer::filled(rows, bf16::NAN)?;
    let y = out.cells();
    let us = on_device(|| {
        q.parallel_for(NdRange::new([rows * 32], [GROUP]), |it| {
            let (r, lane) = (it.id()[0] / 32, it.sub_group().lane());
            let mut sum = 0.0;
            for start in (lane * 8..n).step_by(32 * 8) {
                for c in start..start + 8 {
                    sum += a[[r, c]].to_f32() * x[c].to_f32();
                }
            }
            let sum = it.sub_group().reduce(sum, |a, b| a + b);
            if lane == 0 {
                y[r].set(bf16::from_f32(sum));
            }
        })
    })?;
    Measured::with_output(us, 2 * rows * n, &out)
}

#[kernel]
pub(crate) fn scale_and_add_bf16(device: Device) -> Result<Measured> {
    let (q, rows, n) = (timed_queue(device)?, 2 * ROWS, COLUMNS);
    let (x, gain) = (generate(&q, [rows, n], SignedBf16(1))?, generate(&q, n, SignedBf16(2))?);
    let (bias, mut out) = (generate(&q, n, SignedBf16(3))?, Buffer::filled([rows, n], bf16::NAN)?);
    let us = on_device(|| q.parallel_for([rows, n], |i| out[i] = x[i] * gain[i[1]] + bias[i[1]]))?;
    Measured::with_output(us, 4 * rows * n, &out)
}
