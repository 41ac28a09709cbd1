//! The simplest loops on the CPU device and in rayon. All are timed by the wall clock.

use anyhow::Result;
use rayon::prelude::*;
use sikl::Device;
use sikl::prelude::*;

use super::host::{time, values};
use crate::cases::matmul::Matrix;
use crate::cases::{Measured, matmul, streaming};
use crate::inputs::{Input, SignedF32, UnitF32};
use crate::timing::{SAMPLES, on_host};
use crate::verify::all_equal;

const VECTOR: usize = 1 << 24;
const MATRIX: usize = 384;

fn vector_result(us: f64, out: &Buffer<f32>) -> Result<Measured> {
    all_equal(out, |i| UnitF32(1).at(i) + UnitF32(2).at(i))?;
    Measured::new(us, 12 * VECTOR, VECTOR)
}

pub(crate) fn cpu_vadd_f32(_: Device) -> Result<Measured> {
    let q = Queue::on(Device::cpu())?;
    let [a, b, mut out] = [1, 2, 3].map(|seed| Buffer::from(values(VECTOR, UnitF32(seed))));
    vector_result(on_host(&q, SAMPLES, || streaming::vadd(&q, &a, &b, &mut out))?, &out)
}

pub(crate) fn vadd_f32_rayon() -> Result<Measured> {
    let [a, b, mut out] = [1, 2, 3].map(|seed| values(VECTOR, UnitF32(seed)));
    let us = time(|| {
        (&mut out, &a, &b).into_par_iter().for_each(|(out, a, b)| *out = a + b);
    })?;
    vector_result(us, &out.into())
}

fn matrix_result(us: f64, c: &[f32]) -> Result<Measured> {
    matmul::check(c, MATRIX)?;
    Measured::new(us, 12 * MATRIX * MATRIX, 2 * MATRIX.pow(3))
}

fn product(
    launch: fn(&Queue, &Matrix, &Matrix, &mut Matrix) -> sikl::Result<Event>,
) -> Result<Measured> {
    let q = Queue::on(Device::cpu())?;
    let matrix = |seed| Buffer::from_vec([MATRIX; 2], values(MATRIX * MATRIX, SignedF32(seed)));
    let (a, b, mut c) = (matrix(1)?, matrix(2)?, matrix(3)?);
    matrix_result(on_host(&q, SAMPLES, || launch(&q, &a, &b, &mut c))?, &c.read()?)
}

pub(crate) fn cpu_matmul_naive_f32(_: Device) -> Result<Measured> {
    product(matmul::naive)
}

pub(crate) fn cpu_matmul_tiled_f32(_: Device) -> Result<Measured> {
    product(matmul::tiled)
}

pub(crate) fn matmul_naive_f32_rayon() -> Result<Measured> {
    let n = std::hint::black_box(MATRIX);
    let [a, b, mut c] = [1, 2, 3].map(|seed| values(n * n, SignedF32(seed)));
    let us = time(|| {
        c.par_chunks_mut(n).enumerate().for_each(|(row, sums)| {
            for (col, sum) in sums.iter_mut().enumerate() {
                *sum = (0..n).fold(0.0, |sum, k| sum + a[row * n + k] * b[k * n + col]);
            }
        });
    })?;
    matrix_result(us, &c)
}
