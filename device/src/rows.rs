//! A view that gives each work-item a slice of its own.

use core::fmt;
use core::ops::{Index, IndexMut};

use crate::abi::{Arg, Cursor, Dense, Pointers, Suits, Survey, WriteArg, opens_as_itself};
use crate::index::OwnIndex;
use crate::{Element, ViewMut};

/// `buffer.rows()` or `buffer.chunks(width)` as a kernel sees it. Indexing it by the work-item's
/// own [`Id`](crate::Id) gives a slice that no other item can reach.
pub struct RowsView<'item, T> {
    view: ViewMut<'item, T>,
    count: usize,
    width: usize,
}

impl<T> RowsView<'_, T> {
    /// The number of rows.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are no rows.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline(always)]
    #[track_caller]
    fn row(&self, index: impl OwnIndex<1>) -> *mut [T] {
        let start = index.offset([self.count]) * self.width;
        // SAFETY: `RowsArg::new` had the promise that every row starts inside the buffer.
        let data = unsafe { self.view.elements.data.add(start) };
        core::ptr::slice_from_raw_parts_mut(data, self.width.min(self.view.len() - start))
    }
}

impl<T, I: OwnIndex<1>> Index<I> for RowsView<'_, T> {
    type Output = [T];

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &[T] {
        // SAFETY: the row exists and belongs to this work-item alone.
        unsafe { &*self.row(index) }
    }
}

impl<T, I: OwnIndex<1>> IndexMut<I> for RowsView<'_, T> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut [T] {
        // SAFETY: the row exists and belongs to this work-item alone, whose only view of the
        // buffer is borrowed mutably here.
        unsafe { &mut *self.row(index) }
    }
}

impl<T> fmt::Debug for RowsView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowsView").field("len", &self.count).field("width", &self.width).finish()
    }
}

opens_as_itself!([T] RowsView<'_, T>);

/// The capture behind a [`RowsView`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RowsArg<A> {
    elements: A,
    count: usize,
    width: usize,
}

impl<T> RowsArg<WriteArg<T, 1, false>> {
    /// Describes `len` elements as `count` rows of `width`, of which the last may be short.
    ///
    /// # Safety
    /// No row starts after `len`.
    #[inline]
    pub unsafe fn new(len: usize, count: usize, width: usize) -> Self {
        RowsArg { elements: WriteArg::new([len], Dense), count, width }
    }
}

impl<K: crate::abi::ByItems, A> Suits<K> for RowsArg<A> {}

// SAFETY: rows are disjoint, and an own index gives each to one work-item.
unsafe impl<T: Element> Arg for RowsArg<WriteArg<T, 1, false>> {
    type Bound<'item> = RowsView<'item, T>;
    type State = <WriteArg<T, 1, false> as Arg>::State;
    const LAYOUT: u64 = WriteArg::<T, 1, false>::LAYOUT;
    const POINTERS: &'static Pointers = &Pointers::Exclusive;

    #[inline]
    fn survey<const D: usize>(&self, survey: &mut Survey<D>) {
        self.elements.survey(survey);
    }

    #[inline(always)]
    unsafe fn begin<const D: usize>(&self, cursor: &mut Cursor<'_, D>) -> Self::State {
        // SAFETY: passed on from the caller.
        unsafe { self.elements.begin(cursor) }
    }

    #[inline(always)]
    unsafe fn bind<'item, const D: usize>(
        &'item self,
        state: &'item mut Self::State,
        cursor: &mut Cursor<'_, D>,
    ) -> RowsView<'item, T> {
        // SAFETY: passed on from the caller.
        let view = unsafe { self.elements.bind(state, cursor) };
        RowsView { view, count: self.count, width: self.width }
    }

    #[inline(always)]
    unsafe fn end<const D: usize>(&self, state: &mut Self::State, cursor: &mut Cursor<'_, D>) {
        // SAFETY: passed on from the caller.
        unsafe { self.elements.end(state, cursor) }
    }
}
