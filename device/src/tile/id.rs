//! The argument of a tile kernel.

use core::fmt;
use core::marker::PhantomData;
use core::ops::Index;

use super::device::Group;
use crate::abi::Kind;

/// Keeps ids and tiles out of the elements' closures. rustc's error shows its name, which is the advice.
pub(super) struct CallCoordsBeforeTheClosure(PhantomData<*const ()>);

/// A launch over tiles of `ROWS` rows.
#[derive(Debug)]
pub struct TileKind<const ROWS: usize, const D: usize>;

impl<const ROWS: usize, const D: usize> Kind for TileKind<ROWS, D> {
    type Item<'item> = TileId<'item, ROWS, D>;
}

/// Which tile a kernel is running for, in a launch over tiles of `ROWS` rows.
///
/// Only a launch makes one, and no element's closure can capture it. That is why
/// `out[t].store(tile)` cannot race.
#[derive(Clone, Copy)]
pub struct TileId<'item, const ROWS: usize, const D: usize = 2> {
    pub(super) coords: [usize; D],
    pub(super) counts: [usize; D],
    pub(super) group: &'item Group,
}

impl<const ROWS: usize, const D: usize> TileId<'_, ROWS, D> {
    /// Its position, counted in tiles. The last two numbers are its row and its column.
    #[inline(always)]
    pub fn coords(&self) -> [usize; D] {
        self.coords
    }

    /// How many tiles the launch has along each dimension.
    #[inline(always)]
    pub fn range(&self) -> [usize; D] {
        self.counts
    }
}

impl<const ROWS: usize, const D: usize> Index<usize> for TileId<'_, ROWS, D> {
    type Output = usize;

    #[inline(always)]
    #[track_caller]
    fn index(&self, dimension: usize) -> &usize {
        &self.coords[dimension]
    }
}

impl<const ROWS: usize, const D: usize> fmt::Debug for TileId<'_, ROWS, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.coords.fmt(f)
    }
}
