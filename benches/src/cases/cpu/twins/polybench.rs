//! The twins of [`natural::polybench`](crate::cases::natural::polybench), and of the column sums.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use rayon::prelude::*;

use crate::cases::Measured;
use crate::cases::cpu::host::{each, each_2d, each_row, measure, time, values};
use crate::inputs::{UnitF32, UnitF64};

pub(crate) fn gemm_f64() -> Result<Measured> {
    let ([m, n, depth], [alpha, beta]) = black_box(([1000, 1100, 1200], [1.5, 1.2]));
    let (a, b) = (values(m * depth, UnitF64(1)), values(depth * n, UnitF64(2)));
    let c = values(m * n, UnitF64(3));
    measure(m * n, |out| {
        each_2d(out, n, |i, j| {
            let mut dot = 0.0;
            for k in 0..depth {
                dot += a[i * depth + k] * b[k * n + j];
            }
            alpha * dot + beta * c[i * n + j]
        })
    })
}

pub(crate) fn gesummv_f32() -> Result<Measured> {
    let (rows, n, [alpha, beta]) = black_box((65536, 1024, [1.5f32, 1.2]));
    let (a, b) = (values(rows * n, UnitF32(1)), values(rows * n, UnitF32(2)));
    let x = values(n, UnitF32(3));
    measure(rows, |y| {
        each(y, |i| {
            let (mut first, mut second) = (0.0, 0.0);
            for ((a, b), x) in a[i * n..][..n].iter().zip(&b[i * n..][..n]).zip(&x) {
                first += a * x;
                second += b * x;
            }
            alpha * first + beta * second
        })
    })
}

pub(crate) fn trmm_f32() -> Result<Measured> {
    let (m, n, alpha) = black_box((1500, 1800, 1.5));
    let (a, b) = (values(m * m, UnitF32(1)), values(m * n, UnitF32(2)));
    measure(m * n, |out| {
        each_2d(out, n, |i, j| {
            let mut sum = b[i * n + j];
            for k in i + 1..m {
                sum += a[k * m + i] * b[k * n + j];
            }
            alpha * sum
        })
    })
}

pub(crate) fn floyd_warshall_f32() -> Result<Measured> {
    let (n, k) = black_box((8000, 1234));
    let paths = values(n * n, UnitF32(1));
    measure(n * n, |out| {
        each_2d(out, n, |i, j| paths[i * n + j].min(paths[i * n + k] + paths[k * n + j]))
    })
}

pub(crate) fn row_distances_f32() -> Result<Measured> {
    let (n, features) = black_box((2048, 64));
    let a = values(n * features, UnitF32(1));
    let row = |i: usize| &a[i * features..][..features];
    measure::<f32>(n * n, |out| {
        each_2d(out, n, |i, j| row(i).iter().zip(row(j)).map(|(x, y)| (x - y) * (x - y)).sum())
    })
}

/// Safe Rust shares out the columns of a matrix only as atomics, which cost nothing when relaxed.
pub(crate) fn column_solves_f64() -> Result<Measured> {
    let (n, lines, [side, centre]) = black_box((128, 1 << 17, [-1.0, 2.5]));
    let right = values(n * lines, UnitF64(1));
    let [c, x] = [(); 2].map(|()| (0..n * lines).map(|_| AtomicU64::new(0)).collect::<Vec<_>>());
    let get = |cell: &AtomicU64| f64::from_bits(cell.load(Relaxed));
    let set = |cell: &AtomicU64, value: f64| cell.store(value.to_bits(), Relaxed);
    let us = time(|| {
        (0..lines).into_par_iter().for_each(|j| {
            let (mut factor, mut value) = (0.0, 0.0);
            for k in 0..n {
                let pivot = 1.0 / (centre - side * factor);
                (factor, value) = (side * pivot, (right[k * lines + j] - side * value) * pivot);
                set(&c[k * lines + j], factor);
                set(&x[k * lines + j], value);
            }
            for k in (0..n - 1).rev() {
                value = get(&x[k * lines + j]) - get(&c[k * lines + j]) * value;
                set(&x[k * lines + j], value);
            }
        })
    })?;
    Measured::with_output(us, 0, &x.iter().map(get).collect::<Vec<_>>().into())
}

pub(crate) fn row_filters_f32() -> Result<Measured> {
    let (lines, n, decay) = black_box((1 << 16, 256, 0.75));
    let image = values(lines * n, UnitF32(1));
    measure(lines * n, |out| {
        each_row(out, n, |i, row| {
            let (input, mut carried) = (&image[i * n..][..n], 0.0);
            for k in 0..n {
                carried = input[k] + decay * carried;
                row[k] = carried;
            }
            for k in (0..n - 1).rev() {
                carried = row[k] + decay * carried;
                row[k] = carried;
            }
        })
    })
}

pub(crate) fn column_sums_f32() -> Result<Measured> {
    let (h, w) = black_box((2000, 65536));
    let a = values(h * w, UnitF32(1));
    measure::<f32>(w, |out| each(out, |x| (0..h).map(|y| a[y * w + x]).sum()))
}
