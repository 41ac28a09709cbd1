//! How a GPU's sub-groups pass values to each other, through a few words of local memory.
//!
//! A value crosses as many words at a time as there is room for, with one barrier between writing
//! and reading, and one more before the memory is written again.

use core::mem::MaybeUninit;

use super::{Peers, RawWord, Words};
use crate::group::LANES;

const RELAY_WORDS: usize = 32;
const NOTICE_WORDS: usize = 16;

// The indices wrap.
unsafe extern "C" {
    safe fn sikl_relay_put(index: u32, word: RawWord);
    safe fn sikl_relay_get(index: u32) -> u32;
    safe fn sikl_notice_put(index: u32, word: RawWord);
    safe fn sikl_notice_get(index: u32) -> u32;
    safe fn sikl_second_barrier();
}

impl Peers<'_> {
    /// Makes sure that every thread which has not exited is about to make the exchange with this
    /// `key`, and that at most one offers in each part of the relay. Returns what is left of
    /// `offerer`, whose part is `own`, and whether any thread offers in the `other`.
    #[inline(always)]
    pub(super) fn agree(
        self,
        key: u64,
        offerer: Option<usize>,
        own: usize,
        other: usize,
    ) -> (Option<usize>, bool) {
        let (low, high, own, other) = (key as u32, (key >> 32) as u32, own as u32, other as u32);
        sikl_second_barrier();
        sikl_notice_put(0, RawWord::new(low));
        sikl_notice_put(1, RawWord::new(high));
        sikl_relay_put(other, RawWord::new(0));
        self.barrier();
        let differs = (sikl_notice_get(0) != low) | (sikl_notice_get(1) != high);
        if let Some(rank) = offerer {
            sikl_relay_put(own, RawWord::new(rank as u32 + 1));
        }
        assert!(self.count(differs) == 0, "the items of a work-group are in different group calls");
        let chosen = offerer.filter(|&rank| sikl_relay_get(own) == rank as u32 + 1);
        let is_offered = sikl_relay_get(other) != 0;
        self.barrier();
        (chosen, is_offered)
    }

    /// The value of the item at `rank`. An item that gives its own rank as `offerer` offers its
    /// value, and at most one in each of the `sub_groups` does.
    #[inline(always)]
    pub(crate) fn relay<T: Copy>(
        self,
        value: T,
        offerer: Option<usize>,
        rank: usize,
        sub_groups: usize,
    ) -> MaybeUninit<T> {
        let relayed = self.gather(value, offerer, rank, sub_groups);
        self.barrier();
        relayed
    }

    /// As `relay`, but `announce` must follow, whose barrier then serves both.
    #[inline(always)]
    pub(crate) fn gather<T: Copy>(
        self,
        value: T,
        offerer: Option<usize>,
        rank: usize,
        sub_groups: usize,
    ) -> MaybeUninit<T> {
        let (own, other) = (offerer.unwrap_or(0) / LANES, rank / LANES);
        let (offers, words) = (offerer.is_some(), size_of::<T>().div_ceil(4));
        // The driver knows the size of the group, and keeps only one of these.
        if words > 2 && sub_groups <= RELAY_WORDS / 4 {
            self.through_relay::<T, 4>(value, offers, own, other)
        } else if words > 1 && sub_groups <= RELAY_WORDS / 2 {
            self.through_relay::<T, 2>(value, offers, own, other)
        } else {
            self.through_relay::<T, 1>(value, offers, own, other)
        }
    }

    /// The value of the item at rank 0. It comes after `gather`, by whose barrier every item has read
    /// the last notice.
    #[inline(always)]
    pub(crate) fn announce<T: Copy>(self, value: T, own: usize) -> MaybeUninit<T> {
        let put = |index, word| sikl_notice_put(index, word);
        self.pass::<T, NOTICE_WORDS>(value, own == 0, put, |index| sikl_notice_get(index))
    }

    /// The value of the one item that `offers`.
    #[inline(always)]
    pub(crate) fn broadcast<T: Copy>(self, value: T, offers: bool) -> MaybeUninit<T> {
        let relayed = self.through_relay::<T, RELAY_WORDS>(value, offers, 0, 0);
        self.barrier();
        relayed
    }

    /// Divides the relay into parts of `WIDTH` words, writes to the `own` one, and reads the `other`.
    #[inline(always)]
    fn through_relay<T: Copy, const WIDTH: usize>(
        self,
        value: T,
        offers: bool,
        own: usize,
        other: usize,
    ) -> MaybeUninit<T> {
        let put = |index, word| sikl_relay_put((own * WIDTH) as u32 + index, word);
        let get = |index| sikl_relay_get((other * WIDTH) as u32 + index);
        self.pass::<T, WIDTH>(value, offers, put, get)
    }

    /// No barrier follows the last reads.
    #[inline(always)]
    fn pass<T: Copy, const WIDTH: usize>(
        self,
        value: T,
        offers: bool,
        put: impl Fn(u32, RawWord),
        get: impl Fn(u32) -> u32,
    ) -> MaybeUninit<T> {
        let (mut words, len) = (Words::of(value), size_of::<T>().div_ceil(4));
        for round in 0..len.div_ceil(WIDTH) {
            let first = round * WIDTH;
            let indices = (0..WIDTH).filter(|index| first + index < len);
            if round > 0 {
                self.barrier();
            }
            if offers {
                indices.clone().for_each(|index| put(index as u32, *words.at(first + index)));
            }
            self.barrier();
            indices.for_each(|index| *words.at(first + index) = RawWord::new(get(index as u32)));
        }
        words.value
    }
}
