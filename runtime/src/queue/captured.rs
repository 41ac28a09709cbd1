//! Recording commands into a graph that another library is capturing.

use super::Queue;
use super::graph::Recorder;
use crate::Result;
use crate::cuda::Capture;
use crate::error::require;
use crate::memory::{Location, Region};
use crate::schedule::{self, Access, Placement, Use};

impl Queue {
    /// Adds the commands of this queue's `recorder` to `capture`, and moves their data to the GPU now.
    ///
    /// `lent` is the other library's memory. `results` were made during the recording, have no
    /// other handles but the recording's, and start each replay anew as temporaries do.
    ///
    /// # Safety
    /// In each replay, `lent` is valid, and it and `results` are free of conflicting use.
    pub(crate) unsafe fn add_to_capture(
        &self,
        capture: &Capture<'_>,
        recorder: &Recorder,
        lent: &[Region],
        results: &[&Region],
    ) -> Result<()> {
        let mut recorded = recorder.recording.end();
        recorded.results = results.iter().map(|region| region.storage.id).collect();
        let is_lent = |region: &Region| lent.iter().any(|it| it.storage.id == region.storage.id);
        let temporaries: Vec<_> =
            recorded.written_temporaries().into_iter().map(|(it, _)| it.storage.id).collect();
        for (region, access) in recorded.uses.values() {
            require!(
                !access.writes()
                    || region.bytes.is_empty()
                    || is_lent(region)
                    || temporaries.contains(&region.storage.id),
                "a function that a CUDA graph captures cannot write a buffer that it keeps"
            );
        }
        let recorded = self.restoring_temporaries(recorded)?;

        let location = Location::Gpu(capture.stream.gpu);
        for (region, _) in recorded.uses.values().filter(|(_, access)| *access == Access::Read) {
            let is_ready = region.storage.unified.is_some()
                || region.bytes.is_empty()
                || region.storage.state.lock().segments.is_current(&region.bytes, location);
            if !is_ready {
                self.touch(
                    Use { region, access: Access::Read, placement: Placement::Target },
                    "prefetch",
                )?;
            }
        }
        self.wait()?;
        let memory = recorded.uses.into_values().map(|(region, _)| region);
        // SAFETY: the steps write only temporaries, and what the caller vouches for.
        unsafe { schedule::add_to_graph(capture, recorded.steps, memory) }
    }
}
