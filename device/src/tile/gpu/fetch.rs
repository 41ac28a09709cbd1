//! Brings one step of a stream into local memory, by the copy engine or by the group's threads.

use core::arch::asm;

use super::local::{self, Panels};
use super::refill::Copies;
use super::{Group, Stored, has_tensor_cores};
use crate::tile::matrix::Matrices;
use crate::tile::sizes::staged_bytes;
use crate::tile::{Factor, Staged, Strip, TiledParameter, panel_bytes, tile_threads};

unsafe extern "C" {
    /// Tells the builder that the capture with this entry is staged.
    safe fn sikl_note_staged(memory: *const u8);
}

/// The strips of a stream.
pub(in crate::tile) trait Source {
    /// The local memory that one step takes.
    const BYTES: u32;
    /// The part of it that its tiles fill.
    const TILE_BYTES: u32;
    const STRIPS: usize;
    type Staged<'stage>;

    fn note(&self);

    /// The part of a step that the copy engine brings.
    fn copied_bytes(&self) -> u32;

    /// Zeroes the tiles in a step's memory of which the copy engine brings only some rows.
    fn clear_short(&self, group: &Group, start: u32);

    /// Lists the copy engine's work for a step, which goes `to` local memory, from `first` on.
    fn list_copies(&self, step: u32, to: u32, list: &mut [Option<Copies>], first: usize);

    /// Starts this thread's share of the copies.
    ///
    /// # Safety
    /// The strips have that step. `to` has room for it, and is not in use.
    unsafe fn start_threads<const ROWS: usize>(&self, group: &Group, step: u32, to: u32);

    fn staged<'stage>(&self, step: u32, start: u32) -> Self::Staged<'stage>;
}

impl<T: Factor, const R: usize, const C: usize, const D: usize> Strip<'_, T, R, C, D> {
    #[inline(always)]
    fn parameter(&self) -> &TiledParameter {
        // SAFETY: on a GPU, the entry of a `TilesArg` leads to a parameter of the kernel.
        unsafe { &*self.tiles.memory.cast() }
    }

    #[inline(always)]
    fn is_flipped(&self) -> bool {
        self.parameter().is_flipped != 0
    }

    /// The first element of a step's tile in four dimensions. The launch has checked that it fits.
    #[inline(always)]
    fn origin(&self, step: u32) -> [u32; 4] {
        let origin = Matrices::<R, C, D>::origin(self.coords(step as usize));
        let along = |axis: usize| (axis + D).checked_sub(4).map_or(0, |d| origin[d] as u32);
        let of_batch =
            |axis: usize| if self.parameter().strides[axis] == 0 { 0 } else { along(axis) };
        [of_batch(0), of_batch(1), along(2), along(3)]
    }

    /// The stored tile has `LINES` rows of `LEN` elements, and starts at `at`, whose column comes first.
    #[inline(always)]
    fn copy_panels<const LINES: usize, const LEN: usize>(&self, at: [u32; 4], to: u32) -> Copies {
        let width = const { panel_bytes(LEN * size_of::<T>()) };
        Copies {
            map: self.tiles.memory,
            to,
            at,
            panels: (LEN * size_of::<T>() / width) as u32,
            panel_bytes: (LINES * width) as u32,
            panel_columns: (width / size_of::<T>()) as u32,
        }
    }

    /// As `copy_panels`, from a matrix of `extents`, and the column comes last.
    /// Each thread takes one piece of every few rows.
    #[inline(always)]
    unsafe fn copy_pieces<const ROWS: usize, const LINES: usize, const LEN: usize>(
        &self,
        thread: u32,
        (at, extents): ([u32; 4], [usize; 2]),
        to: u32,
    ) {
        let (size, pieces) = const { (size_of::<T>() as u32, (LEN * size_of::<T>() / 16) as u32) };
        let (line, byte, lines_at_once) =
            (thread / pieces, thread % pieces * 16, tile_threads(ROWS) as u32 / pieces);
        let lines_left = (extents[0] as u32).wrapping_sub(at[2]);
        let bytes_left = (extents[1] as u32).wrapping_sub(at[3]).min(LEN as u32) * size;
        let bytes = bytes_left.saturating_sub(byte).min(16);

        let &TiledParameter { staged, strides, .. } = self.parameter();
        let offset = |axis: usize, index: u32| strides[axis].wrapping_mul(index.into());
        let along_line = u64::from(at[3]) * u64::from(size) + u64::from(byte);
        let mut from = [offset(0, at[0]), offset(1, at[1]), offset(2, at[2].wrapping_add(line))]
            .into_iter()
            .fold(staged.wrapping_add(along_line), u64::wrapping_add);
        let panels = Panels::of::<T>(to, LINES, LEN);
        each!(pass < (LINES * LEN * size_of::<T>() / 16).div_ceil(tile_threads(ROWS)), {
            let skipped = pass as u32 * lines_at_once;
            if line < LINES as u32 {
                let to = panels.at([line | skipped % 8, byte], [skipped / 8 * 8, 0]);
                // SAFETY: those bytes are within the matrix, and the caller vouches for the rest.
                unsafe {
                    copy_piece(to, from, if (line | skipped) < lines_left { bytes } else { 0 })
                };
            }
            from = from.wrapping_add(offset(2, lines_at_once));
        });
    }
}

