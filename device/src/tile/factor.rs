//! The numbers whose tiles can be multiplied.

use core::ops::{Add, Mul};

use bytemuck::Pod;

use crate::Element;

/// A number whose tiles can be multiplied. No other type can implement it.
///
/// | Factor | [`Sum`](Factor::Sum) | On tensor cores |
/// |---|---|---|
/// | `f16` and `bf16`, with the `half` feature | `f32` | Yes |
/// | `f32` | `f32` | Only [as tf32](crate::Tile::add_product_tf32) |
/// | `f64` | `f64` | Yes |
/// | `i8` | `i32`, which wraps | Yes |
/// | `i32` | `i32`, which wraps | No |
#[diagnostic::on_unimplemented(
    message = "tiles of `{Self}` cannot be multiplied",
    note = "factors are `f16`, `bf16`, `f32`, `f64`, `i8` or `i32`",
    note = "for `f16` and `bf16`, turn on Sikl's `half` feature"
)]
pub trait Factor: Pod + Element + Sealed {
    /// What its products are added up in.
    type Sum: Factor<Sum = Self::Sum>;

    /// The number as a sum, which is exact.
    fn to_sum(self) -> Self::Sum;

    /// The nearest number to `sum`. An `i8` saturates.
    fn from_sum(sum: Self::Sum) -> Self;

    /// `self + other`, in the arithmetic of a sum.
    fn plus(self, other: Self) -> Self::Sum;

    /// `self * other`, in the arithmetic of a sum.
    fn times(self, other: Self) -> Self::Sum;

    #[doc(hidden)]
    fn __with_tile_sizes<Code: WithTileSizes>(code: Code) -> Code::Output;
}

/// Code that is generic over a factor, and so over the sizes of its tiles.
pub trait WithTileSizes {
    /// What it returns.
    type Output;

    /// `DEPTH` factors make 128 bytes, and `DEEP` twice that. A sum of 128 rows has at most `WIDEST` columns, which is twice `WIDE`.
    fn run<const DEPTH: usize, const DEEP: usize, const WIDEST: usize, const WIDE: usize>(
        self,
    ) -> Self::Output;
}

/// What a tensor core takes a factor as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "half"), allow(dead_code))]
pub enum Format {
    F16,
    Bf16,
    Tf32,
    F64,
    I8,
    /// It takes none.
    Plain,
}

pub trait Sealed {
    const FORMAT: Format;
}

macro_rules! factors {
    ($($factor:ty as $format:ident => $sum:ty, [$($size:literal),*], $narrow:expr, $add:ident, $multiply:ident;)*) => {$(
        impl Sealed for $factor {
            const FORMAT: Format = Format::$format;
        }

        #[diagnostic::do_not_recommend]
        impl Factor for $factor {
            type Sum = $sum;

            #[inline(always)]
            fn to_sum(self) -> $sum {
                self.into()
            }

            #[inline(always)]
            fn from_sum(sum: $sum) -> Self {
                $narrow(sum)
            }

            #[inline(always)]
            fn plus(self, other: Self) -> $sum {
                self.to_sum().$add(other.to_sum())
            }

            #[inline(always)]
            fn times(self, other: Self) -> $sum {
                self.to_sum().$multiply(other.to_sum())
            }

            fn __with_tile_sizes<Code: WithTileSizes>(code: Code) -> Code::Output {
                code.run::<$($size),*>()
            }
        }
    )*};
}

factors! {
    f32 as Plain => f32, [32, 64, 256, 128], Self::from, add, mul;
    f64 as F64 => f64, [16, 32, 128, 64], Self::from, add, mul;
    i8 as I8 => i32, [128, 256, 256, 128], |sum: i32| sum.clamp(-128, 127) as i8, wrapping_add, wrapping_mul;
    i32 as Plain => i32, [32, 64, 256, 128], Self::from, wrapping_add, wrapping_mul;
}

#[cfg(feature = "half")]
factors! {
    half::f16 as F16 => f32, [64, 128, 256, 128], Self::from_f32, add, mul;
    half::bf16 as Bf16 => f32, [64, 128, 256, 128], Self::from_f32, add, mul;
}

/// A factor as a product in plain arithmetic takes it. With `TF32`, it is an `f32` that is cut to
/// ten bits after its point.
#[inline(always)]
pub(super) fn widened<T: Factor, const TF32: bool>(factor: T) -> T::Sum {
    const TF32_BITS: u32 = !0 << 13;
    if const { TF32 } {
        bytemuck::cast(bytemuck::cast::<T, u32>(factor) & TF32_BITS)
    } else {
        factor.to_sum()
    }
}
