//! How kernels capture buffers.

use std::marker::PhantomData;

use bytemuck::Pod;
use sikl_device::__private::{CellsArg, Dense, Mode, ReadArg, Spaced, UndecidedArg, WriteArg};

use super::strided::{Plain, ViewedMut, Writable};
use crate::lowering::{CallCapture, ReadCapture, WriteCapture, indexed_in_kernels};
use crate::schedule::{Access, Uses};
use crate::{Buffer, Element};

// SAFETY: the region has the shape's size, and is read.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element, const D: usize> ReadCapture for Buffer<T, D> {
    type Arg<const OWN: bool> = ReadArg<T, D, OWN>;

    #[inline]
    fn capture<'borrow, const OWN: bool>(
        &'borrow self,
        uses: &mut Uses<'borrow>,
    ) -> Self::Arg<OWN> {
        uses.push(&self.region, Access::Read);
        ReadArg::new(self.shape, Dense)
    }
}

// SAFETY: the region has the shape's size, and is written.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element, const D: usize> WriteCapture for Buffer<T, D> {
    type Arg = WriteArg<T, D, true>;

    #[inline]
    fn capture<'borrow>(&'borrow mut self, uses: &mut Uses<'borrow>) -> Self::Arg {
        uses.push(&self.region, Access::Write);
        WriteArg::new(self.shape, Dense)
    }
}

// SAFETY: the region has the shape's size, and is written if the capture may write it.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element, const D: usize> CallCapture for Buffer<T, D> {
    type Arg<M: Mode> = UndecidedArg<T, D, true, M>;

    #[inline]
    fn capture<'borrow, M: Mode>(&'borrow self, uses: &mut Uses<'borrow>) -> Self::Arg<M> {
        uses.push(&self.region, Access::of::<M>());
        UndecidedArg::new(self.shape, Dense)
    }
}

indexed_in_kernels!([T, const D: usize] Buffer<T, D>);
indexed_in_kernels!([T, const D: usize, Kind] Cells<'_, T, D, Kind>);

/// A buffer that every work-item may read and write at any index. [`Buffer::cells`] makes it, and
/// a kernel sees it as a [`CellView`](crate::CellView).
#[derive(Clone, Copy, Debug)]
pub struct Cells<'buffer, T, const D: usize = 1, K = Plain>(&'buffer Buffer<T, D>, PhantomData<K>);

/// Any `Pod` type. It has a name of its own so that a mistake gets advice.
#[diagnostic::on_unimplemented(
    message = "cells cannot hold `{Self}`, which is not `Pod`",
    note = "any bits must make a value: use numbers, arrays, or a struct with `#[derive(sikl::Pod)]`",
    note = "for `f16` and `bf16`, turn on Sikl's `half` feature"
)]
#[allow(unreachable_pub, reason = "a public method's bound names it")]
pub trait CellValue: Pod {}

#[diagnostic::do_not_recommend]
impl<T: Pod> CellValue for T {}

impl<T: Element, const D: usize, K: Writable> Buffer<T, D, K> {
    /// Lets kernels write at any index, with `set` and the atomic operations of
    /// [`Cell`](crate::Cell). A race then gives an unspecified value, and nothing worse.
    ///
    /// `T` must be `Pod`, so that any bits are a value. The `half` feature declares that for `f16` and `bf16`.
    pub fn cells(&mut self) -> Cells<'_, T, D, K>
    where
        T: CellValue,
    {
        Cells(self.plain(), PhantomData)
    }
}

impl<T: Element, const D: usize, K> Cells<'_, T, D, K> {
    /// The number of cells.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no cells.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The extent of each dimension.
    pub fn shape(&self) -> [usize; D] {
        self.0.shape
    }
}

// SAFETY: the region has the shape's size, and is written through cells.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element + Pod, const D: usize> ReadCapture for Cells<'_, T, D> {
    type Arg<const OWN: bool> = CellsArg<T, D>;

    #[inline]
    fn capture<'borrow, const OWN: bool>(
        &'borrow self,
        uses: &mut Uses<'borrow>,
    ) -> CellsArg<T, D> {
        uses.push(&self.0.region, Access::Cells);
        CellsArg::new(self.0.shape, Dense)
    }
}

// SAFETY: the strides lead to the region's elements, which are written through cells.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element + Pod, const D: usize> ReadCapture for Cells<'_, T, D, ViewedMut<'_>> {
    type Arg<const OWN: bool> = CellsArg<T, D, Spaced<D>>;

    #[inline]
    fn capture<'borrow, const OWN: bool>(
        &'borrow self,
        uses: &mut Uses<'borrow>,
    ) -> Self::Arg<OWN> {
        uses.push_in_place(&self.0.region, Access::Cells);
        CellsArg::new(self.0.shape, Spaced(self.0.strides()))
    }
}

/// Lets kernels read a type that dereferences to `Buffer<T, D>`.
macro_rules! read_through_deref {
    ($handle:ty $(, $parameter:ident)?) => {
        // SAFETY: it is the buffer's capture.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: Element, $($parameter,)? const D: usize> $crate::lowering::ReadCapture for $handle {
            type Arg<const OWN: bool> = sikl_device::__private::ReadArg<T, D, OWN>;

            #[inline]
            fn capture<'borrow, const OWN: bool>(
                &'borrow self,
                uses: &mut $crate::schedule::Uses<'borrow>,
            ) -> Self::Arg<OWN> {
                <Buffer<T, D> as $crate::lowering::ReadCapture>::capture(self, uses)
            }
        }
    };
}
pub(crate) use read_through_deref;

/// Lets kernels write a type that dereferences mutably to `Buffer<T, D>`.
/// `$release` does for a method's write what `deref_mut` does for an assignment.
macro_rules! write_through_deref {
    ($handle:ty $(, $parameter:ident, $release:expr)?) => {
        // SAFETY: it is the buffer's capture.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: Element, $($parameter,)? const D: usize> $crate::lowering::WriteCapture for $handle {
            type Arg = sikl_device::__private::WriteArg<T, D, true>;

            #[inline]
            fn capture<'borrow>(
                &'borrow mut self,
                uses: &mut $crate::schedule::Uses<'borrow>,
            ) -> Self::Arg {
                <Buffer<T, D> as $crate::lowering::WriteCapture>::capture(self, uses)
            }
        }

        // SAFETY: it is the buffer's capture.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: Element, $($parameter,)? const D: usize> $crate::lowering::CallCapture for $handle {
            type Arg<M: sikl_device::__private::Mode> = sikl_device::__private::UndecidedArg<T, D, true, M>;

            #[inline]
            fn capture<'borrow, M: sikl_device::__private::Mode>(
                &'borrow self,
                uses: &mut $crate::schedule::Uses<'borrow>,
            ) -> Self::Arg<M> {
                $(if M::WRITES {
                    $release(self);
                })?
                <Buffer<T, D> as $crate::lowering::CallCapture>::capture(self, uses)
            }
        }
    };
}
pub(crate) use write_through_deref;
