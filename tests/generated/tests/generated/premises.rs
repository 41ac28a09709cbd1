//! One kernel for each premise of the optimiser that a few random kernels may leave untried.

use sikl::prelude::*;

use crate::case::{Case, Numbers, Subject};
use crate::countdown::assert_takes;
use crate::explore::explore;
use crate::gpu::{Gpu, MANY_ITEMS};

/// Each gives other numbers.
const SEEDS: std::ops::Range<u64> = 0..3;

fn assert_agrees(kernel: fn(&Queue, Case<'_, u32, 1>) -> sikl::Result<Event>) {
    for device in sikl_tests::gpus() {
        let mut gpu = Gpu::new(device).unwrap();
        SEEDS.for_each(|seed| explore(&mut gpu, &Subject::new(kernel), seed, 1).unwrap());
        assert!(!gpu.tally.contains_key("wide"));
    }
}

/// A kernel with fewer reads would get the wide variant.
fn read(all: &[u32], index: usize) -> u32 {
    all[index] ^ all[0] ^ all[1]
}

#[test]
fn a_difference_may_wrap() {
    #[kernel]
    fn launch(q: &Queue, case: Case<'_, u32, 1>) -> sikl::Result<Event> {
        let Case { range, a, out, numbers: Numbers { few, .. }, .. } = case;
        q.parallel_for(range, |i| out[i] = read(a.as_slice(), i[0].wrapping_sub(few)))
    }
    assert_agrees(launch);
}

#[test]
fn merged_bits_may_exceed_both_operands() {
    #[kernel]
    fn launch(q: &Queue, case: Case<'_, u32, 1>) -> sikl::Result<Event> {
        let Case { range, a, out, numbers: Numbers { few, .. }, .. } = case;
        q.parallel_for(range, |i| out[i] = read(a.as_slice(), i[0] | few))
    }
    assert_agrees(launch);
}

#[test]
fn a_small_index_may_come_from_a_large_product() {
    #[kernel]
    fn launch(q: &Queue, case: Case<'_, u32, 1>) -> sikl::Result<Event> {
        let Case { range, a, out, numbers: Numbers { scale, .. }, .. } = case;
        q.parallel_for(range, |i| out[i] = read(a.as_slice(), i[0].wrapping_mul(scale) % 1000))
    }
    assert_agrees(launch);
}

#[test]
fn a_divisor_may_be_a_constant_for_dividends_of_any_size() {
    #[kernel]
    fn launch(q: &Queue, case: Case<'_, u32, 1>) -> sikl::Result<Event> {
        let Case { range, a, own, out, numbers: Numbers { stride, .. }, .. } = case;
        q.parallel_for(range, |i| {
            let (unsigned, signed) = (own[i], own[i].cast_signed());
            let (by, signed_by) = (stride as u32, stride as i32);
            let parts = [
                unsigned / by,
                unsigned % by,
                (signed / signed_by) as u32,
                (signed % signed_by) as u32,
            ];
            out[i] = mixed(parts.into_iter()) ^ read(a.as_slice(), i % stride);
        })
    }
    assert_agrees(launch);
}

#[test]
fn a_wide_load_may_cover_the_last_three_elements() {
    #[kernel]
    fn launch(q: &Queue, case: Case<'_, u32, 1>) -> sikl::Result<Event> {
        let Case { range, a, out, .. } = case;
        q.parallel_for(range, |i| {
            out[i] = (0..11).fold(i[0] as u32, |sum, k| sum.rotate_left(5) ^ a[k])
        })
    }
    assert_agrees(launch);
}

#[test]
fn a_search_may_end_at_the_last_element() {
    #[kernel]
    fn launch(q: &Queue, case: Case<'_, u32, 1>) -> sikl::Result<Event> {
        let Case { range, a, out, .. } = case;
        q.parallel_for(range, |i| out[i] = gathered_up_to_the_last(a.as_slice(), i[0] % 19))
    }
    assert_agrees(launch);
}

/// No check keeps the loads that run ahead inside `all`.
fn gathered_up_to_the_last(all: &[u32], steps: usize) -> u32 {
    let (last, mut sum) = (all[all.len() - 1], 0u32);
    let mut next = all[(all.len() - 1).saturating_sub(steps)..].as_ptr();
    loop {
        // SAFETY: it starts in `all`, and the loop ends at the last element or before.
        let value = unsafe { *next };
        if value == last {
            return sum;
        }
        sum = sum.rotate_left(5) ^ all[(value >> 20) as usize];
        next = next.wrapping_add(1);
    }
}

/// Tests that each function of `a`, the id, 100 and 7 is proven if `a` has this many elements, and
/// fails if it has one fewer.
macro_rules! proven_up_to {
    ($($name:ident: $len:expr,)*) => {$(
        #[test]
        fn $name() {
            #[kernel]
            fn launch(q: &Queue, case: Case<'_, u32, 1>) -> sikl::Result<Event> {
                let Case { range, a, out, numbers: Numbers { limit, stride, .. }, .. } = case;
                q.parallel_for(range, |i| out[i] = bodies::$name(a.as_slice(), i[0], limit, stride))
            }
            assert_takes(launch, $len, ("proven", false));
            assert_takes(launch, $len - 1, ("narrow", true));
        }
    )*};
}

/// Shows the order and the number of the values.
fn mix(sum: u32, value: u32) -> u32 {
    sum.rotate_left(5) ^ value
}

/// Takes the values with `for`, which gives other loops than `fold` does.
fn mixed(values: impl Iterator<Item = u32>) -> u32 {
    let mut sum = 0;
    for value in values {
        sum = mix(sum, value);
    }
    sum
}

mod bodies {
    use super::{mix, mixed, read};

    pub(super) fn an_inclusive_range_may_end_at_the_largest_number(
        a: &[u32],
        x: usize,
        limit: usize,
        _: usize,
    ) -> u32 {
        mixed((x as u8 | 0xe0..=(limit + 155) as u8).map(|k| a[usize::from(k)]))
    }

    pub(super) fn a_reversed_range_may_follow_one_that_could_be_empty(
        a: &[u32],
        _: usize,
        limit: usize,
        _: usize,
    ) -> u32 {
        mixed((0..limit).map(|k| a[k / 2])) ^ mixed((0..limit - 1).rev().map(|k| a[k + 1]))
    }

    pub(super) fn a_stepped_range_may_have_a_constant_end(
        a: &[u32],
        x: usize,
        _: usize,
        _: usize,
    ) -> u32 {
        let short = mixed((x % 32..60).step_by(32).map(|k| a[k + 940]));
        let narrow = mixed((x as u32..555).step_by(12).map(|k| a[k as usize + 445]));
        (x..1000).step_by(48).map(|k| a[k]).fold(short ^ narrow, mix)
    }

    pub(super) fn a_stepped_range_may_start_at_a_parity(
        a: &[u32],
        x: usize,
        limit: usize,
        _: usize,
    ) -> u32 {
        mixed((1 + x % 2..limit - 1).step_by(2).map(|k| a[k - 1] ^ a[k + 1]))
    }

    pub(super) fn a_counter_keeps_its_stride(a: &[u32], x: usize, limit: usize, _: usize) -> u32 {
        let (mut sum, mut k) = (0, x % 32 * 4);
        while k < limit {
            sum = mix(sum, a[k + 3]);
            k += 4;
        }
        sum
    }

    pub(super) fn a_stepped_range_keeps_its_stride(
        a: &[u32],
        x: usize,
        limit: usize,
        _: usize,
    ) -> u32 {
        (x % 32 * 4..limit).step_by(16).map(|k| a[k + 3]).fold(0, mix)
    }

    pub(super) fn a_counter_may_be_taken_from_its_end(
        a: &[u32],
        x: usize,
        limit: usize,
        _: usize,
    ) -> u32 {
        let t = x % limit;
        mixed((0..=t).map(|j| a[t - j]))
    }

    pub(super) fn a_counter_may_be_added_to_what_shortens_its_loop(
        a: &[u32],
        x: usize,
        limit: usize,
        _: usize,
    ) -> u32 {
        let t = x % limit;
        mixed((0..limit - t).map(|j| a[t + j]))
    }

    pub(super) fn a_slice_may_be_cut_into_rows(
        a: &[u32],
        x: usize,
        _: usize,
        stride: usize,
    ) -> u32 {
        mixed(a[x * stride..(x + 1) * stride].iter().copied())
    }

    pub(super) fn a_pointer_may_count_the_trips(
        a: &[u32],
        _: usize,
        limit: usize,
        _: usize,
    ) -> u32 {
        mixed(a[..limit / 2].iter().enumerate().map(|(k, value)| value ^ a[2 * k]))
    }

    pub(super) fn a_clamped_window_stays_near_its_centre(
        a: &[u32],
        x: usize,
        limit: usize,
        stride: usize,
    ) -> u32 {
        let near = x.saturating_sub(stride)..(x + stride + 1).min(limit);
        mixed(near.map(|k| a[k + stride - x]))
    }

    pub(super) fn a_signed_remainder_may_be_made_natural(
        a: &[u32],
        x: usize,
        limit: usize,
        _: usize,
    ) -> u32 {
        read(a, (x as i32 - 50).rem_euclid(limit as i32) as usize)
    }

    pub(super) fn a_signed_coordinate_may_be_negative_before_its_test(
        a: &[u32],
        x: usize,
        limit: usize,
        stride: usize,
    ) -> u32 {
        let mut sum = 0;
        for dy in -1..=1 {
            for dx in -1..=1 {
                let (row, column) =
                    (((x % stride) as i32).wrapping_add(dy), ((x / 8) as i32).wrapping_add(dx));
                if row >= 0 && row < stride as i32 && column >= 0 && column < limit as i32 {
                    sum = mix(
                        sum,
                        a[(row as usize).wrapping_mul(limit).wrapping_add(column as usize)],
                    );
                }
            }
        }
        sum
    }

    pub(super) fn a_row_and_a_column_bound_their_position(
        a: &[u32],
        k: usize,
        width: usize,
        rows: usize,
    ) -> u32 {
        let (y, x) = (k / width, k % width);
        if x == 0 || x + 1 >= width || y == 0 || y >= rows {
            return 0;
        }
        read(a, k - width - 1) ^ a[k + width + 1] << 1
    }

    pub(super) fn a_signed_position_may_have_three_parts(
        a: &[u32],
        k: usize,
        _: usize,
        side: usize,
    ) -> u32 {
        let (k, n) = (k as i32, side as i32);
        let parts = [k % n, k / n % n, k / (n * n)];
        if parts.iter().any(|&part| part < 1 || part >= n - 1) {
            return 0;
        }
        read(a, (k - n * n - n - 1) as usize)
            ^ a[(k + n * n + n + 1) as usize] << 1
            ^ a[(k + 1) as usize] << 2
    }

    pub(super) fn the_parts_of_a_position_may_be_bits(
        a: &[u32],
        k: usize,
        _: usize,
        _: usize,
    ) -> u32 {
        if [k % 8, k / 8 % 8, k / 64].iter().any(|&part| part == 0 || part >= 7) {
            return 0;
        }
        read(a, k - 73) ^ a[k + 73] << 1
    }

    pub(super) fn a_neighbour_may_wrap_round_its_row(
        a: &[u32],
        k: usize,
        _: usize,
        stride: usize,
    ) -> u32 {
        let (width, x) = (stride + 1, k % (stride + 1));
        read(a, if x == width - 1 { k + 1 - width } else { k + 1 }) ^ a[k / width * width] << 1
    }
}

proven_up_to! {
    an_inclusive_range_may_end_at_the_largest_number: 256,
    a_reversed_range_may_follow_one_that_could_be_empty: 100,
    a_counter_keeps_its_stride: 100,
    a_stepped_range_keeps_its_stride: 100,
    a_stepped_range_may_have_a_constant_end: 1000,
    a_stepped_range_may_start_at_a_parity: 100,
    a_counter_may_be_taken_from_its_end: 100,
    a_counter_may_be_added_to_what_shortens_its_loop: 100,
    a_slice_may_be_cut_into_rows: 7 * MANY_ITEMS,
    a_pointer_may_count_the_trips: 99,
    a_clamped_window_stays_near_its_centre: 15,
    a_signed_remainder_may_be_made_natural: 100,
    a_signed_coordinate_may_be_negative_before_its_test: 700,
    a_row_and_a_column_bound_their_position: 800,
    a_signed_position_may_have_three_parts: 343,
    the_parts_of_a_position_may_be_bits: 512,
    a_neighbour_may_wrap_round_its_row: MANY_ITEMS,
}

#[test]
fn checks_that_data_decides_leave_the_others_proven() {
    #[kernel]
    fn launch(q: &Queue, case: Case<'_, u32, 1>) -> sikl::Result<Event> {
        let Case { range, a, own, out, .. } = case;
        q.parallel_for(range, |i| {
            let (a, count) = (a.as_slice(), own[i].count_ones() as usize);
            let guarded = if own[i] == 0 { a[i[0].wrapping_sub(1)] } else { 0 };
            out[i] = mixed((0..count).map(|k| a[k])) ^ a[usize::from(count as u8)] ^ guarded;
        })
    }
    assert_takes(launch, 33, ("proven", false));
    assert_takes(launch, 16, ("proven", true));
}

#[test]
fn a_loop_over_what_is_left_makes_the_same_trips_when_they_are_counted() {
    #[kernel]
    fn launch(q: &Queue, case: Case<'_, u32, 1>) -> sikl::Result<Event> {
        let Case { range, a, out, numbers: Numbers { stride, .. }, .. } = case;
        q.parallel_for(range, |i| {
            let part = &a.as_slice()[..i[0] % 32];
            // Every other step is so long that its bytes wrap.
            let step = (1 + i[0] / 32 % stride) | (i[0] / 256 % 2) << 62;
            out[i] = mixed(part.chunks_exact(step).map(|chunk| chunk[0]))
                ^ mixed(part.iter().step_by(step).copied()).rotate_left(1)
                ^ part.iter().skip(1).step_by(step).copied().fold(0, mix).rotate_left(2);
        })
    }
    // What is left after the first step may be negative, so the indices stay wide.
    assert_takes(launch, 31, ("narrow", false));
}
