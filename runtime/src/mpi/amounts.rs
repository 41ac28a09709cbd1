//! Describes more bytes than one of MPI's 32-bit counts holds.

use std::ffi::c_int;
use std::ops::Range;

use mpi::ffi::{MPI_Aint, MPI_Datatype};

use super::library::{byte, call};
use crate::Result;
use crate::error::error;

const VARIABLE: &str = "SIKL_MPI_PIECE_BYTES";
/// A piece holds whole numbers of every type that is combined.
const WIDEST_NUMBER: usize = 8;
const MOST_BYTES: usize = c_int::MAX as usize / WIDEST_NUMBER * WIDEST_NUMBER;

/// The most bytes that MPI is given as one count.
#[derive(Clone, Copy)]
pub(super) struct Piece(usize);

/// Some consecutive bytes, as a count of a type.
pub(super) struct Amount {
    pub(super) count: c_int,
    pub(super) datatype: MPI_Datatype,
    _made: Option<MadeType>,
}

struct MadeType(MPI_Datatype);

impl Piece {
    pub(super) fn from_environment() -> Result<Piece> {
        let Some(value) = std::env::var_os(VARIABLE).filter(|value| !value.is_empty()) else {
            return Ok(Piece(MOST_BYTES));
        };
        let is_allowed =
            |bytes: &usize| (1..=MOST_BYTES).contains(bytes) && bytes.is_multiple_of(WIDEST_NUMBER);
        let bytes = value.to_str().and_then(|text| text.parse().ok()).filter(is_allowed);
        bytes.map(Piece).ok_or_else(|| {
            let (value, step) = (value.display(), WIDEST_NUMBER);
            error!(
                InvalidInput,
                "{VARIABLE}={value}: use a multiple of {step} from {step} to {MOST_BYTES}"
            )
        })
    }

    /// Cuts `bytes` into pieces, for one call each. There is always a first.
    pub(super) fn split(self, bytes: usize) -> impl Iterator<Item = Range<usize>> {
        (0..bytes.max(1)).step_by(self.0).map(move |start| start..bytes.min(start + self.0))
    }

    /// Describes `bytes` for a single call. A message thus stays one message, and a receiver of
    /// another size gets an error where it would wait for pieces that never come.
    ///
    /// # Safety
    /// This thread may call MPI until the result is dropped.
    pub(super) unsafe fn join(self, bytes: usize) -> Result<Amount> {
        if bytes <= self.0 {
            return Ok(Amount { count: bytes as c_int, datatype: byte(), _made: None });
        }
        let (pieces, rest) = (bytes / self.0, bytes % self.0);
        let pieces = c_int::try_from(pieces).map_err(|_| {
            error!(InvalidInput, "{bytes} bytes are too many pieces for MPI: raise {VARIABLE}")
        })?;
        let (lengths, starts) = ([pieces, rest as c_int], [0, (bytes - rest) as MPI_Aint]);
        let (mut piece, mut whole) = (byte(), byte());
        // SAFETY: each array has two entries, and a type outlives those that it was made from.
        unsafe {
            call!(MPI_Type_contiguous(self.0 as c_int, byte(), &raw mut piece))?;
            let (piece, types) = (MadeType(piece), [piece, byte()]);
            let (lengths, starts, types) = (lengths.as_ptr(), starts.as_ptr(), types.as_ptr());
            call!(MPI_Type_create_struct(2, lengths, starts, types, &raw mut whole))?;
            drop(piece);
            let mut made = MadeType(whole);
            call!(MPI_Type_commit(&raw mut made.0))?;
            Ok(Amount { count: 1, datatype: made.0, _made: Some(made) })
        }
    }
}

impl Drop for MadeType {
    fn drop(&mut self) {
        // SAFETY: the type is ours, and `join` had the promise. A failure only leaks it.
        let _ = unsafe { call!(MPI_Type_free(&raw mut self.0)) };
    }
}
