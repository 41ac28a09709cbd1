//! Runs of tiles, and the streams that bring them in ahead of their use.

use core::fmt;

use super::matrix::Matrices;
use super::sizes::staged_bytes;
use super::{Factor, Staged, TileId, TilesView, device};
use crate::abi::per_dimension;

/// Neighbouring tiles along a row or a column, for a [stream](TileId::stream).
#[derive(Clone, Copy)]
pub struct Strip<'item, T, const R: usize, const C: usize, const D: usize = 2> {
    pub(super) tiles: TilesView<'item, T, R, C, D>,
    first: [usize; D],
    axis: usize,
    /// There is a tile at each of this many steps from the first.
    len: usize,
}

impl<'item, T: Copy, const R: usize, const C: usize> TilesView<'item, T, R, C> {
    /// The tiles of one row, from left to right.
    ///
    /// # Panics
    /// If there is no such row of tiles.
    #[inline(always)]
    #[track_caller]
    pub fn row(&self, row: usize) -> Strip<'item, T, R, C>
    where
        T: Factor,
    {
        const { staged_bytes::<T>(R, C) };
        self.strip([row, 0], 1)
    }

    /// The tiles of one column, from top to bottom.
    ///
    /// # Panics
    /// If there is no such column of tiles.
    #[inline(always)]
    #[track_caller]
    pub fn column(&self, column: usize) -> Strip<'item, T, R, C>
    where
        T: Factor,
    {
        const { staged_bytes::<T>(R, C) };
        self.strip([0, column], 0)
    }
}

impl<'item, T: Copy, const R: usize, const C: usize, const D: usize> TilesView<'item, T, R, C, D> {
    /// The tile at `first` and those to its right. There are none if it lies beyond the last column.
    ///
    /// # Panics
    /// If another coordinate is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn row_from(&self, first: [usize; D]) -> Strip<'item, T, R, C, D>
    where
        T: Factor,
    {
        const { staged_bytes::<T>(R, C) };
        self.strip(first, D - 1)
    }

    /// The tile at `first` and those below it. There are none if it lies beyond the last row.
    ///
    /// # Panics
    /// If another coordinate is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn column_from(&self, first: [usize; D]) -> Strip<'item, T, R, C, D>
    where
        T: Factor,
    {
        const { staged_bytes::<T>(R, C) };
        self.strip(first, D - 2)
    }

    /// Lends the tile at `coords` to `body`, as a factor that several products can share.
    ///
    /// # Panics
    /// If there is none.
    #[inline(always)]
    #[track_caller]
    pub fn stage<Output, const ROWS: usize, const E: usize>(
        &self,
        t: TileId<'_, ROWS, E>,
        coords: [usize; D],
        body: impl FnOnce(Staged<'_, T, R, C>) -> Output,
    ) -> Output
    where
        T: Factor,
    {
        const { staged_bytes::<T>(R, C) };
        self.matrices.check(coords);
        let alone = Strip { tiles: *self, first: coords, axis: D - 1, len: 1 };
        device::hold::<ROWS, _, _>(t.group, &alone, body)
    }

    #[inline(always)]
    #[track_caller]
    fn strip(&self, first: [usize; D], axis: usize) -> Strip<'item, T, R, C, D> {
        let shape = per_dimension(|d| if d == axis { 1 } else { self.matrices.shape[d] });
        let across = per_dimension(|d| if d == axis { 0 } else { first[d] });
        Matrices { shape, ..self.matrices }.check(across);
        Strip { tiles: *self, first, axis, len: self.counts()[axis].saturating_sub(first[axis]) }
    }
}

