//! Captures that a kernel reads where they are, among the launch's parameters.

use crate::Element;
use crate::abi::{Arg, Cursor, Open, Pointers, Suits, ValueArg};

/// The capture of a `Constant`.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct ConstantArg<A>(pub A);

/// A bound [`ConstantArg`], which opens to a plain reference.
#[derive(Debug)]
pub struct ConstantRef<'item, T>(&'item T);

impl<'item, T> Open for ConstantRef<'item, T> {
    type Output = &'item T;

    #[inline(always)]
    fn open(self) -> &'item T {
        self.0
    }
}

impl<K, A> Suits<K> for ConstantArg<A> {}

// SAFETY: the body gets a shared reference to a `Copy + Sync` value, which nothing changes.
unsafe impl<T: Element> Arg for ConstantArg<ValueArg<T>> {
    type Bound<'item> = ConstantRef<'item, T>;
    type State = ();
    const LAYOUT: u64 = ValueArg::<T>::LAYOUT;
    const POINTERS: &'static Pointers = &Pointers::None;

    #[inline(always)]
    unsafe fn begin<const D: usize>(&self, _: &mut Cursor<'_, D>) {}

    #[inline(always)]
    unsafe fn bind<'item, const D: usize>(
        &'item self,
        _: &'item mut (),
        _: &mut Cursor<'_, D>,
    ) -> ConstantRef<'item, T> {
        ConstantRef(&self.0.0)
    }

    #[inline(always)]
    unsafe fn end<const D: usize>(&self, _: &mut (), _: &mut Cursor<'_, D>) {}
}
