//! Learns which launches are over before other threads could wake.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::lowering::Image;

/// A thread works alone for this long at most, and one batch more.
pub(super) const LONGEST_ALONE: Duration = Duration::from_micros(20);
/// A shared launch that takes less may have spent it all on waking threads.
pub(super) const MOSTLY_WAKING: Duration = Duration::from_micros(200);
/// So many brief launches in a row are trusted. Each wrong guess multiplies the number by this.
const LEAST_STREAK: usize = 8;
/// A thread that the system has put aside guesses wrong too.
const MOST_MISSES: u32 = 2;

thread_local! {
    static SEEN: RefCell<BTreeMap<History, Record>> = RefCell::default();
}

#[derive(Clone, Copy, Default)]
struct Record {
    streak: usize,
    misses: u32,
}

impl Record {
    fn is_trusted(self) -> bool {
        self.streak >= LEAST_STREAK.pow(self.misses + 1)
    }
}

/// This thread's launches of one kernel with about one size.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct History {
    kernel: usize,
    size_class: u32,
}

impl History {
    pub(super) fn of(image: &Image, len: usize) -> History {
        History { kernel: std::ptr::from_ref(image).addr(), size_class: len.leading_zeros() }
    }

    pub(super) fn has_been_brief(self) -> bool {
        SEEN.with_borrow(|seen| seen.get(&self).is_some_and(|record| record.is_trusted()))
    }

    pub(super) fn note(self, was_brief: bool) {
        SEEN.with_borrow_mut(|seen| {
            let record = seen.entry(self).or_default();
            let misses = (record.misses + u32::from(record.is_trusted())).min(MOST_MISSES);
            *record = match was_brief {
                true => Record { streak: record.streak + 1, ..*record },
                false => Record { streak: 0, misses },
            };
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_guess_lengthens_the_streak_that_is_needed() {
        let history = History { kernel: 1, size_class: 0 };
        for needed in [8, 64, 512, 512] {
            for _ in 0..needed {
                assert!(!history.has_been_brief());
                history.note(true);
            }
            assert!(history.has_been_brief());
            history.note(false);
        }
    }
}
