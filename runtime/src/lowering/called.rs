//! Captures that are used as in `c[i].method()`, where rustc's inference says whether that writes.
//!
//! The macro makes a [`Tag`] whose type the closure's body decides, and captures the place through a
//! shared borrow. After the launch it has, in effect, `if false { c[pick(tag)].borrow() }`, which borrows the
//! place mutably if the body wrote it. So the borrow checker refuses what it would for an assignment.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use sikl_device::__private::{Arg, CalledArg, Mode};

use super::capture::{Captures, ReadCapture};
use super::place::{Capture, Place};
use crate::__private::Uses;
use crate::{Constant, Id};

/// What a kernel captures in a [`Mode`]. With `u8`, the place must also be borrowed mutably.
///
/// # Safety
/// As for [`ReadCapture`](super::ReadCapture), where the `Arg` is inside a `CalledArg` of that mode.
pub unsafe trait CallCapture {
    /// The capture's description.
    type Arg<M: Mode>: Arg;

    /// Describes the capture and records its memory.
    fn capture<'borrow, M: Mode>(&'borrow self, uses: &mut Uses<'borrow>) -> Self::Arg<M>;
}

/// The mode of one capture.
#[derive(Clone, Copy)]
pub struct Tag<M>(pub M);

/// A capture whose mode the body decides.
pub struct Called<'borrow, C, M>(&'borrow C, PhantomData<M>);

impl<'borrow, C: CallCapture, M: Mode> Capture for &&&&&Place<'borrow, C, true, Tag<M>> {
    type Output = Called<'borrow, C, M>;

    #[inline]
    fn capture(self) -> Self::Output {
        Called(self.0, PhantomData)
    }
}

// SAFETY: `CallCapture` promises the same.
unsafe impl<'borrow, 'place: 'borrow, C: CallCapture, M: Mode> Captures<'borrow>
    for Called<'place, C, M>
{
    type Arg = CalledArg<C::Arg<M>, M>;

    #[inline]
    fn gather(self, uses: &mut Uses<'borrow>) -> Self::Arg {
        CalledArg(self.0.capture(uses), PhantomData)
    }
}

// SAFETY: the elements are recorded in order, as an array of `Arg`s takes them.
#[diagnostic::do_not_recommend]
unsafe impl<C: CallCapture, const N: usize> CallCapture for [C; N] {
    type Arg<M: Mode> = [C::Arg<M>; N];

    #[inline]
    fn capture<'borrow, M: Mode>(&'borrow self, uses: &mut Uses<'borrow>) -> Self::Arg<M> {
        self.each_ref().map(|element| element.capture(uses))
    }
}

/// An index that stands for a kernel's use of a place.
pub struct Key<const WRITES: bool>;

/// What a [`Key`] that writes leads to, behind `&mut`.
pub struct Written;

impl Written {
    /// Borrows the place mutably. Method lookup finds this before [`BorrowPlace`]'s.
    pub fn __sikl_borrow(&mut self) {}
}

/// Borrows the place that a value is in.
pub trait BorrowPlace {
    /// Takes a shared borrow.
    fn __sikl_borrow(&self) {}
}

impl<T: ?Sized> BorrowPlace for T {}

/// Chooses the index for a place, by method lookup as a [`Place`] does. A mode that nothing has
/// decided fits `i32`.
pub struct Pick<'borrow, T, M>(pub &'borrow T, pub Tag<M>);

/// For Sikl's own types.
pub trait PickKey<const WRITES: bool>: Sized {
    /// The index.
    fn __sikl_pick(self) -> Key<WRITES> {
        Key
    }
}

/// For a value of the user's that an `Id` indexes.
pub trait PickId: Sized {
    /// The index.
    fn __sikl_pick<const D: usize>(self) -> Id<'static, D> {
        unreachable!("only dead code picks")
    }
}

impl<T> PickId for &&&&Pick<'_, Constant<T>, i32> {}
impl<T: ReadCapture> PickKey<false> for &&&Pick<'_, T, i32> {}
impl<T> PickId for &&Pick<'_, T, i32> {}
impl<T> PickKey<true> for &Pick<'_, T, u8> {}

