//! The accesses to each word that a later one could race with.

use std::collections::BTreeMap;
use std::panic::Location;

use sikl_device::__private::Touch;
use smallvec::SmallVec;

use super::order::{Distance, Item, Moment, Order};
use crate::MemoryScope;

const PAGE_WORDS: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Record {
    moment: Moment,
    pub(super) touch: Touch,
    /// Set for an atomic access.
    pub(super) scope: Option<MemoryScope>,
    pub(super) at: &'static Location<'static>,
}

impl Record {
    pub(super) fn new(
        moment: Moment,
        touch: Touch,
        scope: Option<MemoryScope>,
        at: &'static Location<'static>,
    ) -> Self {
        Record { moment, touch, scope, at }
    }

    pub(super) fn item(&self) -> Item {
        self.moment.item
    }

    fn writes(&self) -> bool {
        self.touch != Touch::Read
    }

    /// Whether the two need something to order them.
    fn conflicts_with(&self, other: &Record) -> bool {
        let are_atomic_together = self.scope.min(other.scope).is_some_and(|narrower| {
            narrower > MemoryScope::WorkGroup || self.item().group == other.item().group
        });
        (self.writes() || other.writes()) && !are_atomic_together
    }
}

/// The last plain write of a word and the accesses since, oldest first.
///
/// Of each kind it keeps the latest, and the latest at each [`Distance`] from that one. A barrier
/// that orders one of these before a new access also orders those that it stands for.
#[derive(Default)]
pub(super) struct History(SmallVec<[Record; 1]>);

impl History {
    pub(super) fn is_written(&self) -> bool {
        self.0.iter().any(Record::writes)
    }

    pub(super) fn race_with(&self, new: &Record, order: &mut Order) -> Option<Record> {
        self.0.iter().copied().find(|old| old.conflicts_with(new) && !order.precedes(old.moment))
    }

    /// Adds an access that races with none.
    pub(super) fn add(&mut self, new: Record) {
        if new.writes() && new.scope.is_none() {
            self.0.clear();
        }
        let mut is_kept = [false; Distance::COUNT];
        is_kept[Distance::SameItem as usize] = true;
        for index in (0..self.0.len()).rev() {
            let old = self.0[index];
            let distance = old.item().distance(new.item()) as usize;
            let is_alike = (old.writes(), old.scope) == (new.writes(), new.scope);
            if is_alike && std::mem::replace(&mut is_kept[distance], true) {
                self.0.remove(index);
            }
        }
        self.0.push(new);
    }
}

/// A history for each word that has been accessed. All accesses to one cell use words of one size.
#[derive(Default)]
pub(super) struct Shadow(BTreeMap<(usize, usize), Box<[History; PAGE_WORDS]>>);

impl Shadow {
    pub(super) fn history(&mut self, address: usize, word_bytes: usize) -> &mut History {
        // The size is a power of two, and a division would take longer than the rest.
        let word = address >> word_bytes.trailing_zeros();
        let page = self.0.entry((word / PAGE_WORDS, word_bytes));
        &mut page.or_insert_with(|| Box::new(std::array::from_fn(|_| History::default())))
            [word % PAGE_WORDS]
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}
