//! Spreads a scatter's sums over copies of its grid, where that is small and the launch is large.
//!
//! A small grid lies in few parts of the GPU's cache, and each part does one atomic at a time. So
//! the kernel gets zeroed copies in its place, and a second kernel of the same command adds them to it.

use std::alloc::Layout;

use sikl_device::__private::{Addends, Arg};

use super::merge::{COPIES_IN_A_STEP, Merger};
use super::{Allocation, AllocationKind, Gpu, Stream};
use crate::Result;
use crate::memory::{Region, Storage};
use crate::schedule::{Access, Placement, Use};

/// About one for each part of a large card's cache.
const MOST_COPIES: usize = 128;
/// So little is zeroed and added up in a few microseconds.
const MOST_BYTES: usize = 2 << 20;
const LINE_BYTES: usize = 128;
/// With fewer items than these, the two extra steps cost more than the queueing does.
const LEAST_ITEMS: usize = 1 << 18;
const LEAST_ITEMS_FOR_A_BYTE: usize = 256;

/// The copies of one grid.
#[derive(Clone, Copy)]
struct Copies {
    merger: &'static Merger,
    len: usize,
    count: usize,
    stride: usize,
    layout: Layout,
}

/// A launch's captures, of which some scatter into copies.
pub(crate) struct WithCopies<A> {
    /// They must be launched with the pointers of [`WithCopies::redirect`].
    pub(crate) args: A,
    gpu: &'static Gpu,
    /// Each with its place among the pointers, and its memory unless the launch is recorded. As a
    /// buffer, that memory passes from launch to launch. A graph would never forget its failure.
    grids: Vec<(usize, Copies, Option<Region>)>,
}

/// What a launch does before and after its kernel.
pub(crate) struct Merges(Vec<Merge>);

struct Merge {
    copies: Copies,
    from: u64,
    to: u64,
    _memory: Option<Allocation>,
}

impl Copies {
    fn plan(gpu: &'static Gpu, addends: Addends, items: usize) -> Option<Copies> {
        let bytes = addends.len * addends.bytes;
        let stride = bytes.next_multiple_of(LINE_BYTES);
        let count = 1 << MOST_BYTES.checked_div(stride)?.min(MOST_COPIES).checked_ilog2()?;
        if count < COPIES_IN_A_STEP || items < LEAST_ITEMS.max(LEAST_ITEMS_FOR_A_BYTE * bytes) {
            return None;
        }
        let layout = Layout::from_size_align(count * stride, LINE_BYTES).ok()?;
        Some(Copies { merger: gpu.merger(addends)?, len: addends.len, count, stride, layout })
    }
}

impl<A: Arg> WithCopies<A> {
    /// `None` if no scatter among `args` gains from copies in a launch of that many `items`.
    pub(crate) fn plan(
        gpu: &'static Gpu,
        mut args: A,
        items: usize,
        is_recorded: bool,
    ) -> Option<Self> {
        let mut grids = Vec::new();
        args.visit_scatters(0, &mut |place, scatter| {
            if let Some(copies) = scatter.addends().and_then(|it| Copies::plan(gpu, it, items)) {
                // SAFETY: `redirect` leads the pointer to such copies.
                unsafe { scatter.lend_copies(copies.count as u32, copies.stride as u32) };
                let memory =
                    (!is_recorded).then(|| Storage::unwritten(copies.layout).into_region());
                grids.push((place, copies, memory));
            }
        });
        (!grids.is_empty()).then_some(WithCopies { args, gpu, grids })
    }

    /// The captures' `own` uses, and then those of the copies.
    pub(crate) fn uses<'all>(&'all self, own: &[Use<'all>]) -> Vec<Use<'all>> {
        let (access, placement) = (Access::Overwrite, Placement::Device);
        let regions = self.grids.iter().filter_map(|(.., memory)| memory.as_ref());
        own.iter().copied().chain(regions.map(|region| Use { region, access, placement })).collect()
    }

    /// Turns the addresses of [`WithCopies::uses`] into the kernel's pointers.
    pub(crate) fn redirect(&self, pointers: &mut Vec<u64>) -> Result<Merges> {
        let own =
            pointers.len() - self.grids.iter().filter(|(.., memory)| memory.is_some()).count();
        let mut added: Vec<_> = pointers.drain(own..).rev().collect();
        let merges = self.grids.iter().map(|&(place, copies, _)| {
            let (from, _memory) = match added.pop() {
                Some(address) => (address, None),
                None => {
                    let own = Allocation::new(self.gpu, AllocationKind::Device, copies.layout)?;
                    (own.address(), Some(own))
                }
            };
            Ok(Merge { copies, from, to: std::mem::replace(&mut pointers[place], from), _memory })
        });
        merges.collect::<Result<_>>().map(Merges)
    }
}

impl Merges {
    /// Enqueues `kernel` between the zeroing of the copies and their merging.
    ///
    /// # Safety
    /// As for [`Stream::copy`], for the grids and the copies.
    pub(super) unsafe fn around(
        &self,
        stream: &Stream,
        kernel: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // SAFETY: passed on from the caller, and the numbers are those of the copies' layout.
        unsafe {
            self.0
                .iter()
                .try_for_each(|it| stream.set(it.from, it.copies.layout.size(), &[0; 4]))?;
            kernel()?;
            self.0.iter().try_for_each(|&Merge { copies, from, to, .. }| {
                let Copies { merger, len, count, stride, .. } = copies;
                merger.enqueue(stream, (from, count, stride), to, len)
            })
        }
    }
}
