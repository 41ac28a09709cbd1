//! Buffers that offsets or a permutation share out among work-items.

use sikl_device::__private::{PermutedArg, SegmentsArg};

use crate::error::require;
use crate::lowering::{ReadCapture, captures_as_owner};
use crate::schedule::{Access, Uses};
use crate::{Buffer, Element, Integer, Offsets, Permutation, Result};

impl<T: Element> Buffer<T> {
    /// Gives work-item `i` the elements from `offsets[i]` to before `offsets[i + 1]`, as the slice
    /// `segments[i]`. It is an error if the last offset is past the buffer's end.
    pub fn segments<'a, N: Integer>(
        &'a mut self,
        offsets: &'a Offsets<N>,
    ) -> Result<Segments<'a, T, N>> {
        let (end, len) = (offsets.end, self.len());
        require!(end <= len, "the offsets end at {end}, but the buffer has {len} elements");
        Ok(Segments { buffer: self, numbers: offsets, len: offsets.len() - 1 })
    }

    /// Gives work-item `i` the element at `order[i]`, as `permuted[i]`. The lengths must be equal.
    pub fn permuted<'a, N: Integer>(
        &'a mut self,
        order: &'a Permutation<N>,
    ) -> Result<Permuted<'a, T, N>> {
        let (count, len) = (order.len(), self.len());
        require!(
            count == len,
            "the permutation has {count} indices, but the buffer has {len} elements"
        );
        Ok(Permuted { buffer: self, numbers: order, len })
    }
}

macro_rules! indirect {
    ($(#[$doc:meta])* $owner:ident, $arg:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $owner<'buffer, T, N = u32> {
            buffer: &'buffer Buffer<T>,
            numbers: &'buffer Buffer<N>,
            len: usize,
        }

        impl<T, N> $owner<'_, T, N> {
            /// The number of owners, which is the range to launch over.
            pub fn len(&self) -> usize {
                self.len
            }

            /// Whether there are none.
            pub fn is_empty(&self) -> bool {
                self.len == 0
            }
        }

        // SAFETY: these are the two memories that the capture takes. Two captures of one buffer
        // overlap, which the launch refuses.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: Element, N: Integer> ReadCapture for $owner<'_, T, N> {
            type Arg<const OWN: bool> = $arg<T, N>;

            #[inline]
            fn capture<'borrow, const OWN: bool>(&'borrow self, uses: &mut Uses<'borrow>) -> $arg<T, N> {
                uses.push(&self.buffer.region, Access::Write);
                uses.push(&self.numbers.region, Access::Read);
                // SAFETY: the numbers were checked when they were copied, and against the buffer above.
                unsafe { $arg::new(self.len) }
            }
        }

        captures_as_owner!([T: Element, N: Integer] $owner<'_, T, N>);
    };
}

indirect! {
    /// A buffer of which each work-item may write one run of any length. [`Buffer::segments`] makes
    /// it, and a kernel sees it as a [`SegmentsView`](crate::SegmentsView).
    Segments, SegmentsArg
}

indirect! {
    /// A buffer of which each work-item may write the element that a permutation gives it.
    /// [`Buffer::permuted`] makes it, and a kernel sees it as a [`PermutedView`](crate::PermutedView).
    Permuted, PermutedArg
}
