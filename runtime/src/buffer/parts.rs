//! Lines and blocks, of which each work-item owns one.

use std::array::from_fn;
use std::fmt;
use std::marker::PhantomData;

use sikl_device::__private::{BlockLayout, Dimensions, LineLayout, OneMoreThan, PartsArg};

use super::views::{span, without};
use crate::error::require;
use crate::lowering::{ReadCapture, captures_as_owner};
use crate::memory::Region;
use crate::schedule::{Access, Uses};
use crate::{Buffer, Element, NdRange, Result};

/// A buffer of which each work-item may write one line. [`Buffer::lines`] makes it, and a kernel
/// sees it as a [`PartsView`](crate::PartsView). `E` is the number of the other axes.
pub struct Lines<'buffer, T, const E: usize = 1>(Shared<'buffer, T>, LineLayout<E>);

/// A buffer of which each work-item may write one block, or if `SHARED` its share of one.
/// [`Buffer::blocks`] and [`Buffer::group_blocks`] make it, and a kernel sees it as a
/// [`PartsView`](crate::PartsView).
pub struct Blocks<'buffer, T, const D: usize = 1, const SHARED: bool = false>(
    Shared<'buffer, T>,
    BlockLayout<D, SHARED>,
);

/// The elements that are shared out.
struct Shared<'buffer, T> {
    region: &'buffer Region,
    span: usize,
    _elements: PhantomData<&'buffer mut T>,
}

impl<T: Element, const D: usize> Buffer<T, D> {
    /// Gives each work-item the line along `axis` whose other indices are its id, as `lines[i]`.
    ///
    /// ```
    /// use sikl::prelude::*;
    ///
    /// #[kernel]
    /// fn main() -> sikl::Result<()> {
    ///     // Two components of three points, as a structure of arrays.
    ///     let (q, mut points) = (Queue::new()?, Buffer::filled([2, 3], 0)?);
    ///     let mut point = points.lines(0)?;
    ///     q.parallel_for(point.shape(), |i| (point[i][0], point[i][1]) = (i[0], i * 10))?;
    ///     assert_eq!(points.to_vec()?, [0, 1, 2, 0, 10, 20]);
    ///     Ok(())
    /// }
    /// ```
    pub fn lines<const E: usize>(&mut self, axis: usize) -> Result<Lines<'_, T, E>>
    where
        Dimensions<D>: OneMoreThan<E>,
    {
        self.check_axis(axis)?;
        let (shape, strides) = (self.shape, self.strides());
        let (counts, axis, strides) =
            (without(shape, axis), [shape[axis], strides[axis]], without(strides, axis));
        Ok(Lines(self.shared(), LineLayout { counts, strides, axis }))
    }

    /// Cuts the buffer into blocks of these extents, and gives work-item `i` one as `blocks[i]`.
    /// The last along each axis may be short.
    pub fn blocks(&mut self, block: [usize; D]) -> Result<Blocks<'_, T, D>> {
        self.cut(block, [1; D])
    }

    /// As [`blocks`](Buffer::blocks), but each block goes to a work-group of the extents `group`,
    /// whose items take its elements in turn. So neighbouring items have neighbouring elements.
    ///
    /// ```
    /// use sikl::prelude::*;
    ///
    /// #[kernel]
    /// fn subtract_row_means(q: &Queue, x: &Buffer<f32, 2>, y: &mut Buffer<f32, 2>) -> sikl::Result<Event> {
    ///     let [_, width] = x.shape();
    ///     let mut row = y.group_blocks([1, width], [1, 256])?;
    ///     q.parallel_for(row.nd_range(), |it| {
    ///         let mut sum = 0.0;
    ///         row[it.id()].for_each_mut(|at, _| sum += x[at]);
    ///         let mean = it.group().reduce(sum, |a, b| a + b) / width as f32;
    ///         row[it.id()].for_each_mut(|at, y| *y = x[at] - mean);
    ///     })
    /// }
    /// ```
    pub fn group_blocks(
        &mut self,
        block: [usize; D],
        group: [usize; D],
    ) -> Result<Blocks<'_, T, D, true>> {
        self.cut(block, group)
    }

    fn cut<const SHARED: bool>(
        &self,
        block: [usize; D],
        group: [usize; D],
    ) -> Result<Blocks<'_, T, D, SHARED>> {
        let (shape, strides) = (self.shape, self.strides());
        require!(!block.contains(&0), "the block {block:?} is empty");
        require!(!group.contains(&0), "the group {group:?} is empty");
        require!(
            strides[D - 1] == 1,
            "blocks need neighbouring elements along the last axis, but its stride is {}",
            strides[D - 1]
        );
        let count = |d: usize| shape[d].div_ceil(block[d]).saturating_mul(group[d]);
        require!(
            (0..D).all(|d| count(d).max(shape[d]).max(group[d]) <= isize::MAX as usize),
            "the groups {group:?} have too many work-items"
        );
        let (counts, block) = (from_fn(count), from_fn(|d| block[d].min(shape[d].max(1))));
        Ok(Blocks(self.shared(), BlockLayout { extents: shape, strides, block, group, counts }))
    }

    fn shared(&self) -> Shared<'_, T> {
        let span = span(self.shape, self.strides()).expect("it is within the storage");
        Shared { region: &self.region, span, _elements: PhantomData }
    }
}

impl<T, const E: usize> Lines<'_, T, E> {
    /// The extents of the other axes, which are the range to launch over.
    pub fn shape(&self) -> [usize; E] {
        self.1.counts
    }
}

impl<T, const D: usize, const SHARED: bool> Blocks<'_, T, D, SHARED> {
    /// The number of owners along each axis, which is the range to launch over.
    pub fn shape(&self) -> [usize; D] {
        self.1.counts
    }
}

impl<T, const D: usize> Blocks<'_, T, D, true> {
    /// That range, with one work-group for each block.
    pub fn nd_range(&self) -> NdRange<D> {
        NdRange::new(self.1.counts, self.1.group)
    }
}

macro_rules! parts {
    ([$($parameter:tt)*] $parts:ident<$($argument:ident),*> => $arg:ty) => {
        // SAFETY: the region has the span, and is written. Two captures of it overlap, which the launch refuses.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: Element, $($parameter)*> ReadCapture for $parts<'_, T, $($argument),*> {
            type Arg<const OWN: bool> = $arg;

            #[inline]
            fn capture<'borrow, const OWN: bool>(&'borrow self, uses: &mut Uses<'borrow>) -> $arg {
                uses.push_in_place(self.0.region, Access::Write);
                // SAFETY: the layout is that of a buffer that was borrowed mutably, whose strides never overlap.
                unsafe { PartsArg::new(self.0.span, self.1) }
            }
        }

        captures_as_owner!([T: Element, $($parameter)*] $parts<'_, T, $($argument),*>);

        impl<T, $($parameter)*> fmt::Debug for $parts<'_, T, $($argument),*> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($parts)).field("shape", &self.shape()).finish_non_exhaustive()
            }
        }
    };
}

parts!([const E: usize] Lines<E> => PartsArg<T, LineLayout<E>, E, 1>);
parts!([const D: usize, const SHARED: bool] Blocks<D, SHARED> => PartsArg<T, BlockLayout<D, SHARED>, D, D>);
