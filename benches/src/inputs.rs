//! The baseline's inputs: pure functions of a seed and an index, with the same bits everywhere.

use anyhow::Result;
use half::{bf16, f16};
use sikl::BufferShape;
use sikl::prelude::*;

/// An input array, as a function of the index.
pub(crate) trait Input: Element {
    type Value: Element + Default;

    fn at(self, index: usize) -> Self::Value;
}

/// Output number `seed * 2^32 + index + 1` of SplitMix64.
pub(crate) fn hash(index: usize, seed: u32) -> u64 {
    let mut z = ((u64::from(seed) << 32) + index as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

macro_rules! inputs {
    ($($(#[$doc:meta])* $name:ident: $value:ty = |$bits:ident| $make:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(crate) struct $name(pub(crate) u32);

        impl Input for $name {
            type Value = $value;

            fn at(self, index: usize) -> $value {
                let $bits = hash(index, self.0);
                $make
            }
        }
    )*};
}

inputs! {
    RandomU8: u8 = |bits| (bits >> 56) as u8;
    RandomU32: u32 = |bits| (bits >> 32) as u32;
    /// Uniform in (0, 1].
    UnitF32: f32 = |bits| ((bits >> 40) + 1) as f32 / (1u32 << 24) as f32;
    /// Uniform in (0, 1].
    UnitF64: f64 = |bits| ((bits >> 11) + 1) as f64 / (1u64 << 53) as f64;
    /// Uniform over the odd multiples of 2^-24 in (-1, 1).
    SignedF32: f32 = |bits| (2 * (bits >> 40) as i32 + 1 - (1 << 24)) as f32 / (1u32 << 24) as f32;
    /// Uniform over the odd multiples of 2^-53 in (-1, 1).
    SignedF64: f64 = |bits| (2 * (bits >> 11) as i64 + 1 - (1 << 53)) as f64 / (1u64 << 53) as f64;
    /// Uniform over the odd multiples of 2^-11 in (-1, 1).
    SignedF16: f16 = |bits| f16::from_f32((2 * (bits >> 53) as i32 + 1 - 2048) as f32 / 2048.0);
    /// Uniform over the odd multiples of 2^-8 in (-1, 1).
    SignedBf16: bf16 = |bits| bf16::from_f32((2 * (bits >> 56) as i32 + 1 - 256) as f32 / 256.0);
}

/// Uniform in `[low, low + width]`.
#[derive(Clone, Copy)]
pub(crate) struct RangeF32 {
    pub(crate) seed: u32,
    pub(crate) low: f32,
    pub(crate) width: f32,
}

impl Input for RangeF32 {
    type Value = f32;

    fn at(self, index: usize) -> f32 {
        UnitF32(self.seed).at(index).mul_add(self.width, self.low)
    }
}

/// A buffer whose element at linear position `i` is `input.at(i)`.
#[kernel]
pub(crate) fn generate<I: Input, const D: usize>(
    q: &Queue,
    shape: impl BufferShape<D>,
    input: I,
) -> Result<Buffer<I::Value, D>> {
    let mut buffer = Buffer::filled(shape, I::Value::default())?;
    let len = buffer.len();
    let mut flat = buffer.reshape_mut(len)?;
    q.parallel_for(len, |i| flat[i] = input.at(i[0]))?;
    drop(flat);
    Ok(buffer)
}
