//! The general product on the CPU device, and in the `gemm` crate with all of its threads.

use anyhow::Result;
use sikl::prelude::*;
use sikl::{Device, Factor};

use super::host::{time, values};
use crate::cases::Measured;
use crate::inputs::{Input, SignedF32, SignedF64};
use crate::timing::{SAMPLES, on_host};
use crate::verify::{Expected, Float, all_close};

const N: usize = 2048;

fn result<T: Element + Float + Into<f64>>(us: f64, [a, b, c]: [&[T]; 3]) -> Result<Measured> {
    all_close(c, 1009, |i| {
        let terms = (0..N).map(|k| a[i / N * N + k].into() * b[k * N + i % N].into());
        Expected::sum(terms, 64.0 * T::ROUNDING)
    })?;
    Measured::new(us, 3 * size_of_val(c), 2 * N.pow(3))
}

fn product<I>(device: Device, input: fn(u32) -> I) -> Result<Measured>
where
    I: Input<Value: Factor + Float + Into<f64>>,
{
    let (q, matrix) =
        (Queue::on(device)?, |seed| Buffer::from_vec([N, N], values(N * N, input(seed))));
    let (a, b, mut c) = (matrix(1)?, matrix(2)?, matrix(3)?);
    let us = on_host(&q, SAMPLES, || sikl_algorithms::matmul(&q, &a, &b, &mut c))?;
    result(us, [&a.read()?, &b.read()?, &c.read()?])
}

fn product_in_gemm<I>(input: fn(u32) -> I) -> Result<Measured>
where
    I: Input<Value: Float + From<u8> + Into<f64>>,
{
    let [a, b, mut c] = [1, 2, 3].map(|seed| values(N * N, input(seed)));
    let (pitch, threads) = (N as isize, gemm::Parallelism::Rayon(0));
    // SAFETY: each pointer is to a whole matrix of `f32` or `f64`, with dense rows.
    #[rustfmt::skip]
    let us = time(|| unsafe {
        gemm::gemm(
            N, N, N, c.as_mut_ptr(), 1, pitch, false, a.as_ptr(), 1, pitch, b.as_ptr(), 1, pitch,
            0.into(), 1.into(), false, false, false, threads,
        );
    })?;
    result(us, [&a, &b, &c])
}

pub(super) fn product_f32(device: Device) -> Result<Measured> {
    product(device, SignedF32)
}

pub(super) fn product_f32_gemm() -> Result<Measured> {
    product_in_gemm(SignedF32)
}

pub(super) fn product_f64(device: Device) -> Result<Measured> {
    product(device, SignedF64)
}

pub(super) fn product_f64_gemm() -> Result<Measured> {
    product_in_gemm(SignedF64)
}
