//! The commands that a graph is made from.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::error::{error, require};
use crate::memory::Region;
use crate::schedule::{Access, Use, Work};
use crate::{Event, Result};

/// What a recording queue has been given, until the recording ends.
pub(super) struct Recording(Mutex<Option<Recorded>>);

#[derive(Default)]
pub(super) struct Recorded {
    pub(super) steps: Vec<Work>,
    /// By storage and bytes, so that a replay visits each region once.
    pub(super) uses: BTreeMap<(u64, usize, usize), (Region, Access)>,
}

impl Recording {
    pub(super) fn new() -> Recording {
        Recording(Mutex::new(Some(Recorded::default())))
    }

    pub(super) fn end(&self) -> Recorded {
        self.0.lock().take().unwrap_or_default()
    }

    pub(super) fn add(&self, uses: &[Use<'_>], work: Work, is_gpu: bool) -> Result<Event> {
        require!(
            !is_gpu || work.can_capture(),
            "a GPU's graph cannot hold a {} that the host must do",
            work.describe().1
        );
        let mut recorded = self.0.lock();
        let recorded =
            recorded.as_mut().ok_or_else(|| error!(InvalidInput, "the recording has ended"))?;
        for &Use { region, access, .. } in uses {
            // A view counts as all of its bytes, since others may have the same.
            let key = (region.storage.id, region.bytes.start, region.bytes.end);
            let whole = || (region.part(0..region.bytes.len()), access);
            let (_, known) = recorded.uses.entry(key).or_insert_with(whole);
            // What a graph starts by overwriting needs no upload, and keeps no failure of the last replay.
            if access.writes() && *known != Access::Overwrite {
                *known = Access::Write;
            }
        }
        recorded.steps.push(work);
        Ok(Event::recorded())
    }
}
