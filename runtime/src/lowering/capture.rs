//! The types that a kernel borrows and does not copy.

use std::cell::{Ref, RefMut};
use std::rc::Rc;
use std::sync::{Arc, MutexGuard, RwLockReadGuard, RwLockWriteGuard};

use sikl_device::__private::{Arg, Mode, ValueArg};
use sikl_device::Element;

use super::CallCapture;
use crate::__private::Uses;

/// What a kernel captures through a shared borrow: buffers that it reads, cells and local memory.
///
/// # Safety
/// `capture` adds to `uses` one memory for each pointer that the returned [`Arg`] takes, in order,
/// of that shape and element type, and with at least the access that the `Arg` gives.
pub unsafe trait ReadCapture {
    /// `OWN` hints that the kernel indexes it by the work-item's id.
    type Arg<const OWN: bool>: Arg;

    /// Describes the capture and records its memory.
    fn capture<'borrow, const OWN: bool>(&'borrow self, uses: &mut Uses<'borrow>)
    -> Self::Arg<OWN>;
}

/// What a kernel captures through a mutable borrow: buffers that it writes.
///
/// # Safety
/// As for [`ReadCapture`].
pub unsafe trait WriteCapture {
    /// The capture's description.
    type Arg: Arg;

    /// Describes the capture and records its memory.
    fn capture<'borrow>(&'borrow mut self, uses: &mut Uses<'borrow>) -> Self::Arg;
}

macro_rules! read_through {
    ($($pointer:ty),*) => {$(
        // SAFETY: it is the capture that the pointer leads to.
        #[diagnostic::do_not_recommend]
        unsafe impl<C: ReadCapture + ?Sized> ReadCapture for $pointer {
            type Arg<const OWN: bool> = C::Arg<OWN>;

            #[inline]
            fn capture<'borrow, const OWN: bool>(&'borrow self, uses: &mut Uses<'borrow>) -> C::Arg<OWN> {
                C::capture(self, uses)
            }
        }
    )*};
}

read_through!(&C, &mut C, Box<C>, Rc<C>, Arc<C>, Ref<'_, C>, RefMut<'_, C>);
read_through!(MutexGuard<'_, C>, RwLockReadGuard<'_, C>, RwLockWriteGuard<'_, C>);

macro_rules! write_through {
    ($($pointer:ty),*) => {$(
        // SAFETY: it is the capture that the pointer leads to.
        #[diagnostic::do_not_recommend]
        unsafe impl<C: WriteCapture + ?Sized> WriteCapture for $pointer {
            type Arg = C::Arg;

            #[inline]
            fn capture<'borrow>(&'borrow mut self, uses: &mut Uses<'borrow>) -> C::Arg {
                C::capture(self, uses)
            }
        }

        // SAFETY: as above.
        #[diagnostic::do_not_recommend]
        unsafe impl<C: CallCapture + ?Sized> CallCapture for $pointer {
            type Arg<M: Mode> = C::Arg<M>;

            #[inline]
            fn capture<'borrow, M: Mode>(&'borrow self, uses: &mut Uses<'borrow>) -> C::Arg<M> {
                C::capture(self, uses)
            }
        }
    )*};
}

write_through!(&mut C, Box<C>, RefMut<'_, C>, MutexGuard<'_, C>, RwLockWriteGuard<'_, C>);

// SAFETY: the elements are recorded in order, as an array of `Arg`s takes them.
#[diagnostic::do_not_recommend]
unsafe impl<C: ReadCapture, const N: usize> ReadCapture for [C; N] {
    type Arg<const OWN: bool> = [C::Arg<OWN>; N];

    #[inline]
    fn capture<'borrow, const OWN: bool>(
        &'borrow self,
        uses: &mut Uses<'borrow>,
    ) -> Self::Arg<OWN> {
        self.each_ref().map(|element| element.capture(uses))
    }
}

// SAFETY: the elements are recorded in order, as an array of `Arg`s takes them.
#[diagnostic::do_not_recommend]
unsafe impl<C: WriteCapture, const N: usize> WriteCapture for [C; N] {
    type Arg = [C::Arg; N];

    #[inline]
    fn capture<'borrow>(&'borrow mut self, uses: &mut Uses<'borrow>) -> Self::Arg {
        self.each_mut().map(|element| element.capture(uses))
    }
}

/// One capture, or a nested tuple of them, ready to be gathered.
///
/// # Safety
/// As for [`ReadCapture`].
pub unsafe trait Captures<'borrow> {
    /// The description of all of them.
    type Arg: Arg;

    /// Describes the captures and records their memories.
    fn gather(self, uses: &mut Uses<'borrow>) -> Self::Arg;
}

/// A capture that is borrowed shared.
pub struct Read<'borrow, C, const OWN: bool>(pub(super) &'borrow C);

/// A capture that is borrowed mutably.
pub struct Written<'borrow, C: ?Sized>(pub(super) &'borrow mut C);

// SAFETY: `ReadCapture` promises the same.
unsafe impl<'borrow, 'place: 'borrow, C: ReadCapture, const OWN: bool> Captures<'borrow>
    for Read<'place, C, OWN>
{
    type Arg = C::Arg<OWN>;

    #[inline]
    fn gather(self, uses: &mut Uses<'borrow>) -> Self::Arg {
        self.0.capture(uses)
    }
}

// SAFETY: `WriteCapture` promises the same.
unsafe impl<'borrow, 'place: 'borrow, C: WriteCapture + ?Sized> Captures<'borrow>
    for Written<'place, C>
{
    type Arg = C::Arg;

    #[inline]
    fn gather(self, uses: &mut Uses<'borrow>) -> Self::Arg {
        self.0.capture(uses)
    }
}

// SAFETY: a value takes no pointer.
unsafe impl<'borrow, T: Element> Captures<'borrow> for ValueArg<T> {
    type Arg = Self;

    #[inline]
    fn gather(self, _: &mut Uses<'borrow>) -> Self {
        self
    }
}

// SAFETY: nothing takes no pointer.
unsafe impl<'borrow> Captures<'borrow> for () {
    type Arg = ();

    #[inline]
    fn gather(self, _: &mut Uses<'borrow>) {}
}

// SAFETY: the parts are recorded in order, as a pair of `Arg`s takes them.
unsafe impl<'borrow, A: Captures<'borrow>, B: Captures<'borrow>> Captures<'borrow> for (A, B) {
    type Arg = (A::Arg, B::Arg);

    #[inline]
    fn gather(self, uses: &mut Uses<'borrow>) -> Self::Arg {
        (self.0.gather(uses), self.1.gather(uses))
    }
}
