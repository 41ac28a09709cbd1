//! The CPU device runs a group as loops if its group calls are in sight, and else on stacks.

use sikl::prelude::*;
use sikl::{Cell, Device, SubGroup, WorkGroup};

use crate::{each_device, zeros};

/// Not associative, so a result shows how its values were bracketed.
fn mix(a: u32, b: u32) -> u32 {
    (a ^ 0x5bd1_e995).wrapping_mul(0x9E37_79B9).rotate_left(13).wrapping_add(b.wrapping_mul(3))
}

fn combinations(
    (group, sub): (WorkGroup<'_>, SubGroup<'_>),
    value: u32,
    combine: impl Fn(u32, u32) -> u32 + Copy,
) -> [u32; 6] {
    [
        sub.reduce(value, combine),
        sub.inclusive_scan(value, combine),
        sub.exclusive_scan(value, 7, combine),
        group.reduce(value, combine),
        group.inclusive_scan(value, combine),
        group.exclusive_scan(value, 7, combine),
    ]
}

/// With an operator that captures nothing, in loops and on stacks, and then with one that does.
#[kernel]
fn bracketings(q: &Queue, size: usize) -> sikl::Result<[Vec<[u32; 6]>; 3]> {
    let [mut looped, mut stacked, mut capturing] = [(); 3].map(|()| zeros(2 * size));
    let (range, zero) = (NdRange::new([2 * size], [size]), 0);
    q.parallel_for(range, |it| {
        let (group, sub, value) = (it.group(), it.sub_group(), it.id()[0] as u32);
        let own_zero = zero;
        looped[it.id()] = [
            sub.reduce(value, mix),
            sub.inclusive_scan(value, mix),
            sub.exclusive_scan(value, 7, mix),
            group.reduce(value, mix),
            group.inclusive_scan(value, mix),
            group.exclusive_scan(value, 7, mix),
        ];
        let combine = |a, b| mix(a, b) + own_zero;
        capturing[it.id()] = [
            sub.reduce(value, combine),
            sub.inclusive_scan(value, combine),
            sub.exclusive_scan(value, 7, combine),
            group.reduce(value, combine),
            group.inclusive_scan(value, combine),
            group.exclusive_scan(value, 7, combine),
        ];
    })?;
    q.parallel_for(range, |it| {
        stacked[it.id()] = combinations((it.group(), it.sub_group()), it.id()[0] as u32, mix);
    })?;
    Ok([looped.to_vec()?, stacked.to_vec()?, capturing.to_vec()?])
}

/// The checking device takes the same steps as a GPU.
#[test]
fn one_meeting_brackets_values_as_the_steps_do() -> anyhow::Result<()> {
    let (cpu, checker) = (Queue::on(Device::cpu())?, Queue::on(Device::checker())?);
    for size in [1, 2, 3, 7, 31, 32, 33, 64, 65, 96, 161, 481] {
        let [expected, ..] = bracketings(&checker, size)?;
        for (way, got) in bracketings(&cpu, size)?.into_iter().enumerate() {
            assert!(got == expected, "way {way} with {size} items");
        }
    }
    Ok(())
}

/// Counts itself when it is dropped.
struct Counted<'item>(&'item Cell<u32>);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1);
    }
}

fn hidden_barrier(it: NdItem<'_, 2>) {
    it.barrier();
}

#[test]
#[kernel]
fn a_panic_names_its_item_and_unwinds_those_that_wait() -> anyhow::Result<()> {
    let q = Queue::on(Device::cpu())?;
    for (is_looped, failing_round) in [(true, 0), (true, 2), (false, 0), (false, 2)] {
        let (mut drops, range) = (zeros::<u32>(1), NdRange::new([5, 9], [5, 9]));
        let cells = drops.cells();
        let launch = match is_looped {
            true => q.parallel_for(range, |it| {
                let _counted = Counted(&cells[0]);
                for round in 0..3 {
                    assert!(round != failing_round || it.local_id() != [4, 2], "planted");
                    it.barrier();
                }
            }),
            false => q.parallel_for(range, |it| {
                let _counted = Counted(&cells[0]);
                for round in 0..3 {
                    assert!(round != failing_round || it.local_id() != [4, 2], "planted");
                    hidden_barrier(it);
                }
            }),
        };
        let error = launch?.wait().expect_err("an item panics").to_string();
        assert!(error.contains("planted") && error.contains("[4, 2]"), "{error}");
        drops.clear_error()?;
        let started = if failing_round == 0 { 4 * 9 + 3 } else { 45 };
        assert_eq!(drops.to_vec()?, [started], "looped: {is_looped}");
    }
    Ok(())
}

