//! Chooses the tiles of a product.

use sikl::__private::WithTileSizes;
use sikl::{Event, Factor, Queue, Result};

use super::axes;
use super::kernels::Product;
use super::options::{OnSums, Precision, Terms};

/// A tile would be nearly all padding for a smaller matrix.
const MOST_ELEMENTS_WITHOUT_TILES: usize = 256;
const ELEMENTS_TO_FILL_A_UNIT: usize = 256;
const FEWEST_STEPS_OF_A_PART: usize = 4;
/// A shorter product does not pay for the launch that adds up its parts. Twice as many are needed
/// where its tiles fill more than half of the card.
const FEWEST_STEPS_TO_SPLIT: usize = 16;

pub(super) struct Launch<'a, T: Factor, U, P, F, X, const D: usize> {
    pub(super) q: &'a Queue,
    pub(super) product: Product<'a, T, U, P, F, X, D>,
}

impl<T, U, P, F, X, const D: usize> WithTileSizes for Launch<'_, T, U, P, F, X, D>
where
    T: Factor,
    U: Factor<Sum = T::Sum>,
    P: Precision<T>,
    F: OnSums<T::Sum>,
    X: Terms,
{
    type Output = Result<Event>;

    fn run<const DEPTH: usize, const DEEP: usize, const WIDEST: usize, const WIDE: usize>(
        self,
    ) -> Result<Event> {
        let Launch { q, product } = self;
        let (units, terms) = (q.device().compute_units(), product.a.shape()[D - 1]);
        let (shape, len) = (product.c.shape(), product.c.len());
        let is_tiny = shape[D - 2].saturating_mul(shape[D - 1]) <= MOST_ELEMENTS_WITHOUT_TILES;
        if const { D > 2 } && is_tiny && len >= units * ELEMENTS_TO_FILL_A_UNIT {
            return product.by_elements(q);
        }
        let small = tiles(product.c.shape(), [64, WIDE]);
        let steps = terms.div_ceil(DEEP);
        let is_fast = P::USES_TENSOR_CORES && size_of::<T>() < 8;
        // No other tile shares one of the factors, so memory sets the pace once most of the card reads.
        let is_skinny = is_fast && (shape[D - 2] <= 64 || shape[D - 1] <= WIDE);
        if (1..=if is_skinny { units * 3 / 4 } else { units }).contains(&small)
            && steps >= FEWEST_STEPS_TO_SPLIT * (2 * small).div_ceil(units)
        {
            // One group alone leaves its multiprocessor idle between steps.
            let steps = steps.div_ceil((units / small).max(2)).max(FEWEST_STEPS_OF_A_PART);
            return product.in_parts::<64, WIDE, DEEP>(q, steps);
        }

        // `wgmma` takes an 8-bit or 32-bit right factor only if its columns are dense.
        let capability = q.device().compute_capability();
        let has_wgmma = is_fast && capability == Some((9, 0));
        let is_unfit = has_wgmma && size_of::<T>() != 2 && product.b.strides()[D - 2] != 1;
        let is_transposed = is_unfit && product.a.strides()[D - 2] != 1;
        let (a, b, mut c);
        let product = if is_transposed {
            (a, b) = (product.b.permuted_axes(axes(true))?, product.a.permuted_axes(axes(true))?);
            c = product.c.permuted_axes_mut(axes(true))?;
            Product { a: &a, b: &b, c: &mut c, is_transposed, ..product }
        } else {
            Product { c: &mut *product.c, ..product }
        };

        // With `mma.sync` each warp loads the whole right factor, so it is best to have more rows.
        let is_wide = size_of::<T>() == 8 || has_wgmma && is_unfit == is_transposed;
        let waves = |tile| tiles(product.c.shape(), tile).div_ceil(units) as f64;
        // In the time of a large tile's step. A small one has a quarter of the work, and is slower at it.
        let steps = terms.div_ceil(DEPTH) as f64;
        let small_step = if is_fast { 0.42 } else { 0.3 };
        let in_small = waves([64, WIDE]) * (small_step * steps + 0.7);
        let in_large = waves(if is_wide { [128, WIDEST] } else { [256, WIDE] }) * (steps + 6.5);
        if in_small < in_large || capability.is_none() {
            product.in_tiles::<64, WIDE, DEPTH>(q)
        } else if const { size_of::<T>() == 8 } {
            product.in_tiles::<128, WIDEST, DEEP>(q)
        } else if !is_wide {
            product.in_tiles::<256, WIDE, DEPTH>(q)
        } else {
            product.in_tiles::<128, WIDEST, DEPTH>(q)
        }
    }
}

fn tiles<const D: usize>(shape: [usize; D], [rows, columns]: [usize; 2]) -> usize {
    let batch = shape[..D - 2].iter().fold(1usize, |count, &extent| count.wrapping_mul(extent));
    batch.wrapping_mul(shape[D - 2].div_ceil(rows)).wrapping_mul(shape[D - 1].div_ceil(columns))
}
