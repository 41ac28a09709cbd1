//! Reductions that are part of a launch.

use std::fmt;
use std::ops::{Add, Deref};

use sikl_device::__private::{MOST_PARTS, ReadArg, ReductionArg, count_nodes};

use crate::buffer::layout_of;
use crate::lowering::ReadCapture;
use crate::memory::{Region, Storage};
use crate::op::{Operator, Sum};
use crate::schedule::{Access, Uses};
use crate::{Buffer, Element, Result};

/// One value that the work-items of a launch combine.
///
/// The result stays on the device. A reduction is a [`Buffer`] of one element to read, so the next
/// kernel can use `total[0]` with no trip to the host. Values are combined in the order of their
/// work-items' linear ids unless the operator [commutes](Operator::COMMUTES), and either way the
/// same launch on the same device gives the same bits each time.
///
/// Once a launch that combines into it has failed, so does every later use.
///
/// ```
/// use sikl::prelude::*;
///
/// #[kernel]
/// fn main() -> sikl::Result<()> {
///     let q = Queue::new()?;
///     let mut x = Buffer::from(vec![1.0f32, 3.0]);
///     let mut total = Reduction::<f32>::sum()?;
///     let sum = total.reducer();
///     q.parallel_for(x.len(), |i| sum.combine(x[i]))?;
///     q.parallel_for(x.len(), |i| x[i] /= total[0])?;
///     assert_eq!((total.get()?, x.to_vec()?), (4.0, vec![0.25, 0.75]));
///     Ok(())
/// }
/// ```
pub struct Reduction<T, Op = Sum> {
    identity: T,
    operator: Op,
    result: Buffer<T>,
    /// A launch writes each part before it reads it.
    parts: Region,
    progress: Buffer<u64>,
}

impl<T: Element + Default + Add<Output = T>> Reduction<T> {
    /// A sum whose zero is `T::default()`.
    pub fn sum() -> Result<Self> {
        Reduction::new(T::default(), Sum)
    }
}

impl<T: Element, Op: Operator<T>> Reduction<T, Op> {
    /// A reduction by `operator`, for which `identity` changes no value. That is also its result
    /// before the first launch, and after an empty one.
    pub fn new(identity: T, operator: Op) -> Result<Self> {
        Ok(Reduction {
            identity,
            operator,
            result: Buffer::filled(1, identity)?,
            parts: Storage::unwritten(layout_of::<T, 1>([MOST_PARTS])?).into_region(),
            progress: Buffer::filled(count_nodes(MOST_PARTS), 0)?,
        })
    }

    /// What a kernel captures in order to replace the result.
    pub fn reducer(&mut self) -> Reducer<'_, T, Op> {
        Reducer { reduction: self, keeps_old: false }
    }

    /// As [`reducer`](Self::reducer), but each launch combines its values with the result so far.
    pub fn accumulator(&mut self) -> Reducer<'_, T, Op> {
        Reducer { reduction: self, keeps_old: true }
    }

    /// Waits for the launches that combine into this, and returns the result.
    pub fn get(&self) -> Result<T> {
        Ok(self.result.to_vec()?[0])
    }
}

impl<T, Op> Deref for Reduction<T, Op> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.result
    }
}

impl<T, Op> fmt::Debug for Reduction<T, Op> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reduction").field("result", &self.result).finish_non_exhaustive()
    }
}

// SAFETY: it is the result's capture.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element, Op> ReadCapture for Reduction<T, Op> {
    type Arg<const OWN: bool> = ReadArg<T, 1, OWN>;

    #[inline]
    fn capture<'borrow, const OWN: bool>(
        &'borrow self,
        uses: &mut Uses<'borrow>,
    ) -> Self::Arg<OWN> {
        self.result.capture(uses)
    }
}

/// A [`Reduction`] that kernels may combine into. They see it as a
/// [`ReducerView`](crate::ReducerView).
#[derive(Debug)]
pub struct Reducer<'reduction, T, Op = Sum> {
    reduction: &'reduction Reduction<T, Op>,
    keeps_old: bool,
}

// SAFETY: these are the three memories that the capture describes, and nothing else writes the
// last two. Two captures of one reducer overlap, which the launch refuses.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element, Op: Operator<T>> ReadCapture for Reducer<'_, T, Op> {
    type Arg<const OWN: bool> = ReductionArg<T, Op>;

    #[inline]
    fn capture<'borrow, const OWN: bool>(
        &'borrow self,
        uses: &mut Uses<'borrow>,
    ) -> Self::Arg<OWN> {
        let Reduction { identity, operator, result, parts, progress } = self.reduction;
        // That spares a new result its fill. A launch gives it a value before any work-item runs.
        uses.push(&result.region, if self.keeps_old { Access::Write } else { Access::Overwrite });
        for region in [parts, &progress.region] {
            uses.push(region, Access::Write);
        }
        ReductionArg::new(*identity, *operator, self.keeps_old)
    }
}
