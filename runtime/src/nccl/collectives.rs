use bytemuck::Pod;

use super::Communicator;
use super::library::{datatype, operation};
use crate::buffer::{Kind, Writable};
use crate::collective::{Number, bytes_of, check_equal, check_parts, checked_rank};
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
        let parts = [(&buffer.region, if root == self.rank { Read } else { Overwrite })];
        let (root, bytes) = (checked_rank(root, self.size)?, bytes_of(buffer));
        // SAFETY: the call covers the buffer. It is in place, so the root only reads it.
        unsafe {
            self.submit("NCCL broadcast", &parts, move |nccl, at, ranks, stream| {
                (nccl.broadcast)(at[0], at[0], bytes, datatype(Number::U8), root, ranks, stream)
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
        let (len, parts) =
            (input.plain().len(), [(&input.region, Read), (&output.region, Overwrite)]);
        let (number, operator) = (datatype(T::TAG), operation(O::TAG));
        // SAFETY: both buffers have that many elements of that type.
        unsafe {
            self.submit("NCCL all-reduce", &parts, move |nccl, at, ranks, stream| {
                (nccl.all_reduce)(at[0], at[1], len, number, operator, ranks, stream)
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
        let parts = [(&part.region, Read), (&whole.region, Overwrite)];
        let bytes = bytes_of(part);
        // SAFETY: the whole has that many bytes for each rank.
        unsafe {
            self.submit("NCCL all-gather", &parts, move |nccl, at, ranks, stream| {
                (nccl.all_gather)(at[0], at[1], bytes, datatype(Number::U8), ranks, stream)
            })
        }
    }

    /// Combines the ranks' wholes, element by element, and gives each rank its `part` of the result.
    #[track_caller]
    pub fn reduce_scatter<T, O, const D: usize, const E: usize>(
        &self,
        whole: &Buffer<T, D, impl Kind>,
        part: &mut Buffer<T, E, impl Writable>,
        _operator: O,
    ) -> Result<Event>
    where
        T: CollectiveNumber,
        O: CollectiveOperator,
    {
        check_parts(part.plain().len(), self.size, whole.plain().len())?;
        let (len, parts) = (part.plain().len(), [(&whole.region, Read), (&part.region, Overwrite)]);
        let (number, operator) = (datatype(T::TAG), operation(O::TAG));
        // SAFETY: the whole has that many elements of that type for each rank.
        unsafe {
            self.submit("NCCL reduce-scatter", &parts, move |nccl, at, ranks, stream| {
                (nccl.reduce_scatter)(at[0], at[1], len, number, operator, ranks, stream)
            })
        }
    }
}
