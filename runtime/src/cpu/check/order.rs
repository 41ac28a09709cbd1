//! Which accesses happen before the running work-item's next one.
//!
//! One clock ticks at every barrier and release, so a barrier is only the time at which it was
//! passed. What fences and atomics carry from item to item is a graph of releases. Vector clocks
//! would grow with the number of work-items; the graph is searched only when two accesses conflict.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Release, SeqCst};

use sikl_device::__private::Touch;

use crate::{MemoryScope, SubGroup};

const LANES: usize = SubGroup::MAX_SIZE;

/// A work-item, by its group's linear id and its rank there.
#[derive(Clone, Copy, Default)]
pub(in crate::cpu) struct Item {
    pub(in crate::cpu) group: usize,
    rank: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Distance {
    SameItem,
    SameSubGroup,
    SameGroup,
    OtherGroup,
}

impl Distance {
    pub(super) const COUNT: usize = 4;
}

impl Item {
    pub(in crate::cpu) fn rank(self) -> usize {
        self.rank
    }

    pub(super) fn distance(self, other: Item) -> Distance {
        match self {
            _ if self.group != other.group => Distance::OtherGroup,
            _ if self.rank / LANES != other.rank / LANES => Distance::SameGroup,
            _ if self.rank != other.rank => Distance::SameSubGroup,
            _ => Distance::SameItem,
        }
    }
}

/// When an item did something.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) item: Item,
    time: u64,
}

/// What an item has seen of its own group: for each [`Distance`], all before a time.
#[derive(Clone, Copy, Default)]
struct Horizon {
    item: Item,
    before: [u64; Distance::COUNT],
}

impl Horizon {
    fn covers(&self, moment: Moment) -> bool {
        moment.time < self.before[self.item.distance(moment.item) as usize]
    }
}

/// A set of releases: the index of a [`Node`], or 0 for none.
type Releases = usize;

struct Node {
    /// Nothing from this time on is covered by the node or its parents.
    time: u64,
    /// What the release carries. It is empty if the node only joins its parents.
    horizon: Horizon,
    parents: [Releases; 2],
    last_search: u64,
}

/// Releases that count within one work-group, and those of them that count beyond it.
#[derive(Clone, Copy, Default)]
struct Scoped {
    near: Releases,
    far: Releases,
}

#[derive(Clone, Copy, Default)]
struct Member {
    acquired: Releases,
    /// What its atomic reads have seen, and its next acquiring fence takes.
    seen: Scoped,
    /// What its last releasing fence left for its atomic writes to carry.
    released: Scoped,
}

/// The part of an [`Order`] that belongs to one work-group.
#[derive(Default)]
pub(super) struct GroupOrder {
    running: Item,
    members: Vec<Member>,
    last_barrier: u64,
    last_sub_group_barriers: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Order {
    clock: u64,
    /// That of the group which is running.
    pub(super) group: GroupOrder,
    last_grid_barrier: u64,
    nodes: Vec<Node>,
    searches: u64,
    /// By address, what a cell's value carries, and the group for which `near` counts.
    carried: BTreeMap<usize, (usize, Scoped)>,
}

impl Order {
    pub(super) fn start_group(&mut self, group: usize, items: usize) {
        (self.group.running, self.group.last_barrier) = (Item { group, rank: 0 }, 0);
        self.group.members.clear();
        self.group.members.resize(items, Member::default());
        self.group.last_sub_group_barriers.clear();
        self.group.last_sub_group_barriers.resize(items.div_ceil(LANES), 0);
    }

    pub(super) fn switch_to(&mut self, rank: usize) {
        self.group.running.rank = rank;
    }

    pub(super) fn item_at(&self, rank: usize) -> Item {
        Item { rank, ..self.group.running }
    }

    pub(super) fn now(&self) -> Moment {
        Moment { item: self.group.running, time: self.clock }
    }

    pub(super) fn barrier(&mut self) {
        self.group.last_barrier = self.share_among(0..self.group.members.len());
    }

    pub(super) fn grid_barrier(&mut self) {
        self.clock += 1;
        self.last_grid_barrier = self.clock;
    }

    pub(super) fn sub_group_barrier(&mut self, first: usize) {
        let ranks = first..self.group.members.len().min(first + LANES);
        self.group.last_sub_group_barriers[first / LANES] = self.share_among(ranks);
    }

