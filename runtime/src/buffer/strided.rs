//! Views whose elements have gaps between them, or another order.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use sikl_device::__private::{Mode, ReadArg, Spaced, UndecidedArg, WriteArg};

use crate::lowering::{CallCapture, ReadCapture, WriteCapture};
use crate::schedule::{Access, Uses};
use crate::{Buffer, Element};

/// A view of a [`Buffer`] that can only be read: a [window](Buffer::window), a [step](Buffer::step_by),
/// [one index of an axis](Buffer::index_axis), [permuted axes](Buffer::permuted_axes) or a
/// [broadcast](Buffer::broadcast). Its indices start at zero.
///
/// It dereferences to a buffer, so every function takes it. Fills, copies and kernels that capture
/// it by this type use its elements where they are. Anything else, such as a kernel in a function
/// that takes a `&Buffer`, gets a packed copy.
pub type Strided<'parent, T, const D: usize = 1> = Buffer<T, D, Viewed<'parent>>;

/// A [`Strided`] view that can be written. Commands on disjoint elements do not wait for each other.
pub type StridedMut<'parent, T, const D: usize = 1> = Buffer<T, D, ViewedMut<'parent>>;

// A view is a kind of `Buffer`, and no wrapper, because rustc does not dereference what `?` gives:
// `q.copy(&a.window(..)?, ..)` would not compile.
mod kinds {
    use std::marker::PhantomData;

    #[derive(Clone, Copy, Debug)]
    pub struct Plain;
    pub struct Viewed<'parent>(PhantomData<&'parent ()>);
    #[derive(Clone, Copy, Debug)]
    pub struct ViewedMut<'parent>(PhantomData<&'parent ()>);

    pub trait Kind {}

    impl Kind for Plain {}
    impl Kind for Viewed<'_> {}
    impl Kind for ViewedMut<'_> {}

    #[diagnostic::on_unimplemented(
        message = "this view can only be read",
        note = "make it with a method that ends in `_mut`, such as `window_mut`"
    )]
    pub trait Writable: Kind {}

    impl Writable for Plain {}
    impl Writable for ViewedMut<'_> {}
}

pub(crate) use kinds::{Kind, Plain, Viewed, ViewedMut, Writable};

impl<T, const D: usize, K> Buffer<T, D, K> {
    /// The same buffer. Only a kind that is [`Writable`] may give it out mutably.
    #[inline]
    pub(crate) fn plain(&self) -> &Buffer<T, D> {
        // SAFETY: the struct is `repr(C)`, and its kind is only in a marker.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

impl<'parent, T, const D: usize> Strided<'parent, T, D> {
    pub(crate) fn of_view(Buffer { region, shape, .. }: Buffer<T, D>) -> Self {
        Buffer { region, shape, _element: PhantomData }
    }

    /// # Safety
    /// The parent is borrowed mutably, and no two indices have one element.
    pub(crate) unsafe fn into_mut(self) -> StridedMut<'parent, T, D> {
        Buffer { region: self.region, shape: self.shape, _element: PhantomData }
    }
}

macro_rules! views {
    ($($view:ident),*) => {$(
        impl<T, const D: usize> Deref for $view<'_, T, D> {
            type Target = Buffer<T, D>;

            #[inline]
            fn deref(&self) -> &Buffer<T, D> {
                self.plain()
            }
        }

        // SAFETY: the strides lead to the region's elements, which are read.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: Element, const D: usize> ReadCapture for $view<'_, T, D> {
            type Arg<const OWN: bool> = ReadArg<T, D, OWN, Spaced<D>>;

            #[inline]
            fn capture<'borrow, const OWN: bool>(&'borrow self, uses: &mut Uses<'borrow>) -> Self::Arg<OWN> {
                uses.push_in_place(&self.region, Access::Read);
                ReadArg::new(self.shape, Spaced(self.strides()))
            }
        }
    )*};
}

views!(Strided, StridedMut);

impl<T, const D: usize> DerefMut for StridedMut<'_, T, D> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Buffer<T, D> {
        // SAFETY: as in `plain`.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }
}

// SAFETY: the strides lead to the region's elements, each from one index, and they are written.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element, const D: usize> WriteCapture for StridedMut<'_, T, D> {
    type Arg = WriteArg<T, D, true, Spaced<D>>;

    #[inline]
    fn capture<'borrow>(&'borrow mut self, uses: &mut Uses<'borrow>) -> Self::Arg {
        uses.push_in_place(&self.region, Access::Write);
        WriteArg::new(self.shape, Spaced(self.strides()))
    }
}

// SAFETY: as above, if the capture may write them.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element, const D: usize> CallCapture for StridedMut<'_, T, D> {
    type Arg<M: Mode> = UndecidedArg<T, D, true, M, Spaced<D>>;

    #[inline]
    fn capture<'borrow, M: Mode>(&'borrow self, uses: &mut Uses<'borrow>) -> Self::Arg<M> {
        uses.push_in_place(&self.region, Access::of::<M>());
        UndecidedArg::new(self.shape, Spaced(self.strides()))
    }
}
