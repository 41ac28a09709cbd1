//! The general matrix product.

mod cpu;
mod cpu_block;
mod kernels;
mod options;
mod tiling;

use std::marker::PhantomData;

use sikl::{Buffer, Element, Error, Event, Factor, Queue, Result};

use kernels::Product;
use options::{Approximate, Beta, Bias, Finish, Native, OnSums, Precision, Terms, Tf32, Unchanged};

/// Sets `c` to the matrix product of `a` and `b`. [`Matmul`] says what it takes, and has the options.
///
/// ```
/// use sikl::prelude::*;
///
/// #[kernel]
/// fn main() -> sikl::Result<()> {
///     let a = Buffer::from_vec([2, 3], vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
///     let (b, mut c) = (Buffer::filled([3, 1], 1.0)?, Buffer::filled([2, 1], 0.0)?);
///     sikl_algorithms::matmul::<f64, f64, 2>(&Queue::new()?, &a, &b, &mut c)?;
///     assert_eq!(c.to_vec()?, [6.0, 15.0]);
///     Ok(())
/// }
/// ```
pub fn matmul<T: Factor, U: Factor<Sum = T::Sum>, const D: usize>(
    q: &Queue,
    a: &Buffer<T, D>,
    b: &Buffer<T, D>,
    c: &mut Buffer<U, D>,
) -> Result<Event> {
    Matmul::new(a, b).run(q, c)
}

/// The product `c = function(alpha * a * b + beta * c + bias)`, on tensor cores where its
/// [`Factor`] has them.
///
/// The last two axes of each buffer are a matrix. One or two more may come first, and count a batch
/// of products. Along those, a factor with an extent of 1 is repeated. Any buffer may be a view.
///
/// All arithmetic is in `T::Sum`, and its result is rounded once to `U`, which is any type with the same sum.
/// Its order depends on the device and the shapes, and is the same each time.
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing happens before `run`"]
pub struct Matmul<'a, T: Factor, U, const D: usize = 2, P = Native, F = Unchanged, X = ()> {
    factors: [&'a Buffer<T, D>; 2],
    is_transposed: [bool; 2],
    bias: Option<&'a Buffer<U>>,
    finish: Finish<T::Sum, F>,
    options: PhantomData<(P, X)>,
}

impl<'a, T: Factor, U: Factor<Sum = T::Sum>, const D: usize> Matmul<'a, T, U, D> {
    /// The plain product of `a` and `b`.
    pub fn new(a: &'a Buffer<T, D>, b: &'a Buffer<T, D>) -> Self {
        let finish = Finish { alpha: None, beta: None, function: Unchanged };
        Matmul {
            factors: [a, b],
            is_transposed: [false; 2],
            bias: None,
            finish,
            options: PhantomData,
        }
    }
}

impl<'a, U, const D: usize, F, X> Matmul<'a, f32, U, D, Native, F, X> {
    /// Cuts the factors to [tf32](sikl::Tile::add_product_tf32), so that tensor cores can take them.
    pub fn tf32(self) -> Matmul<'a, f32, U, D, Tf32, F, X> {
        self.with(|function| function)
    }
}

impl<'a, T: Factor, U, const D: usize, P, X> Matmul<'a, T, U, D, P, Unchanged, X> {
    /// Applies `function`, a closure marked `#[kernel]`, to each result before it is stored.
    pub fn map<F: Fn(T::Sum) -> T::Sum + Element>(
        self,
        function: F,
    ) -> Matmul<'a, T, U, D, P, F, X> {
        self.with(|_| function)
    }

    /// As [`map`](Matmul::map), but a GPU may compile `function` with `float = "fast"`. Its `exp`, `tanh`
    /// and divisions of `f32`s are then the hardware's approximations, which suit a 16-bit result.
    pub fn map_fast<F: Fn(T::Sum) -> T::Sum + Element>(
        self,
        function: F,
    ) -> Matmul<'a, T, U, D, P, Approximate<F>, X> {
        self.with(|_| Approximate(function))
    }
}

impl<'a, T: Factor, U, const D: usize, P, F, X> Matmul<'a, T, U, D, P, F, X> {
    /// Takes the transpose of each matrix of `a`. No element moves.
    pub fn transpose_a(mut self) -> Self {
        self.is_transposed[0] ^= true;
        self
    }

