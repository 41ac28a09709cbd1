//! Turns each kind of index into a checked offset.

use core::fmt::Display;

use crate::abi::{IndexFault, each_dimension, row_major};
use crate::{Element, Id, target};

/// What indexes a `D`-dimensional view: an array or a tuple of `D` integers, an [`Id<D>`], and in one
/// dimension also an integer or the `Id` of any launch. The integers may be of any types.
///
/// No other type can implement it.
#[diagnostic::on_unimplemented(
    message = "a {D}-dimensional buffer cannot be indexed by `{Self}`",
    note = "index it by the work-item's `Id`, by an array or a tuple of {D} integers, or in one dimension by an integer",
    note = "for a slice, use `b.as_slice()[start..end]` or `b.row(y)`"
)]
pub trait ViewIndex<const D: usize>: Locate<D> {}

impl<I: Locate<D>, const D: usize> ViewIndex<D> for I {}

/// The sealed half of [`ViewIndex`]. Views rely on `checked` for memory safety.
pub trait Locate<const D: usize>: Copy {
    /// Whether the index is always the id of the work-item that uses it.
    #[doc(hidden)]
    const IS_OWN: bool = false;

    /// The coordinates.
    #[doc(hidden)]
    fn unchecked(self) -> [usize; D];

    /// As `unchecked`, but within `shape`.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn checked(self, shape: [usize; D]) -> [usize; D] {
        let coords = self.unchecked();
        each_dimension!(d < D, {
            if coords[d] >= shape[d] {
                let dimension = if D == 1 { None } else { Some(d) };
                out_of_bounds(dimension, coords[d], shape[d]);
            }
        });
        coords
    }

    /// The row-major offset, which is below the product of `shape`.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn offset(self, shape: [usize; D]) -> usize {
        row_major(self.checked(shape), shape)
    }
}

/// On the CPU, a call with its arguments in registers keeps a closure small enough to be inlined.
#[cfg_attr(target_arch = "nvptx64", inline(always))]
#[cfg_attr(not(target_arch = "nvptx64"), cold, inline(never))]
#[track_caller]
fn out_of_bounds(dimension: Option<usize>, index: usize, len: usize) -> ! {
    target::fail(IndexFault::Bounds { dimension, index, len })
}

/// A number that can be an index: any of Rust's integers. No other type can implement it.
#[diagnostic::on_unimplemented(message = "an index is an integer, not a `{Self}`")]
pub trait Integer: Coordinate + Element + Display + Ord {}

/// What a tuple may have for one dimension: an integer, or the id of a launch in one dimension.
#[diagnostic::on_unimplemented(message = "an index is an integer, not a `{Self}`")]
pub trait Coordinate: Copy {
    /// Whether it can be negative.
    #[doc(hidden)]
    const IS_SIGNED: bool = false;

    /// The index as a `usize`. One that does not fit becomes too large for any buffer.
    #[doc(hidden)]
    fn into_index(self) -> usize;
}

/// An index that gives each work-item an element of its own.
#[diagnostic::on_unimplemented(
    message = "a buffer that this kernel writes cannot be indexed by `{Self}`",
    label = "not this work-item's own `Id`",
    note = "a written buffer is written and read only at the work-item's own id, so it cannot race: \
            use `c[i]`, or `c[it.id()]` in an `NdRange` launch",
    note = "to own more than one element, or another one, see `lines`, `blocks`, `group_blocks`, `segments` and `permuted`",
    note = "to write at a computed index, capture `let c = c.cells();` and call `c[index].set(value)`",
    note = "to read a neighbour, read from a second buffer that the kernel does not write",
    note = "in a method of a derived view, a `#[capture(write)]` field always counts as written"
)]
pub trait OwnIndex<const D: usize>: Locate<D> {}

impl<I: Integer, const D: usize> Locate<D> for [I; D] {
    #[inline(always)]
    fn unchecked(self) -> [usize; D] {
        let mut coords = [0; D];
        each_dimension!(d < D, { coords[d] = self[d].into_index() });
        coords
    }
}

macro_rules! tuples {
    ($($dimensions:literal: $($part:ident $position:tt)*;)*) => {$(
        impl<$($part: Coordinate),*> Locate<$dimensions> for ($($part,)*) {
            #[inline(always)]
            fn unchecked(self) -> [usize; $dimensions] {
                [$(self.$position.into_index()),*]
            }
        }
    )*};
}

tuples! {
    2: A 0 B 1;
    3: A 0 B 1 C 2;
    4: A 0 B 1 C 2 D 3;
    5: A 0 B 1 C 2 D 3 E 4;
    6: A 0 B 1 C 2 D 3 E 4 F 5;
}

macro_rules! integers {
    ($($integer:ty),*: |$number:ident| $index:expr) => {$(
        impl Integer for $integer {}

        impl Coordinate for $integer {
            const IS_SIGNED: bool = <$integer>::MIN != 0;

            #[inline(always)]
            fn into_index(self) -> usize {
                let $number = self;
                $index
            }
        }

        impl Locate<1> for $integer {
            #[inline(always)]
            fn unchecked(self) -> [usize; 1] {
                [self.into_index()]
            }
        }
    )*};
}

integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize: |number| number as usize);
integers!(u128, i128: |number| usize::try_from(number).unwrap_or(usize::MAX));

impl Coordinate for Id<'_, 1> {
    #[inline(always)]
    fn into_index(self) -> usize {
        self.coords()[0]
    }
}

impl<const D: usize> Locate<D> for Id<'_, D> {
    const IS_OWN: bool = true;

    #[inline(always)]
    fn unchecked(self) -> [usize; D] {
        self.coords()
    }
}

#[diagnostic::do_not_recommend]
impl<const D: usize> OwnIndex<D> for Id<'_, D> {}

macro_rules! flattened_id {
    ($($dimensions:literal),*) => {$(
        impl Locate<1> for Id<'_, $dimensions> {
            const IS_OWN: bool = true;

            #[inline(always)]
            fn unchecked(self) -> [usize; 1] {
                [self.linear()]
            }

            #[inline(always)]
            #[track_caller]
            fn checked(self, [len]: [usize; 1]) -> [usize; 1] {
                let space = self.space();
                if !space.flattens_to(len) {
                    target::fail(IndexFault::Flatten { items: space.len(), len });
                }
                [self.linear()]
            }
        }

        #[diagnostic::do_not_recommend]
        impl OwnIndex<1> for Id<'_, $dimensions> {}
    )*};
}

flattened_id!(2, 3, 4, 5, 6);
