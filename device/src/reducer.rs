//! A reduction as a kernel sees it.
//!
//! Each thread keeps a running total over the work-items that it runs. The launch is cut into parts
//! by its size alone, and the parts' totals are combined in a fixed order, so a result has the same
//! bits on each run. The target's `Phase` does the combining.

use core::alloc::Layout;
use core::cell::Cell;
use core::fmt;

use crate::Element;
use crate::abi::{Arg, Cursor, Open, Phase, Pointers, Suits, ValueArg};
use crate::op::Operator;

/// The most parts that a reduction's own memory has room for. With work-groups, each is a part.
pub const MOST_PARTS: usize = 4096;

/// A progress word counts started parts in its upper half and finished ones in its lower. A part
/// that panics leaves the two apart for good, so no later launch takes stale parts as whole.
pub(crate) const STARTED: u64 = 1 << 32;

/// `reduction.reducer()` as a kernel sees it.
#[derive(Clone, Copy)]
pub struct ReducerView<'item, T, Op> {
    total: &'item Cell<T>,
    operator: &'item Op,
}

impl<T: Copy, Op: Operator<T>> ReducerView<'_, T, Op> {
    /// Adds `value` to the reduction. A work-item may call this any number of times.
    #[inline(always)]
    pub fn combine(&self, value: T) {
        self.total.set(self.operator.apply(self.total.get(), value));
    }
}

impl<T, Op> fmt::Debug for ReducerView<'_, T, Op> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReducerView").finish_non_exhaustive()
    }
}

impl<T, Op> Open for ReducerView<'_, T, Op> {
    type Output = Self;

    #[inline(always)]
    fn open(self) -> Self {
        self
    }
}

/// A thread's share of one reduction, and the memory in which the shares meet.
pub struct Running<'a, T, Op> {
    pub(crate) total: &'a mut T,
    pub(crate) identity: T,
    pub(crate) operator: &'a Op,
    keeps_old: bool,
    result: *mut T,
    /// A value for each part.
    pub(crate) parts: *mut T,
    /// Words that are zero between launches.
    pub(crate) progress: *mut u64,
}

impl<T: Copy, Op: Operator<T>> Running<'_, T, Op> {
    /// The totals of the parts `from..to`, combined in order.
    ///
    /// # Safety
    /// The caller sees those parts' totals, and nothing writes them.
    #[inline(always)]
    pub(crate) unsafe fn total_of_parts(&self, mut from: usize, to: usize) -> T {
        let mut total = self.identity;
        while from < to {
            // SAFETY: passed on from the caller.
            total = self.operator.apply(total, unsafe { self.parts.add(from).read() });
            from += 1;
        }
        total
    }

    /// Gives the result a value, which it keeps if the launch fails. One that is replaced may have none yet.
    ///
    /// # Safety
    /// One thread of the launch calls this, before any of its work-items and so before `set_result`.
    #[inline(always)]
    pub(crate) unsafe fn clear_result(&self) {
        if !self.keeps_old {
            // SAFETY: there is room for a `T`, which no other thread reaches yet.
            unsafe { self.result.write(self.identity) };
        }
    }

    /// # Safety
    /// No other thread of the launch calls this.
    #[inline(always)]
    pub(crate) unsafe fn set_result(&self, total: T) {
        // SAFETY: nothing else reaches the result now, and one that is kept is a `T`.
        unsafe {
            let old = self.keeps_old.then(|| self.result.read());
            self.result.write(old.map_or(total, |old| self.operator.apply(old, total)));
        }
    }
}

/// The capture behind a [`ReducerView`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ReduceArg<Identity, Op> {
    identity: Identity,
    operator: Op,
    keeps_old: bool,
}

/// A reduction's capture. It takes the result, a value for each part, and a `u64` for each node of a
/// [tree](crate::abi::count_nodes) over the parts. Those are zero at first, and nothing else changes them.
pub type ReductionArg<T, Op> = ReduceArg<ValueArg<T>, ValueArg<Op>>;

impl<T, Op> ReductionArg<T, Op> {
    /// Describes a reduction that starts from the old result if it `keeps_old`.
    #[inline]
    pub fn new(identity: T, operator: Op, keeps_old: bool) -> Self {
        let (identity, operator) = (ValueArg(identity), ValueArg(operator));
        ReduceArg { identity, operator, keeps_old }
    }
}

impl<K: crate::abi::ByItems, T, Op> Suits<K> for ReductionArg<T, Op> {}

// SAFETY: the body reaches only its thread's total.
unsafe impl<T: Element, Op: Operator<T>> Arg for ReductionArg<T, Op> {
    type Bound<'item> = ReducerView<'item, T, Op>;
    type State = T;
    const LAYOUT: u64 = <(ValueArg<T>, ValueArg<Op>)>::LAYOUT;
    const POINTERS: &'static Pointers = &Pointers::Reduction(Layout::new::<T>());
    const REDUCES: bool = true;
    const KEEPS_ORDER: bool = !Op::COMMUTES;

    #[inline(always)]
    unsafe fn begin<const D: usize>(&self, cursor: &mut Cursor<'_, D>) -> T {
        // SAFETY: the table has this capture's entries.
        unsafe { memories::<T, D>(cursor) };
        self.identity.0
    }

    #[inline(always)]
    unsafe fn resume<const D: usize>(&self, _: &mut T, cursor: &mut Cursor<'_, D>) {
        // SAFETY: the table has this capture's entries.
        unsafe { memories::<T, D>(cursor) };
    }

    #[inline(always)]
    unsafe fn bind<'item, const D: usize>(
        &'item self,
        total: &'item mut T,
        cursor: &mut Cursor<'_, D>,
    ) -> Self::Bound<'item> {
        // SAFETY: the table has this capture's entries.
        unsafe { memories::<T, D>(cursor) };
        ReducerView { total: Cell::from_mut(total), operator: &self.operator.0 }
    }

    #[inline(always)]
    unsafe fn end<const D: usize>(&self, _: &mut T, cursor: &mut Cursor<'_, D>) {
        // SAFETY: the table has this capture's entries.
        unsafe { memories::<T, D>(cursor) };
    }

    #[inline(always)]
    unsafe fn reduce<const D: usize>(
        &self,
        total: &mut T,
        cursor: &mut Cursor<'_, D>,
        phase: impl Phase,
    ) {
        let (identity, operator, keeps_old) = (self.identity.0, &self.operator.0, self.keeps_old);
        // SAFETY: the table has this capture's entries, and the caller vouches for the phase.
        unsafe {
            let (result, parts, progress) = memories(cursor);
            phase.run(Running { total, identity, operator, keeps_old, result, parts, progress });
        }
    }
}

/// # Safety
/// The cursor is at a reduction's three entries.
#[inline(always)]
unsafe fn memories<T, const D: usize>(cursor: &mut Cursor<'_, D>) -> (*mut T, *mut T, *mut u64) {
    // SAFETY: passed on from the caller.
    unsafe { (cursor.next_memory(), cursor.next_memory(), cursor.next_memory()) }
}
