//! Loads and stores tiles 16 bytes at a time, where a matrix's rows allow it.

use core::arch::asm;

use bytemuck::Pod;

use super::group::PEERS;
use super::held::{columns_held, rows_held};
use super::{Group, Held, Spot, anew, bits, write_if};
use crate::tile::matrix::Window;

/// # Safety
/// `from` is aligned to 16 bytes of device memory that can be read. `T` has as many.
#[inline(always)]
pub(super) unsafe fn load_piece<T: Pod>(from: *const u8) -> T {
    let mut words = [0u32; 4];
    // SAFETY: passed on from the caller.
    unsafe {
        asm!(
            "ld.global.v4.b32 {{{}, {}, {}, {}}}, [{}];",
            out(reg32) words[0], out(reg32) words[1], out(reg32) words[2], out(reg32) words[3],
            in(reg64) from, options(nostack)
        );
    }
    bits(words)
}

/// A thread holds two neighbours of every eight columns. Among the four lanes of a row, this turns
/// 16 bytes of such pairs into 16 neighbouring bytes, and back.
#[inline(always)]
fn regroup<T>(group: &Group, mut words: [u32; 4]) -> [u32; 4] {
    let mut swap = |mask: u32, low: usize, high: usize| {
        let is_upper = group.lane & mask != 0;
        let sent = if is_upper { words[low] } else { words[high] };
        let got = PEERS.shuffle_word(sent, group.lane ^ mask);
        (words[low], words[high]) = if is_upper { (got, words[high]) } else { (words[low], got) };
    };
    if const { size_of::<T>() == 2 } {
        swap(1, 0, 1);
        swap(1, 2, 3);
    }
    if const { size_of::<T>() <= 4 } {
        swap(4 / size_of::<T>() as u32, 0, 2);
        swap(4 / size_of::<T>() as u32, 1, 3);
    }
    words
}

/// How many elements one piece has, or 0 if there are no wide accesses to such a tile.
const fn piece_len<T>(columns: usize) -> usize {
    let size = size_of::<T>();
    if matches!(size, 2 | 4 | 8) && columns * size >= 64 { 16 / size } else { 0 }
}

pub(in crate::tile) const fn has_pieces<T>(columns: usize) -> bool {
    piece_len::<T>(columns) > 0
}

/// A thread works through each of its rows in runs of this many elements.
const fn run_len(columns: usize) -> usize {
    if columns_held(columns) < 16 { columns_held(columns) } else { 16 }
}

const fn pieces_of_run<T>(columns: usize) -> usize {
    match piece_len::<T>(columns) {
        0 => 0,
        len => run_len(columns) / len,
    }
}

/// Visits the first spot of each run.
#[inline(always)]
fn each_run<const R: usize, const C: usize>(mut visit: impl FnMut(Spot)) {
    each!(row < rows_held(R), {
        each!(run < columns_held(C) / run_len(C), {
            visit(Spot { row, column: run * run_len(C) });
        });
    });
}

impl<T: Pod> Window<T> {
    #[inline(always)]
    fn row_bytes(&self) -> u32 {
        self.extents[1].wrapping_mul(size_of::<T>() as u32)
    }

    #[inline(always)]
    pub(in crate::tile) fn has_wide_rows<const R: usize, const C: usize>(&self) -> bool {
        let is_aligned = (self.first.addr()
            | if R == 1 { 0 } else { self.strides[0].wrapping_mul(size_of::<T>()) })
            % 16
            == 0;
        let is_whole = (self.strides[1] == 1) & (self.row_bytes() % 16 == 0);
        let is_wide = const { has_pieces::<T>(C) };
        is_wide && is_aligned & is_whole
    }

