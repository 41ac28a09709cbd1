//! A buffer into which work-items combine values at any index.
//!
//! Atomics on one cell queue up. So each target first combines what it cheaply can: the CPU in a
//! table for each thread, and a GPU among the neighbouring lanes of a warp. For a sum on a small
//! grid, the runtime may also give a GPU's blocks copies of the grid, which it then adds up.

#[cfg(not(target_arch = "nvptx64"))]
mod cpu;
#[cfg(target_arch = "nvptx64")]
mod gpu;

use core::fmt;
use core::sync::atomic::Ordering::Relaxed;

#[cfg(not(target_arch = "nvptx64"))]
use cpu::Helper;
#[cfg(not(target_arch = "nvptx64"))]
pub use cpu::{Addends, Scattering, Table, VisitScatter, prefetch};
#[cfg(target_arch = "nvptx64")]
use gpu::Helper;

use crate::abi::{Arg, CellsArg, Cursor, Open, Pointers, Suits, Survey, ValueArg};
use crate::operator::{Native, Operator};
use crate::{AtomicNumber, Cell, CellView, Element, MemoryScope, ViewIndex};

/// `buffer.scatter(operator)` as a kernel sees it.
#[derive(Clone, Copy)]
pub struct ScatterView<'item, T, Op, const D: usize = 1> {
    cells: CellView<'item, T, D>,
    operator: &'item Op,
    helper: Helper<'item>,
}

impl<T: AtomicNumber, Op: Operator<T>, const D: usize> ScatterView<'_, T, Op, D> {
    /// Combines `value` into the element at `index`, by the end of the launch.
    ///
    /// # Panics
    /// If there is no such element.
    #[inline(always)]
    #[track_caller]
    pub fn combine(&self, index: impl ViewIndex<D>, value: T) {
        self.helper.combine(&self.cells[index], value, self.operator);
    }
}

impl<T, Op, const D: usize> ScatterView<'_, T, Op, D> {
    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// The extent of each dimension.
    #[inline(always)]
    pub fn shape(&self) -> [usize; D] {
        self.cells.shape()
    }
}

impl<T, Op, const D: usize> fmt::Debug for ScatterView<'_, T, Op, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScatterView").field("shape", &self.shape()).finish()
    }
}

impl<T, Op, const D: usize> Open for ScatterView<'_, T, Op, D> {
    type Output = Self;

    #[inline(always)]
    fn open(self) -> Self {
        self
    }
}

/// Two values for one cell, as one. A sum wraps, as it would in the cell.
#[inline(always)]
fn join<T: AtomicNumber, Op: Operator<T>>(operator: &Op, left: T, right: T) -> T {
    match Op::NATIVE {
        Native::Sum => T::__sum(left, right),
        _ => operator.apply(left, right),
    }
}

/// Combines `value` into `cell` atomically.
#[inline(always)]
#[track_caller]
fn deposit<T: AtomicNumber, Op: Operator<T>>(cell: &Cell<T>, value: T, operator: &Op) {
    if const { matches!(Op::NATIVE, Native::Sum) } {
        cell.fetch_add(value);
        return;
    }
    // Most values leave a minimum as it is, and reads of one cell do not queue up.
    let mut old = cell.atomic(Relaxed, MemoryScope::Device).load();
    loop {
        let new = operator.apply(old, value);
        if T::__to_word(new) == T::__to_word(old) {
            return;
        }
        let outcome = match Op::NATIVE {
            Native::Min if !T::__IS_FLOAT => Ok(cell.fetch_min(value)),
            Native::Max if !T::__IS_FLOAT => Ok(cell.fetch_max(value)),
            _ => cell.compare_exchange(old, new),
        };
        let Err(found) = outcome else { return };
        old = found;
    }
}

/// What the runtime has lent to a scatter. With all zero, it combines straight into its buffer.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Loan {
    /// On the CPU, the address of the thread's table.
    table: usize,
    /// On a GPU, one less than the number of copies, which is a power of two.
    last_copy: u32,
    /// The bytes from one copy to the next.
    stride: u32,
}

/// The capture behind a [`ScatterView`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ScatterArg<Cells, Op> {
    cells: Cells,
    len: usize,
    loan: Loan,
    operator: Op,
}

/// A scatter's capture, which takes its buffer's pointer.
pub type ScatteringArg<T, Op, const D: usize> = ScatterArg<CellsArg<T, D>, ValueArg<Op>>;

impl<T, Op, const D: usize> ScatteringArg<T, Op, D> {
    /// Describes a scatter into `cells`.
    ///
    /// # Safety
    /// They are `len` elements with no gaps.
    #[inline]
    pub unsafe fn new(cells: CellsArg<T, D>, len: usize, operator: Op) -> Self {
        let loan = Loan { table: 0, last_copy: 0, stride: 0 };
        ScatterArg { cells, len, loan, operator: ValueArg(operator) }
    }
}

impl<K: crate::abi::ByItems, Cells, Op> Suits<K> for ScatterArg<Cells, Op> {}

// SAFETY: the body reaches only cells, and whoever made a loan vouched for its memory.
unsafe impl<T: Element + AtomicNumber, Op: Operator<T>, const D: usize> Arg
    for ScatteringArg<T, Op, D>
{
    type Bound<'item> = ScatterView<'item, T, Op, D>;
    type State = <CellsArg<T, D> as Arg>::State;
    const LAYOUT: u64 = <(CellsArg<T, D>, ValueArg<Op>)>::LAYOUT;
    const POINTERS: &'static Pointers = &Pointers::Shared;
    const SCATTERS: bool = true;

    #[inline]
    fn survey<const R: usize>(&self, survey: &mut Survey<R>) {
        self.cells.survey(survey);
    }

    #[cfg(not(target_arch = "nvptx64"))]
    fn visit_scatters(&mut self, first: usize, visit: &mut VisitScatter<'_>) {
        visit(first, self);
    }

    #[inline(always)]
    unsafe fn begin<const R: usize>(&self, cursor: &mut Cursor<'_, R>) -> Self::State {
        // SAFETY: passed on from the caller.
        unsafe { self.cells.begin(cursor) }
    }

    #[inline(always)]
    unsafe fn bind<'item, const R: usize>(
        &'item self,
        state: &'item mut Self::State,
        cursor: &mut Cursor<'_, R>,
    ) -> Self::Bound<'item> {
        // SAFETY: passed on from the caller, and the loan is for this launch and this thread.
        unsafe {
            let mut cells = self.cells.bind(state, cursor);
            let helper = Helper::new::<T, Op>(self.loan, &mut cells.elements.data);
            ScatterView { cells, operator: &self.operator.0, helper }
        }
    }

    #[inline(always)]
    unsafe fn end<const R: usize>(&self, state: &mut Self::State, cursor: &mut Cursor<'_, R>) {
        // SAFETY: passed on from the caller.
        unsafe { self.cells.end(state, cursor) }
    }
}
