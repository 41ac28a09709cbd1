//! Buffers into which kernels combine values at any index.

use std::fmt;

use sikl_device::__private::ScatteringArg;

use crate::lowering::ReadCapture;
use crate::op::{Operator, Sum};
use crate::schedule::Uses;
use crate::{AtomicNumber, Buffer, Cells, Element};

/// A buffer into which every work-item may combine values at any index. [`Buffer::scatter`] makes
/// it, and a kernel sees it as a [`ScatterView`](crate::ScatterView).
#[derive(Clone, Copy)]
pub struct Scatter<'buffer, T, Op = Sum, const D: usize = 1> {
    cells: Cells<'buffer, T, D>,
    operator: Op,
}

impl<T: Element + AtomicNumber, const D: usize> Buffer<T, D> {
    /// Lets kernels combine values into the present elements, as a deposit or an assembly does.
    ///
    /// That is faster than atomics on [`cells`](Self::cells) where many values meet, because some
    /// are combined with each other first. So `operator` must be associative and commute. Integer
    /// sums wrap, and floats may round differently each run.
    ///
    /// ```
    /// use sikl::prelude::*;
    ///
    /// #[kernel]
    /// fn main() -> sikl::Result<()> {
    ///     let (q, mut grid) = (Queue::new()?, Buffer::filled(3, 1.0f32)?);
    ///     let (cell, weight) = (Buffer::from(vec![2u32, 0, 2]), Buffer::from(vec![0.5f32; 3]));
    ///     let charge = grid.scatter(sikl::op::Sum);
    ///     q.parallel_for(3, |i| charge.combine(cell[i], weight[i]))?;
    ///     assert_eq!(grid.to_vec()?, [1.5, 1.0, 2.0]);
    ///     Ok(())
    /// }
    /// ```
    pub fn scatter<Op: Operator<T>>(&mut self, operator: Op) -> Scatter<'_, T, Op, D> {
        Scatter { cells: self.cells(), operator }
    }
}

impl<T: Element, Op, const D: usize> Scatter<'_, T, Op, D> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// The extent of each dimension.
    pub fn shape(&self) -> [usize; D] {
        self.cells.shape()
    }
}

impl<T: Element, Op, const D: usize> fmt::Debug for Scatter<'_, T, Op, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scatter").field("shape", &self.shape()).finish_non_exhaustive()
    }
}

// SAFETY: it takes the one pointer of its cells.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element + AtomicNumber, Op: Operator<T>, const D: usize> ReadCapture
    for Scatter<'_, T, Op, D>
{
    type Arg<const OWN: bool> = ScatteringArg<T, Op, D>;

    #[inline]
    fn capture<'borrow, const OWN: bool>(
        &'borrow self,
        uses: &mut Uses<'borrow>,
    ) -> Self::Arg<OWN> {
        // SAFETY: a command gets a buffer's elements with no gaps.
        unsafe { ScatteringArg::new(self.cells.capture::<false>(uses), self.len(), self.operator) }
    }
}
