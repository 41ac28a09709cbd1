//! Captures that are used as in `c[i].method()`, where rustc's inference says whether that writes.
//!
//! The macro makes a [`Tag`] whose type the closure's body decides, and captures the place through a
//! shared borrow. After the launch it puts `if false { c[tag.pick()].touch() }`, which borrows the
//! place mutably if the body wrote it. So the borrow checker refuses what it would for an assignment.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use sikl_device::__private::{Arg, CalledArg, Mode};

use super::capture::Captures;
use super::place::{Capture, Place};
use crate::__private::Uses;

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

/// An index that stands for a kernel's use of a place.
pub struct Key<const WRITES: bool>;

/// What a [`Key`] leads to.
pub struct Side<const WRITES: bool>;

impl Side<false> {
    /// Borrows the place.
    pub fn touch(&self) {}
}

impl Side<true> {
    /// Borrows the place mutably.
    pub fn touch(&mut self) {}
}

/// Method lookup tries this first, and it fits a mode that nothing has decided.
pub trait PickRead: Sized {
    /// The key for a read.
    fn __sikl_pick(self) -> Key<false> {
        Key
    }
}

impl PickRead for Tag<i32> {}

/// As [`PickRead`].
pub trait PickWrite: Sized {
    /// The key for a write.
    fn __sikl_pick(self) -> Key<true> {
        Key
    }
}

impl PickWrite for &Tag<u8> {}

/// Gives every other index on the host its advice.
#[diagnostic::on_unimplemented(
    message = "a buffer cannot be indexed on the host",
    label = "not inside a kernel",
    note = "a kernel is a closure in a launch, in a function marked `#[kernel]`",
    note = "on the host, index what `read()`, `write()` or `to_vec()` gives"
)]
pub trait InsideKernel {
    /// A [`Side`].
    type Side;
}

#[diagnostic::do_not_recommend]
impl<const WRITES: bool> InsideKernel for Key<WRITES> {
    type Side = Side<WRITES>;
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

/// As [`indexed_in_kernels`], for types that the host indexes too.
macro_rules! keyed {
    ($([$($parameter:tt)*] $host:ty;)*) => {$(
        #[doc(hidden)]
        impl<$($parameter)*, const WRITES: bool> Index<Key<WRITES>> for $host {
            type Output = Side<WRITES>;

            fn index(&self, _: Key<WRITES>) -> &Side<WRITES> {
                unreachable!("only dead code has a key")
            }
        }

        #[doc(hidden)]
        impl<$($parameter)*, const WRITES: bool> IndexMut<Key<WRITES>> for $host {
            fn index_mut(&mut self, _: Key<WRITES>) -> &mut Side<WRITES> {
                unreachable!("only dead code has a key")
            }
        }
    )*};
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
