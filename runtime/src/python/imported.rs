//! One of another library's arrays, as DLPack describes it.

use std::alloc::Layout;

use dlpark::ffi::{DLDataType, DLDevice, DLDeviceType, DLPACK_MAJOR_VERSION};
use dlpark::python::ImportedDlpack;
use dlpark::{DlpackFlags, TensorRef};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;
use sikl_device::__private::MOST_DIMENSIONS;

use super::dtype;
use super::libraries::{Exchange, Library};
use super::signature::ArrayType;
use crate::buffer::{are_nested, span};
use crate::memory::{Axis, Footprint, Strides};

/// Asks `__dlpack__` to order nothing.
const NO_STREAM: isize = -1;

/// The number of a GPU, or none for the host.
pub(super) type Place = Option<i32>;

pub(super) struct Imported {
    pub(super) kind: ArrayType,
    pub(super) place: Place,
    /// That of the element with the lowest.
    pub(super) address: u64,
    /// Beyond the array's rank, an axis has one element.
    pub(super) shape: [usize; MOST_DIMENSIONS],
    /// In elements, with no sign. A dense array has none.
    pub(super) strides: [usize; MOST_DIMENSIONS],
    /// The axes whose strides are negative.
    pub(super) is_reversed: [bool; MOST_DIMENSIONS],
    /// Whether it is in row-major order, with no gaps.
    pub(super) is_dense: bool,
    /// The elements from the lowest to the highest.
    pub(super) span: usize,
    pub(super) is_read_only: bool,
    pub(super) library: &'static Library,
    /// On which its library now works, if that is known.
    pub(super) stream: Option<usize>,
    /// Keeps the memory, unless the array itself does.
    pub(super) capsule: Option<ImportedDlpack>,
}

fn place_of(DLDevice { device_type, device_id }: DLDevice) -> PyResult<Place> {
    match device_type {
        DLDeviceType::CPU | DLDeviceType::CUDAHOST => Ok(None),
        DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => Ok(Some(device_id)),
        DLDeviceType(number) => Err(PyValueError::new_err(format!(
            "it is neither on the host nor on an NVIDIA GPU, but on DLPack's device type {number}"
        ))),
    }
}

fn invalid(cause: impl ToString) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

/// The keywords for `__dlpack__`.
fn options(
    py: Python<'_>,
    stream: Option<isize>,
    is_versioned: bool,
) -> PyResult<Bound<'_, PyDict>> {
    let options = PyDict::new(py);
    stream.iter().try_for_each(|stream| options.set_item(intern!(py, "stream"), stream))?;
    if is_versioned {
        options.set_item(intern!(py, "max_version"), (DLPACK_MAJOR_VERSION, 0))?;
    }
    Ok(options)
}

/// Calls `__dlpack__`.
fn export(array: &Bound<'_, PyAny>, stream: Option<isize>) -> PyResult<ImportedDlpack> {
    // Making the keywords would take as long as the call.
    static USUAL: [PyOnceLock<Py<PyDict>>; 2] = [const { PyOnceLock::new() }; 2];
    let (py, method) = (array.py(), array.getattr(intern!(array.py(), "__dlpack__"))?);
    let versioned = match stream {
        None | Some(NO_STREAM) => {
            let make = || options(py, stream, true).map(Bound::unbind);
            USUAL[usize::from(stream.is_some())].get_or_try_init(py, make)?.bind(py).clone()
        }
        Some(_) => options(py, stream, true)?,
    };
    let capsule = match method.call((), Some(&versioned)) {
        // The protocol has a consumer try again so, for a library that is older than the keyword.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            method.call((), Some(&options(py, stream, false)?))
        }
        capsule => capsule,
    }?;
    dlpark::python::from_dlpack(capsule.as_borrowed(), None, None)
}

impl Imported {
    /// An array with no elements. It is filled in place, since it is large to move.
    #[inline]
    pub(super) fn blank(library: &'static Library) -> Imported {
        Imported {
            kind: ArrayType { dtype: DLDataType::U8, rank: 0 },
            place: None,
            address: 0,
            shape: [1; MOST_DIMENSIONS],
            strides: [0; MOST_DIMENSIONS],
            is_reversed: [false; MOST_DIMENSIONS],
            is_dense: true,
            span: 0,
            is_read_only: library.is_immutable,
            library,
            stream: None,
            capsule: None,
        }
    }

    /// Becomes `array` and returns true, if its library tells its current stream. Nothing is ordered.
    /// The `previous` argument may spare it the question.
    pub(super) fn import_with_stream(
        &mut self,
        array: &Bound<'_, PyAny>,
        previous: Option<&Imported>,
    ) -> PyResult<bool> {
        let (py, library) = (array.py(), self.library);
        let stream = match (&library.exchange, &library.current_stream) {
            // A view is faster. It has no flags, but PyTorch would set none.
            (Some(Exchange(api)), _) if library.autograd.is_some() => {
                api.with_tensor_view_no_sync(array.as_borrowed(), |tensor, stream| {
                    // SAFETY: the library has just filled it in.
                    let tensor = unsafe { TensorRef::from_raw(tensor) }.map_err(invalid)?;
                    self.describe(&tensor).map(|()| stream.expose_provenance())
                })??
            }
            (Some(Exchange(api)), _) => {
                let (tensor, stream) =
                    api.import_managed_no_sync(array.as_borrowed())?.into_parts();
                self.keep(ImportedDlpack::Versioned(tensor))?;
                stream.expose_provenance()
            }
            (None, Some(current_stream)) => {
                self.keep(match library.autograd {
                    None => export(array, Some(NO_STREAM)),
                    Some(_) => {
                        let is_on_gpu = array.getattr(intern!(py, "is_cuda"))?.is_truthy()?;
                        export(
                            &array.call_method0(intern!(py, "detach"))?,
                            is_on_gpu.then_some(NO_STREAM),
                        )
                    }
                }?)?;
                let alike = previous
                    .filter(|it| std::ptr::eq(it.library, library) && it.place == self.place);
                match (alike.and_then(|it| it.stream), self.place) {
                    (None, Some(gpu)) => current_stream.on(py, gpu)?,
                    (known, _) => known.unwrap_or(0),
                }
            }
            (None, None) => return Ok(false),
        };
        library.autograd.iter().try_for_each(|autograd| autograd.check(array, self))?;
        self.stream = self.place.map(|_| stream);
        Ok(true)
    }