/// Gives every other index on the host its advice.
#[diagnostic::on_unimplemented(
    message = "a buffer cannot be indexed on the host",
    label = "not inside a kernel",
    note = "a kernel is a closure in a launch, in a function marked `#[kernel]`",
    note = "a function that a kernel calls takes a `View` or a `&mut ViewMut`, not a `Buffer`",
    note = "on the host, index what `read()`, `write()` or `to_vec()` gives"
)]
pub trait InsideKernel {
    /// What the index leads to.
    type Side;
}

#[diagnostic::do_not_recommend]
impl InsideKernel for Key<false> {
    type Side = ();
}

#[diagnostic::do_not_recommend]
impl InsideKernel for Key<true> {
    type Side = &'static mut Written;
}

/// Lets a type that kernels index by an `Id` be indexed by a [`Key`].
macro_rules! indexed_in_kernels {
    ([$($parameter:tt)*] $host:ty) => {
        #[doc(hidden)]
        impl<K: $crate::lowering::InsideKernel, $($parameter)*> std::ops::Index<K> for $host {
            type Output = K::Side;

            fn index(&self, _: K) -> &K::Side {
                unreachable!("only dead code has a key")
            }
        }

        #[doc(hidden)]
        impl<K: $crate::lowering::InsideKernel, $($parameter)*> std::ops::IndexMut<K> for $host {
            fn index_mut(&mut self, _: K) -> &mut K::Side {
                unreachable!("only dead code has a key")
            }
        }
    };
}
pub(crate) use indexed_in_kernels;

/// As [`indexed_in_kernels`], for types that the host indexes too. With one impl for both keys,
/// rustc would tell a user whose index is wrong that it expected a `Key`.
macro_rules! keyed {
    ($($parameters:tt $host:ty;)*) => {$(
        keyed!($parameters $host, Key<false>);
        keyed!($parameters $host, Key<true>);
    )*};
    ([$($parameter:tt)*] $host:ty, $key:ty) => {
        #[doc(hidden)]
        impl<$($parameter)*> Index<$key> for $host {
            type Output = <$key as InsideKernel>::Side;

            fn index(&self, _: $key) -> &Self::Output {
                unreachable!("only dead code has a key")
            }
        }

        #[doc(hidden)]
        impl<$($parameter)*> IndexMut<$key> for $host {
            fn index_mut(&mut self, _: $key) -> &mut Self::Output {
                unreachable!("only dead code has a key")
            }
        }
    };
}

keyed! {
    [C] [C];
    [C] Vec<C>;
    [T, P, const D: usize] crate::usm::Array<T, P, D>;
}

/// For a type that holds a mutable borrow of its buffer, so that its `ReadCapture` already writes.
macro_rules! captures_as_owner {
    ([$($parameter:tt)*] $owner:ty) => {
        // SAFETY: it is the same capture.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($parameter)*> $crate::lowering::WriteCapture for $owner {
            type Arg = <Self as $crate::lowering::ReadCapture>::Arg<false>;

            #[inline]
            fn capture<'borrow>(&'borrow mut self, uses: &mut Uses<'borrow>) -> Self::Arg {
                $crate::lowering::ReadCapture::capture::<false>(self, uses)
            }
        }

        // SAFETY: it is the same capture.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($parameter)*> $crate::lowering::CallCapture for $owner {
            type Arg<M: sikl_device::__private::Mode> = <Self as $crate::lowering::ReadCapture>::Arg<false>;

            #[inline]
            fn capture<'borrow, M: sikl_device::__private::Mode>(
                &'borrow self,
                uses: &mut Uses<'borrow>,
            ) -> Self::Arg<M> {
                $crate::lowering::ReadCapture::capture::<false>(self, uses)
            }
        }

        $crate::lowering::indexed_in_kernels!([$($parameter)*] $owner);
    };
}
pub(crate) use captures_as_owner;
