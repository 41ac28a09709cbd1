//! One card's direct access to another's memory.
//!
//! It is turned on only for the pairs that need it, since it slows every later allocation.

use std::ffi::c_int;

use parking_lot::Mutex;

use super::Gpu;
use super::driver::call;
use super::driver::types::{CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, CUdevice};
use crate::{Device, Result};

/// The cards that a GPU has tried to reach, and whether it can.
#[derive(Default)]
pub(super) struct Peers(Mutex<Vec<(CUdevice, bool)>>);

impl Gpu {
    /// Whether this GPU reaches the device memory of `other`, which it does from now on if it can.
    /// A refusal is no error, since the driver then copies through the host.
    pub(crate) fn reach(&self, other: &Gpu) -> bool {
        let mut tried = self.peers.0.lock();
        if let Some(&(_, reaches)) = tried.iter().find(|(card, _)| *card == other.handle) {
            return reaches;
        }
        let reaches = self == other || self.enable_access(other).unwrap_or(false);
        tried.push((other.handle, reaches));
        reaches
    }

    #[cold]
    fn enable_access(&self, other: &Gpu) -> Result<bool> {
        let mut is_possible: c_int = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { call!(cuDeviceCanAccessPeer(&raw mut is_possible, self.handle, other.handle)) }?;
        if is_possible == 0 {
            return Ok(false);
        }
        self.bind()?;
        // SAFETY: the context is never released.
        match unsafe { call!(cuCtxEnablePeerAccess(other.context.0, 0)) } {
            // NCCL and MPI share the primary contexts, and may have done it first.
            Err(error) if error.code != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => Err(error.into()),
            _ => Ok(true),
        }
    }
}

impl Device {
    /// Whether this device's kernels can use a [`DeviceArray`](crate::usm::DeviceArray) of `owner`
    /// in place. That holds for the device itself, and for a GPU to which the driver gives it peer
    /// access. Asking opens both GPUs and turns that access on.
    pub fn can_access(&self, owner: Device) -> Result<bool> {
        if *self == owner {
            return Ok(true);
        }
        let Some(gpu) = self.open()? else { return Ok(false) };
        Ok(owner.open()?.is_some_and(|other| gpu.reach(other)))
    }
}
