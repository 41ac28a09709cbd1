//! A histogram in which each thread has counts of its own.

use sikl::Result;
use sikl::prelude::*;

use super::{SHORTEST_PART, part};

#[kernel(name = "histogram_on_cpu")]
pub(crate) fn histogram<T: Element>(
    q: &Queue,
    input: &Buffer<T>,
    counts: &mut Buffer<u64>,
    bin: impl Fn(T) -> usize + Element,
) -> Result<Event> {
    // A thread has more elements than counts, or adding those up would take longer than the counting.
    let useful = input.len().div_ceil(SHORTEST_PART.max(counts.len()));
    let mut taken = Buffer::filled(1, 0u64)?;
    // A graph's replay finds the number that the last run left.
    q.fill(&mut taken, 0)?;
    q.fill(counts, 0)?;
    let (counts, taken) = (counts.cells(), taken.cells());
    q.parallel_for(useful.min(q.device().compute_units()), |_| {
        #[cfg(not(target_arch = "nvptx64"))]
        {
            let mut own = vec![0u64; counts.len()];
            let mut count = |&value: &T| match own.get_mut(bin(value)) {
                Some(count) => *count += 1,
                None => std::hint::cold_path(),
            };
            while let next = taken[0].fetch_add(1) as usize
                && next * SHORTEST_PART < input.len()
            {
                // LLVM hardly unrolls a loop with a branch by itself.
                let (eights, rest) = part(input.as_slice(), SHORTEST_PART, next).as_chunks::<8>();
                eights.iter().for_each(|eight| eight.iter().for_each(&mut count));
                rest.iter().for_each(&mut count);
            }
            for (total, &own) in counts.iter().zip(&own).filter(|(_, own)| **own > 0) {
                total.fetch_add(own);
            }
        }
    })
}
