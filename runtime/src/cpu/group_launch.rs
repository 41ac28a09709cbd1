//! Shares a launch's work-groups among the threads, which run them on stacks or as loops.

use std::cell::Cell;

use sikl_device::__private::{
    Arg, CpuGroup, CpuLaunch, GroupPlace, Looped, OnStack, RunLanes, SameBody, Seats, Space,
    product, reserved_local_bytes, unflatten,
};

use super::groups::{self, LocalMemory, Oversight};
use super::launch::{Kernel, Launch, Memories, panic_error};
use super::sharing::{Batches, Order};
use super::stacks::{self, Stacks};
use super::tables::WithTables;
use super::{check, fibers, grid, panics};
use crate::lowering::Site;
use crate::{NdItem, Result};

/// A launch's ids, the extents of a group, and a group's local bytes with those that are reserved.
type Sizes<const D: usize> = (Space<D>, [usize; D], usize);

/// The closure that makes an item's body as a future.
pub trait SecondForm<A: Arg, Item, Body>:
    Fn(A::Bound<'static>, Item, Looped<'static>) -> Body + Copy + Send + Sync + 'static
{
}

impl<A: Arg, Item, Body, F> SecondForm<A, Item, Body> for F where
    F: Fn(A::Bound<'static>, Item, Looped<'static>) -> Body + Copy + Send + Sync + 'static
{
}

impl Launch {
    /// A launch with work-groups, whose items have a stack each while they wait.
    pub(crate) fn groups<A: Arg, const D: usize>(
        kernel: Kernel,
        sizes: Sizes<D>,
        args: A,
        addresses: &[u64],
        body: impl Fn(A::Bound<'_>, NdItem<'_, D>) + Copy + Send + Sync + 'static,
    ) -> Launch {
        Launch::in_groups(kernel, sizes, (args, addresses), true, move |launch, share| {
            // SAFETY: `on_stacks` keeps the promises about the group and its items.
            share.on_stacks(&|group, stack| unsafe { launch.run_on_stack(body, group, stack) })
        })
    }

    /// The same for a kernel that also comes as `looped`, whose items need no stacks. The checking
    /// device keeps to `body`, in which it sees each step of a group function.
    pub(crate) fn looped_groups<A: Arg, Body: Future<Output = ()>, const D: usize>(
        kernel: Kernel,
        sizes: Sizes<D>,
        args: A,
        addresses: &[u64],
        body: impl Fn(A::Bound<'_>, NdItem<'_, D>) + Copy + Send + Sync + 'static,
        (looped, _): (impl SecondForm<A, NdItem<'static, D>, Body>, SameBody),
    ) -> Launch {
        let needs_stacks = A::WAITS_FOR_GRID || kernel.checks.is_some();
        Launch::in_groups(kernel, sizes, (args, addresses), needs_stacks, move |launch, share| {
            // SAFETY: `on_stacks` and `in_loops` keep the promises about the groups and their items.
            unsafe {
                if needs_stacks {
                    share.on_stacks(&|group, on| launch.run_plainly_on_stack(body, group, on))
                } else {
                    share.in_loops(&|groups, run| launch.run_in_loops(looped, groups, run))
                }
            }
        })
    }

    /// Has each thread call `run_share`. Only a launch with reductions may be empty.
    fn in_groups<A: Arg, const D: usize>(
        kernel: Kernel,
        (space, local_range, local_bytes): Sizes<D>,
        (args, addresses): (A, &[u64]),
        needs_stacks: bool,
        run_share: impl Fn(&CpuLaunch<'_, A, D>, Share<'_, D>) -> Result<()> + Send + Sync + 'static,
    ) -> Launch {
        if const { A::REDUCES } && space.is_empty() {
            // It is here only to give its reductions a result.
            return Launch::range(kernel, space, args, addresses, |_, _| {});
        }
        let memories = Memories(addresses.into());
        let run = move || {
            // SAFETY: the caller of `run` vouches for the memories, and the launch starts here.
            unsafe { memories.clear_results(&args, space) };
            let items = product(local_range);
            let plan = &Plan {
                site: kernel.site,
                first_id: space.start,
                counts: std::array::from_fn(|d| space.extent[d] / local_range[d]),
                local_range,
                local_ids: (0..items).map(|rank| unflatten(rank, local_range)).collect(),
                local_bytes,
                reserved_bytes: reserved_local_bytes::<A>(items),
                waits_for_grid: A::WAITS_FOR_GRID,
            };
            let work = |batches: Batches<'_>, oversight: Oversight<'_>| {
                let (own, pointers) =
                    (WithTables::new(args, oversight.is_checked), memories.pointers());
                // SAFETY: the caller of `run` vouches for the memories.
                let launch = unsafe { CpuLaunch::new(own.args(), &pointers, space) };
                run_share(&launch, Share { plan, batches, oversight })?;
                // SAFETY: the launch is still running.
                unsafe { own.write_back() }.map_err(|caught| panic_error(caught, kernel.site, &[]))
            };
            let id = |item: check::Item| plan.id(item.group, item.rank()).to_vec();
            let most_threads = match needs_stacks {
                true if A::WAITS_FOR_GRID => 1,
                true => stacks::most_groups(items),
                false => usize::MAX,
            };
            kernel.share(
                (product(plan.counts), None, Order::Ascending),
                most_threads,
                (&memories, &id),
                &work,
            )
        };
        Launch { image: kernel.image, run: Box::new(run) }
    }
}

/// What all groups of a launch have in common.
struct Plan<const D: usize> {
    site: &'static Site,
    first_id: [usize; D],
    counts: [usize; D],
    local_range: [usize; D],
    local_ids: Vec<[usize; D]>,
    local_bytes: usize,
    reserved_bytes: usize,
    waits_for_grid: bool,
}

/// What a thread keeps from one group to the next.
struct Room {
    local: LocalMemory,
    seats: Seats,
    stacks: Stacks,
}

impl<const D: usize> Plan<D> {
    fn id(&self, group: usize, rank: usize) -> [usize; D] {
        let (group_id, local_id) = (unflatten(group, self.counts), self.local_ids[rank]);
        GroupPlace { group_id, local_id, local_range: self.local_range }.coords(self.first_id)
    }