impl<T, const R: usize, const C: usize, const D: usize> Strip<'_, T, R, C, D> {
    /// The number of tiles.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no tiles.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The first `count` tiles, or all if there are fewer.
    #[inline(always)]
    #[must_use]
    pub fn take(self, count: usize) -> Self {
        Strip { len: self.len.min(count), ..self }
    }

    #[inline(always)]
    pub(super) fn coords(&self, step: usize) -> [usize; D] {
        per_dimension(|d| self.first[d].wrapping_add(if d == self.axis { step } else { 0 }))
    }

    #[inline(always)]
    #[track_caller]
    fn check_partner<U, const OTHER_R: usize, const OTHER_C: usize, const OTHER_D: usize>(
        &self,
        other: &Strip<'_, U, OTHER_R, OTHER_C, OTHER_D>,
    ) {
        let ((tile, elements), (other_tile, other_elements)) = (self.extents(), other.extents());
        assert!(
            self.len == other.len && (tile != other_tile || elements == other_elements),
            "the strips of a stream differ in length: the shapes of their matrices do not match"
        );
    }

    /// The extent of one tile along the strip, and that of its elements which lie within the matrix.
    #[inline(always)]
    fn extents(&self) -> (usize, usize) {
        let (tile, whole, first) = match self.axis == D - 1 {
            true => (C, self.tiles.shape()[D - 1], self.first[D - 1]),
            false => (R, self.tiles.shape()[D - 2], self.first[D - 2]),
        };
        (tile, whole.wrapping_sub(first.wrapping_mul(tile)).min(self.len.wrapping_mul(tile)))
    }
}

impl<const ROWS: usize, const E: usize> TileId<'_, ROWS, E> {
    /// Calls `body` with each tile of `left` and its partner in `right`, in order. A GPU fetches the
    /// next few pairs meanwhile.
    ///
    /// # Panics
    /// If the strips have different numbers of tiles. If their tiles are equally long, also if they have
    /// different numbers of elements.
    #[inline(always)]
    #[track_caller]
    pub fn stream<
        T: Factor,
        U: Factor,
        const R: usize,
        const C: usize,
        const D: usize,
        const RIGHT_R: usize,
        const RIGHT_C: usize,
        const RIGHT_D: usize,
    >(
        self,
        left: Strip<'_, T, R, C, D>,
        right: Strip<'_, U, RIGHT_R, RIGHT_C, RIGHT_D>,
        mut body: impl FnMut(Staged<'_, T, R, C>, Staged<'_, U, RIGHT_R, RIGHT_C>),
    ) {
        left.check_partner(&right);
        device::stream::<ROWS, _>(self.group, &(left, right), left.len, |(x, y)| body(x, y));
    }

    /// As [`stream`](TileId::stream), with two right strips of one type.
    #[inline(always)]
    #[track_caller]
    pub fn stream3<
        T: Factor,
        U: Factor,
        const R: usize,
        const C: usize,
        const D: usize,
        const RIGHT_R: usize,
        const RIGHT_C: usize,
        const RIGHT_D: usize,
    >(
        self,
        left: Strip<'_, T, R, C, D>,
        second: Strip<'_, U, RIGHT_R, RIGHT_C, RIGHT_D>,
        third: Strip<'_, U, RIGHT_R, RIGHT_C, RIGHT_D>,
        mut body: impl FnMut(
            Staged<'_, T, R, C>,
            Staged<'_, U, RIGHT_R, RIGHT_C>,
            Staged<'_, U, RIGHT_R, RIGHT_C>,
        ),
    ) {
        left.check_partner(&second);
        left.check_partner(&third);
        second.check_partner(&third);
        device::stream::<ROWS, _>(self.group, &(left, (second, third)), left.len, |(x, (y, z))| {
            body(x, y, z)
        });
    }

    /// As [`stream`](TileId::stream), for one strip.
    #[inline(always)]
    pub fn for_each<T: Factor, const R: usize, const C: usize, const D: usize>(
        self,
        strip: Strip<'_, T, R, C, D>,
        body: impl FnMut(Staged<'_, T, R, C>),
    ) {
        device::stream::<ROWS, _>(self.group, &strip, strip.len, body);
    }
}

impl<T, const R: usize, const C: usize, const D: usize> fmt::Debug for Strip<'_, T, R, C, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Strip").field("first", &self.first).field("len", &self.len).finish()
    }
}
