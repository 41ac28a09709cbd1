//! How the items of a launch with work-groups combine their totals, on both devices.
//!
//! An item that has returned must be gone, or its group's barriers would wait for it. So none waits
//! for another: each leaves its total in a tree, and whichever is the last at a node combines that
//! node's totals in order. One tree in local memory joins a group's items, and one more joins the
//! groups. A node above an item that has panicked is never complete, so it reads no missing total.

use core::alloc::Layout;
use core::cell::Cell;
use core::sync::atomic::Ordering::{Acquire, Release};

use super::{LOCAL_ALIGN, Phase};
use crate::MemoryScope::{self, Device, WorkGroup};
use crate::op::Operator;
use crate::reducer::{Running, STARTED};
use crate::target::{Arithmetic, Bits, unwatched_fence};

/// The totals that one node combines.
const FAN_IN: usize = 32;
/// A group's tree has its counters in this many bytes, before its totals.
const COUNTER_BYTES: usize = LOCAL_ALIGN;
const _: () = assert!(count_nodes(1024) * size_of::<u32>() <= COUNTER_BYTES);

/// The nodes of a tree over `totals`, each of which needs a counter.
#[inline(always)]
pub const fn count_nodes(mut totals: usize) -> usize {
    let mut nodes = 0;
    while totals > 1 {
        totals = totals.div_ceil(FAN_IN);
        nodes += totals;
    }
    nodes
}

/// The local memory that one reduction takes in a group of `items`.
#[inline(always)]
pub(super) fn tree_bytes(total: Layout, items: usize) -> usize {
    COUNTER_BYTES + (total.size() * items).next_multiple_of(LOCAL_ALIGN)
}

/// Where a work-item's total goes.
#[derive(Clone, Copy)]
pub(super) struct Leaf<'a> {
    pub(super) rank: usize,
    pub(super) items: usize,
    pub(super) group: usize,
    pub(super) groups: usize,
    /// The local memory of the next reduction. A phase moves it past each.
    pub(super) local: &'a Cell<*mut u8>,
}

impl Leaf<'_> {
    /// The counters and the totals of the group's tree.
    #[inline(always)]
    fn next_tree<T>(self) -> (*mut u32, *mut T) {
        let start = self.local.get();
        self.local.set(start.wrapping_add(tree_bytes(Layout::new::<T>(), self.items)));
        (start.cast(), start.wrapping_add(COUNTER_BYTES).cast())
    }
}

/// Comes before the body in every item, and in rank 0 before any item of its group finishes.
#[derive(Clone, Copy)]
pub(super) struct Start<'a>(pub(super) Leaf<'a>);

impl Phase for Start<'_> {
    #[inline(always)]
    unsafe fn run<T: Copy, Op: Operator<T>>(self, reduction: Running<'_, T, Op>) {
        let (counters, _) = self.0.next_tree::<T>();
        if self.0.rank != 0 {
            return;
        }
        if self.0.group == 0 {
            // SAFETY: no item reaches the root until this one has finished.
            unsafe { reduction.clear_result() };
        }
        for node in 0..count_nodes(self.0.items) {
            // SAFETY: the launch reserved this memory. Plain stores would become a loop over bytes.
            unsafe { u32::atomic_store(counters.add(node), 0, WorkGroup) };
        }
        // The first group under each child of a node counts that child as started.
        let (mut index, mut count, mut first_node) = (self.0.group, self.0.groups, 0);
        while count > 1 {
            let node = first_node + index / FAN_IN;
            // SAFETY: there is a counter for each node, which is reached only atomically.
            unsafe { u64::fetch_add(reduction.progress.add(node), STARTED, Device) };
            if !index.is_multiple_of(FAN_IN) {
                break;
            }
            (index, count) = (index / FAN_IN, count.div_ceil(FAN_IN));
            first_node += count;
        }
    }
}

/// Comes after the body, in every item.
#[derive(Clone, Copy)]
pub(super) struct Finish<'a>(pub(super) Leaf<'a>);

impl Phase for Finish<'_> {
    #[inline(always)]
    unsafe fn run<T: Copy, Op: Operator<T>>(self, reduction: Running<'_, T, Op>) {
        let (Leaf { rank, items, group, groups, .. }, operator) = (self.0, reduction.operator);
        let (counters, totals) = self.0.next_tree::<T>();
        // SAFETY: each tree has room for its totals and its counters, which `Start` has prepared.
        // Each leaf has one item or one group, so one item in all reaches the root.
        unsafe {
            let in_group = |node, children| {
                u32::fetch_add(counters.add(node), 1, WorkGroup) as usize == children - 1
            };
            let in_launch = |node, children| {
                let counter = reduction.progress.add(node);
                let whole = children as u64 * (STARTED + 1);
                let is_last = u64::fetch_add(counter, 1, Device) == whole - 1;
                if is_last {
                    u64::atomic_store(counter, 0, Device);
                }
                is_last
            };
            let tree = Tree { totals, leaves: items, scope: WorkGroup };
            let Some(total) = tree.climb(rank, *reduction.total, operator, in_group) else {
                return;
            };
            let tree = Tree { totals: reduction.parts, leaves: groups, scope: Device };
            let Some(total) = tree.climb(group, total, operator, in_launch) else { return };
            reduction.set_result(total);
        }
    }
}

/// All there is to a launch with no work-items. It runs once.
#[cfg(target_arch = "nvptx64")]
#[derive(Clone, Copy)]
pub(super) struct Empty;

#[cfg(target_arch = "nvptx64")]
impl Phase for Empty {
    #[inline(always)]
    unsafe fn run<T: Copy, Op: Operator<T>>(self, reduction: Running<'_, T, Op>) {
        // SAFETY: the launch has no other thread.
        unsafe { reduction.set_result(reduction.identity) }
    }
}

/// A node's total takes the place of its first leaf's.
struct Tree<T> {
    totals: *mut T,
    leaves: usize,
    scope: MemoryScope,
}

impl<T: Copy> Tree<T> {
    /// Carries `total` up from leaf `index`. Returns that of all leaves if the caller is the last.
    ///
    /// # Safety
    /// No other call gets this leaf. `is_last(node, children)` counts the caller atomically, and
    /// holds only if it completes the node.
    #[inline(always)]
    unsafe fn climb(
        self,
        mut index: usize,
        mut total: T,
        operator: &impl Operator<T>,
        is_last: impl Fn(usize, usize) -> bool,
    ) -> Option<T> {
        let (mut count, mut stride, mut first_node) = (self.leaves, 1, 0);
        while count > 1 {
            let first = index / FAN_IN * FAN_IN;
            let children = FAN_IN.min(count - first);
            // SAFETY: the place is the caller's until it is counted.
            unsafe { self.totals.add(index * stride).write(total) };
            unwatched_fence(Release, self.scope);
            if !is_last(first_node + index / FAN_IN, children) {
                return None;
            }
            unwatched_fence(Acquire, self.scope);
            // SAFETY: each child wrote its total before it was counted, and the fences show it here.
            let of_child =
                |child: usize| unsafe { self.totals.add((first + child) * stride).read() };
            total = of_child(0);
            for child in 1..children {
                total = operator.apply(total, of_child(child));
            }
            (index, count, stride) = (index / FAN_IN, count.div_ceil(FAN_IN), stride * FAN_IN);
            first_node += count;
        }
        Some(total)
    }
}
