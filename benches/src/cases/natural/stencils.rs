//! Stencils and a transpose over plain ranges.

use anyhow::Result;
use sikl::Device;
use sikl::prelude::*;

use crate::cases::Measured;
use crate::inputs::{UnitF32, UnitF64, generate};
use crate::timing::{on_device, timed_queue};

#[kernel]
pub(crate) fn jacobi_1d_f32(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 100_000_000);
    let (a, mut b) = (generate(&q, n, UnitF32(1))?, Buffer::filled(n, 0.0)?);
    let us = on_device(|| {
        q.parallel_for(1..n - 1, |i| b[i] = 0.33333 * (a[i[0] - 1] + a[i] + a[i[0] + 1]))
    })?;
    Measured::with_output(us, 8 * n, &b)
}

#[kernel]
pub(crate) fn jacobi_2d_f32(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 10_000);
    let (a, mut b) = (generate(&q, [n, n], UnitF32(1))?, Buffer::filled([n, n], 0.0)?);
    let us = on_device(|| {
        q.parallel_for([1..n - 1, 1..n - 1], |i| {
            let [y, x] = i.coords();
            b[i] = 0.2 * (a[i] + a[[y, x - 1]] + a[[y, x + 1]] + a[[y + 1, x]] + a[[y - 1, x]]);
        })
    })?;
    Measured::with_output(us, 8 * n * n, &b)
}

/// The grid is the part of a larger one that starts `skipped` planes in.
#[kernel]
pub(super) fn heat_3d(device: Device, skipped: usize) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 391);
    let (mut whole, mut b) =
        (Buffer::filled([n + skipped, n, n], 0.0)?, Buffer::filled([n; 3], 0.0)?);
    q.copy(&generate(&q, [n; 3], UnitF64(1))?, &mut *whole.slice_mut(skipped..)?)?;
    let a = whole.slice(skipped..)?;
    let us = on_device(|| {
        q.parallel_for([1..n - 1, 1..n - 1, 1..n - 1], |i| {
            let [z, y, x] = i.coords();
            b[i] = 0.125 * (a[[z + 1, y, x]] - 2.0 * a[i] + a[[z - 1, y, x]])
                + 0.125 * (a[[z, y + 1, x]] - 2.0 * a[i] + a[[z, y - 1, x]])
                + 0.125 * (a[[z, y, x + 1]] - 2.0 * a[i] + a[[z, y, x - 1]])
                + a[i];
        })
    })?;
    Measured::with_output(us, 16 * n * n * n, &b)
}

pub(crate) fn heat_3d_f64(device: Device) -> Result<Measured> {
    heat_3d(device, 4)
}

/// A step of the wave equation, of eighth order in space.
#[kernel]
pub(crate) fn wave_3d_f32(device: Device) -> Result<Measured> {
    const WEIGHTS: [f32; 5] = [-8.541667, 1.6, -0.2, 0.025397, -0.001786];
    let (q, n) = (timed_queue(device)?, 384);
    let (u, old) = (generate(&q, [n; 3], UnitF32(1))?, generate(&q, [n; 3], UnitF32(2))?);
    let (speed, mut new) = (generate(&q, [n; 3], UnitF32(3))?, Buffer::filled([n; 3], 0.0)?);
    let us = on_device(|| {
        q.parallel_for([n; 3], |i| {
            let [z, y, x] = i.coords();
            if i.coords().iter().any(|&at| at < 4 || at >= n - 4) {
                return;
            }
            let mut laplacian = WEIGHTS[0] * u[i];
            for r in 1..=4 {
                let along = u[[z, y, x - r]] + u[[z, y, x + r]];
                let across = u[[z, y - r, x]] + u[[z, y + r, x]];
                laplacian += WEIGHTS[r] * (along + across + u[[z - r, y, x]] + u[[z + r, y, x]]);
            }
            new[i] = 2.0 * u[i] - old[i] + speed[i] * laplacian;
        })
    })?;
    Measured::with_output(us, 16 * n * n * n, &new)
}

#[kernel]
pub(crate) fn transpose_plain_f32(device: Device) -> Result<Measured> {
    let (q, h, w) = (timed_queue(device)?, 8192, 12288);
    let (input, mut out) = (generate(&q, [w, h], UnitF32(1))?, Buffer::filled([h, w], f32::NAN)?);
    let us = on_device(|| q.parallel_for([h, w], |i| out[i] = input[[i[1], i[0]]]))?;
    Measured::with_output(us, 8 * h * w, &out)
}

#[kernel]
pub(crate) fn residual_norm_f64(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 6000);
    let (u, f) = (generate(&q, [n, n], UnitF64(1))?, generate(&q, [n, n], UnitF64(2))?);
    let mut norm = Reduction::<f64>::sum()?;
    let us = on_device(|| {
        let sum = norm.reducer();
        q.parallel_for([1..n - 1, 1..n - 1], |i| {
            let [y, x] = i.coords();
            let sides = u[[y, x - 1]] + u[[y, x + 1]] + u[[y - 1, x]] + u[[y + 1, x]];
            let residual = f[i] - (4.0 * u[i] - sides);
            sum.combine(residual * residual);
        })
    })?;
    Measured::with_output(us, 16 * n * n, &Buffer::from(vec![norm.get()?]))
}
