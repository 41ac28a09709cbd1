//! The buffers that a recording both makes and drops. Calling the recorded code again would make
//! them anew, so each replay starts by giving them the contents that they had.

use super::recording::{FirstUse, Recorded};
use crate::memory::{Region, Storage};
use crate::schedule::{Access, Placement, Work};
use crate::{Queue, Result};

impl Queue {
    /// `recorded` has ended, and none of it has run.
    pub(super) fn restoring_temporaries(&self, mut recorded: Recorded) -> Result<Recorded> {
        let mut stale = Vec::new();
        for (region, first) in recorded.written_temporaries() {
            let is_discarded = region.storage.state.lock().segments.is_discarded(&region.bytes);
            recorded.starts_by_overwriting(&region);
            if !is_discarded && !self.replaces(&mut recorded.steps, first, &region) {
                stale.push(region);
            }
        }
        if stale.is_empty() {
            return Ok(recorded);
        }
        let mut restoring = self.collect(|recorder| {
            stale.iter().try_for_each(|region| self.restore(recorder, region))
        })?;
        restoring.steps.append(&mut recorded.steps);
        restoring.uses.append(&mut recorded.uses);
        Ok(restoring)
    }

    /// Whether the first step to use a temporary needs none of its contents.
    fn replaces(&self, steps: &mut [Work], first: FirstUse, whole: &Region) -> bool {
        let Region { storage, bytes, .. } = whole;
        match (first, self.shared.gpu) {
            (FirstUse::Whole { access: Access::Overwrite, .. }, _) => true,
            (FirstUse::Whole { step, position, .. }, Some(gpu)) if storage.unified.is_none() => {
                let Work::GpuKernel(launch) = &mut steps[step] else { return false };
                let value = whole.pending_value(&storage.state.lock());
                launch.takes_over(gpu, position, bytes.len(), value.as_ref())
            }
            _ => false,
        }
    }

    /// Has `recorder` give `whole` its present contents.
    fn restore(&self, recorder: &Queue, whole: &Region) -> Result<()> {
        // The fill takes this lock again.
        let pending = whole.pending_value(&whole.storage.state.lock());
        if let Some(value) = pending {
            // SAFETY: it is the storage's own value.
            return unsafe { recorder.fill_region(whole, value) }.map(drop);
        }
        let layout = whole.storage.state.lock().layout;
        let kept = Storage::unwritten(layout).into_region();
        let now = match self.is_recording() {
            true => Queue::on(self.device())?,
            false => Queue { shared: self.shared.clone(), after: Vec::new() },
        };
        // SAFETY: both have the same bytes, and only these copies reach `kept`.
        unsafe {
            now.copy_region((whole, Placement::Source), (&kept, Placement::Target))?;
            recorder.copy_region((&kept, Placement::Target), (whole, Placement::Target)).map(drop)
        }
    }
}
