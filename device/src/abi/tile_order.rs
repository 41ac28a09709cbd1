//! The order in which a GPU starts the tiles of a launch.

use super::{each_dimension, per_dimension, product};

/// Tiles that run at once then share rows and columns, which the cache holds.
const BAND_ROWS: u32 = 16;

/// What turns a division by `divisor` into a product, for a dividend below 2^31. A group's first copy
/// waits for these, and a GPU takes hundreds of cycles for each real one.
fn reciprocal(divisor: usize) -> usize {
    let shift = 31 + divisor.next_power_of_two().ilog2();
    (1usize << shift).div_ceil(divisor) << 8 | shift as usize
}

#[inline(always)]
fn divide(dividend: u32, divisor: u32, reciprocal: usize) -> (u32, u32) {
    let product = u64::from(dividend).wrapping_mul(((reciprocal >> 8) as u32).into());
    let quotient = product.wrapping_shr(reciprocal as u32) as u32;
    (quotient, dividend.wrapping_sub(quotient.wrapping_mul(divisor)))
}

/// Those of the rows in the last band, and then of each count but the first. None is zero.
pub(super) fn reciprocals<const D: usize>(counts: [usize; D]) -> [usize; D] {
    let last_band = (counts[D.saturating_sub(2)] - 1) % BAND_ROWS as usize + 1;
    per_dimension(|d| reciprocal(if d == 0 { last_band } else { counts[d] }))
}

/// Goes down each column of a band of rows, and band by band through each matrix. The last tile comes
/// first, since in a triangle that has the most work. There are fewer than 2^31, and more than `block`.
#[inline(always)]
pub(super) fn tile_of_block<const D: usize>(
    block: u32,
    counts: [usize; D],
    reciprocals: [usize; D],
) -> [usize; D] {
    let mut coords = [0; D];
    coords[0] = (product(counts) as u32).wrapping_sub(block).wrapping_sub(1) as usize;
    each_dimension!(step < D, {
        if step > 0 {
            let d = (D - step) % D;
            let (left, own) = divide(coords[0] as u32, counts[d] as u32, reciprocals[d]);
            (coords[0], coords[d]) = (left as usize, own as usize);
        }
    });
    if let ([.., row, column], &[.., rows, columns]) = (&mut coords[..], &counts[..]) {
        let first = *row as u32 / BAND_ROWS * BAND_ROWS;
        let within =
            (*row as u32 % BAND_ROWS).wrapping_mul(columns as u32).wrapping_add(*column as u32);
        let (across, down) = match (rows as u32).wrapping_sub(first) {
            BAND_ROWS.. => (within / BAND_ROWS, within % BAND_ROWS),
            short => divide(within, short, reciprocals[0]),
        };
        (*row, *column) = ((first | down) as usize, across as usize);
    }
    coords
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::vec::Vec;

    use super::*;
    use crate::abi::unflatten;

    #[test]
    fn each_tile_gets_one_block() {
        for counts in [[1, 1, 1], [2, 16, 3], [3, 37, 5], [1, 5, 40], [2, 33, 1]] {
            let all = 0..product(counts);
            let tile = |block| tile_of_block(block as u32, counts, reciprocals(counts));
            let mut tiles: Vec<_> = all.clone().map(tile).collect();
            tiles.sort_unstable();
            assert!(tiles.into_iter().eq(all.map(|it| unflatten(it, counts))), "{counts:?}");
        }
    }

    #[test]
    fn reciprocals_are_exact_for_the_largest_dividends() {
        const MOST: u32 = (1 << 31) - 1;
        for divisor in (1..1000)
            .chain((2..31).flat_map(|bits| [(1 << bits) - 1, (1 << bits) + 1]))
            .chain([MOST])
        {
            for dividend in [0, MOST / divisor * divisor - 1, MOST / divisor * divisor, MOST] {
                let found = divide(dividend, divisor, reciprocal(divisor as usize));
                assert_eq!(
                    found,
                    (dividend / divisor, dividend % divisor),
                    "{dividend} / {divisor}"
                );
            }
        }
    }
}
