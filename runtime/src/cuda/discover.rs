//! Lists the GPUs without making a context on any.

use std::ffi::CStr;
use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;

use sikl_device::__private::LOCAL_ALIGN;

use super::driver::types::*;
use super::driver::{self, Found, Start, call};
use super::{Gpu, attributes};
use crate::device::Description;
use crate::{Aspect, Device, Result};

/// A GPU that may not be open yet.
pub(crate) struct Card {
    pub(crate) index: usize,
    /// Such as 90 for `sm_90`.
    pub(crate) architecture: u32,
    handle: CUdevice,
    gpu: OnceLock<Result<Gpu>>,
}

impl Card {
    pub(crate) fn open(&self, device: Device) -> Result<&Gpu> {
        let opened = self.gpu.get_or_init(|| Gpu::open(device, self.handle, self.architecture));
        opened.as_ref().map_err(|error| error.context(format_args!("cannot open {device:?}")))
    }
}

/// The machine's GPUs. No driver means no GPU, but a driver that fails is an error.
pub(crate) fn discover() -> Result<Vec<Description>> {
    match driver::find() {
        Found::Driver { start: Start::Ready, .. } => {}
        Found::Driver { start: Start::NoGpu, .. } => return Ok(Vec::new()),
        Found::Driver { start: Start::Mismatched(error) | Start::Failed(error), .. } => {
            let advice = "the NVIDIA driver does not start (SIKL_DEVICE=cpu runs without it)";
            return Err(error.context(advice));
        }
        Found::Stub(file) => {
            warn_of_unused_gpu(format_args!("{} is the toolkit's stub", file.display()));
            return Ok(Vec::new());
        }
        Found::Nothing(cause) => {
            warn_of_unused_gpu(cause);
            return Ok(Vec::new());
        }
    }
    let mut count = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { call!(cuDeviceGetCount(&raw mut count)) }?;
    (0..count).map(describe).collect()
}

/// A job that was given a GPU must not run on the CPU in silence, so this needs no subscriber.
fn warn_of_unused_gpu(cause: impl Display) {
    if Path::new("/dev/nvidiactl").exists() {
        // `eprintln!` would panic if nothing reads it.
        let _ = writeln!(
            std::io::stderr(),
            "sikl: this machine has an NVIDIA device, but no GPU is used because its driver was \
             not found: {cause}. Put the folder of the driver's libcuda.so.1 in LD_LIBRARY_PATH, \
             or set SIKL_DEVICE=cpu"
        );
    }
}

/// The architecture of the GPU that CUDA numbers `index`, such as 90 for `sm_90`, even if it cannot
/// be opened.
pub fn architecture(index: usize) -> Result<u32> {
    driver::find();
    attributes::architecture(handle(index as i32)?)
}

fn handle(index: i32) -> Result<CUdevice> {
    let mut handle = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { call!(cuDeviceGet(&raw mut handle, index)) }?;
    Ok(handle)
}

const ASPECTS: [(Aspect, CUdevice_attribute); 5] = [
    (Aspect::UsmHostAllocations, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING),
    (Aspect::UsmAtomicHostAllocations, CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED),
    (Aspect::UsmSharedAllocations, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY),
    (Aspect::UsmAtomicSharedAllocations, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS),
    (Aspect::UsmSystemAllocations, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS),
];

fn describe(index: i32) -> Result<Description> {
    let (handle, mut memory_bytes, mut name) = (handle(index)?, 0, [0u8; 256]);
    // SAFETY: each pointer is to a live value, and the name's length is passed with it.
    unsafe {
        call!(cuDeviceTotalMem_v2(&raw mut memory_bytes, handle))?;
        call!(cuDeviceGetName(name.as_mut_ptr().cast::<std::ffi::c_char>(), 255, handle))?;
    }
    let attribute = |attribute| attributes::get(handle, attribute);

    let mut aspects = vec![Aspect::UsmDeviceAllocations];
    for (aspect, source) in ASPECTS {
        if attribute(source)? != 0 {
            aspects.push(aspect);
        }
    }
    let shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    Ok(Description {
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
        compute_units: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        memory_bytes,
        max_group_size: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        // A kernel's few static bytes come first, and are padded to this alignment.
        max_local_bytes: shared_bytes.saturating_sub(LOCAL_ALIGN),
        aspects,
        card: Some(Card {
            index: index as usize,
            architecture: attributes::architecture(handle)?,
            handle,
            gpu: OnceLock::new(),
        }),
    })
}