impl<T: Factor, const R: usize, const C: usize, const D: usize> Source for Strip<'_, T, R, C, D> {
    const BYTES: u32 = staged_bytes::<T>(R, C) as u32;
    const TILE_BYTES: u32 = (R * C * size_of::<T>()) as u32;
    const STRIPS: usize = 1;
    type Staged<'stage> = Staged<'stage, T, R, C>;

    #[inline(always)]
    fn note(&self) {
        sikl_note_staged(self.tiles.memory);
    }

    #[inline(always)]
    fn copied_bytes(&self) -> u32 {
        let row_bytes = if self.is_flipped() { R } else { C } * size_of::<T>();
        self.parameter().copied_rows.wrapping_mul(row_bytes as u32)
    }

    #[inline(always)]
    fn clear_short(&self, group: &Group, start: u32) {
        let mut offset = group.thread.wrapping_mul(16);
        while self.copied_bytes() < Self::TILE_BYTES && offset < Self::TILE_BYTES {
            crate::unroll::<1>();
            local::store(start.wrapping_add(offset), [0u64; 2]);
            offset = offset.wrapping_add(16 * group.threads);
        }
    }

    #[inline(always)]
    fn list_copies(&self, step: u32, to: u32, list: &mut [Option<Copies>], first: usize) {
        let [outer, inner, row, column] = self.origin(step);
        list[first] = Some(match self.is_flipped() {
            true => self.copy_panels::<C, R>([row, column, inner, outer], to),
            false => self.copy_panels::<R, C>([column, row, inner, outer], to),
        });
    }

    #[inline(always)]
    unsafe fn start_threads<const ROWS: usize>(&self, group: &Group, step: u32, to: u32) {
        let at @ [first, second, row, column] = self.origin(step);
        let (rows, columns) = (self.tiles.shape()[D - 2], self.tiles.shape()[D - 1]);
        let flipped = ([first, second, column, row], [columns, rows]);
        // SAFETY: passed on from the caller.
        unsafe {
            match self.is_flipped() {
                true => self.copy_pieces::<ROWS, C, R>(group.thread, flipped, to),
                false => self.copy_pieces::<ROWS, R, C>(group.thread, (at, [rows, columns]), to),
            }
        }
    }

    #[inline(always)]
    fn staged<'stage>(&self, step: u32, start: u32) -> Self::Staged<'stage> {
        let coords = self.coords(step as usize);
        Staged::new(Stored::at(start), self.is_flipped(), [coords[D - 2], coords[D - 1]])
    }
}

impl<A: Source, B: Source> Source for (A, B) {
    const BYTES: u32 = A::BYTES + B::BYTES;
    const TILE_BYTES: u32 = A::TILE_BYTES + B::TILE_BYTES;
    const STRIPS: usize = A::STRIPS + B::STRIPS;
    type Staged<'stage> = (A::Staged<'stage>, B::Staged<'stage>);

    #[inline(always)]
    fn note(&self) {
        self.0.note();
        self.1.note();
    }

    #[inline(always)]
    fn copied_bytes(&self) -> u32 {
        self.0.copied_bytes().wrapping_add(self.1.copied_bytes())
    }

    #[inline(always)]
    fn clear_short(&self, group: &Group, start: u32) {
        self.0.clear_short(group, start);
        self.1.clear_short(group, start.wrapping_add(A::BYTES));
    }

    #[inline(always)]
    fn list_copies(&self, step: u32, to: u32, list: &mut [Option<Copies>], first: usize) {
        self.0.list_copies(step, to, list, first);
        self.1.list_copies(step, to.wrapping_add(A::BYTES), list, first + A::STRIPS);
    }

    #[inline(always)]
    unsafe fn start_threads<const ROWS: usize>(&self, group: &Group, step: u32, to: u32) {
        // SAFETY: passed on from the caller.
        unsafe {
            self.0.start_threads::<ROWS>(group, step, to);
            self.1.start_threads::<ROWS>(group, step, to.wrapping_add(A::BYTES));
        }
    }

    #[inline(always)]
    fn staged<'stage>(&self, step: u32, start: u32) -> Self::Staged<'stage> {
        (self.0.staged(step, start), self.1.staged(step, start.wrapping_add(A::BYTES)))
    }
}

/// Fills 16 bytes of local memory with `bytes` from `from`, and then with zeros.
///
/// # Safety
/// Both are aligned to 16, those bytes can be read, and `to` is not in use.
#[inline(always)]
unsafe fn copy_piece(to: u32, from: u64, bytes: u32) {
    // SAFETY: passed on from the caller.
    unsafe {
        if has_tensor_cores() {
            asm!(
                "cp.async.cg.shared.global [{}], [{}], 16, {};",
                in(reg32) to, in(reg64) from, in(reg32) bytes, options(nostack)
            );
            return;
        }
        local::store(to, if bytes == 16 { super::wide::load_piece(from as _) } else { [0u64; 2] });
        for byte in 0..bytes % 16 {
            crate::unroll::<1>();
            local::store(to.wrapping_add(byte), *(from as *const u8).add(byte as usize));
        }
    }
}

/// Makes one batch of the copies that this thread has started since the last.
#[inline(always)]
pub(super) fn end_batch() {
    if has_tensor_cores() {
        // SAFETY: this changes no value.
        unsafe { asm!("cp.async.commit_group;", options(nostack)) }
    }
}

/// The most that [`wait_for_all_but`] can leave.
pub(super) const MOST_BATCHES_LEFT: u32 = 2;

/// Waits for this thread's batches, except the last few.
#[inline(always)]
pub(super) fn wait_for_all_but(batches: u32) {
    if has_tensor_cores() {
        // SAFETY: this only waits.
        unsafe {
            match batches {
                0 => asm!("cp.async.wait_group 0;", options(nostack)),
                1 => asm!("cp.async.wait_group 1;", options(nostack)),
                _ => asm!("cp.async.wait_group 2;", options(nostack)),
            }
        }
    }
}

#[inline(always)]
pub(super) fn wait_for_all() {
    end_batch();
    wait_for_all_but(0);
}
