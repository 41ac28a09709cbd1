use std::sync::OnceLock;

use parking_lot::Mutex;

use super::clock::Clock;
use super::driver::functions::cuCtxGetCurrent;
use super::driver::types::{CUctx_st, CUdevice};
use super::driver::{Handle, call};
use super::memory::FreedBlocks;
use super::merge::Mergers;
use super::peers::Peers;
use super::plan::Kernels;
use super::staging::Lane;
use super::stream::Spares;
use super::targets::Refusals;
use super::{Builtins, FaultSlots};
use crate::{Device, Result};

/// An open GPU: its primary context, and what is kept for reuse there. It is never closed.
pub(crate) struct Gpu {
    pub(crate) device: Device,
    pub(super) handle: CUdevice,
    /// Such as 90 for `sm_90`.
    pub(super) architecture: u32,
    pub(super) context: Handle<CUctx_st>,
    pub(super) kernels: Kernels,
    pub(super) refusals: Refusals,
    pub(super) clock: Clock,
    pub(super) freed: Mutex<FreedBlocks>,
    pub(super) mergers: Mergers,
    pub(super) peers: Peers,
    pub(super) spares: Spares,
    pub(super) spare_slots: Mutex<Vec<FaultSlots>>,
    pub(super) spare_lanes: Mutex<Vec<Lane>>,
    pub(super) builtins: OnceLock<Option<Builtins>>,
}

impl Gpu {
    pub(super) fn open(device: Device, handle: CUdevice, architecture: u32) -> Result<Gpu> {
        let mut context = Handle::null();
        // SAFETY: the pointer is to a live handle.
        unsafe { call!(cuDevicePrimaryCtxRetain(&raw mut context.0, handle)) }?;
        // Exit handlers run last to first, so this one runs while the driver is still up.
        crate::exit::install_handler();
        Ok(Gpu {
            device,
            handle,
            architecture,
            context,
            kernels: Kernels::default(),
            refusals: Refusals::default(),
            clock: Clock::default(),
            freed: Mutex::default(),
            mergers: Mergers::default(),
            peers: Peers::default(),
            spares: Spares::default(),
            spare_slots: Mutex::default(),
            spare_lanes: Mutex::default(),
            builtins: OnceLock::new(),
        })
    }

    /// Makes this GPU's context the calling thread's. Other libraries may have changed it.
    #[inline]
    pub(crate) fn bind(&self) -> Result<()> {
        let mut current = std::ptr::null_mut();
        // SAFETY: the pointer is to a live handle, and the context is never released. The query
        // precedes every other call, so it stays out of the log; if it fails, so does the next.
        unsafe {
            cuCtxGetCurrent(&raw mut current);
            if current != self.context.0 {
                call!(cuCtxSetCurrent(self.context.0))?;
            }
        }
        Ok(())
    }

    pub(crate) fn free_memory(&self) -> Result<usize> {
        self.bind()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: both pointers are to live integers.
        unsafe { call!(cuMemGetInfo_v2(&raw mut free, &raw mut total)) }?;
        Ok(free)
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Gpu) -> bool {
        std::ptr::eq(self, other)
    }
}
