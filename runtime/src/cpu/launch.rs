//! Runs a launch on the CPU device's threads.

use std::cell::Cell;

use sikl_device::__private::{Arg, CpuLaunch, MOST_PARTS, Space};
use smallvec::SmallVec;

use super::brief::History;
use super::groups::Oversight;
use super::sharing::{Batches, Order, share};
use super::tables::WithTables;
use super::{check, panics};
use crate::lowering::{Image, Site};
use crate::{Error, Id, Result};

/// A launch with reductions has this many batches at most, however many threads there are, so that
/// its rounding is always the same.
const REDUCTION_PARTS: usize = 256;
const _: () = assert!(REDUCTION_PARTS <= MOST_PARTS);

/// A launch with its types erased.
pub(crate) struct Launch {
    pub(crate) image: &'static Image,
    pub(super) run: Box<dyn Fn() -> Result<()> + Send + Sync>,
}

/// The addresses of a launch's buffers.
pub(super) struct Memories(pub(super) SmallVec<[u64; 6]>);

impl Memories {
    pub(super) fn pointers(&self) -> SmallVec<[*mut u8; 6]> {
        self.0
            .iter()
            .map(|&address| std::ptr::with_exposed_provenance_mut(address as usize))
            .collect()
    }

    /// # Safety
    /// As for [`CpuLaunch::new`] and [`CpuLaunch::clear_results`].
    pub(super) unsafe fn clear_results<A: Arg, const D: usize>(&self, args: &A, space: Space<D>) {
        if const { A::REDUCES } {
            // SAFETY: passed on from the caller.
            unsafe { CpuLaunch::new(args, &self.pointers(), space).clear_results() };
        }
    }
}

/// A kernel, and how the CPU is to run it.
#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    pub(crate) image: &'static Image,
    pub(crate) site: &'static Site,
    /// Set on the checking device.
    pub(crate) checks: Option<check::Checks>,
}

impl Kernel {
    /// Runs `work` on as many threads as may share it, or on this one under the checker. `id` names
    /// a work-item by its group and its rank.
    pub(super) fn share(
        self,
        batches: (usize, Option<usize>, Order),
        most_threads: usize,
        (memories, id): (&Memories, &dyn Fn(check::Item) -> Vec<usize>),
        work: &(dyn Fn(Batches<'_>, Oversight<'_>) -> Result<()> + Sync),
    ) -> Result<()> {
        let is_checked = self.checks.is_some();
        let most_threads = if is_checked { 1 } else { most_threads };
        let work = |batches: Batches<'_>, failure: &_| {
            work(batches, Oversight { failure, is_checked, grid: None })
        };
        let run =
            || share(batches, (most_threads, Some(History::of(self.image, batches.0))), &work);
        self.checks.map_or_else(run, |checks| check::watch(checks, &memories.0, id, &run))
    }
}

impl Launch {
    /// A launch over a plain range. `args` has no local memory, unless the range is empty.
    pub(crate) fn range<A: Arg, const D: usize>(
        kernel: Kernel,
        space: Space<D>,
        args: A,
        addresses: &[u64],
        body: impl Fn(A::Bound<'_>, Id<'_, D>) + Copy + Send + Sync + 'static,
    ) -> Launch {
        let memories = Memories(addresses.into());
        let part_len = space.len().div_ceil(REDUCTION_PARTS).max(1);
        let run = move || {
            // SAFETY: the caller of `run` vouches for the memories, and the launch starts here.
            unsafe { memories.clear_results(&args, space) };
            let work = |batches: Batches<'_>, oversight: Oversight<'_>| {
                let own = WithTables::new(args, oversight.is_checked);
                let (pointers, failed) = (memories.pointers(), Cell::new([0; D]));
                let caught = panics::catch(|| {
                    // SAFETY: the caller of `run` vouches for the memories.
                    let launch = unsafe { CpuLaunch::new(own.args(), &pointers, space) };
                    for batch in batches {
                        let mut totals = launch.no_totals();
                        // To the checker, each item is a group of its own.
                        let step = if oversight.is_checked { 1 } else { batch.len() };
                        for first in batch.clone().step_by(step) {
                            if oversight.is_checked && !check::start_group(first, 1, 0..0) {
                                return;
                            }
                            let positions = first..first + step;
                            // SAFETY: each position is in the space and in one batch.
                            totals = unsafe {
                                launch.run_range(body, positions, totals, |id| failed.set(id))
                            };
                        }
                        if const { A::REDUCES } {
                            // SAFETY: the batches are the parts, of which there are few enough.
                            unsafe { launch.store_totals(totals, batch.start / part_len) };
                        }
                    }
                });
                caught.map_err(|caught| panic_error(caught, kernel.site, &failed.get()))?;
                // SAFETY: the launch is still running.
                unsafe { own.write_back() }.map_err(|caught| panic_error(caught, kernel.site, &[]))
            };
            let id = |item: check::Item| space.coords(item.group).to_vec();
            let batches = (space.len(), A::REDUCES.then_some(part_len), Order::ByStretches);
            kernel.share(batches, usize::MAX, (&memories, &id), &work)?;
            if const { A::REDUCES } {
                let (pointers, parts) = (memories.pointers(), space.len().div_ceil(part_len));
                // SAFETY: as above, and every part has been stored.
                panics::catch(|| unsafe {
                    CpuLaunch::new(&args, &pointers, space).merge_totals(parts)
                })
                .map_err(|caught| panic_error(caught, kernel.site, &[]))?;
            }
            Ok(())
        };
        Launch { image: kernel.image, run: Box::new(run) }
    }

    /// Keeps the tables of its lists alive for as long as it is.
    #[inline]
    pub(crate) fn keeping(self, tables: Vec<Vec<u64>>) -> Launch {
        if tables.is_empty() {
            return self;
        }
        let Launch { image, run } = self;
        let run = move || {
            let _kept = &tables;
            run()
        };
        Launch { image, run: Box::new(run) }
    }

    /// Runs every work-item, or stops soon after one panics.
    ///
    /// # Safety
    /// The launch's buffers are valid and free of conflicting use.
    pub(crate) unsafe fn run(&self) -> Result<()> {
        (self.run)()
    }
}

pub(super) fn panic_error(caught: panics::Caught, site: &Site, id: &[usize]) -> Error {
    let (file, line) = caught.place.unwrap_or((site.file.into(), site.line));
    Error::kernel_panic(&file, line, id, caught.message)
}
