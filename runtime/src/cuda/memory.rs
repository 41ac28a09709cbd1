//! Memory from the driver.

use std::alloc::Layout;
use std::collections::VecDeque;
use std::ffi::c_void;

use super::driver::types::{
    CU_MEM_ATTACH_GLOBAL, CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE,
    CUDA_ERROR_OUT_OF_MEMORY,
};
use super::driver::{DriverError, call};
use super::{Gpu, Stream};
use crate::{Device, Error, Result};

/// What every allocation of the driver is aligned to.
const DRIVER_ALIGN: usize = 256;
/// Freeing waits for the whole GPU, so freed blocks are kept for requests of about their size.
const MOST_FREED_BLOCKS: usize = 1024;
/// Together they hold at most this fraction of the GPU's memory.
const FREED_SHARE: usize = 8;
/// A smaller request gets no block that is larger, so that a memory checker sees an access beyond its padding.
const LEAST_LOOSE_BYTES: usize = 64 << 10;
/// LLVM turns three aligned loads into one of four. That cannot fault, but a memory checker would report it.
const WIDEST_LOAD: usize = 16;

fn padded_size(layout: Layout) -> usize {
    layout.size().max(1).next_multiple_of(WIDEST_LOAD)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// A whole word, or every address that holds one is copied in odd pieces.
#[repr(usize)]
pub(crate) enum AllocationKind {
    /// From `cuMemAlloc`, not from a pool, because MPI libraries cannot share pool memory.
    Device,
    /// Host memory that every GPU reaches at the same address.
    Pinned,
    Managed,
}

/// Memory that is freed on drop. Its owner keeps it until no command uses it.
pub(crate) struct Allocation {
    pub(crate) gpu: &'static Gpu,
    pub(crate) kind: AllocationKind,
    block: RawBlock,
    address: u64,
}

#[derive(Clone, Copy)]
struct RawBlock {
    base: u64,
    bytes: usize,
}

impl RawBlock {
    fn suits(self, bytes: usize) -> bool {
        let slack = if bytes < LEAST_LOOSE_BYTES { 0 } else { bytes / 4 };
        self.bytes.checked_sub(bytes).is_some_and(|excess| excess <= slack)
    }
}

/// Device memory that nothing uses, oldest first.
#[derive(Default)]
pub(super) struct FreedBlocks {
    blocks: VecDeque<RawBlock>,
    bytes: usize,
}

impl FreedBlocks {
    fn take(&mut self, index: usize) -> Option<RawBlock> {
        self.blocks.remove(index).inspect(|block| self.bytes -= block.bytes)
    }
}

impl Allocation {
    /// Allocates memory with unspecified contents.
    pub(crate) fn new(gpu: &'static Gpu, kind: AllocationKind, layout: Layout) -> Result<Self> {
        let padding = layout.align().saturating_sub(DRIVER_ALIGN);
        let bytes = padded_size(layout) + padding;
        let (place, capacity) = match kind {
            AllocationKind::Pinned => (Device::cpu(), Device::cpu().memory_bytes()),
            _ => (gpu.device, gpu.device.memory_bytes()),
        };
        let too_large = || -> Result<Self> {
            Err(Error::out_of_memory(layout.size(), place.name(), place.free_memory_bytes()?))
        };
        // The driver would grant managed memory of any size, and fail when it is touched.
        if bytes > capacity {
            return too_large();
        }

        let reused = (kind == AllocationKind::Device).then(|| gpu.reuse(bytes)).flatten();
        gpu.bind()?;
        let is_full = |error: &DriverError| error.code == CUDA_ERROR_OUT_OF_MEMORY;
        let block = match reused.map_or_else(|| allocate(kind, bytes), Ok) {
            Err(error) if is_full(&error) && gpu.release_freed(0, 0) => allocate(kind, bytes),
            result => result,
        };
        match block {
            Err(error) if is_full(&error) => too_large(),
            block => {
                let block = block?;
                Ok(Allocation {
                    gpu,
                    kind,
                    block,
                    address: block.base.next_multiple_of(layout.align() as u64),
                })
            }
        }
    }

    /// Device memory that has been freed, if some suits.
    pub(crate) fn reused(gpu: &'static Gpu, layout: Layout) -> Option<Self> {
        let block = (layout.align() <= DRIVER_ALIGN).then(|| gpu.reuse(padded_size(layout)))??;
        Some(Allocation { gpu, kind: AllocationKind::Device, block, address: block.base })
    }

    /// Whether this can stand for a new allocation of `layout`.
    pub(crate) fn suits(&self, layout: Layout) -> bool {
        self.address == self.block.base
            && layout.align() <= DRIVER_ALIGN
            && self.block.suits(padded_size(layout))
    }

    /// Device memory that holds a copy of `layout.size()` bytes.
    ///
    /// # Safety
    /// `source` is valid for reading that many.
    pub(crate) unsafe fn with_copy_of(
        gpu: &'static Gpu,
        source: *const u8,
        layout: Layout,
    ) -> Result<Self> {
        let allocation = Allocation::new(gpu, AllocationKind::Device, layout)?;
        let from = source.expose_provenance() as u64;
        // SAFETY: the new memory is ours alone, and the copy ends before this function does.
        Stream::run_now(gpu, |stream| unsafe {
            stream.copy(from, allocation.address(), layout.size())
        })?;
        Ok(allocation)
    }

    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.address
    }
}

