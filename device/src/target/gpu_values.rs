//! How a value of any type gets from one GPU thread to another.
//!
//! Any words make a `Pod` value, so those are taken as they come. Another type's are taken only if
//! they are all of one value of that type, whichever threads have exited or are in other calls.
//! Otherwise the caller keeps its own value.

use core::any::TypeId;
use core::hash::{Hash, Hasher};
use core::mem::MaybeUninit;

use bytemuck::Pod;

use super::{Peers, map_words};
use crate::group::LANES;

unsafe extern "C" {
    /// Waits for the warp, and gives the lanes that passed the same key.
    safe fn sikl_lanes_alike(key: u64) -> u32;
}

trait Validity {
    const TAKES_ANY_BITS: bool;
}

impl<T> Validity for T {
    default const TAKES_ANY_BITS: bool = false;
}

impl<T: Pod> Validity for T {
    const TAKES_ANY_BITS: bool = true;
}

/// A number that stands for the type.
#[inline(always)]
fn key_of<T: 'static>() -> u64 {
    struct Key(u64);

    impl Hasher for Key {
        #[inline(always)]
        fn write(&mut self, bytes: &[u8]) {
            bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
        }

        #[inline(always)]
        fn write_u64(&mut self, bits: u64) {
            self.0 = self.0.rotate_left(8) ^ bits;
        }

        #[inline(always)]
        fn finish(&self) -> u64 {
            self.0
        }
    }

    let mut key = Key(0);
    TypeId::of::<T>().hash(&mut key);
    key.finish()
}

/// The value whose words `shuffle` fetches from `lane`.
#[inline(always)]
fn shuffled<T: Copy + 'static>(own: T, lane: usize, shuffle: impl FnOnce() -> MaybeUninit<T>) -> T {
    let is_whole = T::TAKES_ANY_BITS || sikl_lanes_alike(key_of::<T>()) >> (lane % LANES) & 1 == 1;
    let words = shuffle();
    // SAFETY: a lane with this key has as many words to pass, and each shuffle waits for it.
    if is_whole { unsafe { words.assume_init() } } else { own }
}

impl Peers<'_> {
    #[inline(always)]
    pub(crate) fn value_of_lane<T: Copy + 'static>(self, value: T, lane: usize) -> T {
        shuffled(value, lane, || map_words!(value: T, |word| self.shuffle(*word, lane)))
    }

    #[inline(always)]
    pub(crate) fn value_below<T: Copy + 'static>(self, value: T, own: usize, distance: usize) -> T {
        let lane = if own < distance { own } else { own - distance };
        shuffled(value, lane, || map_words!(value: T, |word| self.shuffle_up(*word, distance)))
    }

    /// Unless the other lane `exists`, the value is unspecified.
    #[inline(always)]
    pub(crate) fn value_across<T: Copy + 'static>(
        self,
        value: T,
        own: usize,
        mask: usize,
        _exists: bool,
    ) -> T {
        shuffled(value, own ^ mask, || map_words!(value: T, |word| self.shuffle_xor(*word, mask)))
    }

    /// As `relay`.
    #[inline(always)]
    pub(crate) fn relay_value<T: Copy + 'static>(
        self,
        value: T,
        offerer: Option<usize>,
        rank: usize,
        sub_groups: usize,
    ) -> T {
        let (offerer, is_whole) = match T::TAKES_ANY_BITS {
            true => (offerer, true),
            false => self.agree(key_of::<T>(), offerer, offerer.unwrap_or(0) / LANES, rank / LANES),
        };
        let words = self.relay(value, offerer, rank, sub_groups);
        // SAFETY: after `agree`, all threads are in this relay, and one wrote the part that was read.
        if is_whole { unsafe { words.assume_init() } } else { value }
    }

    /// As `gather`.
    #[inline(always)]
    pub(crate) fn gather_value<T: Copy + 'static>(
        self,
        value: T,
        offerer: Option<usize>,
        rank: usize,
        sub_groups: usize,
    ) -> T {
        if !T::TAKES_ANY_BITS {
            return self.relay_value(value, offerer, rank, sub_groups);
        }
        // SAFETY: any words make a `Pod` value.
        unsafe { self.gather(value, offerer, rank, sub_groups).assume_init() }
    }

    /// As `announce`.
    #[inline(always)]
    pub(crate) fn announce_value<T: Copy + 'static>(self, value: T, own: usize) -> T {
        if !T::TAKES_ANY_BITS {
            return self.broadcast_value(value, own, 0);
        }
        // SAFETY: any words make a `Pod` value.
        unsafe { self.announce(value, own).assume_init() }
    }

    /// The value of the item at `rank`, which is the same for every item.
    #[inline(always)]
    pub(crate) fn broadcast_value<T: Copy + 'static>(self, value: T, own: usize, rank: usize) -> T {
        let offerer = (own == rank).then_some(own);
        let (offerer, is_whole) = match T::TAKES_ANY_BITS {
            true => (offerer, true),
            // A broadcast lays its words out unlike a relay, so it has another key.
            false => self.agree(!key_of::<T>(), offerer, 0, 0),
        };
        let words = self.broadcast(value, offerer.is_some());
        // SAFETY: after `agree`, all threads are in this broadcast, and one wrote the words.
        if is_whole { unsafe { words.assume_init() } } else { value }
    }
}
