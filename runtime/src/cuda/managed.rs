//! Hints about managed memory. They move pages and change no value, so any range is safe to give.

use super::driver::call;
use super::driver::types::*;
use super::{Gpu, Stream};
use crate::Result;
use crate::usm::Advice;

/// CUDA's `CU_DEVICE_CPU`.
const HOST: CUdevice = -1;

impl Stream {
    pub(crate) fn prefetch(&self, address: u64, bytes: usize) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: the stream is live, and the driver checks the range.
        Ok(unsafe { call!(cuMemPrefetchAsync(address, bytes, self.gpu.handle, self.handle.0)) }?)
    }
}

impl Gpu {
    pub(crate) fn advise(&self, address: u64, bytes: usize, advice: Advice) -> Result<()> {
        let hints: &[_] = match advice {
            Advice::ReadMostly => &[(CU_MEM_ADVISE_SET_READ_MOSTLY, self.handle)],
            Advice::PreferDevice => &[(CU_MEM_ADVISE_SET_PREFERRED_LOCATION, self.handle)],
            Advice::PreferHost => &[(CU_MEM_ADVISE_SET_PREFERRED_LOCATION, HOST)],
            Advice::AccessedByDevice => &[(CU_MEM_ADVISE_SET_ACCESSED_BY, self.handle)],
            Advice::Reset => &[
                (CU_MEM_ADVISE_UNSET_READ_MOSTLY, self.handle),
                (CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, self.handle),
                (CU_MEM_ADVISE_UNSET_ACCESSED_BY, self.handle),
            ],
        };
        self.bind()?;
        for &(hint, device) in hints {
            // SAFETY: the driver checks the range.
            unsafe { call!(cuMemAdvise(address, bytes, hint, device)) }?;
        }
        Ok(())
    }
}
