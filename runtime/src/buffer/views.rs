//! The ways to make a strided view.

use std::alloc::Layout;
use std::array::from_fn;
use std::sync::Arc;

use sikl_device::__private::{Dimensions, OneMoreThan};

use super::sub::within;
use super::{WindowRanges, layout_of};
use crate::error::require;
use crate::memory::{Axis, Region, Strides};
use crate::{Buffer, BufferShape, Element, Result, Strided, StridedMut};

/// A view's data moves between devices in whole pieces of this size, or its columns would go one by one.
const PIECE_BYTES: usize = 64 << 10;

fn row_major_strides<const D: usize>(shape: [usize; D]) -> [usize; D] {
    from_fn(|d| shape[d + 1..].iter().fold(1usize, |stride, &len| stride.wrapping_mul(len)))
}

/// The number of elements from the first to the last.
pub(crate) fn span<const D: usize>(shape: [usize; D], strides: [usize; D]) -> Option<usize> {
    if shape.contains(&0) {
        return Some(0);
    }
    (0..D).try_fold(1usize, |span, d| span.checked_add((shape[d] - 1).checked_mul(strides[d])?))
}

/// Whether each stride, in rising order, steps over all that the smaller ones reach.
pub(crate) fn are_nested<const D: usize>(shape: [usize; D], strides: [usize; D]) -> bool {
    let mut axes: [_; D] = from_fn(|d| (strides[d], shape[d]));
    axes.sort_unstable();
    let grow = |span: usize, (stride, len)| (stride >= span).then(|| span + (len - 1) * stride);
    shape.contains(&0) || axes.into_iter().filter(|&(_, len)| len > 1).try_fold(1, grow).is_some()
}

/// All of `values` but that of `axis`.
pub(super) fn without<const D: usize, const E: usize>(
    values: [usize; D],
    axis: usize,
) -> [usize; E] {
    from_fn(|d| values[d + usize::from(d >= axis)])
}

impl<T: Element, const D: usize> Buffer<T, D> {
    /// How many elements apart the neighbours along each axis are.
    #[inline]
    pub fn strides(&self) -> [usize; D] {
        match &self.region.strides {
            None => row_major_strides(self.shape),
            Some(strides) => from_fn(|d| strides.axes[d].stride / size_of::<T>().max(1)),
        }
    }

