//! The group functions of a kernel that runs as loops over its items.
//!
//! `#[kernel]` makes an `async` copy of the body, which awaits one of these for each function of the
//! same name in `group.rs`. Only that copy gets a [`Looped`]. It [promises](crate::abi::SameBody) to
//! await each future at once and to its end, which keeps the values that a seat points to in place.

#![allow(missing_docs, reason = "`WorkGroup`, `SubGroup` and `NdItem` describe each function")]

use core::cell::Cell;
use core::marker::PhantomData;
use core::panic::Location;
use core::pin::Pin;
use core::task::{Context, Poll};

use super::cpu_combine::Share;
use super::cpu_seats::Parcel;
use super::{Combination, GroupCall, Needs, Peers, Seat, Wait};
use crate::group::LANES;
use crate::{SubGroup, WorkGroup};

/// Lets the loop go on to the next item, once.
struct NextItem {
    has_waited: bool,
}

const NEXT_ITEM: NextItem = NextItem { has_waited: false };

impl Future for NextItem {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        if self.has_waited {
            return Poll::Ready(());
        }
        self.has_waited = true;
        Poll::Pending
    }
}

impl Seat {
    #[inline(always)]
    fn wait_for(&self, needs: Needs) -> NextItem {
        self.needs.set(needs);
        NEXT_ITEM
    }

    #[inline(always)]
    fn vote<R>(
        &self,
        call: GroupCall,
        vote: bool,
        read: impl Fn(u32) -> R,
    ) -> impl Future<Output = R> {
        self.ask(Wait { call, at: Location::caller() }, vote);
        async move {
            NEXT_ITEM.await;
            read(self.ballot.get())
        }
    }

    #[inline(always)]
    fn exchange<T: Copy + 'static>(&self, call: GroupCall, value: T) -> impl Future<Output = T> {
        self.ask(Wait { call, at: Location::caller() }, false);
        let received = Cell::new(value);
        async move {
            let parcel = Parcel::new(&value, &received);
            // SAFETY: this future is pinned, and is dropped early only with its whole group.
            unsafe { self.enclose(&parcel) };
            NEXT_ITEM.await;
            received.get()
        }
    }
}

impl Peers<'_> {
    #[inline(always)]
    #[allow(clippy::manual_async_fn, reason = "that would hold each argument twice")]
    fn combine_in_loop<T: Copy + 'static>(
        self,
        (group, rank): (Needs, usize),
        combination: Combination<T>,
        value: T,
        combine: impl Fn(T, T) -> T,
    ) -> impl Future<Output = T> {
        async move {
            let share = Share::new(value, &combine);
            // SAFETY: as in `exchange`. A group call that is not awaited panics here.
            unsafe { self.offer(group, &share) };
            NEXT_ITEM.await;
            self.settle((group, rank), combination, &combine);
            share.value.get()
        }
    }
}

/// An item's way to its group's loops.
#[derive(Clone, Copy)]
pub struct Looped<'item>(pub(crate) &'item Seat);

impl<'item> Looped<'item> {
    #[inline(always)]
    pub fn barrier(self) -> impl Future<Output = ()> {
        self.0.wait_for(Needs::WORK_GROUP)
    }

    #[inline(always)]
    pub fn pause(self) -> impl Future<Output = ()> {
        self.0.wait_for(Needs::TURN)
    }

