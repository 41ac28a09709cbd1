//! Parts of a buffer, and other shapes and types for the same bytes.
//!
//! A sub-buffer is a second `Buffer` over the same storage, so every function takes one. Safe code
//! can swap that `Buffer` out of its borrow. That is sound, because each command and accessor is
//! checked against the storage too.

use std::marker::PhantomData;
use std::ops::{Bound, Deref, DerefMut, Range, RangeBounds};

use bytemuck::Pod;

use super::capture::{read_through_deref, write_through_deref};
use super::check_shape;
use crate::error::require;
use crate::{Buffer, BufferShape, Element, Result};

/// A borrowed [`Buffer`] that can only be read: a part of another, or another view of its bytes.
#[derive(Debug)]
pub struct SubBuffer<'parent, T, const D: usize = 1>(Buffer<T, D>, PhantomData<&'parent ()>);

/// A [`SubBuffer`] that can be written. Commands on disjoint parts do not wait for each other.
#[derive(Debug)]
pub struct SubBufferMut<'parent, T, const D: usize = 1>(SubBuffer<'parent, T, D>);

impl<T, const D: usize> SubBuffer<'_, T, D> {
    pub(crate) fn new(buffer: Buffer<T, D>) -> Self {
        SubBuffer(buffer, PhantomData)
    }
}

/// The ends of `range`, which must be within `0..extent`.
pub(super) fn within(range: &impl RangeBounds<usize>, extent: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&before) => before as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => extent as u128,
    };
    require!(
        start <= end && end <= extent as u128,
        "the range {start}..{end} is not within the buffer's 0..{extent}"
    );
    Ok(start as usize..end as usize)
}

impl<T: Element, const D: usize> Buffer<T, D> {
    /// The elements whose first index is in `range`: whole rows, in more than one dimension.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<SubBuffer<'_, T, D>> {
        let Range { start, end } = within(&range, self.shape[0])?;
        Ok(self.rows_between(start, end))
    }

    /// As [`slice`](Buffer::slice), for writing.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SubBufferMut<'_, T, D>> {
        self.slice(range).map(SubBufferMut)
    }

    /// The elements whose first index is below `middle`, and the rest.
    pub fn split_at_mut(
        &mut self,
        middle: usize,
    ) -> Result<(SubBufferMut<'_, T, D>, SubBufferMut<'_, T, D>)> {
        Ok((SubBufferMut(self.slice(..middle)?), SubBufferMut(self.slice(middle..)?)))
    }

    /// Consecutive parts of `step` first indices each, of which the last may be short.
    pub fn split_every_mut(&mut self, step: usize) -> Result<Vec<SubBufferMut<'_, T, D>>> {
        require!(step > 0, "a buffer cannot be split into parts of 0 elements");
        let extent = self.shape[0];
        let part = |start: usize| self.rows_between(start, start + step.min(extent - start));
        Ok((0..extent).step_by(step).map(part).map(SubBufferMut).collect())
    }

    /// The same elements in another shape.
    pub fn reshape<const E: usize>(
        &self,
        shape: impl BufferShape<E>,
    ) -> Result<SubBuffer<'_, T, E>> {
        let shape = shape.extents();
        check_shape(shape, self.len())?;
        self.check_dense("reshaped")?;
        // SAFETY: only the shape differs, and it has as many elements.
        Ok(SubBuffer::new(unsafe { Buffer::of_region(self.region.clone(), shape) }))
    }

    /// As [`reshape`](Buffer::reshape), for writing.
    pub fn reshape_mut<const E: usize>(
        &mut self,
        shape: impl BufferShape<E>,
    ) -> Result<SubBufferMut<'_, T, E>> {
        self.reshape(shape).map(SubBufferMut)
    }

    /// The same bytes as elements of `U`. The last dimension grows or shrinks to fit, and it is an
    /// error if it cannot, or if the data is not aligned for `U`.
    pub fn reinterpret<U: Element + Pod>(&self) -> Result<SubBuffer<'_, U, D>>
    where
        T: Pod,
    {
        self.check_dense("reinterpreted")?;
        let (mut shape, size) = (self.shape, size_of::<U>());
        let row_bytes = shape[D - 1].saturating_mul(size_of::<T>());
        require!(
            size > 0 && row_bytes.is_multiple_of(size),
            "{row_bytes} bytes are not a whole number of {size}-byte elements"
        );
        shape[D - 1] = row_bytes / size;
        let (state, start) = (&self.region.storage.state, self.region.bytes.start);
        state.lock().require_alignment(start, align_of::<U>())?;
        // SAFETY: the size and the alignment fit, and any bytes are values of both types.
        Ok(SubBuffer::new(unsafe { Buffer::of_region(self.region.clone(), shape) }))
    }

    /// As [`reinterpret`](Buffer::reinterpret), for writing.
    pub fn reinterpret_mut<U: Element + Pod>(&mut self) -> Result<SubBufferMut<'_, U, D>>
    where
        T: Pod,
    {
        self.reinterpret().map(SubBufferMut)
    }

    fn rows_between(&self, start: usize, end: usize) -> SubBuffer<'_, T, D> {
        let (mut shape, strides) = (self.shape, self.strides());
        shape[0] = end - start;
        // SAFETY: these are some of this buffer's rows.
        SubBuffer::new(unsafe { self.view(start.wrapping_mul(strides[0]), shape, strides) })
    }
}

impl<T, const D: usize> Deref for SubBuffer<'_, T, D> {
    type Target = Buffer<T, D>;

    fn deref(&self) -> &Buffer<T, D> {
        &self.0
    }
}

impl<T, const D: usize> Deref for SubBufferMut<'_, T, D> {
    type Target = Buffer<T, D>;

    fn deref(&self) -> &Buffer<T, D> {
        &self.0
    }
}

impl<T, const D: usize> DerefMut for SubBufferMut<'_, T, D> {
    fn deref_mut(&mut self) -> &mut Buffer<T, D> {
        &mut self.0.0
    }
}

read_through_deref!(SubBuffer<'_, T, D>);
read_through_deref!(SubBufferMut<'_, T, D>);
write_through_deref!(SubBufferMut<'_, T, D>);
