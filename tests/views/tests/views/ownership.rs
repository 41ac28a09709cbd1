//! Work-items that own a line, a block, a segment, or a place through a permutation.

use fastrand::Rng;
use sikl::prelude::*;
use sikl::{Integer, Offsets, Part, Permutation};

use crate::{assert_panics, assert_refused, counting, each_device};

fn running_sum(line: &mut Part<u32>) {
    for k in 1..line.len() {
        line[k] += line[k - 1];
    }
}

#[test]
#[kernel]
fn an_item_owns_a_line_along_any_axis() {
    each_device(|q| {
        for axis in 0..3 {
            let mut cube = counting([5, 7, 40]);
            let mut expected = cube.to_ndarray()?;
            let mut inner = cube.window_mut([1..5, 0..7, 2..39])?;
            let mut line = inner.lines(axis)?;
            q.parallel_for(line.shape(), |i| running_sum(&mut line[i]))?;
            let mut inner = expected.slice_mut(ndarray::s![1..5, 0..7, 2..39]);
            inner.accumulate_axis_inplace(ndarray::Axis(axis), |before, value| *value += before);
            assert_eq!(cube.to_ndarray()?, expected, "axis {axis}");
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_structure_of_arrays_is_written_by_assignment() {
    each_device(|q| {
        let (n, weights) = (5000, [1, 10, 100]);
        let (density, mut f) = (counting([n]), Buffer::filled([3, n], 0)?);
        let mut site = f.lines(0)?;
        q.parallel_for(n, |i| (0..3).for_each(|k| site[i][k] = weights[k] * density[i]))?;
        q.parallel_for([50, 100], |i| site[i].iter_mut().rev().take(1).for_each(|it| *it += 1))?;
        let mut total = Reduction::<u64>::sum()?;
        let sum = total.reducer();
        q.parallel_for(n, |i| sum.combine(site[i].iter().sum::<u32>().into()))?;
        assert_eq!(total.get()?, (0..n as u64).map(|k| 111 * k + 1).sum::<u64>());
        assert_eq!(f.index_axis(1, 42)?.to_vec()?, [42, 420, 4201]);

        let mut site = f.lines(0)?;
        assert_panics(q.parallel_for(n + 1, |i| site[i][0] = 0), "the index is 5000");
        let mut small = counting([2, 2]);
        let mut line = small.lines(1)?;
        assert_panics(q.parallel_for(2, |i| line[i][i + 1] = 0), "the len is 2 but the index is 2");
        Ok(())
    });
}

#[test]
#[kernel]
fn each_element_is_in_one_block() {
    each_device(|q| {
        let mut random = Rng::with_seed(6);
        for _ in 0..25 {
            let mut pair = |most| [random.usize(1..most), random.usize(1..most)];
            let ([height, width], block, group) = (pair(30), pair(12), pair(6));
            let mut grid = Buffer::filled([height, width + 1], 0)?;
            let mut inner = grid.window_mut([0..height, 0..width])?;
            let mut tile = inner.blocks(block)?;
            q.parallel_for(tile.shape(), |i| {
                let [rows, columns] = tile[i].shape();
                for (r, c) in (0..rows).flat_map(|r| (0..columns).map(move |c| (r, c))) {
                    tile[i][[r, c]] += (i[0] * block[0] + r) * 100 + i[1] * block[1] + c;
                }
            })?;
            let mut share = inner.group_blocks(block, group)?;
            q.parallel_for(share.nd_range(), |it| {
                let (i, own) = (it.id(), it.group_id());
                share[i].for_each_mut(|[y, x], value| {
                    assert!([y / block[0], x / block[1]] == own);
                    *value += 10_000 + y * 100 + x;
                });
            })?;
            let expected = |(y, x)| if x < width { 10_000 + 2 * (y * 100 + x) } else { 0 };
            let expected = ndarray::Array::from_shape_fn((height, width + 1), expected);
            assert_eq!(grid.to_ndarray()?, expected, "{block:?} {group:?}");
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn the_first_item_of_a_group_owns_its_one_result() {
    each_device(|q| {
        let mut totals = Buffer::filled(3, 0)?;
        let mut total = totals.group_blocks([1], [64])?;
        q.parallel_for(total.nd_range(), |it| {
            let sum = it.group().reduce(it.id()[0], |a, b| a + b);
            total[it.id()].for_each_mut(|_, total| *total = sum);
        })?;
        assert_eq!(totals.to_vec()?, [2016, 6112, 10_208]);
        Ok(())
    });
}

#[kernel]
fn scale_rows<N: Integer>(q: &Queue, starts: Vec<N>) -> sikl::Result<Vec<u32>> {
    let (mut starts, mut values) = (Buffer::from(starts), counting([8]));
    let offsets = Offsets::new(q, &starts)?;
    // The offsets are a copy, so this changes nothing.
    q.fill(&mut starts, offsets.to_vec()?[0])?;
    let mut row = values.segments(&offsets)?;
    q.parallel_for(row.len(), |i| row[i].iter_mut().for_each(|v| *v *= 10 * (i + 1) as u32))?;
    values.to_vec()
}

#[test]
fn an_item_owns_a_ragged_segment() {
    each_device(|q| {
        assert_eq!(scale_rows(q, vec![1u32, 3, 3, 7])?, [0, 10, 20, 90, 120, 150, 180, 7]);
        assert_eq!(scale_rows(q, vec![6i64, 8])?, [0, 1, 2, 3, 4, 5, 60, 70]);
        assert_refused(scale_rows(q, vec![0u32, 5, 4]), "fall from 5 to 4 at position 2");
        assert_refused(scale_rows(q, vec![-2i64, -1]), "offset -2 at position 0");
        assert_refused(scale_rows(q, vec![0u32, 9]), "end at 9, but the buffer has 8");
        assert_refused(scale_rows::<u32>(q, vec![]), "no offsets");
        Ok(())
    });
}

#[test]
#[kernel]
fn an_item_owns_a_place_through_a_permutation() {
    each_device(|q| {
        let mut indices: Vec<u32> = (0..3000).collect();
        Rng::with_seed(7).shuffle(&mut indices);
        let order = Permutation::new(q, &Buffer::from(indices.clone()))?;
        let (source, mut out) = (counting([3000]), Buffer::filled(3000, 1)?);
        let mut sorted = out.permuted(&order)?;
        q.parallel_for(3000, |i| sorted[i] += source[i] + 10_000 * order[i])?;
        let out = out.to_vec()?;
        assert!(indices.iter().zip(1..).all(|(&at, k)| out[at as usize] == k + 10_000 * at));
        assert_refused(counting([5]).permuted(&order), "3000 indices, but the buffer has 5");
        Ok(())
    });
}

fn judges_as_brute_force<N: Integer + TryFrom<i32>>(q: &Queue) {
    let (mut random, mut passed) = (Rng::with_seed(8), [0, 0]);
    for _ in 0..60 {
        let len = random.i32(1..70);
        let mut numbers: Vec<i32> = (0..len).collect();
        if random.bool() {
            random.shuffle(&mut numbers);
        }
        if random.bool() {
            numbers[random.usize(..len as usize)] = random.i32(-3..len + 3);
        }
        let Ok(typed) = numbers.iter().map(|&it| N::try_from(it)).collect::<Result<Buffer<N>, _>>()
        else {
            continue;
        };
        let verdicts = [Offsets::new(q, &typed).is_ok(), Permutation::new(q, &typed).is_ok()];
        let expected =
            [numbers[0] >= 0 && numbers.is_sorted(), (0..len).all(|k| numbers.contains(&k))];
        assert_eq!(verdicts, expected, "{numbers:?}");
        passed = [0, 1].map(|k| passed[k] + usize::from(expected[k]));
    }
    assert!(passed.iter().all(|count| (5..55).contains(count)), "{passed:?}");
}

#[test]
fn offsets_and_permutations_of_any_integer_are_judged_as_by_brute_force() {
    each_device(|q| {
        judges_as_brute_force::<i8>(q);
        judges_as_brute_force::<u16>(q);
        judges_as_brute_force::<i32>(q);
        judges_as_brute_force::<usize>(q);
        judges_as_brute_force::<i128>(q);
        let permutation = |indices: &[i32]| Permutation::new(q, &Buffer::from(indices.to_vec()));
        assert_refused(permutation(&[2, 0, 2]), "index 2 is repeated at positions 0 and 2");
        assert_refused(
            permutation(&[0, -1]),
            "index -1 at position 1 of a permutation is not within 0..2",
        );
        assert!(permutation(&[])?.is_empty());
        Ok(())
    });
}

#[test]
fn bad_layouts_are_refused() {
    let mut grid = counting([4, 6]);
    assert_refused(grid.lines(2), "no axis 2");
    assert_refused(grid.blocks([2, 0]), "the block [2, 0] is empty");
    assert_refused(grid.group_blocks([2, 2], [0, 1]), "the group [0, 1] is empty");
    assert_refused(grid.group_blocks([1, 1], [usize::MAX, 1]), "too many work-items");
    assert_refused(grid.step_by_mut(1, 2).unwrap().blocks([2, 2]), "its stride is 2");
}
