//! The `half` crate's types, whose functions become the hardware's instructions.

use half::{bf16, f16};
use sikl::prelude::*;
use sikl_tests::each_device;

use crate::zeros;

/// Compares a kernel's `$body` with the host's, for each of `$inputs`.
macro_rules! assert_same {
    ($mode:literal, $inputs:expr, |$x:ident: $input:ty| -> $output:ty $body:block, $key:expr) => {{
        #[kernel(float = $mode)]
        fn run(q: &Queue, inputs: &Buffer<$input>) -> sikl::Result<Vec<$output>> {
            let mut out = zeros::<$output>(inputs.len());
            q.parallel_for(inputs.len(), |i| {
                let $x = inputs[i];
                out[i] = $body;
            })?;
            out.to_vec()
        }
        let inputs: Vec<$input> = $inputs;
        each_device(|q| {
            for (&$x, got) in inputs.iter().zip(run(q, &Buffer::from(inputs.clone()))?) {
                let (got, expected) = ($key(got), $key($body));
                assert!(got == expected, "{got:x?} is not {expected:x?}, for {:?}", $x);
            }
            Ok(())
        });
    }};
}

/// The bits of a number, and nothing of a NaN.
fn number(value: f64) -> Option<u64> {
    (!value.is_nan()).then(|| value.to_bits())
}

macro_rules! tests {
    ($module:ident, $half:ident) => {
        mod $module {
            use super::*;

            fn every_value() -> impl Iterator<Item = $half> + Clone {
                (0..=u16::MAX).map($half::from_bits)
            }

            /// Each value, the point halfway to the next, and that point's two neighbours.
            fn boundaries() -> Vec<[f32; 4]> {
                let around = |value: $half| {
                    let [at, before, after] = [0, -1, 1].map(|by| {
                        $half::from_bits(value.to_bits().wrapping_add_signed(by)).to_f32()
                    });
                    let gap = if after.is_finite() { after - at } else { at - before };
                    let tie = if at.is_finite() { at + gap / 2.0 } else { at };
                    let near = |by| f32::from_bits(tie.to_bits().wrapping_add_signed(by));
                    [at, near(-1), tie, near(1)]
                };
                let far = [f32::MAX, f32::MIN, f32::from_bits(1), -1e-30];
                every_value().map(around).chain([far]).collect()
            }

            /// Each value with one far from it or one near it, and all pairs of edges.
            fn pairs() -> Vec<[$half; 2]> {
                let partner = |bits: u16| {
                    let mixed = (u32::from(bits).wrapping_mul(0x9E37_79B9) >> 16) as u16;
                    if mixed % 4 == 0 {
                        mixed / 4 * 3
                    } else {
                        bits ^ (mixed >> 2 & 0x0FFF | mixed << 13 & 0x8000)
                    }
                };
                let edges = [
                    $half::ZERO,
                    $half::MIN_POSITIVE_SUBNORMAL,
                    $half::MAX_SUBNORMAL,
                    $half::MIN_POSITIVE,
                    $half::EPSILON / $half::from(2u8),
                    $half::from_f32(0.5),
                    $half::ONE,
                    $half::ONE + $half::EPSILON,
                    $half::MAX,
                    $half::INFINITY,
                    $half::NAN,
                ]
                .map(|edge| [edge, -edge])
                .concat();
                let of_edges = edges.iter().flat_map(|&a| edges.iter().map(move |&b| [a, b]));
                let mixed = every_value().map(|a| [a, $half::from_bits(partner(a.to_bits()))]);
                mixed.chain(of_edges).collect()
            }

            #[test]
            fn conversions_round_as_on_the_host() {
                assert_same!(
                    "contract",
                    every_value().cycle().zip(boundaries()).collect(),
                    |x: ($half, [f32; 4])| -> (f32, f64, [$half; 4], [$half; 3]) {
                        // The first of these is a tie only once it is an `f32`.
                        let doubles =
                            [1.0 + 1e-9, 1.0 + 2e-7, 1.0].map(|by| f64::from(x.1[2]) * by);
                        (
                            x.0.to_f32(),
                            x.0.to_f64(),
                            x.1.map($half::from_f32),
                            doubles.map($half::from_f64),
                        )
                    },
                    |(single, double, of_singles, of_doubles): (
                        f32,
                        f64,
                        [$half; 4],
                        [$half; 3]
                    )| {
                        let key = |value: $half| number(value.into());
                        // Other processors round an `f64` in a way of their own.
                        let of_doubles = cfg!(target_arch = "x86_64").then(|| of_doubles.map(key));
                        (number(single.into()), number(double), of_singles.map(key), of_doubles)
                    }
                );
            }

            #[test]
            fn strict_conversions_keep_the_bits_of_nans() {
                let wide = |value: $half| {
                    f32::from_bits(
                        u32::from(value.to_bits()).wrapping_mul(0x9E37_79B9) | 0x7F80_0000,
                    )
                };
                let inputs = every_value().filter(|value| !value.is_normal());
                assert_same!(
                    "strict",
                    inputs.map(|value| (value, wide(value))).collect(),
                    |x: ($half, f32)| -> (u32, u64, [u16; 2]) {
                        let short = [$half::from_f32(x.1), -x.0].map($half::to_bits);
                        (x.0.to_f32().to_bits(), x.0.to_f64().to_bits(), short)
                    },
                    std::convert::identity
                );
            }

            /// Fast mode may change the most, and must change none of this.
            #[test]
            fn arithmetic_and_comparisons_are_the_hosts() {
                assert_same!(
                    "fast",
                    pairs(),
                    |x: [$half; 2]| -> ([$half; 9], [bool; 6], Option<i8>) {
                        let [a, b] = x;
                        (
                            [
                                a + b,
                                a - b,
                                a * b,
                                a / b,
                                a * b + a,
                                a + b - b,
                                -a,
                                a.max(b),
                                a.min(b),
                            ],
                            [a == b, a != b, a < b, a <= b, a > b, a >= b],
                            a.partial_cmp(&b).map(|order| order as i8),
                        )
                    },
                    |(values, relations, order): ([$half; 9], [bool; 6], Option<i8>)| {
                        (values.map(|value| number(value.into())), relations, order)
                    }
                );
            }
        }
    };
}

tests!(of_f16, f16);
tests!(of_bf16, bf16);
