//! Buffers: arrays whose data follows the commands that use them.

mod capture;
mod host;
mod indirect;
mod loan;
mod numbers;
mod parts;
mod rows;
mod scatter;
mod scope;
mod stream_loan;
mod strided;
mod sub;
mod tiles;
mod views;
mod window_ranges;

use std::alloc::Layout;
use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
pub use capture::Cells;
pub(crate) use capture::{read_through_deref, write_through_deref};
pub(crate) use host::{Held, copy_here, outcome, run_here};
pub use host::{ReadGuard, WriteGuard};
pub use indirect::{Permuted, Segments};
pub(crate) use loan::Loan;
pub use numbers::{Offsets, Permutation};
pub use parts::{Blocks, Lines};
pub use rows::Rows;
pub use scatter::Scatter;
pub(crate) use scope::DeviceLoan;
pub use scope::{Scope, scope, stream_scope};
use sikl_device::__private::{MOST_DIMENSIONS, product};
pub(crate) use stream_loan::StreamLoan;
pub(crate) use strided::{Kind, Plain, Writable};
pub use strided::{Strided, StridedMut};
pub use sub::{SubBuffer, SubBufferMut};
pub(crate) use tiles::{Stage, StagedMatrices};
pub use tiles::{Tiles, TilesMut};
#[cfg(feature = "python")]
pub(crate) use views::{are_nested, span};
pub use window_ranges::WindowRanges;

use crate::error::{error, require};
use crate::memory::{Block, HeapBlock, Location, Pattern, Region, Storage};
use crate::range::checked_product;
use crate::{Element, Result};

/// An array of 1 to 6 dimensions, in row-major order, that kernels on any device can use.
///
/// The runtime keeps a copy wherever the buffer is used, and moves data only to a copy that is out
/// of date. Dropping a buffer never cuts a command short: its memory lives until they are over.
///
/// The last parameter only tells the [`Strided`] views apart, and is never written out.
#[repr(C)]
pub struct Buffer<T, const D: usize = 1, K = Plain> {
    pub(crate) region: Region,
    shape: [usize; D],
    _element: PhantomData<(T, K)>,
}

/// The extents of a [`Buffer`]: a `[usize; D]` with `D` from 1 to 6, or in one dimension a `usize`.
pub trait BufferShape<const D: usize>: sealed::Extents<D> {}

impl<S: sealed::Extents<D>, const D: usize> BufferShape<D> for S {}

mod sealed {
    pub trait Extents<const D: usize> {
        #[doc(hidden)]
        fn extents(self) -> [usize; D];
    }

    impl Extents<1> for usize {
        fn extents(self) -> [usize; 1] {
            [self]
        }
    }

    impl<const D: usize> Extents<D> for [usize; D] {
        fn extents(self) -> [usize; D] {
            const { assert!(D >= 1 && D <= super::MOST_DIMENSIONS, "a buffer has 1 to 6 dimensions") };
            self
        }
    }
}

/// The layout of an array of `shape`.
pub(crate) fn layout_of<T, const D: usize>(shape: [usize; D]) -> Result<Layout> {
    checked_product(shape).and_then(|len| Layout::array::<T>(len).ok()).ok_or_else(|| {
        let (size, most) = (size_of::<T>(), isize::MAX);
        error!(
            OutOfMemory,
            "cannot allocate {shape:?} elements of {size} bytes: the most is {most} bytes"
        )
    })
}

/// Checks that `shape` has exactly `len` elements.
fn check_shape<const D: usize>(shape: [usize; D], len: usize) -> Result<()> {
    require!(
        checked_product(shape) == Some(len),
        "the shape {shape:?} does not fit {len} elements"
    );
    Ok(())
}

impl<T: Element> From<Vec<T>> for Buffer<T> {
    /// Takes over the vector's memory, without a copy.
    fn from(vec: Vec<T>) -> Self {
        Buffer::holding([vec.len()], vec)
    }
}

impl<T: Element> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Buffer::from(Vec::from_iter(elements))
    }
}

impl<T: Element, const D: usize> Buffer<T, D> {
    /// Takes over the memory of `vec`, whose length must be the product of `shape`.
    pub fn from_vec(shape: impl BufferShape<D>, vec: Vec<T>) -> Result<Self> {
        let shape = shape.extents();
        check_shape(shape, vec.len())?;
        Ok(Buffer::holding(shape, vec))
    }

    /// A buffer in which every element is `value`.
    ///
    /// It is allocated and filled on the device that first uses it, so it takes no host memory
    /// unless the host reads it. If it does not fit, that first use is the error.
    pub fn filled(shape: impl BufferShape<D>, value: T) -> Result<Self> {
        let shape = shape.extents();
        let storage = Storage::filled(layout_of::<T, D>(shape)?, Pattern::of(value));
        // SAFETY: the storage has the shape's size, and starts as copies of a `T`.
        Ok(unsafe { Buffer::of_region(storage.into_region(), shape) })
    }

    /// # Safety
    /// Any bytes are a `T`, or the caller overwrites the buffer before anything reads it.
    pub(crate) unsafe fn unwritten(shape: [usize; D]) -> Result<Self> {
        let storage = Storage::unwritten(layout_of::<T, D>(shape)?);
        // SAFETY: the storage has the shape's size, and the caller vouches for its values.
        Ok(unsafe { Buffer::of_region(storage.into_region(), shape) })
    }

    /// `vec` has the shape's number of elements.
    pub(crate) fn holding(shape: [usize; D], vec: Vec<T>) -> Self {
        assert_eq!(checked_product(shape), Some(vec.len()));
        let (layout, block) = (Layout::for_value(&*vec), Block::Heap(HeapBlock::of_vec(vec)));
        // SAFETY: the vector held the shape's number of `T`s.
        unsafe {
            Buffer::of_region(Storage::holding(layout, Location::Host, block).into_region(), shape)
        }
    }

    /// # Safety
    /// The region is aligned for `T` and has exactly the shape's elements. It holds values of `T`, and
    /// other handles to it write only such values.
    pub(crate) unsafe fn of_region(region: Region, shape: [usize; D]) -> Self {
        Buffer { region, shape, _element: PhantomData }
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        product(self.shape)
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The extent of each dimension.
    #[inline]
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// Says that the contents are no longer needed, so that the next use moves no data. Elements
    /// are unspecified until they are written. This is SYCL's `no_init`.
    pub fn discard(&mut self)
    where
        T: Pod,
    {
        let Region { storage, bytes, strides } = &self.region;
        let mut state = storage.state.lock();
        // Keeping the contents is always allowed, and the next use reports what is wrong.
        if strides.is_none() && !bytes.is_empty() && state.check_use(bytes, true).is_ok() {
            state.segments.discard(bytes);
        }
    }

    /// Accepts what a panicked command left in the buffer, so that it can be read again. Each
    /// element then holds its old value or its new one. This waits for the buffer's commands.
    ///
    /// A strided view with gaps shares its failures with the elements in those, so it is refused.
    pub fn clear_error(&mut self) -> Result<()> {
        require!(
            self.region.strides.is_none(),
            "a strided view with gaps has no errors of its own: clear those of its buffer"
        );
        self.region.settle()?;
        self.region.storage.damage.clear(&self.region.bytes, |failure| !failure.leaves_garbage());
        Ok(())
    }
}

impl<T, const D: usize, K> fmt::Debug for Buffer<T, D, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (element, id) = (std::any::type_name::<T>(), self.region.storage.id);
        write!(f, "Buffer<{element}> #{id} of shape {:?}", self.shape)
    }
}
