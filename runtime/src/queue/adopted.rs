//! Queues on the streams of other libraries.

use std::ffi::c_void;
use std::sync::Arc;

use super::streams::Streams;
use super::{ErrorHandler, Queue};
use crate::error::error;
use crate::schedule::{Stream, StreamOptions};
use crate::{Device, Result, cuda};

impl Queue {
    /// An in-order queue on a `CUstream` or `cudaStream_t` of `device`. Null is the default stream.
    ///
    /// Its commands follow what the stream already has. They may reach the stream later than they
    /// are submitted, so put further work there after a [`stream_scope`](crate::stream_scope) or a
    /// wait, or in a [native command](Queue::native_command).
    ///
    /// The stream must be in the GPU's primary context. For the per-thread stream, the commands go on
    /// the default one, which keeps order with it. While the stream is being captured in a CUDA
    /// graph, commands are refused.
    ///
    /// # Safety
    /// `stream` stays a stream until this queue and all its clones have been dropped. That must not
    /// be in a host task or during a capture, where they could not wait for their commands.
    pub unsafe fn on_cuda_stream(device: Device, stream: *mut c_void) -> Result<Queue> {
        // SAFETY: the last clone waits for every command, after which nothing touches the stream.
        unsafe { Queue::adopting(device, stream, Arc::new(())) }
    }

    /// # Safety
    /// `handle` is a stream for as long as `owner` lives.
    pub(crate) unsafe fn adopting(
        device: Device,
        handle: *mut c_void,
        owner: Arc<dyn std::any::Any + Send + Sync>,
    ) -> Result<Queue> {
        let gpu = device.open()?;
        let gpu =
            gpu.ok_or_else(|| error!(InvalidInput, "a CUDA stream needs a GPU, not {device:?}"))?;
        // SAFETY: passed on from the caller.
        let stream = unsafe { cuda::Stream::adopt(gpu, handle, owner) };
        Queue::over(device, Some(stream), StreamOptions::default(), None)
    }

    /// An in-order queue on an adopted stream of `device`, or on none for the CPU.
    pub(crate) fn over(
        device: Device,
        stream: Option<cuda::Stream>,
        options: StreamOptions,
        handler: Option<ErrorHandler>,
    ) -> Result<Queue> {
        let stream = stream.map(cuda::Stream::for_any_thread);
        stream.iter().try_for_each(cuda::Stream::check_context)?;
        Queue::of_streams(device, Streams::InOrder(Stream::over(device, stream, options)?), handler)
    }

    /// The stream that gets every command, if there is one.
    #[inline]
    pub(crate) fn stream(&self) -> Option<&Arc<Stream>> {
        self.shared.streams.only()
    }
}