#[test]
#[kernel]
fn a_panic_in_an_operator_is_that_of_the_item_whose_step_it_is() -> anyhow::Result<()> {
    for device in [Device::cpu(), Device::checker()] {
        let launch = Queue::on(device)?.parallel_for(NdRange::new([128], [64]), |it| {
            it.group().inclusive_scan(it.id()[0], |a, b| {
                assert!((a, b) != (100, 101), "planted");
                b
            });
        })?;
        let error = launch.wait().expect_err("a step panics").to_string();
        assert!(error.contains("planted") && error.contains("[101]"), "{error}");
    }
    Ok(())
}

#[test]
#[kernel]
fn awaiting_its_group_calls_changes_no_bodys_meaning() {
    each_device(|q| {
        let (slots, mut out) = (Local::<[f32; 40]>::new(), zeros::<[f32; 4]>(80));
        q.parallel_for(NdRange::new([80], [40]), |it: NdItem<'_>| -> () {
            const HALF: f32 = 0.5;
            let (group, [rank]) = (it.group(), it.local_id());
            // Only the expected type tells the operator what its values are.
            let most: f32 = group.reduce(1.5, |a, b| a.max(b));
            let [first] = it.group_id().map(|group| group * 40);
            let mut parts = [0.0; 2];
            'rounds: for (round, part) in parts.iter_mut().enumerate() {
                slots[rank].set((first + rank + round) as f32);
                group.barrier();
                *part = slots[39 - rank].get();
                if group.any(round == 1) {
                    break 'rounds;
                }
                it.barrier();
            }
            let nested = group.broadcast(it.sub_group().shuffle_xor(parts[0], 1), 0).abs();
            out[it.id()] = [most * HALF, parts[0], parts[1], nested];
        })?;
        let expected = |k: usize| {
            let (first, mirrored) = (k / 40 * 40, (k / 40 * 40 + 39 - k % 40) as f32);
            [0.75, mirrored, mirrored + 1.0, (first + 38) as f32]
        };
        assert_eq!(out.to_vec()?, (0..80).map(expected).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
#[kernel]
fn calls_in_sight_mix_with_those_in_closures_and_macros() {
    each_device(|q| {
        let mut out = zeros::<[usize; 2]>(40);
        q.parallel_for(NdRange::new([40], [40]), |it| {
            let group = it.group();
            it.barrier();
            assert!(group.any(group.rank() == 39));
            out[it.id()] = [3, 38].map(|rank| group.broadcast(group.rank(), rank));
        })?;
        assert_eq!(out.to_vec()?, [[3, 38]; 40]);
        Ok(())
    });
}

#[derive(Clone, Copy)]
struct Scale(u32);

impl Scale {
    fn of(&self, value: usize) -> u32 {
        self.0 * value as u32
    }

    #[kernel]
    fn totals(&self, q: &Queue, out: &mut Buffer<u32>) -> sikl::Result<Event> {
        q.parallel_for(NdRange::new([4], [4]), |it| {
            out[it.id()] = it.group().reduce(self.of(it.id()[0]), |a, b| a + b) + self.of(1);
        })
    }
}

#[test]
fn a_kernel_in_loops_may_call_methods_of_self() {
    each_device(|q| {
        let mut out = zeros(4);
        Scale(10).totals(q, &mut out)?;
        assert_eq!(out.to_vec()?, [70; 4]);
        Ok(())
    });
}
