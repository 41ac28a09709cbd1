//! A value as the words in which GPU threads pass it.

use core::mem::MaybeUninit;

/// 32 bits of a value on their way to another thread. They may be padding.
pub(crate) type RawWord = MaybeUninit<u32>;

/// Replaces each 32 bits of `value` by what `$exchange` makes of them.
macro_rules! map_words {
    ($value:ident: $type:ty, |$word:ident| $exchange:expr) => {{
        let mut words = $crate::target::Words::<$type>::of($value);
        let mut index = 0;
        while index < size_of::<$type>().div_ceil(4) {
            let $word = words.at(index);
            *$word = $exchange;
            index += 1;
        }
        words.value
    }};
}

pub(crate) use map_words;

/// A value, followed by zeros up to a whole number of words.
#[repr(C, align(4))]
pub(crate) struct Words<T> {
    pub(crate) value: MaybeUninit<T>,
    _tail: [u8; 3],
}

impl<T> Words<T> {
    #[inline(always)]
    pub(crate) fn of(value: T) -> Self {
        Words { value: MaybeUninit::new(value), _tail: [0; 3] }
    }

    #[inline(always)]
    pub(crate) fn at(&mut self, index: usize) -> &mut RawWord {
        debug_assert!(index * 4 < size_of::<T>());
        // SAFETY: callers ask only for words that start inside the value, and the tail
        // completes the last. A `RawWord` may hold any bytes.
        unsafe { &mut *(&raw mut *self).cast::<RawWord>().add(index) }
    }
}
