//! The twins of [`natural::stencils`](crate::cases::natural::stencils).

use std::hint::black_box;

use anyhow::Result;
use rayon::prelude::*;

use crate::cases::Measured;
use crate::cases::cpu::host::{each, each_2d, each_inside, each_row, measure, values};
use crate::inputs::{UnitF32, UnitF64};

pub(crate) fn jacobi_1d_f32() -> Result<Measured> {
    let n = black_box(100_000_000);
    let a = values(n, UnitF32(1));
    measure(n, |b| each(&mut b[1..n - 1], |i| 0.33333 * (a[i] + a[i + 1] + a[i + 2])))
}

pub(crate) fn jacobi_2d_f32() -> Result<Measured> {
    let n = black_box(10_000);
    let a = values(n * n, UnitF32(1));
    measure(n * n, |b| {
        each_row(&mut b[n..n * (n - 1)], n, |y, row| {
            for (x, b) in row.iter_mut().enumerate().take(n - 1).skip(1) {
                let i = (y + 1) * n + x;
                *b = 0.2 * (a[i] + a[i - 1] + a[i + 1] + a[i + n] + a[i - n]);
            }
        })
    })
}

pub(crate) fn heat_3d_f64() -> Result<Measured> {
    let n = black_box(391);
    let a = values(n * n * n, UnitF64(1));
    measure(n * n * n, |b| {
        each_inside(b, n, 1..n - 1, |i| {
            0.125 * (a[i + n * n] - 2.0 * a[i] + a[i - n * n])
                + 0.125 * (a[i + n] - 2.0 * a[i] + a[i - n])
                + 0.125 * (a[i + 1] - 2.0 * a[i] + a[i - 1])
                + a[i]
        })
    })
}

pub(crate) fn wave_3d_f32() -> Result<Measured> {
    const WEIGHTS: [f32; 5] = [-8.541667, 1.6, -0.2, 0.025397, -0.001786];
    let n = black_box(384);
    let [u, old, speed] = [1, 2, 3].map(|seed| values(n * n * n, UnitF32(seed)));
    measure(n * n * n, |new| {
        each_inside(new, n, 4..n - 4, |i| {
            let mut laplacian = WEIGHTS[0] * u[i];
            for r in 1..=4 {
                let (along, across) = (u[i - r] + u[i + r], u[i - r * n] + u[i + r * n]);
                laplacian += WEIGHTS[r] * (along + across + u[i - r * n * n] + u[i + r * n * n]);
            }
            2.0 * u[i] - old[i] + speed[i] * laplacian
        })
    })
}

pub(crate) fn transpose_plain_f32() -> Result<Measured> {
    let (h, w) = black_box((8192, 12288));
    let input = values(w * h, UnitF32(1));
    measure(h * w, |out| each_2d(out, w, |y, x| input[x * h + y]))
}

pub(crate) fn residual_norm_f64() -> Result<Measured> {
    let n = black_box(6000);
    let (u, f) = (values(n * n, UnitF64(1)), values(n * n, UnitF64(2)));
    let squared = |i: usize| {
        let residual = f[i] - (4.0 * u[i] - (u[i - 1] + u[i + 1] + u[i - n] + u[i + n]));
        residual * residual
    };
    let of_row = |y: usize| (1..n - 1).map(|x| squared(y * n + x)).sum::<f64>();
    measure::<f64>(1, |norm| norm[0] = (1..n - 1).into_par_iter().map(of_row).sum())
}
