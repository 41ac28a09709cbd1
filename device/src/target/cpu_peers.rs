//! How a work-item on the CPU meets the others of its group.

use core::any::TypeId;
use core::panic::Location;

/// Why a work-item waits, and what it gets back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupCall {
    /// For the work-group.
    Barrier,
    /// For the whole launch.
    GridBarrier,
    /// For the work-group, to learn how many items gave 1.
    Count,
    /// For the work-group, to get the value of the item at this rank.
    Relay(usize),
    /// For the sub-group.
    SubBarrier,
    /// For the sub-group, to learn which lanes gave 1.
    Ballot,
    /// For the sub-group, to get the value of this lane.
    Shuffle(usize),
    /// Only to let the others run.
    Pause,
}

/// The value that an item offers in a [`GroupCall`], and the place for the one that it gets.
#[derive(Debug)]
pub struct Parcel {
    kind: TypeId,
    bytes: usize,
    offered: *const u8,
    received: *mut u8,
}

impl Parcel {
    /// Takes the value that `source` offers, unless it is of another type.
    ///
    /// # Safety
    /// Both items still wait in the calls that these came with.
    #[inline]
    pub unsafe fn receive(&self, source: &Parcel) {
        if self.kind == source.kind {
            // SAFETY: both are live values of one `Copy` type. The copy does not look at padding.
            unsafe { self.received.copy_from_nonoverlapping(source.offered, self.bytes) }
        }
    }
}

/// The runtime's side of a [`GroupCall`]. It runs all items of a group on one thread.
pub trait GroupScheduler {
    /// Returns the answer once the items that `call` waits for have made a call too, or returned.
    fn meet(
        &self,
        call: GroupCall,
        vote: bool,
        parcel: Option<&Parcel>,
        at: &'static Location<'static>,
    ) -> u32;
}

#[derive(Clone, Copy)]
pub(crate) struct Peers<'item>(pub(crate) &'item dyn GroupScheduler);

impl Peers<'_> {
    #[inline(always)]
    #[track_caller]
    fn meet(self, call: GroupCall, vote: bool) -> u32 {
        self.0.meet(call, vote, None, Location::caller())
    }

    /// The caller keeps its own value if the other item offers none of this type.
    #[inline(always)]
    #[track_caller]
    fn exchange<T: Copy + 'static>(self, call: GroupCall, value: T) -> T {
        let mut received = value;
        if size_of::<T>() > 0 {
            let parcel = Parcel {
                kind: TypeId::of::<T>(),
                bytes: size_of::<T>(),
                offered: (&raw const value).cast(),
                received: (&raw mut received).cast(),
            };
            self.0.meet(call, false, Some(&parcel), Location::caller());
        }
        received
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
