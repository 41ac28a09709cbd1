//! A returned buffer, as an array that other libraries take by DLPack.

use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use dlpark::ffi::{DLDataType, DLDevice, DLDeviceType, DLManagedTensor, DLManagedTensorVersioned};
use dlpark::metadata::Dynamic;
use dlpark::python::{CudaStreamRequest, ExportRequest};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use parking_lot::Mutex;
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyTuple};

use super::errors::exception;
use super::libraries::Library;
use super::released::{self, Users};
use super::{dtype, queues};
use crate::cuda::{self, LEGACY_STREAM, Marker, PER_THREAD_STREAM, Relaxed};
use crate::memory::Region;
use crate::{Device, Result};

/// What an array shares with the libraries that have taken it.
pub(super) struct Memory {
    region: Region,
    pub(super) device: Device,
    address: u64,
    dtype: DLDataType,
    shape: Vec<usize>,
    /// That whose current stream its call ran on. A call with only such arrays runs there too.
    pub(super) library: Option<&'static Library>,
    order: Mutex<Order>,
}

#[derive(Default)]
struct Order {
    /// The end of the last call that used it, and the id of that call's stream.
    ready: Option<(Arc<Marker>, u64)>,
    users: Users,
}

impl Memory {
    /// # Safety
    /// The copy of `region` on `device` is at `address`, and has elements of that type and shape.
    pub(super) unsafe fn new(
        region: Region,
        device: Device,
        address: u64,
        dtype: DLDataType,
        shape: Vec<usize>,
        library: Option<&'static Library>,
    ) -> Memory {
        Memory { region, device, address, dtype, shape, library, order: Mutex::default() }
    }

    pub(super) fn region(&self) -> &Region {
        &self.region
    }

    /// Notes that a call on the stream with that `id` has used it, up to `end`.
    pub(super) fn note_call(&self, end: &Arc<Marker>, id: u64) {
        let mut order = self.order.lock();
        order.ready = Some((end.clone(), id));
        order.users.add(Some(id));
    }

    /// Notes that work on some stream may use it at any time.
    pub(super) fn note_unknown_user(&self) {
        self.order.lock().users.add(None);
    }

    fn order_before(&self, consumer: &cuda::Stream) -> Result<()> {
        let _context = consumer.gpu.bind_for_now()?;
        // A graph cannot wait for what is outside it, and its replays are the caller's to order.
        if consumer.is_captured() {
            self.note_unknown_user();
            let (ready, _relaxed) = (self.order.lock().ready.clone(), Relaxed::new());
            return ready.map_or(Ok(()), |(end, _)| end.synchronize());
        }
        let (id, mut order) = (consumer.id()?, self.order.lock());
        order.users.add(Some(id));
        let mut elsewhere = order.ready.iter().filter(|(_, last)| *last != id);
        elsewhere.try_for_each(|(end, _)| consumer.wait_for(end))
    }

    fn dlpack_device(&self) -> DLDevice {
        match self.device.gpu_index() {
            Some(index) => DLDevice { device_type: DLDeviceType::CUDA, device_id: index as i32 },
            None => DLDevice { device_type: DLDeviceType::CPU, device_id: 0 },
        }
    }

    fn export<M: ManagedTensorBase>(self: &Arc<Self>) -> PyResult<Managed<M>> {
        let tensor = Dynamic::compact(&self.shape[..]).initialize_as::<M>(self.clone());
        let mut tensor = tensor.map_err(|cause| PyBufferError::new_err(cause.to_string()))?;
        // DLPack asks for no address if there are no elements.
        let address = if self.shape.contains(&0) { 0 } else { self.address as usize };
        tensor.set_data(with_exposed_provenance_mut(address));
        tensor.set_device(self.dlpack_device()).set_dtype(self.dtype);
        // SAFETY: it describes the memory, which its context keeps.
        Ok(unsafe { tensor.finish() })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.device.gpu_index().is_some() {
            released::keep(self.region.clone(), self.device, self.order.get_mut().users);
        }
    }
}

/// A buffer that a function returned. Any library's `from_dlpack` takes it with no copy.
#[pyclass(frozen, module = "sikl")]
#[allow(unreachable_pub, reason = "a public impl names it")]
pub struct Array(pub(super) Arc<Memory>);

#[pymethods]
impl Array {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.0.shape)
    }

    #[getter]
    fn dtype(&self) -> String {
        dtype::name(self.0.dtype)
    }

    #[getter]
    fn device(&self) -> String {
        self.0.device.gpu_index().map_or("cpu".into(), |index| format!("cuda:{index}"))
    }

    fn __len__(&self) -> usize {
        self.0.shape[0]
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!(
            "Array(shape={}, dtype={}, device={})",
            self.shape(py)?,
            self.dtype(),
            self.device()
        ))
    }

    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        this: &Bound<'py, Self>,
        dtype: Option<Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if this.get().0.device.gpu_index().is_some() {
            return Err(PyTypeError::new_err(
                "the array is on a GPU: take it with `from_dlpack` of CuPy, PyTorch or JAX",
            ));
        }
        let numpy = this.py().import("numpy")?;
        let (array, options) =
            (numpy.call_method1("from_dlpack", (this,))?, copy.map(|copy| ("copy", copy)));
        numpy.call_method("asarray", (array, dtype), Some(&options.into_py_dict(this.py())?))
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        let DLDevice { device_type, device_id } = self.0.dlpack_device();
        (device_type.0, device_id)
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Py<PyAny>> {
        let (memory, request) =
            (&self.0, ExportRequest::parse(stream, max_version, dl_device, copy)?);
        let (device, flags) = (memory.dlpack_device(), DlpackFlags::empty());
        request.validate_zero_copy(device, flags)?;
        if let Some(gpu) = memory.device.open().map_err(exception)? {
            let handle = match request.cuda_stream()? {
                CudaStreamRequest::NoSync => None,
                CudaStreamRequest::Omitted | CudaStreamRequest::LegacyDefault => {
                    Some(LEGACY_STREAM)
                }
                CudaStreamRequest::PerThreadDefault => Some(PER_THREAD_STREAM),
                CudaStreamRequest::Pointer(handle) => Some(handle),
            };
            // SAFETY: by the protocol, it is a stream of the array's GPU.
            match handle.map(|handle| unsafe { queues::borrow_stream(gpu, handle) }) {
                Some(consumer) => {
                    py.detach(|| memory.order_before(&consumer)).map_err(exception)?
                }
                None => memory.note_unknown_user(),
            }
        }
        let (legacy, versioned) =
            (|| memory.export::<DLManagedTensor>(), || memory.export::<DLManagedTensorVersioned>());
        request.export_zero_copy(py, device, flags, legacy, versioned)
    }
}
