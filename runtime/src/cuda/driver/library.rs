//! Loads and starts the driver, once, passing over the toolkit's stubs.

use std::ffi::{CStr, c_uint, c_void};
use std::path::PathBuf;
use std::sync::LazyLock;

use libloading::Library;

use super::call::{call, check, log};
use super::functions::{self, MISSING};
use super::places;
use super::types::{
    CUDA_ERROR_NO_DEVICE, CUDA_ERROR_STUB_LIBRARY, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, CUresult,
};
use crate::{Error, trace};

/// What the search for the driver came to.
#[derive(Debug)]
pub enum Found {
    /// No library loads, for the reason that the system's loader gave.
    Nothing(String),
    /// Only a toolkit's stub, at this path.
    Stub(PathBuf),
    /// A driver, which all calls now go to.
    Driver {
        /// What came of starting it.
        start: Start,
        /// A stub that stands before it, and that other libraries may take for the driver.
        behind: Option<PathBuf>,
    },
}

/// What came of starting a driver.
#[derive(Debug)]
pub enum Start {
    /// It is ready for calls.
    Ready,
    /// It sees no GPU.
    NoGpu,
    /// Its library and its kernel module are of different releases.
    Mismatched(Error),
    /// Anything else.
    Failed(Error),
}

/// Loads and starts the driver, on the first call.
pub fn find() -> &'static Found {
    static FOUND: LazyLock<Found> = LazyLock::new(search);
    &FOUND
}

/// The major and the minor version of the newest CUDA that the driver serves, if it says.
pub fn version() -> Option<(i32, i32)> {
    find();
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { call!(cuDriverGetVersion(&raw mut version)) }.ok()?;
    Some((version / 1000, version % 1000 / 10))
}

type Init = unsafe extern "C" fn(flags: c_uint) -> CUresult;

fn search() -> Found {
    let (mut stub, mut cause) = (None, None);
    for path in places::candidates() {
        // SAFETY: the initialisers of the driver and of its stub need nothing of us.
        let library = match unsafe { Library::new(&path) } {
            Ok(library) => library,
            Err(failure) => {
                let reason = std::error::Error::source(&failure).unwrap_or(&failure);
                cause.get_or_insert_with(|| reason.to_string());
                continue;
            }
        };
        // SAFETY: the signature is that of `cuda.h`, and `init` is used only while `library` lives.
        let init = unsafe { library.get::<Init>("cuInit") }.ok().map(|symbol| *symbol);
        // SAFETY: as above, and the call takes no pointer.
        let code = init.map_or(MISSING, |init| unsafe { init(0) });
        if code == CUDA_ERROR_STUB_LIBRARY {
            log_start(code);
            stub.get_or_insert_with(|| init.and_then(file_of).unwrap_or(path));
            // This unloads it, so that NCCL and its like get the driver when they ask by name.
            continue;
        }
        // SAFETY: the library has the driver's name, and is not its stub.
        unsafe { functions::bind(Box::leak(Box::new(library))) };
        log_start(code);
        // A driver that fails ends the search, since another would hide what is wrong.
        return Found::Driver { start: Start::from_code(code), behind: stub };
    }
    stub.map_or_else(|| Found::Nothing(cause.unwrap_or_default()), Found::Stub)
}

fn log_start(code: CUresult) {
    if trace::log::is_on() {
        log("cuInit", &[&0], code);
    }
}

impl Start {
    fn from_code(code: CUresult) -> Start {
        let Err(error) = check("cuInit", code) else { return Start::Ready };
        match code {
            CUDA_ERROR_NO_DEVICE => Start::NoGpu,
            CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => Start::Mismatched(error.into()),
            _ => Start::Failed(error.into()),
        }
    }
}

/// The path of the loaded library that `function` is in.
fn file_of(function: Init) -> Option<PathBuf> {
    // SAFETY: `Dl_info` is four pointers, which may be null. `dladdr` only compares the address,
    // and the name that it gives is a C string for as long as the library is loaded.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_known = libc::dladdr(function as *const c_void, &raw mut info) != 0;
        (is_known && !info.dli_fname.is_null())
            .then(|| CStr::from_ptr(info.dli_fname).to_string_lossy().into_owned().into())
    }
}
