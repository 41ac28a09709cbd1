//! A CPU thread's write-back table, and what the runtime asks of a scatter on the host.

use core::cell::Cell as Private;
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

/// The table is no use to a value that meets no other there, and whose cell would be in the cache
/// anyway. After this many such values in a row, the next ones go round it.
const MOST_IN_VAIN: u32 = 64;
const VALUES_TO_PASS: u32 = 4096;
/// A buffer of this size stays near the core.
const CACHED_BYTES: usize = 1 << 20;
const LINE_BYTES: usize = 64;

/// The values that one thread holds back for one scatter. Each cell has one slot that it may take.
#[derive(Debug)]
pub struct Table {
    slots: [Private<Slot>; SLOTS],
    is_cached: Private<bool>,
    /// The address of the last cell that took a slot, and the step that led to it.
    last: Private<(usize, usize)>,
    in_vain: Private<u32>,
    to_pass: Private<u32>,
}

impl Default for Table {
    #[inline]
    fn default() -> Self {
        let slots = [const { Private::new(EMPTY) }; SLOTS];
        let (is_cached, last, in_vain, to_pass) = Default::default();
        Table { slots, is_cached, last, in_vain, to_pass }
    }
}

impl Table {
    /// With the upper bits mixed in, a column of a grid does not share one slot.
    #[inline(always)]
    fn slot_of<T>(&self, cell: &Cell<T>) -> &Private<Slot> {
        let number = cell.as_ptr().addr() / size_of::<T>();
        &self.slots[(number ^ (number / SLOTS) ^ (number / SLOTS / SLOTS)) % SLOTS]
    }

    /// Gives `cell` its slot, and writes back what was there.
    ///
    /// # Safety
    /// The table's cells are live ones of `T`.
    #[inline(always)]
    unsafe fn admit<T: AtomicNumber>(&self, cell: &Cell<T>, value: T, op: &impl Operator<T>) {
        let (slot, cell) = (self.slot_of(cell), cell.as_ptr().cast_const().cast::<()>());
        // An atomic stops the core until its line arrives, so that is fetched while the value waits.
        prefetch(cell);
        let (last, last_step) = self.last.get();
        let step = cell.addr().abs_diff(last);
        self.last.set((cell.addr(), step));
        // The processor fetches ahead of regular steps by itself.
        let is_in_vain = self.is_cached.get() || step.abs_diff(last_step) <= LINE_BYTES;
        self.in_vain.set(if is_in_vain { self.in_vain.get() + 1 } else { 0 });
        if self.in_vain.get() == MOST_IN_VAIN {
            self.in_vain.set(0);
            self.to_pass.set(VALUES_TO_PASS);
        }
        // SAFETY: passed on from the caller.
        unsafe { slot.replace(Slot { cell, value: T::__to_word(value) }).write_back(op) }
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
        match self.0 {
            Some(table) if table.to_pass.get() == 0 => hold(table, cell, value, op),
            passed => {
                passed.inspect(|table| table.to_pass.set(table.to_pass.get() - 1));
                deposit(cell, value, op);
            }
        }
    }
}

#[inline(always)]
fn hold<T: AtomicNumber>(table: &Table, cell: &Cell<T>, value: T, op: &impl Operator<T>) {
    let slot = table.slot_of(cell);
    let held = slot.get();
    if held.cell.addr() == cell.as_ptr().addr() {
        let value = T::__to_word(join(op, T::__from_word(held.value), value));
        table.in_vain.set(0);
        return slot.set(Slot { value, ..held });
    }
    // SAFETY: a table serves only one scatter, whose cells live as long as the launch.
    unsafe { table.admit(cell, value, op) }
}

/// Starts to fetch the cache line of an address, which need not be valid.
#[inline(always)]
pub fn prefetch(_address: *const ()) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has the instruction, and it takes any address.
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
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
        table.is_cached.set(self.len * size_of::<T>() <= CACHED_BYTES);
        self.loan.table = core::ptr::from_ref(table).expose_provenance();
    }

    unsafe fn write_back(&self) {
        // SAFETY: `lend_table` had the promise for the table, and the caller vouches for the cells.
        unsafe {
            let table = with_exposed_provenance::<Table>(self.loan.table).as_ref();
            for slot in table.iter().flat_map(|table| &table.slots) {
                slot.replace(EMPTY).write_back(&self.operator.0);
            }
        }
    }
}
