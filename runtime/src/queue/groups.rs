//! What a launch with work-groups needs for its reductions, for clusters and for a barrier over its grid.

use std::alloc::Layout;

use sikl_device::__private::{
    Arg, GRID_BARRIER_BYTES, MOST_PARTS, Space, Survey, count_nodes, product, reserved_local_bytes,
};

use crate::error::{error, require};
use crate::lowering::Image;
use crate::memory::{Region, Storage};
use crate::range::{Groups, Shape};
use crate::schedule::Use;
use crate::{Buffer, Queue, Result};

/// Memories that take the place of reductions' own, which have room for only so many groups. Each
/// comes with its position among the launch's.
#[derive(Default)]
pub(super) struct Scratch(Vec<(usize, Region)>);

impl Scratch {
    /// The launch's uses, if they are not its own.
    #[inline]
    pub(super) fn replace_in<'a>(&'a self, uses: &[Use<'a>]) -> Option<Vec<Use<'a>>> {
        (!self.0.is_empty()).then(|| {
            let mut uses = uses.to_vec();
            self.0.iter().for_each(|(index, region)| uses[*index].region = region);
            uses
        })
    }

    fn add(&mut self, first: usize, total: Layout, groups: usize) -> Result<()> {
        let layout = total.size().checked_mul(groups);
        let layout = layout.and_then(|bytes| Layout::from_size_align(bytes, total.align()).ok());
        let layout = layout.ok_or_else(|| {
            error!(OutOfMemory, "cannot allocate a reduction's totals for {groups} work-groups")
        })?;
        self.0.push((first + 1, Storage::unwritten(layout).into_region()));
        self.0.push((first + 2, Buffer::filled(count_nodes(groups), 0u64)?.region.clone()));
        Ok(())
    }
}

/// Checks a launch of a kernel that has the option `cluster`. Its groups divide its range.
pub(super) fn check_clusters<const D: usize>(
    shape: &Shape<D>,
    cluster: usize,
    waits_for_grid: bool,
) -> Result<()> {
    const KERNEL: &str = "a kernel with the option `cluster`";
    let Groups::Work(local) = shape.groups else {
        return Err(error!(InvalidInput, "{KERNEL} needs an `NdRange`"));
    };
    // Clusters leave multiprocessors unused, so fewer groups are resident than the device promises.
    require!(!waits_for_grid, "{KERNEL} cannot have a `GridBarrier`");
    // That would run as one group.
    require!(!shape.space.is_empty(), "{KERNEL} cannot reduce over an empty range");
    let groups = shape.space.extent[D - 1] / local[D - 1];
    require!(
        groups.is_multiple_of(cluster),
        "the launch has {groups} work-groups along its last dimension, which is not a multiple of \
         the kernel's `cluster` of {cluster}"
    );
    Ok(())
}

impl Queue {
    /// Checks a launch in groups of `local`, which divides `space`, and adds what Sikl itself needs
    /// of local memory to `survey`.
    pub(super) fn provide_for_groups<A: Arg, const D: usize>(
        &self,
        (space, local): (Space<D>, [usize; D]),
        image: &Image,
        survey: &mut Survey<D>,
    ) -> Result<Scratch> {
        if space.is_empty() {
            return Ok(Scratch::default());
        }
        let (global, items) = (space.extent, product(local));
        let groups = space.len() / items;
        let mut after_first = (0..D).skip_while(|&d| local[d] == 1).skip(1);
        require!(
            !A::KEEPS_ORDER || after_first.all(|d| local[d] == global[d]),
            "a reduction's operator may not commute, and work-groups of {local:?} in {global:?} \
             would change the order of its values: use groups of neighbouring linear ids, or an \
             `op::Operator` that says `COMMUTES`"
        );

        let mut totals = Vec::new();
        A::POINTERS.each_reduction(0, &mut |first, total| totals.push((first, total)));
        survey.local_bytes = survey.local_bytes.saturating_add(reserved_local_bytes::<A>(items));
        survey.local_align =
            totals.iter().fold(survey.local_align, |all, it| all.max(it.1.align()));
        self.check_local_memory(survey.local_bytes, survey.local_align)?;

        if A::WAITS_FOR_GRID {
            // The registers are budgeted for the largest group that the kernel allows.
            let size = image.max_group_size.unwrap_or(items).min(self.device().max_group_size());
            let bytes = survey.local_bytes - GRID_BARRIER_BYTES;
            let most = self.device().max_resident_groups(size, bytes);
            require!(
                groups <= most,
                "a launch with a `GridBarrier` has {groups} work-groups, but the most that can be \
                 resident is {most}: see `Device::max_resident_groups({size}, {bytes})`"
            );
        }

        let mut scratch = Scratch::default();
        if groups > MOST_PARTS {
            totals.into_iter().try_for_each(|(first, total)| scratch.add(first, total, groups))?;
        }
        Ok(scratch)
    }
}
