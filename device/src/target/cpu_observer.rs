//! Tells the checking device what work-items do to cells.
//!
//! A cell is only its value, so it cannot say which device it is on. While no checked launch
//! runs, an access to a cell pays for one test of a flag; views pay nothing.

use core::panic::Location;
use core::sync::atomic::{AtomicPtr, Ordering};

use super::Touch;
use crate::MemoryScope;

/// An access to a cell.
#[derive(Clone, Copy, Debug)]
pub struct CellAccess {
    /// Where the cell starts.
    pub address: usize,
    /// Its size.
    pub bytes: usize,
    /// The size of the words in which it is accessed.
    pub word: usize,
    /// What the access does.
    pub touch: Touch,
    /// Its scope, if it is atomic.
    pub scope: Option<MemoryScope>,
    /// The user's call.
    pub at: &'static Location<'static>,
}

/// What is called, on the work-item's thread, after each access and each fence.
#[derive(Debug)]
pub struct Observer {
    /// Takes an access.
    pub access: fn(CellAccess),
    /// Takes a fence.
    pub fence: fn(Ordering, MemoryScope),
}

static OBSERVER: AtomicPtr<Observer> = AtomicPtr::new(core::ptr::null_mut());

impl Observer {
    /// Makes this the observer of every thread from now on.
    pub fn install(&'static self) {
        OBSERVER.store(core::ptr::from_ref(self).cast_mut(), Ordering::Release);
    }

    /// Ends the calls to whichever observer is installed.
    pub fn remove() {
        OBSERVER.store(core::ptr::null_mut(), Ordering::Release);
    }

    fn installed() -> Option<&'static Observer> {
        // SAFETY: the pointer is null, or came from a `'static` reference.
        unsafe { OBSERVER.load(Ordering::Acquire).as_ref() }
    }
}

#[inline(always)]
#[track_caller]
pub(crate) fn touch<T>(cell: *mut T, touch: Touch, scope: Option<MemoryScope>) {
    if !OBSERVER.load(Ordering::Relaxed).is_null() {
        tell(cell.addr(), size_of::<T>(), align_of::<T>(), touch, scope);
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn tell(address: usize, bytes: usize, align: usize, touch: Touch, scope: Option<MemoryScope>) {
    if let Some(observer) = Observer::installed() {
        let (word, at) = (align.min(size_of::<u64>()), Location::caller());
        (observer.access)(CellAccess { address, bytes, word, touch, scope, at });
    }
}

#[inline]
pub(crate) fn fence(order: Ordering, scope: MemoryScope) {
    core::sync::atomic::fence(order);
    if let Some(observer) = Observer::installed() {
        (observer.fence)(order, scope);
    }
}

/// A fence of Sikl's own, which the kernel may not rely on.
#[inline]
pub(crate) fn unwatched_fence(order: Ordering, _: MemoryScope) {
    core::sync::atomic::fence(order);
}
