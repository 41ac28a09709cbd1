//! The kernels of a product.

use std::marker::PhantomData;

use sikl::prelude::*;
use sikl::{Factor, Result, Tile};

use super::axes;
use super::options::{Finish, OnSums, Precision, Terms};

/// A product whose shapes match.
pub(super) struct Product<'a, T: Factor, U, P, F, X, const D: usize> {
    pub(super) a: &'a Buffer<T, D>,
    pub(super) b: &'a Buffer<T, D>,
    pub(super) c: &'a mut Buffer<U, D>,
    /// It is empty unless `X` has a bias.
    pub(super) bias: &'a Buffer<U>,
    /// Whether `c` is the transpose of the user's, so that the bias is for its rows.
    pub(super) is_transposed: bool,
    pub(super) finish: Finish<T::Sum, F>,
    pub(super) options: PhantomData<(P, X)>,
}

macro_rules! in_tiles {
    ($name:ident, $float:literal) => {
        #[kernel(name = "matmul", float = $float)]
        fn $name<const R: usize, const C: usize, const K: usize>(self, q: &Queue) -> Result<Event> {
            let Product {
                a,
                b,
                c,
                bias,
                is_transposed,
                finish: Finish { alpha, beta, function },
                ..
            } = self;
            let bias = bias.broadcast([1, bias.len()])?;
            let down = bias.permuted_axes([1, 0])?;
            let (across, down) = (bias.tiles::<1, C>(), down.tiles::<R, 1>());
            let (a, b, mut c) = (a.tiles::<R, K>(), b.tiles::<K, C>(), c.tiles_mut::<R, C>());
            q.parallel_for(c.range(), |t| {
                let (mut left, mut right) = (t.coords(), t.coords());
                (left[D - 1], right[D - 2]) = (0, 0);
                let mut sum = Tile::<S, R, C>::zero(t);
                t.stream(a.row_from(left), b.column_from(right), |x, y| P::add(&mut sum, x, y));

                if let Some(alpha) = alpha {
                    sum = sum.map(|sum| sum.times(alpha));
                }
                if X::HAS_BETA
                    && let Some(beta) = beta
                {
                    sum = sum.zip(&c[t].load(), |sum, old| sum.plus(beta.times(old.to_sum())));
                }
                // A test at run time gives this a block of its own, so that its registers are free for the function.
                if X::HAS_BIAS && across.shape()[1] > 0 {
                    let add = |sum: S, bias: U| sum.plus(bias.to_sum());
                    sum = match matches!(size_of::<T>(), 1 | 4) && is_transposed {
                        true => sum.zip(&down.load(t, [t[D - 2], 0]), add),
                        false => sum.zip(&across.load(t, [0, t[D - 1]]), add),
                    };
                }
                let (rows, columns) =
                    (a.shape()[D - 2] - t[D - 2] * R, b.shape()[D - 1] - t[D - 1] * C);
                if F::IS_USERS && (rows < R || columns < C) {
                    // The function must see only real results, since it may panic on others.
                    let first = sum.mask(|at| at == [0, 0], S::zeroed()).reduce(S::plus);
                    let (rows, columns) = (rows.min(R) as u32, columns.min(C) as u32);
                    sum = sum.mask(|[r, c]| (r as u32) < rows && (c as u32) < columns, first);
                }
                c[t].store(sum.map(|sum| U::from_sum(function.apply(sum))));
            })
        }
    };
}

