//! Where the elements of a buffer's tiles are.

use bytemuck::Pod;

use super::device::{Group, Held, Spot, anew, read_or_zero, write_if};
use crate::abi::{per_dimension, strided};
use crate::index::Locate;

/// A buffer's matrices, which its last two axes span.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Matrices<const R: usize, const C: usize, const D: usize> {
    pub(super) shape: [usize; D],
    pub(super) strides: [usize; D],
}

impl<const R: usize, const C: usize, const D: usize> Matrices<R, C, D> {
    #[inline(always)]
    pub(super) fn tile_extent(d: usize) -> usize {
        match D - d {
            1 => C,
            2 => R,
            _ => 1,
        }
    }

    #[inline(always)]
    pub(super) fn counts(&self) -> [usize; D] {
        per_dimension(|d| self.shape[d].div_ceil(Self::tile_extent(d)))
    }

    /// The index of a tile's first element.
    #[inline(always)]
    pub(super) fn origin(coords: [usize; D]) -> [usize; D] {
        per_dimension(|d| coords[d].wrapping_mul(Self::tile_extent(d)))
    }

    /// Panics unless there is a tile at `coords`.
    #[inline(always)]
    #[track_caller]
    pub(super) fn check(&self, coords: [usize; D]) {
        coords.checked(self.counts());
    }

    /// It means nothing unless there is a tile at `coords`.
    #[inline(always)]
    pub(super) fn window<T>(&self, data: *mut T, coords: [usize; D]) -> Window<T> {
        let origin = Self::origin(coords);
        let left = |d: usize| self.shape[d].wrapping_sub(origin[d]).min(Self::tile_extent(d));
        Window {
            first: data.wrapping_add(strided(origin, self.strides)),
            extents: [left(D - 2) as u32, left(D - 1) as u32],
            strides: [self.strides[D - 2], self.strides[D - 1]],
        }
    }
}

/// The part of one tile that lies within its matrix.
#[derive(Clone, Copy)]
pub(super) struct Window<T> {
    pub(super) first: *mut T,
    pub(super) extents: [u32; 2],
    pub(super) strides: [usize; 2],
}

impl<T: Pod> Window<T> {
    /// Gives the address of each of this thread's elements, and whether it is within the matrix.
    #[inline(always)]
    pub(super) fn elements<const R: usize, const C: usize>(
        &self,
        group: &Group,
    ) -> impl Fn(Spot) -> (*mut T, bool) {
        let [row, column] = group.place::<R, C>(Spot { row: 0, column: 0 });
        let strides = [anew(self.strides[0]), anew(self.strides[1])];
        let first = self.first.wrapping_add(strided([row as usize, column as usize], strides));
        let left = [self.extents[0].saturating_sub(row), self.extents[1].saturating_sub(column)];
        move |spot| {
            let [row, column] = spot.distance();
            let offset = strided([row as usize, column as usize], strides);
            (first.wrapping_add(offset), (row < left[0]) & (column < left[1]))
        }
    }

    /// # Safety
    /// The window's elements can be read.
    #[inline(always)]
    pub(super) unsafe fn load<const R: usize, const C: usize>(
        &self,
        group: &Group,
    ) -> Held<T, R, C> {
        #[cfg(target_arch = "nvptx64")]
        if const { super::gpu::loads_in_pairs::<T>(R, C) } {
            // SAFETY: passed on from the caller.
            return unsafe { self.load_pairs(group) };
        } else if self.has_wide_rows::<R, C>() {
            // SAFETY: passed on from the caller.
            return unsafe { self.load_wide(group) };
        }
        let element = self.elements::<R, C>(group);
        // SAFETY: only the window's elements are read.
        Held::build(|spot| unsafe { read_or_zero(element(spot)) })
    }

    /// # Safety
    /// The window's elements can be written, and belong to this group alone.
    #[inline(always)]
    pub(super) unsafe fn store<const R: usize, const C: usize>(
        &self,
        group: &Group,
        held: &Held<T, R, C>,
    ) {
        #[cfg(target_arch = "nvptx64")]
        if const { super::gpu::has_pieces::<T>(C) } {
            // SAFETY: passed on from the caller.
            return unsafe { self.store_in_runs(group, held) };
        }
        if group.is_first_holder::<R, C>() {
            let element = self.elements::<R, C>(group);
            // SAFETY: only the window's elements are written, and each by one thread.
            Spot::each::<R, C>(|spot| unsafe { write_if(element(spot), held.get(spot)) });
        }
    }
}
