//! The product as the CPU device runs it. A work-item takes a block of the result, and copies the
//! factors into its cache a stretch of terms at a time.

use std::array::from_fn;

use sikl::__private::{product, unflatten};
use sikl::prelude::*;
use sikl::{Factor, Result};

use super::axes;
use super::cpu_block::{self, Block, ROWS, TERMS};
use super::kernels::Product;
use super::options::{OnSums, Precision, Terms};

/// Its sums and factors fit a core's second cache.
const LARGEST_BLOCK: [usize; 2] = [32 * ROWS, 256];
/// Halving a smaller one costs more in copies than another thread gains.
const SMALLEST_BLOCK: [usize; 2] = [4 * ROWS, 32];
/// In a batch of smaller matrices, a block would be nearly all padding.
const FEWEST_ELEMENTS: usize = 64;

impl<S, T, U, P, F, X, const D: usize> Product<'_, T, U, P, F, X, D>
where
    S: Factor<Sum = S>,
    T: Factor<Sum = S>,
    U: Factor<Sum = S>,
    P: Precision<T>,
    F: OnSums<S>,
    X: Terms,
{
    pub(super) fn suits_blocks(&self, q: &Queue) -> bool {
        let shape = self.c.shape();
        let is_tiny = shape[D - 2].saturating_mul(shape[D - 1]) < FEWEST_ELEMENTS;
        crate::cpu::is_device_of(q) && cpu_block::is_fast_here() && (D == 2 || !is_tiny)
    }

    #[kernel(name = "matmul_on_cpu")]
    pub(super) fn in_blocks(self, q: &Queue) -> Result<Event> {
        let Product { a, b, c, bias, finish, .. } = self;
        // As views, they are read in place.
        let (a, b) = (a.permuted_axes(axes(false))?, b.permuted_axes(axes(false))?);
        let by_columns = [a.strides(), b.strides()].map(|it| it[D - 2] < it[D - 1]);
        let (shape, c) = (c.shape(), c.cells());
        let block = block_shape(shape, q.device().compute_units());
        let counts = counts(shape, block);
        q.parallel_for(product(counts), |i| {
            #[cfg(not(target_arch = "nvptx64"))]
            {
                let index = unflatten(i[0], counts);
                let origin: [usize; D] = from_fn(|d| index[d] * block[d]);
                let [rows, columns] = [D - 2, D - 1].map(|d| block[d].min(shape[d] - origin[d]));
                let sums = multiply::<T, P, D>([a, b], by_columns, origin, [rows, columns]);
                for row in 0..rows {
                    for (column, &sum) in sums.row(row).iter().enumerate() {
                        let at = moved(origin, row, column);
                        let bias = X::HAS_BIAS.then(|| bias[at[D - 1]]);
                        c[at].set(finish.element(sum, || c[at].get(), bias));
                    }
                }
            }
        })
    }
}

#[inline]
fn moved<const D: usize>(mut index: [usize; D], rows: usize, columns: usize) -> [usize; D] {
    (index[D - 2], index[D - 1]) = (index[D - 2] + rows, index[D - 1] + columns);
    index
}

fn counts<const D: usize>(shape: [usize; D], block: [usize; D]) -> [usize; D] {
    from_fn(|d| shape[d].div_ceil(block[d]))
}

/// The largest blocks of which each thread gets two.
fn block_shape<const D: usize>(shape: [usize; D], threads: usize) -> [usize; D] {
    let mut block = [1; D];
    block[D - 2..].copy_from_slice(&LARGEST_BLOCK);
    let count = |block| product(counts(shape, block));
    while threads > 1 && count(block) < 2 * threads && block[D - 2..] != SMALLEST_BLOCK {
        let longer = if block[D - 1] > block[D - 2] { D - 1 } else { D - 2 };
        block[longer] /= 2;
    }
    block
}

/// The sums of the block of `rows` and `columns` that starts at `origin`.
#[cfg(not(target_arch = "nvptx64"))]
#[inline(never)]
fn multiply<T: Factor, P: Precision<T>, const D: usize>(
    [a, b]: [View<'_, T, D>; 2],
    by_columns: [bool; 2],
    origin: [usize; D],
    [rows, columns]: [usize; 2],
) -> Block<T::Sum> {
    let (mut block, all_terms) = (Block::new(rows, columns), a.shape()[D - 1]);
    for first in (0..all_terms).step_by(TERMS) {
        let (terms, mut left, mut right) = (TERMS.min(all_terms - first), origin, origin);
        (left[D - 1], right[D - 2]) = (first, first);
        copy::<T, P, D>(a, by_columns[0], left, [rows, terms], block.left());
        copy::<T, P, D>(b, by_columns[1], right, [terms, columns], block.right());
        block.add_product(terms);
    }
    block
}

/// Copies a piece of `matrix` into rows that start `pitch` apart.
#[cfg(not(target_arch = "nvptx64"))]
fn copy<T: Factor, P: Precision<T>, const D: usize>(
    matrix: View<'_, T, D>,
    by_columns: bool,
    origin: [usize; D],
    [rows, columns]: [usize; 2],
    (to, pitch): (&mut [T::Sum], usize),
) {
    // A few dense columns at a time share their cache lines between rows.
    let strip = if by_columns { 16 } else { columns };
    for first in (0..columns).step_by(strip) {
        let (origin, len) = (moved(origin, 0, first), strip.min(columns - first));
        for (row, to) in to.chunks_mut(pitch).take(rows).enumerate() {
            copy_row::<T, P, D>(&matrix, moved(origin, row, 0), &mut to[first..][..len]);
        }
    }
}

/// As parameters, `matrix` and `to` are known not to overlap, so the loop is vectorised.
#[cfg(not(target_arch = "nvptx64"))]
#[inline(never)]
fn copy_row<T: Factor, P: Precision<T>, const D: usize>(
    matrix: &View<'_, T, D>,
    origin: [usize; D],
    to: &mut [T::Sum],
) {
    for (column, to) in to.iter_mut().enumerate() {
        *to = P::cut(matrix[moved(origin, 0, column)]).to_sum();
    }
}
