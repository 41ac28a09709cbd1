//! What a command says of the memory that it touches.

use sikl_device::__private::Mode;
use smallvec::SmallVec;

use crate::buffer::{Stage, StagedMatrices};
use crate::memory::Region;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// Reads and writes, or writes only some elements.
    Write,
    /// As `Write`, through cells, so one command may have it twice.
    Cells,
    /// Writes every byte and reads none.
    Overwrite,
}

impl Access {
    #[inline]
    pub(crate) fn of<M: Mode>() -> Access {
        if M::WRITES { Access::Write } else { Access::Read }
    }

    #[inline]
    pub(crate) fn writes(self) -> bool {
        self != Access::Read
    }
}

/// Which copy of the memory a command needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    /// One that the queue's device can compute on.
    Device,
    /// As `Device`, for a capture that follows a view's strides. Any other use of such a view gets a packed copy.
    InPlace,
    /// As `Device`, but unified memory may be any device's: the target of a copy.
    Target,
    /// Any that is current, and the device's for choice: the source of a copy.
    Source,
    /// As `Source`, for a copy into the device's memory. Data that is wanted there a second time
    /// gets a copy there, so a loop does not send it at each step, and one upload costs no more.
    Supply,
    /// One that the host can compute on.
    Host,
    /// As `Host`, for an accessor. It is held until released, and is never the lent copy, since
    /// the accessor could outlive the loan.
    Accessor,
}

#[derive(Clone, Copy)]
pub(crate) struct Use<'borrow> {
    pub(crate) region: &'borrow Region,
    pub(crate) access: Access,
    pub(crate) placement: Placement,
}

impl<'borrow> Use<'borrow> {
    /// One that writes every element and reads none. The gaps of a strided view keep their bytes.
    #[inline]
    pub(crate) fn replacing(region: &'borrow Region, placement: Placement) -> Self {
        let access = if region.strides.is_some() { Access::Write } else { Access::Overwrite };
        Use { region, access, placement }
    }
}

/// The memories that one launch borrows.
#[derive(Default)]
pub struct Uses<'borrow> {
    pub(crate) all: SmallVec<[Use<'borrow>; 6]>,
    pub(crate) lists: Vec<List<'borrow>>,
    pub(crate) tiled: Vec<Tiled<'borrow>>,
}

/// A captured buffer whose tiles are read.
pub(crate) struct Tiled<'borrow> {
    /// Its place among the uses, and so among the pointers.
    pub(crate) position: usize,
    pub(crate) tiles: &'borrow dyn Stage,
    /// Set by the launch if a GPU stages them, to the place of the use that it reads and to what is there.
    pub(crate) staged: Option<(usize, StagedMatrices)>,
}

/// A captured list of buffers.
pub(crate) struct List<'borrow> {
    /// The place among the uses, and so among the pointers, of the one that stands for its table.
    pub(crate) position: usize,
    pub(crate) members: Vec<Use<'borrow>>,
    /// The extents and any strides of one member after another.
    pub(crate) shapes: Vec<usize>,
}

impl<'borrow> Uses<'borrow> {
    #[inline]
    pub(crate) fn push(&mut self, region: &'borrow Region, access: Access) {
        self.all.push(Use { region, access, placement: Placement::Device });
    }

    #[inline]
    pub(crate) fn push_in_place(&mut self, region: &'borrow Region, access: Access) {
        self.all.push(Use { region, access, placement: Placement::InPlace });
    }
}
