//! How a launch with reductions is laid over GPU threads.
//!
//! Each block has to combine its threads' totals, so there are few blocks, and each thread takes
//! many steps. In one step it runs one chunk: as many neighbouring ids of a row as it has lanes.

use super::{Geometry, Space, per_dimension, product, unflatten};
use crate::group::LANES;
use crate::reducer::MOST_PARTS;

/// The threads of each block.
pub const SWEEP_THREADS: usize = 256;
/// About as many blocks as a large GPU runs at once.
const BLOCKS_TO_FILL: usize = 1024;
/// Beyond that number, a block is added only for this many steps' worth of chunks.
const STEPS_FOR_A_BLOCK: usize = 16;

/// The chunks of a launch, and which thread runs each.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sweep<const D: usize> {
    space: Space<D>,
    lanes: usize,
    /// The number of chunks along each dimension.
    counts: [usize; D],
}

/// The chunks of one thread: `first + step * stride` for each step, where the launch has them.
pub(super) struct Share {
    pub(super) first: usize,
    pub(super) stride: usize,
    /// The same for every thread.
    #[cfg_attr(not(target_arch = "nvptx64"), allow(dead_code))]
    pub(super) steps: usize,
}

impl<const D: usize> Sweep<D> {
    #[inline(always)]
    pub(super) fn new(space: Space<D>, lanes: usize) -> Self {
        let mut counts = space.extent;
        if counts[D - 1] > 0 {
            counts[D - 1] = (space.start[D - 1] % lanes + counts[D - 1]).div_ceil(lanes);
        }
        Sweep { space, lanes, counts }
    }

    #[inline(always)]
    pub(super) fn chunks(&self) -> usize {
        product(self.counts)
    }

    /// If the launch `keeps_order`, each warp takes a run of chunks, after that of the warp before.
    #[inline(always)]
    pub(super) fn share(&self, thread: usize, blocks: usize, keeps_order: bool) -> Share {
        let threads = blocks * SWEEP_THREADS;
        let steps = self.chunks().div_ceil(threads.max(1));
        if keeps_order {
            Share { first: thread / LANES * steps * LANES + thread % LANES, stride: LANES, steps }
        } else {
            Share { first: thread, stride: threads, steps }
        }
    }

    /// A chunk's first id. It is a multiple of the lanes, so it may be before the start of its row.
    #[inline(always)]
    pub(super) fn first_id(&self, chunk: usize) -> [usize; D] {
        let (start, position) = (self.space.start, unflatten(chunk, self.counts));
        let mut coords = per_dimension(|d| start[d] + position[d]);
        coords[D - 1] = (start[D - 1] / self.lanes + position[D - 1]) * self.lanes;
        coords
    }
}

/// What tells the threads of a launch with reductions apart, beside its [`Geometry`].
#[derive(Clone, Copy, Debug)]
pub struct SweepPlan {
    /// How many ids a chunk has.
    pub lanes: usize,
    /// Whether some operator does not commute.
    pub keeps_order: bool,
}

impl SweepPlan {
    /// What a thread counts as its item while it combines its total with those of others.
    const NO_ITEM: usize = u32::MAX as usize;

    /// Makes `geometry`, which was planned for a plain launch, one over `space`, even if that is
    /// empty.
    pub fn apply<const D: usize>(self, geometry: &mut Geometry, space: Space<D>) {
        let full_blocks = Sweep::new(space, self.lanes).chunks().div_ceil(SWEEP_THREADS);
        let fewest = full_blocks.clamp(1, BLOCKS_TO_FILL);
        geometry.grid = [(full_blocks / STEPS_FOR_A_BLOCK).clamp(fewest, MOST_PARTS) as u32, 1, 1];
        geometry.block = [SWEEP_THREADS as u32, 1, 1];
        geometry.header = super::Header::new(space, [0; D], false);
    }

    /// The id of a thread's `item`th work-item, counting every lane of every step. `None` if it
    /// was running none.
    pub fn work_item<const D: usize>(
        self,
        geometry: &Geometry,
        (block, thread): (u32, u32),
        item: usize,
    ) -> Option<[usize; D]> {
        if item == Self::NO_ITEM {
            return None;
        }
        let sweep = Sweep::new(geometry.header.space(geometry.variant), self.lanes);
        let thread = block as usize * SWEEP_THREADS + thread as usize;
        let share = sweep.share(thread, geometry.grid[0] as usize, self.keeps_order);
        let chunk = share.first + item / self.lanes * share.stride;
        let mut coords = (chunk < sweep.chunks()).then(|| sweep.first_id(chunk))?;
        coords[D - 1] += item % self.lanes;
        Some(coords)
    }
}
