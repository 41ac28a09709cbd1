//! The GPU's addresses, and the exact bounds of what lies at them.
//!
//! All state spaces share one range of addresses, so converting a pointer changes nothing.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ptr::NonNull;

use anyhow::{Context, Result};

/// A function's address is this plus its place in its module.
pub(crate) const CODE: u64 = 0x1000_0000;
/// Shared variables start here, [`SHARED_SPACING`] apart.
pub(crate) const SHARED: u64 = 0x2000_0000;
pub(crate) const SHARED_SPACING: u64 = 1 << 20;
/// Each thread has its own stack here, which holds its parameters too.
pub(crate) const STACK: u64 = 0x4000_0000;
const STACK_END: u64 = 0x5000_0000;
/// Device memory starts above every address of the host.
pub(crate) const DEVICE: u64 = 1 << 62;
/// So far apart that an index which has wrapped in 32 bits lands in no other allocation.
const DEVICE_SPACING: u64 = (1 << 38) + (1 << 12);

/// What memory holds before it is written, so that reading it too early shows.
pub(crate) const UNWRITTEN: u8 = 0xcd;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Space {
    Global,
    Shared,
    Local,
}

impl Space {
    pub(crate) fn of(address: u64) -> Space {
        match address {
            SHARED..STACK => Space::Shared,
            STACK..STACK_END => Space::Local,
            _ => Space::Global,
        }
    }

    pub(crate) fn named(name: &str) -> Option<Space> {
        match name {
            "global" | "const" => Some(Space::Global),
            "shared" | "shared::cta" => Some(Space::Shared),
            "local" | "param" | "param::entry" | "param::func" => Some(Space::Local),
            _ => None,
        }
    }
}

/// Not a vector, since the host has pointers of its own into pinned memory.
struct Allocation {
    start: NonNull<u8>,
    len: usize,
    /// The bit of the card that it is on, if it is device memory.
    card: u32,
}

// SAFETY: it owns its bytes, which belong to no thread.
unsafe impl Send for Allocation {}

impl Allocation {
    fn layout(len: usize) -> Option<Layout> {
        Layout::from_size_align(len.max(1), 256).ok()
    }

    fn new(len: usize) -> Result<Self> {
        // SAFETY: the layout is not empty.
        let start = Self::layout(len).map(|layout| unsafe { alloc::alloc(layout) });
        let start = start.and_then(NonNull::new).context("out of memory")?;
        // SAFETY: the new memory has at least `len` bytes.
        unsafe { start.write_bytes(UNWRITTEN, len) };
        Ok(Allocation { start, len, card: 0 })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(layout) = Self::layout(self.len) {
            // SAFETY: `new` allocated it with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), layout) };
        }
    }
}

#[derive(Default)]
pub(crate) struct Memory {
    by_address: BTreeMap<u64, Allocation>,
    /// No device address serves twice, so a use after a free is always seen.
    device_allocations: u64,
    /// A bit for each card whose memory the running kernel cannot reach.
    pub(crate) out_of_reach: u32,
}

impl Memory {
    pub(crate) fn allocate(&mut self, len: usize) -> Result<u64> {
        self.device_allocations += 1;
        let address = DEVICE + self.device_allocations * DEVICE_SPACING;
        let mut allocation = Allocation::new(len)?;
        allocation.card = 1 << crate::cards::CURRENT.get();
        self.by_address.insert(address, allocation);
        Ok(address)
    }

    /// Memory that the host reaches at the same address.
    pub(crate) fn allocate_for_both(&mut self, len: usize) -> Result<u64> {
        let allocation = Allocation::new(len)?;
        let address = allocation.start.as_ptr().expose_provenance() as u64;
        self.by_address.insert(address, allocation);
        Ok(address)
    }

    /// Puts new memory at `address`, in place of any that started there.
    pub(crate) fn place(&mut self, address: u64, len: usize) -> Result<()> {
        self.by_address.insert(address, Allocation::new(len)?);
        Ok(())
    }

    pub(crate) fn free(&mut self, address: u64) -> Result<()> {
        let freed = self.by_address.remove(&address);
        freed.map(drop).with_context(|| format!("no allocation starts at {address:#x}"))
    }

    pub(crate) fn bytes(&mut self, address: u64, len: usize) -> Result<&mut [u8]> {
        let (start, nearest) = (self.by_address.range(..=address).next_back())
            .with_context(|| format!("out of bounds: no allocation is at {address:#x}"))?;
        anyhow::ensure!(nearest.card & self.out_of_reach == 0, "{address:#x} is another card's");
        let offset = (address - start) as usize;
        anyhow::ensure!(
            offset.checked_add(len).is_some_and(|end| end <= nearest.len),
            "out of bounds: {len} bytes at offset {offset} of an allocation of {}",
            nearest.len
        );
        // SAFETY: the range is inside the allocation, which is initialised, and `self` is borrowed
        // for as long. A host that touches these very bytes meanwhile would race with a GPU too.
        Ok(unsafe { std::slice::from_raw_parts_mut(nearest.start.as_ptr().add(offset), len) })
    }
}
