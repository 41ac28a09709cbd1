//! Tiles on the CPU: one thread has all elements, and plain loops work on them.

extern crate alloc;

use alloc::vec::Vec;
use core::marker::PhantomData;

use bytemuck::Pod;

use super::factor::widened;
use super::id::CallCoordsBeforeTheClosure;
use super::{Factor, Staged, Strip, TileId};
use crate::Id;
use crate::abi::{Cursor, with_widest_vectors};

/// What runs one tile. It is not `Sync`, as the GPU's is not.
pub(super) struct Group(PhantomData<CallCoordsBeforeTheClosure>);

impl Group {
    const ONLY: &'static Group = &Group(PhantomData);

    /// # Safety
    /// The cursor is that of a launch over tiles.
    pub(super) unsafe fn of<'item, const D: usize>(_: &Cursor<'_, D>) -> &'item Group {
        Group::ONLY
    }

    #[inline(always)]
    pub(super) fn place<const R: usize, const C: usize>(&self, spot: Spot) -> [u32; 2] {
        spot.distance()
    }

    pub(super) fn is_first_holder<const R: usize, const C: usize>(&self) -> bool {
        true
    }

    pub(super) fn meet(&self) {}

    #[inline(always)]
    pub(super) fn failing_together<Output>(&self, work: impl FnOnce() -> Output) -> Output {
        work()
    }
}

impl<'item, const ROWS: usize, const D: usize> TileId<'item, ROWS, D> {
    /// The CPU runs a launch over tiles as one over a range.
    #[doc(hidden)]
    #[inline]
    pub fn __of(id: Id<'item, D>) -> Self {
        TileId { coords: id.coords(), counts: id.range(), group: Group::ONLY }
    }
}

/// # Safety
/// `memory` is the entry of a `TilesArg`.
pub(super) unsafe fn data_of(memory: *mut u8) -> *mut u8 {
    memory
}

#[inline(always)]
pub(super) fn anew(number: usize) -> usize {
    number
}

/// # Safety
/// The element can be read if it exists.
#[inline(always)]
pub(super) unsafe fn read_or_zero<T: Pod>((element, exists): (*mut T, bool)) -> T {
    // SAFETY: passed on from the caller.
    if exists { unsafe { element.read() } } else { T::zeroed() }
}

/// # Safety
/// The element can be written if it exists.
#[inline(always)]
pub(super) unsafe fn write_if<T: Pod>((element, exists): (*mut T, bool), value: T) {
    if exists {
        // SAFETY: passed on from the caller.
        unsafe { element.write(value) }
    }
}

/// One of a tile's elements.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub(super) row: usize,
    pub(super) column: usize,
}

impl Spot {
    #[inline(always)]
    pub(super) fn distance(self) -> [u32; 2] {
        [self.row as u32, self.column as u32]
    }

    #[inline(always)]
    pub(super) fn each<const R: usize, const C: usize>(mut visit: impl FnMut(Spot)) {
        for row in 0..R {
            for column in 0..C {
                visit(Spot { row, column });
            }
        }
    }
}

/// A tile's rows. Several tiles would overflow a thread's stack in a debug build.
pub(super) struct Held<T, const R: usize, const C: usize>(Vec<[T; C]>);

impl<T: Copy, const R: usize, const C: usize> Held<T, R, C> {
    #[inline(always)]
    pub(super) fn build(mut element: impl FnMut(Spot) -> T) -> Self {
        Held(
            (0..R)
                .map(|row| core::array::from_fn(|column| element(Spot { row, column })))
                .collect(),
        )
    }

    /// A single row or column stands for all.
    #[inline(always)]
    pub(super) fn get(&self, spot: Spot) -> T {
        self.0[spot.row % R][spot.column % C]
    }

    #[inline(always)]
    pub(super) fn reduce_rows(&self, _: &Group, combine: impl Fn(T, T) -> T) -> Held<T, R, 1> {
        let total = |row: &[T; C]| row[1..].iter().copied().fold(row[0], &combine);
        Held(self.0.iter().map(|row| [total(row)]).collect())
    }

