//! A histogram in which each part has counts of its own.

use sikl::Result;
use sikl::prelude::*;

use super::{part, part_len};

/// Unused counts after each part's, so that no two threads write to one cache line.
const GAP: usize = 16;

#[kernel(name = "histogram_on_cpu")]
pub(crate) fn histogram<T: Element>(
    q: &Queue,
    input: &Buffer<T>,
    counts: &mut Buffer<u64>,
    bin: impl Fn(T) -> usize + Element,
) -> Result<Event> {
    // A part is longer than its counts, or adding those up would take longer than the counting.
    let (bins, width) = (counts.len(), part_len(q, input.len()).max(counts.len()));
    let parts = input.len().div_ceil(width);
    let mut tables = Buffer::filled([parts, bins + GAP], 0u64)?;
    let mut own_table = tables.rows();
    q.parallel_for(parts, |i| {
        #[cfg(not(target_arch = "nvptx64"))]
        {
            let table = &mut own_table[i][..bins];
            // A graph's replay finds the counts of the last.
            table.fill(0);
            for &value in part(input.as_slice(), width, i[0]) {
                if let Some(count) = table.get_mut(bin(value)) {
                    *count += 1;
                }
            }
        }
    })?;
    q.parallel_for(bins, |i| {
        #[cfg(not(target_arch = "nvptx64"))]
        {
            counts[i] = (0..parts).map(|part| tables[(part, i)]).sum();
        }
    })
}
