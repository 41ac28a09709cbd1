//! Keeps some elements, in one pass over the data.

use bytemuck::Pod;
use sikl::Result;
use sikl::op::Sum;
use sikl::prelude::*;

use crate::chain::{self, Link};
use crate::tiles::{LANES, lanes_below, one_group_a_tile, unrolled};
use crate::{check_lengths, cpu};

const ITEMS: usize = 256;
/// A sub-group's part of a tile is this many rows of one element for each lane.
const ROWS: usize = 16;
const TILE: usize = ITEMS * ROWS;

/// Copies the elements for which `keep` holds to the start of `output`, in their order, and leaves
/// the rest of it as it was. The buffers have one length.
///
/// It waits for the kernel, and returns how many elements were kept.
#[kernel(max_group_size = 256)]
pub fn filter<T: Element + Pod>(
    q: &Queue,
    input: &Buffer<T>,
    output: &mut Buffer<T>,
    keep: impl Fn(T) -> bool + Element,
) -> Result<usize> {
    check_lengths("a filter", input.len(), output.len())?;
    if cpu::is_device_of(q) {
        return cpu::filter(q, input, output, keep);
    }
    let tiles = input.len().div_ceil(TILE);
    let (mut memory, mut kept) = (chain::memory::<usize>(tiles)?, Buffer::<usize>::filled(1, 0)?);
    let (memory, output, count) = (memory.cells(), output.cells(), kept.cells());
    let sums = Local::<[usize; ITEMS / LANES]>::new();
    q.parallel_for(one_group_a_tile(input.len(), TILE, ITEMS), |it| {
        let (link, sub_group) = (Link::claim(it, memory.as_slice()), it.sub_group());
        let start = link.tile * TILE + sub_group.id() * ROWS * LANES + sub_group.lane();
        let mut values = [None; ROWS];
        unrolled::<ROWS>(|row| values[row] = input.as_slice().get(start + row * LANES).copied());

        let mut total = 0;
        unrolled::<ROWS>(|row| {
            values[row] = values[row].filter(|&value| keep(value));
            total += sub_group.ballot(values[row].is_some()).count_ones() as usize;
        });
        let mut next = link.before_sub_group(total, sums.as_slice(), (0, Sum));
        unrolled::<ROWS>(|row| {
            let keepers = sub_group.ballot(values[row].is_some());
            if let Some(value) = values[row] {
                output[next + (keepers & lanes_below(sub_group)).count_ones() as usize].set(value);
            }
            next += keepers.count_ones() as usize;
        });
        if link.tile == tiles - 1 && it.group().rank() == ITEMS - 1 {
            count[0].set(next);
        }
    })?;
    let mut count = [0];
    q.copy_to_slice(&kept, &mut count)?;
    Ok(count[0])
}
