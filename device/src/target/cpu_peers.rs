//! How a work-item on the CPU meets the others of its group.

use core::cell::Cell;
use core::panic::Location;

use corosensei::Yielder;

use super::cpu_combine::Share;
use super::cpu_seats::Parcel;
use super::{Combination, GroupCall, Needs, Seat, Seats, Wait, is_watched};

/// What the items that run on one stack have in common.
pub(crate) struct Host<'stack> {
    pub(super) seats: &'stack Seats,
    /// Items that run as loops have none.
    stack: Option<&'stack Yielder<(), ()>>,
    has_waited: Cell<bool>,
}

impl<'stack> Host<'stack> {
    #[inline(always)]
    pub(crate) fn new(seats: &'stack Seats, stack: Option<&'stack Yielder<(), ()>>) -> Self {
        Host { seats, stack, has_waited: Cell::new(false) }
    }

    #[inline(always)]
    pub(crate) fn has_waited(&self) -> bool {
        self.has_waited.get()
    }

    /// Returns once the running item has been released. The switch has to be inlined: with a call
    /// around it, the processor would mispredict two returns each time.
    #[inline(always)]
    fn wait(&self) {
        self.has_waited.set(true);
        self.stack.expect("`#[kernel]` could not see this group call").suspend(());
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Peers<'item> {
    pub(crate) seat: &'item Seat,
    pub(crate) host: &'item Host<'item>,
}

impl Peers<'_> {
    #[inline(always)]
    #[track_caller]
    fn meet(self, call: GroupCall, vote: bool) -> u32 {
        self.seat.ask(Wait { call, at: Location::caller() }, vote);
        self.host.wait();
        self.seat.ballot.get()
    }

    /// The caller keeps its own value if the other item offers none of this type.
    #[inline(always)]
    #[track_caller]
    fn exchange<T: Copy + 'static>(self, call: GroupCall, value: T) -> T {
        let received = Cell::new(value);
        if size_of::<T>() > 0 {
            let parcel = Parcel::new(&value, &received);
            self.seat.ask(Wait { call, at: Location::caller() }, false);
            // SAFETY: the wait ends when the item is released, or else when its group is given up.
            unsafe { self.seat.enclose(&parcel) };
            self.host.wait();
        }
        received.get()
    }

    /// A whole reduction or scan in one meeting of `group`. There is none if the checking device
    /// has to see the steps, or if the operator captures something, which might be a group.
    #[inline(always)]
    pub(crate) fn combine_at_once<T: Copy + 'static, Combine: Fn(T, T) -> T>(
        self,
        (group, rank): (Needs, usize),
        combination: Combination<T>,
        value: T,
        combine: &Combine,
    ) -> Option<T> {
        if const { size_of::<Combine>() > 0 } {
            return None;
        }
        if is_watched() {
            return None;
        }
        let share = Share::new(value, combine);
        // SAFETY: as in `exchange`, and the operator has no item to make a group call with.
        unsafe { self.offer(group, &share) };
        self.host.wait();
        self.settle((group, rank), combination, combine);
        Some(share.value.get())
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn barrier(self) {
        self.meet(GroupCall::Barrier, false);
    }

    /// Rank 0 runs first, so there is nothing to wait for.
    #[inline(always)]
    pub(crate) fn wait_for_start(self) {}

    /// The scheduler knows which items there are.
    #[inline(always)]
    pub(crate) unsafe fn join_grid(self, _rank: usize) {}

    #[inline(always)]
    pub(crate) unsafe fn leave_grid(self, _items: usize, _groups: usize) {}

    #[inline(always)]
    #[track_caller]
    pub(crate) unsafe fn grid_barrier(self, _rank: usize, _groups: usize) {
        self.meet(GroupCall::GridBarrier, false);
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn sub_barrier(self) {
        self.meet(GroupCall::SubBarrier, false);
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn pause(self) {
        self.meet(GroupCall::Pause, false);
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn count(self, condition: bool) -> u32 {
        self.meet(GroupCall::Count, condition)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn ballot(self, condition: bool) -> u32 {
        self.meet(GroupCall::Ballot, condition)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn value_of_lane<T: Copy + 'static>(self, value: T, lane: usize) -> T {
        self.exchange(GroupCall::Shuffle(lane), value)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn value_below<T: Copy + 'static>(self, value: T, own: usize, distance: usize) -> T {
        self.value_of_lane(value, if own < distance { own } else { own - distance })
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn value_across<T: Copy + 'static>(
        self,
        value: T,
        own: usize,
        mask: usize,
        exists: bool,
    ) -> T {
        self.value_of_lane(value, if exists { own ^ mask } else { own })
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn relay_value<T: Copy + 'static>(
        self,
        value: T,
        _: Option<usize>,
        rank: usize,
        _: usize,
    ) -> T {
        self.exchange(GroupCall::Relay(rank), value)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn gather_value<T: Copy + 'static>(
        self,
        value: T,
        _: Option<usize>,
        rank: usize,
        _: usize,
    ) -> T {
        self.exchange(GroupCall::Relay(rank), value)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn announce_value<T: Copy + 'static>(self, value: T, _own: usize) -> T {
        self.exchange(GroupCall::Relay(0), value)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn broadcast_value<T: Copy + 'static>(
        self,
        value: T,
        _own: usize,
        rank: usize,
    ) -> T {
        self.exchange(GroupCall::Relay(rank), value)
    }
}
