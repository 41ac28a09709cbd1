//! Causal attention, beside `benches/pytorch/attention.py`.

use anyhow::Result;
use half::bf16;
use sikl::Device;
use sikl::prelude::*;
use sikl_algorithms::Attention;

use crate::cases::Measured;
use crate::digest::Digest;
use crate::inputs::{Input, SignedBf16, generate};
use crate::timing::{on_device, timed_queue};
use crate::verify::{Expected, Float, all_close};

const LENGTH: usize = 4096;
const WIDTH: usize = 128;
const SHAPE: [usize; 4] = [4, 32, LENGTH, WIDTH];
/// Gives the scores a deviation near 1. With the usual scale, these inputs' weights hardly differ.
const SCALE: f32 = 0.25;

const QUERIES: SignedBf16 = SignedBf16(1);
const KEYS: SignedBf16 = SignedBf16(2);
const VALUES: SignedBf16 = SignedBf16(3);

pub(crate) fn attention_bf16(device: Device) -> Result<Measured> {
    let q = timed_queue(device)?;
    let (queries, keys) = (generate(&q, SHAPE, QUERIES)?, generate(&q, SHAPE, KEYS)?);
    let (values, mut out) = (generate(&q, SHAPE, VALUES)?, Buffer::filled(SHAPE, bf16::NAN)?);
    let attention = Attention::new(&queries, &keys, &values).scale(SCALE).causal();
    let us = on_device(|| attention.run(&q, &mut out))?;
    let out: &[bf16] = &out.read()?;
    all_close(out, 50021, expected)?;
    // Two products, each with half of its terms masked.
    let measured = Measured::new(us, 4 * size_of_val(out), 2 * LENGTH * out.len())?;
    Ok(Measured { digest: Digest::of(out), ..measured })
}

/// The weights and the result are each rounded to `bf16`, beside which errors in `f32` vanish.
fn expected(i: usize) -> Expected {
    let at = |input: SignedBf16, row: usize, column| f64::from(input.at(row * WIDTH + column));
    let (row, column) = (i / WIDTH, i % WIDTH);
    let query: [f64; WIDTH] = std::array::from_fn(|d| at(QUERIES, row, d));
    let score = |key| (0..WIDTH).map(|d| query[d] * at(KEYS, key, d)).sum::<f64>();
    let seen = row - row % LENGTH..=row;
    let weights: Vec<_> = seen.clone().map(|key| (f64::from(SCALE) * score(key)).exp()).collect();
    let total: f64 = weights.iter().sum();
    let terms = seen.zip(weights).map(|(key, weight)| weight / total * at(VALUES, key, column));
    Expected::sum(terms, bf16::ROUNDING).rounded_to::<bf16>()
}
