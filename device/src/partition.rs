//! The ways to share a buffer out among work-items, in lines or in blocks. The host fixes every number.

use core::marker::PhantomData;

use crate::abi::{
    Arg, Cursor, Dense, Pointers, Suits, Survey, WriteArg, layout_of, only_memories, per_dimension,
    strided,
};
use crate::{Element, Part, PartsView};

/// Where one work-item's elements are.
#[derive(Clone, Copy, Debug)]
pub struct Placed<const D: usize> {
    /// Of the first, in memory.
    pub(crate) offset: usize,
    pub(crate) strides: [usize; D],
    pub(crate) shape: [usize; D],
    /// The first one's index in the buffer, and how that grows from each to the next.
    pub(crate) origin: [usize; D],
    pub(crate) steps: [usize; D],
    /// Its indices in the buffer are those from the origin on that are below these.
    pub(crate) ends: [usize; D],
    /// The extents of the block that it is a share of. With none, every step is 1.
    pub(crate) shared_block: Option<[usize; D]>,
}

/// Gives each id in `E` dimensions a part in `D`.
///
/// # Safety
/// Where the array's strides do not overlap, no two ids within the counts share an element, nor do
/// two indices of one part, and every element is the array's.
pub unsafe trait Partition<const E: usize, const D: usize>: Element {
    /// Tells the launch of all the numbers that `place` takes from the cursor.
    fn survey<const R: usize>(&self, survey: &mut Survey<R>);

    /// The counts, and the part of the work-item at the cursor. That is anything if it has none.
    fn place<const R: usize>(&self, cursor: &Cursor<'_, R>) -> ([usize; E], Placed<D>);
}

/// The lines along one axis.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LineLayout<const E: usize> {
    /// The extents of the other axes.
    pub counts: [usize; E],
    /// Their strides.
    pub strides: [usize; E],
    /// The extent and the stride of the lines' own.
    pub axis: [usize; 2],
}

// SAFETY: an id and an index in its line are one index of the array.
unsafe impl<const E: usize> Partition<E, 1> for LineLayout<E> {
    #[inline]
    fn survey<const R: usize>(&self, survey: &mut Survey<R>) {
        survey.add_sizes(self.counts.into_iter().chain(self.strides).chain(self.axis));
        survey.covered &= self.strides[E - 1] == 1;
    }

    #[inline(always)]
    fn place<const R: usize>(&self, cursor: &Cursor<'_, R>) -> ([usize; E], Placed<1>) {
        let offset = strided(cursor.place(), cursor.strides(self.strides));
        let [len, stride] = cursor.sizes(self.axis);
        let placed = Placed {
            offset,
            strides: [stride],
            shape: [len],
            origin: [0],
            steps: [1],
            ends: [len],
            shared_block: None,
        };
        (cursor.sizes(self.counts), placed)
    }
}

/// Blocks of an array whose last stride is 1. If `SHARED`, a group of items takes turns at the
/// elements of each.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BlockLayout<const D: usize, const SHARED: bool> {
    /// The array's.
    pub extents: [usize; D],
    /// The array's.
    pub strides: [usize; D],
    /// The extents of a whole block, which are not zero.
    pub block: [usize; D],
    /// Those of a group, which are not zero.
    pub group: [usize; D],
    /// The number of blocks times the group's extent.
    pub counts: [usize; D],
}

// SAFETY: along each axis, blocks are disjoint runs within the array, and the items of a group have
// the indices of one run with different remainders.
unsafe impl<const D: usize, const SHARED: bool> Partition<D, D> for BlockLayout<D, SHARED> {
    #[inline]
    fn survey<const R: usize>(&self, survey: &mut Survey<R>) {
        let all = [self.extents, self.strides, self.block, self.group, self.counts];
        survey.add_sizes(all.into_iter().flatten());
    }

    #[inline(always)]
    fn place<const R: usize>(&self, cursor: &Cursor<'_, R>) -> ([usize; D], Placed<D>) {
        let (id, mut strides) = (cursor.sizes(cursor.place::<D>()), cursor.sizes(self.strides));
        strides[D - 1] = 1;
        let (whole, block) = (cursor.sizes(self.extents), cursor.sizes(self.block));
        // The maximum only spares a panic path.
        let steps = per_dimension(|d| if SHARED { cursor.sizes(self.group)[d].max(1) } else { 1 });
        let start: [usize; D] = per_dimension(|d| (id[d] / steps[d]).wrapping_mul(block[d]));
        let turn = |d: usize| id[d] % steps[d];
        let shape = per_dimension(|d| {
            let extent = block[d].min(whole[d].wrapping_sub(start[d]));
            extent.wrapping_add(steps[d] - 1 - turn(d)) / steps[d]
        });
        let origin = per_dimension(|d| start[d].wrapping_add(turn(d)));
        let offset = strided(origin, strides);
        let strides = per_dimension(|d| strides[d].wrapping_mul(steps[d]));
        let ends = per_dimension(|d| whole[d].min(start[d].wrapping_add(block[d])));
        let shared_block = SHARED.then_some(block);
        (
            cursor.sizes(self.counts),
            Placed { offset, strides, shape, origin, steps, ends, shared_block },
        )
    }
}

/// The capture behind a [`PartsView`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PartsArg<T, P, const E: usize, const D: usize> {
    /// All from the array's first element to its last.
    span: WriteArg<T, 1, false>,
    partition: P,
}

impl<T, P, const E: usize, const D: usize> PartsArg<T, P, E, D> {
    /// # Safety
    /// `partition` describes an array within `span` elements, whose strides do not overlap.
    #[inline]
    pub unsafe fn new(span: usize, partition: P) -> Self {
        PartsArg { span: WriteArg::new([span], Dense), partition }
    }
}

impl<K: crate::abi::ByItems, T, P, const E: usize, const D: usize> Suits<K>
    for PartsArg<T, P, E, D>
{
}

// SAFETY: parts are disjoint, and the view gives a work-item only that of its own id.
unsafe impl<T: Element, P: Partition<E, D>, const E: usize, const D: usize> Arg
    for PartsArg<T, P, E, D>
{
    type Bound<'item> = PartsView<'item, T, E, D>;
    const LAYOUT: u64 = layout_of::<T>();
    const POINTERS: &'static Pointers = &Pointers::Exclusive;
    const SPOILS_LANES: bool = true;
    only_memories!();

    #[inline]
    fn survey<const R: usize>(&self, survey: &mut Survey<R>) {
        survey.add_sizes(self.span.shape());
        self.partition.survey(survey);
    }

    #[inline(always)]
    unsafe fn bind<'item, const R: usize>(
        &'item self,
        _: &'item mut (),
        cursor: &mut Cursor<'_, R>,
    ) -> Self::Bound<'item> {
        // SAFETY: the table has this capture's entry.
        let data = unsafe { cursor.next_memory() };
        let (counts, placed) = self.partition.place(cursor);
        PartsView { counts, own: Part { data, placed, _borrow: PhantomData, _end: [] } }
    }
}
