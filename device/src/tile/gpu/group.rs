//! The threads that run one tile, and the local memory that they share out as a stack.

use core::arch::asm;
use core::marker::PhantomData;

use super::refill::Debt;
use super::{Spot, engine, has_copy_engine};
use crate::abi::{Cursor, Thread};
use crate::target::{Peers, exit};
use crate::tile::id::CallCoordsBeforeTheClosure;
use crate::tile::sizes::STAGED_ALIGN;

unsafe extern "C" {
    safe fn sikl_local_memory() -> *mut u8;
    /// Pushes a [`Taken`] on the stack. The builder answers with the sum of those below it.
    safe fn sikl_note_take_memory(held_bytes: u32, stage_bytes: u32, depth: u32) -> u64;
    safe fn sikl_note_return_memory();
    safe fn sikl_note_elements_start();
    /// The builder answers whether anything since the last start can panic.
    safe fn sikl_note_elements_may_fail() -> u32;
}

pub(super) const PEERS: Peers<'static> = Peers(PhantomData);

/// A part of the stack.
#[derive(Clone, Copy, Default)]
pub(super) struct Taken {
    pub(super) held_bytes: u32,
    /// These count once for each of the launch's stages.
    pub(super) stage_bytes: u32,
    /// The streams and staged tiles that are open.
    pub(super) depth: u32,
}

/// One thread's view of its group.
pub(in crate::tile) struct Group {
    pub(super) threads: u32,
    pub(super) thread: u32,
    pub(super) warp: u32,
    pub(super) lane: u32,
    /// How many steps of a stream fit in local memory.
    pub(super) stages: u32,
    pub(super) debt: Debt,
    _stays_with_its_thread: PhantomData<CallCoordsBeforeTheClosure>,
}

/// The address of the table of the copy engine's slots, which the stack follows.
#[inline(always)]
pub(super) fn local_start() -> u32 {
    let start: u32;
    // SAFETY: this only converts an address.
    unsafe {
        asm!(
            "{{ .reg .u64 shared; cvta.to.shared.u64 shared, {}; cvt.u32.u64 {}, shared; }}",
            in(reg64) sikl_local_memory(), out(reg32) start, options(pure, nomem, nostack)
        );
    }
    start.wrapping_add(STAGED_ALIGN as u32 - 1) & !(STAGED_ALIGN as u32 - 1)
}

impl Group {
    /// # Safety
    /// The block has `threads`, which all call this first. It has the reserved local memory, and room
    /// for what the builder found to be taken with that many `stages`.
    #[inline(always)]
    pub(super) unsafe fn join(threads: u32, stages: u32, at: &Thread) -> Group {
        let thread = at.rank() & (threads - 1);
        // After a shuffle, the assembler knows that a warp's lanes agree on it.
        let warp = PEERS.shuffle_word(thread / 32, 0) & (threads / 32 - 1);
        if has_copy_engine() {
            engine::clear_slots(thread);
            PEERS.barrier();
        }
        Group {
            threads,
            thread,
            warp,
            lane: thread % 32,
            stages,
            debt: Debt::none(),
            _stays_with_its_thread: PhantomData,
        }
    }

    /// # Safety
    /// The cursor is that of a launch over tiles.
    #[inline(always)]
    pub(in crate::tile) unsafe fn of<'item, const D: usize>(
        cursor: &Cursor<'_, D>,
    ) -> &'item Group {
        // SAFETY: the entry put it there, and it outlives the closure.
        unsafe { &*cursor.group().cast() }
    }

    /// The row and the column of one of this thread's elements. A warp has whole rows, 16 of every
    /// 128, and four neighbouring lanes share one. This is how tensor cores hold their sums.
    #[inline(always)]
    pub(in crate::tile) fn place<const R: usize, const C: usize>(&self, spot: Spot) -> [u32; 2] {
        let [row, column] = spot.distance();
        let (row, column) = (row | self.warp << 4 | self.lane >> 2, column | (self.lane & 3) << 1);
        [if R == 1 { 0 } else { row }, if C == 1 { 0 } else { column }]
    }

    /// Several threads hold each element of a tile that has one row or one column.
    #[inline(always)]
    pub(in crate::tile) fn is_first_holder<const R: usize, const C: usize>(&self) -> bool {
        (R > 1 || self.thread < 4) && (C > 1 || self.lane % 4 == 0)
    }

    /// Waits for all threads, and for what they have stored.
    #[inline(always)]
    pub(in crate::tile) fn meet(&self) {
        PEERS.barrier();
    }

    /// As `meet`, also for the copy engine and `wgmma`. It follows every thread's store to the stack.
    #[inline(always)]
    pub(super) fn publish(&self) {
        engine::fence();
        self.meet();
    }

    /// Runs the user's code on this thread's elements. A thread that panics there exits, so the others
    /// must not go on to an instruction that needs them all. The test costs nothing if none can panic.
    #[inline(always)]
    pub(in crate::tile) fn failing_together<Output>(
        &self,
        work: impl FnOnce() -> Output,
    ) -> Output {
        sikl_note_elements_start();
        let output = work();
        if sikl_note_elements_may_fail() != 0 && PEERS.count(true) != self.threads {
            exit();
        }
        output
    }

    /// Lends `body` more local memory, once no thread uses it for anything else. It gets the address,
    /// and the depth of what is open around it.
    #[inline(always)]
    pub(super) fn with_memory<Output>(
        &self,
        more: Taken,
        body: impl FnOnce(u32, u32) -> Output,
    ) -> Output {
        let held_bytes = more.held_bytes.next_multiple_of(STAGED_ALIGN as u32);
        let below = sikl_note_take_memory(held_bytes, more.stage_bytes, more.depth);
        let part = |index: u32| (below >> (24 * index)) as u32 & 0xFF_FFFF;
        self.meet();
        let offset = part(0).wrapping_add(part(1).wrapping_mul(self.stages));
        let output =
            body(local_start().wrapping_add(STAGED_ALIGN as u32).wrapping_add(offset), part(2));
        sikl_note_return_memory();
        output
    }
}
