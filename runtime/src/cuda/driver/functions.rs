//! The driver's functions, each called through a pointer that [`bind`] sets.
//!
//! The names are symbols of the library, as `cuda.h` of CUDA 12.0 resolves them. A symbol keeps its
//! signature for good: where CUDA 13 changes a function, its header maps the name to a new `_v2`,
//! and the driver exports both.

#![allow(non_snake_case, non_upper_case_globals, clippy::too_many_arguments)]
#![cfg_attr(not(all(feature = "cust", feature = "python")), allow(dead_code))]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use libloading::Library;

use super::types::*;

/// What a function returns if the driver lacks it, or there is no driver. CUDA's codes are small.
pub(super) const MISSING: CUresult = CUresult(0x7fff_ffff);

macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?);)*) => {
        /// Each starts at a stand-in, so that a call has nothing to test.
        mod addresses {
            use super::*;
            $(pub(super) static $name: AtomicPtr<c_void> = {
                extern "C" fn missing($(_: $type),*) -> CUresult {
                    MISSING
                }
                AtomicPtr::new(missing as *mut c_void)
            };)*
        }

        $(
            /// # Safety
            /// As CUDA's manual says for this function.
            #[inline]
            pub(crate) unsafe fn $name($($parameter: $type),*) -> CUresult {
                type Function = unsafe extern "C" fn($($type),*) -> CUresult;
                let address = addresses::$name.load(Ordering::Acquire);
                // SAFETY: the address is the stand-in's, or that of this symbol in a driver that
                // stays loaded, and both have this signature. The caller vouches for the arguments.
                unsafe { std::mem::transmute::<*mut c_void, Function>(address)($($parameter),*) }
            }
        )*

        static ADDRESSES: &[(&str, &AtomicPtr<c_void>)] =
            &[$((stringify!($name), &addresses::$name)),*];

        #[test]
        fn signatures_are_cudarcs() {
            $(assert_eq!(
                signature($name as unsafe fn($($type),*) -> CUresult),
                signature(cudarc::driver::sys::$name as unsafe fn($(inferred!($type)),*) -> _),
                stringify!($name)
            );)*
        }
    };
}

static DRIVER: OnceLock<&'static Library> = OnceLock::new();

/// Whether the driver has the function of this name.
pub(crate) fn exists(name: &str) -> bool {
    // SAFETY: this takes the symbol's address, and reads nothing through it.
    DRIVER.get().is_some_and(|driver| unsafe { driver.get::<*mut c_void>(name) }.is_ok())
}

/// Leads each function to `driver`, if that has it.
///
/// # Safety
/// The library is CUDA's driver.
pub(super) unsafe fn bind(driver: &'static Library) {
    DRIVER.get_or_init(|| driver);
    for &(name, address) in ADDRESSES {
        // SAFETY: this takes the symbol's address, and reads nothing through it.
        if let Ok(symbol) = unsafe { driver.get::<*mut c_void>(name) }
            && !symbol.is_null()
        {
            address.store(*symbol, Ordering::Release);
        }
    }
}

#[cfg(test)]
macro_rules! inferred {
    ($type:ty) => {
        _
    };
}

/// A function pointer's type, with no paths.
#[cfg(test)]
fn signature<F>(_: F) -> String {
    let words = std::any::type_name::<F>().split_inclusive([' ', '(']);
    let bare = words.filter_map(|word| word.rsplit("::").next());
    // Bindgen names a C enum by its tag.
    bare.collect::<String>().replace("cudaError_enum", "CUresult").replace("_enum", "")
}

