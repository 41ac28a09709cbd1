//! Panics and printing on the GPU.
//!
//! The `sikl_report_*` functions are the only ones here that stay out of line. Only the one for
//! formatted messages brings `core::fmt` into a kernel.

use core::fmt::{self, Write};
use core::panic::{Location, PanicInfo};

use super::fault::{Text, kind};
use super::geometry::Thread;
use super::{FaultRecord, FaultSlot, IndexFault};
use crate::MemoryScope::Device;
use crate::target::{Bits, abandon_grid};

unsafe extern "C" {
    // Two variables of the thread, which the link step keeps in registers.
    #[link_name = "sikl_set_slot"]
    pub(super) safe fn set_slot(address: u64);
    #[link_name = "sikl_set_lane"]
    pub(super) safe fn set_lane(lane: u32);
    /// Sets the lane to `SweepPlan::NO_ITEM`.
    #[link_name = "sikl_leave_items"]
    pub(super) safe fn leave_items();
    safe fn sikl_get_slot() -> u64;
    safe fn sikl_get_lane() -> u32;

    safe fn sikl_read_thread(registers: &mut Thread);
    safe fn sikl_stack_is_full() -> u32;
    safe fn sikl_exit() -> !;
    /// Not zero if another thread does the same for the same tile, and speaks for this one.
    safe fn sikl_is_echo() -> u32;
    fn vprintf(format: *const u8, arguments: *const *const u8) -> i32;
}

/// Claims the launch's record and fills in who failed and where, or exits if another thread has.
#[inline(always)]
fn claim(slot: u64, lane: u32, location: &Location<'_>) -> &'static mut FaultRecord {
    let slot = slot as *mut FaultSlot;
    // SAFETY: the runtime keeps the slot and its record for as long as the launch runs, and only
    // the thread that wins the swap touches the record.
    let record = unsafe {
        abandon_grid(slot);
        let claimed = &raw mut (*slot).claimed;
        if u64::atomic_load(claimed, Device) != 0 || <u64 as Bits>::swap(claimed, 1, Device) != 0 {
            sikl_exit();
        }
        &mut *((*slot).record as *mut FaultRecord)
    };
    let mut at = Thread { thread: [0; 3], block: [0; 3], block_dim: [0; 3], grid_dim: [0; 3] };
    sikl_read_thread(&mut at);
    (record.block, record.thread, record.lane) = (at.block, at.thread, lane);
    (record.line, record.kind) = (location.line(), kind::TEXT);
    (record.file.len, record.message.len) = (0, 0);
    record.file.push(location.file());
    // Marked before the message is formatted, which may panic again. The host looks only after the launch.
    // SAFETY: the flag lives as long as the record, and is this thread's too.
    unsafe { *((*slot).is_written as *mut u32) = 1 };
    record
}

impl<const N: usize> Text<N> {
    #[inline(always)]
    fn push(&mut self, text: &str) {
        let mut len = self.len as usize;
        for &byte in text.as_bytes() {
            let Some(place) = self.bytes.get_mut(len) else { break };
            // SAFETY: `place` is a reference. Volatile keeps this cold loop small.
            unsafe { core::ptr::write_volatile(place, byte) };
            len += 1;
        }
        self.len = len as u32;
    }
}

impl<const N: usize> Write for Text<N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        Ok(())
    }
}

#[cold]
#[unsafe(no_mangle)]
fn sikl_report_index(slot: u64, lane: u32, at: &Location<'_>, kind: u32, a: usize, b: usize) -> ! {
    let record = claim(slot, lane, at);
    (record.kind, record.values) = (kind, [a, b]);
    sikl_exit()
}

#[cold]
#[unsafe(no_mangle)]
fn sikl_report_text(slot: u64, lane: u32, at: &Location<'_>, text: &str) -> ! {
    claim(slot, lane, at).message.push(text);
    sikl_exit()
}

#[cold]
#[unsafe(no_mangle)]
fn sikl_report_formatted(slot: u64, lane: u32, at: &Location<'_>, info: &PanicInfo<'_>) -> ! {
    // A `Display` impl that fails leaves what it wrote so far.
    let _ = write!(claim(slot, lane, at).message, "{}", info.message());
    sikl_exit()
}

