//! CUDA streams and events. Both go back to their GPU for reuse when they are dropped.

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;

use parking_lot::Mutex;

use super::driver::types::{
    CU_EVENT_DISABLE_TIMING, CU_STREAM_NON_BLOCKING, CUDA_ERROR_NOT_READY, CUevent_st, CUstream_st,
};
use super::driver::{Handle, call};
use super::{Allocation, Beacon, Gpu};
use crate::Result;

/// The handles that nothing uses now.
#[derive(Default)]
pub(super) struct Spares {
    streams: Mutex<Vec<Handle<CUstream_st>>>,
    /// Events without and with timing.
    events: [Mutex<Vec<Handle<CUevent_st>>>; 2],
    pub(super) beacons: Mutex<Vec<Beacon>>,
    pub(super) landings: Mutex<Vec<Allocation>>,
}

/// A CUDA stream. Its owner waits for it before dropping it.
pub(crate) struct Stream {
    pub(crate) gpu: &'static Gpu,
    pub(super) handle: Handle<CUstream_st>,
    /// Keeps alive a stream that another library made, which is never reused.
    pub(super) owner: Option<Arc<dyn Any + Send + Sync>>,
}

impl Stream {
    pub(crate) fn new(gpu: &'static Gpu) -> Result<Stream> {
        let mut handle = gpu.spares.streams.lock().pop().unwrap_or(Handle::null());
        if handle.0.is_null() {
            gpu.bind()?;
            let flags = CU_STREAM_NON_BLOCKING;
            // SAFETY: the pointer is to a live handle.
            unsafe { call!(cuStreamCreate(&raw mut handle.0, flags)) }?;
        }
        Ok(Stream { gpu, handle, owner: None })
    }

    /// The `CUstream`, for another library.
    pub(crate) fn as_raw(&self) -> *mut c_void {
        super::beacon::note_printing_kernel();
        self.handle.0.cast()
    }

    /// Runs `enqueue` on an idle stream, and waits for what it enqueued even if it fails.
    pub(crate) fn run_now(
        gpu: &'static Gpu,
        enqueue: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<()> {
        let stream = Stream::new(gpu)?;
        enqueue(&stream).and(stream.synchronize())
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: the stream is live.
        Ok(unsafe { call!(cuStreamSynchronize(self.handle.0)) }?)
    }

    /// Marks the end of what has been enqueued so far.
    pub(crate) fn mark(&self) -> Result<Marker> {
        self.record(false)
    }

    pub(super) fn record(&self, timed: bool) -> Result<Marker> {
        let gpu = self.gpu;
        gpu.bind()?;
        let mut handle =
            gpu.spares.events[usize::from(timed)].lock().pop().unwrap_or(Handle::null());
        if handle.0.is_null() {
            let flags = if timed { 0 } else { CU_EVENT_DISABLE_TIMING };
            // SAFETY: the pointer is to a live handle.
            unsafe { call!(cuEventCreate(&raw mut handle.0, flags)) }?;
        }
        let marker = Marker { gpu, handle, timed };
        // SAFETY: the event and the stream are live.
        unsafe { call!(cuEventRecord(marker.handle.0, self.handle.0)) }?;
        Ok(marker)
    }

    /// Holds back later work until `marker`, which may be another GPU's, is reached.
    pub(crate) fn wait_for(&self, marker: &Marker) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: both are live. Recording the event again later does not affect this wait.
        Ok(unsafe { call!(cuStreamWaitEvent(self.handle.0, marker.handle.0, 0)) }?)
    }

    /// Enqueues a copy between any two kinds of memory.
    ///
    /// # Safety
    /// The ranges are disjoint, and stay valid and free of conflicting use until the copy is over.
    pub(crate) unsafe fn copy(&self, from: u64, to: u64, bytes: usize) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: passed on from the caller.
        Ok(unsafe { call!(cuMemcpyAsync(to, from, bytes, self.handle.0)) }?)
    }

    /// Enqueues the repetition of a word of 1, 2 or 4 bytes.
    ///
    /// # Safety
    /// As for `copy`, and `to` and `bytes` are multiples of the word's size.
    pub(crate) unsafe fn set(&self, to: u64, bytes: usize, word: &[u8]) -> Result<()> {
        self.gpu.bind()?;
        let (count, stream) = (bytes / word.len(), self.handle.0);
        // SAFETY: passed on from the caller.
        Ok(unsafe {
            match *word {
                [a, b, c, d] => {
                    call!(cuMemsetD32Async(to, u32::from_ne_bytes([a, b, c, d]), count, stream))
                }
                [a, b] => call!(cuMemsetD16Async(to, u16::from_ne_bytes([a, b]), count, stream)),
                _ => call!(cuMemsetD8Async(to, word[0], count, stream)),
            }
        }?)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.owner.is_none() {
            self.gpu.spares.streams.lock().push(Handle(self.handle.0));
        }
    }
}

/// A CUDA event: a position in a stream.
pub(crate) struct Marker {
    pub(crate) gpu: &'static Gpu,
    pub(super) handle: Handle<CUevent_st>,
    timed: bool,
}

impl Marker {
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: the event is live.
        Ok(unsafe { call!(cuEventSynchronize(self.handle.0)) }?)
    }

    pub(crate) fn is_reached(&self) -> Result<bool> {
        self.gpu.bind()?;
        // SAFETY: the event is live.
        match unsafe { call!(cuEventQuery(self.handle.0)) } {
            Ok(()) => Ok(true),
            Err(error) if error.code == CUDA_ERROR_NOT_READY => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        self.gpu.spares.events[usize::from(self.timed)].lock().push(Handle(self.handle.0));
    }
}
