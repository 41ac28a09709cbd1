//! What the two sides compare of an output that the host does not check in full.

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use crate::inputs::hash;

const SAMPLES: usize = 256;

/// An element of an output.
pub(crate) trait Output: sikl::Element + Into<f64> {
    /// How far the sides may differ, as a share of the largest sample. They round in other orders.
    const TOLERANCE: f64;
}

impl Output for u8 {
    const TOLERANCE: f64 = 0.0;
}

impl Output for f64 {
    const TOLERANCE: f64 = 1e-10;
}

impl Output for f32 {
    const TOLERANCE: f64 = 1e-4;
}

impl Output for f16 {
    const TOLERANCE: f64 = 2e-3;
}

impl Output for bf16 {
    const TOLERANCE: f64 = 1e-2;
}

/// The mean size of all elements, which any NaN spoils, and then some elements from all over.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Digest {
    digest: Vec<f64>,
    tolerance: f64,
}

impl Digest {
    pub(crate) fn of<T: Output>(out: &[T]) -> Self {
        let mean = out.iter().map(|&value| value.into().abs()).sum::<f64>() / out.len() as f64;
        let samples = (0..SAMPLES).map(|k| out[hash(k, 0) as usize % out.len()].into());
        Digest { digest: [mean].into_iter().chain(samples).collect(), tolerance: T::TOLERANCE }
    }

    /// For an output that is computed with less precision than its type has.
    pub(crate) fn with_tolerance(self, tolerance: f64) -> Self {
        Digest { tolerance, ..self }
    }

    pub(crate) fn agrees_with(&self, baseline: &Digest) -> bool {
        let largest = baseline.digest.iter().fold(0.0, |largest, value| value.abs().max(largest));
        let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= self.tolerance * largest;
        self.digest.len() == baseline.digest.len()
            && self.digest.iter().zip(&baseline.digest).all(is_close)
    }
}