    /// Visits each piece of a run with the spot of its first element, and its address if it is
    /// within the matrix.
    #[inline(always)]
    fn each_piece<const R: usize, const C: usize>(
        &self,
        group: &Group,
        run: Spot,
        mut visit: impl FnMut(Spot, Option<*mut u8>),
    ) {
        let turn = group.lane as usize % 4;
        let turn = if size_of::<T>() == 4 { turn % 2 * 2 + turn / 2 } else { turn };
        let [line, _] = group.place::<R, C>(Spot { column: 0, ..run });
        let first = self.first.wrapping_add(self.strides[0].wrapping_mul(line as usize));
        let first = first.cast::<u8>().wrapping_add(16 * turn);
        let left = if line < self.extents[0] {
            self.row_bytes().saturating_sub(16 * turn as u32)
        } else {
            0
        };
        each!(piece < pieces_of_run::<T>(C), {
            let spot = Spot { column: run.column + piece * piece_len::<T>(C), ..run };
            let offset = 4 * spot.column * size_of::<T>();
            visit(spot, ((offset as u32) < left).then(|| first.wrapping_add(offset)));
        });
    }

    /// # Safety
    /// The window has wide rows, whose elements can be read.
    #[inline(always)]
    pub(in crate::tile) unsafe fn load_wide<const R: usize, const C: usize>(
        &self,
        group: &Group,
    ) -> Held<T, R, C> {
        let mut held = Held::unset();
        // All loads start before the first is needed.
        each_run::<R, C>(|run| {
            self.each_piece::<R, C>(group, run, |spot, address| {
                // SAFETY: the piece is within the window.
                held.set_piece(spot, address.map_or([0; 4], |from| unsafe { load_piece(from) }));
            });
        });
        each_run::<R, C>(|run| {
            self.each_piece::<R, C>(group, run, |spot, _| {
                held.set_piece(spot, regroup::<T>(group, held.piece(spot)));
            });
        });
        held
    }

    /// Each run has a branch of its own. The link step moves the arithmetic for its elements there,
    /// which then goes on while the stores before it drain.
    ///
    /// # Safety
    /// The window's elements can be written, and belong to this group alone.
    #[inline(always)]
    pub(in crate::tile) unsafe fn store_in_runs<const R: usize, const C: usize>(
        &self,
        group: &Group,
        held: &Held<T, R, C>,
    ) {
        let is_wide = self.has_wide_rows::<R, C>();
        each_run::<R, C>(|run| {
            if anew(is_wide.into()) != 0 {
                // SAFETY: passed on from the caller.
                return unsafe { self.store_pieces(group, held, run) };
            }
            core::hint::cold_path();
            if group.is_first_holder::<R, C>() {
                let element = self.elements::<R, C>(group);
                each!(index < run_len(C), {
                    let spot = Spot { column: run.column + index, ..run };
                    // SAFETY: only the window's elements are written, and each by one thread.
                    unsafe { write_if(element(spot), held.get(spot)) }
                });
            }
        });
    }

    /// # Safety
    /// As for `store_in_runs`, and the window has wide rows.
    #[inline(always)]
    unsafe fn store_pieces<const R: usize, const C: usize>(
        &self,
        group: &Group,
        held: &Held<T, R, C>,
        run: Spot,
    ) {
        self.each_piece::<R, C>(group, run, |spot, address| {
            let [a, b, c, d] = regroup::<T>(group, held.piece(spot));
            if let Some(to) = address.filter(|_| group.is_first_holder::<R, C>()) {
                // SAFETY: the piece is within the window, and no other thread has it.
                unsafe {
                    asm!(
                        "st.global.v4.b32 [{}], {{{}, {}, {}, {}}};",
                        in(reg64) to, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d, options(nostack)
                    );
                }
            }
        });
    }
}

impl<T: Pod, const R: usize, const C: usize> Held<T, R, C> {
    /// The 16 bytes of elements from `first` on.
    #[inline(always)]
    fn piece(&self, first: Spot) -> [u32; 4] {
        let mut words = [0u32; 4];
        each!(index < piece_len::<T>(C), {
            let element = self.get(Spot { column: first.column + index, ..first });
            // SAFETY: the words have room for that many elements.
            unsafe { words.as_mut_ptr().cast::<T>().add(index).write_unaligned(element) };
        });
        words
    }

    #[inline(always)]
    fn set_piece(&mut self, first: Spot, words: [u32; 4]) {
        each!(index < piece_len::<T>(C), {
            // SAFETY: the words have that many elements, and any bits are one.
            let element = unsafe { words.as_ptr().cast::<T>().add(index).read_unaligned() };
            self.set(Spot { column: first.column + index, ..first }, element);
        });
    }
}
