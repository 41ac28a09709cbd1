use serde::{Deserialize, Serialize};

/// A GPU generation, such as 80 for `sm_80`. Its PTX runs on it and on every later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Architecture(pub(crate) u32);

impl Architecture {
    pub(crate) const KNOWN: &[u32] = &[70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 120, 121];

    /// The oldest PTX version that serves it, times ten. None is below 7.8, which every driver for
    /// CUDA 12 loads: reading parameters in place needs 7.7, and users' `asm!` may need 7.8.
    pub(crate) fn ptx_version(self) -> u32 {
        match self.0 {
            ..=90 => 78,
            100 => 86,
            120 => 87,
            _ => 88,
        }
    }
}
