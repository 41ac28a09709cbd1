//! Buffers that are cut into tiles, and the form in which a GPU stages those.

use std::array::from_fn;
use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use sikl_device::__private::{TilesArg, TilesMutArg, can_stage, check_tile_size, tile_threads};

use crate::error::require;
use crate::lowering::{ReadCapture, captures_as_owner};
use crate::memory::Region;
use crate::schedule::{Access, Tiled, Uses};
use crate::{Buffer, Element, Queue, Result, TileRange};

/// The rows of what a GPU stages start at multiples of this many bytes.
const ROW_ALIGN: usize = 16;
/// The copy engine takes signed coordinates of 32 bits, and strides of 40.
const MOST_EXTENT: usize = (1 << 31) - 512;
const MOST_STRIDE_BYTES: usize = (1 << 40) - 1;

/// A buffer that a tile kernel reads in tiles of `R` rows and `C` columns. [`Buffer::tiles`] makes it,
/// and the kernel sees it as a [`TilesView`](crate::TilesView).
#[derive(Clone, Copy)]
pub struct Tiles<'buffer, T, const R: usize, const C: usize, const D: usize = 2>(
    &'buffer Buffer<T, D>,
);

/// A buffer of which each run of a tile kernel may write one tile. [`Buffer::tiles_mut`] makes it, and
/// the kernel sees it as a [`TilesViewMut`](crate::TilesViewMut).
pub struct TilesMut<'buffer, T, const R: usize, const C: usize, const D: usize = 2>(
    &'buffer Buffer<T, D>,
    PhantomData<&'buffer mut T>,
);

impl<T: Element + Pod, const D: usize> Buffer<T, D> {
    /// Cuts the last two axes into tiles of `R` rows and `C` columns, for a tile kernel to read. Each is
    /// 1, 16, 32, 64, 128 or 256. One or two more axes may come first, and count matrices.
    ///
    /// Any view will do. A GPU streams it where it is if its rows or its columns are dense and start at
    /// multiples of 16 bytes. Otherwise each launch first makes such a copy.
    pub fn tiles<const R: usize, const C: usize>(&self) -> Tiles<'_, T, R, C, D> {
        const { check::<R, C, D>() };
        Tiles(self)
    }

    /// As [`tiles`](Buffer::tiles), for writing. Stores are clipped at the edges.
    ///
    /// ```
    /// use sikl::{Tile, prelude::*};
    ///
    /// #[kernel]
    /// fn product(q: &Queue, a: &Buffer<f64, 2>, b: &Buffer<f64, 2>, c: &mut Buffer<f64, 2>) -> sikl::Result<Event> {
    ///     let (a, b, mut c) = (a.tiles::<128, 16>(), b.tiles::<16, 128>(), c.tiles_mut::<128, 128>());
    ///     q.parallel_for(c.range(), |t| {
    ///         let [m, n] = t.coords();
    ///         let mut sum = Tile::<f64, 128, 128>::zero(t);
    ///         t.stream(a.row(m), b.column(n), |x, y| sum.add_product(x, y));
    ///         c[t].store(sum);
    ///     })
    /// }
    /// ```
    pub fn tiles_mut<const R: usize, const C: usize>(&mut self) -> TilesMut<'_, T, R, C, D> {
        const { check::<R, C, D>() };
        TilesMut(self, PhantomData)
    }
}

const fn check<const R: usize, const C: usize, const D: usize>() {
    assert!(matches!(D, 2..=4), "a buffer that is cut into tiles has 2, 3 or 4 dimensions");
    check_tile_size(R, C);
}

macro_rules! tiles {
    ($($tiles:ident),*) => {$(
        impl<T: Element, const R: usize, const C: usize, const D: usize> $tiles<'_, T, R, C, D> {
            /// The buffer's extents, in elements.
            pub fn shape(&self) -> [usize; D] {
                self.0.shape
            }

            /// How many tiles there are along each dimension.
            pub fn counts(&self) -> [usize; D] {
                let tile = |d: usize| [C, R].get(D - 1 - d).copied().unwrap_or(1);
                from_fn(|d| self.0.shape[d].div_ceil(tile(d)))
            }

            /// The launch that runs once for each tile. `R` must be 64, 128 or 256.
            pub fn range(&self) -> TileRange<R, D> {
                const { tile_threads(R) };
                TileRange { counts: self.counts() }
            }
        }

        impl<T, const R: usize, const C: usize, const D: usize> fmt::Debug for $tiles<'_, T, R, C, D> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "tiles of {R} x {C} in {:?}", self.0)
            }
        }
    )*};
}

tiles!(Tiles, TilesMut);

// SAFETY: the strides lead to the region's elements, which are read. The launch describes them to a GPU.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element + Pod, const R: usize, const C: usize, const D: usize> ReadCapture
    for Tiles<'_, T, R, C, D>
{
    type Arg<const OWN: bool> = TilesArg<T, R, C, D>;

    fn capture<'borrow, const OWN: bool>(
        &'borrow self,
        uses: &mut Uses<'borrow>,
    ) -> Self::Arg<OWN> {
        uses.tiled.push(Tiled { position: uses.all.len(), tiles: self, staged: None });
        uses.push_in_place(&self.0.region, Access::Read);
        // SAFETY: they are the buffer's own.
        unsafe { TilesArg::new(self.0.shape, self.0.strides()) }
    }
}

