//! The kernels of a product.

#![allow(unreachable_pub, reason = "`Matmul`'s parameters and bounds name some of these")]

use sikl::prelude::*;
use sikl::{Factor, Result, Staged, Tile};

/// How two tiles are multiplied.
pub trait Precision<T: Factor> {
    const USES_TENSOR_CORES: bool;

    fn add<const R: usize, const K: usize, const C: usize>(
        sum: &mut Tile<'_, T::Sum, R, C>,
        left: Staged<'_, T, R, K>,
        right: Staged<'_, T, K, C>,
    );
}

#[derive(Clone, Copy, Debug)]
pub struct Native;

impl<T: Factor> Precision<T> for Native {
    const USES_TENSOR_CORES: bool = size_of::<T>() != 4;

    fn add<const R: usize, const K: usize, const C: usize>(
        sum: &mut Tile<'_, T::Sum, R, C>,
        left: Staged<'_, T, R, K>,
        right: Staged<'_, T, K, C>,
    ) {
        sum.add_product(left, right);
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Tf32;

impl Precision<f32> for Tf32 {
    const USES_TENSOR_CORES: bool = true;

    fn add<const R: usize, const K: usize, const C: usize>(
        sum: &mut Tile<'_, f32, R, C>,
        left: Staged<'_, f32, R, K>,
        right: Staged<'_, f32, K, C>,
    ) {
        sum.add_product_tf32(left, right);
    }
}

/// The function that a product applies last.
pub trait OnSums<S>: Element {
    fn apply(&self, sum: S) -> S;
}

#[derive(Clone, Copy, Debug)]
pub struct Unchanged;

impl<S> OnSums<S> for Unchanged {
    fn apply(&self, sum: S) -> S {
        sum
    }
}

impl<S, F: Fn(S) -> S + Element> OnSums<S> for F {
    fn apply(&self, sum: S) -> S {
        self(sum)
    }
}

/// What becomes of the sums, apart from the bias.
#[derive(Clone, Copy, Debug)]
pub(super) struct Finish<S, F> {
    pub(super) alpha: Option<S>,
    pub(super) beta: Option<S>,
    pub(super) function: F,
}

/// Buffers whose shapes match.
pub(super) struct Operands<'a, T, U, const D: usize> {
    pub(super) a: &'a Buffer<T, D>,
    pub(super) b: &'a Buffer<T, D>,
    pub(super) c: &'a mut Buffer<U, D>,
    pub(super) bias: Option<&'a Buffer<U>>,
    /// Whether `c` is the transpose of the user's, so that the bias is for its rows.
    pub(super) is_transposed: bool,
}

/// Runs the product in tiles of `R` rows and `C` columns, `K` elements at a time.
#[kernel(name = "matmul")]
pub(super) fn product<
    S,
    T,
    U,
    P,
    F,
    const R: usize,
    const C: usize,
    const K: usize,
    const D: usize,
>(
    q: &Queue,
    operands: Operands<'_, T, U, D>,
    finish: Finish<S, F>,
) -> Result<Event>
where
    S: Factor<Sum = S>,
    T: Factor<Sum = S>,
    U: Factor<Sum = S>,
    P: Precision<T>,
    F: OnSums<S>,
{
    let (Operands { a, b, c, bias, is_transposed }, Finish { alpha, beta, function }) =
        (operands, finish);
    let (has_bias, none) = (bias.is_some(), Buffer::from(Vec::new()));
    let bias = bias.unwrap_or(&none);
    let across = bias.broadcast([1, bias.len()])?;
    let down = across.permuted_axes([1, 0])?;
    let (across, down) = (across.tiles::<1, C>(), down.tiles::<R, 1>());
    let (a, b, mut c) = (a.tiles::<R, K>(), b.tiles::<K, C>(), c.tiles_mut::<R, C>());
    q.parallel_for(c.range(), |t| {
        let (mut left, mut right) = (t.coords(), t.coords());
        (left[D - 1], right[D - 2]) = (0, 0);
        let mut sum = Tile::<S, R, C>::zero(t);
        t.stream(a.row_from(left), b.column_from(right), |x, y| P::add(&mut sum, x, y));

        if let Some(alpha) = alpha {
            sum = sum.map(|sum| sum.times(alpha));
        }
        if let Some(beta) = beta {
            sum = sum.zip(&c[t].load(), |sum, old| sum.plus(beta.times(old.to_sum())));
        }
        let add = |sum: S, bias: U| sum.plus(bias.to_sum());
        if has_bias && is_transposed {
            sum = sum.zip(&down.load(t, [t[D - 2], 0]), add);
        } else if has_bias {
            sum = sum.zip(&across.load(t, [0, t[D - 1]]), add);
        }
        c[t].store(sum.map(|sum| U::from_sum(function.apply(sum))));
    })
}
