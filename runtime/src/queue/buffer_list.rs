//! The buffers that a command borrows without a kernel's captures to name them.

use std::marker::PhantomData;

pub(super) use sealed::Slices;
use sealed::{Lend, Slice, SliceMut};

use crate::schedule::{Access, Placement, Use, Uses};
use crate::{Buffer, Element};

/// The buffers of a [host task](crate::Queue::host_task) or a
/// [native command](crate::Queue::native_command): `()`, a `&Buffer`, a `&mut Buffer`, or a tuple
/// of up to six of those.
pub trait BufferList<'borrow>: Lend<'borrow> {}

impl<'borrow, B: Lend<'borrow>> BufferList<'borrow> for B {}

mod sealed {
    use super::{PhantomData, Uses};

    pub trait Lend<'borrow> {
        #[doc(hidden)]
        type Slices: Slices;

        /// Records one use for each slice, in order.
        #[doc(hidden)]
        fn lend(self, uses: &mut Uses<'borrow>) -> Self::Slices;
    }

    /// The lengths and types of a task's slices.
    pub trait Slices: Send + 'static {
        #[doc(hidden)]
        type Lent<'task>;
        #[doc(hidden)]
        type Pointers;

        #[doc(hidden)]
        fn pointers(pointers: &mut dyn Iterator<Item = *mut u8>) -> Self::Pointers;

        /// # Safety
        /// Each pointer is valid for its slice, for `'task`.
        #[doc(hidden)]
        unsafe fn bind<'task>(
            self,
            pointers: &mut dyn Iterator<Item = *mut u8>,
        ) -> Self::Lent<'task>;
    }

    pub struct Slice<T>(pub(super) usize, pub(super) PhantomData<T>);
    pub struct SliceMut<T>(pub(super) usize, pub(super) PhantomData<T>);
}

macro_rules! buffer {
    ($slice:ident, $access:ident, $pointer:ty $(, $mutable:tt)?) => {
        impl<'borrow, T: Element, const D: usize> Lend<'borrow> for &'borrow $($mutable)? Buffer<T, D> {
            type Slices = $slice<T>;

            fn lend(self, uses: &mut Uses<'borrow>) -> $slice<T> {
                let (region, access) = (&self.region, Access::$access);
                uses.all.push(Use { region, access, placement: Placement::Host });
                $slice(self.len(), PhantomData)
            }
        }

        impl<T: Element> Slices for $slice<T> {
            type Lent<'task> = &'task $($mutable)? [T];
            type Pointers = $pointer;

            fn pointers(pointers: &mut dyn Iterator<Item = *mut u8>) -> $pointer {
                pointers.next().expect("each slice recorded a use").cast::<T>()
            }

            unsafe fn bind<'task>(self, pointers: &mut dyn Iterator<Item = *mut u8>) -> Self::Lent<'task> {
                let start = Self::pointers(pointers) as *mut T;
                // SAFETY: passed on from the caller.
                unsafe { &$($mutable)? *std::ptr::slice_from_raw_parts_mut(start, self.0) }
            }
        }
    };
}

buffer!(Slice, Read, *const T);
buffer!(SliceMut, Write, *mut T, mut);

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple has no parts")]
        impl<'borrow, $($part: Lend<'borrow>),*> Lend<'borrow> for ($($part,)*) {
            type Slices = ($($part::Slices,)*);

            fn lend(self, uses: &mut Uses<'borrow>) -> Self::Slices {
                ($(self.$index.lend(uses),)*)
            }
        }

        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple has no parts")]
        impl<$($part: Slices),*> Slices for ($($part,)*) {
            type Lent<'task> = ($($part::Lent<'task>,)*);
            type Pointers = ($($part::Pointers,)*);

            fn pointers(pointers: &mut dyn Iterator<Item = *mut u8>) -> Self::Pointers {
                ($($part::pointers(pointers),)*)
            }

            unsafe fn bind<'task>(self, pointers: &mut dyn Iterator<Item = *mut u8>) -> Self::Lent<'task> {
                ($(
                    // SAFETY: passed on from the caller.
                    unsafe { self.$index.bind(pointers) },
                )*)
            }
        }
    )*};
}

tuples! {
    ()
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}