// SAFETY: the strides lead to the region's elements, which are written. Two captures of it overlap,
// which the launch refuses.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element + Pod, const R: usize, const C: usize, const D: usize> ReadCapture
    for TilesMut<'_, T, R, C, D>
{
    type Arg<const OWN: bool> = TilesMutArg<T, R, C, D>;

    fn capture<'borrow, const OWN: bool>(
        &'borrow self,
        uses: &mut Uses<'borrow>,
    ) -> Self::Arg<OWN> {
        uses.push_in_place(&self.0.region, Access::Write);
        // SAFETY: the buffer was borrowed mutably, so its strides do not overlap.
        unsafe { TilesMutArg::new(self.0.shape, self.0.strides()) }
    }
}

captures_as_owner!([T: Element + Pod, const R: usize, const C: usize, const D: usize] TilesMut<'_, T, R, C, D>);

/// Matrices in four dimensions whose rows are dense and aligned.
#[derive(Clone, Copy)]
pub(crate) struct StagedMatrices {
    pub(crate) element_bytes: usize,
    pub(crate) shape: [usize; 4],
    /// In bytes. With 0, an axis that counts matrices is repeated.
    pub(crate) strides: [usize; 3],
    /// The rows and columns of a tile of them.
    pub(crate) tile: [usize; 2],
    /// Whether their rows are the buffer's columns.
    pub(crate) is_flipped: bool,
}

pub(crate) trait Stage {
    /// Whether its tiles could be factors.
    fn can_stage(&self) -> bool;

    /// What a GPU is to stage, and the copy that `queue` makes if the buffer itself will not do.
    fn stage(&self, queue: &Queue) -> Result<(StagedMatrices, Option<Region>)>;
}

impl<T: Element + Pod, const R: usize, const C: usize, const D: usize> Stage
    for Tiles<'_, T, R, C, D>
{
    fn can_stage(&self) -> bool {
        can_stage::<T>(R, C)
    }

    fn stage(&self, queue: &Queue) -> Result<(StagedMatrices, Option<Region>)> {
        let buffer = self.0;
        let (mut shape, mut strides) = (buffer.shape, buffer.strides());
        require!(
            shape.iter().all(|&extent| extent <= MOST_EXTENT),
            "tiles cannot be streamed from the shape {shape:?}: the most along one axis is {MOST_EXTENT}"
        );
        let is_dense = |d: usize| strides[d] == 1 && shape[d] > 1;
        let is_flipped = is_dense(D - 2) && !is_dense(D - 1);
        if is_flipped {
            shape.swap(D - 2, D - 1);
            strides.swap(D - 2, D - 1);
        }
        let is_repeated = |d: usize| d < D - 2 && (strides[d] == 0 || shape[d] == 1);
        let distinct = from_fn(|d| if is_repeated(d) { 1 } else { shape[d] });
        let describe = |strides: [usize; D]| {
            let along = |axis: usize| (axis + D).checked_sub(4).filter(|&d| !is_repeated(d));
            StagedMatrices {
                element_bytes: size_of::<T>(),
                shape: from_fn(|axis| along(axis).map_or(1, |d| shape[d])),
                strides: from_fn(|axis| match along(axis) {
                    Some(d) if shape[d] == 1 => {
                        (shape[D - 1] * size_of::<T>()).next_multiple_of(ROW_ALIGN)
                    }
                    Some(d) => strides[d].saturating_mul(size_of::<T>()),
                    None => 0,
                }),
                tile: if is_flipped { [C, R] } else { [R, C] },
                is_flipped,
            }
        };

        let own = describe(strides);
        let is_aligned = |&bytes: &usize| bytes % ROW_ALIGN == 0 && bytes <= MOST_STRIDE_BYTES;
        let will_do = (strides[D - 1] == 1 || shape[D - 1] == 1)
            && own.strides[2] >= shape[D - 1] * size_of::<T>()
            && own.strides.iter().all(is_aligned)
            && buffer.region.first_byte().is_multiple_of(ROW_ALIGN);
        if will_do || buffer.is_empty() {
            return Ok((own, None));
        }

        let mut padded = distinct;
        // Whole lines of the cache make fewer requests.
        padded[D - 1] = shape[D - 1].next_multiple_of(128 / size_of::<T>());
        // SAFETY: any bytes are a `T`, and each index of the view stands for one of the buffer's.
        let (mut copy, source) =
            unsafe { (Buffer::<T, D>::unwritten(padded)?, buffer.view(0, distinct, strides)) };
        let strides = copy.strides();
        queue.copy(&source, &mut copy.strided_mut(0, distinct, strides)?)?;
        Ok((describe(strides), Some(copy.region)))
    }
}
