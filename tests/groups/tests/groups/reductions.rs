//! Reductions that are part of a launch.

use sikl::op::{Max, Min, Product};
use sikl::prelude::*;

use crate::{Affine, UNCHANGED, affine, each_device, sizes, then, zeros};

#[test]
#[kernel]
fn several_reductions_are_fused_with_a_kernels_writes() {
    each_device(|q| {
        let mut total = Reduction::<i64>::sum()?;
        let (mut least, mut most) =
            (Reduction::new(i32::MAX, Min)?, Reduction::new(i32::MIN, Max)?);
        for n in sizes(q, &[1, 0, 2, 31, 33, 255, 256, 257, 1025, 70_001]) {
            let values: Vec<i32> = (0..n).map(|i| affine(i)[0] as i32 >> 2).collect();
            let mut x = Buffer::from(values.clone());
            let (sum, min, max) = (total.reducer(), least.reducer(), most.reducer());
            q.parallel_for(n, |i| {
                sum.combine(x[i].into());
                min.combine(x[i]);
                if x[i] % 3 == 0 {
                    max.combine(x[i]);
                }
                x[i] *= 2;
            })?;
            let each = || values.iter().copied();
            assert_eq!(total.get()?, each().map(i64::from).sum::<i64>(), "{n}");
            assert_eq!(least.get()?, each().fold(i32::MAX, i32::min), "{n}");
            assert_eq!(most.get()?, each().filter(|x| x % 3 == 0).fold(i32::MIN, i32::max), "{n}");
            assert!(x.to_vec()?.into_iter().eq(each().map(|x| 2 * x)), "{n}");
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_new_buffer_keeps_its_value_where_a_reducing_launch_does_not_write() {
    each_device(|q| {
        for n in sizes(q, &[0, 1, 300]) {
            for border in [0, 3] {
                let (mut x, mut total) =
                    (Buffer::filled(n + 2 * border, 7.0f32)?, Reduction::new(-1.0f32, Max)?);
                let most = total.reducer();
                q.parallel_for(border..n + border, |i| {
                    x[i] = 2.0;
                    most.combine(2.0);
                })?;
                let expected = [vec![7.0; border], vec![2.0; n], vec![7.0; border]].concat();
                assert!(x.to_vec()? == expected, "{n}");
                assert_eq!(total.get()?, if n == 0 { -1.0 } else { 2.0 });
            }
        }
        let (mut x, mut total) = (Buffer::filled(300, 7u32)?, Reduction::new(0u32, Max)?);
        let (most, divisors) = (total.reducer(), zeros::<u32>(300));
        q.parallel_for(300, |i| {
            most.combine(1 / divisors[i]);
            x[i] = 2;
        })?;
        assert!(q.wait().is_err());
        x.clear_error()?;
        assert_eq!(x.to_vec()?, [7; 300]);
        Ok(())
    });
}

#[test]
#[kernel]
fn an_operator_that_does_not_commute_sees_the_order_of_the_ids() {
    each_device(|q| {
        let mut chain = Reduction::new(
            UNCHANGED,
            #[kernel]
            |a: Affine, b: Affine| then(a, b),
        )?;
        for n in sizes(q, &[0, 4, 37, 9001]) {
            let maps = Buffer::from_iter((0..n).map(affine));
            let link = chain.reducer();
            q.parallel_for(3..n.max(3), |i| link.combine(maps[i]))?;
            assert_eq!(chain.get()?, (3..n).map(affine).fold(UNCHANGED, then), "{n}");

            let (height, link) = (n / 36 + 1, chain.reducer());
            let grid = Buffer::from_vec([height, 36], (0..height * 36).map(affine).collect())?;
            q.parallel_for([1..height, 1..35], |i| link.combine(grid[i]))?;
            let interior = (36..height * 36).filter(|k| (1..35).contains(&(k % 36)));
            assert_eq!(chain.get()?, interior.map(affine).fold(UNCHANGED, then), "{n}");
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn any_element_type_can_be_reduced() {
    /// It has padding, and bit patterns that are no value.
    type Best = Option<(u8, usize)>;
    each_device(|q| {
        let first_highest = #[kernel]
        |a: Best, b: Best| if b.map(|b| b.0) > a.map(|a| a.0) { b } else { a };
        let mut best = Reduction::new(None, first_highest)?;
        let contest = best.reducer();
        q.parallel_for(10_000, |i| contest.combine(Some(((i[0] % 211) as u8, i[0]))))?;
        assert_eq!(best.get()?, Some((210, 210)));
        Ok(())
    });
}

#[test]
#[kernel]
fn an_accumulator_goes_on_from_the_last_result() {
    each_device(|q| {
        let mut product = Reduction::new(1u64, Product)?;
        assert_eq!(product.get()?, 1);
        let factorial = product.accumulator();
        for factors in [1..6, 6..6, 6..11] {
            q.parallel_for(factors, |i| factorial.combine(i[0] as u64))?;
        }
        assert_eq!(product.get()?, 3_628_800);
        Ok(())
    });
}

#[test]
#[kernel]
fn a_float_sum_has_the_same_bits_each_run() {
    each_device(|q| {
        for n in sizes(q, &[20_000]) {
            let values: Vec<f32> =
                (0..n).map(|i| affine(i)[0] as i32 as f32 / (i + 1) as f32).collect();
            let (x, mut total) = (Buffer::from(values.clone()), Reduction::<f32>::sum()?);
            let mut results = Vec::new();
            for _ in 0..10 {
                let sum = total.reducer();
                q.parallel_for(n, |i| sum.combine(x[i]))?;
                results.push(total.get()?);
            }
            assert!(results.iter().all(|sum| sum.to_bits() == results[0].to_bits()), "{results:?}");
            let exact: f64 = values.iter().copied().map(f64::from).sum();
            assert!((f64::from(results[0]) - exact).abs() < 1e-4 * f64::from(i32::MAX));
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_panic_names_its_item_and_leaves_no_result() {
    each_device(|q| {
        for n in sizes(q, &[1000]) {
            let (x, mut total) = (zeros::<u32>(n), Reduction::<u32>::sum()?);
            for bad in [n - 7, n] {
                let sum = total.reducer();
                q.parallel_for(n, |i| {
                    assert!(i[0] != bad, "bad item");
                    sum.combine(x[i]);
                })?;
                let error = total.get().expect_err("an item panicked").to_string();
                assert!(error.contains(&format!("work-item [{}]: bad item", n - 7)), "{error}");
            }
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_later_kernel_finds_the_identity_in_a_new_result_whose_launch_failed() {
    each_device(|q| {
        for has_groups in [false, true] {
            let (mut least, mut seen) = (Reduction::new(77u32, sikl::op::Min)?, zeros::<u32>(1));
            let min = least.reducer();
            match has_groups {
                true => q.parallel_for(NdRange::new([64], [32]), |it| {
                    min.combine(1 / it.id()[0] as u32)
                })?,
                false => q.parallel_for(64, |i| min.combine(1 / i[0] as u32))?,
            };
            q.parallel_for(1, |i| seen[i] = least[0])?;
            assert!(q.wait().is_err());
            seen.clear_error()?;
            assert_eq!(seen.to_vec()?, [77]);
        }
        Ok(())
    });
}

/// Solves the 1-D Poisson problem. One iteration is a graph, so it cannot visit the host.
#[test]
#[kernel]
fn conjugate_gradients_need_no_trip_to_the_host() {
    each_device(|q| {
        let n = 100;
        let (mut x, mut ap) = (zeros::<f64>(n), zeros::<f64>(n));
        let (mut r, mut p) = (Buffer::filled(n, 2.0f64)?, Buffer::filled(n, 2.0f64)?);
        let sum = Reduction::<f64>::sum;
        let (mut rr, mut pap, mut next_rr) = (sum()?, sum()?, sum()?);
        let iteration = q.record(|q| {
            let (norm, energy, next_norm) = (rr.reducer(), pap.reducer(), next_rr.reducer());
            q.parallel_for(n, |i| {
                let at = |k: usize| p.as_slice().get(k).copied().unwrap_or(0.0);
                ap[i] = 2.0 * p[i] - at(i[0].wrapping_sub(1)) - at(i[0] + 1);
                norm.combine(r[i] * r[i]);
                energy.combine(p[i] * ap[i]);
            })?;
            q.parallel_for(n, |i| {
                x[i] += rr[0] / pap[0] * p[i];
                r[i] -= rr[0] / pap[0] * ap[i];
                next_norm.combine(r[i] * r[i]);
            })?;
            q.parallel_for(n, |i| p[i] = r[i] + next_rr[0] / rr[0] * p[i])
        })?;
        // The problem is symmetric, so it has only n / 2 directions.
        for _ in 0..n / 2 {
            q.replay(&iteration)?;
        }
        for (i, x) in x.to_vec()?.into_iter().enumerate() {
            assert!((x - ((i + 1) * (n - i)) as f64).abs() < 1e-6, "x[{i}] = {x}");
        }
        Ok(())
    });
}
