//! Strided copies and fills in a GPU's own memory, by the kernel in `strided.ptx`.

use super::Stream;
use super::builtins::{THREADS, erase, launch};
use crate::Result;
use crate::memory::{Leg, Walk, distance};

const WIDEST_WORD: usize = 16;
/// A walk's legs, and one more for the words of a run.
const MOST_LEGS: usize = 9;
/// The kernel counts in 32 bits.
const MOST_WORDS: usize = 1 << 31;
/// Words that lie this many times further apart than they are long come slower if more are in flight.
const SPARSE: usize = 8;

/// What one launch moves.
#[derive(Clone, Copy)]
struct Words {
    /// Zero if each word is to get `value`.
    from: u64,
    to: u64,
    size: usize,
    value: [u8; WIDEST_WORD],
}

/// The widest access that suits all these addresses and distances.
fn word_size(addresses: u64, walk: &Walk) -> usize {
    let bits = addresses as usize | walk.run | WIDEST_WORD;
    1 << walk.legs.iter().fold(bits, |bits, leg| bits | leg.from | leg.to).trailing_zeros()
}

/// The walk's legs, inside which it takes each run in steps of `bytes`.
fn legs_in_steps(walk: &Walk, bytes: usize) -> Vec<Leg> {
    let run = Leg { len: walk.run / bytes, from: bytes, to: bytes };
    [run].iter().chain(&walk.legs).copied().filter(|leg| leg.len > 1).collect()
}

impl Stream {
    /// # Safety
    /// As for [`Stream::copy`], for the runs of `walk`, which are all this GPU's.
    pub(crate) unsafe fn copy_strided(&self, from: u64, to: u64, walk: &Walk) -> Result<()> {
        let size = word_size(from | to, walk);
        let words = Words { from, to, size, value: [0; WIDEST_WORD] };
        // SAFETY: passed on from the caller.
        unsafe { self.move_words(words, &legs_in_steps(walk, size)) }
    }

    /// # Safety
    /// As for `copy_strided`, and the pattern's length divides that of a run.
    pub(crate) unsafe fn fill_strided(&self, to: u64, walk: &Walk, pattern: &[u8]) -> Result<()> {
        let widest = word_size(to, walk);
        let size = match widest.is_multiple_of(pattern.len()) {
            true => widest,
            false => widest.min(1 << pattern.len().trailing_zeros()),
        };
        let period = pattern.len().max(size);
        (0..period).step_by(size).try_for_each(|start| {
            let value = std::array::from_fn(|k| pattern[(start + k) % pattern.len()]);
            let words = Words { from: 0, to: to + start as u64, size, value };
            // SAFETY: passed on from the caller. This is one word of each period.
            unsafe { self.move_words(words, &legs_in_steps(walk, period)) }
        })
    }

    /// # Safety
    /// As for `copy_strided`. No leg has a length below 2.
    unsafe fn move_words(&self, words: Words, legs: &[Leg]) -> Result<()> {
        let count: usize = legs.iter().map(|leg| leg.len).product();
        if let Some((&outer, inner)) = legs.split_last().filter(|_| count > MOST_WORDS) {
            let half = outer.len / 2;
            for (start, len) in [(0, half), (half, outer.len - half)] {
                let (from, to) = outer.after(start);
                let from = if words.from == 0 { 0 } else { words.from.wrapping_add(from as u64) };
                let to = words.to.wrapping_add(to as u64);
                let legs = inner.iter().copied().chain((len > 1).then_some(Leg { len, ..outer }));
                // SAFETY: these are half of the caller's words.
                unsafe { self.move_words(Words { from, to, ..words }, &Vec::from_iter(legs)) }?;
            }
            return Ok(());
        }
        let mut table = [[0u64; 4]; MOST_LEGS];
        for (index, leg) in legs.iter().enumerate() {
            // Multiplying by this and keeping the high half divides any 32-bit number by the length.
            let reciprocal = u64::MAX / leg.len as u64 + 1;
            table[index] = [leg.len as u64, reciprocal, leg.from as u64, leg.to as u64];
        }
        let span = |stride: fn(&Leg) -> usize| {
            legs.iter().map(|leg| (leg.len - 1) * distance(stride(leg))).sum::<usize>()
        };
        let is_sparse = words.from != 0 && span(|leg| leg.from) >= SPARSE * count * words.size;
        let each = if is_sparse { 1 } else { 2 };
        let numbers = [count, legs.len(), words.size, each].map(|number| number as u32);
        let parameters = [
            erase(&words.to),
            erase(&words.from),
            erase(&numbers),
            erase(&words.value),
            erase(&table),
        ];
        let (kernel, blocks) =
            (&self.gpu.needed_builtins()?.strided, count.div_ceil(THREADS * each));
        // SAFETY: these are the entry's parameters, and it moves just the words of the legs.
        unsafe { launch(self, kernel, blocks, parameters) }
    }
}
