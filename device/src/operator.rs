//! The operators of reductions and scans.

use core::ops::{Add, Mul};

use crate::Element;

/// An associative way to combine two values. The left one comes from the lower ids.
///
/// A closure marked `#[kernel]` is one, as in `#[kernel] |a: u32, b: u32| a ^ b`.
pub trait Operator<T>: Element {
    /// Whether the two values may change places, which saves a reduction some work.
    const COMMUTES: bool = false;

    /// Which atomic operation it is, if any.
    #[doc(hidden)]
    const NATIVE: Native = Native::None;

    /// Combines the values.
    fn apply(&self, left: T, right: T) -> T;
}

/// The operators that a scatter treats in their own ways.
#[derive(Clone, Copy, Debug)]
pub enum Native {
    None,
    Sum,
    Min,
    Max,
}

impl<T, F: Fn(T, T) -> T + Element> Operator<T> for F {
    #[inline(always)]
    fn apply(&self, left: T, right: T) -> T {
        self(left, right)
    }
}

macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident: [$($bound:tt)*], $commutes:literal, $native:ident, |$a:ident, $b:ident| $value:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name;

        impl<T: $($bound)*> Operator<T> for $name {
            const COMMUTES: bool = $commutes;
            const NATIVE: Native = Native::$native;

            #[inline(always)]
            fn apply(&self, $a: T, $b: T) -> T {
                $value
            }
        }
    )*};
}

operators! {
    /// `left + right`, for a type whose addition commutes.
    Sum: [Add<Output = T>], true, Sum, |left, right| left + right;
    /// `left * right`. It keeps the order, so it serves matrices too.
    Product: [Mul<Output = T>], false, None, |left, right| left * right;
    /// The smaller value. As in [`f32::min`], a number wins over NaN.
    Min: [PartialOrd], true, Min, |left, right| if right < left || is_nan(&left) { right } else { left };
    /// The larger value. As in [`f32::max`], a number wins over NaN.
    Max: [PartialOrd], true, Max, |left, right| if right > left || is_nan(&left) { right } else { left };
}

#[inline(always)]
fn is_nan<T: PartialOrd>(value: &T) -> bool {
    value.partial_cmp(value).is_none()
}
