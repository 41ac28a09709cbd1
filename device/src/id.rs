use core::cmp::Ordering;
use core::fmt;
use core::marker::PhantomData;
use core::ops::{Add, BitAnd, BitOr, BitXor, Div, Index, Mul, Rem, Shl, Shr, Sub};

use crate::abi::{Space, per_dimension, row_major};

/// A work-item's position in its launch.
///
/// Only a launch makes an `Id`, and it cannot outlive its work-item or move to another. That is
/// why `out[id] = value` cannot race. In one dimension, `i + 1` and the like give a `usize`,
/// and `i < n` compares with one.
#[derive(Clone, Copy)]
pub struct Id<'item, const D: usize = 1> {
    coords: [usize; D],
    space: Space<D>,
    _stays_with_its_item: PhantomData<*const &'item ()>,
}

impl<const D: usize> Id<'_, D> {
    /// # Safety
    /// `coords` lies in `space`, and no other work-item of the launch gets the same.
    #[inline(always)]
    pub(crate) unsafe fn new(coords: [usize; D], space: Space<D>) -> Self {
        Id { coords, space, _stays_with_its_item: PhantomData }
    }

    /// The absolute coordinates: in a launch over `1..n`, the first is `[1]`.
    #[inline(always)]
    pub fn coords(&self) -> [usize; D] {
        self.coords
    }

    /// The extents of the launch.
    #[inline(always)]
    pub fn range(&self) -> [usize; D] {
        self.space.extent
    }

    /// The position counted from the start of the range. The last dimension varies fastest.
    #[inline(always)]
    pub fn linear(&self) -> usize {
        let relative = per_dimension(|d| self.coords[d] - self.space.start[d]);
        row_major(relative, self.space.extent)
    }

    /// Never compiles. It exists so that the mistake gets advice.
    #[doc(hidden)]
    pub fn barrier(&self)
    where
        for<'any> &'any Self: InWorkGroup,
    {
    }

    #[inline(always)]
    pub(crate) fn space(&self) -> Space<D> {
        self.space
    }
}

#[diagnostic::on_unimplemented(
    message = "a launch over a plain range has no work-groups, so it has no barrier",
    label = "needs work-groups",
    note = "launch over `NdRange::new(global, local)` instead; the closure then gets an `NdItem`"
)]
pub trait InWorkGroup {}

impl<const D: usize> Index<usize> for Id<'_, D> {
    type Output = usize;

    #[inline(always)]
    #[track_caller]
    fn index(&self, dimension: usize) -> &usize {
        &self.coords[dimension]
    }
}

// The result is a plain number, which cannot index a buffer that is assigned to. Unlike the
// operators, `core`'s methods check for overflow as the user's crate does, and not as this one.
macro_rules! arithmetic {
    ($($operator:ident::$method:ident),*) => {$(
        impl $operator<usize> for Id<'_, 1> {
            type Output = usize;

            #[inline(always)]
            #[track_caller]
            fn $method(self, other: usize) -> usize {
                self.coords[0].$method(other)
            }
        }

        impl $operator<Id<'_, 1>> for usize {
            type Output = usize;

            #[inline(always)]
            #[track_caller]
            fn $method(self, id: Id<'_, 1>) -> usize {
                self.$method(id.coords[0])
            }
        }
    )*};
}
arithmetic!(Add::add, Sub::sub, Mul::mul, Div::div, Rem::rem);
arithmetic!(BitAnd::bitand, BitOr::bitor, BitXor::bitxor);

macro_rules! shifts {
    ($($operator:ident::$method:ident),*) => {$(
        impl<Bits> $operator<Bits> for Id<'_, 1>
        where
            usize: $operator<Bits, Output = usize>,
        {
            type Output = usize;

            #[inline(always)]
            #[track_caller]
            fn $method(self, bits: Bits) -> usize {
                self.coords[0].$method(bits)
            }
        }
    )*};
}
shifts!(Shl::shl, Shr::shr);

// The id is on the left. A second way to compare a `usize` would break inference in `n == m.into()`.
impl PartialEq<usize> for Id<'_, 1> {
    #[inline(always)]
    fn eq(&self, other: &usize) -> bool {
        self.coords[0] == *other
    }
}

impl PartialOrd<usize> for Id<'_, 1> {
    #[inline(always)]
    fn partial_cmp(&self, other: &usize) -> Option<Ordering> {
        self.coords[0].partial_cmp(other)
    }
}

impl<const D: usize> fmt::Debug for Id<'_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.coords.fmt(f)
    }
}
