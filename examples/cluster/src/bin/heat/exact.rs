//! The answer without stepping. The plate starts as a sum of sine waves, and a step of the scheme
//! only multiplies each wave by a number that its frequencies give.

use std::f64::consts::PI;

use crate::RATE;

/// Each wave's first height, and its half-periods down and across the plate.
const WAVES: [(f64, usize, usize); 4] = [(0.6, 1, 1), (0.25, 3, 2), (0.2, 2, 5), (0.3, 9, 7)];

pub(crate) struct Exact {
    side: usize,
    /// Each wave's height, and its value at each row and at each column.
    waves: [(f64, Vec<f64>, Vec<f64>); 4],
}

impl Exact {
    pub(crate) fn after(steps: usize, side: usize) -> Exact {
        let angle = |frequency: usize| PI * frequency as f64 / (side + 1) as f64;
        let wave = |frequency| (1..=side).map(|k| (angle(frequency) * k as f64).sin()).collect();
        let waves = WAVES.map(|(height, down, across)| {
            let factor = 1.0 - RATE * (4.0 - 2.0 * angle(down).cos() - 2.0 * angle(across).cos());
            (height * factor.powf(steps as f64), wave(down), wave(across))
        });
        Exact { side, waves }
    }

    pub(crate) fn at(&self, y: usize, x: usize) -> f64 {
        self.waves.iter().map(|(height, down, across)| height * down[y] * across[x]).sum()
    }

    /// The largest difference at any point, or NaN if there is one.
    pub(crate) fn distance_to(&self, plate: &[f64]) -> f64 {
        let difference = |k: usize| (plate[k] - self.at(k / self.side, k % self.side)).abs();
        (0..self.side * self.side).map(difference).max_by(f64::total_cmp).unwrap_or(0.0)
    }
}
