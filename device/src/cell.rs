//! Memory that work-items share.

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::Index;
use core::slice;

use bytemuck::Pod;

use crate::ViewIndex;
use crate::index::{Integer, Locate};
use crate::target::{self, Touch, Word};
use crate::view::{Elements, shape_queries, slice_queries};

/// A value that several work-items may read and write: an element of `buffer.cells()`, or local
/// memory. A cell of an array is an array of cells, which any integer indexes.
///
/// A race, or a read of local memory that nothing wrote, gives an unspecified value. It cannot
/// corrupt memory, because every bit pattern is a valid [`Pod`] value.
#[repr(transparent)]
pub struct Cell<T>(UnsafeCell<T>);

impl<T> Cell<T> {
    /// The value's address, as for `asm!`. On a GPU it is a generic address, of which
    /// `cvta.to.shared` makes one in shared memory if the cell is in local memory.
    #[inline(always)]
    pub fn as_ptr(&self) -> *mut T {
        self.0.get()
    }
}

impl<T: Pod> Cell<T> {
    /// Reads the value.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self) -> T {
        target::touch(self.as_ptr(), Touch::Read, None);
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: both sides are whole `T`s, and any bits make a `Pod` value.
        unsafe {
            transfer::<T, LOAD>(self.0.get(), value.as_mut_ptr());
            value.assume_init()
        }
    }

    /// Writes the value.
    #[inline(always)]
    #[track_caller]
    pub fn set(&self, mut value: T) {
        target::touch(self.as_ptr(), Touch::Write, None);
        // SAFETY: both sides are whole `T`s, and a `Pod` value has no padding.
        unsafe { transfer::<T, STORE>(self.0.get(), &raw mut value) }
    }

    /// Replaces the value by what `change` makes of it. This is a [`get`](Self::get) and then a
    /// [`set`](Self::set), and not atomic: it races with any other item's access.
    #[inline(always)]
    #[track_caller]
    pub fn update(&self, change: impl FnOnce(T) -> T) {
        self.set(change(self.get()));
    }
}

const LOAD: bool = true;
const STORE: bool = false;

/// Copies between a cell and a private value in words of `T`'s alignment. Racing accesses to one
/// cell thus always have the same size, as the memory model requires.
///
/// # Safety
/// Both pointers are valid for a `T`, and the source is free of padding.
#[inline(always)]
unsafe fn transfer<T, const IS_LOAD: bool>(cell: *mut T, private: *mut T) {
    #[inline(always)]
    unsafe fn words<W: Word, const IS_LOAD: bool>(cell: *mut W, private: *mut W, bytes: usize) {
        let mut word = 0;
        while word < bytes / size_of::<W>() {
            // SAFETY: a type's size is a multiple of its alignment, so the words tile it.
            unsafe {
                if IS_LOAD {
                    private.add(word).write(W::load(cell.add(word)));
                } else {
                    W::store(cell.add(word), private.add(word).read());
                }
            }
            word += 1;
        }
    }

    let bytes = size_of::<T>();
    // SAFETY: each word is no more aligned than `T`.
    unsafe {
        match const { align_of::<T>() } {
            1 => words::<u8, IS_LOAD>(cell.cast(), private.cast(), bytes),
            2 => words::<u16, IS_LOAD>(cell.cast(), private.cast(), bytes),
            4 => words::<u32, IS_LOAD>(cell.cast(), private.cast(), bytes),
            _ => words::<u64, IS_LOAD>(cell.cast(), private.cast(), bytes),
        }
    }
}

impl<T, const N: usize> Cell<[T; N]> {
    /// The number of cells in the array.
    #[inline(always)]
    pub const fn len(&self) -> usize {
        N
    }

    /// Whether the array has no cells.
    #[inline(always)]
    pub const fn is_empty(&self) -> bool {
        N == 0
    }

    /// The array's cells, to be sliced or iterated.
    #[inline(always)]
    pub fn as_slice(&self) -> &[Cell<T>] {
        // SAFETY: `Cell<T>` has the layout of `T`.
        unsafe { &*self.0.get().cast::<[Cell<T>; N]>() }
    }

    /// Iterates over the array's cells.
    #[inline(always)]
    pub fn iter(&self) -> slice::Iter<'_, Cell<T>> {
        self.as_slice().iter()
    }
}

impl<'cell, T, const N: usize> IntoIterator for &'cell Cell<[T; N]> {
    type Item = &'cell Cell<T>;
    type IntoIter = slice::Iter<'cell, Cell<T>>;

    #[inline(always)]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T, I: Integer, const N: usize> Index<I> for Cell<[T; N]> {
    type Output = Cell<T>;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &Cell<T> {
        let offset = [index].offset([N]);
        // SAFETY: `offset` is below `N`, and `Cell<T>` has the layout of `T`.
        unsafe { &*self.0.get().cast::<Cell<T>>().add(offset) }
    }
}

impl<T: Pod + core::fmt::Debug> core::fmt::Debug for Cell<T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_tuple("Cell").field(&self.get()).finish()
    }
}

/// `buffer.cells()` as a kernel sees it: any work-item may read and write any [`Cell`].
#[derive(Clone, Copy)]
pub struct CellView<'item, T, const D: usize = 1> {
    pub(crate) elements: Elements<T, D>,
    pub(crate) _borrow: PhantomData<&'item [Cell<T>]>,
}

shape_queries!(CellView);
slice_queries!(CellView, Cell<T>);

impl<T, I: ViewIndex<D>, const D: usize> Index<I> for CellView<'_, T, D> {
    type Output = Cell<T>;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &Cell<T> {
        // SAFETY: the element exists, `Cell<T>` has the layout of `T`, and during the launch the
        // buffer is reached only through cells.
        unsafe { &*self.elements.locate(index).cast() }
    }
}
