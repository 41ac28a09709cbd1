//! Local memory whose length is chosen at run time.

use core::marker::PhantomData;

use bytemuck::Pod;

use crate::abi::{Arg, Cursor, LocalArg, Open, Pointers, Suits, Survey};
use crate::{Cell, Element};

/// The capture of a `Local<[T]>`, with `A` as one element's.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LocalSliceArg<A> {
    len: usize,
    _element: PhantomData<A>,
}

impl<A> LocalSliceArg<A> {
    /// Describes `len` elements.
    #[inline]
    pub fn new(len: usize) -> Self {
        LocalSliceArg { len, _element: PhantomData }
    }
}

impl<T> Open for &[Cell<T>] {
    type Output = Self;

    #[inline(always)]
    fn open(self) -> Self {
        self
    }
}

impl<K, A: Suits<K>> Suits<K> for LocalSliceArg<A> {}

// SAFETY: `survey` and `bind` ask for the same elements, and cells of a `Pod` type may be shared.
unsafe impl<T: Element + Pod> Arg for LocalSliceArg<LocalArg<T>> {
    type Bound<'item> = &'item [Cell<T>];
    type State = ();
    const LAYOUT: u64 = LocalArg::<T>::LAYOUT;
    const POINTERS: &'static Pointers = &Pointers::None;

    #[inline]
    fn survey<const D: usize>(&self, survey: &mut Survey<D>) {
        survey.add_local::<T>(self.len);
    }

    #[inline(always)]
    unsafe fn begin<const D: usize>(&self, _: &mut Cursor<'_, D>) {}

    #[inline(always)]
    unsafe fn bind<'item, const D: usize>(
        &'item self,
        _: &'item mut (),
        cursor: &mut Cursor<'_, D>,
    ) -> &'item [Cell<T>] {
        // No device has 2^32 bytes of local memory, and saying so makes the bounds checks narrow.
        let len = if size_of::<T>() == 0 { self.len } else { self.len as u32 as usize };
        // SAFETY: the cursor's local memory is as large and as aligned as `survey` asked.
        unsafe { core::slice::from_raw_parts(cursor.next_local::<T>(len), len) }
    }

    #[inline(always)]
    unsafe fn end<const D: usize>(&self, _: &mut (), _: &mut Cursor<'_, D>) {}
}
