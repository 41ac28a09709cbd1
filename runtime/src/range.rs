//! The index spaces that a launch can cover.

use std::ops::{Range, RangeInclusive};

use sikl_device::__private::{
    Kind, MAX_BLOCK_Z, MOST_DIMENSIONS, NdKind, RangeKind, Space, TileKind, tile_threads,
};

use crate::Result;
use crate::error::require;

/// An index space that is divided into work-groups, whose items share local memory and barriers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange<const D: usize = 1> {
    global: [usize; D],
    local: [usize; D],
    offset: [usize; D],
}

impl<const D: usize> NdRange<D> {
    /// `global` work-items in groups of `local`. The launch checks that each local extent divides
    /// the global one, and that the device allows a group of that size.
    pub const fn new(global: [usize; D], local: [usize; D]) -> Self {
        NdRange { global, local, offset: [0; D] }
    }

    /// The fewest groups of `local` that cover `shape`. The kernel must leave out the work-items
    /// whose ids lie beyond it.
    ///
    /// ```
    /// # use sikl::NdRange;
    /// assert_eq!(NdRange::covering([100, 64], [16, 32]), NdRange::new([112, 64], [16, 32]));
    /// ```
    pub fn covering(shape: [usize; D], local: [usize; D]) -> Self {
        // An extent that cannot be rounded is left for the launch to refuse.
        let round = |d: usize| shape[d].checked_next_multiple_of(local[d]).unwrap_or(shape[d]);
        NdRange::new(std::array::from_fn(round), local)
    }

    /// The same groups, with global ids that start at `offset`, as those of a launch over `1..n`
    /// start at 1. Local ids and group ids still start at 0.
    #[must_use]
    pub const fn with_offset(self, offset: [usize; D]) -> Self {
        NdRange { offset, ..self }
    }

    fn space(self) -> Space<D> {
        Space { start: self.offset, extent: self.global }
    }
}

/// A plain range whose threads a GPU starts in groups of a shape that the program chooses.
///
/// The kernel still takes an [`Id`](crate::Id) and gives the same results. Without this, the runtime
/// finds a shape by measuring. A launch with reductions has a shape of its own, and the CPU has none.
///
/// ```
/// use sikl::{Grouped, prelude::*};
///
/// #[kernel]
/// fn number_rows(q: &Queue, out: &mut Buffer<usize, 2>) -> sikl::Result<Event> {
///     q.parallel_for(Grouped::new(out.shape(), [1, 256]), |i| out[i] = i[0])
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grouped<const D: usize = 1> {
    space: Space<D>,
    group: [usize; D],
}

impl<const D: usize> Grouped<D> {
    /// `group` need not divide `range`. The launch checks that the device allows it.
    pub fn new(range: impl LaunchRange<Kind = RangeKind<D>>, group: [usize; D]) -> Self {
        Grouped { space: range.into_shape().space, group }
    }
}

/// A launch whose kernel runs once for each tile, and takes a [`TileId`](crate::TileId).
///
/// `ROWS` is 64, 128 or 256, and is the number of rows of the kernel's [`Tile`](crate::Tile)s.
/// [`TilesMut::range`](crate::TilesMut::range) gives the usual one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TileRange<const ROWS: usize, const D: usize = 2> {
    pub(crate) counts: [usize; D],
}

impl<const ROWS: usize, const D: usize> TileRange<ROWS, D> {
    /// So many tiles along each dimension, of which there are 1 to 6.
    pub const fn new(counts: [usize; D]) -> Self {
        const { tile_threads(ROWS) };
        TileRange { counts }
    }
}

/// What a kernel can be launched over: a `usize`, a `[usize; D]`, a `Range<usize>`, a
/// `[Range<usize>; D]`, a [`Grouped<D>`], an [`NdRange<D>`] or a [`TileRange`], with `D` from 1 to 6. Ranges may also all be inclusive.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot be launched over `{Self}`",
    note = "use a `usize`, a `[usize; D]`, a `Range<usize>`, a `[Range<usize>; D]` or an `NdRange<D>`, with D from 1 to 6; ranges may also all be inclusive"
)]
pub trait LaunchRange: Sealed {
    /// Decides whether the kernel takes an `Id` or an `NdItem`.
    #[doc(hidden)]
    type Kind: crate::queue::LaunchKind;

    #[doc(hidden)]
    fn into_shape(self) -> <Self::Kind as Shaped>::Shape;
}

mod sealed {
    use super::{Kind, Space};

    pub trait Sealed {}

    /// Links a kind of launch to the description of its ids.
    pub trait Shaped: Kind {
        #[doc(hidden)]
        type Shape;
    }

    /// The ids of a launch, and how they are grouped.
    #[derive(Clone, Copy)]
    pub struct Shape<const D: usize> {
        pub(crate) space: Space<D>,
        pub(crate) groups: super::Groups<D>,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Groups<const D: usize> {
    /// The runtime chooses.
    Free,
    /// Those of a [`Grouped`].
    Fixed([usize; D]),
    /// Those of an [`NdRange`].
    Work([usize; D]),
    /// One for each tile, on a GPU.
    Tiles(TileGroup),
}

/// What a GPU gives each tile.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct TileGroup {
    pub(crate) threads: usize,
    /// How many steps of each stream are in local memory at once.
    pub(crate) stages: usize,
    pub(crate) local_bytes: usize,
}

impl<const D: usize> Groups<D> {
    #[inline]
    pub(crate) fn extents(self) -> Option<[usize; D]> {
        match self {
            Groups::Free | Groups::Tiles(_) => None,
            Groups::Fixed(extents) | Groups::Work(extents) => Some(extents),
        }
    }
}

use sealed::Sealed;
pub(crate) use sealed::{Shape, Shaped};

impl<const D: usize> Shaped for RangeKind<D> {
    type Shape = Shape<D>;
}

impl<const D: usize> Shaped for NdKind<D> {
    type Shape = Shape<D>;
}

impl<const ROWS: usize, const D: usize> Shaped for TileKind<ROWS, D> {
    type Shape = Shape<D>;
}

impl<const ROWS: usize, const D: usize> Sealed for TileRange<ROWS, D> {}

#[diagnostic::do_not_recommend]
impl<const ROWS: usize, const D: usize> LaunchRange for TileRange<ROWS, D> {
    type Kind = TileKind<ROWS, D>;

