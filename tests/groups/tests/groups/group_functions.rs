//! Shuffles, votes, reductions and scans over sub-groups and work-groups.

use sikl::prelude::*;
use sikl::{Device, MemoryScope};

use std::array::from_fn;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::{Affine, UNCHANGED, affine, each_device, then, zeros};

/// Full and short sub-groups, and last ones with fewer lanes than there are sub-groups.
const SIZES: [usize; 11] = [1, 2, 31, 32, 33, 40, 65, 256, 481, 1000, 1024];

#[test]
#[kernel]
fn a_last_sub_group_that_is_not_full_reduces_only_its_items() {
    each_device(|q| {
        let mut out = zeros::<[usize; 5]>(40);
        q.parallel_for(NdRange::new([5, 8], [5, 8]), |it| {
            let sub = it.sub_group();
            out[it.id()] =
                [sub.reduce(1, |a, b| a + b), sub.size(), sub.id(), sub.lane(), sub.count()];
        })?;
        let expected = |k| if k < 32 { [32, 32, 0, k, 2] } else { [8, 8, 1, k - 32, 2] };
        assert_eq!(out.to_vec()?, (0..40).map(expected).collect::<Vec<_>>());
        Ok(())
    });
}

/// The total, both scans and the last value, for each of `values`.
fn combinations(values: &[Affine]) -> Vec<[Affine; 4]> {
    let total = values.iter().copied().fold(UNCHANGED, then);
    let mut running = UNCHANGED;
    let step = |&value| {
        let before = running;
        running = then(before, value);
        [total, running, before, values[values.len() - 1]]
    };
    values.iter().map(step).collect()
}

