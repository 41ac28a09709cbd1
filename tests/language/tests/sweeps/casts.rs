//! Every `as` and every `try_from` between numbers.

use crate::harness::{sweep, table};
use crate::inputs;

macro_rules! from_integers {
    ($($module:ident: $int:ty, $condition:meta;)*) => {$(
        #[cfg($condition)]
        pub(crate) mod $module {
            use super::*;

            fn values() -> Vec<$int> {
                inputs::integers(<$int>::BITS).into_iter().map(|x| x as $int).collect()
            }

            from_integers!(@table $int: i8, u8, i16, u16, i32, u32, i64, u64, isize, usize, i128, u128);
            sweep!(kept: casts, Keep, values(), |x: $int| (x));
            #[cfg(feature = "all-sweeps")]
            sweep!(negated: casts, Widen, values(), |x: $int| (x.wrapping_neg()));
            #[cfg(feature = "all-sweeps")]
            sweep!(halved: casts, Compare, values(), |x: $int| (x >> (<$int>::BITS / 2)));
        }
    )*};
    (@table $int:ty: $($to:ty),*) => {
        table!(casts(x: $int) {
            $(x as $to, <$to>::try_from(x).ok(),)*
            x as f32,
            x as f64,
            (x as f32).to_bits() as u16,
            (x as f64).to_bits() as u32,
            x as f32 as $int,
            x as f64 as $int,
            (x & 1 == 1) as $int,
            f32::from(x & 1 == 1),
            char::from_u32(x as u32).map(|letter| letter as $int),
        });
    };
}

from_integers! {
    of_i8: i8, feature = "all-sweeps";
    of_u8: u8, feature = "all-sweeps";
    of_i16: i16, all();
    of_u16: u16, feature = "all-sweeps";
    of_i32: i32, feature = "all-sweeps";
    of_u32: u32, feature = "all-sweeps";
    of_i64: i64, feature = "all-sweeps";
    of_u64: u64, feature = "all-sweeps";
    of_isize: isize, feature = "all-sweeps";
    of_usize: usize, feature = "all-sweeps";
    of_i128: i128, all();
    of_u128: u128, feature = "all-sweeps";
}

macro_rules! from_floats {
    ($($module:ident: $float:ty, $bits:ty;)*) => {$(
        pub(crate) mod $module {
            use super::*;

            fn values() -> Vec<$float> {
                let patterns = inputs::floats(<$bits>::BITS).into_iter();
                patterns.map(|bits| <$float>::from_bits(bits as $bits)).collect()
            }

            from_floats!(@table $float: i8, u8, i16, u16, i32, u32, i64, u64, isize, usize, i128, u128);
            sweep!(kept: casts, Keep, values(), |x: $float| (x));
            #[cfg(feature = "all-sweeps")]
            sweep!(widened: casts, Widen, values(), |x: $float| (-x));
            #[cfg(feature = "all-sweeps")]
            sweep!(narrowed: casts, Narrow, values(), |x: $float| (x.floor()));
            #[cfg(feature = "all-sweeps")]
            sweep!(compared: casts, Compare, values(), |x: $float| (x) if x.abs() < 1e9);
            #[cfg(feature = "all-sweeps")]
            sweep!(and_back: casts, ToFloat, values(), |x: $float| (x));
        }
    )*};
    (@table $float:ty: $($to:ty),*) => {
        table!(casts(x: $float) {
            $(
                x as $to,
                (x as $to).min(1),
                // SAFETY: it is finite, and every integer type holds its whole part.
                (x > -1.0 && x < 128.0).then(|| unsafe { x.to_int_unchecked::<$to>() }),
            )*
            x as f32,
            x as f64,
            x as f32 as f64,
        });
    };
}

from_floats! {
    of_f32: f32, u32;
    of_f64: f64, u64;
}
