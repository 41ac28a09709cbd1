//! Living beside another library's capture of a stream in a CUDA graph.
//!
//! While one lasts, the driver by default turns an allocation or a query on any thread into an
//! error that spoils the graph. So does a wait for the captured stream.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Stream;
use super::adopt::LEGACY_STREAM;
use super::driver::functions::{cuStreamIsCapturing, cuThreadExchangeStreamCaptureMode};
use super::driver::types::{
    CU_STREAM_CAPTURE_MODE_RELAXED, CU_STREAM_CAPTURE_STATUS_NONE, CUDA_SUCCESS,
    CUstreamCaptureMode,
};

#[cfg(feature = "python")]
mod joining;
#[cfg(feature = "python")]
pub(crate) use joining::{Capture, GraphLife};

/// The captures that Sikl is adding commands to.
static JOINED: AtomicUsize = AtomicUsize::new(0);

/// Whether a wait for a whole GPU would spoil a capture that Sikl knows of.
pub(crate) fn is_any_capturing() -> bool {
    JOINED.load(Ordering::Relaxed) > 0
}

/// While it lives, this thread's calls on other streams leave captures alone.
pub(crate) struct Relaxed(Option<CUstreamCaptureMode>, PhantomData<*const ()>);

impl Relaxed {
    /// It does nothing if the driver has not been loaded.
    pub(crate) fn new() -> Relaxed {
        let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the mode is live.
        let code = unsafe { cuThreadExchangeStreamCaptureMode(&raw mut mode) };
        Relaxed((code == CUDA_SUCCESS).then_some(mode), PhantomData)
    }
}

impl Drop for Relaxed {
    fn drop(&mut self) {
        if let Some(mode) = &mut self.0 {
            // SAFETY: the mode is live, and came from the driver.
            unsafe { cuThreadExchangeStreamCaptureMode(mode) };
        }
    }
}

impl Stream {
    /// If the driver cannot say, it will also refuse what the caller does next.
    #[inline]
    pub(crate) fn is_captured(&self) -> bool {
        let mut status = CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the stream and the output are live.
        self.handle.0.addr() != LEGACY_STREAM
            && unsafe { cuStreamIsCapturing(self.handle.0, &raw mut status) } == CUDA_SUCCESS
            && status != CU_STREAM_CAPTURE_STATUS_NONE
    }
}
