//! What a work-item of a launch with work-groups does around its body, on both devices.
//!
//! A group's local memory starts with what the grid's barrier needs, and then has a tree for each
//! reduction. The kernel's own comes after those.

use core::cell::Cell;
use core::mem::MaybeUninit;

use super::arg::run_item;
use super::group_reduce::{Finish, Leaf, Start, tree_bytes};
use super::{Arg, Cursor, LOCAL_ALIGN, product, row_major};
use crate::NdItem;

/// The local memory that a grid's barrier takes.
pub const GRID_BARRIER_BYTES: usize = LOCAL_ALIGN;

/// The local memory that a group of `items` needs before the kernel's own.
pub fn reserved_local_bytes<A: Arg>(items: usize) -> usize {
    let mut bytes = if A::WAITS_FOR_GRID { GRID_BARRIER_BYTES } else { 0 };
    A::POINTERS.each_reduction(0, &mut |_, total| bytes += tree_bytes(total, items));
    bytes
}

/// # Safety
/// `cursor` keeps its promises for `args`, except that its local memory starts with the
/// [reserved](reserved_local_bytes) bytes. Every item of the launch gets one call, and each
/// reduction's memories have room for a tree over the groups.
#[inline(always)]
pub(super) unsafe fn run_in_group<A: Arg, const D: usize>(
    args: &A,
    cursor: Cursor<'_, D>,
    item: NdItem<'_, D>,
    body: impl FnOnce(A::Bound<'_>),
) {
    let mut kept = MaybeUninit::uninit();
    if const { !A::REDUCES && !A::WAITS_FOR_GRID } {
        // SAFETY: passed on from the caller, and nothing is reserved.
        return unsafe { run_item(args, &mut kept, cursor, body) };
    }
    let (own, counts) = (item.group(), item.group_range());
    let (group, groups) = (row_major(item.group_id(), counts), product(counts));
    let trees = cursor.local.wrapping_add(if A::WAITS_FOR_GRID { GRID_BARRIER_BYTES } else { 0 });
    let local = &Cell::new(trees);
    let leaf = Leaf { rank: own.rank, items: own.size, group, groups, local };
    // SAFETY: passed on from the caller. Each phase comes where it says, and starts at the trees.
    unsafe {
        if const { A::REDUCES } {
            args.reduce(kept.write(args.begin(&mut { cursor })), &mut { cursor }, Start(leaf));
        }
        if const { A::WAITS_FOR_GRID } {
            own.peers.join_grid(own.rank);
        }
        own.peers.wait_for_start();
        run_item(args, &mut kept, Cursor { local: local.replace(trees), ..cursor }, body);
        if const { A::REDUCES } {
            args.reduce(kept.assume_init_mut(), &mut { cursor }, Finish(leaf));
        }
        if const { A::WAITS_FOR_GRID } {
            own.peers.leave_grid(own.size, groups);
        }
    }
}