    /// Takes the transpose of each matrix of `b`. No element moves.
    pub fn transpose_b(mut self) -> Self {
        self.is_transposed[1] ^= true;
        self
    }

    /// Multiplies the product by `alpha`.
    pub fn alpha(mut self, alpha: T::Sum) -> Self {
        self.finish.alpha = Some(alpha);
        self
    }

    /// Adds `beta` times the old `c`. With zero, as in BLAS, `c` is not read.
    pub fn beta(mut self, beta: T::Sum) -> Matmul<'a, T, U, D, P, F, Beta<X>>
    where
        T::Sum: PartialEq,
    {
        self.finish.beta = (beta != bytemuck::Zeroable::zeroed()).then_some(beta);
        self.with(|function| function)
    }

    /// Adds `bias[j]` to each element of column `j`.
    pub fn bias(mut self, bias: &'a Buffer<U>) -> Matmul<'a, T, U, D, P, F, Bias<X>> {
        self.bias = Some(bias);
        self.with(|function| function)
    }

    /// Submits the product. It is an error if the shapes do not match.
    pub fn run(self, q: &Queue, c: &mut Buffer<U, D>) -> Result<Event>
    where
        U: Factor<Sum = T::Sum>,
        P: Precision<T>,
        F: OnSums<T::Sum>,
        X: Terms,
    {
        const { assert!(matches!(D, 2..=4), "a product takes buffers of 2, 3 or 4 dimensions") };
        let oriented = |n: usize| self.factors[n].permuted_axes(axes(self.is_transposed[n]));
        let (a, b) = (oriented(0)?, oriented(1)?);
        check_shapes(a.shape(), b.shape(), c.shape(), self.bias.map(|bias| bias.len()))?;
        let batch = |mut shape: [usize; D]| {
            shape[..D - 2].copy_from_slice(&c.shape()[..D - 2]);
            shape
        };
        let (a, b) = (a.broadcast(batch(a.shape()))?, b.broadcast(batch(b.shape()))?);
        let none = Buffer::from(Vec::new());
        let (bias, finish, options) = (self.bias.unwrap_or(&none), self.finish, self.options);
        let product = Product { a: &a, b: &b, c, bias, is_transposed: false, finish, options };
        if product.suits_blocks(q) {
            return product.in_blocks(q);
        }
        T::__with_tile_sizes(tiling::Launch { q, product })
    }

    /// The same with other options, and another function.
    fn with<Q, G, Y>(self, change: impl FnOnce(F) -> G) -> Matmul<'a, T, U, D, Q, G, Y> {
        let Matmul {
            factors, is_transposed, bias, finish: Finish { alpha, beta, function }, ..
        } = self;
        let finish = Finish { alpha, beta, function: change(function) };
        Matmul { factors, is_transposed, bias, finish, options: PhantomData }
    }
}

/// All axes in order, but for the last two if `is_transposed`.
fn axes<const D: usize>(is_transposed: bool) -> [usize; D] {
    std::array::from_fn(|d| if is_transposed && d >= D - 2 { 2 * D - 3 - d } else { d })
}

fn check_shapes<const D: usize>(
    a: [usize; D],
    b: [usize; D],
    c: [usize; D],
    bias: Option<usize>,
) -> Result<()> {
    let (row, column) = (D - 2, D - 1);
    let fits_batch = |factor: [usize; D]| (0..row).all(|d| factor[d] == c[d] || factor[d] == 1);
    let mistake = if a[column] != b[row] {
        format!("the left has {} columns, and the right {} rows", a[column], b[row])
    } else if [a[row], b[column]] != [c[row], c[column]] {
        format!("their product has {} rows and {} columns", a[row], b[column])
    } else if !fits_batch(a) || !fits_batch(b) {
        "along the batch, a factor has the result's extent or 1".into()
    } else if let Some(len) = bias.filter(|&len| len != c[column]) {
        format!("the bias has {len} elements, and needs one for each column")
    } else {
        return Ok(());
    };
    Err(Error::invalid_input(format!(
        "cannot multiply {a:?} by {b:?}, after any transposing, into {c:?}: {mistake}"
    )))
}
