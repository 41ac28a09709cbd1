//! Tells the checking device what work-items do to cells.
//!
//! A cell is only its value, so it cannot say which device it is on, and each access asks whether
//! its thread is watched. The compiler knows that the answer does not change. So a function asks
//! once, and code that is inlined behind [`expect_unwatched`] does not ask at all.

extern crate std;

use core::cell::Cell;
use core::panic::Location;
use core::sync::atomic::Ordering;

use super::Touch;
use crate::MemoryScope;

/// An access to a cell.
#[derive(Clone, Copy, Debug)]
pub struct CellAccess {
    /// Where the cell starts.
    pub address: usize,
    /// Its size.
    pub bytes: usize,
    /// The size of the words in which it is accessed.
    pub word: usize,
    /// What the access does.
    pub touch: Touch,
    /// Its scope, if it is atomic.
    pub scope: Option<MemoryScope>,
    /// The user's call.
    pub at: &'static Location<'static>,
}

/// What is called, on the work-item's thread, after each access and each fence.
#[derive(Debug)]
pub struct Observer {
    /// Takes an access.
    pub access: fn(CellAccess),
    /// Takes a fence.
    pub fence: fn(Ordering, MemoryScope),
}

std::thread_local! {
    static OBSERVER: Cell<Option<&'static Observer>> = const { Cell::new(None) };
}

impl Observer {
    /// Watches this thread during `launch`.
    #[inline(never)]
    pub fn watch(&'static self, launch: &mut dyn FnMut()) {
        struct Restore(Option<&'static Observer>);
        impl Drop for Restore {
            fn drop(&mut self) {
                OBSERVER.set(self.0);
            }
        }

        let _restore = Restore(OBSERVER.replace(Some(self)));
        // No code of the launch may be inlined here, where the answer of `is_watched` changes.
        core::hint::black_box(launch)();
    }
}

/// Whether this thread runs a launch of the checking device.
///
/// After a load of Rust's own, the compiler would load again behind each atomic access.
#[inline(always)]
pub(crate) fn is_watched() -> bool {
    // `with` would lie in another unit of code, and be inlined too late for the loops to profit.
    let Ok(slot) = OBSERVER.try_with(Cell::as_ptr) else { return false };
    let observer: usize;
    // SAFETY: the slot is this thread's, and one word long. The options let the compiler treat it
    // as a constant, which it is from the start of a launch to its end: only `watch` writes it,
    // around a call that the compiler cannot see through, and restores it before it returns.
    // The answer only chooses between paths that are both safe.
    unsafe {
        core::cfg_select! {
            all(target_arch = "x86_64", target_pointer_width = "64") => {
                core::arch::asm!(
                    "mov {}, qword ptr [{}]", lateout(reg) observer, in(reg) slot.expose_provenance(),
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            all(target_arch = "aarch64", target_pointer_width = "64") => {
                core::arch::asm!(
                    "ldr {}, [{}]", lateout(reg) observer, in(reg) slot.expose_provenance(),
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            _ => { observer = usize::from((*slot).is_some()); }
        }
    }
    observer != 0
}

/// Frees the accesses to cells that follow, as far as they are inlined, from asking.
///
/// # Panics
/// If the thread is watched.
#[inline(always)]
pub(crate) fn expect_unwatched() {
    assert!(!is_watched(), "the checking device took a path that it cannot watch");
}

#[inline(always)]
#[track_caller]
pub(crate) fn touch<T>(cell: *mut T, touch: Touch, scope: Option<MemoryScope>) {
    if is_watched() {
        tell(cell.addr(), size_of::<T>(), align_of::<T>(), touch, scope);
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn tell(address: usize, bytes: usize, align: usize, touch: Touch, scope: Option<MemoryScope>) {
    if let Some(observer) = OBSERVER.get() {
        let (word, at) = (align.min(size_of::<u64>()), Location::caller());
        (observer.access)(CellAccess { address, bytes, word, touch, scope, at });
    }
}

#[inline]
pub(crate) fn fence(order: Ordering, scope: MemoryScope) {
    core::sync::atomic::fence(order);
    if let Some(observer) = OBSERVER.get() {
        (observer.fence)(order, scope);
    }
}

/// A fence of Sikl's own, which the kernel may not rely on.
#[inline]
pub(crate) fn unwatched_fence(order: Ordering, _: MemoryScope) {
    core::sync::atomic::fence(order);
}
