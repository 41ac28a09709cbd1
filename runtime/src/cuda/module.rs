//! Has the driver compile and load one module of a kernel.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::driver::types::*;
use super::driver::{self, DriverError, Handle, call};
use super::{Gpu, attributes, overlap};
use crate::error::error;
use crate::lowering::Image;
use crate::{Error, Result};

/// Beyond 48 KiB, which includes a kernel's few static bytes, a function must opt in.
const PLAIN_LOCAL_BYTES: usize = 47 * 1024;

pub(super) struct Function {
    pub(super) handle: Handle<CUfunc_st>,
    /// The largest group that its registers allow.
    pub(super) max_threads: usize,
    /// Whether it waits for the kernel before it by itself.
    pub(super) may_overlap: bool,
    has_all_local_memory: AtomicBool,
}

/// What a thread of a function takes of a multiprocessor.
pub(super) struct Usage {
    pub(super) registers: usize,
    pub(super) stack_bytes: usize,
    /// How many groups can run at once.
    pub(super) groups: u32,
    /// The share of the multiprocessor's threads that can run at once.
    pub(super) occupancy: f64,
}

impl Gpu {
    /// Loads `machine_code` if there is some that the driver takes, and otherwise compiles `ptx`.
    pub(super) fn load(
        &self,
        image: &Image,
        ptx: &CStr,
        machine_code: Option<&[u8]>,
    ) -> Result<Function> {
        self.bind()?;
        let name = image.name.to_string_lossy();
        let assembled = machine_code.and_then(|code| {
            let warn = |error: &_| {
                tracing::warn!("compiling {name}, since its machine code does not load: {error}")
            };
            load_machine_code(code).inspect_err(warn).ok()
        });
        let waiting =
            assembled.is_none().then(|| overlap::with_wait(ptx, self.architecture)).flatten();
        let module = assembled.map_or_else(|| self.compile(waiting.as_deref().unwrap_or(ptx)), Ok);
        let module =
            module.map_err(|error| error.context(format_args!("cannot load kernel {name}")))?;
        if image.prints {
            super::beacon::note_printing_kernel();
        }
        self.reserve_stack(image.stack_bytes)?;
        let mut function = Function {
            handle: Handle::null(),
            max_threads: 0,
            may_overlap: waiting.is_some(),
            has_all_local_memory: false.into(),
        };
        // SAFETY: the module is live, the name is a C string, and the output is live.
        unsafe {
            call!(cuModuleGetFunction(&raw mut function.handle.0, module, image.name.as_ptr()))
        }?;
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

    pub(super) fn compile(&self, ptx: &CStr) -> Result<CUmodule> {
        // The library outlives this call, and the driver may compile it again for another context.
        let log = vec![0u8; 2048].leak();
        // SAFETY: the PTX is a C string.
        let loaded = unsafe { load_module(ptx.as_ptr().cast(), log) };
        let log = CStr::from_bytes_until_nul(log).unwrap_or_default().to_string_lossy();
        loaded.map_err(|error| self.explain(error, &ptx.to_string_lossy(), &log))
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

fn load_machine_code(code: &[u8]) -> Result<CUmodule, DriverError> {
    // The driver reads the file's tables in place.
    let mut words = vec![0u64; code.len().div_ceil(8)];
    bytemuck::cast_slice_mut(&mut words)[..code.len()].copy_from_slice(code);
    // SAFETY: the code is a whole file from NVIDIA's assembler.
    unsafe { load_module(words.as_ptr().cast(), vec![0; 2].leak()) }
}

/// Loads into the current context, and writes any errors to `log`. Unlike `cuModuleLoadData`, these
/// calls do not hold up other threads' launches while the driver compiles.
///
/// # Safety
/// `code` is PTX that ends in a zero, or a file of machine code.
unsafe fn load_module(code: *const c_void, log: &mut [u8]) -> Result<CUmodule, DriverError> {
    let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values: [*mut c_void; 2] =
        [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len() - 1)];
    let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
    let (mut library, mut module) = (null_mut(), null_mut());
    let (no_options, no_values) = (null_mut::<CUlibraryOption>(), null_mut::<*mut c_void>());
    // SAFETY: each option has its value, the outputs are live, and the driver copies the code.
    unsafe {
        call!(cuLibraryLoadData(
            &raw mut library,
            code,
            options,
            values,
            2,
            no_options,
            no_values,
            0
        ))?;
        call!(cuLibraryGetModule(&raw mut module, library))?;
    }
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
            call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &raw mut groups,
                self.handle.0,
                size,
                local_bytes
            ))
        }?;
        let most = attributes::get(gpu.handle, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
        Ok(Usage {
            registers: self.attribute(CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            stack_bytes: self.attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            groups: groups as u32,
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
