//! One thread's share of a tile.

use core::mem::MaybeUninit;

use bytemuck::Pod;

use super::group::{PEERS, Taken};
use super::local::{self, Panels};
use super::{Group, Stored};
use crate::target::map_words;
use crate::tile::sizes::staged_bytes;

/// The rows of a tile that each thread has some of.
pub(super) const fn rows_held(rows: usize) -> usize {
    match rows {
        1 => 1,
        256 => 4,
        _ => 2,
    }
}

/// How many elements it has of each.
pub(super) const fn columns_held(columns: usize) -> usize {
    columns.div_ceil(4)
}

/// One of a thread's elements, counted among the rows and columns that it holds.
#[derive(Clone, Copy)]
pub(in crate::tile) struct Spot {
    pub(in crate::tile) row: usize,
    pub(in crate::tile) column: usize,
}

impl Spot {
    /// How many rows and columns it lies from the thread's first element.
    #[inline(always)]
    pub(in crate::tile) fn distance(self) -> [u32; 2] {
        let (row, column) = (self.row as u32, self.column as u32);
        [(row >> 1) << 7 | (row & 1) << 3, (column >> 1) << 3 | column & 1]
    }

    #[inline(always)]
    pub(in crate::tile) fn each<const R: usize, const C: usize>(mut visit: impl FnMut(Spot)) {
        each!(row < rows_held(R), {
            each!(column < columns_held(C), { visit(Spot { row, column }) });
        });
    }

    /// The tensor cores number a thread's elements of one `block` of 16 rows in squares of four.
    #[inline(always)]
    pub(super) fn of_register(block: usize, register: usize) -> Spot {
        Spot { row: 2 * block + register / 2 % 2, column: register / 4 * 2 + register % 2 }
    }
}

/// It has room for four rows, and LLVM drops what is not used.
#[repr(C)]
pub(in crate::tile) struct Held<T, const R: usize, const C: usize>(
    MaybeUninit<[T; C]>,
    MaybeUninit<[T; 3]>,
);

/// The host's tiles free their memory, and both builds of a kernel must drop the same values.
impl<T, const R: usize, const C: usize> Drop for Held<T, R, C> {
    #[inline(always)]
    fn drop(&mut self) {}
}

impl<T: Copy, const R: usize, const C: usize> Held<T, R, C> {
    /// Every element must be set before it is read.
    #[inline(always)]
    pub(super) fn unset() -> Self {
        Held(MaybeUninit::uninit(), MaybeUninit::uninit())
    }

    #[inline(always)]
    pub(in crate::tile) fn build(mut element: impl FnMut(Spot) -> T) -> Self {
        let mut held = Self::unset();
        Spot::each::<R, C>(|spot| held.set(spot, element(spot)));
        held
    }

    /// A single row or column stands for all.
    #[inline(always)]
    fn index(Spot { row, column }: Spot) -> usize {
        let (rows, columns) = const { (rows_held(R), columns_held(C)) };
        (row & (rows - 1)).wrapping_mul(columns) | column & (columns - 1)
    }

    #[inline(always)]
    pub(in crate::tile) fn get(&self, spot: Spot) -> T {
        // SAFETY: the index is below four times the columns held, and every such element has been set.
        unsafe { (&raw const *self).cast::<T>().add(Self::index(spot)).read() }
    }

    #[inline(always)]
    pub(super) fn set(&mut self, spot: Spot, value: T) {
        // SAFETY: as in `get`.
        unsafe { (&raw mut *self).cast::<T>().add(Self::index(spot)).write(value) }
    }
}

impl<T: Pod> Held<T, 1, 1> {
    /// The same bits in every thread. Warps agree, but LLVM may round for each lane in its own way.
    #[inline(always)]
    pub(in crate::tile) fn only(&self) -> T {
        let own = self.get(Spot { row: 0, column: 0 });
        let first = map_words!(own: T, |word| PEERS.shuffle(*word, 0));
        // SAFETY: any words are a `T`.
        unsafe { first.assume_init() }
    }
}

/// Combines the values of two lanes. The lower one's is on the left in both.
#[inline(always)]
fn with_lane<T: Pod>(group: &Group, own: T, mask: u32, combine: impl Fn(T, T) -> T) -> T {
    let other = map_words!(own: T, |word| PEERS.shuffle_xor(*word, mask as usize));
    // SAFETY: any words are a `T`.
    let other = unsafe { other.assume_init() };
    let (lower, upper) = if group.lane & mask == 0 { (own, other) } else { (other, own) };
    combine(lower, upper)
}

impl<T: Pod, const R: usize, const C: usize> Held<T, R, C> {
    #[inline(always)]
    pub(in crate::tile) fn reduce_rows(
        &self,
        group: &Group,
        combine: impl Fn(T, T) -> T,
    ) -> Held<T, R, 1> {
        Held::build(|Spot { row, .. }| {
            let element = |column| self.get(Spot { row, column });
            if const { C == 1 } {
                return element(0);
            }
            // Two chains keep more of the arithmetic in flight.
            let mut totals = [element(0), element(1)];
            each!(column < columns_held(C), {
                if column >= 2 {
                    totals[column % 2] = combine(totals[column % 2], element(column));
                }
            });
            let own = combine(totals[0], totals[1]);
            with_lane(group, with_lane(group, own, 1, &combine), 2, &combine)
        })
    }

    #[inline(always)]
    pub(in crate::tile) fn reduce_columns(
        &self,
        group: &Group,
        combine: impl Fn(T, T) -> T,
    ) -> Held<T, 1, C> {
        let of_warp = Held::<T, 1, C>::build(|Spot { column, .. }| {
            let mut total = self.get(Spot { row: 0, column });
            each!(row < rows_held(R) - 1, {
                total = combine(total, self.get(Spot { row: row + 1, column }));
            });
            each!(round < if R == 1 { 0 } else { 3 }, {
                total = with_lane(group, total, 4 << round, &combine);
            });
            total
        });
        if const { R == 1 } {
            return of_warp;
        }
        let (size, warps) = (size_of::<T>().next_multiple_of(4) as u32, group.threads / 32);
        let memory = Taken { held_bytes: warps * C as u32 * size, ..Taken::default() };
        group.with_memory(memory, |start, _| {
            let at = |warp: u32, spot| {
                let index = warp.wrapping_mul(C as u32) | group.place::<1, C>(spot)[1];
                start.wrapping_add(index.wrapping_mul(size))
            };
            if group.lane < if C == 1 { 1 } else { 4 } {
                Spot::each::<1, C>(|spot| {
                    local::store_words(at(group.warp, spot), of_warp.get(spot))
                });
            }
            group.publish();
            let mut totals = Held::build(|spot| local::load_words(at(0, spot)));
            for warp in 1..warps {
                totals = Held::build(|spot| {
                    combine(totals.get(spot), local::load_words(at(warp, spot)))
                });
            }
            totals
        })
    }

    #[inline(always)]
    pub(in crate::tile) fn stage<Output>(
        &self,
        group: &Group,
        body: impl FnOnce(Stored<'_, T>) -> Output,
    ) -> Output {
        let memory =
            Taken { held_bytes: const { staged_bytes::<T>(R, C) as u32 }, ..Taken::default() };
        group.with_memory(memory, |start, _| {
            let panels = Panels::of::<T>(start, R, C);
            Spot::each::<R, C>(|spot| {
                let [row, column] = group.place::<R, C>(spot);
                local::store(
                    panels.at([row, column * size_of::<T>() as u32], [0, 0]),
                    self.get(spot),
                );
            });
            group.publish();
            body(Stored::at(start))
        })
    }
}
