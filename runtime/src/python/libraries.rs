//! What DLPack leaves to each library: its current stream, and whether its arrays may be written.

use dlpark::ffi::DLDataTypeCode;
use dlpark::python::consumer::exchange::ExchangeApi;
use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyType};

use super::imported::Imported;

const LOWEST_USUAL_ADDRESS: u64 = 1 << 40;

/// By the address of a class, which the library keeps alive.
static KNOWN: Mutex<Vec<(usize, &'static Library)>> = Mutex::new(Vec::new());

/// What is known of the arrays of one class.
pub(super) struct Library {
    _class: Py<PyType>,
    pub(super) exchange: Option<Exchange>,
    pub(super) current_stream: Option<CurrentStream>,
    pub(super) is_immutable: bool,
    pub(super) autograd: Option<Autograd>,
}

/// DLPack's C functions, which are faster than `__dlpack__` and also tell the current stream.
pub(super) struct Exchange(pub(super) ExchangeApi);

// SAFETY: DLPack has the table live unchanged for as long as the process.
unsafe impl Send for Exchange {}
// SAFETY: as for `Send`.
unsafe impl Sync for Exchange {}

/// A function from a GPU's number to a stream, and the attribute that has the stream's handle.
pub(super) struct CurrentStream(Py<PyAny>, Py<PyString>);

/// PyTorch's functions for keeping gradients right.
pub(super) struct Autograd {
    is_grad_enabled: Py<PyAny>,
    increment_version: Py<PyAny>,
}

impl Library {
    #[inline]
    pub(super) fn of(array: &Bound<'_, PyAny>) -> PyResult<&'static Library> {
        let class = array.get_type_ptr().addr();
        let known = KNOWN.lock().iter().find(|(it, _)| *it == class).map(|&(_, library)| library);
        known.map_or_else(|| Library::learn(array), Ok)
    }

    #[cold]
    fn learn(array: &Bound<'_, PyAny>) -> PyResult<&'static Library> {
        let (py, class) = (array.py(), array.get_type());
        let modules =
            class.mro().iter().map(|base| Ok(base.cast_into::<PyType>()?.module()?.to_string()));
        let modules = modules.collect::<PyResult<Vec<_>>>()?;
        let is_from = |package| modules.iter().any(|it| it.split('.').next() == Some(package));
        let item = |module, name| PyResult::Ok(py.import(module)?.getattr(name)?.unbind());

        let stream_source = [
            ("cupy", "cupy.cuda", "get_current_stream", "ptr"),
            ("torch", "torch.cuda", "current_stream", "cuda_stream"),
        ];
        let current_stream = stream_source.into_iter().find(|it| is_from(it.0));
        let current_stream = current_stream.map(|(_, module, function, handle)| {
            PyResult::Ok(CurrentStream(
                item(module, function)?,
                PyString::intern(py, handle).unbind(),
            ))
        });
        let autograd = is_from("torch").then(|| {
            PyResult::Ok(Autograd {
                is_grad_enabled: item("torch", "is_grad_enabled")?,
                increment_version: item("torch.autograd.graph", "increment_version")?,
            })
        });
        let library = Box::leak(Box::new(Library {
            exchange: ExchangeApi::from_object(array.as_borrowed())?.map(Exchange),
            current_stream: current_stream.transpose()?,
            // Their capsules are of the old kind, which cannot say so.
            is_immutable: is_from("jax") || is_from("tensorflow"),
            autograd: autograd.transpose()?,
            _class: class.clone().unbind(),
        }));
        KNOWN.lock().push((class.as_type_ptr().addr(), library));
        Ok(library)
    }
}

impl CurrentStream {
    pub(super) fn on(&self, py: Python<'_>, gpu: i32) -> PyResult<usize> {
        self.0.bind(py).call1((gpu,))?.getattr(&self.1)?.extract()
    }
}

impl Autograd {
    /// Refuses a tensor whose memory does not hold its values, or whose gradient would be lost.
    pub(super) fn check(&self, tensor: &Bound<'_, PyAny>, found: &Imported) -> PyResult<()> {
        let py = tensor.py();
        if tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()?
            && self.is_grad_enabled.bind(py).call0()?.is_truthy()?
        {
            return Err(PyValueError::new_err(
                "it requires a gradient, which this call would lose: pass `.detach()`, or call it \
                 in an operator that has a backward",
            ));
        }
        // A view of a tensor with no storage has its offset for an address. Asking takes long.
        if found.span > 0 && found.address < LOWEST_USUAL_ADDRESS {
            let offset: u64 = tensor.call_method0(intern!(py, "storage_offset"))?.extract()?;
            if found.address == offset * found.kind.dtype.element_size() as u64 {
                return Err(PyValueError::new_err("it has no memory"));
            }
        }
        // Both flags come from a conjugate, of which a real view has gaps.
        let is_complex = found.kind.dtype.code == DLDataTypeCode::COMPLEX;
        if !is_complex && (found.is_dense && found.span > 1 || found.strides.contains(&1)) {
            return Ok(());
        }
        for is_lazy in [intern!(py, "is_neg"), intern!(py, "is_conj")] {
            if tensor.call_method0(is_lazy)?.is_truthy()? {
                return Err(PyValueError::new_err(
                    "PyTorch has not negated or conjugated its memory yet: pass `.resolve_conj().resolve_neg()`",
                ));
            }
        }
        Ok(())
    }

    /// Lets a backward pass notice that a tensor which it saved has changed.
    pub(super) fn note_write(&self, tensor: &Bound<'_, PyAny>) -> PyResult<()> {
        self.increment_version.bind(tensor.py()).call1((tensor,)).map(drop)
    }
}
