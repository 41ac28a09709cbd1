//! Checks offsets and permutations where they are, by the kernel in `numbers.ptx`.

use super::Stream;
use super::builtins::{THREADS, erase, launch};
use crate::Result;

/// What a list of numbers must be, beside not negative.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rule {
    /// None is less than the one before.
    Rising,
    /// All are different, and below their count.
    Distinct,
}

impl Rule {
    /// How many zeroed words the check of `count` numbers needs.
    pub(crate) fn marks(self, count: usize) -> usize {
        1 + if self == Rule::Distinct { count.div_ceil(u32::BITS as usize) } else { 0 }
    }
}

impl Stream {
    /// Sets the first of `marks` if the numbers break `rule`, or one is above `largest` when read as unsigned.
    ///
    /// # Safety
    /// As for [`Stream::copy`], for `count` numbers of `size` bytes and for [`Rule::marks`] words.
    /// The count is not zero, and the size is at most 8.
    pub(crate) unsafe fn check_numbers(
        &self,
        (numbers, count, size): (u64, usize, usize),
        (rule, largest): (Rule, u64),
        marks: u64,
    ) -> Result<()> {
        let most = if rule == Rule::Distinct { largest.min(count as u64 - 1) } else { largest };
        let (size, are_distinct) = (size as u32, u32::from(rule == Rule::Distinct));
        let parameters = [
            erase(&numbers),
            erase(&count),
            erase(&most),
            erase(&marks),
            erase(&size),
            erase(&are_distinct),
        ];
        let kernel = &self.gpu.needed_builtins()?.check_numbers;
        // SAFETY: these are the entry's parameters, and it marks only numbers below the count.
        unsafe { launch(self, kernel, count.div_ceil(THREADS), parameters) }
    }
}
