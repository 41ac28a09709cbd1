//! Decides by type how a place is captured, since the macro sees only its name.
//!
//! The macro calls `(&&&&Place(&place)).capture()`. Method lookup strips one `&` at a time, so the
//! traits here are tried in order, and the first that applies is taken. Those that stand for
//! mistakes return a type that cannot be worked out, which spares the user errors that follow.

use std::borrow::Borrow;

use sikl_device::__private::ValueArg;
use sikl_device::Element;

use super::capture::{Read, ReadCapture, WriteCapture, Written};

/// A captured place that the kernel does not write. `OWN` is as in [`ReadCapture`]. One that
/// a method might write has a [`Tag`](super::Tag), and the macro gives it one more `&`.
pub struct Place<'borrow, T, const OWN: bool, M = ()>(pub &'borrow T, pub M);

/// A captured place that the kernel writes. The macro calls `WrittenPlace(place).capture()`.
pub struct WrittenPlace<'borrow, T: ?Sized>(pub &'borrow mut T);

/// A place that a kernel can capture.
pub trait Capture {
    /// The capture.
    type Output;

    /// Borrows or copies the place.
    fn capture(self) -> Self::Output;
}

impl<'borrow, C: ReadCapture, const OWN: bool, M> Capture for &&&&Place<'borrow, C, OWN, M> {
    type Output = Read<'borrow, C, OWN>;

    #[inline]
    fn capture(self) -> Self::Output {
        Read(self.0)
    }
}

impl<T: Element, const OWN: bool, M> Capture for &&Place<'_, T, OWN, M> {
    type Output = ValueArg<T>;

    #[inline]
    fn capture(self) -> ValueArg<T> {
        ValueArg(*self.0)
    }
}

impl<'borrow, C: WriteCapture + ?Sized> Capture for WrittenPlace<'borrow, C> {
    type Output = Written<'borrow, C>;

    #[inline]
    fn capture(self) -> Self::Output {
        Written(self.0)
    }
}

/// Makes a trait for one kind of mistake, and the bound that words its error. Nothing implements the bound.
macro_rules! mistake {
    ($(#[$advice:meta])* $name:ident needs $bound:ident) => {
        /// Never compiles.
        pub trait $name<T: ?Sized>: Sized {
            /// Never compiles.
            fn capture(self) -> T::Output
            where
                T: $bound,
            {
                unreachable!("nothing meets the bound")
            }
        }

        $(#[$advice])*
        pub trait $bound {
            type Output;
        }
    };
}

mistake! {
    #[diagnostic::on_unimplemented(
        message = "a kernel cannot capture the host reference `{Self}`",
        label = "this points into host memory",
        note = "copy the value before the launch, as in `let value = *value;`, or name one field, as in `config.dt`",
        note = "for a slice, make a buffer with `Buffer::from(slice.to_vec())`"
    )]
    CaptureReference needs DeviceReference
}

impl<'r, T: ?Sized, const OWN: bool, M> CaptureReference<&'r T> for &&&Place<'_, &'r T, OWN, M> {}
impl<'r, T: ?Sized, const OWN: bool, M> CaptureReference<&'r mut T>
    for &&&Place<'_, &'r mut T, OWN, M>
{
}

mistake! {
    #[diagnostic::on_unimplemented(
        message = "a kernel cannot capture a `{Self}`",
        label = "not a buffer, and not `Copy + Send + Sync + 'static`",
        note = "a kernel borrows buffers and copies everything else, so a capture cannot own host memory",
        note = "for a `Vec` or a `String`, make a buffer: `Buffer::from(vec)`, `Buffer::from(text.into_bytes())`",
        note = "for a struct, name the fields that the kernel needs, as in `self.dt`, or derive `Copy` or `sikl::Capture`",
        note = "for a type parameter, add the bound `Element`"
    )]
    CaptureOwned needs Copyable
}

impl<T, const OWN: bool, M> CaptureOwned<T> for &Place<'_, T, OWN, M> {}

mistake! {
    #[diagnostic::on_unimplemented(
        message = "a kernel cannot write to a captured `{Self}`",
        label = "the kernel writes to this",
        note = "a kernel writes only to a `Buffer` that it can borrow mutably; every other capture is a copy",
        note = "for a `Vec`, make a buffer with `Buffer::from(vec)` and read it back with `to_vec()`",
        note = "for cells and `Local` memory, call `set(value)` instead of assigning"
    )]
    CaptureWritten needs Writable
}

impl<T: ?Sized> CaptureWritten<T> for &WrittenPlace<'_, T> {}

/// Borrows a place mutably, whether it is a value or already a `&mut` in an immutable variable.
pub trait Reborrow {
    /// The borrow.
    #[inline]
    fn __sikl_reborrow(&mut self) -> &mut Self {
        self
    }
}

impl<T: ?Sized> Reborrow for T {}

/// Copies a field that is `Copy`, with no reference to it, which a packed struct would forbid.
/// For any other field, method lookup goes on to a reference, which is `Copy`.
pub trait CopyOrBorrow: Copy {
    /// The copy or the reference.
    #[inline]
    fn __sikl_copy_or_borrow(self) -> Self {
        self
    }
}

impl<T: Copy> CopyOrBorrow for T {}

/// The field in what [`CopyOrBorrow`] gave. The pointer only tells the field's type, since a
/// reference may be either a borrow of the field or its copy.
#[inline]
pub fn field<T>(_: *const T, taken: &impl Borrow<T>) -> &T {
    taken.borrow()
}

/// [`Element`], with advice for the fields of a struct that derives `Capture`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot capture a field of type `{Self}`",
    label = "not spelled as a buffer, and not `Copy + Send + Sync + 'static`",
    note = "leave it out with `#[capture(skip)]`, or mark a struct that derives `Capture` with `#[capture(nested)]`"
)]
pub trait CopiedField: Element {}

#[diagnostic::do_not_recommend]
impl<T: Element> CopiedField for T {}

/// Captures a field of such a struct.
#[inline]
pub fn copy_field<T: CopiedField>(field: &T) -> ValueArg<T> {
    ValueArg(*field)
}

/// [`Element`], with advice for marked closures.
#[diagnostic::on_unimplemented(
    message = "a marked closure cannot capture a `{Self}`",
    label = "not `Copy + Send + Sync + 'static`",
    note = "a marked closure copies what it captures; pass a buffer's elements to it as arguments"
)]
pub trait Copied: Element {}

#[diagnostic::do_not_recommend]
impl<T: Element> Copied for T {}

/// Captures a place in a marked closure.
#[inline]
pub fn copy_into_closure<T: Copied>(place: &T) -> T {
    *place
}