    fn new_room(&self) -> Room {
        let (local, seats) = (LocalMemory::new(self.local_bytes), Seats::new(self.local_ids.len()));
        Room { local, seats, stacks: Stacks::default() }
    }

    fn group<'a>(&'a self, group: usize, local: *mut u8, seats: &'a Seats) -> CpuGroup<'a, D> {
        let (id, local_range) = (unflatten(group, self.counts), self.local_range);
        CpuGroup { id, local_range, local_ids: &self.local_ids, local, seats }
    }

    /// Runs `work`, and makes an error of a panic in the group that is then `running`.
    fn catch(&self, running: &Cell<usize>, seats: &Seats, work: &mut dyn FnMut()) -> Result<()> {
        panics::catch(work).map_err(|caught| {
            panic_error(caught, self.site, &self.id(running.get(), seats.running()))
        })
    }
}

/// The groups that fall to one thread. It runs no more of them once one has been given up.
struct Share<'launch, const D: usize> {
    plan: &'launch Plan<D>,
    batches: Batches<'launch>,
    oversight: Oversight<'launch>,
}

type RunGroups<'a, const D: usize> = &'a mut dyn FnMut(RunLanes<'_, D>);

impl<const D: usize> Share<'_, D> {
    fn on_stacks(self, run_items: &dyn Fn(CpuGroup<'_, D>, OnStack<'_>)) -> Result<()> {
        let Share { plan, batches, oversight } = self;
        let run_group = |room: &mut Room, index, oversight: Oversight<'_>| {
            let (local, items) = (room.local.pointers(), plan.local_ids.len());
            let kernels_own = local.start.addr() + plan.reserved_bytes..local.end.addr();
            if oversight.is_checked && !check::start_group(index, items, kernels_own) {
                return Ok(());
            }
            let (group, mut result) = (plan.group(index, local.start, &room.seats), Ok(()));
            plan.catch(&Cell::new(index), group.seats, &mut || {
                let run_items = |stack: OnStack<'_>| run_items(group, stack);
                result = fibers::run(group.seats, &mut room.stacks, oversight, &run_items);
            })?;
            result
        };
        if plan.waits_for_grid {
            return grid::run_together(product(plan.counts), oversight, &|group, oversight| {
                run_group(&mut plan.new_room(), group, oversight)
            });
        }
        let mut room = plan.new_room();
        let mut groups = batches.flatten().take_while(|_| !oversight.has_failed());
        groups.try_for_each(|group| run_group(&mut room, group, oversight))
    }

    fn in_loops(self, lend_loops: &dyn Fn(CpuGroup<'_, D>, RunGroups<'_, D>)) -> Result<()> {
        let Share { plan, batches, oversight } = self;
        let mut groups = batches.flatten().take_while(|_| !oversight.has_failed());
        let (Room { local, seats, .. }, running) = (&mut plan.new_room(), &Cell::new(0));
        plan.catch(running, seats, &mut || {
            lend_loops(plan.group(0, local.pointers().start, seats), &mut |run_lanes| {
                for group in &mut groups {
                    running.set(group);
                    let id = unflatten(group, plan.counts);
                    groups::run(seats, oversight, &mut |lanes, needs| run_lanes(id, lanes, needs));
                }
            });
        })
    }
}
