//! Gives each tile the total of those before it, within one launch.
//!
//! A tile posts its own total, looks back over its predecessors' until it meets one that already
//! includes all before, and then posts such a total itself: a scan with decoupled look-back.

use bytemuck::Pod;
use sikl::op::Operator;
use sikl::prelude::*;
use sikl::{Cell, Result};

use crate::tiles::{LANES, claim_tile, mailbox};

/// A post is a word for each four bytes of the value, with one of these in its upper half. So a
/// reader can tell a whole post from one that is being replaced, with no fence.
const NOTHING: u32 = 0;
const OWN_TOTAL: u32 = 1;
const RUNNING_TOTAL: u32 = 2;

const fn words<T>() -> usize {
    if size_of::<T>() == 0 { 1 } else { size_of::<T>().div_ceil(4) }
}

/// The memory for a chain of `tiles` totals: the count of claimed tiles, and then the posts.
pub(crate) fn memory<T>(tiles: usize) -> Result<Buffer<u64>> {
    Buffer::filled(1 + tiles * words::<T>(), 0)
}

/// One work-group's link in the chain. The group has only full sub-groups.
pub(crate) struct Link<'item> {
    it: NdItem<'item>,
    posts: &'item [Cell<u64>],
    pub(crate) tile: usize,
}

impl<'item> Link<'item> {
    #[inline(always)]
    pub(crate) fn claim(it: NdItem<'item>, memory: &'item [Cell<u64>]) -> Self {
        Link { it, tile: claim_tile(it, &memory[0]), posts: memory }
    }

    /// Given the total of its own elements, tells each sub-group that of all elements before them.
    /// `sums` is local memory for one value a sub-group.
    #[inline(always)]
    pub(crate) fn before_sub_group<T: Pod>(
        &self,
        own: T,
        sums: &[Cell<T>],
        (identity, operator): (T, impl Operator<T>),
    ) -> T {
        let (sub_group, combine) = (self.it.sub_group(), |a, b| operator.apply(a, b));
        let lane = sub_group.lane();
        if lane == 0 {
            sums[sub_group.id()].set(own);
        }
        self.it.barrier();
        if sub_group.id() == 0 {
            let scanned =
                sub_group.inclusive_scan(sums.get(lane).map_or(identity, Cell::get), combine);
            let before =
                self.before_tile(sub_group.broadcast(scanned, LANES - 1), identity, combine);
            let below = sub_group.shuffle_up(scanned, 1);
            if let Some(sum) = sums.get(lane) {
                sum.set(if lane == 0 { before } else { combine(before, below) });
            }
        }
        self.it.barrier();
        sums[sub_group.id()].get()
    }

    /// One sub-group calls this, with the tile's total. Each lane watches one predecessor.
    #[inline(always)]
    fn before_tile<T: Pod>(&self, own: T, identity: T, combine: impl Fn(T, T) -> T + Copy) -> T {
        let (sub_group, lane) = (self.it.sub_group(), self.it.sub_group().lane());
        if lane == 0 {
            self.post(OWN_TOTAL, own);
        }
        let (mut before, mut end) = (identity, self.tile);
        loop {
            let (state, value) = match (end + lane).checked_sub(LANES) {
                Some(tile) => self.read(tile),
                None => (RUNNING_TOTAL, identity),
            };
            // Only the nearest running total and the tiles after it count.
            let running = sub_group.ballot(state == RUNNING_TOTAL);
            let counts = lane as u32 >= running.checked_ilog2().unwrap_or(0);
            if sub_group.any(counts && state == NOTHING) {
                self.it.pause();
                continue;
            }
            let window = sub_group.reduce(if counts { value } else { identity }, combine);
            before = combine(window, before);
            if running != 0 || end < LANES {
                break;
            }
            end -= LANES;
        }
        if lane == 0 {
            self.post(RUNNING_TOTAL, combine(before, own));
        }
        before
    }

    #[inline(always)]
    fn post<T: Pod>(&self, state: u32, value: T) {
        for word in 0..words::<T>() {
            let bytes = bytemuck::bytes_of(&value).iter().skip(4 * word).take(4);
            let bits = bytes.rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            mailbox(self.word::<T>(self.tile, word)).store(u64::from(state) << 32 | bits);
        }
    }

    #[inline(always)]
    fn read<T: Pod>(&self, tile: usize) -> (u32, T) {
        let (mut state, mut value) = (OWN_TOTAL | RUNNING_TOTAL, T::zeroed());
        for word in 0..words::<T>() {
            let bits = mailbox(self.word::<T>(tile, word)).load();
            // Words of two different posts leave `NOTHING`.
            state &= (bits >> 32) as u32;
            let bytes = bytemuck::bytes_of_mut(&mut value).iter_mut().skip(4 * word).take(4);
            bytes.enumerate().for_each(|(k, byte)| *byte = (bits >> (8 * k)) as u8);
        }
        (state, value)
    }

    #[inline(always)]
    fn word<T>(&self, tile: usize, word: usize) -> &'item Cell<u64> {
        &self.posts[1 + tile * words::<T>() + word]
    }
}
