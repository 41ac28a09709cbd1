//! Decides which items of a work-group go on. A group runs on one thread.
//!
//! The waiting items go on once every other item waits too or has returned, in whichever call, so
//! no misuse can hang the group.

use std::ops::Range;
use std::sync::OnceLock;

use sikl_device::__private::{LOCAL_ALIGN, Needs, Seats};

use super::check;
use crate::{Error, SubGroup};

const LANES: usize = SubGroup::MAX_SIZE;

/// What a group needs to know of its launch.
#[derive(Clone, Copy)]
pub(super) struct Oversight<'launch> {
    /// Set once the launch has failed on some thread.
    pub(super) failure: &'launch OnceLock<Error>,
    pub(super) is_checked: bool,
    /// Lets the other groups run, in a launch whose groups all run at once.
    pub(super) grid: Option<&'launch dyn Fn(Turn)>,
}

/// Why a group lets the others run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    /// An item may be waiting for one of theirs.
    Pause,
    /// It goes on once all of them are at the grid's barrier or over.
    Barrier,
}

impl Oversight<'_> {
    /// Whether an item that waits for another may be waiting in vain.
    pub(super) fn has_failed(self) -> bool {
        self.failure.get().is_some() || (self.is_checked && check::has_found())
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(256))]
struct LocalBlock([u8; LOCAL_ALIGN]);

const _: () = assert!(align_of::<LocalBlock>() == LOCAL_ALIGN);

/// A group's local memory, which a thread keeps from one group to the next.
pub(super) struct LocalMemory(Vec<LocalBlock>);

impl LocalMemory {
    pub(super) fn new(bytes: usize) -> Self {
        LocalMemory(vec![LocalBlock([0; LOCAL_ALIGN]); bytes.div_ceil(LOCAL_ALIGN)])
    }

    pub(super) fn pointers(&mut self) -> Range<*mut u8> {
        let Range { start, end } = self.0.as_mut_ptr_range();
        start.cast()..end.cast()
    }
}

/// Runs those items of one sub-group that wait for the given thing, or starts all if there is none.
/// Returns what the sub-group then waits for.
type RunLanes<'group> = &'group mut dyn FnMut(Range<usize>, Option<Needs>) -> Needs;

/// An item often waits for one of its own group, and on a busy machine a yield takes milliseconds.
const PAUSES_FOR_A_YIELD: usize = 256;

/// Runs a group until all its items have returned, or until the launch has failed.
pub(super) fn run(seats: &Seats, oversight: Oversight<'_>, run_lanes: RunLanes<'_>) {
    let items = seats.by_rank().len();
    let lanes = |id: usize| id * LANES..items.min((id + 1) * LANES);
    let meet = |ranks: Range<usize>, needs: Needs, group: Needs| {
        if oversight.is_checked {
            check::meet(ranks.start, &seats.by_rank()[ranks.clone()]);
        }
        if needs.has(Needs::ANSWER) {
            seats.answer(ranks, group);
        }
    };
    // No group has more than 1,024 items.
    let mut by_sub_group = [Needs::NOTHING; LANES];
    let by_sub_group = &mut by_sub_group[..items.div_ceil(LANES)];
    let (mut awaited, mut pauses) = (None, 0);
    loop {
        for (id, needs) in by_sub_group.iter_mut().enumerate() {
            if awaited.is_none_or(|awaited| needs.has(awaited)) {
                *needs = run_lanes(lanes(id), awaited);
            }
        }
        let mut all = Needs::NOTHING;
        for (id, needs) in by_sub_group.iter_mut().enumerate() {
            // An item that pauses may still come to its sub-group's call.
            while needs.has(Needs::SUB_GROUP) && !needs.has(Needs::TURN) {
                meet(lanes(id), *needs, Needs::SUB_GROUP);
                *needs = run_lanes(lanes(id), Some(Needs::SUB_GROUP));
            }
            all = all | *needs;
        }

        if all == Needs::NOTHING {
            return;
        } else if all.has(Needs::TURN) {
            if oversight.has_failed() {
                return;
            }
            pauses = (pauses + 1) % PAUSES_FOR_A_YIELD;
            match oversight.grid {
                Some(give_way) => give_way(Turn::Pause),
                None if pauses == 0 => std::thread::yield_now(),
                None => {}
            }
            awaited = Some(Needs::TURN);
        } else {
            if let Some(give_way) = oversight.grid.filter(|_| all.has(Needs::GRID)) {
                give_way(Turn::Barrier);
                if oversight.has_failed() {
                    return;
                }
            }
            meet(0..items, all, Needs::WORK_GROUP);
            awaited = Some(Needs::WORK_GROUP);
        }
    }
}