    #[inline]
    fn into_shape(self) -> Shape<D> {
        Shape::of_extents(self.counts, Groups::Free)
    }
}

impl<const D: usize> Shape<D> {
    fn of_extents(extent: [usize; D], groups: Groups<D>) -> Self {
        Shape { space: Space { start: [0; D], extent }, groups }
    }

    fn of_ranges(ranges: [Range<usize>; D]) -> Self {
        let start = ranges.each_ref().map(|range| range.start);
        Shape {
            space: Space { start, extent: ranges.map(|range| range.len()) },
            groups: Groups::Free,
        }
    }

    /// Checks a shape that is not empty against the limit on a group's size.
    #[inline]
    pub(crate) fn check(&self, max_group_size: usize) -> Result<()> {
        let global = self.space.extent;
        require!(
            checked_product(global).is_some(),
            "the range {global:?} has too many work-items: the most is {}",
            usize::MAX
        );
        let local = match self.groups {
            Groups::Free => return Ok(()),
            Groups::Tiles(TileGroup { threads, .. }) => {
                require!(
                    threads <= max_group_size,
                    "these tiles need a `max_group_size` of {threads}, not {max_group_size}"
                );
                return Ok(());
            }
            Groups::Fixed(group) => {
                require!(!group.contains(&0), "the group {group:?} is empty");
                require!(
                    D != 3 || group[0] <= MAX_BLOCK_Z,
                    "the first extent of the group {group:?} may be at most {MAX_BLOCK_Z}"
                );
                group
            }
            Groups::Work(local) => {
                let offset = self.space.start;
                require!(
                    (0..D).all(|d| offset[d].checked_add(global[d]).is_some()),
                    "the range {global:?} at the offset {offset:?} ends beyond {}",
                    usize::MAX
                );
                require!(
                    global
                        .into_iter()
                        .zip(local)
                        .all(|(global, local)| global.is_multiple_of(local)),
                    "the work-group size {local:?} does not divide the global size {global:?}"
                );
                local
            }
        };
        let items = checked_product(local);
        require!(
            items.is_some_and(|items| items <= max_group_size),
            "the work-group {local:?} has {} work-items, but the most allowed is {max_group_size}",
            items.map_or("too many".into(), |items| items.to_string())
        );
        Ok(())
    }
}

/// # Panics
/// If it includes `usize::MAX`, as indexing a slice does.
fn half_open(range: RangeInclusive<usize>) -> Range<usize> {
    if range.is_empty() {
        return 0..0;
    }
    *range.start()..range.end().checked_add(1).expect("a launch's ids are below `usize::MAX`")
}

/// The product of `extents`, or `None` if it does not fit.
pub(crate) fn checked_product<const D: usize>(extents: [usize; D]) -> Option<usize> {
    if extents.contains(&0) { Some(0) } else { extents.into_iter().try_fold(1, usize::checked_mul) }
}

macro_rules! launch_range {
    ($range:ty => $kind:ty, |$this:ident| $shape:expr) => {
        impl Sealed for $range {}

        #[diagnostic::do_not_recommend]
        impl LaunchRange for $range {
            type Kind = $kind;

            #[inline]
            fn into_shape(self) -> <$kind as Shaped>::Shape {
                let $this = self;
                $shape
            }
        }
    };
}

macro_rules! launch_ranges {
    ($($d:literal),*) => {$(
        launch_range!([Range<usize>; $d] => RangeKind<$d>, |ranges| Shape::of_ranges(ranges));
        launch_range!([RangeInclusive<usize>; $d] => RangeKind<$d>, |ranges| Shape::of_ranges(ranges.map(half_open)));
        launch_range!(NdRange<$d> => NdKind<$d>, |nd| Shape { space: nd.space(), groups: Groups::Work(nd.local) });
        launch_range!(Grouped<$d> => RangeKind<$d>, |it| Shape { space: it.space, groups: Groups::Fixed(it.group) });
    )*};
}

impl<const D: usize> Sealed for [usize; D] {}

// For any `D`, so that a function which is generic over it can launch over a buffer's shape.
#[diagnostic::do_not_recommend]
impl<const D: usize> LaunchRange for [usize; D] {
    type Kind = RangeKind<D>;

    #[inline]
    fn into_shape(self) -> Shape<D> {
        const { assert!(D >= 1 && D <= MOST_DIMENSIONS, "a launch has 1 to 6 dimensions") };
        Shape::of_extents(self, Groups::Free)
    }
}

launch_range!(usize => RangeKind<1>, |len| Shape::of_extents([len], Groups::Free));
launch_range!(Range<usize> => RangeKind<1>, |range| Shape::of_ranges([range]));
launch_range!(RangeInclusive<usize> => RangeKind<1>, |range| Shape::of_ranges([half_open(range)]));
launch_ranges!(1, 2, 3, 4, 5, 6);
