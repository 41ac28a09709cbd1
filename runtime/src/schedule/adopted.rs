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
    #[cfg(feature = "cudarc")]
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

    /// Holds back its later work until `points` are over, and takes on their failures. It returns
    /// the number of the command that does so.
    pub(crate) fn follow(self: &Arc<Self>, points: Vec<Point>) -> Result<u64> {
        let named = points.len();
        let command = Command { named, ..Command::new(Work::Nothing("end of a loan"), points) };
        // SAFETY: the work reaches nothing.
        unsafe { self.push(command) }.map(|point| point.number)
    }

    /// Waits for what the owner has put on the stream.
    pub(super) fn wait_for_owner(&self) -> Result<()> {
        // Each visit starts with a command that stands for that.
        let Some(gpu) =
            self.gpu.as_ref().filter(|it| it.stream.is_adopted() && !self.options.lives_in_visits)
        else {
            return Ok(());
        };
        self.check_reachable(gpu).and_then(|()| gpu.stream.synchronize())
    }
}
