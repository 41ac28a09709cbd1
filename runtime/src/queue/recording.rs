//! The commands that a graph is made from.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;

use crate::error::{error, require};
use crate::memory::{Region, Storage};
use crate::schedule::{Access, Use, Work};
use crate::{Event, Result};

/// What a recording queue has been given, until the recording ends.
pub(super) struct Recording(Mutex<Option<Recorded>>);

/// A storage's id, and the start and the end of some of its bytes.
type Key = (u64, usize, usize);

fn keys_of(storage: u64) -> Range<Key> {
    (storage, 0, 0)..(storage + 1, 0, 0)
}

#[derive(Default)]
pub(super) struct Recorded {
    pub(super) steps: Vec<Work>,
    /// Each region is here once, so that a replay visits it once.
    pub(super) uses: BTreeMap<Key, (Region, Access)>,
    /// The storages that count as temporaries although one handle outlives the recording.
    pub(super) results: Vec<u64>,
    /// Storages from this id on were made during the recording.
    first_new_id: u64,
    /// By the ids of those.
    first_uses: BTreeMap<u64, FirstUse>,
}

#[derive(Clone, Copy)]
pub(super) enum FirstUse {
    /// Of every byte, at this position among the uses of that step.
    Whole {
        step: usize,
        position: usize,
        access: Access,
    },
    Part,
}

impl Recorded {
    /// The storages that were made during the recording, that it writes, and that nothing else can reach.
    pub(super) fn written_temporaries(&self) -> Vec<(Region, FirstUse)> {
        let temporary = |(&id, &first): (&u64, &FirstUse)| {
            let uses = self.uses.range(keys_of(id)).map(|(_, used)| used);
            let (Region { storage, .. }, _) = uses.clone().find(|(_, access)| access.writes())?;
            let handles = uses.count() + usize::from(self.results.contains(&id));
            (storage.bytes > 0 && storage.handles() == handles).then(|| {
                (Region { storage: storage.clone(), bytes: 0..storage.bytes, strides: None }, first)
            })
        };
        self.first_uses.iter().filter_map(temporary).collect()
    }

    /// Notes that a replay needs nothing of what `whole`, which is all of a storage, held before.
    pub(super) fn starts_by_overwriting(&mut self, whole: &Region) {
        let id = whole.storage.id;
        self.uses.extract_if(keys_of(id), |_, _| true).for_each(drop);
        self.uses.insert((id, 0, whole.bytes.end), (whole.clone(), Access::Overwrite));
    }
}

impl Recording {
    pub(super) fn new() -> Recording {
        Recording(Mutex::new(Some(Recorded {
            first_new_id: Storage::next_id(),
            ..Recorded::default()
        })))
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
        for (position, &Use { region, access, .. }) in uses.iter().enumerate() {
            if region.storage.id >= recorded.first_new_id {
                let is_whole =
                    region.strides.is_none() && region.bytes.len() == region.storage.bytes;
                let step = recorded.steps.len();
                let first = if is_whole {
                    FirstUse::Whole { step, position, access }
                } else {
                    FirstUse::Part
                };
                recorded.first_uses.entry(region.storage.id).or_insert(first);
            }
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
