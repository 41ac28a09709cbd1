//! A GPU tests many checks at once: those of straight code, of several steps, or of a whole loop. A
//! kernel must still give the plain one's result, and fail at the plain one's check.

use sikl::View;
use sikl::prelude::*;
use sikl_tests::each_device;

/// Longer than two groups of steps and every remainder.
const MOST_STEPS: usize = 21;
const LEN: u32 = 50;
/// Only the second is enough for a launch to try a proof.
const ITEMS: [usize; 2] = [3, 4096];

type Indices = Buffer<u32>;
type Numbers = Buffer<u64>;

/// Runs a loop of each length over indices that are right, or wrong from each step on, or too few.
/// `launch` gives the first item `steps` steps, and leaves in its output what `fold` makes of them.
fn check(
    launch: impl Fn(&Queue, usize, &Indices, &Numbers, &mut Numbers) -> sikl::Result<Event>,
    fold: fn(u64, u64) -> u64,
) {
    let value = |index: u32| u64::from(index) * 7 + 1;
    each_device(|q| {
        let values = Buffer::from((0..LEN).map(value).collect::<Vec<_>>());
        let run = |items, steps, indices: &[u32]| -> sikl::Result<u64> {
            let mut out = Buffer::filled(items, 0)?;
            launch(q, steps, &indices.to_vec().into(), &values, &mut out)?.wait()?;
            Ok(out.to_vec()?[0])
        };
        for (items, steps) in ITEMS.into_iter().flat_map(|n| (0..=MOST_STEPS).map(move |s| (n, s)))
        {
            let good: Vec<u32> = (0..steps as u32).map(|step| step * 13 % LEN).collect();
            let expected = good.iter().map(|&index| value(index)).fold(0, fold);
            assert_eq!(run(items, steps, &good)?, expected, "{steps} steps");
            // What lies beyond the last step does not count.
            let padded = [&good[..], &[u32::MAX; 9]].concat();
            assert_eq!(run(items, steps, &padded)?, expected, "{steps} steps");

            for first_bad in 0..steps {
                let mut bad = good.clone();
                (first_bad..steps).for_each(|step| bad[step] = LEN + step as u32);
                let short = &good[..first_bad];
                for (indices, index) in [(&bad[..], LEN as usize + first_bad), (short, first_bad)] {
                    let error =
                        run(items, steps, indices).expect_err("an index is wrong").to_string();
                    assert!(
                        error.ends_with(&format!("the index is {index}")),
                        "{steps} steps: {error}"
                    );
                }
            }
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_gather_fails_at_its_first_bad_index() {
    fn mix(digest: u64, value: u64) -> u64 {
        digest.wrapping_mul(31).wrapping_add(value)
    }
    check(
        |q, steps, indices, values, out| {
            q.parallel_for(out.len(), |i| {
                let own = if i[0] == 0 { steps } else { 0 };
                out[i] = (0..own).map(|step| values[indices[step] as usize]).fold(0, mix);
            })
        },
        mix,
    );
}

#[test]
#[kernel]
fn a_step_that_is_skipped_neither_counts_nor_fails() {
    check(
        |q, steps, indices, values, out| {
            q.parallel_for(out.len(), |i| {
                let mut sum = 0;
                // Two steps of three have an index that is far out, and do not use it.
                for step in 0..if i[0] == 0 { 3 * steps } else { 0 } {
                    let at = step / 3 + step % 3 * 1000;
                    if at < 1000 {
                        sum += values[indices[at] as usize];
                    }
                }
                out[i] = sum;
            })
        },
        |sum, value| sum + value,
    );
}

#[test]
#[kernel]
fn a_loop_that_writes_does_so_once_for_each_step() {
    check(
        |q, steps, indices, values, out| {
            let cells = out.cells();
            q.parallel_for(cells.len(), |i| {
                let mut step = 0;
                while i[0] == 0 && step != steps {
                    cells[0].fetch_add(values[indices[step] as usize]);
                    step += 1;
                }
            })
        },
        |sum, value| sum + value,
    );
}

#[test]
#[kernel]
fn a_search_stops_at_its_match_even_at_the_end_of_the_buffer() {
    each_device(|q| {
        for (len, found) in (1..=MOST_STEPS).flat_map(|len| (0..=len).map(move |at| (len, at))) {
            let marks = Buffer::from((0..len).map(|at| u8::from(at >= found)).collect::<Vec<_>>());
            let mut out = Buffer::filled(1, usize::MAX)?;
            let launch = q.parallel_for(1, |i| {
                let mut at = 0;
                while marks[at] == 0 {
                    at += 1;
                }
                out[i] = at;
            });
            let got = launch?.wait().and_then(|()| out.to_vec()).ok();
            assert_eq!(got, (found < len).then(|| vec![found]), "in {len}");
        }
        Ok(())
    });
}

/// Runs `launch` for each case, and expects the CPU's output or its error. Some cases must give each.
/// Only the first item is to do anything.
fn check_as_on_cpu<Case: Copy + std::fmt::Debug>(
    cases: impl Iterator<Item = Case> + Clone,
    launch: impl Fn(&Queue, Case, &mut Numbers) -> sikl::Result<Event>,
) {
    each_device(|q| {
        let cpu = Queue::on(sikl::Device::cpu())?;
        let outcome = |q: &Queue, case, items| {
            let mut out = Buffer::filled(items, 0)?;
            launch(q, case, &mut out)?.wait().and_then(|()| Ok(out.to_vec()?[0]))
        };
        let mut seen = [false; 2];
        for (case, items) in cases.clone().flat_map(|case| ITEMS.map(|items| (case, items))) {
            let [got, expected] =
                [q, &cpu].map(|q| outcome(q, case, items).map_err(|error| error.to_string()));
            assert_eq!(got, expected, "{case:?} with {items} items");
            seen[usize::from(got.is_ok())] = true;
        }
        assert_eq!(seen, [true; 2]);
        Ok(())
    });
}

fn grid(shape: [usize; 2]) -> sikl::Result<Buffer<u64, 2>> {
    Buffer::from_vec(shape, (0..shape[0] * shape[1]).map(|k| (k * k + 1) as u64).collect())
}

fn pairs(count: usize) -> impl Iterator<Item = [usize; 2]> + Clone {
    (0..count * count).map(move |k| [k / count, k % count])
}

#[test]
#[kernel]
fn a_stencil_fails_at_its_first_bad_neighbour() {
    check_as_on_cpu(pairs(7), |q, centre, out| {
        let (a, centre) = (grid([5, 6])?, Buffer::from(centre.to_vec()));
        q.parallel_for(out.len(), |i| {
            if i[0] == 0 {
                let (y, x) = (centre[0], centre[1]);
                let mut sum = a[[y, x]];
                sum += 3 * a[[y, x.wrapping_add(1)]];
                sum += 5 * a[[y.wrapping_sub(1), x]];
                sum += 7 * a[[y, x.wrapping_add(2)]];
                sum += 11 * a[[y.wrapping_add(1), x.wrapping_sub(1)]];
                out[i] = sum;
            }
        })
    });
}

#[test]
#[kernel]
fn unrolled_gathers_fail_at_the_first_bad_index_or_the_first_missing_one() {
    check_as_on_cpu(pairs(6), |q, [len, first_bad], out| {
        let index = |k| if k < first_bad { 3 * k as u32 } else { LEN + k as u32 };
        let indices = Buffer::from((0..len).map(index).collect::<Vec<_>>());
        let values = grid([2, LEN as usize])?;
        q.parallel_for(out.len(), |i| {
            if i[0] == 0 {
                out[i] = (0..4).fold(0, |sum, k| sum ^ values[[k % 2, indices[k] as usize]] << k);
            }
        })
    });
}

/// Each length of row, with a bad column at each place, of which every third is padding.
fn padded_rows() -> impl Iterator<Item = [usize; 2]> + Clone {
    (0..=MOST_STEPS).flat_map(|len| (0..=len).map(move |bad| [len, bad]))
}

fn padded_row([len, bad]: [usize; 2]) -> Buffer<i32> {
    let column = |k| if k == bad { 99 + k as i32 } else { [-1, 7, 2][k % 3] * (k as i32 % 5 + 1) };
    (0..len).map(column).collect::<Vec<_>>().into()
}

#[test]
#[kernel]
fn a_sparse_row_passes_over_its_padding() {
    check_as_on_cpu(padded_rows(), |q, case, out| {
        let (columns, values) = (padded_row(case), grid([2, LEN as usize])?);
        q.parallel_for(out.len(), |i| {
            let mut sum = 0;
            for k in 0..if i[0] == 0 { columns.len() } else { 0 } {
                let column = columns[k];
                if column >= 0 {
                    sum = 3 * sum + values[[0, values[[0, column as usize]] as usize % 50]];
                }
            }
            out[i] = sum;
        })
    });
}

#[test]
#[kernel]
fn branches_that_join_or_leave_keep_their_own_checks_and_effects() {
    check_as_on_cpu(padded_rows(), |q, case, out| {
        let (columns, values, cells) = (padded_row(case), grid([2, LEN as usize])?, out.cells());
        q.parallel_for(cells.len(), |i| {
            for k in 0..if i[0] == 0 { columns.len() } else { 0 } {
                let column = columns[k];
                if k % 4 == 1 || column > 6 {
                    cells[0].fetch_add(values[[1, column.unsigned_abs() as usize]]);
                } else if k > 17 {
                    break;
                } else {
                    cells[0].fetch_xor(values[[0, k]]);
                }
            }
        })
    });
}

#[test]
#[kernel]
fn the_last_steps_of_a_strided_sum_count_once() {
    /// A check for overflow would keep the loop from being unrolled.
    fn stir(sum: u64, value: &u64) -> u64 {
        sum.rotate_left(5) ^ value
    }
    each_device(|q| {
        for len in 0..=MOST_STEPS * 3 {
            let numbers: Vec<u64> = (0..len as u64).map(|k| k * k + 1).collect();
            let digest = |all: &[u64], first| all.iter().skip(first).step_by(3).fold(0, stir);
            let expected: Vec<_> = (0..8).map(|first| digest(&numbers, first)).collect();
            let (a, mut out) = (Buffer::from(numbers), Buffer::filled(8, 0)?);
            q.parallel_for(8, |i| {
                out[i] = a.as_slice().iter().skip(i[0]).step_by(3).fold(0, stir)
            })?;
            assert_eq!(out.to_vec()?, expected, "of {len}");
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn arithmetic_on_an_id_is_that_of_its_number() {
    check_as_on_cpu(5..10, |q, back, out| {
        let (a, cells) = (Buffer::from((1..9).collect::<Vec<u64>>()), out.cells());
        q.parallel_for(7..8, |i| {
            assert!([i + 2, i - 2, i * 2, i / 2, i % 4] == [9, 5, 14, 3, 3]);
            assert!([2 + i, 9 - i, 3 * i, 30 / i, 33 % i] == [9, 2, 21, 4, 5]);
            cells[0].set(a[i - back]);
        })
    });
}

fn read_both(sum: u64, a: &View<'_, u64, 2>, b: &View<'_, u64, 2>, index: usize) -> u64 {
    sum.wrapping_mul(a[[index, 1]]) ^ b[[1, index]]
}

/// Each pair of ends for a loop, in each of these spellings, over two buffers of different lengths.
macro_rules! counted_loops {
    ($($name:ident: |$from:ident, $to:ident| $steps:expr, |$k:ident| $index:expr;)*) => {$(
        #[test]
        #[kernel]
        fn $name() {
            check_as_on_cpu(pairs(8), |q, [from, to], out| {
                let (a, b) = (grid([6, 2])?, grid([2, 5])?);
                let ends = Buffer::from(vec![from as u32, to as u32]);
                q.parallel_for(out.len(), |i| {
                    if i[0] == 0 {
                        let ($from, $to) = (ends[0] as usize, ends[1] as usize);
                        out[i] = $steps.fold(1, |sum, $k| read_both(sum, &a, &b, $index));
                    }
                })
            });
        }
    )*};
}

counted_loops! {
    a_rising_index_fails_at_its_step: |from, to| from..to, |k| k;
    a_falling_index_fails_at_its_step: |from, to| (from..to).rev(), |k| usize::wrapping_sub(k, 1);
    an_index_with_any_stride_fails_at_its_step:
        |from, to| 0..to, |k| usize::wrapping_mul(k, from.wrapping_sub(3)).wrapping_add(2);
    an_index_that_wraps_back_into_its_buffer_fails_on_the_way:
        |from, to| 0..to, |k| usize::wrapping_mul(k, from << 62);
    a_counter_that_skips_its_end_fails_at_its_step:
        |from, to| std::iter::successors(Some(from), |k| Some(k.wrapping_add(3))).take_while(|&k| k <= to), |k| k;
}

#[test]
#[kernel]
fn a_loop_that_fails_later_still_sees_its_own_stores() {
    check_as_on_cpu(pairs(6), |q, [steps, jump], out| {
        let (a, mut places) = (grid([4, 7])?, Buffer::filled(2, 0usize)?);
        let places = places.cells();
        q.parallel_for(out.len(), |i| {
            for k in 0..if i[0] == 0 { steps } else { 0 } {
                places[k % 2].set(places[(k + jump) % 2].get().wrapping_add(jump));
                out[i] ^= a[[k, places[0].get()]];
            }
        })
    });
}

#[test]
#[kernel]
fn a_fixed_load_behind_a_check_on_data_is_not_made_outside_its_buffer() {
    check_as_on_cpu(pairs(5), |q, [first_bad, own], out| {
        let index = |k| if k < first_bad { k as u32 } else { LEN };
        let indices = Buffer::from((0..3).map(index).collect::<Vec<_>>());
        let (a, own) = (grid([1, 3])?, Buffer::from(vec![own]));
        q.parallel_for(out.len(), |i| {
            let mut sum = 0u64;
            for k in 0..if i[0] == 0 { indices.len() } else { 0 } {
                let other = a[[0, indices[k] as usize]];
                if other > 1 {
                    sum = sum.wrapping_add(1000 / other);
                }
                sum ^= a[[0, own[0]]];
            }
            out[i] = sum;
        })
    });
}

#[test]
#[kernel]
fn a_loop_with_barriers_fails_at_its_step() {
    check_as_on_cpu(0..5, |q, steps, out| {
        let (a, tile, cells) = (grid([3, 2])?, Local::<[u64; 2]>::new(), out.cells());
        q.parallel_for(NdRange::new([2], [2]), |it| {
            let ([t], mut sum) = (it.local_id(), 0);
            for k in 0..steps {
                // Only the second item can fail.
                tile[t].set(a[[k * t, t]]);
                it.barrier();
                sum ^= tile[1 - t].get() << k;
                it.barrier();
            }
            cells[t].set(sum);
        })
    });
}
