//! Sikl's errors as Python's exceptions.

use std::cell::Cell;
use std::fmt::Display;

use pyo3::exceptions::{PyException, PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::{Error, ErrorKind};

pyo3::create_exception!(
    sikl,
    KernelError,
    PyRuntimeError,
    "A kernel or its function panicked, or the checking device found a hazard."
);

thread_local! {
    /// Set while this thread runs a function, to the errors of the queues that it has dropped.
    static UNREPORTED: Cell<Option<crate::Result<()>>> = const { Cell::new(None) };
}

/// Runs `function`, which does not unwind, and returns what [`offer_to_call`] got meanwhile.
#[inline]
pub(super) fn collecting_unreported(function: impl FnOnce()) -> crate::Result<()> {
    let outer = UNREPORTED.replace(Some(Ok(())));
    function();
    UNREPORTED.replace(outer).unwrap_or(Ok(()))
}

/// Has the call that this thread is in raise `error`. With no call, it gives the error back.
pub(crate) fn offer_to_call(error: Error) -> Option<Error> {
    let Ok(Some(earlier)) = UNREPORTED.try_with(Cell::take) else { return Some(error) };
    UNREPORTED.set(Some(Error::after(earlier, Err(error))));
    None
}

pub(super) fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::InvalidInput => PyValueError::new_err(message),
        ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
        ErrorKind::Panic | ErrorKind::Hazard => KernelError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

/// An exception of the same class as `cause`, with `context` in front.
#[cold]
pub(super) fn with_context(py: Python<'_>, cause: PyErr, context: impl Display) -> PyErr {
    if !cause.is_instance_of::<PyException>(py) {
        return cause;
    }
    // Another library's class may want other arguments.
    let is_builtin = |class: &Bound<'_, PyType>| class.module().is_ok_and(|it| it == "builtins");
    let class = Some(cause.get_type(py)).filter(is_builtin);
    let class = class.unwrap_or_else(|| py.get_type::<PyTypeError>());
    // PyTorch's have a C++ backtrace after their first line.
    let text = cause.value(py).to_string();
    let error =
        PyErr::from_type(class, format!("{context}: {}", text.lines().next().unwrap_or_default()));
    error.set_cause(py, cause.traceback(py).is_some().then_some(cause));
    error
}
