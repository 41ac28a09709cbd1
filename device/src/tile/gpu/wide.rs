//! Loads and stores tiles 16 bytes at a time, where a matrix's rows allow it.

use core::arch::asm;

use bytemuck::Pod;

use super::group::PEERS;
use super::held::rows_held;
use super::{Group, Held, Spot, bits};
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

const fn pieces<T>(columns: usize) -> usize {
    match piece_len::<T>(columns) {
        0 => 0,
        len => columns / (4 * len),
    }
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
        let is_wide = const { piece_len::<T>(C) > 0 };
        is_wide && is_aligned & is_whole
    }

    /// Visits each piece of this thread with the spot of its first element, and its address if it
    /// is within the matrix.
    #[inline(always)]
    fn each_piece<const R: usize, const C: usize>(
        &self,
        group: &Group,
        mut visit: impl FnMut(Spot, Option<*mut u8>),
    ) {
        let turn = group.lane as usize % 4;
        let turn = if size_of::<T>() == 4 { turn % 2 * 2 + turn / 2 } else { turn };
        each!(row < rows_held(R), {
            let [line, _] = group.place::<R, C>(Spot { row, column: 0 });
            let first = self.first.wrapping_add(self.strides[0].wrapping_mul(line as usize));
            let first = first.cast::<u8>().wrapping_add(16 * turn);
            let left = if line < self.extents[0] {
                self.row_bytes().saturating_sub(16 * turn as u32)
            } else {
                0
            };
            each!(piece < pieces::<T>(C), {
                let spot = Spot { row, column: piece * piece_len::<T>(C) };
                visit(spot, (64 * (piece as u32) < left).then(|| first.wrapping_add(64 * piece)));
            });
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
        self.each_piece::<R, C>(group, |spot, address| {
            // SAFETY: the piece is within the window.
            held.set_piece(spot, address.map_or([0; 4], |from| unsafe { load_piece(from) }));
        });
        self.each_piece::<R, C>(group, |spot, _| {
            held.set_piece(spot, regroup::<T>(group, held.piece(spot)));
        });
        held
    }

    /// # Safety
    /// The window has wide rows, whose elements can be written and belong to this group alone.
    #[inline(always)]
    pub(in crate::tile) unsafe fn store_wide<const R: usize, const C: usize>(
        &self,
        group: &Group,
        held: &Held<T, R, C>,
    ) {
        self.each_piece::<R, C>(group, |spot, address| {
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