    /// Gives each of these items what any of them has acquired, and returns the new time.
    fn share_among(&mut self, ranks: Range<usize>) -> u64 {
        let (mut all, mut previous) = (0, 0);
        for rank in ranks.clone() {
            let acquired = self.group.members[rank].acquired;
            if std::mem::replace(&mut previous, acquired) != acquired {
                all = self.join(all, acquired);
            }
        }
        self.group.members[ranks].iter_mut().for_each(|member| member.acquired = all);
        self.clock += 1;
        self.clock
    }

    pub(super) fn fence(&mut self, ordering: Ordering, scope: MemoryScope) {
        let (mut member, is_far) =
            (self.group.members[self.group.running.rank], scope > MemoryScope::WorkGroup);
        if matches!(ordering, Acquire | AcqRel | SeqCst) {
            let far = if is_far { std::mem::take(&mut member.seen.far) } else { 0 };
            let seen = self.join(std::mem::take(&mut member.seen.near), far);
            member.acquired = self.join(member.acquired, seen);
        }
        if matches!(ordering, Release | AcqRel | SeqCst) {
            let horizon = self.horizon();
            self.clock += 1;
            let release = self.add_node(horizon, [member.acquired, 0]);
            let far = if is_far { release } else { member.released.far };
            member.released = Scoped { near: release, far };
        }
        self.group.members[self.group.running.rank] = member;
    }

    /// Passes releases through the cell at `address`, as the running item's access does.
    pub(super) fn pass_through(
        &mut self,
        address: usize,
        touch: Touch,
        scope: Option<MemoryScope>,
    ) {
        if self.nodes.is_empty() {
            return;
        }
        // Only an update keeps what the old value carried.
        if touch == Touch::Write {
            self.carried.remove(&address);
        }
        let Some(scope) = scope else { return };
        let Item { group, rank } = self.group.running;
        let (Member { mut seen, released, .. }, is_far) =
            (self.group.members[rank], scope > MemoryScope::WorkGroup);
        let (writers, mut carried) = self.carried.get(&address).copied().unwrap_or_default();
        if writers != group {
            carried.near = 0;
        }
        if touch != Touch::Write {
            seen.near = self.join(seen.near, carried.near);
            seen.far = self.join(seen.far, if is_far { carried.far } else { 0 });
            self.group.members[rank].seen = seen;
        }
        if touch != Touch::Read && released.near != 0 {
            carried.near = self.join(carried.near, released.near);
            carried.far = self.join(carried.far, if is_far { released.far } else { 0 });
            self.carried.insert(address, (group, carried));
        }
    }

    /// Whether `moment` happens before whatever the running item does next.
    pub(super) fn precedes(&mut self, moment: Moment) -> bool {
        if moment.time < self.last_grid_barrier || self.horizon().covers(moment) {
            return true;
        }
        self.searches += 1;
        let mut unvisited = vec![self.group.members[self.group.running.rank].acquired];
        while let Some(releases) = unvisited.pop() {
            let Some(node) = releases.checked_sub(1).map(|index| &mut self.nodes[index]) else {
                continue;
            };
            let is_new = std::mem::replace(&mut node.last_search, self.searches) != self.searches;
            if is_new && moment.time < node.time {
                if node.horizon.covers(moment) {
                    return true;
                }
                unvisited.extend(node.parents);
            }
        }
        false
    }

    fn horizon(&self) -> Horizon {
        let sub_group = self.group.last_sub_group_barriers[self.group.running.rank / LANES];
        let before =
            [self.clock + 1, sub_group.max(self.group.last_barrier), self.group.last_barrier, 0];
        Horizon { item: self.group.running, before }
    }

    fn join(&mut self, first: Releases, second: Releases) -> Releases {
        match (first, second) {
            (0, only) | (only, 0) => only,
            // A loop that polls a cell would otherwise add a node each time round.
            _ if first == second || self.nodes[first - 1].parents.contains(&second) => first,
            _ => self.add_node(Horizon::default(), [first, second]),
        }
    }

    fn add_node(&mut self, horizon: Horizon, parents: [Releases; 2]) -> Releases {
        self.nodes.push(Node { time: self.clock, horizon, parents, last_search: 0 });
        self.nodes.len()
    }
}
