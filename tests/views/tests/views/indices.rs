//! Up to six dimensions, and indices of any integer types.

use sikl::Grouped;
use sikl::prelude::*;

use crate::{assert_panics, counting, each_device};

#[test]
#[kernel]
fn six_dimensions_run_each_id_once() {
    each_device(|q| {
        let shape = [3, 4, 2, 5, 6, 32];
        let (source, mut out) = (counting(shape), Buffer::filled(shape, 0)?);
        q.parallel_for(shape, |i| out[i] = source[i] + 1)?;
        q.parallel_for([1..3, 0..4, 1..2, 2..5, 0..6, 1..31], |i| {
            let [a, b, c, d, e, f] = i.coords();
            out[i] += source[[a - 1, b, c, d, e, f + 1]];
        })?;
        let mut expected = source.to_ndarray()? + 1;
        let shifted = source.to_ndarray()?.slice_move(ndarray::s![..2, .., 1.., 2.., .., 2..]);
        expected
            .slice_mut(ndarray::s![1.., .., 1.., 2.., .., 1..31])
            .zip_mut_with(&shifted, |a, b| *a += b);
        assert_eq!(out.to_ndarray()?, expected);

        let mut total = Reduction::<usize>::sum()?;
        let sum = total.reducer();
        q.parallel_for(shape, |i| sum.combine(i.linear() + 2 * source[i] as usize))?;
        assert_eq!(total.get()?, 3 * (0..source.len()).sum::<usize>());
        let launch = q.parallel_for(shape, |i| assert!(i.coords() != [2, 1, 0, 4, 5, 7]));
        assert_panics(launch, "[2, 1, 0, 4, 5, 7]");
        Ok(())
    });
}

#[test]
#[kernel]
fn four_dimensions_take_groups() {
    each_device(|q| {
        let shape = [4, 6, 2, 8];
        let mut out = Buffer::filled(shape, 0)?;
        q.parallel_for(NdRange::new(shape, [2, 3, 1, 4]), |it| {
            out[it.id()] =
                it.group().reduce(it.local_id()[1], |a, b| a + b) + 100 * it.group_id()[0];
        })?;
        q.parallel_for(Grouped::new(shape, [1, 5, 1, 7]), |i| out[i] += 1000 * i.linear())?;
        let expected = (0..384).map(|k| 24 + k / 192 * 100 + 1000 * k);
        assert!(out.to_vec()?.into_iter().eq(expected));
        Ok(())
    });
}

#[test]
#[kernel]
fn any_integers_index_also_mixed() {
    each_device(|q| {
        let (grid, line, mut out) = (counting([3, 4]), counting([9]), Buffer::filled(4, [0; 4])?);
        let (small, long, huge) = (2u8, 1i64, 8u128);
        q.parallel_for(4, |i| {
            out[i] = [
                grid[(small, long)],
                grid[(long, i)],
                grid[[small, small]],
                line[huge] + line[long],
            ];
        })?;
        assert_eq!(out.to_vec()?[3], [9, 7, 10, 9]);
        let (negative, wrapping) = (-1i8, 1u128 << 64);
        assert_panics(q.single_task(|| _ = grid[(negative, 0u16)]), "dimension 0 is 3");
        assert_panics(q.single_task(|| _ = line[wrapping]), "the len is 9");
        Ok(())
    });
}

#[test]
#[kernel]
fn an_id_of_one_dimension_has_bits_and_an_order() {
    each_device(|q| {
        let (mask, bits, mut out) = (6usize, 2u32, Buffer::filled(8, [0; 7])?);
        q.parallel_for(8, |i| {
            out[i] =
                [i ^ 1, mask & i, i | mask, i >> 1, i << bits, (i == 3).into(), (i < mask).into()];
        })?;
        let out = out.to_vec()?;
        assert_eq!([out[3], out[6]], [[2, 2, 7, 1, 12, 1, 1], [7, 6, 6, 3, 24, 0, 0]]);
        Ok(())
    });
}

#[test]
#[kernel]
fn inclusive_ranges_reach_their_ends() {
    each_device(|q| {
        let (last, mut out) = (2, Buffer::filled([3, 4], 0)?);
        q.parallel_for([1..=last, 2..=last + 1], |i| out[i] += 1)?;
        q.parallel_for([0..=last, last + 1..=last], |i| out[i] += 10)?;
        let mut flat = out.reshape_mut(12)?;
        q.parallel_for(1..=last, |i| flat[i] += 100)?;
        assert_eq!(out.to_vec()?, [0, 100, 100, 0, 0, 0, 1, 1, 0, 0, 1, 1]);
        Ok(())
    });
}

#[test]
#[kernel]
fn a_batch_in_four_dimensions_may_be_cut_short_or_fail() {
    sikl_tests::each_device(|q| {
        // Enough for batches to be a GPU's first choice.
        let shape = [2, 39, q.device().compute_units() + 1, 70];
        let (source, mut out) = (counting(shape), Buffer::filled(shape, 0)?);
        let range = || [0..2, 2..39, 0..shape[2], 1..70];
        q.parallel_for(range(), |i| {
            let [n, z, y, x] = i.coords();
            out[i] = source[[n, z - 2, y, x - 1]] + source[[n, z - 1, y, x]] + source[i];
        })?;
        let plane = 70 * shape[2] as u32;
        let expected = (0..out.len() as u32).map(|k| match (k / plane % 39, k % 70) {
            (2.., 1..) => 3 * (k - plane) - 1,
            _ => 0,
        });
        assert!(out.to_vec()?.into_iter().eq(expected));

        let bad = (39 + 20) * plane + 70 + 9;
        let launch = q.parallel_for(range(), |i| {
            assert!(source[i] != bad);
            out[i] = source[[0, i[1] - 1, 0, 0]] + source[[0, i[1] - 2, 0, 0]];
        });
        assert_panics(launch, "[1, 20, 1, 9]");
        Ok(())
    });
}
