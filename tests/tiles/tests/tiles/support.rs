//! Random matrices in any layout, and their products in `f64`.

use anyhow::Result;
use half::{bf16, f16};
use sikl::{Buffer, Factor, Strided};

pub(crate) trait Number: Factor {
    /// Half the distance from 1 to the next number.
    const ROUNDING: f64;

    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
}

macro_rules! numbers {
    ($($number:ty: $bits:expr, $of:expr;)*) => {$(
        impl Number for $number {
            const ROUNDING: f64 = if $bits == 0 { 0.0 } else { 1.0 / (1u64 << $bits) as f64 };

            fn of(value: f64) -> Self {
                $of(value)
            }

            fn wide(self) -> f64 {
                self.into()
            }
        }
    )*};
}

numbers! {
    f16: 11, f16::from_f64;
    bf16: 8, bf16::from_f64;
    f32: 24, |value| value as f32;
    f64: 53, |value| value;
    i8: 0, |value| (value * 128.0) as i8;
    i32: 0, |value| (value * 128.0) as i32;
}

/// Numbers between -1 and 1, or any `i8`s.
pub(crate) fn random<T: Number, const D: usize>(
    shape: [usize; D],
    seed: u64,
) -> Result<Buffer<T, D>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let len = shape.iter().product();
    Ok(Buffer::from_vec(shape, (0..len).map(|_| T::of(2.0 * random.f64() - 1.0)).collect())?)
}

pub(crate) fn wide<T: Number, const D: usize>(buffer: &Buffer<T, D>) -> Result<Vec<f64>> {
    Ok(buffer.to_vec()?.into_iter().map(T::wide).collect())
}

/// How a matrix lies in a larger buffer, whose other elements must not matter.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Layout {
    Rows,
    Columns,
    /// Rows that start anywhere.
    Unaligned,
    /// Neither is dense.
    Spread,
}

impl Layout {
    pub(crate) fn offset_and_strides(self, [rows, columns]: [usize; 2]) -> (usize, [usize; 2]) {
        match self {
            Layout::Rows => (16, [columns.next_multiple_of(16) + 16, 1]),
            Layout::Columns => (0, [1, rows.next_multiple_of(16) + 16]),
            Layout::Unaligned => (1, [columns + 3, 1]),
            Layout::Spread => (0, [2, 2 * rows + 1]),
        }
    }

    pub(crate) fn room<T: Number>([rows, columns]: [usize; 2], seed: u64) -> Result<Buffer<T>> {
        random([2 * (rows + 32) * (columns + 32)], seed)
    }

    pub(crate) fn view<T: Number>(
        self,
        room: &Buffer<T>,
        shape: [usize; 2],
    ) -> Result<Strided<'_, T, 2>> {
        let (offset, strides) = self.offset_and_strides(shape);
        Ok(room.strided(offset, shape, strides)?)
    }
}

/// A right value, and how far rounding may take a result from it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Expected {
    pub(crate) value: f64,
    pub(crate) error: f64,
}

/// The product of row-major matrices, whose terms are added in `S`. A tensor core may cut where
/// others round, so each addition is allowed twice the usual.
pub(crate) fn product<S: Number>(a: &[f64], b: &[f64], [m, n, k]: [usize; 3]) -> Vec<Expected> {
    let element = |at: usize| {
        let (mut value, mut size) = (0.0, 0.0);
        for l in 0..k {
            let term = a[at / n * k + l] * b[l * n + at % n];
            (value, size) = (value + term, size + term.abs());
        }
        Expected { value, error: 2.0 * (k + 1) as f64 * S::ROUNDING * size }
    };
    (0..m * n).map(element).collect()
}

pub(crate) fn cut_to_tf32(values: Vec<f64>) -> Vec<f64> {
    values.into_iter().map(|it| f32::from_bits((it as f32).to_bits() >> 13 << 13).into()).collect()
}

#[track_caller]
pub(crate) fn assert_close(found: &[f64], expected: &[Expected], case: impl std::fmt::Debug) {
    assert_eq!(found.len(), expected.len());
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        let is_close = (found - expected.value).abs() <= expected.error;
        assert!(is_close, "element {at} of {case:?} is {found}, not {expected:?}");
    }
}
