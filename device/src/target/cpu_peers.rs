//! How a work-item on the CPU meets the others of its group.

use core::mem::MaybeUninit;
use core::panic::Location;

use bytemuck::Pod;

use super::RawWord;
use crate::group::map_words;

/// Why a work-item waits, and which word it gets back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupCall {
    /// For the work-group.
    Barrier,
    /// For the work-group, to learn how many items gave 1.
    Count,
    /// For the work-group, to get the word of the item at this rank.
    Relay(usize),
    /// For the sub-group.
    SubBarrier,
    /// For the sub-group, to learn which lanes gave 1.
    Ballot,
    /// For the sub-group, to get the word of this lane.
    Shuffle(usize),
    /// Only to let the others run.
    Pause,
}

/// The runtime's side of a [`GroupCall`].
pub trait GroupScheduler {
    /// Returns the answer once the items that `call` waits for have made a call too, or returned.
    fn meet(&self, call: GroupCall, word: u32, at: &'static Location<'static>) -> u32;
}

#[derive(Clone, Copy)]
pub(crate) struct Peers<'item>(pub(crate) &'item dyn GroupScheduler);

impl Peers<'_> {
    #[inline(always)]
    #[track_caller]
    fn pass(self, call: GroupCall, word: RawWord) -> RawWord {
        // SAFETY: on the CPU only `Pod` values travel, so no word holds padding.
        RawWord::new(self.0.meet(call, unsafe { word.assume_init() }, Location::caller()))
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn barrier(self) {
        self.0.meet(GroupCall::Barrier, 0, Location::caller());
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn sub_barrier(self) {
        self.0.meet(GroupCall::SubBarrier, 0, Location::caller());
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn pause(self) {
        self.0.meet(GroupCall::Pause, 0, Location::caller());
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn count(self, condition: bool) -> u32 {
        self.0.meet(GroupCall::Count, condition.into(), Location::caller())
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn ballot(self, condition: bool) -> u32 {
        self.0.meet(GroupCall::Ballot, condition.into(), Location::caller())
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn shuffle(self, word: RawWord, lane: usize) -> RawWord {
        self.pass(GroupCall::Shuffle(lane), word)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn shuffle_up(self, word: RawWord, own: usize, distance: usize) -> RawWord {
        self.shuffle(word, if own < distance { own } else { own - distance })
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn shuffle_xor(
        self,
        word: RawWord,
        own: usize,
        mask: usize,
        exists: bool,
    ) -> RawWord {
        self.shuffle(word, if exists { own ^ mask } else { own })
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn relay<T: Pod>(
        self,
        value: T,
        _: Option<usize>,
        rank: usize,
        _: usize,
    ) -> MaybeUninit<T> {
        self.value_of(value, rank)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn gather<T: Pod>(
        self,
        value: T,
        _: Option<usize>,
        rank: usize,
        _: usize,
    ) -> MaybeUninit<T> {
        self.value_of(value, rank)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn announce<T: Pod>(self, value: T, _own: usize) -> MaybeUninit<T> {
        self.value_of(value, 0)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn broadcast<T: Pod>(self, value: T, _own: usize, rank: usize) -> MaybeUninit<T> {
        self.value_of(value, rank)
    }

    #[inline(always)]
    #[track_caller]
    fn value_of<T: Pod>(self, value: T, rank: usize) -> MaybeUninit<T> {
        map_words!(value: T, |word| self.pass(GroupCall::Relay(rank), *word))
    }
}