functions! {
    fn cuDriverGetVersion(version: *mut c_int);
    fn cuGetErrorName(code: CUresult, name: *mut *const c_char);
    fn cuGetErrorString(code: CUresult, text: *mut *const c_char);

    fn cuDeviceCanAccessPeer(can: *mut c_int, device: CUdevice, peer: CUdevice);
    fn cuDeviceGet(device: *mut CUdevice, index: c_int);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGetName(name: *mut c_char, len: c_int, device: CUdevice);
    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);

    fn cuCtxEnablePeerAccess(peer: CUcontext, flags: c_uint);
    fn cuCtxGetCurrent(context: *mut CUcontext);
    fn cuCtxGetDevice(device: *mut CUdevice);
    fn cuCtxGetLimit(value: *mut usize, limit: CUlimit);
    fn cuCtxPopCurrent_v2(context: *mut CUcontext);
    fn cuCtxPushCurrent_v2(context: CUcontext);
    fn cuCtxSetCurrent(context: CUcontext);
    fn cuCtxSetLimit(limit: CUlimit, value: usize);
    fn cuCtxSynchronize();

    fn cuMemAdvise(address: CUdeviceptr, bytes: usize, advice: CUmem_advise, device: CUdevice);
    fn cuMemAllocManaged(address: *mut CUdeviceptr, bytes: usize, flags: c_uint);
    fn cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    fn cuMemFreeHost(address: *mut c_void);
    fn cuMemFree_v2(address: CUdeviceptr);
    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemHostAlloc(address: *mut *mut c_void, bytes: usize, flags: c_uint);
    fn cuMemPrefetchAsync(address: CUdeviceptr, bytes: usize, device: CUdevice, stream: CUstream);
    fn cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    fn cuMemsetD8Async(to: CUdeviceptr, word: u8, count: usize, stream: CUstream);
    fn cuMemsetD16Async(to: CUdeviceptr, word: u16, count: usize, stream: CUstream);
    fn cuMemsetD32Async(to: CUdeviceptr, word: u32, count: usize, stream: CUstream);
    fn cuPointerGetAttributes(
        count: c_uint,
        attributes: *mut CUpointer_attribute,
        values: *mut *mut c_void,
        address: CUdeviceptr,
    );

    fn cuStreamBeginCapture_v2(stream: CUstream, mode: CUstreamCaptureMode);
    fn cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    fn cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    fn cuStreamGetCaptureInfo_v2(
        stream: CUstream,
        status: *mut CUstreamCaptureStatus,
        id: *mut u64,
        graph: *mut CUgraph,
        last_nodes: *mut *const CUgraphNode,
        last_count: *mut usize,
    );
    fn cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
    fn cuStreamGetId(stream: CUstream, id: *mut u64);
    fn cuStreamIsCapturing(stream: CUstream, status: *mut CUstreamCaptureStatus);
    fn cuStreamSynchronize(stream: CUstream);
    fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    fn cuStreamWriteValue32_v2(stream: CUstream, address: CUdeviceptr, value: u32, flags: c_uint);
    fn cuThreadExchangeStreamCaptureMode(mode: *mut CUstreamCaptureMode);

    fn cuEventCreate(event: *mut CUevent, flags: c_uint);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
    fn cuEventQuery(event: CUevent);
    fn cuEventRecord(event: CUevent, stream: CUstream);
    fn cuEventSynchronize(event: CUevent);

    fn cuGraphDestroy(graph: CUgraph);
    fn cuGraphExecDestroy(executable: CUgraphExec);
    fn cuGraphExecUpdate_v2(
        executable: CUgraphExec,
        graph: CUgraph,
        info: *mut CUgraphExecUpdateResultInfo_st,
    );
    fn cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    fn cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    fn cuGraphRetainUserObject(graph: CUgraph, object: CUuserObject, count: c_uint, flags: c_uint);
    fn cuUserObjectCreate(
        object: *mut CUuserObject,
        data: *mut c_void,
        destroy: Option<unsafe extern "C" fn(*mut c_void)>,
        count: c_uint,
        flags: c_uint,
    );

    fn cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction);
    fn cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
    fn cuLaunchCooperativeKernel(
        function: CUfunction,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        local_bytes: c_uint,
        stream: CUstream,
        parameters: *mut *mut c_void,
    );
    fn cuLaunchKernel(
        function: CUfunction,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        local_bytes: c_uint,
        stream: CUstream,
        parameters: *mut *mut c_void,
        extra: *mut *mut c_void,
    );
    fn cuLaunchKernelEx(
        config: *const CUlaunchConfig_st,
        function: CUfunction,
        parameters: *mut *mut c_void,
        extra: *mut *mut c_void,
    );
    fn cuLibraryGetModule(module: *mut CUmodule, library: CUlibrary);
    fn cuLibraryLoadData(
        library: *mut CUlibrary,
        code: *const c_void,
        jit_options: *mut CUjit_option,
        jit_values: *mut *mut c_void,
        jit_count: c_uint,
        options: *mut CUlibraryOption,
        values: *mut *mut c_void,
        count: c_uint,
    );
    fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: *mut c_int,
        function: CUfunction,
        threads: c_int,
        local_bytes: usize,
    );
    fn cuTensorMapEncodeTiled(
        map: *mut CUtensorMap_st,
        element: CUtensorMapDataType,
        rank: c_uint,
        address: *mut c_void,
        extents: *const u64,
        strides: *const u64,
        tile: *const c_uint,
        steps: *const c_uint,
        interleave: CUtensorMapInterleave,
        swizzle: CUtensorMapSwizzle,
        promotion: CUtensorMapL2promotion,
        fill: CUtensorMapFloatOOBfill,
    );
}
