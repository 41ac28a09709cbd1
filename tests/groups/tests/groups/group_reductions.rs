//! Reducers in launches with work-groups.

use sikl::prelude::*;
use sikl::{DeviceKind, ErrorKind, op};

use crate::{Affine, UNCHANGED, affine, each_device, then, zeros};

#[test]
#[kernel]
fn any_number_of_groups_keeps_the_order() {
    each_device(|q| {
        let mut chain = Reduction::new(
            UNCHANGED,
            #[kernel]
            |a: Affine, b: Affine| then(a, b),
        )?;
        let mut count = Reduction::<u64>::sum()?;
        let mut shapes =
            vec![(1, 1), (0, 8), (3, 1024), (33, 33), (1025, 2), (4096, 1), (4097, 3), (2, 100)];
        shapes.extend((q.device().kind() == DeviceKind::Gpu).then_some((33_000, 40)));
        let mut all = 0;
        for (groups, size) in shapes {
            let (maps, items) = (chain.reducer(), count.accumulator());
            q.parallel_for(NdRange::new([groups * size], [size]).with_offset([5]), |it| {
                maps.combine(affine(it.id()[0]));
                items.combine(1);
            })?;
            all += (groups * size) as u64;
            let expected = (5..5 + groups * size).map(affine).fold(UNCHANGED, then);
            assert_eq!((chain.get()?, count.get()?), (expected, all), "{groups} groups of {size}");
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn items_that_return_early_count_and_hold_up_no_barrier() {
    each_device(|q| {
        let (tile, mut total) = (Local::<[u32; 96]>::new(), Reduction::<u32>::sum()?);
        let (sum, mut out) = (total.reducer(), zeros::<u32>(3 * 96));
        q.parallel_for(NdRange::new([3 * 96], [96]), |it| {
            let rank = it.group().rank();
            sum.combine(1);
            tile[rank].set(rank as u32);
            if rank % 3 == 0 || rank >= 64 || it.group_id() == [1] {
                return;
            }
            it.barrier();
            sum.combine(1000 * tile[95].get());
            out[it.id()] = it.sub_group().ballot(true).count_ones();
        })?;
        assert_eq!(total.get()?, 3 * 96 + 2 * 42 * 95_000);
        assert_eq!(out.to_vec()?.iter().sum::<u32>(), 2 * 42 * 21);
        Ok(())
    });
}

#[test]
#[kernel]
fn a_float_sum_has_the_same_bits_each_time_and_on_each_device() {
    let first = std::sync::OnceLock::new();
    each_device(|q| {
        let values = (0..60 * 200).map(|k| 1.0 / (1 + k * 7919 % 1000) as f32);
        let (exact, x) = (values.clone().map(f64::from).sum::<f64>(), Vec::from_iter(values));
        let (x, mut total) = (Buffer::from(x), Reduction::<f32>::sum()?);
        for _ in 0..5 {
            let sum = total.reducer();
            q.parallel_for(NdRange::new([60, 200], [6, 20]), |it| {
                sum.combine(x[it.id().linear()])
            })?;
            let got = total.get()?;
            assert!((f64::from(got) / exact - 1.0).abs() < 1e-5, "{got} for {exact}");
            assert_eq!(got.to_bits(), *first.get_or_init(|| got.to_bits()));
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn groups_that_would_change_the_order_are_refused() {
    each_device(|q| {
        let mut chain = Reduction::new(
            UNCHANGED,
            #[kernel]
            |a: Affine, b: Affine| then(a, b),
        )?;
        for (local, is_in_order) in [([1, 4], true), ([2, 8], true), ([2, 4], false)] {
            let maps = chain.reducer();
            let launch = q.parallel_for(NdRange::new([4, 8], local), |it| {
                maps.combine(affine(it.id().linear()));
            });
            assert_eq!(launch.is_ok(), is_in_order, "{local:?}");
            if let Err(error) = launch {
                assert!(error.to_string().contains("COMMUTES"), "{error}");
            }
            assert_eq!(chain.get()?, (0..32).map(affine).fold(UNCHANGED, then));
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_panic_fails_the_reduction_for_good() {
    each_device(|q| {
        let mut largest = Reduction::new(0, op::Max)?;
        for bad in [70, usize::MAX] {
            let max = largest.reducer();
            q.parallel_for(NdRange::new([40 * 64], [64]), |it| {
                assert!(it.id()[0] != bad, "planted");
                max.combine(it.id()[0]);
            })?;
            let error = largest.get().expect_err("an item has panicked");
            assert!(error.kind() == ErrorKind::Panic && error.to_string().contains("planted"));
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_graph_keeps_the_scratch_memory_of_many_groups() {
    each_device(|q| {
        let mut count = Reduction::<u32>::sum()?;
        let items = count.accumulator();
        let graph =
            q.record(|q| q.parallel_for(NdRange::new([10_000], [2]), |_| items.combine(1)))?;
        for _ in 0..3 {
            q.replay(&graph)?;
        }
        assert_eq!(count.get()?, 30_000);
        Ok(())
    });
}
