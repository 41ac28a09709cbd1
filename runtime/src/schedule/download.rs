//! A small download that follows its data's last command on that command's own stream, so that the
//! host waits once and not twice.

use super::transfer::Copy;
use super::{Command, Point, Work};
use crate::cuda::{AllocationKind, Landing};
use crate::memory::Residence;

impl Command {
    /// If this is such a download, brings its bytes to pinned memory, and copies from there instead.
    /// The result must live until the command has run. After a failure, the command is as it was.
    ///
    /// # Safety
    /// The command's source is valid, and is written only by commands that it waits for.
    pub(super) unsafe fn download_early(&mut self) -> Option<Landing> {
        let (Work::Copy(copy), [Point { stream, number }]) = (&mut self.work, &self.waits_for[..])
        else {
            return None;
        };
        let Copy { from, to, bytes } = &mut **copy;
        let on_gpu = &stream.gpu.as_ref()?.stream;
        let suits = from.residence == Residence::Cuda(on_gpu.gpu, AllocationKind::Device)
            && to.residence == Residence::Pageable
            && *bytes <= Landing::BYTES;
        if !suits
            || self.timing.is_some()
            || stream.options.marks_each
            || stream.retired() >= *number
        {
            return None;
        }
        let landing = Landing::new(on_gpu.gpu).ok()?;
        let state = stream.state.lock();
        let issued = state.issued;
        // With such a marker, the plain wait is for less than the whole stream.
        let is_marked = state.markers.iter().any(|(marked, _)| (*number..issued).contains(marked));
        if issued < state.submitted || is_marked {
            return None;
        }
        // SAFETY: the stream has the source's last writer, and the wait follows even after an error.
        let fetched = unsafe { landing.fetch(on_gpu, from.value, *bytes) };
        drop(state);
        let waited = on_gpu.synchronize();
        stream.retire(issued, waited.clone().err());
        fetched.and(waited).ok()?;
        from.value = landing.address();
        from.residence = Residence::Cuda(on_gpu.gpu, AllocationKind::Pinned);
        Some(landing)
    }
}
