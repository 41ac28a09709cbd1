//! Rust functions that Python calls with the arrays of NumPy, CuPy, PyTorch and JAX. It needs the
//! feature `python`.
//!
//! Mark each with [`#[function]`](function), and give the module to [`add_functions`]:
//!
//! ```no_run
//! use pyo3::prelude::*;
//! use sikl::prelude::*;
//!
//! /// Adds `a * x` to `y`.
//! #[sikl::python::function]
//! fn axpy(q: &Queue, a: f32, x: &Buffer<f32>, y: &mut Buffer<f32>) -> sikl::Result<Event> {
//!     q.parallel_for(y.len(), |i| y[i] += a * x[i])
//! }
//!
//! #[pymodule]
//! fn kernels(module: &Bound<'_, PyModule>) -> PyResult<()> {
//!     sikl::python::add_functions(module)
//! }
//! # fn main() {}
//! ```
//!
//! The manual's page on Python has the rest, from an empty folder on.

mod arguments;
mod array;
mod call;
mod dtype;
mod errors;
mod frame;
mod imported;
mod libraries;
mod parameters;
mod queues;
mod released;
mod results;
mod run;
mod signature;
mod stubs;

use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;
pub use sikl_macros::python_function as function;

pub(crate) use errors::offer_to_call;
use signature::Function;

/// What `#[function]` expands to. It changes without notice.
#[doc(hidden)]
pub mod __private {
    pub use {inventory, pyo3};

    pub use super::call::Call;
    pub use super::parameters::Parameter;
    pub use super::results::Outcome;
    pub use super::signature::{Function, Overload, Registered};
}

/// Waits for all work on the GPUs that these functions have used, and raises KernelError if one of
/// their kernels has panicked.
#[pyfunction]
fn synchronize(py: Python<'_>) -> PyResult<()> {
    let result = py.detach(queues::synchronize);
    released::drop_finished_arrays(py);
    result.map_err(errors::exception)
}

/// The text of a .pyi file for the functions of this module.
#[pyfunction]
fn type_stubs() -> String {
    stubs::of(&functions())
}

fn functions() -> Vec<&'static Function> {
    let mut all: Vec<_> = inventory::iter::<signature::Registered>().map(|it| it.0).collect();
    all.sort_by_key(|function| function.name);
    all
}

/// Adds every [`#[function]`](function) of the library to `module`, and `synchronize`, `type_stubs`,
/// `Array` and `KernelError`.
pub fn add_functions(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    let synchronize = wrap_pyfunction!(synchronize, module)?;
    // So that a panic in the last call is printed.
    py.import("atexit")?.call_method1("register", (&synchronize,))?;
    module.add_function(synchronize)?;
    module.add_function(wrap_pyfunction!(type_stubs, module)?)?;
    module.add_class::<array::Array>()?;
    let kernel_error = py.get_type::<errors::KernelError>();
    // Pickling finds a class by this, and a worker process sends its exceptions that way.
    kernel_error.setattr("__module__", module.name()?)?;
    module.add("KernelError", kernel_error)?;
    for Function { name, wrap, .. } in functions() {
        if module.hasattr(name)? {
            return Err(PyImportError::new_err(format!(
                "the module has two things called `{name}`: give one function a `name = \"..\"`"
            )));
        }
        module.add_function(wrap(module)?)?;
    }
    Ok(())
}
