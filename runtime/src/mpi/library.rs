//! Calling MPI: every result is checked, and our types become its handles.

use std::ffi::{CStr, c_int};

use mpi::ffi::{self, MPI_Datatype, MPI_Op};

use crate::Result;
use crate::collective::{Number, Operator};
use crate::error::error;

/// Calls an MPI function and returns a `Result<()>`.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::mpi::library::check(stringify!($function), mpi::ffi::$function($($argument),*))
    };
}
pub(super) use call;

pub(super) fn check(function: &str, code: c_int) -> Result<()> {
    if crate::trace::log::is_on() {
        crate::trace::log::call(function, &[], &code);
    }
    if code == ffi::MPI_SUCCESS as c_int {
        return Ok(());
    }
    let (mut text, mut len) = ([0u8; ffi::MPI_MAX_ERROR_STRING as usize + 1], 0);
    // SAFETY: there is room for the longest text. If this fails too, the text stays empty.
    unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &raw mut len) };
    let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
    Err(error!(Backend, "{function} failed with error {code}: {text}"))
}

/// The type in which elements travel unless they are combined.
pub(super) fn byte() -> MPI_Datatype {
    datatype(Number::U8)
}

pub(super) fn datatype(number: Number) -> MPI_Datatype {
    // SAFETY: these are constants.
    unsafe {
        match number {
            Number::I8 => ffi::RSMPI_INT8_T,
            Number::U8 => ffi::RSMPI_UINT8_T,
            Number::I32 => ffi::RSMPI_INT32_T,
            Number::U32 => ffi::RSMPI_UINT32_T,
            Number::I64 => ffi::RSMPI_INT64_T,
            Number::U64 => ffi::RSMPI_UINT64_T,
            Number::F32 => ffi::RSMPI_FLOAT,
            Number::F64 => ffi::RSMPI_DOUBLE,
        }
    }
}

pub(super) fn operation(operator: Operator) -> MPI_Op {
    // SAFETY: these are constants.
    unsafe {
        match operator {
            Operator::Sum => ffi::RSMPI_SUM,
            Operator::Product => ffi::RSMPI_PROD,
            Operator::Min => ffi::RSMPI_MIN,
            Operator::Max => ffi::RSMPI_MAX,
        }
    }
}
