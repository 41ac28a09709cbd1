//! Products of tiles.

use core::fmt;
use core::marker::PhantomData;

use super::device::{self, Stored};
use super::sizes::staged_bytes;
use super::{Factor, Tile};

/// A tile that is ready to be a factor of a product. A GPU keeps it in local memory, for as long as
/// the closure runs that was given it.
#[derive(Clone, Copy)]
pub struct Staged<'stage, T, const R: usize, const C: usize> {
    pub(super) stored: Stored<'stage, T>,
    /// Whether the rows of what is stored are its columns.
    pub(super) is_flipped: bool,
    coords: [usize; 2],
    _stays_with_its_group: PhantomData<*const ()>,
}

impl<'stage, T, const R: usize, const C: usize> Staged<'stage, T, R, C> {
    #[inline(always)]
    pub(super) fn new(stored: Stored<'stage, T>, is_flipped: bool, coords: [usize; 2]) -> Self {
        Staged { stored, is_flipped, coords, _stays_with_its_group: PhantomData }
    }

    /// Its row and its column among the tiles of its matrix.
    #[inline(always)]
    pub fn coords(&self) -> [usize; 2] {
        self.coords
    }

    /// The same tile of the transposed matrix. No element moves.
    #[inline(always)]
    pub fn transposed(self) -> Staged<'stage, T, C, R> {
        Staged::new(self.stored, !self.is_flipped, [self.coords[1], self.coords[0]])
    }
}

impl<T, const R: usize, const C: usize> fmt::Debug for Staged<'_, T, R, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Staged").field("coords", &self.coords).finish_non_exhaustive()
    }
}

/// The left factor of a product: a [`Staged`] tile, or a reference to a [`Tile`].
#[diagnostic::on_unimplemented(
    message = "the left factor must be a tile of {R} rows and {K} columns of `{T}`, not `{Self}`",
    note = "it is a `Staged` tile or a `&Tile`, with the rows of the sum and as many columns as the right factor has rows"
)]
pub trait LeftFactor<T: Factor, const R: usize, const K: usize>: Multiply<T, R, K> {}

#[diagnostic::do_not_recommend]
impl<T: Factor, const R: usize, const K: usize> LeftFactor<T, R, K> for Staged<'_, T, R, K> {}
#[diagnostic::do_not_recommend]
impl<T: Factor, const R: usize, const K: usize> LeftFactor<T, R, K> for &Tile<'_, T, R, K> {}

pub trait Multiply<T: Factor, const R: usize, const K: usize> {
    #[doc(hidden)]
    fn multiply<const C: usize, const TF32: bool>(
        self,
        right: Staged<'_, T, K, C>,
        sum: &mut Tile<'_, T::Sum, R, C>,
    );
}

impl<T: Factor, const R: usize, const K: usize> Multiply<T, R, K> for Staged<'_, T, R, K> {
    #[inline(always)]
    fn multiply<const C: usize, const TF32: bool>(
        self,
        right: Staged<'_, T, K, C>,
        sum: &mut Tile<'_, T::Sum, R, C>,
    ) {
        device::multiply::<T, R, K, C, TF32>(sum.group, self, right, &mut sum.held);
    }
}

impl<T: Factor, const R: usize, const K: usize> Multiply<T, R, K> for &Tile<'_, T, R, K> {
    #[inline(always)]
    fn multiply<const C: usize, const TF32: bool>(
        self,
        right: Staged<'_, T, K, C>,
        sum: &mut Tile<'_, T::Sum, R, C>,
    ) {
        #[cfg(target_arch = "nvptx64")]
        if device::multiplies_from_registers::<T>() {
            return device::multiply_held(sum.group, &self.held, right, &mut sum.held);
        }
        self.stage(|left| left.multiply::<C, TF32>(right, sum));
    }
}

impl<S: Factor, const R: usize, const C: usize> Tile<'_, S, R, C> {
    /// Adds the matrix product of `left` and `right`, on tensor cores if their [`Factor`] has them.
    /// The order of the additions, and so their rounding, depends on the device.
    #[inline(always)]
    pub fn add_product<T: Factor<Sum = S>, const K: usize>(
        &mut self,
        left: impl LeftFactor<T, R, K>,
        right: Staged<'_, T, K, C>,
    ) {
        left.multiply::<C, false>(right, self);
    }

    /// Lends the tile to `body` as a factor, which can also be transposed.
    #[inline(always)]
    pub fn stage<Output>(&self, body: impl FnOnce(Staged<'_, S, R, C>) -> Output) -> Output {
        const { staged_bytes::<S>(R, C) };
        self.held.stage(self.group, |stored| body(Staged::new(stored, false, [0, 0])))
    }
}

impl<const R: usize, const C: usize> Tile<'_, f32, R, C> {
    /// As [`add_product`](Tile::add_product), on tensor cores. Each factor is first cut to tf32, which
    /// keeps 10 of its 23 bits after the point. Every device cuts alike.
    #[inline(always)]
    pub fn add_product_tf32<const K: usize>(
        &mut self,
        left: impl LeftFactor<f32, R, K>,
        right: Staged<'_, f32, K, C>,
    ) {
        left.multiply::<C, true>(right, self);
    }
}
