//! Counts elements by bin.

use sikl::Result;
use sikl::prelude::*;

use crate::cpu;
use crate::tiles::one_group_a_tile;

const ITEMS: usize = 256;
/// A group counts this many bins in local memory, and any further ones in the buffer itself.
const MOST_LOCAL_BINS: usize = 8192;
/// A tile is this much longer than the local bins, so that adding them to the buffer costs little.
const ELEMENTS_FOR_A_BIN: usize = 64;

/// Sets `counts[k]` to the number of elements whose `bin` is `k`. An element whose bin is past the
/// end of `counts` is not counted.
#[kernel]
pub fn histogram<T: Element>(
    q: &Queue,
    input: &Buffer<T>,
    counts: &mut Buffer<u64>,
    bin: impl Fn(T) -> usize + Element,
) -> Result<Event> {
    q.fill(counts, 0)?;
    if cpu::is_device_of(q) {
        return cpu::histogram(q, input, counts, bin);
    }
    let local_bins = counts.len().min(MOST_LOCAL_BINS);
    let tile = local_bins.max(ITEMS) * ELEMENTS_FOR_A_BIN;
    let (counts, local) = (counts.cells(), Local::<[u32]>::with_len(local_bins));
    q.parallel_for(one_group_a_tile(input.len(), tile, ITEMS), |it| {
        let (rank, start) = (it.group().rank(), it.group_id()[0] * tile);
        (rank..local.len()).step_by(ITEMS).for_each(|k| local[k].set(0));
        it.barrier();
        for index in (start + rank..input.len().min(start + tile)).step_by(ITEMS) {
            let k = bin(input[index]);
            if k < local.len() {
                local[k].fetch_add(1);
            } else if k < counts.len() {
                counts[k].fetch_add(1);
            }
        }
        it.barrier();
        for k in (rank..local.len()).step_by(ITEMS).filter(|&k| local[k].get() > 0) {
            counts[k].fetch_add(local[k].get().into());
        }
    })
}
