//! Buffers that are cut into tiles, as a kernel captures and sees them.

use core::borrow::Borrow;
use core::fmt;
use core::marker::PhantomData;
use core::ops::{Index, IndexMut};

use bytemuck::Pod;

use super::device::{self, Group};
use super::matrix::{Matrices, Window};
use super::sizes::check_held;
use super::{Tile, TileId, TileKind};
use crate::Element;
use crate::abi::{Arg, Cursor, Pointers, Suits, layout_of, only_memories, opens_as_itself};

/// What a GPU's kernel takes in place of the pointer of a [`TilesArg`].
///
/// Streams read the staged matrices, whose rows are dense and start at multiples of 16 bytes. Those
/// are the buffer's own if it has such rows, or such columns, and otherwise a copy.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub struct TiledParameter {
    /// The staged matrices in four dimensions, as the copy engine takes them.
    pub tensor_map: [u64; 16],
    /// The address of the buffer's first element.
    pub data: u64,
    /// That of the staged matrices.
    pub staged: u64,
    /// The bytes between neighbours along their first three dimensions. With 0, an axis is repeated.
    pub strides: [u64; 3],
    /// Not zero if their rows are the buffer's columns.
    pub is_flipped: u32,
    /// How many rows the copy engine takes at once. That is a tile's, or all if there are far fewer.
    pub copied_rows: u32,
}

/// A buffer that a tile kernel reads, in tiles of `R` rows and `C` columns. Its last two axes are
/// those of a matrix, and any before them count matrices. Beyond a matrix's edges, elements are zero.
#[derive(Clone, Copy)]
pub struct TilesView<'item, T, const R: usize, const C: usize, const D: usize = 2> {
    /// The capture's entry in the launch's table.
    pub(super) memory: *mut u8,
    pub(super) matrices: Matrices<R, C, D>,
    _borrow: PhantomData<&'item [T]>,
}

impl<T: Pod + Element, const R: usize, const C: usize, const D: usize> TilesView<'_, T, R, C, D> {
    /// The tile at `coords`, which count tiles.
    ///
    /// # Panics
    /// If there is none.
    #[inline(always)]
    #[track_caller]
    pub fn load<'item, const ROWS: usize, const E: usize>(
        &self,
        t: TileId<'item, ROWS, E>,
        coords: [usize; D],
    ) -> Tile<'item, T, R, C> {
        const { check_held::<T>(ROWS, R, C) };
        self.matrices.check(coords);
        // SAFETY: the tile exists, and nothing writes to the buffer during the launch.
        Tile { held: unsafe { self.window(coords).load(t.group) }, group: t.group }
    }

    #[inline(always)]
    pub(super) fn window(&self, coords: [usize; D]) -> Window<T> {
        // SAFETY: it is the entry of a `TilesArg`.
        self.matrices.window(unsafe { device::data_of(self.memory) }.cast(), coords)
    }
}

/// A buffer that a tile kernel writes. Indexing by the kernel's [`TileId`] gives its [`OwnTile`].
pub struct TilesViewMut<'item, T, const R: usize, const C: usize, const D: usize = 2> {
    matrices: Matrices<R, C, D>,
    /// It means nothing unless the matrices have a tile at the kernel's id.
    own: OwnTile<'item, T, R, C>,
}

/// The one tile of a buffer that a run of a tile kernel may write.
pub struct OwnTile<'item, T, const R: usize, const C: usize> {
    window: Window<T>,
    group: &'item Group,
    _borrow: PhantomData<&'item mut T>,
}

impl<'item, T: Pod + Element, const R: usize, const C: usize> OwnTile<'item, T, R, C> {
    /// Its elements as they are now. Those beyond the matrix's edges are zero.
    #[inline(always)]
    pub fn load(&self) -> Tile<'item, T, R, C> {
        // Another thread may have stored an element, or be the next to.
        self.group.meet();
        // SAFETY: indexing has checked that the tile exists, and only this group reaches it.
        let held = unsafe { self.window.load(self.group) };
        self.group.meet();
        Tile { held, group: self.group }
    }

    /// Writes those elements of `tile` that lie within the matrix.
    #[inline(always)]
    pub fn store<'any>(&mut self, tile: impl Borrow<Tile<'any, T, R, C>>) {
        // SAFETY: as in `load`.
        unsafe { self.window.store(self.group, &tile.borrow().held) }
    }
}