    #[inline(always)]
    pub fn group(self, group: WorkGroup<'item>) -> LoopedGroup<WorkGroup<'item>> {
        LoopedGroup(group, PhantomData)
    }

    #[inline(always)]
    pub fn sub_group(self, group: SubGroup<'item>) -> LoopedGroup<SubGroup<'item>> {
        LoopedGroup(group, PhantomData)
    }
}

/// A work-group or a sub-group, with functions to await. Their values are of type `T`.
#[derive(Clone, Copy)]
pub struct LoopedGroup<Group, T = ()>(Group, PhantomData<T>);

impl<Group> LoopedGroup<Group> {
    /// Always the group itself. The other case only lets inference settle `T` before a call.
    #[inline(always)]
    pub fn of_values<T: Copy + 'static>(self) -> Result<LoopedGroup<Group, T>, T> {
        Ok(LoopedGroup(self.0, PhantomData))
    }
}

/// The functions that differ between the kinds of group only in whom they wait for.
macro_rules! common_functions {
    ($needs:ident, $vote:ident) => {
        #[inline(always)]
        pub fn barrier(self) -> impl Future<Output = ()> {
            self.own().peers.seat.wait_for(Needs::$needs)
        }

        #[inline(always)]
        pub fn any(self, condition: bool) -> impl Future<Output = bool> {
            self.own().peers.seat.vote(GroupCall::$vote, condition, |votes| votes != 0)
        }

        #[inline(always)]
        pub fn all(self, condition: bool) -> impl Future<Output = bool> {
            self.own().peers.seat.vote(GroupCall::$vote, !condition, |votes| votes == 0)
        }

        #[inline(always)]
        pub fn none(self, condition: bool) -> impl Future<Output = bool> {
            self.own().peers.seat.vote(GroupCall::$vote, condition, |votes| votes == 0)
        }

        #[inline(always)]
        pub fn reduce(self, value: T, combine: impl Fn(T, T) -> T) -> impl Future<Output = T> {
            let WorkGroup { peers, rank, .. } = self.own();
            peers.combine_in_loop((Needs::$needs, rank), Combination::All, value, combine)
        }

        #[inline(always)]
        pub fn inclusive_scan(
            self,
            value: T,
            combine: impl Fn(T, T) -> T,
        ) -> impl Future<Output = T> {
            let WorkGroup { peers, rank, .. } = self.own();
            peers.combine_in_loop((Needs::$needs, rank), Combination::UpToOwn, value, combine)
        }

        #[inline(always)]
        pub fn exclusive_scan(
            self,
            value: T,
            identity: T,
            combine: impl Fn(T, T) -> T,
        ) -> impl Future<Output = T> {
            let (WorkGroup { peers, rank, .. }, below) =
                (self.own(), Combination::BelowOwn(identity));
            peers.combine_in_loop((Needs::$needs, rank), below, value, combine)
        }
    };
}

impl<'item, T: Copy + 'static> LoopedGroup<WorkGroup<'item>, T> {
    common_functions!(WORK_GROUP, Count);

    #[inline(always)]
    #[track_caller]
    pub fn broadcast(self, value: T, rank: usize) -> impl Future<Output = T> {
        self.0.expect_rank(rank);
        self.own().peers.seat.exchange(GroupCall::Relay(rank), value)
    }

    #[inline(always)]
    fn own(self) -> WorkGroup<'item> {
        self.0
    }
}

impl<'item, T: Copy + 'static> LoopedGroup<SubGroup<'item>, T> {
    common_functions!(SUB_GROUP, Ballot);

    #[inline(always)]
    pub fn ballot(self, condition: bool) -> impl Future<Output = u32> {
        self.own().peers.seat.vote(GroupCall::Ballot, condition, |lanes| lanes)
    }

    #[inline(always)]
    pub fn shuffle(self, value: T, lane: usize) -> impl Future<Output = T> {
        let lane = if lane < self.0.size() { lane } else { self.0.lane() };
        self.own().peers.seat.exchange(GroupCall::Shuffle(lane), value)
    }

    #[inline(always)]
    pub fn shuffle_up(self, value: T, by: usize) -> impl Future<Output = T> {
        self.shuffle(value, self.0.lane().checked_sub(by).unwrap_or(LANES))
    }

    #[inline(always)]
    pub fn shuffle_down(self, value: T, by: usize) -> impl Future<Output = T> {
        self.shuffle(value, self.0.lane().saturating_add(by))
    }

    #[inline(always)]
    pub fn shuffle_xor(self, value: T, mask: usize) -> impl Future<Output = T> {
        self.shuffle(value, self.0.lane() ^ mask)
    }

    #[inline(always)]
    #[track_caller]
    pub fn broadcast(self, value: T, lane: usize) -> impl Future<Output = T> {
        self.0.expect_lane(lane);
        self.shuffle(value, lane)
    }

    #[inline(always)]
    fn own(self) -> WorkGroup<'item> {
        self.0.0
    }
}

macro_rules! no_namesake {
    ($($name:ident)*) => {
        /// The `async` copy calls one of these before each group function. That is ambiguous if a trait
        /// of the user's would take the function's place in the plain body, so the two cannot differ.
        pub trait NoNamesake: Sized {$(
            #[inline(always)]
            fn $name(self) {}
        )*}
    };
}

no_namesake!(
    barrier pause any all none ballot broadcast reduce inclusive_scan exclusive_scan
    shuffle shuffle_up shuffle_down shuffle_xor
);

impl<Handle> NoNamesake for Handle {}