fn allocate(kind: AllocationKind, bytes: usize) -> Result<RawBlock, DriverError> {
    let mut base = 0;
    // SAFETY: each pointer is to a live address-sized value.
    unsafe {
        match kind {
            AllocationKind::Device => call!(cuMemAlloc_v2(&raw mut base, bytes)),
            AllocationKind::Pinned => {
                let flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
                call!(cuMemHostAlloc((&raw mut base).cast::<*mut c_void>(), bytes, flags))
            }
            AllocationKind::Managed => {
                let flags = CU_MEM_ATTACH_GLOBAL;
                call!(cuMemAllocManaged(&raw mut base, bytes, flags))
            }
        }
    }?;
    Ok(RawBlock { base, bytes })
}

impl Gpu {
    fn reuse(&self, bytes: usize) -> Option<RawBlock> {
        let mut freed = self.freed.lock();
        let index = freed.blocks.iter().rposition(|block| block.suits(bytes))?;
        freed.take(index)
    }

    /// Frees kept blocks until no more than these remain, and says whether it freed any.
    fn release_freed(&self, blocks: usize, bytes: usize) -> bool {
        let excess = std::iter::from_fn(|| {
            let mut freed = self.freed.lock();
            (freed.blocks.len() > blocks || freed.bytes > bytes).then(|| freed.take(0)).flatten()
        });
        excess.map(|block| self.free(AllocationKind::Device, block)).count() > 0
    }

    fn free(&self, kind: AllocationKind, block: RawBlock) {
        // A free fails only once the context is lost, which the failing command reports.
        if self.bind().is_ok() {
            // SAFETY: the block came from the matching allocator, and nothing uses it.
            let _ = unsafe {
                match kind {
                    AllocationKind::Pinned => call!(cuMemFreeHost(block.base as *mut c_void)),
                    _ => call!(cuMemFree_v2(block.base)),
                }
            };
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let most_bytes = self.gpu.device.memory_bytes() / FREED_SHARE;
        if self.kind != AllocationKind::Device || self.block.bytes > most_bytes {
            return self.gpu.free(self.kind, self.block);
        }
        let mut freed = self.gpu.freed.lock();
        freed.bytes += self.block.bytes;
        freed.blocks.push_back(self.block);
        drop(freed);
        self.gpu.release_freed(MOST_FREED_BLOCKS, most_bytes);
    }
}
