//! One sum in four ways, from all by hand to all by the library. Prefer the last.

use sikl::prelude::*;

const GROUP: usize = 64;

type Sum = fn(&Queue, &Buffer<f32>) -> sikl::Result<f32>;

/// Every item adds to one cell, so they all queue up for it.
#[kernel]
fn by_atomics(q: &Queue, values: &Buffer<f32>) -> sikl::Result<f32> {
    let mut total = Buffer::from(vec![0.0f32]);
    let cells = total.cells();
    q.parallel_for(values.len(), |i| {
        cells[0].fetch_add(values[i]);
    })?;
    Ok(total.to_vec()?[0])
}

/// Each group halves its values until one is left, and only that goes to the shared cell.
#[kernel]
fn by_tree(q: &Queue, values: &Buffer<f32>) -> sikl::Result<f32> {
    let mut total = Buffer::from(vec![0.0f32]);
    let (cells, sums) = (total.cells(), Local::<[f32; GROUP]>::new());
    q.parallel_for(NdRange::new([values.len()], [GROUP]), |it| {
        let [slot] = it.local_id();
        sums[slot].set(values[it.id()]);
        for half in (0..GROUP.ilog2()).rev().map(|level| 1 << level) {
            it.barrier();
            if slot < half {
                sums[slot].set(sums[slot].get() + sums[slot + half].get());
            }
        }
        if slot == 0 {
            cells[0].fetch_add(sums[0].get());
        }
    })?;
    Ok(total.to_vec()?[0])
}

/// A group function does the tree's work. Here the host adds up the groups.
#[kernel]
fn by_group(q: &Queue, values: &Buffer<f32>) -> sikl::Result<f32> {
    let mut totals = Buffer::filled(values.len() / GROUP, 0.0f32)?;
    // Each group gets a block of one element, so its first item owns that and the others nothing.
    let mut total = totals.group_blocks([1], [GROUP])?;
    q.parallel_for(total.nd_range(), |it| {
        let sum = it.group().reduce(values[it.id()], |a, b| a + b);
        if it.group().rank() == 0 {
            total[it.id()][0] = sum;
        }
    })?;
    Ok(totals.to_vec()?.iter().sum())
}

/// This takes any length, and unlike atomics it rounds the same way in every run.
#[kernel]
fn by_reduction(q: &Queue, values: &Buffer<f32>) -> sikl::Result<f32> {
    let mut total = Reduction::<f32>::sum()?;
    let sum = total.reducer();
    q.parallel_for(values.len(), |i| sum.combine(values[i]))?;
    total.get()
}

pub(crate) fn run(q: &Queue) -> anyhow::Result<()> {
    // Whole numbers this small add up exactly in any order.
    let n = 32 * GROUP;
    let values: Buffer<f32> = (1..=n).map(|k| k as f32).collect();
    let ways: [(&str, Sum); 4] = [
        ("atomics", by_atomics),
        ("tree", by_tree),
        ("group", by_group),
        ("reduction", by_reduction),
    ];
    for (name, sum) in ways {
        let total = sum(q, &values)?;
        println!("   {name}: {total}");
        assert_eq!(total, (n * (n + 1) / 2) as f32);
    }
    Ok(())
}
