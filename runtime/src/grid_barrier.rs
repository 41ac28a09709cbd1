//! A barrier over all the work-groups of a launch.

use sikl_device::__private::{GRID_BARRIER_BYTES, GridBarrierArg, LOCAL_ALIGN};

use crate::lowering::ReadCapture;
use crate::schedule::Uses;
use crate::{Device, DeviceKind, SubGroup};

/// Every GPU holds this many on a multiprocessor, and this many items still get 64 registers each.
const ITEMS_FOR_A_UNIT: usize = 1024;
const GROUPS_FOR_A_UNIT: usize = 16;
/// What CUDA keeps of a multiprocessor's local memory for each group.
const DRIVERS_LOCAL_BYTES: usize = 1024;

/// On the CPU each item that waits has a stack, and each group its local memory.
const ITEMS_FOR_THE_CPU: usize = 8192;
const GROUPS_FOR_THE_CPU: usize = 256;

/// A barrier for all the work-items of an [`NdRange`](crate::NdRange) launch: the root group's in
/// SYCL, and `grid.sync()` in CUDA.
///
/// Make it outside the kernel and name it inside, where it is a
/// [`GridBarrierView`](crate::GridBarrierView). All groups of such a launch run at once, so it may
/// have no more than [`Device::max_resident_groups`].
///
/// ```
/// use sikl::{GridBarrier, prelude::*};
///
/// #[kernel]
/// fn main() -> sikl::Result<()> {
///     let (q, mut x) = (Queue::new()?, Buffer::from(Vec::from_iter(0..256u32)));
///     let (grid, cells) = (GridBarrier::new(), x.cells());
///     q.parallel_for(NdRange::new([256], [64]), |it| {
///         let mirrored = cells[255 - it.id()].get();
///         grid.wait(it);
///         cells[it.id()].set(mirrored);
///     })?;
///     assert_eq!(x.to_vec()?, Vec::from_iter((0..256).rev()));
///     Ok(())
/// }
/// ```
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct GridBarrier {}

impl GridBarrier {
    /// Declares the barrier. Each launch that names it gets its own.
    pub const fn new() -> Self {
        GridBarrier {}
    }
}

// SAFETY: the barrier takes no pointer.
#[diagnostic::do_not_recommend]
unsafe impl ReadCapture for GridBarrier {
    type Arg<const OWN: bool> = GridBarrierArg;

    #[inline]
    fn capture<'borrow, const OWN: bool>(&'borrow self, _: &mut Uses<'borrow>) -> GridBarrierArg {
        GridBarrierArg
    }
}

impl Device {
    /// The most work-groups that a launch with a [`GridBarrier`] may have, if each has `group_size`
    /// items and `local_bytes` of local memory. It is 0 if the device cannot run even one.
    ///
    /// It holds for any kernel, since each is compiled to few enough registers. For one with the
    /// option `max_group_size`, pass that size.
    pub fn max_resident_groups(&self, group_size: usize, local_bytes: usize) -> usize {
        let (items, bytes) = (group_size.max(1), local_bytes.saturating_add(GRID_BARRIER_BYTES));
        if items > self.max_group_size() || bytes > self.max_local_bytes() {
            return 0;
        }
        if self.kind() == DeviceKind::Cpu {
            return GROUPS_FOR_THE_CPU.min(ITEMS_FOR_THE_CPU / items);
        }
        // A kernel's few static bytes come before the rest.
        let taken =
            |bytes: usize| LOCAL_ALIGN + bytes.next_multiple_of(LOCAL_ALIGN) + DRIVERS_LOCAL_BYTES;
        let by_memory = taken(self.max_local_bytes()) / taken(bytes);
        let by_items = ITEMS_FOR_A_UNIT / items.next_multiple_of(SubGroup::MAX_SIZE);
        self.compute_units() * GROUPS_FOR_A_UNIT.min(by_items).min(by_memory)
    }
}
