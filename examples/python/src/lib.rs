//! The compiled part of the Python package `sikl_kernels`.

mod poisson;
mod real;
mod rms_norm;

use half::{bf16, f16};
use pyo3::prelude::*;
use sikl::prelude::*;

use real::Real;

/// Adds `a * x` to `y`.
#[sikl::python::function(T = [f16, bf16, f32, f64])]
fn axpy<T: Real>(q: &Queue, a: T::Wide, x: &Buffer<T>, y: &mut Buffer<T>) -> sikl::Result<Event> {
    check_shape("x", x.shape(), y.shape())?;
    q.parallel_for(y.len(), |i| y[i] = T::narrow(a * x[i].widen() + y[i].widen()))
}

fn check_shape<const D: usize>(
    name: &str,
    shape: [usize; D],
    wanted: [usize; D],
) -> sikl::Result<()> {
    if shape == wanted {
        return Ok(());
    }
    Err(sikl::Error::invalid_input(format!(
        "'{name}' has the shape {shape:?}, but it must have {wanted:?}"
    )))
}

#[pymodule]
fn _kernels(module: &Bound<'_, PyModule>) -> PyResult<()> {
    sikl::python::add_functions(module)
}
