//! What a caller that never waits for its commands does in place of that.

use super::Stream;
use crate::{Error, Result};

impl Stream {
    /// Blocks until command `number` is on the GPU's stream, or on the CPU is over.
    #[inline]
    pub(crate) fn flush(&self, number: u64) -> Result<()> {
        if self.gpu.is_none() || self.progress().0 < number {
            self.check_wait(number)?;
            self.wait_until_gpu_can_follow(number);
        }
        Ok(())
    }

    /// The same for every command so far.
    #[cfg(any(feature = "cudarc", feature = "python"))]
    #[inline]
    pub(crate) fn flush_all(&self) -> Result<()> {
        let (issued, submitted) = self.progress();
        if self.gpu.is_some() && issued == submitted { Ok(()) } else { self.flush(submitted) }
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
        Error::all(std::iter::from_fn(|| self.take_error()))
    }

    /// The errors of this thread's commands that only other threads have been told of, as one.
    #[cfg(feature = "python")]
    pub(crate) fn errors_told_to_others(&self) -> Result<()> {
        let state = self.state.lock();
        Error::all(state.failed.iter().filter_map(|(_, failure)| failure.report_to_submitter()))
    }
}
