//! Where the items of a work-group on the CPU say what they wait for, and find their answers.

extern crate alloc;

use alloc::boxed::Box;
use core::any::{Any, TypeId};
use core::cell::Cell;
use core::ops::{BitOr, Range};
use core::panic::Location;
use core::ptr::NonNull;

use crate::group::LANES;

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

impl GroupCall {
    #[inline(always)]
    fn needs(self) -> Needs {
        match self {
            GroupCall::Barrier => Needs::WORK_GROUP,
            GroupCall::GridBarrier => Needs::WORK_GROUP | Needs::GRID,
            GroupCall::Count | GroupCall::Relay(_) => Needs::WORK_GROUP | Needs::ANSWER,
            GroupCall::SubBarrier => Needs::SUB_GROUP,
            GroupCall::Ballot | GroupCall::Shuffle(_) => Needs::SUB_GROUP | Needs::ANSWER,
            GroupCall::Pause => Needs::TURN,
        }
    }
}

/// The set of things that one item, or any of several, waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Needs(u8);

impl Needs {
    /// It is running, or over, or has not started.
    pub const NOTHING: Needs = Needs(0);
    /// The other items of its work-group.
    pub const WORK_GROUP: Needs = Needs(1);
    /// Those of its sub-group.
    pub const SUB_GROUP: Needs = Needs(2);
    /// Only its next turn.
    pub const TURN: Needs = Needs(4);
    /// Beside its work-group, all the others.
    pub const GRID: Needs = Needs(8);
    /// Beside a group, a vote's result or another item's value.
    pub const ANSWER: Needs = Needs(16);

    /// Whether the two sets have something in common.
    #[inline(always)]
    pub fn has(self, other: Needs) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Needs {
    type Output = Needs;

    #[inline(always)]
    fn bitor(self, other: Needs) -> Needs {
        Needs(self.0 | other.0)
    }
}

/// The call in which an item waits.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    /// What it asks for.
    pub call: GroupCall,
    /// Where the user made it.
    pub at: &'static Location<'static>,
}

/// The value that an item offers in a [`GroupCall`], and the place for the one that it gets.
#[derive(Debug)]
pub(super) struct Parcel {
    kind: TypeId,
    bytes: usize,
    offered: *const u8,
    received: *mut u8,
}

impl Parcel {
    #[inline(always)]
    pub(super) fn new<T: Copy + 'static>(offered: &T, received: &Cell<T>) -> Parcel {
        let (offered, received) = (core::ptr::from_ref(offered).cast(), received.as_ptr().cast());
        Parcel { kind: TypeId::of::<T>(), bytes: size_of::<T>(), offered, received }
    }

    /// Takes the value that `source` offers, unless it is of another type.
    ///
    /// # Safety
    /// The values that both were made from are still there.
    #[inline(always)]
    unsafe fn receive(&self, source: &Parcel) {
        if self.kind != source.kind {
            return;
        }
        // SAFETY: both are live values of one `Copy` type. The copy does not look at padding.
        unsafe {
            // A constant length spares the call of `memcpy`.
            match self.bytes {
                4 => self.received.copy_from_nonoverlapping(source.offered, 4),
                8 => self.received.copy_from_nonoverlapping(source.offered, 8),
                bytes => self.received.copy_from_nonoverlapping(source.offered, bytes),
            }
        }
    }
}

/// One item's place.
#[derive(Debug)]
pub struct Seat {
    pub(crate) needs: Cell<Needs>,
    /// The item's vote, and then the result.
    pub(super) ballot: Cell<u32>,
    wait: Cell<Wait>,
    /// It lives for as long as the item needs an answer.
    parcel: Cell<Option<NonNull<Parcel>>>,
    /// Its part in a reduction or a scan. It lives for as long as it is here.
    pub(super) share: Cell<Option<NonNull<dyn Any>>>,
}

impl Seat {
    /// What the item waits for.
    #[inline(always)]
    pub fn needs(&self) -> Needs {
        self.needs.get()
    }

    /// The call in which it waits, if it is on the checking device.
    #[inline]
    pub fn wait(&self) -> Option<Wait> {
        (self.needs() != Needs::NOTHING).then(|| self.wait.get())
    }

    /// Marks the item as running.
    #[inline(always)]
    pub fn release(&self) {
        self.needs.set(Needs::NOTHING);
    }

    #[inline(always)]
    pub(super) fn ask(&self, wait: Wait, vote: bool) {
        let needs = wait.call.needs();
        self.needs.set(needs);
        self.wait.set(wait);
        if needs.has(Needs::ANSWER) {
            self.ballot.set(u32::from(vote));
            self.parcel.set(None);
        }
    }

    /// Adds a value to what the item has just asked.
    ///
    /// # Safety
    /// `parcel` and its values stay until the item is released, or the seats are not used again.
    #[inline(always)]
    pub(super) unsafe fn enclose(&self, parcel: &Parcel) {
        self.parcel.set(Some(NonNull::from(parcel)));
    }
}

/// The places of a group's items. They serve one group after another, until one is given up.
#[derive(Debug)]
pub struct Seats {
    by_rank: Box<[Seat]>,
    running: Cell<usize>,
}

impl Seats {
    /// For groups of `items`.
    pub fn new(items: usize) -> Seats {
        let empty = |_| Seat {
            needs: Cell::new(Needs::NOTHING),
            ballot: Cell::new(0),
            wait: Cell::new(Wait { call: GroupCall::Pause, at: Location::caller() }),
            parcel: Cell::new(None),
            share: Cell::new(None),
        };
        Seats { by_rank: (0..items).map(empty).collect(), running: Cell::new(0) }
    }

    /// The seats in the order of their ranks.
    #[inline(always)]
    pub fn by_rank(&self) -> &[Seat] {
        &self.by_rank
    }

    /// The rank of the item whose code runs, or ran last. A panic is that item's.
    #[inline(always)]
    pub fn running(&self) -> usize {
        self.running.get()
    }

    /// Says whose code runs next.
    #[inline(always)]
    pub fn set_running(&self, rank: usize) {
        self.running.set(rank);
    }

    /// Counts the votes and delivers the values of those among `ranks` that wait for `group`.
    pub fn answer(&self, ranks: Range<usize>, group: Needs) {
        let seats = &self.by_rank[ranks];
        let asks = |seat: &Seat| seat.needs() == group | Needs::ANSWER;
        let mut votes = None;
        for (offset, seat) in seats.iter().enumerate().filter(|(_, seat)| asks(seat)) {
            let vote = seat.ballot.get();
            match seat.wait.get().call {
                GroupCall::Count => *votes.get_or_insert(0) += vote,
                GroupCall::Ballot => *votes.get_or_insert(0) |= vote << (offset % LANES),
                GroupCall::Relay(from) | GroupCall::Shuffle(from)
                    if asks(&seats[from])
                        && let Some(own) = seat.parcel.get()
                        && let Some(source) = seats[from].parcel.get() =>
                {
                    // SAFETY: both items need an answer, so neither has been released.
                    unsafe { own.as_ref().receive(source.as_ref()) }
                }
                _ => {}
            }
        }
        if let Some(votes) = votes {
            seats.iter().filter(|seat| asks(seat)).for_each(|seat| seat.ballot.set(votes));
        }
    }
}
