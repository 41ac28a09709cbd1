use std::alloc::Layout;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::allocations::{self, Owner};
use super::index::Indexing;
use super::{Place, PointerInfo};
use crate::buffer::{
    Loan, copy_here, layout_of, outcome, read_through_deref, run_here, write_through_deref,
};
use crate::memory::{Address, Pattern, Storage};
use crate::schedule::{Access, Placement, Use, Work};
use crate::{Buffer, BufferShape, DevicePtr, Element, Queue, Result};

/// Unified memory in place `P`. It dereferences to a [`Buffer`], and has all of a buffer's methods.
///
/// Only queues on the device that it was allocated for can compute on it, but any can copy it.
/// Kernels can also use the device memory of a [peer](crate::Device::can_access).
/// Dropping it frees the memory once the commands that captured it are over.
///
/// # Indexing on the host
/// Host and shared arrays can be indexed by `usize`, or by `[usize; D]`. That waits for the
/// commands that are in the way, and panics if one failed; [`Buffer::read`] returns that error
/// instead. Indexing counts as a host accessor until the array is next borrowed mutably as a
/// buffer, so use `read` and `write` on the arrays of a [`Graph`](crate::Graph).
pub struct Array<T, P, const D: usize = 1> {
    pub(super) indexing: Indexing,
    pub(super) buffer: Buffer<T, D>,
    start: DevicePtr<T>,
    _place: PhantomData<P>,
}

impl<T: Element, P: Place, const D: usize> Array<T, P, D> {
    /// Allocates for the queue's device, and sets every element to `value`.
    pub fn filled(queue: &Queue, shape: impl BufferShape<D>, value: T) -> Result<Self> {
        let shape = shape.extents();
        Array::filled_as(queue, shape, layout_of::<T, D>(shape)?, value)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.buffer.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    /// The extent of each dimension.
    pub fn shape(&self) -> [usize; D] {
        self.buffer.shape()
    }

    /// The address of the allocation, which never changes.
    pub fn device_ptr(&self) -> DevicePtr<T> {
        self.start
    }

    fn filled_as(queue: &Queue, shape: [usize; D], layout: Layout, value: T) -> Result<Self> {
        // SAFETY: the fill writes a `T` to every element before the array is returned.
        unsafe {
            let array = Self::unwritten(queue, shape, layout)?;
            let region = &array.buffer.region;
            let write = Use { region, access: Access::Overwrite, placement: Placement::Target };
            outcome(&run_here(&[write], |at| {
                Work::fill(at[0], layout.size(), Pattern::of(value))
            })?)?;
            Ok(array)
        }
    }

    /// # Safety
    /// `layout` fits the shape, and the caller overwrites the array before anything reads it.
    unsafe fn unwritten(queue: &Queue, shape: [usize; D], layout: Layout) -> Result<Self> {
        let info = PointerInfo { kind: P::KIND, device: queue.device() };
        let address = allocations::allocate(info, layout)?;
        // SAFETY: the allocation is new, and the caller vouches for the rest.
        Ok(unsafe {
            Self::of_allocation((layout, address), info, Owner::new(address, layout.size()), shape)
        })
    }

    /// # Safety
    /// `owner` owns the memory, which holds the shape's number of `T`s.
    pub(super) unsafe fn of_allocation(
        (layout, address): (Layout, Address),
        info: PointerInfo,
        owner: Owner,
        shape: [usize; D],
    ) -> Self {
        let region = Storage::unified(layout, address, info, owner).into_region();
        Array {
            indexing: Indexing::default(),
            // SAFETY: passed on from the caller.
            buffer: unsafe { Buffer::of_region(region, shape) },
            start: DevicePtr::new(address.as_ptr()),
            _place: PhantomData,
        }
    }
}

impl<T: Element, P: Place> Array<T, P> {
    /// Allocates for the queue's device, and copies `elements` there.
    pub fn from_slice(queue: &Queue, elements: &[T]) -> Result<Self> {
        // SAFETY: the copy writes a `T` to every element before the array is returned.
        unsafe {
            let array = Self::unwritten(queue, [elements.len()], Layout::for_value(elements))?;
            copy_here(&Loan::shared(elements).0, &array.buffer.region)?;
            Ok(array)
        }
    }
}

impl<P: Place> Array<u8, P> {
    /// Allocates zeroed bytes with the size and the alignment of `layout`.
    /// [`Buffer::reinterpret`] gives them a type.
    pub fn bytes(queue: &Queue, layout: Layout) -> Result<Self> {
        Array::filled_as(queue, [layout.size()], layout, 0)
    }
}

impl<T, P, const D: usize> Deref for Array<T, P, D> {
    type Target = Buffer<T, D>;

    #[inline]
    fn deref(&self) -> &Buffer<T, D> {
        self.indexing.end_writing();
        &self.buffer
    }
}

impl<T, P, const D: usize> DerefMut for Array<T, P, D> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Buffer<T, D> {
        self.indexing = Indexing::default();
        &mut self.buffer
    }
}

read_through_deref!(Array<T, P, D>, P);
write_through_deref!(Array<T, P, D>, P, |array: &Self| array.indexing.end());

impl<T, P: Place, const D: usize> fmt::Debug for Array<T, P, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} in {:?} memory", self.buffer, P::KIND)
    }
}