impl<S, T, U, P, F, X, const D: usize> Product<'_, T, U, P, F, X, D>
where
    S: Factor<Sum = S>,
    T: Factor<Sum = S>,
    U: Factor<Sum = S>,
    P: Precision<T>,
    F: OnSums<S>,
    X: Terms,
{
    /// Runs in tiles of `R` rows and `C` columns, `K` terms at a time.
    pub(super) fn in_tiles<const R: usize, const C: usize, const K: usize>(
        self,
        q: &Queue,
    ) -> Result<Event> {
        if const { F::IS_APPROXIMATE } {
            self.approximately::<R, C, K>(q)
        } else {
            self.exactly::<R, C, K>(q)
        }
    }

    in_tiles!(exactly, "contract");
    in_tiles!(approximately, "fast");

    /// Gives each tile's terms to several groups, `steps` of `K` to each, and then adds up their sums.
    #[kernel(name = "matmul_total")]
    pub(super) fn in_parts<const R: usize, const C: usize, const K: usize>(
        self,
        q: &Queue,
        steps: usize,
    ) -> Result<Event> {
        let Product { a, b, c, bias, finish, .. } = self;
        let (shape, len, parts) = (c.shape(), c.len(), a.shape()[D - 1].div_ceil(K * steps));
        let rows = shape[D - 2].next_multiple_of(R);
        let mut sums = Buffer::filled(with(shape, D - 2, parts * rows), S::zeroed())?;
        sums.discard();
        partial_sums::<S, T, P, R, C, K, D>(q, [a, b], &mut sums, steps)?;

        let c = c.cells();
        q.parallel_for(len, |i| {
            let at = index_of(i[0], shape);
            let of_part = |part: usize| sums[with(at, D - 2, at[D - 2] + part * rows)];
            let sum = (0..parts).map(of_part).fold(S::zeroed(), S::plus);
            c[at].set(finish.element(sum, || c[at].get(), X::HAS_BIAS.then(|| bias[at[D - 1]])));
        })
    }

    /// Gives each element a work-item.
    #[kernel(name = "matmul_elements")]
    pub(super) fn by_elements(self, q: &Queue) -> Result<Event> {
        let Product { a, b, c, bias, finish, .. } = self;
        // As views, they are read in place.
        let (a, b) = (a.permuted_axes(axes(false))?, b.permuted_axes(axes(false))?);
        let (shape, len, terms, c) = (c.shape(), c.len(), a.shape()[D - 1], c.cells());
        q.parallel_for(len, |i| {
            let at = index_of(i[0], shape);
            let term = |k| P::cut(a[with(at, D - 1, k)]).times(P::cut(b[with(at, D - 2, k)]));
            let sum = (0..terms).map(term).fold(S::zeroed(), S::plus);
            c[at].set(finish.element(sum, || c[at].get(), X::HAS_BIAS.then(|| bias[at[D - 1]])));
        })
    }
}

/// The index of the element at `position` in row-major order.
fn index_of<const D: usize>(mut position: usize, shape: [usize; D]) -> [usize; D] {
    let mut index = [0; D];
    for d in (1..D).rev() {
        (index[d], position) = (position % shape[d], position / shape[d]);
    }
    with(index, 0, position)
}

fn with<const D: usize>(mut index: [usize; D], axis: usize, value: usize) -> [usize; D] {
    index[axis] = value;
    index
}

/// In `sums`, each part's rows of tiles follow those of the part before.
#[kernel(name = "matmul_parts")]
fn partial_sums<S, T, P, const R: usize, const C: usize, const K: usize, const D: usize>(
    q: &Queue,
    [a, b]: [&Buffer<T, D>; 2],
    sums: &mut Buffer<S, D>,
    steps: usize,
) -> Result<Event>
where
    S: Factor<Sum = S>,
    T: Factor<Sum = S>,
    P: Precision<T>,
{
    let (a, b, mut sums) = (a.tiles::<R, K>(), b.tiles::<K, C>(), sums.tiles_mut::<R, C>());
    q.parallel_for(sums.range(), |t| {
        let (mut left, mut right, rows) = (t.coords(), t.coords(), a.counts()[D - 2]);
        let first = t[D - 2] / rows * steps;
        (left[D - 2], left[D - 1], right[D - 2]) = (t[D - 2] % rows, first, first);
        let (left, right) = (a.row_from(left).take(steps), b.column_from(right).take(steps));
        let mut sum = Tile::<S, R, C>::zero(t);
        t.stream(left, right, |x, y| P::add(&mut sum, x, y));
        sums[t].store(sum);
    })
}
