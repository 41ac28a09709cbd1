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

/// How long one size of tile takes on an H200, in steps of the largest.
#[derive(Clone, Copy)]
struct Pace {
    step: f64,
    /// Its start and its end, which groups on one multiprocessor overlap.
    rest: f64,
    /// How many groups a multiprocessor takes at once. It does so in the last wave too, while others idle.
    resident: usize,
}

const LARGE: Pace = Pace { step: 1.0, rest: 6.5, resident: 1 };

impl Pace {
    fn time(self, tiles: usize, steps: usize, units: usize) -> f64 {
        let (waves, together) =
            (tiles.div_ceil(units * self.resident), tiles.div_ceil(units).min(self.resident));
        waves as f64 * (together as f64 * steps as f64 * self.step + self.rest)
    }
}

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
        let (units, shape, len) = (q.device().compute_units(), product.c.shape(), product.c.len());
        let is_tiny = shape[D - 2].saturating_mul(shape[D - 1]) <= MOST_ELEMENTS_WITHOUT_TILES;
        if const { D > 2 } && is_tiny && len >= units * ELEMENTS_TO_FILL_A_UNIT {
            return product.by_elements(q);
        }
        if const { size_of::<T>() == 2 } {
            Launch { q, product }.run_halves::<DEPTH, DEEP, WIDEST, WIDE>()
        } else {
            Launch { q, product }.run_others::<DEPTH, DEEP, WIDEST, WIDE>()
        }
    }
}

impl<T, U, P, F, X, const D: usize> Launch<'_, T, U, P, F, X, D>
where
    T: Factor,
    U: Factor<Sum = T::Sum>,
    P: Precision<T>,
    F: OnSums<T::Sum>,
    X: Terms,
{
    /// A product of 16-bit factors is so short that it pays to have more sizes of tile.
    fn run_halves<const DEPTH: usize, const DEEP: usize, const WIDEST: usize, const WIDE: usize>(
        self,
    ) -> Result<Event> {
        let Launch { q, product } = self;
        let (units, capability) = (q.device().compute_units(), q.device().compute_capability());
        let (shape, steps) = (product.c.shape(), product.a.shape()[D - 1].div_ceil(DEPTH));
        let has_wgmma = capability == Some((9, 0));
        let time = |tile, pace: Pace| pace.time(tiles(shape, tile), steps, units);

        let small = time([64, 64], Pace { step: 0.29, rest: 2.8, resident: 2 });
        let step = if has_wgmma { 0.57 } else { 0.8 };
        let middle = |resident| time([128, WIDE], Pace { step, rest: 4.5, resident });
        // Two may not fit an older card's local memory, nor the registers if there is more to finish.
        let is_sure = has_wgmma && !F::IS_USERS && !X::HAS_BETA;
        let middle = if is_sure { middle(2) } else { middle(2).max(middle(1)) };
        let large = time(if has_wgmma { [128, WIDEST] } else { [256, WIDE] }, LARGE);
        let best = small.min(middle).min(large);

        if let Some(parts @ 2..) = units.checked_div(tiles(shape, [64, WIDE])) {
            let of_a_part = steps.div_ceil(2 * parts).max(FEWEST_STEPS_OF_A_PART);
            // The rest includes the launch that adds up the parts.
            if (Pace { step: 0.78, rest: 17.0, resident: 1 }).time(1, of_a_part, 1) < best {
                return product.in_parts::<64, WIDE, DEEP>(q, of_a_part);
            }
        }
        if small == best || capability.is_none() {
            product.in_tiles::<64, 64, DEEP>(q)
        } else if middle == best {
            product.in_tiles::<128, WIDE, DEPTH>(q)
        } else if has_wgmma {
            product.in_tiles::<128, WIDEST, DEPTH>(q)
        } else {
            product.in_tiles::<256, WIDE, DEPTH>(q)
        }
    }

    fn run_others<const DEPTH: usize, const DEEP: usize, const WIDEST: usize, const WIDE: usize>(
        self,
    ) -> Result<Event> {
        let Launch { q, product } = self;
        let (units, terms) = (q.device().compute_units(), product.a.shape()[D - 1]);
        let small = tiles(product.c.shape(), [64, WIDE]);
        let steps = terms.div_ceil(DEEP);
        if (1..=units).contains(&small)
            && steps >= FEWEST_STEPS_TO_SPLIT * (2 * small).div_ceil(units)
        {
            // One group alone leaves its multiprocessor idle between steps.
            let steps = steps.div_ceil((units / small).max(2)).max(FEWEST_STEPS_OF_A_PART);
            return product.in_parts::<64, WIDE, DEEP>(q, steps);
        }

        // `wgmma` takes an 8-bit or 32-bit right factor only if its columns are dense.
        let capability = q.device().compute_capability();
        let has_wgmma = P::USES_TENSOR_CORES && size_of::<T>() < 8 && capability == Some((9, 0));
        let is_unfit = has_wgmma && product.b.strides()[D - 2] != 1;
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
        let (shape, steps) = (product.c.shape(), terms.div_ceil(DEPTH));
        let time = |tile, pace: Pace| pace.time(tiles(shape, tile), steps, units);
        // A small tile has a quarter of the work, and is slower at it.
        let step = if P::USES_TENSOR_CORES && size_of::<T>() < 8 { 0.42 } else { 0.3 };
        let in_small = time([64, WIDE], Pace { step, rest: 0.7, resident: 1 });
        let in_large = time(if is_wide { [128, WIDEST] } else { [256, WIDE] }, LARGE);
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
