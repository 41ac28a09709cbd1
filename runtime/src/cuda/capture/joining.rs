//! Adding work to a graph that another library is capturing.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{JOINED, Relaxed};
use crate::Result;
use crate::cuda::Stream;
use crate::cuda::driver::call;
use crate::cuda::driver::types::{
    CU_GRAPH_USER_OBJECT_MOVE, CU_STREAM_CAPTURE_STATUS_ACTIVE, CU_STREAM_CAPTURE_STATUS_NONE,
    CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, CUgraph, CUgraphNode,
};
use crate::error::require;

/// The capture of a stream, for the time in which this thread adds to it.
pub(crate) struct Capture<'stream> {
    pub(crate) stream: &'stream Stream,
    /// No other capture of the process has it.
    pub(crate) id: u64,
    graph: CUgraph,
    _relaxed: Relaxed,
}

impl Capture<'_> {
    /// # Safety
    /// The capture does not end while the result lives.
    pub(crate) unsafe fn join(stream: &Stream) -> Result<Capture<'_>> {
        stream.gpu.bind()?;
        let (mut status, mut id, mut graph) = (CU_STREAM_CAPTURE_STATUS_NONE, 0, null_mut());
        // SAFETY: the stream and the outputs are live, and the last two are optional.
        unsafe {
            call!(cuStreamGetCaptureInfo_v2(
                stream.handle.0,
                &raw mut status,
                &raw mut id,
                &raw mut graph,
                null_mut::<*const CUgraphNode>(),
                null_mut::<usize>()
            ))
        }?;
        require!(
            status == CU_STREAM_CAPTURE_STATUS_ACTIVE,
            "an earlier error has spoilt the capture of this stream"
        );
        JOINED.fetch_add(1, Ordering::Relaxed);
        Ok(Capture { stream, id, graph, _relaxed: Relaxed::new() })
    }

    pub(crate) fn watch_graph(&self) -> Result<GraphLife> {
        unsafe extern "C" fn end(flag: *mut c_void) {
            // SAFETY: the driver calls this once, with the reference that it was given.
            unsafe { Arc::from_raw(flag.cast::<AtomicBool>()) }.store(true, Ordering::Release);
        }
        let life = GraphLife(Arc::default());
        let (flag, mut object) = (Arc::into_raw(life.0.clone()).cast_mut().cast(), null_mut());
        let end: unsafe extern "C" fn(_) = end;
        // SAFETY: the graph is live during its capture, and takes over the object's one reference.
        unsafe {
            let flags = CU_USER_OBJECT_NO_DESTRUCTOR_SYNC;
            call!(cuUserObjectCreate(&raw mut object, flag, Some(end), 1, flags))?;
            call!(cuGraphRetainUserObject(self.graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE))?;
        }
        Ok(life)
    }
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        JOINED.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Tells when a graph and all that was made from it are destroyed, and their launches are over.
pub(crate) struct GraphLife(Arc<AtomicBool>);

impl GraphLife {
    pub(crate) fn has_ended(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}
