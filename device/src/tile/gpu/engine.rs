//! The copy engine of `sm_90` and later, and the slots that tell when its copies have landed.

use core::arch::asm;

use super::group::local_start;
use super::{has_copy_engine, local};
use crate::tile::MOST_TILE_STAGES;
use crate::tile::sizes::STAGED_ALIGN;

const SLOT_BYTES: u32 = 16;
const SLOTS: u32 = STAGED_ALIGN as u32 / SLOT_BYTES;
// The builder refuses a kernel with more open streams than this.
const _: () = assert!(SLOTS as usize / MOST_TILE_STAGES == 8);

/// The state of one stage of a stream: a barrier that its copies complete, a count of the warps that
/// are done with it, and 2 plus the phase of its last copies, or 0 if it has had none.
#[derive(Clone, Copy)]
pub(super) struct Slot(u32);

/// Comes first, in each of at least [`SLOTS`] threads.
#[inline(always)]
pub(super) fn clear_slots(thread: u32) {
    local::store(Slot::number(thread % SLOTS).count(), 0u64);
}

/// Whether this is the one lane that acts for its warp, all of which is here. The assembler knows that
/// there is only one, and spares each copy a loop over lanes.
#[inline(always)]
pub(super) fn is_elected() -> bool {
    let is_elected: u32;
    // SAFETY: this changes nothing.
    unsafe {
        asm!(
            "{{ .reg .pred elected; elect.sync _|elected, -1; selp.u32 {}, 1, 0, elected; }}",
            out(reg32) is_elected, options(nostack)
        );
    }
    is_elected != 0
}

/// Orders this thread's accesses to local memory before those of the copy engine and of `wgmma`.
#[inline(always)]
pub(super) fn fence() {
    if has_copy_engine() {
        // SAFETY: a fence changes no value.
        unsafe { asm!("fence.proxy.async.shared::cta;", options(nostack)) }
    }
}

impl Slot {
    #[inline(always)]
    pub(super) fn new(depth: u32, stage: u32) -> Slot {
        Slot::number(depth.wrapping_mul(MOST_TILE_STAGES as u32).wrapping_add(stage))
    }

    #[inline(always)]
    fn number(number: u32) -> Slot {
        Slot(local_start().wrapping_add(number.wrapping_mul(SLOT_BYTES)))
    }

    #[inline(always)]
    fn count(self) -> u32 {
        self.0.wrapping_add(8)
    }

    #[inline(always)]
    fn last_phase(self) -> u32 {
        self.0.wrapping_add(12)
    }

    /// One thread calls this, while no other uses the slot and no copy is under way to it.
    #[inline(always)]
    pub(super) fn restart(self) {
        // SAFETY: the slot starts with a barrier, which is valid if it has had copies.
        unsafe {
            if local::load::<u32>(self.last_phase()) != 0 {
                asm!("mbarrier.inval.shared::cta.b64 [{}];", in(reg32) self.0, options(nostack));
            }
            asm!("mbarrier.init.shared::cta.b64 [{}], 1;", in(reg32) self.0, options(nostack));
        }
        fence();
    }

    /// Starts `phase`, which ends when copies of `bytes` have landed.
    #[inline(always)]
    pub(super) fn expect(self, bytes: u32, phase: u32) {
        local::store(self.last_phase(), phase | 2);
        // SAFETY: the slot has been restarted, and its last phase is over.
        unsafe {
            asm!(
                "mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};",
                in(reg32) self.0, in(reg32) bytes, options(nostack)
            );
        }
    }

    /// Copies the panel that starts at the element `at`, whose column comes first.
    ///
    /// # Safety
    /// `map` is a tensor map among the kernel's parameters. `to` has room for its panel, no thread
    /// uses that, and the slot expects its bytes.
    #[inline(always)]
    pub(super) unsafe fn copy(self, to: u32, map: *const u8, at: [u32; 4]) {
        // SAFETY: passed on from the caller.
        unsafe {
            asm!(
                "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes \
                 [{}], [{}, {{{}, {}, {}, {}}}], [{}];",
                in(reg32) to, in(reg64) map,
                in(reg32) at[0], in(reg32) at[1], in(reg32) at[2], in(reg32) at[3],
                in(reg32) self.0, options(nostack)
            );
        }
    }

    #[inline(always)]
    fn has_landed(self, phase: u32) -> bool {
        let has_landed: u32;
        // SAFETY: the slot has been restarted.
        unsafe {
            asm!(
                "{{ .reg .pred over; mbarrier.try_wait.parity.shared::cta.b64 over, [{1}], {2}; \
                 selp.u32 {0}, 1, 0, over; }}",
                out(reg32) has_landed, in(reg32) self.0, in(reg32) phase, options(nostack)
            );
        }
        has_landed != 0
    }

    #[inline(always)]
    pub(super) fn wait(self, phase: u32) {
        while !self.has_landed(phase) {}
    }

    /// Counts one of `warps` as done with the stage. Returns whether it is the last. Its reads are over:
    /// each product waits for its `wgmma`s, or ends in a [`fence`].
    #[inline(always)]
    pub(super) fn release(self, warps: u32) -> bool {
        let earlier: u32;
        // SAFETY: the count is reached only atomically, and wraps to 0 with the last.
        unsafe {
            asm!(
                "atom.relaxed.cta.shared.inc.u32 {}, [{}], {};",
                out(reg32) earlier, in(reg32) self.count(), in(reg32) warps - 1, options(nostack)
            );
        }
        earlier == warps - 1
    }
}

/// The link step calls this before a thread of a tile kernel exits early. A copy that is under way
/// would otherwise land in the memory of the next group.
#[unsafe(no_mangle)]
#[inline(never)]
fn sikl_soft_drain_copies() {
    if has_copy_engine() {
        for slot in (0..SLOTS).map(Slot::number) {
            crate::unroll::<1>();
            // Another thread may start one more phase meanwhile.
            while let last @ 1.. = local::load::<u32>(slot.last_phase())
                && !slot.has_landed(last & 1)
            {}
        }
    } else {
        super::fetch::wait_for_all();
    }
}
