//! Has the driver compile and load one module of a kernel.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::driver::types::*;
use super::driver::{self, DriverError, Handle, call};
use super::{Gpu, attributes};
use crate::error::error;
use crate::lowering::Image;
use crate::{Error, Result};

/// Beyond 48 KiB, which includes a kernel's few static bytes, a function must opt in.
const PLAIN_LOCAL_BYTES: usize = 47 * 1024;

pub(super) struct Function {
    pub(super) handle: Handle<CUfunc_st>,
    /// The largest group that its registers allow.
    pub(super) max_threads: usize,
    has_all_local_memory: AtomicBool,
}

/// What a thread of a function takes of a multiprocessor.
pub(super) struct Usage {
    pub(super) registers: usize,
    pub(super) stack_bytes: usize,
    /// The share of the multiprocessor's threads that can run at once.
    pub(super) occupancy: f64,
}

impl Gpu {
    /// Loads `machine_code` if there is some that the driver takes, and otherwise compiles `ptx`.
    pub(super) fn load(&self, image: &Image, ptx: &CStr, machine_code: Option<&[u8]>) -> Result<Function> {
        self.bind()?;
        let name = image.name.to_string_lossy();
        let assembled = machine_code.and_then(|code| {
            let warn = |error: &_| tracing::warn!("compiling {name}, since its machine code does not load: {error}");
            load_machine_code(code).inspect_err(warn).ok()
        });
        let module = assembled.map_or_else(|| self.compile(ptx), Ok);
        let module = module.map_err(|error| error.context(format_args!("cannot load kernel {name}")))?;
        self.reserve_stack(image.stack_bytes)?;
        let mut function = Function { handle: Handle::null(), max_threads: 0, has_all_local_memory: false.into() };
        // SAFETY: the module is live, the name is a C string, and the output is live.
        unsafe { call!(cuModuleGetFunction(&raw mut function.handle.0, module, image.name.as_ptr())) }?;
        function.max_threads = function.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        Ok(function)
    }

    /// Raises the stack of every thread, which the driver keeps for all that can run at once.
    fn reserve_stack(&self, bytes: usize) -> Result<()> {
        static RAISING: Mutex<()> = Mutex::new(());
        let (_only_one, mut reserved) = (RAISING.lock(), 0);
        // SAFETY: the pointer is to a live integer.
        unsafe {
            call!(cuCtxGetLimit(&raw mut reserved, CU_LIMIT_STACK_SIZE))?;
            if bytes > reserved {
                call!(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes))?;
            }
        }
        Ok(())
    }

    fn compile(&self, ptx: &CStr) -> Result<CUmodule> {
        let mut log = [0u8; 4096];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len() - 1)];
        let (mut module, text) = (std::ptr::null_mut(), ptx.as_ptr().cast::<c_void>());
        // SAFETY: the PTX is a C string, and each option has its value.
        let loaded = unsafe {
            call!(cuModuleLoadDataEx(
                &raw mut module,
                text,
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ))
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        loaded.map(|()| module).map_err(|error| self.explain(error, &ptx.to_string_lossy(), &log))
    }

    /// Only a refusal of the PTX itself is `NoKernel`, on which an older target is tried.
    fn explain(&self, error: DriverError, ptx: &str, log: &str) -> Error {
        let directive = |name| {
            ptx.lines().find_map(|line| line.trim().strip_prefix(name)).map_or("unknown", str::trim)
        };
        let (version, target) = (directive(".version"), directive(".target"));
        let (major, minor) = driver::version().unwrap_or_default();
        let driver = format!("CUDA {major}.{minor}");
        match error.code {
            CUDA_ERROR_UNSUPPORTED_PTX_VERSION => error!(
                NoKernel,
                "its PTX is version {version}, which is too new for this driver ({driver}): \
                 update the driver, or build for an older GPU"
            ),
            CUDA_ERROR_INVALID_PTX | CUDA_ERROR_NO_BINARY_FOR_GPU => error!(
                NoKernel,
                "{} with {driver} refuses PTX {version} for {target}: {error}\n{log}",
                self.device.name()
            ),
            _ => error.into(),
        }
    }
}

fn load_machine_code(code: &[u8]) -> Result<CUmodule> {
    // The driver reads the file's tables in place.
    let mut words = vec![0u64; code.len().div_ceil(8)];
    bytemuck::cast_slice_mut(&mut words)[..code.len()].copy_from_slice(code);
    let (mut module, image) = (std::ptr::null_mut(), words.as_ptr().cast::<c_void>());
    let (options, values) = (std::ptr::null_mut(), std::ptr::null_mut::<*mut c_void>());
    // SAFETY: the image is a whole file from NVIDIA's assembler, of which the driver keeps a copy.
    unsafe { call!(cuModuleLoadDataEx(&raw mut module, image, 0, options, values)) }?;
    Ok(module)
}

impl Function {
    fn attribute(&self, attribute: CUfunction_attribute) -> Result<usize> {
        let mut value = 0;
        // SAFETY: the function and the output are live.
        unsafe { call!(cuFuncGetAttribute(&raw mut value, attribute, self.handle.0)) }?;
        Ok(value as usize)
    }

    /// For groups of `threads` that have `local_bytes` each.
    pub(super) fn usage(&self, gpu: &Gpu, threads: usize, local_bytes: usize) -> Result<Usage> {
        gpu.bind()?;
        let (mut groups, size) = (0, threads as i32);
        // SAFETY: the function and the output are live.
        unsafe {
            call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(&raw mut groups, self.handle.0, size, local_bytes))
        }?;
        let most = attributes::get(gpu.handle, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
        Ok(Usage {
            registers: self.attribute(CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            stack_bytes: self.attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            occupancy: f64::from(groups * size) / most as f64,
        })
    }

    /// Lets the function have `bytes` of local memory, which is within the device's limit.
    #[inline]
    pub(super) fn allow_local_bytes(&self, gpu: &Gpu, bytes: usize) -> Result<()> {
        if bytes > PLAIN_LOCAL_BYTES && !self.has_all_local_memory.load(Ordering::Acquire) {
            gpu.bind()?;
            let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            let most = gpu.device.max_local_bytes() as i32;
            // SAFETY: the function is live.
            unsafe { call!(cuFuncSetAttribute(self.handle.0, attribute, most)) }?;
            self.has_all_local_memory.store(true, Ordering::Release);
        }
        Ok(())
    }
}
