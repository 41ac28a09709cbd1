//! Where a panicking GPU thread leaves its message.

use std::alloc::Layout;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use sikl_device::__private::{FaultRecord, FaultSlot, GridState};

use super::{Allocation, AllocationKind, Gpu, Stream};
use crate::Result;
use crate::error::error;

/// Gates in device memory, each leading to its own record in pinned memory.
pub(crate) struct FaultSlots {
    gates: Allocation,
    /// `len` records, and then their flags.
    records: Allocation,
    len: usize,
}

impl FaultSlots {
    /// At least `len` slots with no failure in them.
    pub(crate) fn take(gpu: &'static Gpu, len: usize) -> Result<Self> {
        let len = len.next_power_of_two();
        let mut spares = gpu.spare_slots.lock();
        if let Some(index) = spares.iter().position(|spare| spare.len == len) {
            return Ok(spares.swap_remove(index));
        }
        drop(spares);

        let layout = Layout::array::<(FaultRecord, u32)>(len)
            .map_err(|_| error!(OutOfMemory, "{len} kernels are too many to watch"))?;
        let records = Allocation::new(gpu, AllocationKind::Pinned, layout)?;
        // SAFETY: the allocation is host memory of that size.
        unsafe { (records.address() as *mut u8).write_bytes(0, layout.size()) };
        let gates: Vec<_> = (0..len).map(|index| open_gate(&records, len, index)).collect();
        // SAFETY: the layout is the vector's.
        let gates = unsafe {
            Allocation::with_copy_of(gpu, gates.as_ptr().cast(), Layout::for_value(&*gates))
        }?;
        Ok(FaultSlots { gates, records, len })
    }

    /// Keeps the slots for another stream, since freeing them would wait for the whole GPU.
    pub(crate) fn give_back(self) {
        self.gates.gpu.spare_slots.lock().push(self);
    }

    /// Whether the slot of any of these launches has a failure.
    #[inline]
    pub(crate) fn has_failure(&self, numbers: Range<u64>) -> bool {
        let first = open_gate(&self.records, self.len, 0).is_written as *const AtomicU32;
        // SAFETY: the flags are live and aligned, and follow each other.
        let flags = unsafe { std::slice::from_raw_parts(first, self.len) };
        let (start, count) = (self.slot(numbers.start).index, numbers.count());
        let (wrapped, rest) = (count.saturating_sub(self.len - start), count.min(self.len - start));
        let any =
            |flags: &[AtomicU32]| flags.iter().fold(0, |any, it| any | it.load(Ordering::Relaxed));
        any(&flags[start..start + rest]) | any(&flags[..wrapped.min(start)]) != 0
    }

    /// The slot of launch `number`. Numbers that are `len` apart share one.
    #[inline]
    pub(crate) fn slot(&self, number: u64) -> Slot<'_> {
        Slot { slots: self, index: number as usize & (self.len - 1) }
    }
}

#[inline]
fn open_gate(records: &Allocation, len: usize, index: usize) -> FaultSlot {
    let record = |index| records.address() + (index * size_of::<FaultRecord>()) as u64;
    let is_written = record(len) + (index * size_of::<u32>()) as u64;
    FaultSlot { claimed: 0, record: record(index), is_written, grid: GridState::default() }
}

#[derive(Clone, Copy)]
pub(crate) struct Slot<'slots> {
    slots: &'slots FaultSlots,
    index: usize,
}

impl Slot<'_> {
    pub(super) fn address(self) -> u64 {
        self.slots.gates.address() + (self.index * size_of::<FaultSlot>()) as u64
    }

    /// Readies the slot's barrier for the next launch on `stream`, whatever the last one left.
    ///
    /// # Safety
    /// The slot is that launch's.
    pub(super) unsafe fn reset_grid_barrier(self, stream: &Stream) -> Result<()> {
        let state = self.address() + offset_of!(FaultSlot, grid) as u64;
        // SAFETY: the state is in the gate, which the stream's order keeps other launches from.
        unsafe { stream.set(state, size_of::<GridState>(), &[0; 4]) }
    }

    /// Whether a kernel has left a failure here. It may still be running.
    #[inline]
    pub(crate) fn has_failure(self) -> bool {
        self.flag().load(Ordering::Acquire) != 0
    }

    #[inline]
    fn flag(&self) -> &AtomicU32 {
        let gate = open_gate(&self.slots.records, self.slots.len, self.index);
        // SAFETY: the flag is live and aligned.
        unsafe { AtomicU32::from_ptr(gate.is_written as *mut u32) }
    }

    /// Reads the failure, if there is one, and makes the slot ready for another launch.
    ///
    /// # Safety
    /// No other thread takes from this slot meanwhile.
    #[inline]
    pub(super) unsafe fn take<R>(self, read: impl FnOnce(&FaultRecord) -> R) -> Option<R> {
        if !self.has_failure() {
            return None;
        }
        let gate = open_gate(&self.slots.records, self.slots.len, self.index);
        // SAFETY: the record is live, and the closed gate keeps the GPU out until it is reopened below.
        let failure = read(unsafe { &*(gate.record as *const FaultRecord) });
        self.flag().store(0, Ordering::Release);
        // If this fails the context is lost, and the slot will never serve again.
        // SAFETY: the gate starts with its `claimed` word.
        let _ = Stream::run_now(self.slots.gates.gpu, |stream| unsafe {
            stream.set(self.address(), size_of::<u64>(), &[0])
        });
        Some(failure)
    }
}
