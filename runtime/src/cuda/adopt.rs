//! Streams and memory that another library made.

use std::any::Any;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use super::driver::types::{
    CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CUcontext, CUstream,
};
use super::driver::{Handle, call};
use super::{Gpu, Stream};
use crate::error::{error, require};
use crate::{Device, Result};

impl Stream {
    /// # Safety
    /// The driver has started, and `handle` is a stream for as long as `owner` lives.
    pub(crate) unsafe fn adopt(
        handle: CUstream,
        owner: Arc<dyn Any + Send + Sync>,
    ) -> Result<Self> {
        let (mut context, mut card) = (null_mut(), 0);
        // SAFETY: the stream is live and so is its context, which is current only meanwhile.
        unsafe {
            call!(cuStreamGetCtx(handle, &raw mut context))?;
            call!(cuCtxPushCurrent_v2(context))?;
            let asked = call!(cuCtxGetDevice(&raw mut card));
            call!(cuCtxPopCurrent_v2(&raw mut context)).and(asked)?;
        }
        let device = Device::gpu(card as usize)?;
        let gpu = device.open()?.ok_or_else(|| error!(NoDevice, "{device:?} is not a GPU"))?;
        require!(
            gpu.context.0 == context,
            "the stream is not in the primary context of {device:?}, which `Context::new` gives"
        );
        Ok(Stream { gpu, handle: Handle(handle), owner: Some(owner) })
    }
}

impl Gpu {
    /// Whether `address` is in this GPU's memory, and in no other context than ours.
    pub(crate) fn owns(&self, address: u64) -> Result<bool> {
        self.bind()?;
        let (mut context, mut card): (CUcontext, _) = (null_mut(), -1);
        let mut attributes = [CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL];
        let mut values = [(&raw mut context).cast::<c_void>(), (&raw mut card).cast()];
        // SAFETY: each attribute has a live value of its type.
        unsafe {
            call!(cuPointerGetAttributes(2, attributes.as_mut_ptr(), values.as_mut_ptr(), address))
        }?;
        // Memory from a pool has no context.
        Ok(card == self.handle && (context.is_null() || context == self.context.0))
    }
}
