//! A struct that derives `Capture`: its fields are captured one by one, and put together again.

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::Deref;

use super::{Arg, Cursor, Open, Pointers, Suits, Survey};
use crate::Element;

/// The derive implements this for the struct that kernels see.
///
/// # Safety
/// Each `View` is that struct with another lifetime.
pub unsafe trait Assemble {
    /// The struct, for one work-item.
    type View<'item>: 'item;
    /// Its fields, as nested pairs.
    type Fields<'item>;

    /// Makes the struct.
    fn assemble<'item>(fields: Self::Fields<'item>) -> Self::View<'item>;
}

/// As `Open<Output = T>`, which a bound for every lifetime cannot say.
pub trait OpensTo<T> {
    /// Gives the variable its value.
    fn open_to(self) -> T;
}

impl<B: Open> OpensTo<B::Output> for B {
    #[inline(always)]
    fn open_to(self) -> B::Output {
        self.open()
    }
}

impl<A: Open, B: Open> Open for (A, B) {
    type Output = (A::Output, B::Output);

    #[inline(always)]
    fn open(self) -> Self::Output {
        (self.0.open(), self.1.open())
    }
}

super::opens_as_itself!([]());
super::opens_as_itself!([V] &mut V);
super::opens_as_itself!([V] & V);

/// Makes `self` of what a kernel captured for it: a reference to a value, or a struct's own reference.
pub trait AsSelf: Sized {
    /// Method lookup does the work.
    #[inline(always)]
    fn __sikl_self(self) -> Self {
        self
    }
}

impl<T> AsSelf for &T {}
impl<T> AsSelf for &mut T {}

/// How a kernel, or a struct around it, has a struct.
pub trait Lending: Element {
    /// What stands for the struct `V`.
    type Lent<'item, V: 'item>;

    /// Makes that. The struct goes into `room` if it is borrowed.
    fn lend<V>(view: V, room: &mut MaybeUninit<V>) -> Self::Lent<'_, V>;
}

/// A mode that writes lends mutably. The macro's variable then need not be `mut`.
impl Lending for u8 {
    type Lent<'item, V: 'item> = &'item mut V;

    #[inline(always)]
    fn lend<V>(view: V, room: &mut MaybeUninit<V>) -> &mut V {
        room.write(view)
    }
}

impl Lending for i32 {
    type Lent<'item, V: 'item> = &'item V;

    #[inline(always)]
    fn lend<V>(view: V, room: &mut MaybeUninit<V>) -> &V {
        room.write(view)
    }
}

/// For a field. A reference would make the captures' state point into itself, and LLVM would then
/// keep all of it in memory as soon as a loop indexes an array in it.
#[derive(Clone, Copy, Debug)]
pub enum Nested<const IS_SHARED: bool> {}

impl Lending for Nested<false> {
    type Lent<'item, V: 'item> = OwnedField<V>;

    #[inline(always)]
    fn lend<V>(view: V, _: &mut MaybeUninit<V>) -> OwnedField<V> {
        OwnedField(view)
    }
}

impl Lending for Nested<true> {
    type Lent<'item, V: 'item> = SharedField<V>;

    #[inline(always)]
    fn lend<V>(view: V, _: &mut MaybeUninit<V>) -> SharedField<V> {
        SharedField(view)
    }
}

/// Opens to the struct itself.
#[derive(Debug)]
pub struct OwnedField<V>(V);

impl<V> Open for OwnedField<V> {
    type Output = V;

    #[inline(always)]
    fn open(self) -> V {
        self.0
    }
}

/// A nested struct that the host has behind a shared pointer. It is never borrowed mutably.
#[derive(Debug)]
pub struct SharedField<V>(V);

super::opens_as_itself!([V] SharedField<V>);

impl<V> Deref for SharedField<V> {
    type Target = V;

    #[inline(always)]
    fn deref(&self) -> &V {
        &self.0
    }
}

/// The captures `A` of the fields of `S`, lent as `L` says. If a field's mode does not write, `L`
/// is `i32` or `Nested<true>`, or that of a struct around this one is.
#[derive(Debug)]
#[repr(transparent)]
pub struct StructArg<A, S, L>(pub A, pub PhantomData<fn() -> (S, L)>);

impl<A: Copy, S, L> Clone for StructArg<A, S, L> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Copy, S, L> Copy for StructArg<A, S, L> {}

impl<K, A: Suits<K>, S, L> Suits<K> for StructArg<A, S, L> {}

// SAFETY: it is `A`, whose bound fields reach the body and nothing else does.
unsafe impl<A: Arg, S: Assemble + 'static, L: Lending> Arg for StructArg<A, S, L>
where
    for<'item> A::Bound<'item>: OpensTo<S::Fields<'item>>,
{
    type Bound<'item> = L::Lent<'item, S::View<'item>>;
    type State = (A::State, MaybeUninit<S::View<'static>>);
    const LAYOUT: u64 = A::LAYOUT;
    const POINTERS: &'static Pointers = A::POINTERS;
    // The macro does not see which fields its methods index by the id.
    const SPOILS_LANES: bool = true;
    const SCATTERS: bool = A::SCATTERS;

    #[cfg(not(target_arch = "nvptx64"))]
    fn visit_scatters(&mut self, first: usize, visit: &mut crate::scatter::VisitScatter<'_>) {
        self.0.visit_scatters(first, visit);
    }

    #[inline]
    fn survey<const D: usize>(&self, survey: &mut Survey<D>) {
        self.0.survey(survey);
    }

    #[inline(always)]
    unsafe fn begin<const D: usize>(&self, cursor: &mut Cursor<'_, D>) -> Self::State {
        const { assert!(!A::REDUCES && !A::WAITS_FOR_GRID, "a reducer or a barrier cannot be a field") };
        // SAFETY: passed on from the caller.
        (unsafe { self.0.begin(cursor) }, MaybeUninit::uninit())
    }

    #[inline(always)]
    unsafe fn bind<'item, const D: usize>(
        &'item self,
        (state, room): &'item mut Self::State,
        cursor: &mut Cursor<'_, D>,
    ) -> Self::Bound<'item> {
        // SAFETY: passed on from the caller.
        let view = S::assemble(unsafe { self.0.bind(state, cursor) }.open_to());
        // SAFETY: a lifetime changes no layout, and nothing else reads the room.
        L::lend(view, unsafe { &mut *(&raw mut *room).cast::<MaybeUninit<_>>() })
    }

    #[inline(always)]
    unsafe fn end<const D: usize>(&self, state: &mut Self::State, cursor: &mut Cursor<'_, D>) {
        // SAFETY: passed on from the caller.
        unsafe { self.0.end(&mut state.0, cursor) }
    }
}

/// Changes how a struct is lent.
pub trait Relend<L> {
    /// The same captures.
    type As: Arg;

    /// Makes them.
    fn relend(self) -> Self::As;
}

impl<A, S, L> Relend<L> for StructArg<A, S, u8>
where
    StructArg<A, S, L>: Arg,
{
    type As = StructArg<A, S, L>;

    #[inline]
    fn relend(self) -> Self::As {
        StructArg(self.0, PhantomData)
    }
}
