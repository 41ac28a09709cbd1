//! Work-groups and sub-groups, and the functions that their items call together.
//!
//! A GPU and the checking device run this code over a few exchanges of values. The CPU device has a
//! shorter way to a reduction or a scan, which combines values in the same order.

use core::fmt;

use crate::target::Peers;

/// The work-items of a full sub-group.
pub(crate) const LANES: usize = 32;

/// A work-item's work-group. [`NdItem::group`](crate::NdItem::group) gives it.
///
/// Every item of the group that has not returned must make the same calls in the same order.
/// Barriers and votes leave out the items that have returned; a value that would come from one is
/// unspecified, but a valid one of its type. Only `barrier` orders accesses to cells.
///
/// Values are of any `Copy` type that borrows nothing. A GPU passes [`Pod`](crate::Pod) ones fastest.
#[derive(Clone, Copy)]
pub struct WorkGroup<'item> {
    pub(crate) peers: Peers<'item>,
    pub(crate) rank: usize,
    pub(crate) size: usize,
}

/// A work-item's sub-group: a warp, on a GPU. [`NdItem::sub_group`](crate::NdItem::sub_group) gives
/// it, and the rules of [`WorkGroup`] hold for it too.
///
/// On every device, the items of a work-group form sub-groups of 32 in the order of their ranks.
/// The last may be smaller.
#[derive(Clone, Copy)]
pub struct SubGroup<'item>(pub(crate) WorkGroup<'item>);

/// The functions that both kinds of group define in terms of their others.
macro_rules! derived_functions {
    () => {
        /// Whether `condition` holds for every item.
        #[inline(always)]
        #[track_caller]
        pub fn all(&self, condition: bool) -> bool {
            !self.any(!condition)
        }

        /// Whether `condition` holds for no item.
        #[inline(always)]
        #[track_caller]
        pub fn none(&self, condition: bool) -> bool {
            !self.any(condition)
        }
    };
}

/// Returns the result where the CPU can work it out in one meeting of the `$group`.
macro_rules! try_at_once {
    ($own:expr, $group:ident, $combination:expr, $value:ident, $combine:ident) => {
        #[cfg(not(target_arch = "nvptx64"))]
        {
            #[allow(unused_imports, reason = "each use names one")]
            use crate::target::Combination::*;
            let whom = (crate::target::Needs::$group, $own.rank);
            if let Some(result) = $own.peers.combine_at_once(whom, $combination, $value, &$combine)
            {
                return result;
            }
        }
    };
}

