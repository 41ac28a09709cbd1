//! Fills only the part of a new buffer that the kernel which first uses it does not overwrite.

use sikl_device::__private::Space;

use super::builtins::{Builtins, MOST_PATTERN_BYTES, WORD_BYTES};
use super::{Gpu, Stream};
use crate::Result;
use crate::memory::Pattern;

/// A block fills each row, which pays only for rows between these lengths.
const ROW_BYTES: std::ops::RangeInclusive<usize> = 512..=1 << 18;

pub(super) struct Surround {
    builtins: &'static Builtins,
    to: u64,
    rows: usize,
    /// The height, the words of a row and of the pattern, and the box's ends in z, y and words.
    numbers: [u32; 9],
    pattern: [u8; MOST_PATTERN_BYTES],
}

impl Surround {
    /// For an array of `shape` at `to`, whose extents are below 2^31, around the elements of `inside`.
    pub(super) fn new(
        gpu: &'static Gpu,
        (to, shape, element_bytes): (u64, [usize; 3], usize),
        inside: Space<3>,
        pattern: &Pattern,
    ) -> Option<Self> {
        let period = pattern.bytes().len().next_multiple_of(WORD_BYTES);
        let divides =
            period.is_multiple_of(pattern.bytes().len()) && element_bytes.is_multiple_of(period);
        let repeated: [u8; MOST_PATTERN_BYTES] =
            std::array::from_fn(|k| pattern.bytes()[k % pattern.bytes().len()]);
        let is_worth_it = ROW_BYTES.contains(&(shape[2] * element_bytes));
        let builtins = (divides && is_worth_it)
            .then(|| gpu.filler(to, element_bytes, repeated.get(..period)?))??;
        let ([z, y, x], words) = (inside.start, element_bytes / WORD_BYTES);
        let (width, period) = (shape[2] * words, period / WORD_BYTES);
        let numbers = [
            shape[1],
            width,
            period,
            z,
            inside.end(0),
            y,
            inside.end(1),
            x * words,
            inside.end(2) * words,
        ];
        let (rows, numbers) = (shape[0] * shape[1], numbers.map(|number| number as u32));
        Some(Surround { builtins, to, rows, numbers, pattern: repeated })
    }

    /// # Safety
    /// As for [`Stream::copy`], for the whole array.
    pub(super) unsafe fn enqueue(&self, stream: &Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            self.builtins.fill_around(stream, self.to, self.rows, &self.numbers, &self.pattern)
        }
    }
}
