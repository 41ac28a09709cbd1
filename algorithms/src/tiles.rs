//! What the algorithms that give each work-group a tile of the input have in common.

use std::sync::atomic::Ordering;

use sikl::prelude::*;
use sikl::{Atomic, Cell, MemoryScope, SubGroup};

pub(crate) const LANES: usize = SubGroup::MAX_SIZE;

/// One group of `items` for each tile of `len` elements.
pub(crate) fn one_group_a_tile(len: usize, tile: usize, items: usize) -> NdRange {
    NdRange::new([len.div_ceil(tile) * items], [items])
}

/// Gives the group the next tile. A group waits only for earlier tiles, which in this order are
/// sure to have started, however the device schedules its groups.
#[inline(always)]
pub(crate) fn claim_tile(it: NdItem<'_>, claimed: &Cell<u64>) -> usize {
    let group = it.group();
    // 2^32 tiles would not fit any memory.
    let tile = if group.rank() == 0 { claimed.fetch_add(1) as u32 } else { 0 };
    group.broadcast(tile, 0) as usize
}

/// A word that holds a whole message to another group, so it needs no ordering.
#[inline(always)]
pub(crate) fn mailbox(cell: &Cell<u64>) -> Atomic<'_, u64> {
    cell.atomic(Ordering::Relaxed, MemoryScope::Device)
}

/// Calls `step` for each index below `N`, with no loop. An array stays in a GPU's registers only
/// if every index into it is a constant.
#[inline(always)]
pub(crate) fn unrolled<const N: usize>(mut step: impl FnMut(usize)) {
    macro_rules! steps {
        ($($index:literal)*) => {$(
            if const { $index < N } {
                step($index);
            }
        )*};
    }
    const { assert!(N <= 24) };
    steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23);
}

/// The bits of the lanes below the caller's.
#[inline(always)]
pub(crate) fn lanes_below(sub_group: SubGroup<'_>) -> u32 {
    (1 << sub_group.lane()) - 1
}