#[inline(always)]
pub(crate) fn index_fault(fault: IndexFault, at: &Location<'_>) -> ! {
    let (kind, first, len) = match fault {
        IndexFault::Bounds { dimension: None, index, len } => (kind::BOUNDS, index, len),
        IndexFault::Bounds { dimension: Some(d), index, len } => {
            (kind::DIMENSION + d as u32, index, len)
        }
        IndexFault::Flatten { items, len } => (kind::FLATTEN, items, len),
    };
    sikl_report_index(sikl_get_slot(), sikl_get_lane(), at, kind, first, len)
}

/// The link step puts this in the place of `core`'s function of that name, which formats.
#[unsafe(no_mangle)]
fn sikl_panic_bounds_check(index: usize, len: usize, at: &Location<'_>) -> ! {
    index_fault(IndexFault::Bounds { dimension: None, index, len }, at)
}

/// As [`sikl_panic_bounds_check`].
#[unsafe(no_mangle)]
fn sikl_slice_index_fail(start: usize, end: usize, len: usize, at: &Location<'_>) -> ! {
    let (kind, first, second) = if start > len {
        (kind::RANGE_START, start, len)
    } else if start > end {
        (kind::RANGE_ORDER, start, end)
    } else {
        (kind::RANGE_END, end, len)
    };
    sikl_report_index(sikl_get_slot(), sikl_get_lane(), at, kind, first, second)
}

/// As [`sikl_panic_bounds_check`].
#[unsafe(no_mangle)]
fn sikl_expect_failed(text: &str, at: &Location<'_>) -> ! {
    sikl_report_text(sikl_get_slot(), sikl_get_lane(), at, text)
}

/// The link step calls this where `clamp` would format its bounds, which for floats takes more code
/// than most kernels have.
#[unsafe(no_mangle)]
fn sikl_clamp_failed(_: fmt::Arguments<'_>, at: &Location<'_>) -> ! {
    sikl_expect_failed("min > max, or either was NaN", at)
}

/// The link step calls this first in each function that may recurse.
#[unsafe(no_mangle)]
fn sikl_soft_check_stack(at: &Location<'_>) {
    if sikl_stack_is_full() != 0 {
        let advice = "the recursion is too deep for a GPU thread's stack: bound its depth, or \
                      write it as a loop";
        sikl_expect_failed(advice, at);
    }
}

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    let at = info.location().unwrap_or(Location::caller());
    match info.message().as_str() {
        Some(text) => sikl_expect_failed(text, at),
        None => sikl_report_formatted(sikl_get_slot(), sikl_get_lane(), at, info),
    }
}

/// Gathers text, so that a line of usual length reaches the host in one piece.
struct Line {
    is_echo: bool,
    len: usize,
    bytes: [u8; 256],
}

impl Line {
    fn flush(&mut self) {
        self.bytes[self.len % 256] = 0;
        if !self.is_echo {
            // SAFETY: both strings end in a zero, and the format takes the one argument given.
            unsafe { vprintf(c"%s".as_ptr().cast(), &self.bytes.as_ptr()) };
        }
        self.len = 0;
    }
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // A zero would end the C string early.
        for byte in text.bytes().filter(|&byte| byte != 0) {
            if self.len == self.bytes.len() - 1 {
                self.flush();
            }
            self.bytes[self.len % 256] = byte;
            self.len += 1;
        }
        Ok(())
    }
}

/// What the GPU's `print!` calls.
#[unsafe(no_mangle)]
fn sikl_print(text: fmt::Arguments<'_>) {
    sikl_report_print(text, sikl_is_echo() != 0);
}

/// An echo formats too, since that runs the user's code, which all of a tile's threads must.
#[unsafe(no_mangle)]
fn sikl_report_print(text: fmt::Arguments<'_>, is_echo: bool) {
    let mut line = Line { is_echo, len: 0, bytes: [0; 256] };
    // As above.
    let _ = line.write_fmt(text);
    line.flush();
}
