//! Buffers as a kernel sees them.

use core::marker::PhantomData;
use core::ops::{Index, IndexMut};

use crate::ViewIndex;
use crate::abi::{each_dimension, row_major, strided};
use crate::index::{Locate, OwnIndex};

/// Elements somewhere in memory: the part that every kind of view shares.
pub(crate) struct Elements<T, const D: usize> {
    pub(crate) data: *mut T,
    pub(crate) shape: [usize; D],
    /// `None` for row-major order with no gaps. The capture's type decides, so inlined code tests nothing.
    pub(crate) strides: Option<[usize; D]>,
    /// The work-item's own element, if the launch has shown that every item has one. On the GPU
    /// it may be a copy in registers, which is how neighbouring items share one wide access.
    pub(crate) own: Option<*mut T>,
}

impl<T, const D: usize> Elements<T, D> {
    #[inline(always)]
    pub(crate) fn dense(data: *mut T, shape: [usize; D]) -> Self {
        Elements { data, shape, strides: None, own: None }
    }

    #[inline(always)]
    pub(crate) fn offset(&self, coords: [usize; D]) -> usize {
        match self.strides {
            None => row_major(coords, self.shape),
            Some(strides) => strided(coords, strides),
        }
    }

    /// Panics unless the elements that share their indices before dimension `first` make a slice.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn assert_dense_from(&self, first: usize) {
        let Some(strides) = self.strides else { return };
        let (mut len, mut is_dense) = (1usize, true);
        each_dimension!(step < D, {
            let d = D - 1 - step;
            if d >= first {
                is_dense &= self.shape[d] == 1 || strides[d] == len;
                len = len.wrapping_mul(self.shape[d]);
            }
        });
        assert!(is_dense || len == 0, "these elements of a strided view are no slice: index them");
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn locate<I: Locate<D>>(&self, index: I) -> *mut T {
        match self.own {
            Some(own) if I::IS_OWN => own,
            // SAFETY: the coordinates are within the shape, so the element is in the allocation.
            _ => unsafe { self.data.add(self.offset(index.checked(self.shape))) },
        }
    }
}

impl<T, const D: usize> Clone for Elements<T, D> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const D: usize> Copy for Elements<T, D> {}

/// Gives a view the queries that a buffer has.
macro_rules! shape_queries {
    ($view:ident) => {
        impl<T, const D: usize> $view<'_, T, D> {
            /// The number of elements.
            #[inline(always)]
            pub fn len(&self) -> usize {
                $crate::abi::product(self.elements.shape)
            }

            /// Whether there are no elements.
            #[inline(always)]
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The extent of each dimension.
            #[inline(always)]
            pub fn shape(&self) -> [usize; D] {
                self.elements.shape
            }
        }

        impl<T, const D: usize> core::fmt::Debug for $view<'_, T, D> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_struct(stringify!($view)).field("shape", &self.elements.shape).finish()
            }
        }
    };
}
pub(crate) use shape_queries;

/// Gives a view in which every work-item may reach every `$element` the ways of a slice.
macro_rules! slice_queries {
    ($view:ident, $element:ty) => {
        impl<'item, T, const D: usize> $view<'item, T, D> {
            /// All elements, in row-major order.
            ///
            /// # Panics
            /// If it is a strided view with gaps.
            #[inline(always)]
            #[track_caller]
            pub fn as_slice(&self) -> &'item [$element] {
                self.elements.assert_dense_from(0);
                // SAFETY: the elements exist for `'item`, and this view shares every one of them.
                unsafe { core::slice::from_raw_parts(self.elements.data.cast(), self.len()) }
            }

            /// Iterates over [`as_slice`](Self::as_slice).
            #[inline(always)]
            #[track_caller]
            pub fn iter(&self) -> core::slice::Iter<'item, $element> {
                self.as_slice().iter()
            }

            /// The elements whose first index is `index`.
            ///
            /// # Panics
            /// If there is no such row, or it has gaps.
            #[inline(always)]
            #[track_caller]
            pub fn row(&self, index: usize) -> &'item [$element] {
                let mut shape = self.elements.shape;
                let row = $crate::index::Locate::offset(index, [shape[0]]);
                shape[0] = 1;
                let width = $crate::abi::product(shape);
                self.elements.assert_dense_from(1);
                let start = row * self.elements.strides.map_or(width, |strides| strides[0]);
                // SAFETY: the row is below the first extent, so all of it is among the elements.
                unsafe { core::slice::from_raw_parts(self.elements.data.add(start).cast(), width) }
            }

            /// The element at `index`, with no bounds check.
            ///
            /// # Safety
            /// Indexing by `index` would not panic.
            #[inline(always)]
            pub unsafe fn get_unchecked(&self, index: impl ViewIndex<D>) -> &'item $element {
                // SAFETY: the caller says that the element exists.
                unsafe { &*self.elements.data.add(self.elements.offset(index.unchecked())).cast() }
            }
        }

        impl<'item, T, const D: usize> IntoIterator for $view<'item, T, D> {
            type Item = &'item $element;
            type IntoIter = core::slice::Iter<'item, $element>;

            #[inline(always)]
            fn into_iter(self) -> Self::IntoIter {
                self.iter()
            }
        }
    };
}
pub(crate) use slice_queries;

/// A buffer that the kernel only reads. Any work-item may read any element; indices are checked.
#[derive(Clone, Copy)]
pub struct View<'item, T, const D: usize = 1> {
    pub(crate) elements: Elements<T, D>,
    pub(crate) _borrow: PhantomData<&'item [T]>,
}

// SAFETY: it gives only shared references to its elements.
unsafe impl<T: Sync, const D: usize> Sync for View<'_, T, D> {}

shape_queries!(View);
slice_queries!(View, T);

impl<T, I: ViewIndex<D>, const D: usize> Index<I> for View<'_, T, D> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &T {
        // SAFETY: the element exists, and nothing writes to the buffer during the launch.
        unsafe { &*self.elements.locate(index) }
    }
}

/// A buffer that the kernel writes. A work-item reads and writes it only at its own
/// [`Id`](crate::Id).
pub struct ViewMut<'item, T, const D: usize = 1> {
    pub(crate) elements: Elements<T, D>,
    pub(crate) _borrow: PhantomData<&'item mut [T]>,
}

shape_queries!(ViewMut);

impl<T, I: OwnIndex<D>, const D: usize> Index<I> for ViewMut<'_, T, D> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &T {
        // SAFETY: the element exists and belongs to this work-item alone.
        unsafe { &*self.elements.locate(index) }
    }
}

impl<T, I: OwnIndex<D>, const D: usize> IndexMut<I> for ViewMut<'_, T, D> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut T {
        // SAFETY: the element exists and belongs to this work-item alone, whose only view of the
        // buffer is borrowed mutably here.
        unsafe { &mut *self.elements.locate(index) }
    }
}
