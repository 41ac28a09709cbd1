//! Streams and memory that another library made.

use std::any::Any;
use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Arc;

use super::driver::types::{
    CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CUcontext,
};
use super::driver::{Handle, call};
use super::{Gpu, Stream};
use crate::Result;
use crate::error::require;

/// The default stream of the current context, which a null handle also names.
pub(crate) const LEGACY_STREAM: usize = 1;
/// It names another stream on each thread.
pub(crate) const PER_THREAD_STREAM: usize = 2;

impl Stream {
    /// # Safety
    /// `handle` is a stream, or null, for as long as the result is used. `owner` lives as long.
    pub(crate) unsafe fn adopt(
        gpu: &'static Gpu,
        handle: *mut c_void,
        owner: Arc<dyn Any + Send + Sync>,
    ) -> Stream {
        let handle = if handle.is_null() { without_provenance_mut(LEGACY_STREAM) } else { handle };
        Stream { gpu, handle: Handle(handle.cast()), owner: Some(owner) }
    }

    /// A stream that keeps this one's order on any thread, as a queue needs. The default stream does
    /// so for each thread's own.
    pub(crate) fn for_any_thread(mut self) -> Stream {
        if self.handle.0.addr() == PER_THREAD_STREAM {
            self.handle = Handle(without_provenance_mut(LEGACY_STREAM));
        }
        self
    }

    /// Refuses an adopted stream of another context.
    pub(crate) fn check_context(&self) -> Result<()> {
        self.gpu.bind()?;
        let mut context = null_mut();
        // SAFETY: the stream and the output are live.
        unsafe { call!(cuStreamGetCtx(self.handle.0, &raw mut context)) }?;
        let device = self.gpu.device;
        require!(
            context == self.gpu.context.0,
            "the stream is not in the primary context of {device:?}"
        );
        Ok(())
    }

    #[inline]
    pub(crate) fn is_adopted(&self) -> bool {
        self.owner.is_some()
    }

    /// What keeps an adopted stream alive, if it is a `T`.
    #[cfg(feature = "cudarc")]
    pub(crate) fn owner<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.owner.clone()?.downcast().ok()
    }

    /// Unlike its handle, no later stream has it. The stream is not being captured, and its GPU is bound.
    #[cfg(feature = "python")]
    pub(crate) fn id(&self) -> Result<u64> {
        let mut id = 0;
        // SAFETY: the stream and the output are live.
        unsafe { call!(cuStreamGetId(self.handle.0, &raw mut id)) }?;
        Ok(id)
    }

    /// The GPU of a stream that is not a default one.
    ///
    /// # Safety
    /// `handle` is a stream.
    #[cfg(feature = "cust")]
    pub(crate) unsafe fn device_of(handle: *mut c_void) -> Result<crate::Device> {
        // This starts the driver for Sikl's own calls.
        crate::Device::gpu(0)?;
        let handle: super::driver::types::CUstream = handle.cast();
        let (mut context, mut card) = (null_mut(), 0);
        // SAFETY: the stream is live and so is its context, which is current only meanwhile.
        unsafe {
            call!(cuStreamGetCtx(handle, &raw mut context))?;
            call!(cuCtxPushCurrent_v2(context))?;
            let asked = call!(cuCtxGetDevice(&raw mut card));
            call!(cuCtxPopCurrent_v2(&raw mut context)).and(asked)?;
        }
        crate::Device::gpu(card as usize)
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

    /// Waits for all of its streams, those of other libraries too.
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.bind()?;
        // SAFETY: the call has no condition.
        Ok(unsafe { call!(cuCtxSynchronize()) }?)
    }
}

/// Gives the thread its context back when it is dropped. To the CUDA runtime, that is the current device.
#[cfg(feature = "python")]
pub(crate) struct KeptContext(CUcontext);

#[cfg(feature = "python")]
impl Gpu {
    /// As [`Gpu::bind`], for as long as the result lives.
    #[inline]
    pub(crate) fn bind_for_now(&self) -> Result<KeptContext> {
        let mut earlier = null_mut();
        // SAFETY: the output is live. If the query fails, so does the next call.
        unsafe { super::driver::functions::cuCtxGetCurrent(&raw mut earlier) };
        if earlier == self.context.0 {
            return Ok(KeptContext(null_mut()));
        }
        self.bind().map(|()| KeptContext(earlier))
    }
}

#[cfg(feature = "python")]
impl Drop for KeptContext {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the context was current on this thread. If it is lost, its owner finds that out.
            unsafe { super::driver::functions::cuCtxSetCurrent(self.0) };
        }
    }
}
