//! Streams that another library owns.
//!
//! The owner puts its own work between Sikl's commands, and waits without telling Sikl. It may also
//! capture the stream in a graph, or destroy it, and Sikl must then keep off it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::stream::GpuSide;
use super::{Command, Point, Stream, Work};
use crate::error::require;
use crate::{Result, cuda};

/// A time in which the owner has handed a stream to Sikl, and waits to go on with it.
pub(crate) struct Visit(Arc<Stream>);

impl Drop for Visit {
    fn drop(&mut self) {
        if let Some(gpu) = &self.0.gpu {
            // No marker is being made meanwhile.
            let _state = self.0.state.lock();
            gpu.visits.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

impl Stream {
    /// The other library's stream, if it is on one.
    #[inline]
    pub(crate) fn adopted(&self) -> Option<&cuda::Stream> {
        self.gpu.as_ref().map(|gpu| &gpu.stream).filter(|stream| stream.is_adopted())
    }

    /// If the stream [lives in visits](super::StreamOptions::lives_in_visits), the caller knows
    /// that it is live and not captured for as long as the result.
    pub(crate) fn visit(self: &Arc<Self>) -> Option<Visit> {
        let gpu = self.gpu.as_ref().filter(|gpu| gpu.stream.is_adopted())?;
        gpu.visits.fetch_add(1, Ordering::Relaxed);
        Some(Visit(self.clone()))
    }

    #[inline]
    pub(super) fn is_visited(&self) -> bool {
        self.gpu.as_ref().is_some_and(|gpu| gpu.visits.load(Ordering::Relaxed) > 0)
    }

    /// Whether work that is put on the stream now will run.
    #[inline]
    pub(super) fn is_reachable(&self, gpu: &GpuSide) -> bool {
        match self.options.lives_in_visits {
            true => self.is_visited(),
            false => !(gpu.stream.is_adopted() && gpu.stream.is_captured()),
        }
    }

    #[inline]
    pub(super) fn check_reachable(&self, gpu: &GpuSide) -> Result<()> {
        require!(
            self.is_reachable(gpu),
            "{}",
            match self.options.lives_in_visits {
                true => "the queue of a Python function can be used only during a call",
                false =>
                    "the queue's stream is being captured in a CUDA graph: use `Queue::record`",
            }
        );
        Ok(())
    }

    /// Whether a wait for it would spoil a capture.
    pub(super) fn is_captured(&self) -> bool {
        self.gpu.as_ref().is_some_and(|gpu| !self.is_reachable(gpu))
            && (!self.options.lives_in_visits || cuda::is_any_capturing())
    }

    /// Holds back its later work until `points` are over, and takes on their failures.
    pub(crate) fn follow(self: &Arc<Self>, points: Vec<Point>) -> Result<()> {
        let named = points.len();
        let command = Command { named, ..Command::new(Work::Nothing("end of a loan"), points) };
        // SAFETY: the work reaches nothing.
        unsafe { self.push(command) }.map(drop)
    }

    /// Blocks until every command so far is on the GPU's stream, or on the CPU is over.
    #[inline]
    pub(crate) fn flush(&self) -> Result<()> {
        let (issued, submitted) = self.progress();
        if issued < submitted || self.gpu.is_none() {
            self.check_wait(submitted)?;
            self.wait_until_gpu_can_follow(submitted);
        }
        Ok(())
    }

    /// Retires what the markers that there are show to be over. It adds nothing to the stream.
    #[inline]
    fn poll_marked(&self) {
        loop {
            let Some((marked, marker)) = self.state.lock().markers.front().cloned() else { return };
            match marker.is_reached() {
                Ok(false) => return,
                result => self.retire(marked, result.err()),
            }
        }
    }

    /// The errors that have come to light and that nothing has reported, as one. It blocks only if
    /// a kernel has panicked.
    pub(crate) fn poll_errors(&self) -> Result<()> {
        let state = self.state.lock();
        let (issued, is_marked, is_clean) =
            (state.issued, !state.markers.is_empty(), state.unseen.is_empty());
        drop(state);
        match &self.gpu {
            Some(gpu) if gpu.slots.has_failure(self.retired() + 1..issued + 1) => {
                self.wait_for_issued(issued)
            }
            _ if is_marked => self.poll_marked(),
            _ if is_clean => return Ok(()),
            _ => {}
        }
        let errors = std::iter::from_fn(|| self.take_error());
        errors.reduce(|first, second| first.and(&second)).map_or(Ok(()), Err)
    }
}
