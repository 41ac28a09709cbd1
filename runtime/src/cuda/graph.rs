use std::ptr::null_mut;
use std::sync::Arc;

use parking_lot::Mutex;

use super::driver::types::{
    CU_STREAM_CAPTURE_MODE_RELAXED, CUgraph_st, CUgraphExec_st, CUgraphExecUpdateResultInfo_st,
};
use super::driver::{DriverError, Handle, call};
use super::{Gpu, Stream};
use crate::Result;

/// A CUDA graph that can be launched. Its owner keeps it until its launches are over.
///
/// It may share its executable with the graphs that it was made from or that were made from it. A
/// launch first gives that its own values, which does not affect launches that the GPU already has.
pub(crate) struct Graph {
    template: Template,
    executable: Arc<Mutex<Executable>>,
    /// Which of those that share the executable it is.
    version: u64,
}

/// What a stream was given, with all its values.
struct Template {
    gpu: &'static Gpu,
    handle: Handle<CUgraph_st>,
}

struct Executable {
    gpu: &'static Gpu,
    handle: Handle<CUgraphExec_st>,
    /// The version whose values it has, unless an update has failed.
    holds: Option<u64>,
    newest: u64,
}

impl Graph {
    /// Makes a graph of what `enqueue` puts on a stream, none of which runs now. It shares the
    /// executable of `earlier`, if the driver finds the two alike.
    pub(crate) fn capture(
        gpu: &'static Gpu,
        earlier: Option<&Graph>,
        enqueue: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<Graph> {
        let template = Template::capture(gpu, enqueue)?;
        if let Some(Graph { executable, .. }) = earlier {
            let mut shared = executable.lock();
            shared.newest += 1;
            let version = shared.newest;
            match shared.take_values(&template, version) {
                Ok(()) => return Ok(Graph { template, executable: executable.clone(), version }),
                Err(error) => tracing::debug!("a graph is built anew: {error}"),
            }
        }
        let mut handle = Handle::null();
        // SAFETY: the template and the output are live.
        unsafe { call!(cuGraphInstantiateWithFlags(&raw mut handle.0, template.handle.0, 0)) }?;
        let executable = Executable { gpu, handle, holds: Some(0), newest: 0 };
        Ok(Graph { template, executable: Arc::new(Mutex::new(executable)), version: 0 })
    }

    /// # Safety
    /// The memory that the graph reaches stays valid and free of conflicting use until it is over.
    pub(crate) unsafe fn launch(&mut self, stream: &Stream) -> Result<()> {
        self.template.gpu.bind()?;
        let mut executable = self.executable.lock();
        if executable.holds != Some(self.version) {
            executable.take_values(&self.template, self.version)?;
        }
        // SAFETY: passed on from the caller, since the executable has this graph's values. Graphs
        // are not thread-safe, hence `&mut self` and the lock.
        Ok(unsafe { call!(cuGraphLaunch(executable.handle.0, stream.handle.0)) }?)
    }
}

impl Template {
    fn capture(gpu: &'static Gpu, enqueue: impl FnOnce(&Stream) -> Result<()>) -> Result<Template> {
        let stream = Stream::new(gpu)?;
        gpu.bind()?;
        // Any stricter mode would forbid allocations on other threads meanwhile.
        let mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        let mut template = Template { gpu, handle: Handle::null() };
        // SAFETY: the stream is ours alone, and the output is live.
        unsafe {
            call!(cuStreamBeginCapture_v2(stream.handle.0, mode))?;
            let enqueued = enqueue(&stream);
            let ended = call!(cuStreamEndCapture(stream.handle.0, &raw mut template.handle.0));
            enqueued?;
            ended?;
        }
        Ok(template)
    }
}

impl Executable {
    /// The GPU is bound.
    fn take_values(&mut self, template: &Template, version: u64) -> Result<(), DriverError> {
        let mut info = CUgraphExecUpdateResultInfo_st { result: 0, nodes: [null_mut(); 2] };
        self.holds = None;
        // SAFETY: both graphs and the output are live.
        unsafe { call!(cuGraphExecUpdate_v2(self.handle.0, template.handle.0, &raw mut info)) }?;
        self.holds = Some(version);
        Ok(())
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        if !self.handle.0.is_null() && self.gpu.bind().is_ok() {
            // SAFETY: the graph is live. This fails only once the context is lost.
            let _ = unsafe { call!(cuGraphDestroy(self.handle.0)) };
        }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        if self.gpu.bind().is_ok() {
            // SAFETY: as for a template.
            let _ = unsafe { call!(cuGraphExecDestroy(self.handle.0)) };
        }
    }
}
