//! A filter that first notes one bit for each element, so that it tests each once and never branches on it.

use bytemuck::Pod;
use sikl::Result;
use sikl::prelude::*;

use super::{part, part_len};

const WORD: usize = u64::BITS as usize;

#[kernel(name = "filter_on_cpu")]
pub(crate) fn filter<T: Element + Pod>(
    q: &Queue,
    input: &Buffer<T>,
    output: &mut Buffer<T>,
    keep: impl Fn(T) -> bool + Element,
) -> Result<usize> {
    let width = part_len(q, input.len()).next_multiple_of(WORD);
    let mut marks = Buffer::filled(input.len().div_ceil(WORD), 0u64)?;
    let mut own_marks = marks.chunks(width / WORD)?;
    let mut counts = Buffer::filled(own_marks.len(), 0usize)?;
    q.parallel_for(counts.len(), |i| {
        #[cfg(not(target_arch = "nvptx64"))]
        {
            let runs = part(input.as_slice(), width, i[0]).chunks(WORD);
            let words = &mut own_marks[i];
            for (word, run) in words.iter_mut().zip(runs) {
                let bits = run.iter().enumerate().map(|(k, &value)| u64::from(keep(value)) << k);
                *word = bits.fold(0, |word, bit| word | bit);
            }
            counts[i] = words.iter().map(|word| word.count_ones() as usize).sum();
        }
    })?;

    let output = output.cells();
    let moved = q.parallel_for(counts.len(), |i| {
        #[cfg(not(target_arch = "nvptx64"))]
        {
            let mut next: usize = counts.as_slice()[..i[0]].iter().sum();
            let runs = part(input.as_slice(), width, i[0]).chunks(WORD);
            for (&word, run) in part(marks.as_slice(), width / WORD, i[0]).iter().zip(runs) {
                let mut left = word;
                while left != 0 {
                    output[next].set(run[left.trailing_zeros() as usize]);
                    (next, left) = (next + 1, left & (left - 1));
                }
            }
        }
    })?;
    moved.wait()?;
    Ok(counts.read()?.iter().sum())
}
