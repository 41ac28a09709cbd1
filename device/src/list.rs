//! Lists of buffers whose length is known only at run time.
//!
//! A list takes one pointer from the launch, to a table with the address, the shape and any strides of each member.

use core::marker::PhantomData;
use core::ops::{Index, IndexMut};
use core::{fmt, slice};

use bytemuck::Pod;

use crate::abi::{
    Arg, Cursor, Dense, Dimensions, Mode, OneMoreThan, Pointers, ReadArg, SharedArg, Spacing,
    Suits, Survey, UndecidedArg, WriteArg, only_memories, opens_as_itself, per_dimension, product,
};
use crate::index::{Integer, Locate};
use crate::view::Elements;
use crate::{Cell, Element, Id, View, ViewIndex};

/// One buffer of a [`ListView`]. It is indexed as a [`View`] is.
#[repr(C)]
pub struct ListMember<T, const D: usize = 1, S = Dense> {
    data: *mut T,
    shape: [usize; D],
    spacing: S,
}

// SAFETY: it gives only shared references to its elements.
unsafe impl<T: Sync, const D: usize, S: Sync> Sync for ListMember<T, D, S> {}

impl<T, const D: usize, S: Spacing<D>> ListMember<T, D, S> {
    /// The extent of each dimension.
    #[inline(always)]
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        product(self.shape)
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The buffer as a [`View`], for a helper that takes one.
    #[inline(always)]
    pub fn view(&self) -> View<'_, T, D> {
        View { elements: self.elements(), _borrow: PhantomData }
    }

    #[inline(always)]
    fn elements(&self) -> Elements<T, D> {
        Elements { strides: self.spacing.strides(), ..Elements::dense(self.data, self.shape) }
    }
}

impl<T, I: ViewIndex<D>, const D: usize, S: Spacing<D>> Index<I> for ListMember<T, D, S> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &T {
        // SAFETY: the element exists. Only a `ListView` lends a member, and its elements are read or are cells.
        unsafe { &*self.elements().locate(index) }
    }
}

impl<T, const D: usize, S: Spacing<D>> fmt::Debug for ListMember<T, D, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListMember").field("shape", &self.shape).finish()
    }
}

/// A `Vec` or a slice of buffers that the kernel only reads, or of their cells. `list[k]` is one of
/// them. An [`Id`] with one more dimension than they have chooses a buffer by its first coordinate,
/// and an element by the rest.
pub struct ListView<'item, T, const D: usize = 1, S = Dense>(&'item [ListMember<T, D, S>]);

/// A list of buffers that the kernel writes. A work-item reaches only the element that its own
/// [`Id`] chooses, as in a [`ListView`].
pub struct ListViewMut<'item, T, const D: usize = 1, S = Dense>(&'item [ListMember<T, D, S>]);

impl<T, const D: usize, S: Spacing<D>> Clone for ListView<'_, T, D, S> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const D: usize, S: Spacing<D>> Copy for ListView<'_, T, D, S> {}

#[inline(always)]
#[track_caller]
fn member<T, const D: usize, S: Spacing<D>>(
    members: &[ListMember<T, D, S>],
    index: impl Integer,
) -> &ListMember<T, D, S> {
    // SAFETY: the offset is below the length.
    unsafe { members.get_unchecked([index].offset([members.len()])) }
}

#[inline(always)]
#[track_caller]
fn element<T, const D: usize, const R: usize, S: Spacing<D>>(
    members: &[ListMember<T, D, S>],
    id: Id<'_, R>,
) -> *mut T {
    let (coords, member) = (id.coords(), member(members, id[0]));
    member.elements().locate(per_dimension::<D>(|d| coords[d + 1]))
}

macro_rules! list_queries {
    ($($list:ident),*) => {$(
        impl<T, const D: usize, S: Spacing<D>> $list<'_, T, D, S> {
            /// The number of buffers.
            #[inline(always)]
            pub fn len(&self) -> usize {
                self.0.len()
            }

            /// Whether there are none.
            #[inline(always)]
            pub fn is_empty(&self) -> bool {
                self.0.is_empty()
            }

            /// The shape of the buffer at `index`.
            #[inline(always)]
            #[track_caller]
            pub fn shape_of(&self, index: impl Integer) -> [usize; D] {
                member(self.0, index).shape
            }
        }

        impl<T, const D: usize, const R: usize, S: Spacing<D>> Index<Id<'_, R>> for $list<'_, T, D, S>
        where
            Dimensions<R>: OneMoreThan<D>,
        {
            type Output = T;

            #[inline(always)]
            #[track_caller]
            fn index(&self, id: Id<'_, R>) -> &T {
                // SAFETY: the element exists, and no other work-item writes it, except as a cell.
                unsafe { &*element(self.0, id) }
            }
        }

        impl<T, const D: usize, S: Spacing<D>> fmt::Debug for $list<'_, T, D, S> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_list().entries(self.0).finish()
            }
        }

        opens_as_itself!([T, const D: usize, S] $list<'_, T, D, S>);
    )*};
}

