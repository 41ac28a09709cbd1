//! The shapes in which each integer type's tables are swept.

use crate::harness::{sweep, table};
use crate::inputs;
use crate::integer_tables::integer_tables;

macro_rules! shapes {
    (first) => {
        sweep!(widened: quick, Widen, pairs(), |(x, y): (Int, Int)| (x, y));
        sweep!(loops_widened: looping, Widen, pairs(), |(x, y): (Int, Int)| (x, y));
    };
    (rest) => {
        sweep!(kept: quick, Keep, pairs(), |(x, y): (Int, Int)| (x, y));
        sweep!(narrowed: quick, Narrow, pairs(), |(x, y): (Int, Int)| (x, y));
        sweep!(compared: quick, Compare, pairs(), |(x, y): (Int, Int)| (x, y));

        sweep!(by_all_ones: quick, ToFloat, values(), |x: Int| (x, !0));
        sweep!(by_the_top_bit: quick, Compare, values(), |x: Int| (x, TOP_BIT));
        sweep!(by_the_last_shift: quick, Widen, values(), |x: Int| (x, Int::BITS as Int - 1));
        sweep!(of_zero: quick, Widen, values(), |y: Int| (0, y));
        sweep!(of_the_top_bit: quick, Narrow, values(), |y: Int| (TOP_BIT, y));

        sweep!(masked: quick, Compare, pairs(), |(x, y): (Int, Int)| (x & 0x7F, y & (TOP_BIT | 7)));
        sweep!(bounded: quick, Keep, pairs(), |(x, y): (Int, Int)| (x, y) if x as Signed <= 0 && y > 0 && y < 100);
        sweep!(extended: quick, Widen, pairs(), |(x, y): (Int, Int)| (signed_half(x), unsigned_half(y)));
        sweep!(of_a_sign: quick, Widen, pairs(), |(x, y): (Int, Int)| (sign(x), y | (Int::BITS as Int - 1)));

        sweep!(loops_by_seven: looping, Compare, values(), |x: Int| (x, 7));
        sweep!(loops_by_minus_eight: looping, Keep, values(), |x: Int| (x, !7));
        sweep!(loops_of_the_top_bit: looping, Keep, values(), |y: Int| (TOP_BIT, y));
        sweep!(loops_extended: looping, Narrow, pairs(), |(x, y): (Int, Int)| (unsigned_half(x), signed_half(y)));
    };
}

/// Each row ends in the condition under which the type is swept at all.
macro_rules! integers {
    ($($module:ident: $int:ty, $sign:ident, $signed:ty, $unsigned:ty, $first:meta;)*) => {$(
        #[cfg($first)]
        pub(crate) mod $module {
            use super::*;

            type Int = $int;
            #[allow(dead_code, reason = "only an unsigned type's methods take it")]
            type Signed = $signed;
            type Unsigned = $unsigned;

            fn pairs() -> Vec<(Int, Int)> {
                let pairs = inputs::integer_pairs(Int::BITS).into_iter();
                pairs.map(|(x, y)| (x as Int, y as Int)).collect()
            }

            integer_tables!($sign);
            shapes!(first);

            #[cfg(feature = "all-sweeps")]
            pub(crate) mod shaped {
                use super::*;

                const TOP_BIT: Int = 1 << (Int::BITS - 1);
                const HALF: u32 = Int::BITS / 2;

                fn values() -> Vec<Int> {
                    inputs::integers(Int::BITS).into_iter().map(|x| x as Int).collect()
                }

                fn signed_half(x: Int) -> Int {
                    ((x as Signed) << HALF >> HALF) as Int
                }

                fn unsigned_half(x: Int) -> Int {
                    ((x as Unsigned) << HALF >> HALF) as Int
                }

                /// No bits or all.
                fn sign(x: Int) -> Int {
                    (x as Signed >> (Int::BITS - 1)) as Int
                }

                shapes!(rest);
            }
        }
    )*};
}

integers! {
    of_i8: i8, signed, i8, u8, feature = "all-sweeps";
    of_u8: u8, unsigned, i8, u8, all();
    of_i16: i16, signed, i16, u16, all();
    of_u16: u16, unsigned, i16, u16, feature = "all-sweeps";
    of_i32: i32, signed, i32, u32, all();
    of_u32: u32, unsigned, i32, u32, feature = "all-sweeps";
    of_i64: i64, signed, i64, u64, feature = "all-sweeps";
    of_u64: u64, unsigned, i64, u64, all();
    of_i128: i128, signed, i128, u128, feature = "all-sweeps";
    of_u128: u128, unsigned, i128, u128, feature = "all-sweeps";
}
