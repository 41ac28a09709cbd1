use serde::{Deserialize, Serialize};

/// A GPU generation, such as 80 for `sm_80`. Its PTX runs on it and on every later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Architecture(pub(crate) u32);

impl Architecture {
    pub(crate) const KNOWN: &[u32] = &[70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 120, 121];

    /// The PTX version times ten: 7.8, which drivers since CUDA 11.8 load, unless it is too old.
    pub(crate) fn ptx_version(self) -> u32 {
        if self.0 <= 90 { 78 } else { 88 }
    }
}
