//! The line or the block of a buffer that one work-item owns.

use core::fmt;
use core::marker::PhantomData;
use core::ops::{Index, IndexMut};

use crate::ViewIndex;
use crate::abi::{each_dimension, opens_as_itself, per_dimension, product, strided};
use crate::index::OwnIndex;
use crate::indices::Indices;
use crate::partition::Placed;

/// The elements that one work-item owns: a line or a block. Its indices start at zero, and are checked.
///
/// As a slice is, it is only ever borrowed, so that it cannot be moved or swapped apart from its elements.
pub struct Part<'item, T, const D: usize = 1, End: ?Sized = [()]> {
    /// The buffer's first element.
    pub(crate) data: *mut T,
    pub(crate) placed: Placed<D>,
    pub(crate) _borrow: PhantomData<&'item mut [T]>,
    pub(crate) _end: End,
}

impl<T, const D: usize> Part<'_, T, D> {
    /// The extent of each dimension. A block at the buffer's edge may be short.
    #[inline(always)]
    pub fn shape(&self) -> [usize; D] {
        self.placed.shape
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        product(self.shape())
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where the element at `index` of a block is in the buffer. For a line, it is `index`.
    #[inline(always)]
    pub fn position(&self, index: impl ViewIndex<D>) -> [usize; D] {
        let (index, Placed { origin, steps, .. }) = (index.unchecked(), self.placed);
        per_dimension(|d| origin[d].wrapping_add(index[d].wrapping_mul(steps[d])))
    }

    /// Iterates over the elements in row-major order.
    #[inline(always)]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator + Clone {
        // SAFETY: each index is within the shape, and the elements are this work-item's.
        self.indices().map(|index| unsafe { &*self.at(index) })
    }

    /// As [`iter`](Self::iter), for writing.
    #[inline(always)]
    pub fn iter_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut T> + ExactSizeIterator {
        let part = &*self;
        // SAFETY: as in `iter`. No two indices have one element, and the part stays borrowed.
        part.indices().map(|index| unsafe { &mut *part.at(index) })
    }

    /// Sets every element to `value`.
    #[inline(always)]
    pub fn fill(&mut self, value: T)
    where
        T: Copy,
    {
        self.for_each_mut(|_, element| *element = value);
    }

    /// Exchanges two elements.
    #[inline(always)]
    #[track_caller]
    pub fn swap(&mut self, a: impl ViewIndex<D>, b: impl ViewIndex<D>)
    where
        T: Copy,
    {
        (self[a], self[b]) = (self[b], self[a]);
    }

    /// Calls `visit` with the [`position`](Self::position) of each element, and the element.
    #[inline(always)]
    pub fn for_each_mut(&mut self, mut visit: impl FnMut([usize; D], &mut T)) {
        let Placed { origin, steps, ends, shared_block, .. } = self.placed;
        let (mut index, mut position) = ([0usize; D], origin);
        // A proof sees that these positions are below their ends, which it would not from their number.
        macro_rules! along {
            ($positions:ident, $axis:literal $($inner:literal)*) => {{
                let d = const { $axis % D };
                index[d] = 0;
                for at in $positions(d) {
                    position[d] = at;
                    if const { $axis + 1 < D } {
                        along!($positions, $($inner)*);
                        // With the launch's sizes as constants, this leaves no loop over a group's one row.
                        if self.is_flat(d) {
                            break;
                        }
                    } else {
                        // SAFETY: as in `iter_mut`. Each loop has as many steps as the shape says.
                        visit(position, unsafe { &mut *self.at(index) });
                    }
                    index[d] = index[d].wrapping_add(1);
                }
            }};
            ($positions:ident,) => {{}};
        }
        let every = |d: usize| origin[d]..ends[d];
        let in_turn = |d: usize| every(d).step_by(steps[d]);
        match shared_block {
            None => along!(every, 0 1 2 3 4 5),
            Some(_) => along!(in_turn, 0 1 2 3 4 5),
        }
    }

    #[inline(always)]
    fn indices(&self) -> Indices<D> {
        let mut is_one_row = true;
        each_dimension!(d < D, { is_one_row &= d == D - 1 || self.is_flat(d) });
        Indices::new(self.shape(), is_one_row)
    }

    /// Whether it is a share of a block in which no item has a second element along `axis`.
    #[inline(always)]
    fn is_flat(&self, axis: usize) -> bool {
        self.placed.shared_block.is_some_and(|block| block[axis] <= self.placed.steps[axis])
    }

    /// # Safety
    /// `index` is within the shape.
    #[inline(always)]
    unsafe fn at(&self, index: [usize; D]) -> *mut T {
        // SAFETY: only a work-item that has a part gets at one, and all of that is in the buffer.
        unsafe {
            let element = self.data.add(self.placed.offset + strided(index, self.placed.strides));
            // An iterator's `Option` would otherwise be tested for each element.
            core::hint::assert_unchecked(!element.is_null());
            element
        }
    }
}

impl<T, I: ViewIndex<D>, const D: usize> Index<I> for Part<'_, T, D> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &T {
        // SAFETY: the element exists and belongs to this work-item alone.
        unsafe { &*self.at(index.checked(self.shape())) }
    }
}

impl<T, I: ViewIndex<D>, const D: usize> IndexMut<I> for Part<'_, T, D> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut T {
        // SAFETY: as in `index`, and the only part that has it is borrowed mutably here.
        unsafe { &mut *self.at(index.checked(self.shape())) }
    }
}

impl<T, const D: usize> fmt::Debug for Part<'_, T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Part").field("shape", &self.shape()).finish()
    }
}

/// A buffer's lines or blocks as a kernel sees them. Indexing by the work-item's own
/// [`Id`](crate::Id), in `E` dimensions, gives its [`Part`], in `D`.
pub struct PartsView<'item, T, const E: usize = 1, const D: usize = 1> {
    pub(crate) counts: [usize; E],
    /// It means nothing unless the id is within `counts`.
    pub(crate) own: Part<'item, T, D, [(); 0]>,
}

impl<T, const E: usize, const D: usize> PartsView<'_, T, E, D> {
    /// The number of parts along each dimension.
    #[inline(always)]
    pub fn shape(&self) -> [usize; E] {
        self.counts
    }
}

impl<'item, T, I: OwnIndex<E>, const E: usize, const D: usize> Index<I>
    for PartsView<'item, T, E, D>
{
    type Output = Part<'item, T, D>;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &Self::Output {
        index.checked(self.counts);
        &self.own
    }
}

impl<T, I: OwnIndex<E>, const E: usize, const D: usize> IndexMut<I> for PartsView<'_, T, E, D> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut Self::Output {
        index.checked(self.counts);
        &mut self.own
    }
}

impl<T, const E: usize, const D: usize> fmt::Debug for PartsView<'_, T, E, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PartsView").field("shape", &self.counts).finish()
    }
}

opens_as_itself!([T, const E: usize, const D: usize] PartsView<'_, T, E, D>);