impl<'item, T, const R: usize, const C: usize, const ROWS: usize, const D: usize>
    Index<TileId<'_, ROWS, D>> for TilesViewMut<'item, T, R, C, D>
{
    type Output = OwnTile<'item, T, R, C>;

    #[inline(always)]
    #[track_caller]
    fn index(&self, t: TileId<'_, ROWS, D>) -> &Self::Output {
        const { check_held::<T>(ROWS, R, C) };
        self.matrices.check(t.coords);
        &self.own
    }
}

impl<T, const R: usize, const C: usize, const ROWS: usize, const D: usize>
    IndexMut<TileId<'_, ROWS, D>> for TilesViewMut<'_, T, R, C, D>
{
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, t: TileId<'_, ROWS, D>) -> &mut Self::Output {
        const { check_held::<T>(ROWS, R, C) };
        self.matrices.check(t.coords);
        &mut self.own
    }
}

impl<T, const R: usize, const C: usize> fmt::Debug for OwnTile<'_, T, R, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnTile").field("extents", &self.window.extents).finish()
    }
}

#[diagnostic::on_unimplemented(
    message = "tiles need a launch over tiles",
    label = "this kernel captures what its kind of launch cannot give it",
    note = "launch over `tiles.range()`, or over `TileRange::new(counts)`"
)]
pub trait OverTiles {}

#[diagnostic::do_not_recommend]
impl<const ROWS: usize, const D: usize> OverTiles for TileKind<ROWS, D> {}

macro_rules! tiled {
    ($(#[$doc:meta])* $arg:ident => $view:ident, $pointers:ident, |$this:ident, $cursor:ident, $memory:ident| $bound:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        pub struct $arg<T, const R: usize, const C: usize, const D: usize>(Matrices<R, C, D>, PhantomData<T>);

        impl<T, const R: usize, const C: usize, const D: usize> $arg<T, R, C, D> {
            /// # Safety
            /// The strides lead to the buffer's elements, and if it is written each from one index.
            #[inline]
            pub unsafe fn new(shape: [usize; D], strides: [usize; D]) -> Self {
                $arg(Matrices { shape, strides }, PhantomData)
            }
        }

        impl<K: OverTiles, T, const R: usize, const C: usize, const D: usize> Suits<K> for $arg<T, R, C, D> {}

        // SAFETY: every access is to a tile that has been checked, and is clipped to its matrix. A
        // group writes only the tile at its own id.
        unsafe impl<T: Pod + Element, const R: usize, const C: usize, const D: usize> Arg for $arg<T, R, C, D> {
            type Bound<'item> = $view<'item, T, R, C, D>;
            const LAYOUT: u64 = layout_of::<T>();
            const POINTERS: &'static Pointers = &Pointers::$pointers;
            only_memories!();

            #[inline(always)]
            unsafe fn bind<'item, const E: usize>(
                &'item $this,
                _: &'item mut (),
                $cursor: &mut Cursor<'_, E>,
            ) -> Self::Bound<'item> {
                // SAFETY: the table has this capture's entry.
                let $memory = unsafe { $cursor.next_memory::<u8>() };
                $bound
            }
        }

        impl<T, const R: usize, const C: usize, const D: usize> $view<'_, T, R, C, D> {
            /// The buffer's extents, in elements.
            #[inline(always)]
            pub fn shape(&self) -> [usize; D] {
                self.matrices.shape
            }

            /// How many tiles there are along each dimension.
            #[inline(always)]
            pub fn counts(&self) -> [usize; D] {
                self.matrices.counts()
            }
        }

        impl<T, const R: usize, const C: usize, const D: usize> fmt::Debug for $view<'_, T, R, C, D> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($view)).field("shape", &self.shape()).finish()
            }
        }

        opens_as_itself!([T, const R: usize, const C: usize, const D: usize] $view<'_, T, R, C, D>);
    };
}

tiled! {
    /// The capture behind a [`TilesView`].
    TilesArg => TilesView, Tiled, |self, cursor, memory| {
        TilesView { memory, matrices: self.0, _borrow: PhantomData }
    }
}

tiled! {
    /// The capture behind a [`TilesViewMut`].
    TilesMutArg => TilesViewMut, Shared, |self, cursor, memory| {
        let window = self.0.window(memory.cast(), cursor.place());
        // SAFETY: only a launch over tiles suits this capture.
        let group = unsafe { Group::of(cursor) };
        TilesViewMut { matrices: self.0, own: OwnTile { window, group, _borrow: PhantomData } }
    }
}
