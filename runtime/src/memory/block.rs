//! One copy of a buffer's bytes.

use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;

use crate::cuda::{Allocation, AllocationKind, Gpu};
use crate::{Device, Element, Error, Result, schedule};

/// Names one of a storage's copies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Location {
    Host,
    /// The program's own memory, for the length of a scope or a call.
    Lent,
    Gpu(&'static Gpu),
    /// The only copy of a unified allocation.
    Unified,
}

/// What kind of memory an address is in, which decides how to copy it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Residence {
    /// Ordinary host memory.
    Pageable,
    Cuda(&'static Gpu, AllocationKind),
}

impl Residence {
    /// The GPU whose own memory this is or may be.
    pub(crate) fn gpu(self) -> Option<&'static Gpu> {
        match self {
            Residence::Pageable | Residence::Cuda(_, AllocationKind::Pinned) => None,
            Residence::Cuda(gpu, _) => Some(gpu),
        }
    }

    pub(crate) fn is_host_accessible(self) -> bool {
        !matches!(self, Residence::Cuda(_, AllocationKind::Device))
    }
}

/// An address on any device. The provenance of a host address has been exposed.
#[derive(Clone, Copy)]
pub(crate) struct Address {
    pub(crate) value: u64,
    pub(crate) residence: Residence,
}

impl Address {
    pub(crate) fn of<T>(pointer: *const T) -> Address {
        Address { value: pointer.expose_provenance() as u64, residence: Residence::Pageable }
    }

    #[inline]
    pub(crate) fn add(self, bytes: usize) -> Address {
        Address { value: self.value + bytes as u64, ..self }
    }

    pub(crate) fn as_ptr<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.value as usize)
    }
}

pub(crate) enum Block {
    Heap(HeapBlock),
    Cuda(Allocation),
    /// Memory that someone else frees.
    Lent(Address),
}

impl Block {
    /// Initialised memory with unspecified contents, on the heap or from a GPU's driver.
    pub(crate) fn new(
        cuda: Option<(&'static Gpu, AllocationKind)>,
        layout: Layout,
    ) -> Result<Block> {
        /// For less than this, looking for finished commands costs more than it frees.
        const LARGE_BYTES: usize = 1 << 20;
        if let Some((gpu, AllocationKind::Device)) = cuda
            && let Some(allocation) = Allocation::reused(gpu, layout)
        {
            return Ok(Block::Cuda(allocation));
        }
        let allocate = || match cuda {
            None => HeapBlock::zeroed(layout).map(Block::Heap),
            Some((gpu, kind)) => Allocation::new(gpu, kind, layout).map(Block::Cuda),
        };
        // Commands keep the memory of dropped buffers until they are seen to be over.
        if layout.size() >= LARGE_BYTES {
            schedule::retire_finished();
        }
        allocate().or_else(|_| {
            schedule::retire_issued();
            allocate()
        })
    }

    #[inline]
    pub(crate) fn address(&self) -> Address {
        match self {
            Block::Heap(HeapBlock { address, .. }) | Block::Lent(address) => *address,
            Block::Cuda(allocation) => Address {
                value: allocation.address(),
                residence: Residence::Cuda(allocation.gpu, allocation.kind),
            },
        }
    }
}

/// Memory from the global allocator.
pub(crate) struct HeapBlock {
    address: Address,
    layout: Layout,
}

impl HeapBlock {
    pub(crate) fn of_vec<T: Element>(vec: Vec<T>) -> HeapBlock {
        let mut vec = ManuallyDrop::new(vec);
        let layout = Layout::array::<T>(vec.capacity()).expect("the vector was allocated with it");
        HeapBlock { address: Address::of(vec.as_mut_ptr()), layout }
    }

    pub(crate) fn zeroed(layout: Layout) -> Result<HeapBlock> {
        let cpu = Device::cpu();
        // The system may grant any size, and kill the process when the pages are touched.
        let pointer = match layout.size() {
            0 => layout.dangling_ptr().as_ptr(),
            bytes if bytes > cpu.memory_bytes() => std::ptr::null_mut(),
            // SAFETY: the size is not zero.
            _ => unsafe { alloc::alloc_zeroed(layout) },
        };
        if pointer.is_null() {
            return Err(Error::out_of_memory(layout.size(), cpu.name(), cpu.free_memory_bytes()?));
        }
        Ok(HeapBlock { address: Address::of(pointer), layout })
    }
}

impl Drop for HeapBlock {
    fn drop(&mut self) {
        if self.layout.size() > 0 {
            // SAFETY: the global allocator gave out this pointer for this layout.
            unsafe { alloc::dealloc(self.address.as_ptr(), self.layout) }
        }
    }
}
