//! Loops of the Livermore suite, as RAJAPerf's LCALS group defines them.

use anyhow::Result;
use sikl::Device;
use sikl::prelude::*;

use crate::cases::Measured;
use crate::inputs::{UnitF64, generate};
use crate::timing::{on_device, timed_queue};

const N: usize = 1 << 25;

#[kernel]
pub(crate) fn hydro_1d_f64(device: Device) -> Result<Measured> {
    let (q, n, [c, r, t]) = (timed_queue(device)?, N, [0.5, 0.25, 0.125]);
    let (y, z) = (generate(&q, n, UnitF64(1))?, generate(&q, n + 12, UnitF64(2))?);
    let mut x = Buffer::filled(n, f64::NAN)?;
    let us = on_device(|| {
        q.parallel_for(n, |i| x[i] = c + y[i] * (r * z[i[0] + 10] + t * z[i[0] + 11]))
    })?;
    Measured::with_output(us, 24 * n, &x)
}

#[kernel]
pub(crate) fn equation_of_state_f64(device: Device) -> Result<Measured> {
    let (q, n, [c, r, t]) = (timed_queue(device)?, N, [0.5, 0.25, 0.125]);
    let (y, z) = (generate(&q, n, UnitF64(1))?, generate(&q, n, UnitF64(2))?);
    let (u, mut x) = (generate(&q, n + 7, UnitF64(3))?, Buffer::filled(n, f64::NAN)?);
    let us = on_device(|| {
        q.parallel_for(n, |i| {
            let k = i[0];
            x[i] = u[k]
                + r * (z[k] + r * y[k])
                + t * (u[k + 3]
                    + r * (u[k + 2] + r * u[k + 1])
                    + t * (u[k + 6] + c * (u[k + 5] + c * u[k + 4])));
        })
    })?;
    Measured::with_output(us, 32 * n, &x)
}

#[kernel]
pub(crate) fn planckian_f64(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, N);
    let (x, u) = (generate(&q, n, UnitF64(1))?, generate(&q, n, UnitF64(2))?);
    let v = generate(&q, n, UnitF64(3))?;
    let (mut y, mut w) = (Buffer::filled(n, f64::NAN)?, Buffer::filled(n, f64::NAN)?);
    let us = on_device(|| {
        q.parallel_for(n, |i| {
            y[i] = (u[i] + 1.0) / (v[i] + 1.0);
            w[i] = x[i] / (y[i].exp() - 1.0);
        })
    })?;
    Measured::with_output(us, 40 * n, &w)
}

#[kernel]
pub(crate) fn integrate_predictors_f64(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, N / 4);
    let (p, mut out) = (generate(&q, [13, n], UnitF64(1))?, Buffer::filled(n, f64::NAN)?);
    let (weights, c) = ([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7], 0.8);
    let us = on_device(|| {
        q.parallel_for(n, |i| {
            let k = i[0];
            let later: f64 = weights.iter().enumerate().map(|(j, w)| w * p[[6 + j, k]]).sum();
            out[i] = later + c * (p[[4, k]] + p[[5, k]]) + p[[2, k]];
        })
    })?;
    Measured::with_output(us, 88 * n, &out)
}

#[kernel]
pub(crate) fn hydro_2d_f64(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 4000);
    let (p, s) = (generate(&q, [n, n], UnitF64(1))?, generate(&q, [n, n], UnitF64(2))?);
    let (r, m) = (generate(&q, [n, n], UnitF64(3))?, generate(&q, [n, n], UnitF64(4))?);
    let (mut a, mut b) = (Buffer::filled([n, n], 0.0)?, Buffer::filled([n, n], 0.0)?);
    let us = on_device(|| {
        q.parallel_for([1..n - 1, 1..n - 1], |i| {
            let [k, j] = i.coords();
            a[i] = (p[[k + 1, j - 1]] + s[[k + 1, j - 1]] - p[[k, j - 1]] - s[[k, j - 1]])
                * (r[[k, j]] + r[[k, j - 1]])
                / (m[[k, j - 1]] + m[[k + 1, j - 1]] + 1.0);
            b[i] = (p[[k, j - 1]] + s[[k, j - 1]] - p[[k, j]] - s[[k, j]])
                * (r[[k, j]] + r[[k - 1, j]])
                / (m[[k, j]] + m[[k, j - 1]] + 1.0);
        })
    })?;
    Measured::with_output(us, 48 * n * n, &b)
}
