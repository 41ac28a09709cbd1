//! The algorithms against the standard library.

use std::fmt::Debug;

use anyhow::{Result, ensure};
use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use proptest::test_runner::{Config, TestCaseError, TestRunner};
use sikl::ErrorKind;
use sikl::op::{Max, Sum};
use sikl::prelude::*;
use sikl_algorithms::*;

use crate::{Affine, UNCHANGED, each_device, sizes, then, zeros};

/// Checks `property` on every device: for random values at lengths 0 and 1 and around each of
/// `edges`, and for proptest's inputs, whose values have few significant bits and so repeat.
fn for_inputs(edges: &[usize], property: impl Fn(&Queue, &[u64]) -> Result<()>) {
    each_device(|q| {
        let around = edges.iter().flat_map(|&edge| [edge - 1, edge, edge + 1]);
        for len in sizes(q, &[0, 1].into_iter().chain(around).collect::<Vec<_>>()) {
            let mut random = Philox::new(len as u64, 0);
            let values: Vec<u64> = (0..len).map(|_| random.next_u64()).collect();
            property(q, &values).map_err(|error| error.context(format!("{len} elements")))?;
        }
        let masked = |(values, a, b): (Vec<u64>, u64, u64)| -> Vec<u64> {
            values.into_iter().map(|value| value & a & b & a.rotate_left(9)).collect()
        };
        let inputs = (vec(any::<u64>(), 0..3000), any::<u64>(), any::<u64>()).prop_map(masked);
        let config = Config {
            cases: 4,
            failure_persistence: None,
            max_shrink_iters: 50,
            ..Config::default()
        };
        Ok(TestRunner::new(config).run(&inputs, |values| {
            property(q, &values).map_err(|error| TestCaseError::fail(format!("{error:#}")))
        })?)
    });
}

fn same<T: Element + PartialEq + Debug>(got: &Buffer<T>, expected: &[T]) -> Result<()> {
    let got = got.to_vec()?;
    let wrong = got.iter().zip(expected).enumerate().find(|(_, (got, expected))| got != expected);
    ensure!(got.len() == expected.len() && wrong.is_none(), "first difference: {wrong:?}");
    Ok(())
}

#[test]
#[kernel]
fn transforms_and_reductions_match_iterators() {
    for_inputs(&[32, 256], |q, values| {
        let (input, mut output, shift) = (Buffer::from(values.to_vec()), zeros(values.len()), 40);
        let top = #[kernel]
        move |value: u64| value >> shift;
        transform(q, &input, &mut output, top)?;
        same(&output, &values.iter().copied().map(top).collect::<Vec<_>>())?;

        let (mut sum, mut most) = (Reduction::sum()?, Reduction::new(0, Max)?);
        transform_reduce(q, &input, &mut sum, top)?;
        reduce(q, &input, &mut most)?;
        ensure!(sum.get()? == values.iter().copied().map(top).sum::<u64>());
        ensure!(most.get()? == values.iter().copied().max().unwrap_or(0));
        Ok(())
    });
}

#[test]
#[kernel]
fn scans_match_a_loop() {
    for_inputs(&[4, 128, 1024, 8192, 16_384, 32_768], |q, values| {
        let maps: Vec<Affine> = values.iter().map(|&x| [x as u32 | 1, (x >> 32) as u32]).collect();
        let (input, mut output) = (Buffer::from(maps.clone()), zeros(maps.len()));
        exclusive_scan(
            q,
            &input,
            &mut output,
            UNCHANGED,
            #[kernel]
            |a: Affine, b: Affine| then(a, b),
        )?;
        let step = |total: &mut Affine, &map| Some(std::mem::replace(total, then(*total, map)));
        same(&output, &maps.iter().scan(UNCHANGED, step).collect::<Vec<_>>())?;

        let bytes: Vec<u8> = values.iter().map(|&x| x as u8).collect();
        let (input, mut output) = (Buffer::from(bytes.clone()), zeros(bytes.len()));
        inclusive_scan(
            q,
            &input,
            &mut output,
            0,
            #[kernel]
            |a: u8, b: u8| a.wrapping_add(b),
        )?;
        let step = |total: &mut u8, &byte| {
            *total = total.wrapping_add(byte);
            Some(*total)
        };
        same(&output, &bytes.iter().scan(0, step).collect::<Vec<_>>())
    });
}