    /// The elements whose indices are in `ranges`, with no copy. A tuple may mix kinds of range, as in `(.., 1..3)`.
    ///
    /// ```
    /// use sikl::prelude::*;
    ///
    /// let (q, mut grid) = (Queue::new()?, Buffer::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?);
    /// assert_eq!(grid.window([0..2, 1..3])?.to_vec()?, [2, 3, 5, 6]);
    /// let mut column = grid.window_mut([0..2, 0..1])?;
    /// q.fill(&mut column, 0)?;
    /// assert_eq!(grid.to_vec()?, [0, 2, 3, 0, 5, 6]);
    /// # Ok::<(), sikl::Error>(())
    /// ```
    pub fn window(&self, ranges: impl WindowRanges<D>) -> Result<Strided<'_, T, D>> {
        let (mut offset, mut shape, strides) = (0usize, self.shape, self.strides());
        for (d, range) in ranges.bounds().iter().enumerate() {
            let range = within(range, shape[d]).map_err(|it| it.context(format!("axis {d}")))?;
            offset = offset.wrapping_add(range.start.wrapping_mul(strides[d]));
            shape[d] = range.len();
        }
        // SAFETY: each index of the window is one of this buffer's.
        Ok(Strided::of_view(unsafe { self.view(offset, shape, strides) }))
    }

    /// As [`window`](Buffer::window), for writing.
    pub fn window_mut(&mut self, ranges: impl WindowRanges<D>) -> Result<StridedMut<'_, T, D>> {
        // SAFETY: different indices of the window are different indices of this buffer.
        self.window(ranges).map(|view| unsafe { view.into_mut() })
    }

    /// Several windows at once, as for a copy from one face to another. It is an error if two overlap.
    pub fn windows_mut<R: WindowRanges<D>, const N: usize>(
        &mut self,
        windows: [R; N],
    ) -> Result<[StridedMut<'_, T, D>; N]> {
        let mut views = Vec::<Strided<'_, T, D>>::new();
        for (later, ranges) in windows.into_iter().enumerate() {
            let view = self.window(ranges)?;
            for (earlier, other) in views.iter().enumerate() {
                require!(
                    !view.region.may_overlap(&other.region),
                    "windows {earlier} and {later} overlap"
                );
            }
            views.push(view);
        }
        let mut views = views.into_iter();
        // SAFETY: as in `window_mut`, and they are disjoint.
        Ok(from_fn(|_| unsafe { views.next().expect("there are as many").into_mut() }))
    }

    /// Every `step`th index of `axis`, from 0 on.
    pub fn step_by(&self, axis: usize, step: usize) -> Result<Strided<'_, T, D>> {
        self.check_axis(axis)?;
        require!(step > 0, "a view cannot have a step of 0");
        let (mut shape, mut strides) = (self.shape, self.strides());
        (shape[axis], strides[axis]) =
            (shape[axis].div_ceil(step), strides[axis].wrapping_mul(step));
        // SAFETY: each index of the view stands for one of this buffer's.
        Ok(Strided::of_view(unsafe { self.view(0, shape, strides) }))
    }

    /// As [`step_by`](Buffer::step_by), for writing.
    pub fn step_by_mut(&mut self, axis: usize, step: usize) -> Result<StridedMut<'_, T, D>> {
        // SAFETY: as in `window_mut`.
        self.step_by(axis, step).map(|view| unsafe { view.into_mut() })
    }

    /// Deals the indices of `axis` out to `N` views in turn: the even and the odd ones, if `N` is 2.
    pub fn deinterleave_mut<const N: usize>(
        &mut self,
        axis: usize,
    ) -> Result<[StridedMut<'_, T, D>; N]> {
        self.check_axis(axis)?;
        let whole = self.strides();
        Ok(from_fn(|first| {
            let (mut shape, mut strides) = (self.shape, whole);
            (shape[axis], strides[axis]) =
                (shape[axis].saturating_sub(first).div_ceil(N), whole[axis].wrapping_mul(N));
            // SAFETY: each index of this buffer is in one view, once.
            unsafe {
                Strided::of_view(self.view(first.wrapping_mul(whole[axis]), shape, strides))
                    .into_mut()
            }
        }))
    }

    /// The elements that have `index` along `axis`, in one dimension fewer.
    pub fn index_axis<const E: usize>(&self, axis: usize, index: usize) -> Result<Strided<'_, T, E>>
    where
        Dimensions<D>: OneMoreThan<E>,
    {
        self.check_axis(axis)?;
        let (extent, strides) = (self.shape[axis], self.strides());
        require!(
            index < extent,
            "the index {index} is not within axis {axis}, which is 0..{extent}"
        );
        let (offset, shape) = (index.wrapping_mul(strides[axis]), without(self.shape, axis));
        // SAFETY: each index of the view stands for one of this buffer's.
        Ok(Strided::of_view(unsafe { self.view(offset, shape, without(strides, axis)) }))
    }

    /// As [`index_axis`](Buffer::index_axis), for writing.
    pub fn index_axis_mut<const E: usize>(
        &mut self,
        axis: usize,
        index: usize,
    ) -> Result<StridedMut<'_, T, E>>
    where
        Dimensions<D>: OneMoreThan<E>,
    {
        // SAFETY: as in `window_mut`.
        self.index_axis(axis, index).map(|view| unsafe { view.into_mut() })
    }

    /// The same elements, with this buffer's axis `axes[d]` as axis `d`. A transpose is `[1, 0]`.
    pub fn permuted_axes(&self, axes: [usize; D]) -> Result<Strided<'_, T, D>> {
        require!(
            (0..D).all(|axis| axes.contains(&axis)),
            "{axes:?} does not name each of the axes 0..{D} once"
        );
        let strides = self.strides();
        // SAFETY: each index of the view stands for one of this buffer's.
        Ok(Strided::of_view(unsafe {
            self.view(0, axes.map(|d| self.shape[d]), axes.map(|d| strides[d]))
        }))
    }

    /// As [`permuted_axes`](Buffer::permuted_axes), for writing.
    pub fn permuted_axes_mut(&mut self, axes: [usize; D]) -> Result<StridedMut<'_, T, D>> {
        // SAFETY: as in `window_mut`.
        self.permuted_axes(axes).map(|view| unsafe { view.into_mut() })
    }

    /// The elements repeated to fill `shape`, by NumPy's rule: the last axes are matched, and each of
    /// this buffer's has the same extent or 1.
    pub fn broadcast<const E: usize>(
        &self,
        shape: impl BufferShape<E>,
    ) -> Result<Strided<'_, T, E>> {
        let (shape, own) = (shape.extents(), self.shape);
        require!(
            E >= D && (0..D).all(|d| own[d] == 1 || own[d] == shape[d + E - D]),
            "the shape {own:?} cannot be broadcast to {shape:?}"
        );
        layout_of::<T, E>(shape)?;
        let strides = self.strides();
        let stride =
            |d: usize| (d + D).checked_sub(E).filter(|&d| own[d] > 1).map_or(0, |d| strides[d]);
        // SAFETY: each index of the view stands for one of this buffer's, and their number was checked.
        Ok(Strided::of_view(unsafe { self.view(0, shape, from_fn(stride)) }))
    }

    /// Any view at all. Its element at an index is this buffer's, in row-major order, at `offset`
    /// plus each coordinate times its stride.
    pub fn strided<const E: usize>(
        &self,
        offset: usize,
        shape: impl BufferShape<E>,
        strides: [usize; E],
    ) -> Result<Strided<'_, T, E>> {
        let (shape, len) = (shape.extents(), self.len());
        self.check_dense("given other strides")?;
        let end = span(shape, strides).and_then(|span| span.checked_add(offset));
        require!(
            end.is_some_and(|end| end <= len),
            "the shape {shape:?} with the strides {strides:?}, from {offset} on, does not fit {len} elements"
        );
        layout_of::<T, E>(shape)?;
        // SAFETY: all were just checked, and a dense buffer has no gaps to land in.
        Ok(Strided::of_view(unsafe { self.view(offset, shape, strides) }))
    }

    /// As [`strided`](Buffer::strided), for writing. So that no two indices have one element, each
    /// stride must step over all that the smaller ones reach.
    pub fn strided_mut<const E: usize>(
        &mut self,
        offset: usize,
        shape: impl BufferShape<E>,
        strides: [usize; E],
    ) -> Result<StridedMut<'_, T, E>> {
        let view = self.strided(offset, shape, strides)?;
        require!(
            are_nested(view.shape, strides),
            "the strides {strides:?} overlap or interleave in the shape {:?}, so the view cannot be written",
            view.shape
        );
        // SAFETY: nested strides give each index an element of its own.
        Ok(unsafe { view.into_mut() })
    }

    pub(super) fn check_axis(&self, axis: usize) -> Result<()> {
        require!(axis < D, "the buffer has the axes 0..{D}, and no axis {axis}");
        Ok(())
    }

    pub(super) fn check_dense(&self, what: &str) -> Result<()> {
        require!(
            self.region.strides.is_none(),
            "a strided view with gaps cannot be {what}: copy it to a buffer first"
        );
        Ok(())
    }

    /// A second handle to some elements. One with no gaps is an ordinary part of the buffer.
    ///
    /// # Safety
    /// Each is one of this buffer's, counted from its first, and packed they fit a `Layout`.
    pub(crate) unsafe fn view<const E: usize>(
        &self,
        offset: usize,
        shape: [usize; E],
        strides: [usize; E],
    ) -> Buffer<T, E> {
        let (size, whole, dense) = (size_of::<T>(), &self.region, row_major_strides(shape));
        let region = if size == 0 || shape.contains(&0) {
            whole.part(0..0)
        } else {
            // The stride of an axis with one element means nothing.
            let last = |d| usize::from(d == E - 1);
            let is_dense = (0..E).all(|d| shape[d] == 1 || strides[d] == dense[d]);
            let strides: [_; E] = from_fn(|d| if shape[d] == 1 { last(d) } else { strides[d] });
            let first_byte = whole.first_byte() + offset * size;
            let end = first_byte + size * span(shape, strides).expect("it is within this buffer");
            let pieces = (first_byte / PIECE_BYTES * PIECE_BYTES).max(whole.bytes.start)
                ..end.next_multiple_of(PIECE_BYTES).min(whole.bytes.end);
            let axes = (0..E).map(|d| Axis { len: shape[d], stride: strides[d] * size }).collect();
            let strides = Strides { first_byte, element: Layout::new::<T>(), axes };
            Region {
                storage: whole.storage.clone(),
                bytes: if is_dense { first_byte..end } else { pieces },
                strides: (!is_dense).then(|| Arc::new(strides)),
            }
        };
        // SAFETY: the region has just those elements.
        unsafe { Buffer::of_region(region, shape) }
    }
}
