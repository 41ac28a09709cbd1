//! Gives a command that knows nothing of strides a packed copy of each strided view, and writes it back.

use super::Queue;
use crate::error::require;
use crate::memory::{Address, Region, Storage};
use crate::schedule::{Access, Placement, Submission, Use, Work};
use crate::{Event, Result};

#[inline]
pub(super) fn is_needed(used: &Use<'_>) -> bool {
    used.region.strides.is_some() && used.placement != Placement::InPlace
}

impl Queue {
    /// # Safety
    /// As for [`Queue::submit`].
    #[cold]
    pub(super) unsafe fn submit_packed(
        &self,
        uses: &[Use<'_>],
        prepare: &mut dyn FnMut(&[Address]) -> Result<Work>,
    ) -> Result<Event> {
        Submission::check_aliasing(uses)?;
        let mut copies: Vec<(usize, Region)> = Vec::new();
        for (index, used) in uses.iter().enumerate().filter(|(_, used)| is_needed(used)) {
            let sharing = uses.iter().filter(|other| {
                other.region.storage.id == used.region.storage.id
                    && other.region.may_overlap(used.region)
            });
            require!(
                used.access != Access::Cells || sharing.count() == 1,
                "the cells of a strided view that is taken as a `Buffer` can be captured only once"
            );
            let packed = used.region.strides.iter().map(|it| Storage::unwritten(it.packed()));
            copies.extend(packed.map(|storage| (index, storage.into_region())));
        }

        let source = if self.is_recording() { Placement::Target } else { Placement::Source };
        let mut dense = uses.to_vec();
        // SAFETY: each copy has the type and the length of its view, and the caller vouches for the work.
        unsafe {
            for (index, packed) in &copies {
                let Use { region, access, placement } = uses[*index];
                // A host task's copy is made where it is needed.
                let beside =
                    if placement == Placement::Host { placement } else { Placement::Target };
                if access != Access::Overwrite {
                    self.copy_region((region, source), (packed, beside))?;
                }
                dense[*index].region = packed;
            }
            let mut event = self.submit_any(&dense, prepare)?;
            for (index, packed) in copies.iter().filter(|(index, _)| uses[*index].access.writes()) {
                // So that the last event covers all, also in a queue that is out of order.
                let target = (uses[*index].region, Placement::Target);
                event = self.after([&event]).copy_region((packed, source), target)?;
            }
            Ok(event)
        }
    }
}
