//! Calling the driver: every call is logged, and every result is checked.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::fmt::{self, Debug};

use super::functions::{MISSING, cuGetErrorName, cuGetErrorString};
use super::types::{CUDA_ERROR_OUT_OF_MEMORY, CUDA_SUCCESS, CUresult};
use crate::{Error, ErrorKind, trace};

/// Calls a driver function and returns `Result<(), DriverError>`. With the log on, the arguments
/// are evaluated a second time, so they must have no effects.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let result = $crate::cuda::driver::functions::$function($($argument),*);
        if $crate::trace::log::is_on() {
            $crate::cuda::driver::log(stringify!($function), &[$(&$argument),*], result);
        }
        $crate::cuda::driver::check(stringify!($function), result)
    }};
}
pub(crate) use call;

#[cold]
pub(crate) fn log(function: &str, arguments: &[&dyn Debug], code: CUresult) {
    let name = match code {
        MISSING => "not in this driver".into(),
        _ => words(cuGetErrorName, code).unwrap_or_else(|| format!("{code:?}").into()),
    };
    trace::log::call(function, arguments, &format_args!("{name}"));
}

/// What `cuGetErrorName` or `cuGetErrorString` has for `code`.
fn words(
    ask: unsafe fn(CUresult, *mut *const c_char) -> CUresult,
    code: CUresult,
) -> Option<Cow<'static, str>> {
    let mut text = std::ptr::null();
    // SAFETY: both take any code, and store a pointer to a static string or leave it null.
    unsafe {
        ask(code, &raw mut text);
        (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
    }
}

/// A driver call that did not succeed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DriverError {
    function: &'static str,
    pub(crate) code: CUresult,
}

#[inline]
pub(crate) fn check(function: &'static str, code: CUresult) -> Result<(), DriverError> {
    if code == CUDA_SUCCESS { Ok(()) } else { Err(DriverError { function, code }) }
}

impl fmt::Display for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DriverError { function, code } = *self;
        if code == MISSING {
            return write!(f, "the driver lacks {function}: install one for CUDA 12 or later");
        }
        write!(f, "{function} failed with CUDA error {}", code.0)?;
        words(cuGetErrorString, code).map_or(Ok(()), |text| write!(f, ": {text}"))
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Error {
        let is_memory = error.code == CUDA_ERROR_OUT_OF_MEMORY;
        Error::new(if is_memory { ErrorKind::OutOfMemory } else { ErrorKind::Backend }, error)
    }
}

/// One of the driver's opaque handles.
pub(crate) struct Handle<T>(pub(crate) *mut T);

// SAFETY: the driver's calls may be made from any thread, on any handle.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Handle<T> {
    /// A handle for the driver to fill in.
    pub(crate) const fn null() -> Self {
        Handle(std::ptr::null_mut())
    }
}
