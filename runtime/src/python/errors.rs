//! Sikl's errors as Python's exceptions.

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
    let error = PyErr::from_type(class, format!("{context}: {}", cause.value(py)));
    error.set_cause(py, cause.traceback(py).is_some().then_some(cause));
    error
}
