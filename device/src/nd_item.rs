use core::fmt;

use crate::abi::{Space, per_dimension, product, row_major};
use crate::target::Peers;
use crate::{Id, SubGroup, WorkGroup};

/// A work-item of an `NdRange` launch: its global id and its place in its work-group.
#[derive(Clone, Copy)]
pub struct NdItem<'item, const D: usize = 1> {
    id: Id<'item, D>,
    place: GroupPlace<D>,
    peers: Peers<'item>,
}

/// Where a work-item stands among the work-groups of a launch.
#[derive(Clone, Copy, Debug)]
pub struct GroupPlace<const D: usize> {
    /// Which group it is in.
    pub group_id: [usize; D],
    /// Which item of that group it is.
    pub local_id: [usize; D],
    /// The extents of every group.
    pub local_range: [usize; D],
}

impl<const D: usize> GroupPlace<D> {
    /// The item's global coordinates, in a launch whose first id is `start`.
    #[inline(always)]
    pub fn coords(&self, start: [usize; D]) -> [usize; D] {
        per_dimension(|d| start[d] + self.group_id[d] * self.local_range[d] + self.local_id[d])
    }
}

impl<'item, const D: usize> NdItem<'item, D> {
    /// # Safety
    /// `place` lies in `space`, and no other work-item of the launch gets the same.
    #[inline(always)]
    pub(crate) unsafe fn new(place: GroupPlace<D>, space: Space<D>, peers: Peers<'item>) -> Self {
        // SAFETY: the caller's promise is the one `Id` asks for.
        let id = unsafe { Id::new(place.coords(space.start), space) };
        NdItem { id, place, peers }
    }

    /// The global id. It includes the launch's offset, which the other positions do not.
    #[inline(always)]
    pub fn id(&self) -> Id<'item, D> {
        self.id
    }

    /// The position within the work-group.
    #[inline(always)]
    pub fn local_id(&self) -> [usize; D] {
        self.place.local_id
    }

    /// The position of the work-group within the launch.
    #[inline(always)]
    pub fn group_id(&self) -> [usize; D] {
        self.place.group_id
    }

    /// The extents of a work-group.
    #[inline(always)]
    pub fn local_range(&self) -> [usize; D] {
        self.place.local_range
    }

    /// The number of work-groups along each dimension.
    #[inline(always)]
    pub fn group_range(&self) -> [usize; D] {
        per_dimension(|d| self.id.range()[d] / self.place.local_range[d].max(1))
    }

    /// The work-group, for its votes, broadcasts, reductions and scans.
    #[inline(always)]
    pub fn group(&self) -> WorkGroup<'item> {
        let GroupPlace { local_id, local_range, .. } = self.place;
        // No group has more than 1,024 items, and saying so keeps the arithmetic narrow.
        let (rank, size) = (row_major(local_id, local_range) % 1024, product(local_range) % 2048);
        WorkGroup { peers: self.peers, rank, size }
    }

    /// The sub-group, which also has shuffles and ballots.
    #[inline(always)]
    pub fn sub_group(&self) -> SubGroup<'item> {
        SubGroup(self.group())
    }

    /// Call this in a loop that waits for another work-item to write a cell. It lets the rest of
    /// the group run, and it ends the caller if the launch has panicked, so that nothing waits for
    /// an item that is gone. Wait only for work-groups that are known to have started.
    #[inline(always)]
    #[track_caller]
    pub fn pause(&self) {
        self.peers.pause();
    }

    /// Waits for the items of this work-group that have not returned. What they wrote to cells
    /// before the barrier is visible to the whole group after it.
    #[inline(always)]
    #[track_caller]
    pub fn barrier(&self) {
        self.peers.barrier();
    }
}

impl<const D: usize> fmt::Debug for NdItem<'_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NdItem")
            .field("id", &self.id)
            .field("group_id", &self.place.group_id)
            .field("local_id", &self.place.local_id)
            .finish()
    }
}
