//! Commands that every rank must submit, in the same order and with the same sizes.

use std::ffi::c_int;

use bytemuck::Pod;

use super::library::{byte, call, datatype, operation};
use super::{Communicator, Part};
use crate::buffer::{Kind, Writable};
use crate::collective::{bytes_of, check_equal, check_parts, checked_rank};
use crate::schedule::Access::{Overwrite, Read};
use crate::{Buffer, CollectiveNumber, CollectiveOperator, Element, Event, Result};

impl Communicator {
    /// Copies rank `root`'s `buffer` over every other rank's.
    #[track_caller]
    pub fn broadcast<T: Element + Pod, const D: usize>(
        &self,
        buffer: &mut Buffer<T, D, impl Writable>,
        root: usize,
    ) -> Result<Event> {
        let parts = [Part::of(buffer, if root == self.rank { Read } else { Overwrite })];
        let root = checked_rank(root, self.size)?;
        let mut pieces = self.piece.split(bytes_of(buffer));
        // SAFETY: the calls block and cover the buffer, which the root only reads.
        unsafe {
            self.submit("MPI broadcast", &parts, move |ranks, at| {
                pieces.try_for_each(|piece| {
                    let (at, bytes) = (at[0].byte_add(piece.start), piece.len() as c_int);
                    call!(MPI_Bcast(at, bytes, byte(), root, ranks))
                })
            })
        }
    }

    /// Combines the ranks' inputs, element by element, into every rank's `output`.
    #[track_caller]
    pub fn all_reduce<T: CollectiveNumber, O: CollectiveOperator, const D: usize>(
        &self,
        input: &Buffer<T, D, impl Kind>,
        output: &mut Buffer<T, D, impl Writable>,
        _operator: O,
    ) -> Result<Event> {
        check_equal(input.plain().len(), output.plain().len())?;
        let mut pieces = self.piece.split(bytes_of(input));
        let parts = [Part::of(input, Read), Part::of(output, Overwrite)];
        // SAFETY: the calls block, and each piece is whole elements of that type in both buffers.
        unsafe {
            self.submit("MPI all-reduce", &parts, move |ranks, at| {
                pieces.try_for_each(|piece| {
                    let (from, to) = (at[0].byte_add(piece.start), at[1].byte_add(piece.start));
                    let len = (piece.len() / size_of::<T>()) as c_int;
                    call!(MPI_Allreduce(from, to, len, datatype(T::TAG), operation(O::TAG), ranks))
                })
            })
        }
    }

    /// Joins the ranks' parts, in their order, into every rank's `whole`.
    #[track_caller]
    pub fn all_gather<T: Element + Pod, const D: usize, const E: usize>(
        &self,
        part: &Buffer<T, D, impl Kind>,
        whole: &mut Buffer<T, E, impl Writable>,
    ) -> Result<Event> {
        check_parts(part.plain().len(), self.size, whole.plain().len())?;
        let (piece, bytes) = (self.piece, bytes_of(part));
        let parts = [Part::of(part, Read), Part::of(whole, Overwrite)];
        // SAFETY: the call blocks, and the whole has that many bytes for each rank.
        unsafe {
            self.submit("MPI all-gather", &parts, move |ranks, at| {
                let each = piece.join(bytes)?;
                let (count, unit) = (each.count, each.datatype);
                call!(MPI_Allgather(at[0], count, unit, at[1], count, unit, ranks))
            })
        }
    }

    /// Cuts both buffers into an equal part for each rank, and makes part `j` of rank `i`'s `input`
    /// part `i` of rank `j`'s `output`.
    #[track_caller]
    pub fn all_to_all<T: Element + Pod, const D: usize, const E: usize>(
        &self,
        input: &Buffer<T, D, impl Kind>,
        output: &mut Buffer<T, E, impl Writable>,
    ) -> Result<Event> {
        check_equal(input.plain().len(), output.plain().len())?;
        check_parts(input.plain().len() / self.size, self.size, input.plain().len())?;
        let (piece, bytes) = (self.piece, bytes_of(input) / self.size);
        let parts = [Part::of(input, Read), Part::of(output, Overwrite)];
        // SAFETY: the call blocks, and both buffers have that many bytes for each rank.
        unsafe {
            self.submit("MPI all-to-all", &parts, move |ranks, at| {
                let each = piece.join(bytes)?;
                let (count, unit) = (each.count, each.datatype);
                call!(MPI_Alltoall(at[0], count, unit, at[1], count, unit, ranks))
            })
        }
    }
}