#[test]
#[kernel]
fn a_panic_in_one_tile_does_not_hang_the_later_ones() {
    each_device(|q| {
        let input = Buffer::from_iter((0..100_000).map(|i| if i == 9000 { u32::MAX } else { 1 }));
        let add = #[kernel]
        |a: u32, b: u32| a.checked_add(b).expect("too large");
        let scan = inclusive_scan(q, &input, &mut zeros(100_000), 0, add)?;
        assert!(scan.wait().is_err_and(|error| error.to_string().contains("too large")));
        Ok(())
    });
}

#[test]
#[kernel]
fn a_filter_keeps_the_order_and_leaves_the_rest() {
    for_inputs(&[32, 512, 4096, 8192], |q, values| {
        for bound in [0, 1 << 62, u64::MAX] {
            let (input, mut output) =
                (Buffer::from(values.to_vec()), Buffer::filled(values.len(), 7)?);
            let kept = filter(
                q,
                &input,
                &mut output,
                #[kernel]
                move |value: u64| value < bound,
            )?;
            let mut expected: Vec<u64> = values.iter().copied().filter(|&x| x < bound).collect();
            ensure!(kept == expected.len(), "{kept} kept, not {}", expected.len());
            expected.resize(values.len(), 7);
            same(&output, &expected)?;
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_histogram_counts_what_has_a_bin() {
    for_inputs(&[256, 16_384], |q, values| {
        for bins in [0, 1, 256, 8193] {
            let (input, mut counts) = (Buffer::from(values.to_vec()), Buffer::filled(bins, 9)?);
            let bin = #[kernel]
            move |value: u64| value as usize % (bins + 2);
            histogram(q, &input, &mut counts, bin)?;
            let mut expected = vec![0; bins + 2];
            values.iter().for_each(|&value| expected[bin(value)] += 1);
            same(&counts, &expected[..bins])?;
        }
        Ok(())
    });
}

#[test]
fn pairs_are_sorted_stably() {
    for_inputs(&[32, 768, 6144, 12_288], |q, values| {
        let mut pairs: Vec<(i16, u32)> =
            values.iter().map(|&x| x as i16 | 0x7F0).zip(0..).collect();
        let (mut keys, mut places) =
            (pairs.iter().map(|p| p.0).collect(), pairs.iter().map(|p| p.1).collect());
        sort_pairs(q, &mut keys, &mut places)?;
        pairs.sort_by_key(|pair| pair.0);
        let expected: (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        same(&keys, &expected.0).and(same(&places, &expected.1))
    });
}

#[test]
#[kernel]
fn the_cpus_parts_meet_at_their_edges() -> Result<()> {
    const LEN: usize = 3 * 16_384 + 70;
    let (q, mut random) = (Queue::on(sikl::Device::cpu())?, Philox::new(1, 0));
    let values: Vec<i16> = (0..LEN).map(|_| random.next_u64() as i16).collect();
    let (mut keys, mut output, mut counts) = (Buffer::from(values.clone()), zeros(LEN), zeros(5));

    let is_kept = #[kernel]
    |value: i16| value % 3 == 0;
    let kept: Vec<_> = values.iter().copied().filter(|&value| is_kept(value)).collect();
    assert_eq!(filter(&q, &keys, &mut output, is_kept)?, kept.len());
    same(&*output.slice(..kept.len())?, &kept)?;

    let bin = #[kernel]
    |value: i16| value.rem_euclid(6) as usize;
    let graph = q.record(|q| histogram(q, &keys, &mut counts, bin))?;
    q.replay(&graph)?;
    q.replay(&graph)?;
    let count = |k| values.iter().filter(|&&value| bin(value) == k).count() as u64;
    same(&counts, &Vec::from_iter((0..5).map(count)))?;

    let (mut places, mut expected) =
        (Buffer::from_iter(0..LEN as u32), Vec::from_iter(0..LEN as u32));
    sort_pairs(&q, &mut keys, &mut places)?;
    expected.sort_by_key(|&place| values[place as usize]);
    same(&places, &expected)?;

    let fails = #[kernel]
    |value: i16| value.checked_add(1000).expect("too large") > 0;
    let error = filter(&q, &keys, &mut output, fails).expect_err("the largest keys overflow");
    assert!(error.to_string().contains("too large"), "{error}");
    Ok(q.wait()?)
}

#[test]
fn bytes_are_sorted_in_one_pass() {
    for_inputs(&[8, 65_536], |q, values| {
        let mut bytes: Vec<u8> = values.iter().map(|&x| x as u8).collect();
        let (input, mut output) = (Buffer::from(bytes.clone()), zeros(bytes.len()));
        sort_into(q, &input, &mut output)?;
        same(&input, &bytes)?;
        bytes.sort_unstable();
        same(&output, &bytes)
    });
}

#[test]
fn floats_are_sorted_in_their_total_order() {
    let special = [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN];
    for_inputs(&[], |q, values| {
        let mut wide: Vec<f64> = values.iter().map(|&x| f64::from_bits(x)).chain(special).collect();
        let mut narrow: Vec<f32> = values.iter().map(|&x| f32::from_bits(x as u32)).collect();
        let mut keys = (Buffer::from(wide.clone()), Buffer::from(narrow.clone()));
        sort(q, &mut keys.0)?;
        sort(q, &mut keys.1)?;
        wide.sort_by(f64::total_cmp);
        narrow.sort_by(f32::total_cmp);
        same::<u64>(&*keys.0.reinterpret()?, bytemuck::cast_slice(&wide))?;
        same::<u32>(&*keys.1.reinterpret()?, bytemuck::cast_slice(&narrow))
    });
}

#[test]
fn a_recorded_sort_can_be_replayed() {
    each_device(|q| {
        let (mut input, mut output) = (zeros::<u8>(3), zeros::<u8>(3));
        let graph = q.record(|q| sort_into(q, &input, &mut output))?;
        for (keys, sorted) in [([3, 1, 2], [1, 2, 3]), ([9, 8, 0], [0, 8, 9])] {
            q.copy_from_slice(&keys, &mut input)?;
            q.replay(&graph)?;
            same(&output, &sorted)?;
        }
        Ok(())
    });
}

#[test]
fn a_scan_of_floats_keeps_small_terms_after_a_large_total() {
    const LARGE: f32 = (1 << 24) as f32;
    each_device(|q| {
        let values = Buffer::from_iter((0..16_000).map(|at| if at == 0 { LARGE } else { 1.0 }));
        let mut sums = zeros::<f32>(values.len());
        inclusive_scan(q, &values, &mut sums, 0.0, Sum)?;
        let last = sums.to_vec()?[15_999];
        ensure!(last > LARGE + 14_000.0, "{last}");
        Ok(())
    });
}

#[test]
fn a_recorded_sort_and_scan_of_several_tiles_can_be_replayed() {
    const LEN: u32 = 20_000;
    each_device(|q| {
        let [mut input, mut sorted, mut largest] = [(); 3].map(|()| zeros::<u32>(LEN as usize));
        let graph = q.record(|q| {
            sort_into(q, &input, &mut sorted)?;
            inclusive_scan(q, &input, &mut largest, 0, Max)
        })?;
        // The second keys are smaller, so a total that is left from the first would show.
        for first in [LEN, 0] {
            let keys: Vec<u32> = (first..first + LEN).rev().collect();
            q.copy_from_slice(&keys, &mut input)?;
            q.replay(&graph)?;
            same(&sorted, &Vec::from_iter(first..first + LEN))?;
            same(&largest, &vec![keys[0]; keys.len()])?;
        }
        Ok(())
    });
}

#[test]
fn lengths_that_differ_are_an_error() {
    each_device(|q| {
        let error =
            sort_pairs::<i16, u32>(q, &mut zeros(3), &mut zeros(4)).expect_err("3 is not 4");
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("3 and 4"), "{error}");
        Ok(())
    });
}

#[test]
#[kernel]
fn philox_gives_the_published_numbers_on_every_device() {
    each_device(|q| {
        // The known answers of Random123: a key, the counter's upper half and its lower half.
        let inputs = Buffer::from(vec![
            (0, 0, 0),
            (u64::MAX, u64::MAX, u64::MAX),
            (0x299f_31d0_a409_3822, 0x0370_7344_1319_8a2e, 0x85a3_08d3_243f_6a88),
        ]);
        let (mut blocks, mut draws) = (zeros::<[u32; 4]>(3), zeros::<(u64, f32, f64)>(3));
        q.parallel_for(3, |i| {
            let (seed, stream, index) = inputs[i];
            let mut random = Philox::new(seed, stream);
            blocks[i] = random.block(index);
            draws[i] = (random.next_u64(), random.next_f32(), random.next_f64());
        })?;
        let known = [
            [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8],
            [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd],
            [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1],
        ];
        assert_eq!(blocks.to_vec()?, known);
        let across_blocks = u64::from(Philox::new(0, 0).block(1)[0]) << 32 | 0x9b00_dbd8;
        let floats =
            (0xbc_57ac as f32 / 2f32.powi(24), (across_blocks >> 11) as f64 / 2f64.powi(53));
        assert_eq!(draws.to_vec()?[0], (0xe169_c58d_6627_e8d5, floats.0, floats.1));
        Ok(())
    });
}

/// Every result has a closed form, which a reduction compares on the device.
#[test]
#[ignore = "needs a GPU with 40 GB"]
#[kernel]
fn every_algorithm_passes_two_to_the_thirty_one_elements() {
    sikl_tests::each_gpu(|q| {
        let (each, mut wrong) = ((1 << 23) + 5, Reduction::<u64>::sum()?);
        let n: usize = 256 * each;
        let (mut input, mut output) = (Buffer::filled(n, 0u8)?, Buffer::filled(n, 0u8)?);
        q.parallel_for(n, |i| input[i] = i[0] as u8)?;
        let errors = wrong.accumulator();

        let mut sum = Reduction::sum()?;
        transform_reduce(
            q,
            &input,
            &mut sum,
            #[kernel]
            |byte: u8| u64::from(byte),
        )?;
        assert_eq!(sum.get()?, each as u64 * 255 * 128);
        let mut counts = zeros(256);
        histogram(
            q,
            &input,
            &mut counts,
            #[kernel]
            |byte: u8| usize::from(byte),
        )?;
        assert_eq!(counts.to_vec()?, [each as u64; 256]);

        transform(
            q,
            &input,
            &mut output,
            #[kernel]
            |byte: u8| !byte,
        )?;
        q.parallel_for(n, |i| errors.combine((output[i] != !(i[0] as u8)).into()))?;
        inclusive_scan(
            q,
            &input,
            &mut output,
            0,
            #[kernel]
            |a: u8, b: u8| a.wrapping_add(b),
        )?;
        q.parallel_for(n, |i| errors.combine((output[i] != (i[0] * (i[0] + 1) / 2) as u8).into()))?;
        assert_eq!(
            filter(
                q,
                &input,
                &mut output,
                #[kernel]
                |byte: u8| byte < 255
            )?,
            255 * each
        );
        q.parallel_for(255 * each, |i| errors.combine((output[i] != (i[0] % 255) as u8).into()))?;
        drop((input, output));

        let (mut keys, mut places) = (Buffer::filled(n, 0i16)?, Buffer::filled(n, 0u32)?);
        q.parallel_for(n, |i| (keys[i], places[i]) = ((i[0] % 256) as i16 - 128, i[0] as u32))?;
        sort_pairs(q, &mut keys, &mut places)?;
        q.parallel_for(n, |i| {
            let (key, turn) = (i[0] / each, i[0] % each);
            errors.combine(
                ((keys[i], places[i]) != (key as i16 - 128, (turn * 256 + key) as u32)).into(),
            );
        })?;
        assert_eq!(wrong.get()?, 0);
        Ok(())
    });
}
