//! The twins of [`natural::lcals`](crate::cases::natural::lcals).

use std::hint::black_box;

use anyhow::Result;
use rayon::prelude::*;

use crate::cases::Measured;
use crate::cases::cpu::host::{each, measure, values};
use crate::inputs::UnitF64;

const N: usize = 1 << 25;

pub(crate) fn hydro_1d_f64() -> Result<Measured> {
    let (n, [c, r, t]) = black_box((N, [0.5, 0.25, 0.125]));
    let (y, z) = (values(n, UnitF64(1)), values(n + 12, UnitF64(2)));
    measure(n, |x| each(x, |i| c + y[i] * (r * z[i + 10] + t * z[i + 11])))
}

pub(crate) fn equation_of_state_f64() -> Result<Measured> {
    let (n, [c, r, t]) = black_box((N, [0.5, 0.25, 0.125]));
    let (y, z, u) = (values(n, UnitF64(1)), values(n, UnitF64(2)), values(n + 7, UnitF64(3)));
    measure(n, |x| {
        each(x, |k| {
            u[k] + r * (z[k] + r * y[k])
                + t * (u[k + 3]
                    + r * (u[k + 2] + r * u[k + 1])
                    + t * (u[k + 6] + c * (u[k + 5] + c * u[k + 4])))
        })
    })
}

pub(crate) fn planckian_f64() -> Result<Measured> {
    let [x, u, v] = [1, 2, 3].map(|seed| values(N, UnitF64(seed)));
    let mut y = vec![0.0; N];
    measure(N, |w: &mut [f64]| {
        (w, &mut y, &x, &u, &v).into_par_iter().for_each(|(w, y, x, u, v)| {
            *y = (u + 1.0) / (v + 1.0);
            *w = x / (y.exp() - 1.0);
        })
    })
}

pub(crate) fn integrate_predictors_f64() -> Result<Measured> {
    let (n, weights, c) = black_box((N / 4, [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7], 0.8));
    let p = values(13 * n, UnitF64(1));
    measure(n, |out| {
        each(out, |k| {
            let later: f64 = weights.iter().enumerate().map(|(j, w)| w * p[(6 + j) * n + k]).sum();
            later + c * (p[4 * n + k] + p[5 * n + k]) + p[2 * n + k]
        })
    })
}

pub(crate) fn hydro_2d_f64() -> Result<Measured> {
    let n = black_box(4000);
    let [p, s, r, m] = [1, 2, 3, 4].map(|seed| values(n * n, UnitF64(seed)));
    let mut a = vec![0.0; n * n];
    measure(n * n, |b| {
        let rows = a.par_chunks_mut(n).zip(b.par_chunks_mut(n)).enumerate();
        rows.take(n - 1).skip(1).for_each(|(k, (a, b))| {
            for j in 1..n - 1 {
                let i = k * n + j;
                a[j] = (p[i + n - 1] + s[i + n - 1] - p[i - 1] - s[i - 1]) * (r[i] + r[i - 1])
                    / (m[i - 1] + m[i + n - 1] + 1.0);
                b[j] = (p[i - 1] + s[i - 1] - p[i] - s[i]) * (r[i] + r[i - n])
                    / (m[i] + m[i - 1] + 1.0);
            }
        })
    })
}
