//! A struct that derives `Capture` is written only if the kernel has it by a mutable reference.

use sikl_device::__private::{Mode, Relend};

use super::capture::Captures;
use super::place::{Capture, Place};
use super::{CallCapture, Uses};

/// The derive implements this.
pub trait Derived: CallCapture {}

/// The capture of `S` through a shared borrow, in which it is lent as mode `M` says.
pub type LentAs<S, M> = <<S as CallCapture>::Arg<M> as Relend<M>>::As;

/// Makes that capture.
#[inline]
pub fn lend_as<'borrow, S: Derived<Arg<M>: Relend<M>>, M: Mode>(
    whole: &'borrow S,
    uses: &mut Uses<'borrow>,
) -> LentAs<S, M> {
    whole.capture::<M>(uses).relend()
}

/// Marks the [`Place`] behind a `&mut self`.
pub struct MutableSelf;

/// Such a struct, with the fields that may be written.
pub struct Exclusive<'borrow, S>(&'borrow S);

impl<'borrow, S: Derived, const OWN: bool> Capture for &&&&&Place<'borrow, S, OWN, MutableSelf> {
    type Output = Exclusive<'borrow, S>;

    #[inline]
    fn capture(self) -> Self::Output {
        Exclusive(self.0)
    }
}

impl<'borrow, S: Derived, const OWN: bool> Capture for &&&&&Place<'borrow, &mut S, OWN> {
    type Output = Exclusive<'borrow, S>;

    #[inline]
    fn capture(self) -> Self::Output {
        Exclusive(*self.0)
    }
}

// SAFETY: `CallCapture` promises the same, and the struct is behind a mutable borrow.
unsafe impl<'borrow, 'place: 'borrow, S: Derived> Captures<'borrow> for Exclusive<'place, S> {
    type Arg = S::Arg<u8>;

    #[inline]
    fn gather(self, uses: &mut Uses<'borrow>) -> Self::Arg {
        self.0.capture::<u8>(uses)
    }
}
