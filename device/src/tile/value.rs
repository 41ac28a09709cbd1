//! A tile as a value, and what is done to its elements.

use core::fmt;

use bytemuck::Pod;

use super::TileId;
use super::device::{Group, Held, Spot};
use super::sizes::{check_held, check_registers};
use crate::Element;

/// `R` rows of `C` elements, which a tile kernel computes with. A GPU keeps them in registers.
///
/// `R` is that of the launch's tiles, which is 64, 128 or 256, or it is 1. `C` is 1, 16, 32, 64, 128
/// or 256. A tile of one column has a value for each row, and one of one row a value for each column.
///
/// The closures that its methods take are `Sync`. They run in no particular order, and maybe
/// several times for one element.
pub struct Tile<'item, T: Element, const R: usize, const C: usize> {
    pub(super) held: Held<T, R, C>,
    pub(super) group: &'item Group,
}

impl<'item, T: Element, const R: usize, const C: usize> Tile<'item, T, R, C> {
    /// A tile of zeros.
    #[inline(always)]
    pub fn zero<const ROWS: usize, const D: usize>(t: TileId<'item, ROWS, D>) -> Self
    where
        T: Pod,
    {
        const { check_held::<T>(ROWS, R, C) };
        Tile { held: Held::build(|_| T::zeroed()), group: t.group }
    }

    /// A tile in which every element is `value`.
    #[inline(always)]
    pub fn filled<const ROWS: usize, const D: usize>(t: TileId<'item, ROWS, D>, value: T) -> Self {
        const { check_held::<T>(ROWS, R, C) };
        Tile { held: Held::build(|_| value), group: t.group }
    }

    /// A tile with what `element` gives for each row and column within it.
    #[inline(always)]
    pub fn from_fn<const ROWS: usize, const D: usize>(
        t: TileId<'item, ROWS, D>,
        element: impl Fn([usize; 2]) -> T + Sync,
    ) -> Self {
        const { check_held::<T>(ROWS, R, C) };
        Tile::computed(t.group, |spot| element(Self::position(t.group, spot)))
    }

    /// The tile of what `function` makes of each element.
    #[inline(always)]
    pub fn map<U: Element>(&self, function: impl Fn(T) -> U + Sync) -> Tile<'item, U, R, C> {
        const { check_registers::<U>(R, C) };
        Tile::computed(self.group, |spot| function(self.held.get(spot)))
    }

    /// As [`map`](Tile::map), with each element's row and column within the tile.
    #[inline(always)]
    pub fn map_indexed<U: Element>(
        &self,
        function: impl Fn([usize; 2], T) -> U + Sync,
    ) -> Tile<'item, U, R, C> {
        const { check_registers::<U>(R, C) };
        let element = |spot| function(Self::position(self.group, spot), self.held.get(spot));
        Tile::computed(self.group, element)
    }

    /// Keeps the elements at whose row and column `keeps` holds, and has `other` for the rest.
    #[inline(always)]
    #[must_use]
    pub fn mask(&self, keeps: impl Fn([usize; 2]) -> bool + Sync, other: T) -> Self {
        self.map_indexed(|at, element| if keeps(at) { element } else { other })
    }

    /// The tile of what `function` makes of each element and its partner in `other`. That has the
    /// same extents, or one row or one column, which is then repeated.
    #[inline(always)]
    pub fn zip<U: Element, V: Element, const OTHER_R: usize, const OTHER_C: usize>(
        &self,
        other: &Tile<'_, U, OTHER_R, OTHER_C>,
        function: impl Fn(T, U) -> V + Sync,
    ) -> Tile<'item, V, R, C> {
        const {
            check_registers::<V>(R, C);
            assert!(
                (OTHER_R == R || OTHER_R == 1) && (OTHER_C == C || OTHER_C == 1),
                "in `a.zip(&b, ..)`, `b` has the extents of `a`, or one row, or one column"
            )
        };
        Tile::computed(self.group, |spot| function(self.held.get(spot), other.held.get(spot)))
    }

    #[inline(always)]
    fn position(group: &Group, spot: Spot) -> [usize; 2] {
        let [row, column] = group.place::<R, C>(spot);
        [row as usize, column as usize]
    }

    /// A tile whose elements come from the user's code.
    #[inline(always)]
    fn computed(group: &'item Group, element: impl Fn(Spot) -> T) -> Self {
        Tile { held: group.failing_together(|| Held::build(element)), group }
    }
}

/// The order in which these combine elements depends on the device, so `combine` should be
/// associative and commutative. Elements from beyond a matrix's edge take part too: [`mask`](Tile::mask)
/// those where zero is not neutral.
impl<'item, T: Pod + Element, const R: usize, const C: usize> Tile<'item, T, R, C> {
    /// Combines the elements of each row.
    #[inline(always)]
    pub fn reduce_rows(&self, combine: impl Fn(T, T) -> T + Sync) -> Tile<'item, T, R, 1> {
        let held = self.group.failing_together(|| self.held.reduce_rows(self.group, &combine));
        Tile { held, group: self.group }
    }

    /// Combines the elements of each column.
    #[inline(always)]
    pub fn reduce_columns(&self, combine: impl Fn(T, T) -> T + Sync) -> Tile<'item, T, 1, C> {
        let held = self.group.failing_together(|| self.held.reduce_columns(self.group, &combine));
        Tile { held, group: self.group }
    }

    /// Combines all elements. The kernel may branch on the result.
    #[inline(always)]
    pub fn reduce(&self, combine: impl Fn(T, T) -> T + Sync) -> T {
        self.reduce_rows(&combine).reduce_columns(&combine).held.only()
    }
}

impl<T: Element, const R: usize, const C: usize> Clone for Tile<'_, T, R, C> {
    #[inline(always)]
    fn clone(&self) -> Self {
        Tile { held: Held::build(|spot| self.held.get(spot)), group: self.group }
    }
}

impl<T: Element, const R: usize, const C: usize> fmt::Debug for Tile<'_, T, R, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tile").field("shape", &[R, C]).finish_non_exhaustive()
    }
}