list_queries!(ListView, ListViewMut);

impl<'item, T, const D: usize, S: Spacing<D>> ListView<'item, T, D, S> {
    /// Each buffer in turn.
    #[inline(always)]
    pub fn iter(&self) -> slice::Iter<'item, ListMember<T, D, S>> {
        self.0.iter()
    }
}

impl<'item, T, const D: usize, S: Spacing<D>> IntoIterator for &ListView<'item, T, D, S> {
    type Item = &'item ListMember<T, D, S>;
    type IntoIter = slice::Iter<'item, ListMember<T, D, S>>;

    #[inline(always)]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'item, T, const D: usize, S: Spacing<D>> IntoIterator for ListView<'item, T, D, S> {
    type Item = &'item ListMember<T, D, S>;
    type IntoIter = slice::Iter<'item, ListMember<T, D, S>>;

    #[inline(always)]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T, I: Integer, const D: usize, S: Spacing<D>> Index<I> for ListView<'_, T, D, S> {
    type Output = ListMember<T, D, S>;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &ListMember<T, D, S> {
        member(self.0, index)
    }
}

impl<T, const D: usize, const R: usize, S: Spacing<D>> IndexMut<Id<'_, R>>
    for ListViewMut<'_, T, D, S>
where
    Dimensions<R>: OneMoreThan<D>,
{
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, id: Id<'_, R>) -> &mut T {
        // SAFETY: the launch has refused members that overlap, so the element is this work-item's
        // alone, whose only view of the list is borrowed mutably here.
        unsafe { &mut *element(self.0, id) }
    }
}

/// The capture of a buffer that can be in a list.
pub trait Listable: Arg {
    /// What a kernel sees of the list.
    type List<'item>;

    /// The shape and any strides, which come in a table after the member's address.
    fn words(&self) -> impl Iterator<Item = usize>;

    /// # Safety
    /// The table has `len` members that are captured as `Self`, for `'item`.
    unsafe fn list<'item>(table: *const u8, len: usize) -> Self::List<'item>;
}

macro_rules! listable {
    ($([$($parameter:tt)*] $arg:ty => $list:ident<$element:ty>;)*) => {$(
        impl<$($parameter)*, const D: usize, const OWN: bool, S: Spacing<D>> Listable for $arg {
            type List<'item> = $list<'item, $element, D, S>;

            #[inline]
            fn words(&self) -> impl Iterator<Item = usize> {
                self.shape().into_iter().chain(self.spacing().strides().into_iter().flatten())
            }

            #[inline(always)]
            unsafe fn list<'item>(table: *const u8, len: usize) -> Self::List<'item> {
                // SAFETY: passed on from the caller.
                $list(unsafe { slice::from_raw_parts(table.cast(), len) })
            }
        }
    )*};
}

listable! {
    [T: Element] ReadArg<T, D, OWN, S> => ListView<T>;
    [T: Element + Pod] SharedArg<T, D, OWN, S> => ListView<Cell<T>>;
    [T: Element] WriteArg<T, D, OWN, S> => ListViewMut<T>;
    [T: Element, M: Mode] UndecidedArg<T, D, OWN, M, S> => ListViewMut<T>;
}

/// A list of buffers, of which each would be captured as `A`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ListArg<A> {
    len: usize,
    /// Lets the builder see the elements' type.
    _members: [A; 0],
}

impl<A> ListArg<A> {
    /// Describes a list of `len` buffers.
    #[inline]
    pub fn new(len: usize) -> Self {
        ListArg { len, _members: [] }
    }
}

impl<K, A: Suits<K>> Suits<K> for ListArg<A> {}

// SAFETY: nothing writes the table, and each list allows its members no more than `A` does.
unsafe impl<A: Listable> Arg for ListArg<A> {
    type Bound<'item> = A::List<'item>;
    const LAYOUT: u64 = A::LAYOUT;
    const POINTERS: &'static Pointers = &Pointers::ReadOnly;
    const SPOILS_LANES: bool = true;
    only_memories!();

    #[inline]
    fn survey<const R: usize>(&self, survey: &mut Survey<R>) {
        survey.add_sizes([self.len]);
    }

    #[inline(always)]
    unsafe fn bind<'item, const R: usize>(
        &'item self,
        _: &'item mut (),
        cursor: &mut Cursor<'_, R>,
    ) -> Self::Bound<'item> {
        // SAFETY: the launch has this capture's entry, which is such a table.
        unsafe { A::list(cursor.next_memory::<u8>(), cursor.sizes([self.len])[0]) }
    }
}