impl SubGroup<'_> {
    /// The size of a full sub-group.
    pub const MAX_SIZE: usize = LANES;

    /// Which sub-group of the work-group this is.
    #[inline(always)]
    pub fn id(&self) -> usize {
        self.0.rank / LANES
    }

    /// The number of sub-groups in the work-group.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.0.size.div_ceil(LANES)
    }

    /// The caller's position in the sub-group.
    #[inline(always)]
    pub fn lane(&self) -> usize {
        self.0.rank % LANES
    }

    /// The number of items in this sub-group.
    #[inline(always)]
    pub fn size(&self) -> usize {
        let rest = self.0.size - self.id() * LANES;
        if rest < LANES { rest } else { LANES }
    }

    /// Waits for the sub-group. What its items wrote to cells before is visible to them all after.
    #[inline(always)]
    #[track_caller]
    pub fn barrier(&self) {
        self.0.peers.sub_barrier();
    }

    /// The lanes for which `condition` holds, as bits: lane 0 is the lowest.
    #[inline(always)]
    #[track_caller]
    pub fn ballot(&self, condition: bool) -> u32 {
        self.0.peers.ballot(condition)
    }

    /// Whether `condition` holds for some item.
    #[inline(always)]
    #[track_caller]
    pub fn any(&self, condition: bool) -> bool {
        self.ballot(condition) != 0
    }

    derived_functions!();

    /// The `value` of `lane`, or the caller's own if there is no such lane. Each item may name
    /// another.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle<T: Copy + 'static>(&self, value: T, lane: usize) -> T {
        self.value_of(value, if lane < self.size() { lane } else { self.lane() })
    }

    /// The `value` of the lane `distance` below, or the caller's own if there is none.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle_up<T: Copy + 'static>(&self, value: T, distance: usize) -> T {
        let (lane, distance) = (self.lane(), if distance < LANES { distance } else { 0 });
        self.0.peers.value_below(value, lane, distance)
    }

    /// The `value` of the lane `distance` above, or the caller's own if there is none.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle_down<T: Copy + 'static>(&self, value: T, distance: usize) -> T {
        self.shuffle(value, self.lane().saturating_add(distance))
    }

    /// The `value` of the lane `self.lane() ^ mask`, or the caller's own if there is none.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle_xor<T: Copy + 'static>(&self, value: T, mask: usize) -> T {
        self.shuffle(value, self.lane() ^ mask)
    }

    /// The `value` of `lane`, which is the same for every item.
    ///
    /// # Panics
    /// If there is no such lane.
    #[inline(always)]
    #[track_caller]
    pub fn broadcast<T: Copy + 'static>(&self, value: T, lane: usize) -> T {
        self.expect_lane(lane);
        self.value_of(value, lane)
    }

    /// All the items' values, combined in the order of their lanes by the associative `combine`.
    #[inline(always)]
    #[track_caller]
    pub fn reduce<T: Copy + 'static>(&self, value: T, combine: impl Fn(T, T) -> T) -> T {
        try_at_once!(self.0, SUB_GROUP, All, value, combine);
        // The other lanes may have rounded differently, even where they have the whole total.
        self.value_of(self.total_in_first_lane(value, &combine), 0)
    }

    /// As [`reduce`](Self::reduce), over the lanes up to and including the caller's.
    #[inline(always)]
    #[track_caller]
    pub fn inclusive_scan<T: Copy + 'static>(&self, value: T, combine: impl Fn(T, T) -> T) -> T {
        try_at_once!(self.0, SUB_GROUP, UpToOwn, value, combine);
        self.scan_first(LANES, value, &combine)
    }

    /// As [`reduce`](Self::reduce), over the lanes below the caller's. Lane 0 gets `identity`.
    #[inline(always)]
    #[track_caller]
    pub fn exclusive_scan<T: Copy + 'static>(
        &self,
        value: T,
        identity: T,
        combine: impl Fn(T, T) -> T,
    ) -> T {
        try_at_once!(self.0, SUB_GROUP, BelowOwn(identity), value, combine);
        let below = self.shuffle_up(self.inclusive_scan(value, combine), 1);
        if self.lane() == 0 { identity } else { below }
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn expect_lane(&self, lane: usize) {
        assert!(lane < self.size(), "a broadcast from a lane that the sub-group does not have");
    }

    #[inline(always)]
    #[track_caller]
    fn total_in_first_lane<T: Copy + 'static>(&self, value: T, combine: &impl Fn(T, T) -> T) -> T {
        // The driver knows the size of the group, and can drop a test that has only that in it.
        self.reduce_first(self.size(), LANES, self.0.size.is_multiple_of(LANES), value, combine)
    }

    /// Gives lane 0 the total of the first `lanes`, which are `most` or fewer. If they `are_whole`,
    /// they are a power of two, and every other lane has a copy of one of theirs.
    ///
    /// Each step joins neighbouring blocks, so `combine` sees only runs of values, in their order.
    /// The compiler drops the choice of that order where it knows that `combine` commutes.
    #[inline(always)]
    #[track_caller]
    fn reduce_first<T: Copy + 'static>(
        &self,
        lanes: usize,
        most: usize,
        are_whole: bool,
        mut value: T,
        combine: &impl Fn(T, T) -> T,
    ) -> T {
        let (lane, mut distance) = (self.lane(), 1);
        while distance < LANES {
            if distance < most {
                let is_paired = are_whole | (lane | distance < lanes);
                let other = self.0.peers.value_across(value, lane, distance, is_paired);
                let (low, high) =
                    if lane & distance == 0 { (value, other) } else { (other, value) };
                if is_paired {
                    value = combine(low, high);
                }
            }
            distance *= 2;
        }
        value
    }

    /// An inclusive scan in which only the first `lanes` combine anything.
    #[inline(always)]
    #[track_caller]
    fn scan_first<T: Copy + 'static>(
        &self,
        lanes: usize,
        mut value: T,
        combine: &impl Fn(T, T) -> T,
    ) -> T {
        let mut distance = 1;
        while distance < LANES {
            let below = self.shuffle_up(value, distance);
            if self.lane() >= distance && self.lane() < lanes {
                value = combine(below, value);
            }
            distance *= 2;
        }
        value
    }

    #[inline(always)]
    #[track_caller]
    fn value_of<T: Copy + 'static>(&self, value: T, lane: usize) -> T {
        self.0.peers.value_of_lane(value, lane)
    }
}