    #[inline(always)]
    pub(super) fn reduce_columns(&self, _: &Group, combine: impl Fn(T, T) -> T) -> Held<T, 1, C> {
        let add =
            |totals: [T; C], row: &[T; C]| core::array::from_fn(|c| combine(totals[c], row[c]));
        Held(Vec::from([self.0[1..].iter().fold(self.0[0], add)]))
    }

    #[inline(always)]
    pub(super) fn stage<Output>(
        &self,
        _: &Group,
        body: impl FnOnce(Stored<'_, T>) -> Output,
    ) -> Output {
        body(self.0.as_flattened())
    }
}

impl<T: Copy> Held<T, 1, 1> {
    pub(super) fn only(&self) -> T {
        self.0[0][0]
    }
}

/// A staged tile's elements, one row after another.
pub(super) type Stored<'stage, T> = &'stage [T];

/// One strip or two.
pub(super) trait Source {
    type Held;
    type Staged<'stage>;

    fn load(&self, group: &Group, step: usize) -> Self::Held;
    fn staged<'stage>(&self, held: &'stage Self::Held, step: usize) -> Self::Staged<'stage>;
}

impl<T: Factor, const R: usize, const C: usize, const D: usize> Source for Strip<'_, T, R, C, D> {
    type Held = Held<T, R, C>;
    type Staged<'stage> = Staged<'stage, T, R, C>;

    fn load(&self, group: &Group, step: usize) -> Self::Held {
        assert!(step < self.len());
        // SAFETY: the strip has that tile, and nothing writes to the buffer during the launch.
        unsafe { self.tiles.window(self.coords(step)).load(group) }
    }

    fn staged<'stage>(&self, held: &'stage Self::Held, step: usize) -> Self::Staged<'stage> {
        let coords = self.coords(step);
        Staged::new(held.0.as_flattened(), false, [coords[D - 2], coords[D - 1]])
    }
}

impl<A: Source, B: Source> Source for (A, B) {
    type Held = (A::Held, B::Held);
    type Staged<'stage> = (A::Staged<'stage>, B::Staged<'stage>);

    fn load(&self, group: &Group, step: usize) -> Self::Held {
        (self.0.load(group, step), self.1.load(group, step))
    }

    fn staged<'stage>(&self, held: &'stage Self::Held, step: usize) -> Self::Staged<'stage> {
        (self.0.staged(&held.0, step), self.1.staged(&held.1, step))
    }
}

pub(super) fn stream<const ROWS: usize, S: Source>(
    group: &Group,
    source: &S,
    len: usize,
    mut body: impl FnMut(S::Staged<'_>),
) {
    (0..len).for_each(|step| body(source.staged(&source.load(group, step), step)));
}

pub(super) fn hold<const ROWS: usize, S: Source, Output>(
    group: &Group,
    source: &S,
    body: impl FnOnce(S::Staged<'_>) -> Output,
) -> Output {
    body(source.staged(&source.load(group, 0), 0))
}

pub(super) fn multiply<
    T: Factor,
    const R: usize,
    const K: usize,
    const C: usize,
    const TF32: bool,
>(
    _: &Group,
    left: Staged<'_, T, R, K>,
    right: Staged<'_, T, K, C>,
    sum: &mut Held<T::Sum, R, C>,
) {
    let (left, right) = (as_sums::<T, R, K, TF32>(left), as_sums::<T, K, C, TF32>(right));
    with_widest_vectors(|| {
        for (sums, factors) in sum.0.iter_mut().zip(&left.0) {
            let mut row = *sums;
            for (factor, others) in factors.iter().zip(&right.0) {
                // With no iterator, a debug build is several times faster.
                let mut column = 0;
                while column < C {
                    row[column] = row[column].plus(factor.times(others[column]));
                    column += 1;
                }
            }
            *sums = row;
        }
    });
}

fn as_sums<T: Factor, const R: usize, const C: usize, const TF32: bool>(
    staged: Staged<'_, T, R, C>,
) -> Held<T::Sum, R, C> {
    let [down, across] = if staged.is_flipped { [1, R] } else { [C, 1] };
    Held::build(|spot| widened::<T, TF32>(staged.stored[spot.row * down + spot.column * across]))
}
