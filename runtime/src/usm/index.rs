//! Indexing unified memory on the host.
//!
//! `Index` returns a bare reference, with no guard to say when it ends. So the array keeps the hold
//! itself, until a new borrow of the array proves that the reference is gone.

use std::ops::{Index, IndexMut};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use parking_lot::Mutex;
use sikl_device::__private::row_major;

use super::{Array, HostAccessible};
use crate::Element;
use crate::buffer::Held;
use crate::memory::Region;
use crate::schedule::Access;

#[derive(Default)]
pub(super) struct Indexing {
    held: Mutex<Option<Held>>,
    /// The held elements, or null. With `is_writing`, it spares most indexing the lock.
    start: AtomicPtr<u8>,
    is_writing: AtomicBool,
}

impl Indexing {
    /// The array is borrowed shared, so no mutable reference is left, but shared ones may be.
    #[inline]
    pub(super) fn end_writing(&self) {
        if self.is_writing.load(Ordering::Acquire) {
            self.held.lock().iter_mut().for_each(Held::end_writing);
            self.is_writing.store(false, Ordering::Release);
        }
    }

    /// The array is about to be borrowed mutably, so no reference is left.
    pub(super) fn end(&self) {
        let mut held = self.held.lock();
        self.start.store(std::ptr::null_mut(), Ordering::Release);
        self.is_writing.store(false, Ordering::Release);
        *held = None;
    }

    #[inline]
    #[track_caller]
    fn for_reading(&self, region: &Region) -> *mut u8 {
        let start = self.start.load(Ordering::Acquire);
        if start.is_null() { self.acquire(region, Access::Read) } else { start }
    }

    #[inline]
    #[track_caller]
    fn for_writing(&mut self, region: &Region) -> *mut u8 {
        if !*self.is_writing.get_mut() {
            *self = Indexing::default();
            self.acquire(region, Access::Write);
            *self.is_writing.get_mut() = true;
        }
        *self.start.get_mut()
    }

    #[cold]
    #[track_caller]
    fn acquire(&self, region: &Region, access: Access) -> *mut u8 {
        let mut slot = self.held.lock();
        let held = match slot.take().map_or_else(|| Held::acquire(region, access), Ok) {
            Ok(held) => slot.insert(held),
            Err(error) => panic!("{error}"),
        };
        self.start.store(held.address.as_ptr(), Ordering::Release);
        held.address.as_ptr()
    }
}

#[inline]
#[track_caller]
fn offset<const D: usize>(index: [usize; D], shape: [usize; D]) -> usize {
    let is_inside = index.into_iter().zip(shape).all(|(index, extent)| index < extent);
    assert!(is_inside, "index out of bounds: the shape is {shape:?} but the index is {index:?}");
    row_major(index, shape)
}

impl<T: Element, P: HostAccessible, const D: usize> Index<[usize; D]> for Array<T, P, D> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, index: [usize; D]) -> &T {
        let offset = offset(index, self.shape());
        // SAFETY: the element exists, and a hold keeps writers out until `self` is borrowed mutably.
        unsafe { &*self.indexing.for_reading(&self.buffer.region).cast::<T>().add(offset) }
    }
}

impl<T: Element, P: HostAccessible, const D: usize> IndexMut<[usize; D]> for Array<T, P, D> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, index: [usize; D]) -> &mut T {
        let offset = offset(index, self.shape());
        // SAFETY: the element exists, and a hold keeps all others out until `self` is borrowed again.
        unsafe { &mut *self.indexing.for_writing(&self.buffer.region).cast::<T>().add(offset) }
    }
}

impl<T: Element, P: HostAccessible> Index<usize> for Array<T, P> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, index: usize) -> &T {
        &self[[index]]
    }
}

impl<T: Element, P: HostAccessible> IndexMut<usize> for Array<T, P> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self[[index]]
    }
}