impl WorkGroup<'_> {
    /// The caller's position in the group. The last dimension varies fastest.
    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of items in the group.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size
    }

    /// As [`NdItem::barrier`](crate::NdItem::barrier).
    #[inline(always)]
    #[track_caller]
    pub fn barrier(&self) {
        self.peers.barrier();
    }

    /// Whether `condition` holds for some item.
    #[inline(always)]
    #[track_caller]
    pub fn any(&self, condition: bool) -> bool {
        self.peers.count(condition) != 0
    }

    derived_functions!();

    /// The `value` of the item at `rank`, which is the same for every item.
    ///
    /// # Panics
    /// If there is no such item.
    #[inline(always)]
    #[track_caller]
    pub fn broadcast<T: Copy + 'static>(&self, value: T, rank: usize) -> T {
        self.expect_rank(rank);
        self.value_of(value, rank)
    }

    /// All the items' values, combined in the order of their ranks by the associative `combine`.
    #[inline(always)]
    #[track_caller]
    pub fn reduce<T: Copy + 'static>(&self, value: T, combine: impl Fn(T, T) -> T) -> T {
        try_at_once!(self, WORK_GROUP, All, value, combine);
        let sub_group = SubGroup(*self);
        let (lane, count) = (sub_group.lane(), sub_group.count());
        let own = sub_group.total_in_first_lane(value, &combine);
        let are_whole = count > 1 && count.is_power_of_two();
        let holder = if are_whole { lane & (count - 1) } else { lane.min(count - 1) } * LANES;
        let offerer = if lane == 0 { Some(self.rank) } else { None };
        let mut total = self.peers.gather_value(own, offerer, holder, count);
        // The first sub-group has a lane for every total, which a short last one may not.
        if self.rank < LANES {
            total = sub_group.reduce_first(count, count, are_whole, total, &combine);
        }
        self.peers.announce_value(total, self.rank)
    }

    /// As [`reduce`](Self::reduce), over the ranks up to and including the caller's.
    #[inline(always)]
    #[track_caller]
    pub fn inclusive_scan<T: Copy + 'static>(&self, value: T, combine: impl Fn(T, T) -> T) -> T {
        try_at_once!(self, WORK_GROUP, UpToOwn, value, combine);
        let scanned = SubGroup(*self).inclusive_scan(value, &combine);
        let before = self.sub_groups_up_to(|id| id.saturating_sub(1), scanned, &combine);
        if self.rank < LANES { scanned } else { combine(before, scanned) }
    }

    /// As [`reduce`](Self::reduce), over the ranks below the caller's. Rank 0 gets `identity`.
    #[inline(always)]
    #[track_caller]
    pub fn exclusive_scan<T: Copy + 'static>(
        &self,
        value: T,
        identity: T,
        combine: impl Fn(T, T) -> T,
    ) -> T {
        try_at_once!(self, WORK_GROUP, BelowOwn(identity), value, combine);
        let sub_group = SubGroup(*self);
        let scanned = sub_group.inclusive_scan(value, &combine);
        let before = self.sub_groups_up_to(|id| id.saturating_sub(1), scanned, &combine);
        let below = sub_group.shuffle_up(scanned, 1);
        match (sub_group.id(), sub_group.lane()) {
            (0, 0) => identity,
            (0, _) => below,
            (_, 0) => before,
            _ => combine(before, below),
        }
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn expect_rank(&self, rank: usize) {
        assert!(rank < self.size, "a broadcast from a rank that the work-group does not have");
    }

    /// Gives sub-group `id` the total of those up to and including `last(id)`, from each item's
    /// inclusive scan over its own.
    #[inline(always)]
    #[track_caller]
    fn sub_groups_up_to<T: Copy + 'static>(
        &self,
        last: impl Fn(usize) -> usize,
        scanned: T,
        combine: &impl Fn(T, T) -> T,
    ) -> T {
        let sub_group = SubGroup(*self);
        let (lane, count) = (sub_group.lane(), sub_group.count());
        // Lane `k` of every sub-group gets the total of sub-group `k`.
        let holder = ((lane + 1) * LANES).min(self.size) - 1;
        let offerer = if lane == sub_group.size() - 1 { Some(self.rank) } else { None };
        let totals = self.peers.relay_value(scanned, offerer, holder, count);
        let totals = sub_group.scan_first(count, totals, combine);
        let own = sub_group.shuffle(totals, last(sub_group.id()));

        // A short last sub-group may lack the lane that it needs. The first has every lane.
        let needed = last(count - 1);
        if needed < self.size - (count - 1) * LANES {
            return own;
        }
        let lent = self.value_of(totals, needed);
        if sub_group.id() == count - 1 { lent } else { own }
    }

    #[inline(always)]
    #[track_caller]
    fn value_of<T: Copy + 'static>(&self, value: T, rank: usize) -> T {
        self.peers.broadcast_value(value, self.rank, rank)
    }
}

impl fmt::Debug for WorkGroup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkGroup").field("rank", &self.rank).field("size", &self.size).finish()
    }
}

impl fmt::Debug for SubGroup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SubGroup").field("id", &self.id()).field("lane", &self.lane()).finish()
    }
}
