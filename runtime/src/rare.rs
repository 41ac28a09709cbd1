//! A shared list that is mostly empty, which every call looks at.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

pub(crate) struct Rare<T> {
    has_any: AtomicBool,
    items: Mutex<Vec<T>>,
}

impl<T> Rare<T> {
    pub(crate) const fn new() -> Self {
        Rare { has_any: AtomicBool::new(false), items: Mutex::new(Vec::new()) }
    }

    pub(crate) fn edit<R>(&self, edit: impl FnOnce(&mut Vec<T>) -> R) -> R {
        let mut items = self.items.lock();
        let result = edit(&mut items);
        self.has_any.store(!items.is_empty(), Ordering::Release);
        result
    }

    /// As `edit`, but an empty list costs no lock.
    #[inline]
    pub(crate) fn edit_if_any<R: Default>(&self, edit: impl FnOnce(&mut Vec<T>) -> R) -> R {
        if self.has_any.load(Ordering::Acquire) { self.edit(edit) } else { R::default() }
    }
}
