//! The copies that bring a step into its stage, as plain numbers, so that a product can start them.
//!
//! Releasing a stage and filling it again takes about as long as a small tile's product. A warp
//! therefore leaves that until its next `wgmma`s are under way.

use core::cell::Cell;

use super::Group;
use super::engine::{Slot, is_elected};
use super::group::PEERS;

/// The most strips that one stream has.
const MOST_STRIPS: usize = 3;

/// The copies of one strip's tile, which is cut into panels.
#[derive(Clone, Copy)]
pub(in crate::tile) struct Copies {
    pub(super) map: *const u8,
    pub(super) to: u32,
    /// The first element, whose column comes first.
    pub(super) at: [u32; 4],
    pub(super) panels: u32,
    pub(super) panel_bytes: u32,
    pub(super) panel_columns: u32,
}

impl Copies {
    pub(super) const NONE: [Option<Copies>; MOST_STRIPS] = [None; MOST_STRIPS];
}

/// What starts one phase of a slot.
#[derive(Clone, Copy)]
pub(super) struct Fill {
    pub(super) slot: Slot,
    pub(super) phase: u32,
    pub(super) bytes: u32,
    pub(super) strips: [Option<Copies>; MOST_STRIPS],
}

impl Fill {
    /// # Safety
    /// The strips have that step, and no thread uses the stage.
    #[inline(always)]
    pub(super) unsafe fn start(&self) {
        self.slot.expect(self.bytes, self.phase);
        each!(strip < MOST_STRIPS, {
            if let Some(Copies { map, mut to, mut at, panels, panel_bytes, panel_columns }) =
                self.strips[strip]
            {
                for _ in 0..panels {
                    // SAFETY: the stage has room for each panel, and the caller vouches for the rest.
                    unsafe { self.slot.copy(to, map, at) };
                    (to, at[0]) = (to.wrapping_add(panel_bytes), at[0].wrapping_add(panel_columns));
                }
            }
        });
    }
}

/// The stage that a warp is done with and has not yet released.
pub(super) struct Debt {
    fill: Cell<Option<Fill>>,
    is_due: Cell<bool>,
    /// Whether the current step of a stream has had `wgmma`s.
    pub(super) has_overlap: Cell<bool>,
}

impl Debt {
    #[inline(always)]
    pub(super) fn none() -> Debt {
        Debt { fill: Cell::new(None), is_due: Cell::new(false), has_overlap: Cell::new(false) }
    }

    #[inline(always)]
    pub(super) fn forget(&self) {
        self.is_due.set(false);
    }
}

impl Group {
    /// # Safety
    /// Nothing is owed. If `is_due`, the warp is done with the stage, and the strips have the step.
    #[inline(always)]
    pub(super) unsafe fn owe(&self, fill: Fill, is_due: bool) {
        self.debt.fill.set(Some(fill));
        self.debt.is_due.set(is_due);
    }

    /// The last warp to release a stage fills it again, so no warp ever waits for another.
    #[inline(always)]
    pub(super) fn repay(&self) {
        if self.debt.is_due.replace(false)
            && let Some(fill) = self.debt.fill.get()
        {
            if is_elected() && fill.slot.release(self.threads / 32) {
                // SAFETY: every warp has released the stage.
                unsafe { fill.start() };
            }
            PEERS.sub_barrier();
        }
    }
}
