//! Compares a device's output with references on the host, with the baseline's tolerances.

use std::fmt::Debug;

use anyhow::{Result, bail};
use half::{bf16, f16};
use rayon::prelude::*;
use sikl::prelude::*;

pub(crate) trait Float {
    const NAN: Self;
    /// The most that rounding to this type changes a number, as a share of it.
    const ROUNDING: f64;
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Float for $float {
            const NAN: Self = <$float>::NAN;
            const ROUNDING: f64 = 1.0 / (1u64 << <$float>::MANTISSA_DIGITS) as f64;
        }
    )*};
}

floats!(bf16, f16, f32, f64);

pub(crate) struct Expected {
    pub(crate) value: f64,
    pub(crate) tolerance: f64,
}

impl Expected {
    pub(crate) fn relative(value: f64, tolerance: f64) -> Self {
        Expected { value, tolerance: tolerance * value.abs() }
    }

    pub(crate) fn rounded_to<T: Float>(self) -> Self {
        let Expected { value, tolerance } = self;
        Expected { value, tolerance: tolerance + T::ROUNDING * (value.abs() + tolerance) }
    }

    /// A sum, whose rounding error scales with its terms' magnitudes. Its own is compensated.
    pub(crate) fn sum(terms: impl IntoIterator<Item = f64>, tolerance: f64) -> Self {
        let (mut value, mut lost, mut magnitude) = (0.0f64, 0.0, 0.0);
        for term in terms {
            let next = value + term;
            lost += if value.abs() >= term.abs() {
                (value - next) + term
            } else {
                (term - next) + value
            };
            (value, magnitude) = (next, magnitude + term.abs());
        }
        Expected { value: value + lost, tolerance: tolerance * magnitude }
    }
}

pub(crate) fn all_equal<T: Element + PartialEq + Debug, const D: usize>(
    out: &Buffer<T, D>,
    reference: impl Fn(usize) -> T + Sync,
) -> Result<()> {
    let out: &[T] = &out.read()?;
    match (0..out.len()).into_par_iter().find_first(|&i| out[i] != reference(i)) {
        Some(i) => bail!("element {i} is {:?}, expected {:?}", out[i], reference(i)),
        None => Ok(()),
    }
}

/// Checks every `stride`th element and the last. NaN is never close.
pub(crate) fn all_close<T: Element + Into<f64>>(
    out: &[T],
    stride: usize,
    reference: impl Fn(usize) -> Expected + Sync,
) -> Result<()> {
    let is_close = |i: usize| {
        let Expected { value, tolerance } = reference(i);
        (out[i].into() - value).abs() <= tolerance
    };
    match (0..out.len())
        .into_par_iter()
        .step_by(stride)
        .chain([out.len() - 1])
        .find_first(|&i| !is_close(i))
    {
        Some(i) => bail!("element {i} is {}, expected {}", out[i].into(), reference(i).value),
        None => Ok(()),
    }
}
