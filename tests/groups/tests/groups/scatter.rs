//! Values that are combined into a buffer at any index.

use std::fmt::Debug;

use anyhow::Result;
use half::{bf16, f16};
use sikl::op::{Max, Min, Operator, Product, Sum};
use sikl::prelude::*;
use sikl::{AtomicNumber, ErrorKind};

use crate::{each_device, zeros};

/// Enough for a GPU to sum into copies of a small grid.
const MANY: usize = (1 << 18) + 77;

fn noise(index: usize) -> usize {
    ((index as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize
}

/// The cell of each of `items` among `len`: one cell, runs of many lengths, a few hot cells, any,
/// and each in turn.
fn patterns(items: usize, len: usize) -> [Vec<u32>; 5] {
    let rules: [fn(usize) -> usize; 5] = [|_| 5, |k| k.isqrt(), |k| noise(k) % 3, noise, |k| k];
    rules.map(|rule| (0..items).map(|k| (rule(k) % len) as u32).collect())
}

#[kernel]
fn deposit<T: Element + AtomicNumber, Op: Operator<T>>(
    q: &Queue,
    grid: &mut Buffer<T>,
    operator: Op,
    cells: &Buffer<u32>,
    values: &Buffer<T>,
) -> sikl::Result<Event> {
    let grid = grid.scatter(operator);
    q.parallel_for(cells.len(), |i| grid.combine(cells[i], values[i]))
}

/// Compares a deposit with a loop, for values whose combination is exact.
fn check<T: Element + AtomicNumber + PartialEq + Debug>(
    q: &Queue,
    operator: impl Operator<T>,
    (cells, len): (&[u32], usize),
    value: impl Fn(usize) -> T,
) -> Result<()> {
    let mut expected: Vec<_> = (0..len).map(&value).collect();
    let (mut grid, values) =
        (Buffer::from(expected.clone()), (0..cells.len()).map(&value).collect());
    deposit(q, &mut grid, operator, &Buffer::from(cells.to_vec()), &values)?;
    for (k, &cell) in cells.iter().enumerate() {
        expected[cell as usize] = operator.apply(expected[cell as usize], value(k));
    }
    assert_eq!(grid.to_vec()?, expected, "{} items into {len} cells", cells.len());
    Ok(())
}

#[test]
#[kernel]
fn every_operator_combines_into_the_present_contents() {
    let either = #[kernel]
    |a: u32, b: u32| a ^ b;
    each_device(|q| {
        // The largest grid has more cells than a CPU thread's table.
        for (items, len) in [(0, 3), (1, 1), (33, 7), (5001, 5000)] {
            for cells in patterns(items, len) {
                let (places, signed) = ((&cells[..], len), |k| noise(k) as i32 % 2001 - 1000);
                check(q, Sum, places, |k| signed(k) as f32)?;
                check(q, Sum, places, |k| (noise(k) as u64) << 20)?;
                check(q, Min, places, signed)?;
                check(q, Max, places, |k| i64::from(signed(k)) << 30)?;
                check(q, Max, places, |k| f64::from(signed(k)) / 3.0)?;
                check(
                    q,
                    Product,
                    places,
                    |k| if noise(k).is_multiple_of(3) { -1.0f32 } else { 1.0 },
                )?;
                check(q, either, places, |k| noise(k) as u32)?;
                check(q, Sum, places, |k| f16::from_f32(f32::from(k % 4 == 0)))?;
                check(q, Min, places, |k| bf16::from_f32(signed(k) as f32))?;
            }
        }
        Ok(())
    });
}

#[test]
fn large_launches_sum_into_small_grids() {
    sikl_tests::each_device(|q| {
        let [one, runs, hot, any, _] = patterns(MANY, 101);
        check(q, Sum, (&one, 101), |k| (noise(k) % 7) as i32 - 3)?;
        check(q, Sum, (&runs, 101), |k| (noise(k) as u64) << 16)?;
        check(q, Sum, (&hot, 101), |k| (noise(k) % 7) as f32)?;
        check(q, Sum, (&any, 101), |k| noise(k) as f64 / 4.0)
    });
}

#[test]
fn sums_wrap_and_numbers_win_over_nan() {
    each_device(|q| {
        let (cells, mut sum) = (zeros(100), Buffer::from(vec![5, 6]));
        deposit(q, &mut sum, Sum, &cells, &Buffer::filled(100, i32::MAX)?)?;
        assert_eq!(sum.to_vec()?, [i32::MAX.wrapping_mul(100).wrapping_add(5), 6]);

        let values = (0..100).map(|k| if k == 40 { -2.0 } else { f64::NAN }).collect();
        let mut largest = Buffer::from(vec![f64::NAN]);
        deposit(q, &mut largest, Max, &cells, &values)?;
        assert_eq!(largest.to_vec()?, [-2.0]);
        Ok(())
    });
}

#[test]
#[kernel]
fn items_may_diverge_return_and_meet_at_barriers() {
    let visits = |k: usize| if noise(k).is_multiple_of(5) { 0 } else { noise(k) % 4 };
    each_device(|q| {
        let (mut grid, mut expected) = (Buffer::filled([4, 6], 0u32)?, [0; 24]);
        let counts = grid.scatter(Sum);
        q.parallel_for(NdRange::new([240], [80]), |it| {
            let k = it.id()[0];
            counts.combine([0, k / 50], 1);
            it.barrier();
            if noise(k).is_multiple_of(5) {
                return;
            }
            for row in 0..noise(k) % 4 {
                match k % 3 {
                    0 => counts.combine([row + 1, 5], 1000),
                    _ => counts.combine([row + 1, k / 50], k as u32),
                }
            }
        })?;
        for k in 0..240 {
            expected[k / 50] += 1;
            let (column, value) = if k % 3 == 0 { (5, 1000) } else { (k / 50, k as u32) };
            (0..visits(k)).for_each(|row| expected[6 * (row + 1) + column] += value);
        }
        assert_eq!(grid.to_vec()?, expected);
        Ok(())
    });
}

/// Counts `items` into two parts of `grid`, beside a written buffer and a reducer.
#[kernel]
fn count(
    q: &Queue,
    grid: &mut Buffer<u32>,
    marks: &mut Buffer<u32>,
    total: &mut Reduction<u64>,
) -> sikl::Result<Event> {
    let (mut evens, mut odds) = grid.split_at_mut(4)?;
    let (halves, sum) = ([evens.scatter(Sum), odds.scatter(Sum)], total.reducer());
    q.parallel_for(marks.len(), |i| {
        marks[i] += 1;
        halves[i[0] % 2].combine(i[0] / 64 % halves[0].len(), 1);
        sum.combine(1);
    })
}

/// Checks two rounds of [`count`], which are replays of a graph if it `is_recorded`.
fn check_counts(q: &Queue, is_recorded: bool) -> Result<()> {
    let items = if q.device() == sikl::Device::checker() { 1000 } else { MANY };
    let (mut grid, mut marks, mut total) = (zeros(8), zeros(items), Reduction::sum()?);
    let mut round = |q: &Queue| count(q, &mut grid, &mut marks, &mut total);
    if is_recorded {
        let graph = q.record(round)?;
        q.replay(&graph).and_then(|_| q.replay(&graph))?;
    } else {
        round(q).and_then(|_| round(q))?;
    }
    let mut expected = [0; 8];
    (0..items).for_each(|k| expected[4 * (k % 2) + k / 64 % 4] += 2);
    assert_eq!((grid.to_vec()?, total.get()?), (expected.into(), items as u64));
    assert!(marks.read()?.iter().all(|&mark| mark == 2));
    Ok(())
}

#[test]
fn scatters_work_beside_other_captures() {
    each_device(|q| check_counts(q, false));
}

#[test]
fn a_graph_repeats_a_scatter() {
    each_device(|q| check_counts(q, true));
}

#[test]
fn an_index_beyond_the_grid_panics() {
    each_device(|q| {
        for items in [40, MANY] {
            let cells = (0..items).map(|k| if k == 37 { 9 } else { 0 }).collect();
            let (mut grid, values) = (zeros::<i32>(9), zeros(items));
            deposit(q, &mut grid, Sum, &cells, &values)?;
            let error = grid.to_vec().expect_err("the launch failed");
            let text = error.to_string();
            assert_eq!(error.kind(), ErrorKind::Panic);
            assert!(
                text.contains("groups/scatter.rs") && text.contains("work-item [37]"),
                "{text}"
            );
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_panic_in_the_operator_fails_the_launch() {
    let checked = #[kernel]
    |a: u32, b: u32| a.checked_add(b).expect("too much");
    each_device(|q| {
        for items in [1, 70] {
            let mut grid = Buffer::from(vec![u32::MAX]);
            deposit(q, &mut grid, checked, &zeros(items), &Buffer::filled(items, 1 << 30)?)?;
            assert_eq!(grid.to_vec().expect_err("the launch failed").kind(), ErrorKind::Panic);
        }
        Ok(())
    });
}
