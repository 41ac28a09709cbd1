//! A product's options. Most are types, so that its kernels have code and registers only for those in use.

#![allow(unreachable_pub, reason = "`Matmul`'s parameters and bounds name these")]

use sikl::{Element, Factor, Staged, Tile};

/// How two tiles are multiplied.
pub trait Precision<T: Factor> {
    const USES_TENSOR_CORES: bool;

    /// A factor as [`add`](Precision::add) takes it.
    fn cut(factor: T) -> T {
        factor
    }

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

    fn cut(factor: f32) -> f32 {
        f32::from_bits(factor.to_bits() >> 13 << 13)
    }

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
    const IS_APPROXIMATE: bool = false;
    const IS_USERS: bool = true;

    fn apply(&self, sum: S) -> S;
}

#[derive(Clone, Copy, Debug)]
pub struct Unchanged;

impl<S> OnSums<S> for Unchanged {
    const IS_USERS: bool = false;

    fn apply(&self, sum: S) -> S {
        sum
    }
}

impl<S, F: Fn(S) -> S + Element> OnSums<S> for F {
    fn apply(&self, sum: S) -> S {
        self(sum)
    }
}

/// A function that is compiled with `float = "fast"`.
#[derive(Clone, Copy, Debug)]
pub struct Approximate<F>(pub(super) F);

impl<S, F: Fn(S) -> S + Element> OnSums<S> for Approximate<F> {
    const IS_APPROXIMATE: bool = true;

    fn apply(&self, sum: S) -> S {
        self.0(sum)
    }
}

/// What becomes of the sums, apart from the bias.
#[derive(Clone, Copy, Debug)]
pub(super) struct Finish<S, F> {
    pub(super) alpha: Option<S>,
    pub(super) beta: Option<S>,
    pub(super) function: F,
}

impl<S: Factor<Sum = S>, F: OnSums<S>> Finish<S, F> {
    /// One element of the result, from its sum of products.
    pub(super) fn element<U: Factor<Sum = S>>(
        &self,
        sum: S,
        old: impl FnOnce() -> U,
        bias: Option<U>,
    ) -> U {
        let sum = self.alpha.map_or(sum, |alpha| sum.times(alpha));
        let sum = self.beta.map_or(sum, |beta| sum.plus(beta.times(old().to_sum())));
        U::from_sum(self.function.apply(bias.map_or(sum, |bias| sum.plus(bias.to_sum()))))
    }
}

/// Which terms a product may add to its sums.
pub trait Terms {
    const HAS_BETA: bool = false;
    const HAS_BIAS: bool = false;
}

#[derive(Clone, Copy, Debug)]
pub struct Beta<Others>(Others);

#[derive(Clone, Copy, Debug)]
pub struct Bias<Others>(Others);

impl Terms for () {}

impl<Others: Terms> Terms for Beta<Others> {
    const HAS_BETA: bool = true;
    const HAS_BIAS: bool = Others::HAS_BIAS;
}

impl<Others: Terms> Terms for Bias<Others> {
    const HAS_BETA: bool = Others::HAS_BETA;
    const HAS_BIAS: bool = true;
}
