use std::fmt;

use serde::{Deserialize, Serialize};

/// What PTX is written for, such as `sm_80` or `sm_90a`. They are ordered as a card prefers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Architecture {
    /// The GPU's generation, such as 90 for both `sm_90` and `sm_90a`.
    pub number: u32,
    /// Whether it has the instructions that later generations lack, and so runs on this one alone.
    pub is_specific: bool,
}

impl Architecture {
    /// The oldest with the tensor cores that tiles use.
    pub const SM_80: Self = Self::plain(80);
    /// The oldest with clusters and a copy engine.
    pub const SM_90: Self = Self::plain(90);
    /// The one with `wgmma`.
    pub const SM_90A: Self = Self { number: 90, is_specific: true };
    /// The generations that kernels can be built for.
    pub const NUMBERS: &[u32] = &[70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 120, 121];

    /// The one that later generations run too.
    pub const fn plain(number: u32) -> Self {
        Self { number, is_specific: false }
    }

    /// All that kernels can be built for.
    pub fn known() -> impl Iterator<Item = Self> {
        let both = |&number| [false, true].map(|is_specific| Self { number, is_specific });
        Self::NUMBERS.iter().flat_map(both).filter(|it| !it.is_specific || *it >= Self::SM_90A)
    }

    /// Whether a card of the generation `card` runs its PTX.
    pub fn runs_on(self, card: u32) -> bool {
        if self.is_specific { card == self.number } else { card >= self.number }
    }

    /// The oldest PTX version that serves it, times ten. None is below 7.8: reading parameters in
    /// place needs 7.7, and users' `asm!` may need 7.8. Every driver for CUDA 12 loads 8.0, which
    /// brings `wgmma` and bulk copies.
    pub fn ptx_version(self) -> u32 {
        match self.number {
            ..90 => 78,
            90 => 80,
            100 => 86,
            120 => 87,
            _ => 88,
        }
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.number, if self.is_specific { "a" } else { "" })
    }
}
