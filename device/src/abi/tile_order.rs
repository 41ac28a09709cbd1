//! The order in which a GPU starts the tiles of a launch.

use super::{each_dimension, product};

/// Tiles that run at once then share rows and columns, which the cache holds.
const BAND_ROWS: u32 = 16;

/// Goes down each column of a band of rows, and band by band through each matrix. The last tile comes
/// first, since in a triangle that has the most work. There are fewer than 2^31, and more than `block`.
#[inline(always)]
pub(super) fn tile_of_block<const D: usize>(block: u32, counts: [usize; D]) -> [usize; D] {
    // The maxima only spare a panic path.
    let count = |d: usize| (counts[d] as u32).max(1);
    let mut coords = [0; D];
    coords[0] = (product(counts) as u32).wrapping_sub(block).wrapping_sub(1) as usize;
    each_dimension!(step < D, {
        if step > 0 {
            let (d, left) = ((D - step) % D, coords[0] as u32);
            (coords[0], coords[d]) = ((left / count(d)) as usize, (left % count(d)) as usize);
        }
    });
    if let [.., row, column] = &mut coords[..] {
        let first = *row as u32 / BAND_ROWS * BAND_ROWS;
        let rows = count(D - 2).wrapping_sub(first).clamp(1, BAND_ROWS);
        let within =
            (*row as u32 % BAND_ROWS).wrapping_mul(count(D - 1)).wrapping_add(*column as u32);
        (*row, *column) = (first.wrapping_add(within % rows) as usize, (within / rows) as usize);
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
            let mut tiles: Vec<_> =
                all.clone().map(|it| tile_of_block(it as u32, counts)).collect();
            tiles.sort_unstable();
            assert!(tiles.into_iter().eq(all.map(|it| unflatten(it, counts))), "{counts:?}");
        }
    }
}
