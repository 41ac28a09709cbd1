//! Chooses the tiles of a product.

use std::marker::PhantomData;

use sikl::__private::WithTileSizes;
use sikl::{Event, Factor, Queue, Result};

use super::axes;
use super::kernels::{Finish, OnSums, Operands, Precision, product};

pub(super) fn launch<T, U, P, F, const D: usize>(
    q: &Queue,
    operands: Operands<'_, T, U, D>,
    finish: Finish<T::Sum, F>,
) -> Result<Event>
where
    T: Factor,
    U: Factor<Sum = T::Sum>,
    P: Precision<T>,
    F: OnSums<T::Sum>,
{
    let launch = |operands| {
        T::__with_tile_sizes(Launch { q, operands, finish, _precision: PhantomData::<P> })
    };
    // `wgmma` takes an 8-bit or 32-bit right factor only if its columns are dense.
    let Operands { a, b, .. } = operands;
    let is_better_transposed = a.strides()[D - 1] == 1 && b.strides()[D - 2] != 1;
    if !(P::USES_TENSOR_CORES && matches!(size_of::<T>(), 1 | 4) && is_better_transposed) {
        return launch(operands);
    }
    let (a, b) = (b.permuted_axes(axes(true))?, a.permuted_axes(axes(true))?);
    let mut c = operands.c.permuted_axes_mut(axes(true))?;
    let operands = Operands { a: &a, b: &b, c: &mut c, bias: operands.bias, is_transposed: true };
    T::__with_tile_sizes(Launch { q, operands, finish, _precision: PhantomData::<P> })
}

struct Launch<'a, T: Factor, U, P, F, const D: usize> {
    q: &'a Queue,
    operands: Operands<'a, T, U, D>,
    finish: Finish<T::Sum, F>,
    _precision: PhantomData<P>,
}

impl<T, U, P, F, const D: usize> WithTileSizes for Launch<'_, T, U, P, F, D>
where
    T: Factor,
    U: Factor<Sum = T::Sum>,
    P: Precision<T>,
    F: OnSums<T::Sum>,
{
    type Output = Result<Event>;

    fn run<const DEPTH: usize, const WIDEST: usize, const WIDE: usize>(self) -> Result<Event> {
        let Launch { q, operands, finish, .. } = self;
        match std::env::var("TILE").as_deref() {
            Ok("0") => product::<_, T, U, P, F, 64, 64, DEPTH, D>(q, operands, finish),
            Ok("1") => product::<_, T, U, P, F, 128, WIDE, DEPTH, D>(q, operands, finish),
            Ok("3") => product::<_, T, U, P, F, 256, WIDE, DEPTH, D>(q, operands, finish),
            _ => product::<_, T, U, P, F, 128, WIDEST, DEPTH, D>(q, operands, finish),
        }
    }
}
