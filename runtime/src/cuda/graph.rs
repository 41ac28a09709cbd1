use super::driver::types::{CU_STREAM_CAPTURE_MODE_RELAXED, CUgraphExec_st};
use super::driver::{Handle, call};
use super::{Gpu, Stream};
use crate::Result;

/// An executable CUDA graph. Its owner keeps it until its launches are over.
pub(crate) struct Graph {
    gpu: &'static Gpu,
    handle: Handle<CUgraphExec_st>,
}

impl Graph {
    /// Makes a graph of what `enqueue` puts on a stream, none of which runs now.
    pub(crate) fn capture(
        gpu: &'static Gpu,
        enqueue: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<Graph> {
        let stream = Stream::new(gpu)?;
        gpu.bind()?;
        // Any stricter mode would forbid allocations on other threads meanwhile.
        let mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        let (mut template, mut handle) = (std::ptr::null_mut(), Handle::null());
        // SAFETY: the stream is ours alone, the outputs are live, and the template is destroyed once.
        unsafe {
            call!(cuStreamBeginCapture_v2(stream.handle.0, mode))?;
            let enqueued = enqueue(&stream);
            let ended = call!(cuStreamEndCapture(stream.handle.0, &raw mut template));
            let made = enqueued.and_then(|()| {
                ended?;
                Ok(call!(cuGraphInstantiateWithFlags(&raw mut handle.0, template, 0))?)
            });
            if !template.is_null() {
                // The executable graph does not need it, so a failure here changes nothing.
                let _ = call!(cuGraphDestroy(template));
            }
            made.map(|()| Graph { gpu, handle })
        }
    }

    /// # Safety
    /// The memory that the graph reaches stays valid and free of conflicting use until it is over.
    pub(crate) unsafe fn launch(&mut self, stream: &Stream) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: passed on from the caller. Graphs are not thread-safe, hence `&mut self`.
        Ok(unsafe { call!(cuGraphLaunch(self.handle.0, stream.handle.0)) }?)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if self.gpu.bind().is_ok() {
            // SAFETY: the graph is live. This fails only once the context is lost.
            let _ = unsafe { call!(cuGraphExecDestroy(self.handle.0)) };
        }
    }
}