    /// Becomes any array. If that is on a GPU, its library has `stream` wait for it.
    pub(super) fn import_for_stream(
        &mut self,
        array: &Bound<'_, PyAny>,
        stream: usize,
    ) -> PyResult<()> {
        let Some(ask_device) = array.getattr_opt(intern!(array.py(), "__dlpack_device__"))? else {
            let class = array.get_type().fully_qualified_name()?;
            return Err(PyTypeError::new_err(format!(
                "`{class}` is not an array that speaks DLPack"
            )));
        };
        let (device_type, device_id) = ask_device.call0()?.extract()?;
        let place = place_of(DLDevice { device_type: DLDeviceType(device_type), device_id })?;
        self.keep(export(array, place.map(|_| stream.cast_signed()))?)
    }

    fn keep(&mut self, capsule: ImportedDlpack) -> PyResult<()> {
        self.describe(&capsule.validate().map_err(invalid)?)?;
        // Writing a copy would change nothing that the caller sees.
        self.is_read_only |=
            capsule.flags().intersects(DlpackFlags::READ_ONLY | DlpackFlags::IS_COPIED);
        self.capsule = Some(capsule);
        Ok(())
    }

    #[inline]
    fn describe(&mut self, tensor: &TensorRef<'_>) -> PyResult<()> {
        let first = tensor.data_ptr().expose_provenance() as u64;
        self.kind = ArrayType { dtype: tensor.dtype(), rank: tensor.ndim() };
        self.place = place_of(tensor.device())?;
        (self.address, self.span) =
            (first.wrapping_add(tensor.byte_offset()), tensor.num_elements());
        // No function takes a higher rank, so any further axes do not matter.
        self.shape.iter_mut().zip(tensor.shape()).for_each(|(own, &len)| *own = len as usize);
        match self.span {
            0 => Ok(()),
            _ if first == 0 => Err(invalid("it has no memory")),
            _ if tensor.is_compact().map_err(invalid)? => Ok(()),
            _ => self.take_strides(tensor.strides().unwrap_or_default()),
        }
    }

    fn take_strides(&mut self, signed: &[i64]) -> PyResult<()> {
        let (size, mut below) = (self.kind.dtype.element_size(), 0usize);
        for (d, (&len, stride)) in
            self.shape.iter().zip(signed).enumerate().filter(|(_, it)| *it.0 > 1)
        {
            // CuPy divides a negative stride in bytes as an unsigned number, which this undoes.
            let bytes = stride.wrapping_mul(size as i64);
            (self.strides[d], self.is_reversed[d]) =
                (bytes.unsigned_abs() as usize / size, bytes < 0);
            below =
                below.wrapping_add((len - 1).wrapping_mul(bytes.min(0).unsigned_abs() as usize));
        }
        let span =
            span(self.shape, self.strides).filter(|&span| span <= isize::MAX as usize / size);
        self.span = span.ok_or_else(|| invalid("its strides reach beyond all memory"))?;
        (self.address, self.is_dense) = (self.address.wrapping_sub(below as u64), false);
        Ok(())
    }

    pub(super) fn is_aligned(&self) -> bool {
        self.span == 0 || self.address.trailing_zeros() >= dtype::align(self.kind.dtype).ilog2()
    }

    /// Whether each index has an element of its own.
    pub(super) fn has_distinct_elements(&self) -> bool {
        self.is_dense || are_nested(self.shape, self.strides)
    }

    /// Whether the two, which are on one device, may share an element.
    #[inline]
    pub(super) fn may_overlap(&self, other: &Imported) -> bool {
        let end = |it: &Imported| it.address + (it.span * it.kind.dtype.element_size()) as u64;
        self.address.max(other.address) < end(self).min(end(other))
            && Footprint::from(&self.footprint()).may_overlap(Footprint::from(&other.footprint()))
    }

    /// Its elements from the lowest on, in a storage that starts at address zero.
    pub(super) fn footprint(&self) -> Strides {
        let size = self.kind.dtype.element_size();
        let (run, shape) =
            if self.is_dense { (self.span * size, &[][..]) } else { (size, &self.shape[..]) };
        let axes = shape.iter().zip(self.strides).map(|(&len, it)| Axis { len, stride: it * size });
        let element = Layout::array::<u8>(run).expect("the array is in memory");
        Strides { first_byte: self.address as usize, element, axes: axes.collect() }
    }
}
