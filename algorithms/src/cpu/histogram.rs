//! A histogram in which each thread has counts of its own.

use sikl::Result;
use sikl::prelude::*;

use super::{SHORTEST_PART, part};

/// The threads then end close together, and seldom break off a stream of loads.
const PARTS_FOR_A_THREAD: usize = 16;
const LONGEST_PART: usize = 1 << 20;
/// A work-item counts no more parts than this, so that its counts fit 32 bits.
const MOST_PARTS: usize = u32::MAX as usize / LONGEST_PART;
const PAGE_BYTES: usize = 4096;

/// Adds to `counts`.
#[kernel(name = "histogram_on_cpu")]
pub(crate) fn histogram<T: Element>(
    q: &Queue,
    input: &Buffer<T>,
    counts: &mut Buffer<u64>,
    bin: impl Fn(T) -> usize + Element,
) -> Result<Event> {
    let threads = q.device().compute_units();
    let width = (input.len() / (threads * PARTS_FOR_A_THREAD)).clamp(SHORTEST_PART, LONGEST_PART);
    let parts = input.len().div_ceil(width);
    // An item has more elements than counts, or adding those up would take longer than the counting.
    let useful = input.len().div_ceil(SHORTEST_PART.max(counts.len()));
    let items = useful.min(threads).max(parts.div_ceil(MOST_PARTS));
    let mut taken = Buffer::filled(1, 0u64)?;
    // A graph's replay finds the number that the last run left.
    q.fill(&mut taken, 0)?;
    let (counts, taken) = (counts.cells(), taken.cells());
    q.parallel_for(items, |_| {
        #[cfg(not(target_arch = "nvptx64"))]
        {
            let mut own = vec![0u32; counts.len()];
            let mut count = |&value: &T| match own.get_mut(bin(value)) {
                Some(count) => *count += 1,
                None => std::hint::cold_path(),
            };
            let numbers = (0..MOST_PARTS).map(|_| taken[0].fetch_add(1) as usize);
            for number in numbers.take_while(|&number| number < parts) {
                // LLVM hardly unrolls a loop with a branch by itself.
                let (runs, rest) = part(input.as_slice(), width, number).as_chunks::<16>();
                for run in runs {
                    // The processor's own fetching ahead stops at the end of each page.
                    sikl::__private::prefetch(run.as_ptr().wrapping_byte_add(PAGE_BYTES).cast());
                    run.iter().for_each(&mut count);
                }
                rest.iter().for_each(&mut count);
            }
            for (total, &own) in counts.iter().zip(&own).filter(|(_, own)| **own > 0) {
                total.fetch_add(own.into());
            }
        }
    })
}
