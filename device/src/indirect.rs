//! Views in which a second buffer says what a work-item owns. The runtime has checked that buffer,
//! and nothing can change it.

use core::fmt;
use core::marker::PhantomData;
use core::ops::{Index, IndexMut};

use crate::Element;
use crate::abi::{
    Arg, Cursor, Dense, Pointers, Suits, Survey, WriteArg, layout_of, only_memories,
    opens_as_itself,
};
use crate::index::{Integer, OwnIndex};

macro_rules! indirect_view {
    ($(#[$doc:meta])* $view:ident, $arg:ident: $owned:ty, needs $promise:literal) => {
        $(#[$doc])*
        pub struct $view<'item, T, N = u32> {
            data: *mut T,
            numbers: *const N,
            len: usize,
            _borrow: PhantomData<&'item mut [T]>,
        }

        impl<T, N> $view<'_, T, N> {
            /// The number of work-items that own something.
            #[inline(always)]
            pub fn len(&self) -> usize {
                self.len
            }

            /// Whether there are none.
            #[inline(always)]
            pub fn is_empty(&self) -> bool {
                self.len == 0
            }
        }

        impl<T, N: Integer, I: OwnIndex<1>> Index<I> for $view<'_, T, N> {
            type Output = $owned;

            #[inline(always)]
            #[track_caller]
            fn index(&self, index: I) -> &$owned {
                // SAFETY: the index is below `len`, and what it owns is this work-item's alone.
                unsafe { &*self.owned_by(index.offset([self.len])) }
            }
        }

        impl<T, N: Integer, I: OwnIndex<1>> IndexMut<I> for $view<'_, T, N> {
            #[inline(always)]
            #[track_caller]
            fn index_mut(&mut self, index: I) -> &mut $owned {
                // SAFETY: as in `index`, and the item's only view of the buffer is borrowed mutably here.
                unsafe { &mut *self.owned_by(index.offset([self.len])) }
            }
        }

        impl<T, N> fmt::Debug for $view<'_, T, N> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($view)).field("len", &self.len).finish()
            }
        }

        opens_as_itself!([T, N] $view<'_, T, N>);

        #[doc = concat!("The capture behind a [`", stringify!($view), "`]. It takes the elements, and then the numbers.")]
        #[derive(Clone, Copy, Debug)]
        #[repr(transparent)]
        pub struct $arg<T, N>(WriteArg<T, 1, false>, PhantomData<N>);

        impl<T, N> $arg<T, N> {
            /// # Safety
            #[doc = $promise]
            #[inline]
            pub unsafe fn new(len: usize) -> Self {
                $arg(WriteArg::new([len], Dense), PhantomData)
            }
        }

        impl<K: crate::abi::ByItems, T, N> Suits<K> for $arg<T, N> {}

        // SAFETY: by the promise to `new`, different ids own different elements.
        unsafe impl<T: Element, N: Integer> Arg for $arg<T, N> {
            type Bound<'item> = $view<'item, T, N>;
            const LAYOUT: u64 = layout_of::<T>();
            const POINTERS: &'static Pointers = &Pointers::Pair(&Pointers::Exclusive, &Pointers::ReadOnly);
            const SPOILS_LANES: bool = true;
            only_memories!();

            #[inline]
            fn survey<const R: usize>(&self, survey: &mut Survey<R>) {
                survey.add_sizes(self.0.shape());
            }

            #[inline(always)]
            unsafe fn bind<'item, const R: usize>(
                &'item self,
                _: &'item mut (),
                cursor: &mut Cursor<'_, R>,
            ) -> Self::Bound<'item> {
                // SAFETY: the table has this capture's entries.
                let (data, numbers) = unsafe { (cursor.next_memory(), cursor.next_memory::<N>()) };
                let [len] = cursor.sizes(self.0.shape());
                $view { data, numbers, len, _borrow: PhantomData }
            }
        }
    };
}

indirect_view! {
    /// `buffer.segments(&offsets)` as a kernel sees it. Indexing it by the work-item's own
    /// [`Id`](crate::Id) gives a slice that no other item can reach.
    SegmentsView, SegmentsArg: [T],
    needs "There are `len + 1` numbers. None is negative, less than the one before, or past the elements' end."
}

impl<T, N: Integer> SegmentsView<'_, T, N> {
    /// # Safety
    /// `item` is below `len`.
    #[inline(always)]
    unsafe fn owned_by(&self, item: usize) -> *mut [T] {
        // SAFETY: both numbers exist, and lie in order within the elements.
        unsafe {
            let start = self.numbers.add(item).read().into_index();
            let end = self.numbers.add(item + 1).read().into_index();
            core::ptr::slice_from_raw_parts_mut(self.data.add(start), end - start)
        }
    }
}

indirect_view! {
    /// `buffer.permuted(&order)` as a kernel sees it. Indexing it by the work-item's own
    /// [`Id`](crate::Id) gives the element at that entry of the order.
    PermutedView, PermutedArg: T,
    needs "There are `len` elements, and `len` different numbers from 0 to below that."
}

impl<T, N: Integer> PermutedView<'_, T, N> {
    /// # Safety
    /// `item` is below `len`.
    #[inline(always)]
    unsafe fn owned_by(&self, item: usize) -> *mut T {
        // SAFETY: the number exists, and is an element's.
        unsafe { self.data.add(self.numbers.add(item).read().into_index()) }
    }
}
