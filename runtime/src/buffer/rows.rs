use sikl_device::__private::{RowsArg, WriteArg};

use crate::error::require;
use crate::lowering::{ReadCapture, captures_as_owner};
use crate::schedule::{Access, Uses};
use crate::{Buffer, Element, Result};

/// A buffer of which each work-item may write one row or chunk. [`Buffer::rows`] and
/// [`Buffer::chunks`] make it, and a kernel sees it as a [`RowsView`](crate::RowsView).
#[derive(Debug)]
pub struct Rows<'buffer, T, const D: usize = 1> {
    buffer: &'buffer Buffer<T, D>,
    count: usize,
    width: usize,
}

impl<T: Element, const D: usize> Buffer<T, D> {
    /// Gives work-item `i` all the elements whose first index is `i`, as the slice `rows[i]`.
    pub fn rows(&mut self) -> Rows<'_, T, D> {
        let count = self.shape[0];
        Rows { count, width: self.len().checked_div(count).unwrap_or(0), buffer: self }
    }

    /// Gives work-item `i` the `width` elements from `i * width` on, in row-major order, as the
    /// slice `chunks[i]`. The last chunk may be short. A width of 0 is an error.
    pub fn chunks(&mut self, width: usize) -> Result<Rows<'_, T, D>> {
        require!(width > 0, "a chunk cannot have 0 elements");
        Ok(Rows { count: self.len().div_ceil(width), width, buffer: self })
    }
}

impl<T: Element, const D: usize> Rows<'_, T, D> {
    /// The number of rows or chunks, which is the range to launch over.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}

// SAFETY: the region has the buffer's length, and is written. Two captures of one `Rows` overlap,
// which the launch refuses.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element, const D: usize> ReadCapture for Rows<'_, T, D> {
    type Arg<const OWN: bool> = RowsArg<WriteArg<T, 1, false>>;

    #[inline]
    fn capture<'borrow, const OWN: bool>(
        &'borrow self,
        uses: &mut Uses<'borrow>,
    ) -> Self::Arg<OWN> {
        uses.push(&self.buffer.region, Access::Write);
        // SAFETY: both constructors derive the count and the width from this length.
        unsafe { RowsArg::new(self.buffer.len(), self.count, self.width) }
    }
}

captures_as_owner!([T: Element, const D: usize] Rows<'_, T, D>);
