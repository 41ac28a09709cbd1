//! Fused attention.

use half::f16;
use sikl::Device;
use sikl::prelude::*;
use sikl_algorithms::Attention;
use sikl_tests::{each_device, each_gpu};

use crate::support::{Expected, Number, assert_close, random, wide};

#[derive(Clone, Copy, Debug)]
struct Case {
    /// Those of the queries, and of the keys.
    heads: [usize; 2],
    lengths: [usize; 2],
    width: usize,
    is_causal: bool,
}

fn check(q: &Queue, case: Case) -> anyhow::Result<()> {
    let Case { heads: [heads, key_heads], lengths: [len, key_len], width, is_causal } = case;
    // As a model has them, with the heads of one position together.
    let queries = random::<f16, 4>([2, len, heads, width], 1)?;
    let queries = queries.permuted_axes([0, 2, 1, 3])?;
    let (keys, values) =
        (random([2, key_heads, key_len, width], 2)?, random([2, key_heads, key_len, width], 3)?);
    let mut output = Buffer::filled([2, heads, len, width], f16::NAN)?;
    let attention = Attention::new(&queries, &keys, &values).scale(0.75);
    if is_causal { attention.causal() } else { attention }.run(q, &mut output)?;

    let [queries, keys, values, output] =
        [wide(&queries)?, wide(&keys)?, wide(&values)?, wide(&output)?];
    for (line, query) in queries.chunks(width).enumerate().rev().step_by(7) {
        let (first, row) = (line / len / (heads / key_heads) * key_len * width, line % len);
        let seen = if is_causal { (row + 1 + key_len).saturating_sub(len) } else { key_len };
        let score = |key: &[f64]| 0.75 * query.iter().zip(key).map(|(x, y)| x * y).sum::<f64>();
        let weights: Vec<_> =
            keys[first..].chunks(width).take(seen).map(|key| score(key).exp()).collect();
        let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let mean = |column: usize| {
            let terms = weights
                .iter()
                .enumerate()
                .map(|(key, weight)| weight * values[first + key * width + column]);
            // The values are below 1. The weights are rounded, then the result, and the rest is far less.
            Expected { value: terms.sum::<f64>() / total, error: 3.0 * f16::ROUNDING }
        };
        assert_close(
            &output[line * width..][..width],
            &Vec::from_iter((0..width).map(mean)),
            (case, line),
        );
    }
    Ok(())
}

#[test]
fn short_sequences_are_right() {
    let case = Case { heads: [1, 1], lengths: [130, 135], width: 9, is_causal: true };
    let cases = [
        case,
        Case { heads: [2, 1], lengths: [20, 9], width: 128, ..case },
        Case { lengths: [3, 130], is_causal: false, ..case },
        Case { lengths: [3, 0], is_causal: false, ..case },
    ];
    each_device(|q| cases.into_iter().try_for_each(|case| check(q, case)));
}

#[test]
fn long_sequences_are_right() {
    each_gpu(|q| {
        for (width, is_causal) in [(64, false), (64, true), (128, false), (128, true)] {
            check(q, Case { heads: [2, 2], lengths: [700, 700], width, is_causal })?;
        }
        Ok(())
    });
}

#[test]
fn shapes_that_do_not_match_are_named() -> anyhow::Result<()> {
    let q = Queue::on(Device::cpu())?;
    for (queries, keys, why) in [
        ([1, 3, 4, 8], [1, 2, 4, 8], "a multiple of the keys'"),
        ([1, 1, 4, 8], [1, 1, 4, 9], "one width"),
        ([1, 1, 4, 129], [1, 1, 4, 129], "at most 128 wide"),
    ] {
        let [queries, mut output, keys] =
            [queries, queries, keys].map(|shape| Buffer::filled(shape, f16::ZERO).unwrap());
        let error = Attention::new(&queries, &keys, &keys).run(&q, &mut output).unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
    }
    Ok(())
}

#[test]
fn huge_scores_give_the_mean_of_the_values() {
    each_device(|q| {
        let values = Buffer::from_vec(
            [1, 1, 2, 64],
            [[1.0; 64], [3.0; 64]].concat().into_iter().map(f16::of).collect(),
        )?;
        for size in [20_000.0, 30_000.0, 60_000.0] {
            let (equal, mut output) =
                (Buffer::filled([1, 1, 2, 64], f16::of(size))?, random([1, 1, 2, 64], 1)?);
            Attention::new(&equal, &equal, &values).run(q, &mut output)?;
            assert_eq!(wide(&output)?, [2.0; 128], "for {size}");
        }
        Ok(())
    });
}
