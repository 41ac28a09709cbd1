//! Loads each variant of a kernel when it is first launched.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};

use super::Gpu;
use super::driver::types::*;
use super::driver::{self, DriverError, Handle, call};
use super::specialise::Fixed;
use crate::error::error;
use crate::lowering::Image;
use crate::{Error, Result};

/// The block sizes to try for a plain range, the preferred ones first.
const BLOCK_SIZES: [usize; 6] = [256, 128, 512, 64, 1024, 32];
/// Beyond 48 KiB, which includes a kernel's few static bytes, a function must opt in.
const PLAIN_LOCAL_BYTES: usize = 47 * 1024;

/// A kernel whose sizes keep changing stops gaining new forms at this many.
const MOST_SPECIALISED: usize = 16;

/// The loaded functions. None is ever unloaded.
#[derive(Default)]
pub(super) struct Functions(RwLock<BTreeMap<ModuleKey, Forms>>);

/// The addresses of an image and of one of its PTX modules.
type ModuleKey = (usize, usize);
/// A module's functions, by what was fixed when each was compiled.
type Forms = HashMap<Fixed, &'static Function>;

pub(super) struct Function {
    pub(super) handle: Handle<CUfunc_st>,
    /// The block size with the best occupancy.
    pub(super) best_threads: usize,
    has_all_local_memory: AtomicBool,
}

impl Gpu {
    pub(super) fn function(
        &self,
        image: &'static Image,
        ptx: &'static CStr,
        fixed: Fixed,
    ) -> Result<&'static Function> {
        let key = module_key(image, ptx);
        if let Some(function) =
            self.functions.0.read().get(&key).and_then(|forms| forms.get(&fixed))
        {
            return Ok(function);
        }
        // Compiling takes long, so it is done outside the lock: two threads may both do it, once.
        let function = self.load(image, fixed.put_into(ptx).as_deref().unwrap_or(ptx))?;
        let mut functions = self.functions.0.write();
        Ok(functions
            .entry(key)
            .or_default()
            .entry(fixed)
            .or_insert_with(|| Box::leak(Box::new(function))))
    }

    /// Whether asking for this form keeps the module's number of forms within bounds.
    pub(super) fn has_room_for(&self, image: &Image, ptx: &CStr, fixed: &Fixed) -> bool {
        self.functions.0.read().get(&module_key(image, ptx)).is_none_or(|forms| {
            forms.contains_key(fixed)
                || forms.keys().filter(|form| form.grid.is_some()).count() < MOST_SPECIALISED
        })
    }

    #[cold]
    fn load(&self, image: &Image, ptx: &CStr) -> Result<Function> {
        self.bind()?;
        let module = self.compile(ptx).map_err(|error| {
            error.context(format_args!("cannot load kernel {}", image.name.to_string_lossy()))
        })?;
        self.reserve_stack(image.stack_bytes)?;
        let (mut handle, mut max_threads) = (Handle::null(), 0);
        // SAFETY: the module is live, the name is a C string, and the outputs are live.
        unsafe {
            call!(cuModuleGetFunction(&raw mut handle.0, module, image.name.as_ptr()))?;
            let attribute = CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
            call!(cuFuncGetAttribute(&raw mut max_threads, attribute, handle.0))?;
        }
        let max_threads = image.max_group_size.unwrap_or(usize::MAX).min(max_threads as usize);

        let (mut best_threads, mut most_resident) = (max_threads, 0);
        for threads in BLOCK_SIZES.into_iter().filter(|&threads| threads <= max_threads) {
            let mut blocks = 0;
            // SAFETY: the function and the output are live.
            unsafe {
                call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    &raw mut blocks,
                    handle.0,
                    threads as i32,
                    0
                ))
            }?;
            if blocks as usize * threads > most_resident {
                (best_threads, most_resident) = (threads, blocks as usize * threads);
            }
        }
        Ok(Function { handle, best_threads, has_all_local_memory: false.into() })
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

fn module_key(image: &Image, ptx: &CStr) -> ModuleKey {
    (std::ptr::from_ref(image).addr(), ptx.as_ptr().addr())
}

impl Function {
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
