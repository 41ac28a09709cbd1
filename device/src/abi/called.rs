//! A capture on whose own element the kernel calls a method, which may or may not take `&mut self`.
//!
//! The macro cannot tell which, so rustc does. The capture's mode is the type of an integer literal.
//! Only with `u8` can the element be borrowed mutably, so such a call infers that. Otherwise the
//! literal falls back on `i32`, and the capture is only read.

use core::marker::PhantomData;
use core::ops::{Deref, Index, IndexMut};

use super::{Arg, Cursor, Pointers, Suits, Survey};
use crate::Element;

/// Whether a capture is written.
pub trait Mode: Element {
    /// The answer.
    const WRITES: bool;
}

impl Mode for i32 {
    const WRITES: bool = false;
}

impl Mode for u8 {
    const WRITES: bool = true;
}

/// A view that is indexed only by the work-item's id, and mutably only if `M` writes.
#[derive(Debug)]
pub struct Undecided<V, M>(V, PhantomData<M>);

impl<V, M> Deref for Undecided<V, M> {
    type Target = V;

    #[inline(always)]
    fn deref(&self) -> &V {
        &self.0
    }
}

impl<V: Index<I>, I, M> Index<I> for Undecided<V, M> {
    type Output = V::Output;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &V::Output {
        &self.0[index]
    }
}

impl<V: IndexMut<I>, I> IndexMut<I> for Undecided<V, u8> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut V::Output {
        &mut self.0[index]
    }
}

super::opens_as_itself!([V, M] Undecided<V, M>);

/// The capture behind an [`Undecided`].
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct CalledArg<A, M>(pub A, pub PhantomData<M>);

impl<K, A: Suits<K>, M> Suits<K> for CalledArg<A, M> {}

// SAFETY: it is `A`, with less access.
unsafe impl<A: Arg, M: Mode> Arg for CalledArg<A, M> {
    type Bound<'item> = Undecided<A::Bound<'item>, M>;
    type State = A::State;
    const LAYOUT: u64 = A::LAYOUT;
    const POINTERS: &'static Pointers = A::POINTERS;
    const OWN_SIZE: usize = A::OWN_SIZE;
    const SPOILS_LANES: bool = A::SPOILS_LANES;

    #[inline]
    fn survey<const D: usize>(&self, survey: &mut Survey<D>) {
        self.0.survey(survey);
    }

    #[inline(always)]
    unsafe fn begin<const D: usize>(&self, cursor: &mut Cursor<'_, D>) -> A::State {
        const { assert!(!A::REDUCES, "a reducer is not indexed") };
        // SAFETY: passed on from the caller.
        unsafe { self.0.begin(cursor) }
    }

    #[inline(always)]
    unsafe fn bind<'item, const D: usize>(
        &'item self,
        state: &'item mut A::State,
        cursor: &mut Cursor<'_, D>,
    ) -> Self::Bound<'item> {
        // SAFETY: passed on from the caller.
        Undecided(unsafe { self.0.bind(state, cursor) }, PhantomData)
    }

    #[inline(always)]
    unsafe fn end<const D: usize>(&self, state: &mut A::State, cursor: &mut Cursor<'_, D>) {
        // SAFETY: passed on from the caller.
        unsafe { self.0.end(state, cursor) }
    }
}
