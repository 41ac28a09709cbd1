//! Brings each operation's result down to one word, by way of what a shape does to it.

use std::cmp::Ordering;
use std::num::FpCategory;

/// What is done to an integer result. A compiler may merge this with the operation before it.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "all-sweeps"), allow(dead_code))]
pub(crate) enum Then {
    Keep,
    /// With the sign, to twice the width.
    Widen,
    /// To half the width.
    Narrow,
    Compare,
    ToFloat,
}

pub(crate) trait Outcome {
    fn word(self, then: Then) -> u64;
}

/// The multiplier is odd, so a change in either word alone always shows.
fn join(first: u64, second: u64) -> u64 {
    first ^ second.wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

fn fold(bits: u128) -> u64 {
    join(bits as u64, (bits >> 64) as u64)
}

macro_rules! integers {
    ($($signed:ty, $unsigned:ty: $narrow:ty, $wide:ty, $wide_bits:ty;)*) => {$(
        integers!(@one $signed, 0, $signed, $unsigned, $narrow, $wide, $wide_bits);
        integers!(@one $unsigned, 100, $signed, $unsigned, $narrow, $wide, $wide_bits);
    )*};
    (@one $int:ty, $pivot:literal, $signed:ty, $unsigned:ty, $narrow:ty, $wide:ty, $wide_bits:ty) => {
        impl Outcome for $int {
            fn word(self, then: Then) -> u64 {
                match then {
                    Then::Keep => fold(self as $unsigned as u128),
                    Then::Widen => fold(self as $signed as $wide as $wide_bits as u128),
                    Then::Narrow => self as $narrow as u64,
                    Then::Compare => (self < $pivot).into(),
                    Then::ToFloat => (self as f32).to_bits().into(),
                }
            }
        }
    };
}

integers! {
    i8, u8: i8, i16, u16;
    i16, u16: i8, i32, u32;
    i32, u32: i16, i64, u64;
    i64, u64: i32, i128, u128;
    isize, usize: i32, i128, u128;
    i128, u128: i64, i128, u128;
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        /// Rust leaves the bits of a computed NaN open. An operation that must keep them ends in `to_bits`.
        impl Outcome for $float {
            fn word(self, _: Then) -> u64 {
                if self.is_nan() { u64::MAX } else { self.to_bits().into() }
            }
        }
    )*};
}

floats!(f32, f64);

macro_rules! plain {
    ($($plain:ty),*) => {$(
        impl Outcome for $plain {
            fn word(self, _: Then) -> u64 {
                self as u64
            }
        }
    )*};
}

plain!(bool, Ordering, FpCategory);

impl<T: Outcome> Outcome for Option<T> {
    fn word(self, then: Then) -> u64 {
        match self {
            Some(value) => value.word(then),
            None => 0x5EED_0BAD_F00D_CAFE,
        }
    }
}

impl<A: Outcome, B: Outcome> Outcome for (A, B) {
    fn word(self, then: Then) -> u64 {
        join(self.0.word(then), self.1.word(then))
    }
}