#[test]
#[kernel]
fn reductions_and_scans_keep_the_order_of_the_items() {
    each_device(|q| {
        for size in SIZES {
            let (mut subs, mut groups) = (zeros(2 * size), zeros(2 * size));
            q.parallel_for(NdRange::new([2 * size], [size]), |it| {
                let (value, sub, group) = (affine(it.id()[0]), it.sub_group(), it.group());
                subs[it.id()] = [
                    sub.reduce(value, then),
                    sub.inclusive_scan(value, then),
                    sub.exclusive_scan(value, UNCHANGED, then),
                    sub.broadcast(value, sub.size() - 1),
                ];
                groups[it.id()] = [
                    group.reduce(value, then),
                    group.inclusive_scan(value, then),
                    group.exclusive_scan(value, UNCHANGED, then),
                    group.broadcast(value, group.size() - 1),
                ];
            })?;
            let values: Vec<_> = (0..2 * size).map(affine).collect();
            let by_sub = values.chunks(size).flat_map(|group| group.chunks(32));
            assert!(subs.to_vec()? == by_sub.flat_map(combinations).collect::<Vec<_>>(), "{size}");
            let by_group: Vec<_> = values.chunks(size).flat_map(combinations).collect();
            assert!(groups.to_vec()? == by_group, "{size}");
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn values_larger_than_the_memory_between_sub_groups_arrive_whole() {
    each_device(|q| {
        for size in [70, 289, 530] {
            let mut out = Buffer::filled(size, ([0u32; 17], [0u32; 33]))?;
            q.parallel_for(NdRange::new([size], [size]), |it| {
                let (group, rank) = (it.group(), it.id()[0] as u32);
                let add = |a: [u32; 17], b: [u32; 17]| from_fn(|k| a[k] + b[k]);
                let total = group.reduce(from_fn(|k| rank * k as u32), add);
                out[it.id()] = (total, group.broadcast(from_fn(|k| rank + k as u32), 69));
            })?;
            let total = from_fn(|k| (size * (size - 1) / 2 * k) as u32);
            assert!(out.to_vec()? == vec![(total, from_fn(|k| 69 + k as u32)); size], "{size}");
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_reduction_joins_only_neighbours_and_gives_every_item_the_same_bits() {
    each_device(|q| {
        for size in [7, 96, 109, 128] {
            let mut out = zeros::<([u32; 2], u32, u32)>(size);
            q.parallel_for(NdRange::new([size], [size]), |it| {
                let rank = it.id()[0] as u32;
                let span = it.group().reduce([rank, rank + 1], |a, b| {
                    assert!(a[1] == b[0], "values were joined out of order");
                    [a[0], b[1]]
                });
                // Each lane may fuse its own product into the first sum.
                let product = (rank as f32 + 0.1) * (1.7 - (rank % 4) as f32);
                let of_sub_group = it.sub_group().reduce(product, |a, b| a + b);
                let of_group = it.group().reduce(product, |a, b| a + b);
                out[it.id()] = (span, of_group.to_bits(), of_sub_group.to_bits());
            })?;
            let out = out.to_vec()?;
            for (rank, &got) in out.iter().enumerate() {
                assert_eq!(got, ([0, size as u32], out[0].1, out[rank / 32 * 32].2), "{size}");
            }
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_shuffle_from_no_lane_gives_the_callers_own_value() {
    each_device(|q| {
        for distance in [0, 1, 5, 31, 32, 33, usize::MAX] {
            let mut out = zeros::<[[u8; 5]; 4]>(44);
            q.parallel_for(NdRange::new([44], [44]), |it| {
                let (sub, value) = (it.sub_group(), [it.id()[0] as u8; 5]);
                out[it.id()] = [
                    sub.shuffle(value, distance),
                    sub.shuffle_up(value, distance),
                    sub.shuffle_down(value, distance),
                    sub.shuffle_xor(value, distance),
                ];
            })?;
            for (rank, got) in out.to_vec()?.into_iter().enumerate() {
                let (lane, size) = (rank % 32, if rank < 32 { 32 } else { 12 });
                let (up, down) = (lane.checked_sub(distance), lane.checked_add(distance));
                let expected = [Some(distance), up, down, Some(lane ^ distance)].map(|from| {
                    [(rank - lane + from.filter(|&from| from < size).unwrap_or(lane)) as u8; 5]
                });
                assert_eq!(got, expected, "rank {rank}, distance {distance}");
            }
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn votes_leave_out_the_items_that_returned() {
    each_device(|q| {
        for (yes, staying) in [(0, 72), (3, 72), (35, 72), (72, 72), (50, 50), (34, 50)] {
            let mut out = zeros::<(u32, [bool; 6])>(72);
            q.parallel_for(NdRange::new([72], [72]), |it| {
                let (sub, group) = (it.sub_group(), it.group());
                if group.rank() >= staying {
                    return;
                }
                let x = group.rank() < yes;
                let votes = [
                    sub.any(x),
                    sub.all(x),
                    sub.none(x),
                    group.any(x),
                    group.all(x),
                    group.none(x),
                ];
                out[it.id()] = (sub.ballot(x), votes);
            })?;
            for (rank, got) in out.to_vec()?.into_iter().enumerate().take(staying) {
                let in_sub = |count: usize| count.saturating_sub(rank / 32 * 32).min(32);
                let (some, all) = (in_sub(yes), in_sub(staying));
                let votes = [some > 0, some == all, some == 0, yes > 0, yes == staying, yes == 0];
                assert_eq!(got, (((1u64 << some) - 1) as u32, votes), "rank {rank} of {staying}");
            }
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_sub_group_barrier_orders_local_memory() {
    each_device(|q| {
        let (slots, mut out) = (Local::<[u32; 64]>::new(), zeros::<u32>(64));
        q.parallel_for(NdRange::new([64], [64]), |it| {
            let rank = it.group().rank();
            slots[rank].set(rank as u32);
            it.sub_group().barrier();
            out[it.id()] = slots[rank ^ 31].get();
        })?;
        assert_eq!(out.to_vec()?, (0..64).map(|rank| rank ^ 31).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
#[kernel]
fn a_broadcast_from_nobody_is_a_panic() {
    each_device(|q| {
        let launch = q.parallel_for(NdRange::new([8], [8]), |it| {
            it.group().broadcast(1u32, 8);
        })?;
        let error = launch.wait().expect_err("rank 8 does not exist").to_string();
        assert!(error.contains("group_functions.rs") && error.contains("a broadcast"), "{error}");
        Ok(())
    });
}

#[test]
#[kernel]
fn an_item_that_pauses_gets_its_answer_or_ends_with_the_launch() {
    each_device(|q| {
        for fails in [false, true] {
            let (mut memory, mut out) = (zeros::<u32>(2), zeros::<u32>(64));
            let cells = memory.cells();
            q.parallel_for(NdRange::new([64], [64]), |it| {
                if it.group().rank() == 63 {
                    assert!(!fails, "no answer");
                    cells[0].set(77);
                    cells[1].atomic(Release, MemoryScope::WorkGroup).store(1);
                }
                while cells[1].atomic(Acquire, MemoryScope::WorkGroup).load() == 0 {
                    it.pause();
                }
                out[it.id()] = cells[0].get();
            })?;
            match out.to_vec() {
                Ok(out) => assert!(!fails && out == [77; 64]),
                Err(error) => assert!(fails && error.to_string().contains("no answer"), "{error}"),
            }
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn the_cpu_never_hangs_on_misused_group_calls() -> anyhow::Result<()> {
    let (q, mut out) = (Queue::on(Device::cpu())?, zeros::<bool>(100));
    q.parallel_for(NdRange::new([100], [100]), |it| {
        let rank = it.group().rank();
        for _ in 0..rank % 3 {
            match rank % 5 {
                0 => it.barrier(),
                1 => it.sub_group().barrier(),
                2 => _ = it.sub_group().reduce(1u32, u32::max),
                3 => _ = it.group().inclusive_scan(1u64, u64::max),
                _ => _ = it.group().any(true),
            }
        }
        out[it.id()] = true;
    })?;
    assert_eq!(out.to_vec()?, [true; 100]);
    Ok(())
}
