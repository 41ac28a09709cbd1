//! The types that a function may return.

#![allow(missing_docs, reason = "only generated code uses these")]

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::array::Array;
use super::dtype::Dtype;
use super::frame::Frame;
use super::parameters::Plain;
use crate::{Buffer, Error, Event};

/// Why a call failed.
#[allow(unreachable_pub, reason = "a public trait's method returns it")]
pub enum Failure {
    Sikl(Error),
    Python(PyErr),
}

impl Failure {
    /// The outcome of a function whose commands had `errors`.
    #[inline]
    pub(super) fn after(
        outcome: Result<(), Failure>,
        errors: crate::Result<()>,
    ) -> Result<(), Failure> {
        match outcome {
            Ok(()) => Ok(errors?),
            Err(Failure::Sikl(first)) => Ok(Error::after(Err(first), errors)?),
            // A kernel's panic came first, and may be why the function failed.
            Err(other) => Err(errors.err().map_or(other, Failure::Sikl)),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Sikl(error)
    }
}

#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be returned to Python",
    note = "a function returns `()`, an `Event`, a `Buffer`, or what it could take that is no buffer",
    note = "it may also return a tuple, an `Option` or a `Result` of those"
)]
pub trait Outcome: Sized {
    /// What waits for the interpreter.
    type Ready: Send;

    fn annotation() -> String;
    fn ready(self, frame: &mut Frame<'_>) -> Result<Self::Ready, Failure>;
    fn into_python(ready: Self::Ready, py: Python<'_>) -> PyResult<Bound<'_, PyAny>>;
}

macro_rules! nothing {
    ($($type:ty),*) => {$(
        impl Outcome for $type {
            type Ready = ();

            fn annotation() -> String {
                "None".into()
            }

            #[inline]
            fn ready(self, _: &mut Frame<'_>) -> Result<(), Failure> {
                Ok(())
            }

            #[inline]
            fn into_python((): (), py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
                Ok(py.None().into_bound(py))
            }
        }
    )*};
}

// The caller's stream has the command, so its event would tell nothing.
nothing!((), Event);

#[diagnostic::do_not_recommend]
impl<P: Plain> Outcome for P {
    type Ready = P;

    fn annotation() -> String {
        <P as Plain>::annotation("list")
    }

    fn ready(self, _: &mut Frame<'_>) -> Result<P, Failure> {
        Ok(self)
    }

    fn into_python(ready: P, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        Plain::into_python(ready, py)
    }
}

impl<T: Dtype, const D: usize> Outcome for Buffer<T, D> {
    type Ready = Array;

    fn annotation() -> String {
        "Array".into()
    }

    fn ready(self, frame: &mut Frame<'_>) -> Result<Array, Failure> {
        Ok(Array(frame.give(self)?))
    }

    fn into_python(ready: Array, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        Ok(Bound::new(py, ready)?.into_any())
    }
}

impl<O: Outcome> Outcome for Option<O> {
    type Ready = Option<O::Ready>;

    fn annotation() -> String {
        O::annotation() + " | None"
    }

    fn ready(self, frame: &mut Frame<'_>) -> Result<Self::Ready, Failure> {
        self.map(|outcome| outcome.ready(frame)).transpose()
    }

    fn into_python(ready: Self::Ready, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        ready.map_or_else(|| <()>::into_python((), py), |ready| O::into_python(ready, py))
    }
}

/// An error that is not Sikl's or Python's own becomes a `RuntimeError`.
impl<O: Outcome, E: Into<Box<dyn std::error::Error>>> Outcome for Result<O, E> {
    type Ready = O::Ready;

    fn annotation() -> String {
        O::annotation()
    }

    #[inline]
    fn ready(self, frame: &mut Frame<'_>) -> Result<O::Ready, Failure> {
        self.map_err(|error| failure(error.into()))?.ready(frame)
    }

    #[inline]
    fn into_python(ready: O::Ready, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        O::into_python(ready, py)
    }
}

#[cold]
fn failure(error: Box<dyn std::error::Error>) -> Failure {
    let error = match error.downcast::<PyErr>() {
        Ok(exception) => return Failure::Python(*exception),
        Err(other) => other,
    };
    let causes = || std::iter::successors(Some(&*error), |error| error.source());
    let text = causes().map(ToString::to_string).collect::<Vec<_>>().join(": ");
    match causes().find_map(|cause| cause.downcast_ref::<Error>()) {
        Some(own) => Failure::Sikl(Error::new(own.kind(), text)),
        None => Failure::Python(PyRuntimeError::new_err(text)),
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),*))*) => {$(
        impl<$($type: Outcome),*> Outcome for ($($type,)*) {
            type Ready = ($($type::Ready,)*);

            fn annotation() -> String {
                format!("tuple[{}]", [$($type::annotation()),*].join(", "))
            }

            fn ready(self, frame: &mut Frame<'_>) -> Result<Self::Ready, Failure> {
                Ok(($(self.$index.ready(frame)?,)*))
            }

            fn into_python(ready: Self::Ready, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
                Ok(PyTuple::new(py, [$($type::into_python(ready.$index, py)?),*])?.into_any())
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));
