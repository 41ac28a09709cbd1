//! Kernels with work-groups on the CPU device. `benches/opencl` has the same ones for PoCL.

use anyhow::Result;
use sikl::prelude::*;
use sikl::{Cell, Device};

use super::{GROUP, Measured};
use crate::inputs::{Input, RandomU32};
use crate::timing::{SAMPLES, on_host};
use crate::verify::all_equal;

const LEN: usize = 1 << 22;
const INPUT: RandomU32 = RandomU32(1);

type Words = Buffer<u32>;

fn measure(
    launch: fn(&Queue, &Words, &mut Words) -> sikl::Result<Event>,
    outputs: usize,
    expected: impl Fn(usize) -> u32 + Sync,
) -> Result<Measured> {
    let q = Queue::on(Device::cpu())?;
    let input = Buffer::from(Vec::from_iter((0..LEN).map(|i| INPUT.at(i))));
    let mut out = Buffer::filled(outputs, 0)?;
    let us = on_host(&q, SAMPLES, || launch(&q, &input, &mut out))?;
    all_equal(&out, expected)?;
    Measured::new(us, 4 * (LEN + outputs), 0)
}

fn sum(indices: impl IntoIterator<Item = usize>) -> u32 {
    indices.into_iter().map(|i| INPUT.at(i)).fold(0, u32::wrapping_add)
}

fn sum_of_group(group: usize) -> u32 {
    sum(group * GROUP..(group + 1) * GROUP)
}

#[kernel]
fn tree_sum(q: &Queue, input: &Words, out: &mut Words) -> sikl::Result<Event> {
    let (sums, out) = (Local::<[u32; GROUP]>::new(), out.cells());
    q.parallel_for(NdRange::new([LEN], [GROUP]), |it| {
        let [rank] = it.local_id();
        sums[rank].set(input[it.id()]);
        let mut half = GROUP / 2;
        while half > 0 {
            it.barrier();
            if rank < half {
                sums[rank].set(sums[rank].get().wrapping_add(sums[rank + half].get()));
            }
            half /= 2;
        }
        if rank == 0 {
            out[it.group_id()[0]].set(sums[0].get());
        }
    })
}

fn add_up(it: NdItem<'_>, sums: &Cell<[u32; GROUP]>) {
    let ([rank], mut half) = (it.local_id(), GROUP / 2);
    while half > 0 {
        it.barrier();
        if rank < half {
            sums[rank].set(sums[rank].get().wrapping_add(sums[rank + half].get()));
        }
        half /= 2;
    }
}

/// The same with its barriers in a helper, so that it runs on stacks.
#[kernel]
fn tree_sum_in_helper(q: &Queue, input: &Words, out: &mut Words) -> sikl::Result<Event> {
    let (sums, out) = (Local::<[u32; GROUP]>::new(), out.cells());
    q.parallel_for(NdRange::new([LEN], [GROUP]), |it| {
        let [rank] = it.local_id();
        sums[rank].set(input[it.id()]);
        add_up(it, sums);
        if rank == 0 {
            out[it.group_id()[0]].set(sums[0].get());
        }
    })
}

#[kernel]
fn group_sum(q: &Queue, input: &Words, out: &mut Words) -> sikl::Result<Event> {
    let out = out.cells();
    q.parallel_for(NdRange::new([LEN], [GROUP]), |it| {
        let total = it.group().reduce(input[it.id()], u32::wrapping_add);
        if it.local_id() == [0] {
            out[it.group_id()[0]].set(total);
        }
    })
}

/// Adds each element to its two neighbours on a ring.
#[kernel]
fn halo(q: &Queue, input: &Words, out: &mut Words) -> sikl::Result<Event> {
    let tile = Local::<[u32; GROUP + 2]>::new();
    q.parallel_for(NdRange::new([LEN], [GROUP]), |it| {
        let ([rank], [i]) = (it.local_id(), it.id().coords());
        tile[rank + 1].set(input[i]);
        if rank == 0 {
            tile[0].set(input[(i + LEN - 1) % LEN]);
            tile[GROUP + 1].set(input[(i + GROUP) % LEN]);
        }
        it.barrier();
        out[it.id()] = (0..3).map(|k| tile[rank + k].get()).fold(0, u32::wrapping_add);
    })
}

pub(super) fn cpu_tree_sum_u32(_: Device) -> Result<Measured> {
    measure(tree_sum, LEN / GROUP, sum_of_group)
}

pub(super) fn cpu_tree_sum_u32_helper(_: Device) -> Result<Measured> {
    measure(tree_sum_in_helper, LEN / GROUP, sum_of_group)
}

pub(super) fn cpu_group_sum_u32(_: Device) -> Result<Measured> {
    measure(group_sum, LEN / GROUP, sum_of_group)
}

pub(super) fn cpu_halo_u32(_: Device) -> Result<Measured> {
    measure(halo, LEN, |i| sum([LEN - 1, 0, 1].map(|offset| (i + offset) % LEN)))
}
