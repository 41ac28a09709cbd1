//! A CPU thread's write-back table, and what the runtime asks of a scatter on the host.

use core::ptr::{null, with_exposed_provenance};

use super::{Loan, ScatteringArg, deposit, join};
use crate::operator::{Native, Operator};
use crate::{AtomicNumber, Cell};

/// The table then takes half of a core's first cache.
const SLOTS: usize = 1024;

/// A value that is still to be combined into a cell, or into none if that is null.
#[derive(Clone, Copy, Debug)]
struct Slot {
    cell: *const (),
    value: u64,
}

const EMPTY: Slot = Slot { cell: null(), value: 0 };

/// The values that one thread holds back for one scatter. Each cell has one slot that it may take.
#[derive(Debug)]
pub struct Table([core::cell::Cell<Slot>; SLOTS]);

impl Default for Table {
    fn default() -> Self {
        Table([const { core::cell::Cell::new(EMPTY) }; SLOTS])
    }
}

impl Slot {
    /// # Safety
    /// The slot is empty, or its cell is a live one of `T`.
    #[inline(always)]
    unsafe fn write_back<T: AtomicNumber>(self, operator: &impl Operator<T>) {
        // SAFETY: passed on from the caller.
        if let Some(cell) = unsafe { self.cell.cast::<Cell<T>>().as_ref() } {
            deposit(cell, T::__from_word(self.value), operator);
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Helper<'item>(Option<&'item Table>);

impl Helper<'_> {
    /// # Safety
    /// The loan keeps the promise of [`Scattering::lend_table`].
    #[inline(always)]
    #[expect(clippy::extra_unused_type_parameters, reason = "the GPU's needs it")]
    pub(super) unsafe fn new<T, Op>(loan: Loan, _: &mut *mut T) -> Self {
        // SAFETY: the address is zero, or that of this thread's table.
        Helper(unsafe { with_exposed_provenance::<Table>(loan.table).as_ref() })
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn combine<T: AtomicNumber>(self, cell: &Cell<T>, value: T, op: &impl Operator<T>) {
        let Some(Table(slots)) = self.0 else { return deposit(cell, value, op) };
        let cell = cell.as_ptr().cast_const().cast::<()>();
        // With the upper bits mixed in, a column of a grid does not share one slot.
        let number = cell.addr() / size_of::<T>();
        let slot = &slots[(number ^ (number / SLOTS) ^ (number / SLOTS / SLOTS)) % SLOTS];
        let held = slot.get();
        if held.cell == cell {
            let value = T::__to_word(join(op, T::__from_word(held.value), value));
            return slot.set(Slot { cell, value });
        }
        slot.set(Slot { cell, value: T::__to_word(value) });
        prefetch(cell);
        // SAFETY: the table serves only this scatter, whose cells live as long as the launch.
        unsafe { held.write_back(op) }
    }
}

/// An atomic stops the core until its line arrives, so the line is fetched while the value waits.
#[inline(always)]
fn prefetch(_cell: *const ()) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has the instruction, and it takes any address.
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_cell.cast());
    }
}

/// The elements of a scatter that adds.
#[derive(Clone, Copy, Debug)]
pub struct Addends {
    /// How many there are.
    pub len: usize,
    /// The size of each.
    pub bytes: usize,
    /// Whether they are floats, and not integers that wrap.
    pub are_floats: bool,
}

/// Takes the place of a scatter's pointer, and the scatter.
pub type VisitScatter<'call> = dyn FnMut(usize, &mut dyn Scattering) + 'call;

/// A scatter's capture, with its types erased.
pub trait Scattering {
    /// Its elements, if its operator is the sum.
    fn addends(&self) -> Option<Addends>;

    /// Has a GPU's blocks add into `count` copies of the buffer, which are `stride` bytes apart.
    ///
    /// # Safety
    /// `count` is a power of two, and the launch's pointer leads to that many aligned copies.
    unsafe fn lend_copies(&mut self, count: u32, stride: u32);

    /// Has work-items hold values back in `table`.
    ///
    /// # Safety
    /// The table is empty, serves nothing else and outlives every use of this capture. Those are
    /// all on this thread, and in one run of one launch.
    unsafe fn lend_table(&mut self, table: &Table);

    /// Combines what the table holds into the buffer.
    ///
    /// # Safety
    /// The launch's memory is still valid.
    unsafe fn write_back(&self);
}

impl<T: AtomicNumber, Op: Operator<T>, const D: usize> Scattering for ScatteringArg<T, Op, D> {
    fn addends(&self) -> Option<Addends> {
        let addends = Addends { len: self.len, bytes: size_of::<T>(), are_floats: T::__IS_FLOAT };
        matches!(Op::NATIVE, Native::Sum).then_some(addends)
    }

    unsafe fn lend_copies(&mut self, count: u32, stride: u32) {
        (self.loan.last_copy, self.loan.stride) = (count - 1, stride);
    }

    unsafe fn lend_table(&mut self, table: &Table) {
        self.loan.table = core::ptr::from_ref(table).expose_provenance();
    }

    unsafe fn write_back(&self) {
        // SAFETY: `lend_table` had the promise for the table, and the caller vouches for the cells.
        unsafe {
            let table = with_exposed_provenance::<Table>(self.loan.table).as_ref();
            for slot in table.iter().flat_map(|table| &table.0) {
                slot.replace(EMPTY).write_back(&self.operator.0);
            }
        }
    }
}
