//! The driver's types and constants, under their names in `cuda.h`.

#![allow(non_camel_case_types)]
#![cfg_attr(not(feature = "python"), allow(dead_code))]

use std::ffi::{c_int, c_uint, c_void};
use std::fmt;

pub(crate) type CUdevice = c_int;
pub(crate) type CUdeviceptr = u64;

macro_rules! handles {
    ($($handle:ident = *mut $opaque:ident;)*) => {$(
        #[repr(C)]
        pub(crate) struct $opaque([u8; 0]);
        pub(crate) type $handle = *mut $opaque;
    )*};
}

handles! {
    CUcontext = *mut CUctx_st;
    CUevent = *mut CUevent_st;
    CUfunction = *mut CUfunc_st;
    CUgraph = *mut CUgraph_st;
    CUgraphExec = *mut CUgraphExec_st;
    CUgraphNode = *mut CUgraphNode_st;
    CUlibrary = *mut CUlib_st;
    CUmodule = *mut CUmod_st;
    CUstream = *mut CUstream_st;
    CUuserObject = *mut CUuserObject_st;
}

/// Each C enum is a number with some named values, since a newer driver has more of them.
macro_rules! enums {
    ($($type:ident { $($name:ident = $value:literal,)* })*) => {
        $(
            #[derive(Clone, Copy, PartialEq, Eq)]
            #[repr(transparent)]
            pub(crate) struct $type(pub(crate) c_uint);

            $(pub(crate) const $name: $type = $type($value);)*

            impl fmt::Debug for $type {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    match *self {
                        $($name => f.write_str(stringify!($name)),)*
                        $type(number) => number.fmt(f),
                    }
                }
            }
        )*

        #[test]
        fn enums_are_cudarcs() {
            use cudarc::driver::sys;
            $(
                assert_eq!(size_of::<$type>(), size_of::<sys::$type>(), stringify!($type));
                $(assert_eq!($name.0, sys::$type::$name as c_uint, stringify!($name));)*
            )*
        }
    };
}

enums! {
    CUresult {
        CUDA_SUCCESS = 0,
        CUDA_ERROR_OUT_OF_MEMORY = 2,
        CUDA_ERROR_STUB_LIBRARY = 34,
        CUDA_ERROR_NO_DEVICE = 100,
        CUDA_ERROR_NO_BINARY_FOR_GPU = 209,
        CUDA_ERROR_INVALID_PTX = 218,
        CUDA_ERROR_UNSUPPORTED_PTX_VERSION = 222,
        CUDA_ERROR_NOT_READY = 600,
        CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED = 704,
        CUDA_ERROR_SYSTEM_DRIVER_MISMATCH = 803,
    }
    CUdevice_attribute {
        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1,
        CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39,
        CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING = 41,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
        CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY = 83,
        CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED = 86,
        CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS = 88,
        CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS = 89,
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
    }
    CUfunction_attribute {
        CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
        CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES = 3,
        CU_FUNC_ATTRIBUTE_NUM_REGS = 4,
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    }
    CUjit_option {
        CU_JIT_ERROR_LOG_BUFFER = 5,
        CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
    }
    CUlaunchAttributeID {
        CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
    }
    CUlibraryOption {}
    CUlimit {
        CU_LIMIT_STACK_SIZE = 0,
    }
    CUmem_advise {
        CU_MEM_ADVISE_SET_READ_MOSTLY = 1,
        CU_MEM_ADVISE_UNSET_READ_MOSTLY = 2,
        CU_MEM_ADVISE_SET_PREFERRED_LOCATION = 3,
        CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION = 4,
        CU_MEM_ADVISE_SET_ACCESSED_BY = 5,
        CU_MEM_ADVISE_UNSET_ACCESSED_BY = 6,
    }
    CUpointer_attribute {
        CU_POINTER_ATTRIBUTE_CONTEXT = 1,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
    }
    CUstreamCaptureMode {
        CU_STREAM_CAPTURE_MODE_RELAXED = 2,
    }
    CUstreamCaptureStatus {
        CU_STREAM_CAPTURE_STATUS_NONE = 0,
        CU_STREAM_CAPTURE_STATUS_ACTIVE = 1,
    }
    CUtensorMapDataType {
        CU_TENSOR_MAP_DATA_TYPE_UINT8 = 0,
        CU_TENSOR_MAP_DATA_TYPE_UINT16 = 1,
        CU_TENSOR_MAP_DATA_TYPE_UINT32 = 2,
        CU_TENSOR_MAP_DATA_TYPE_UINT64 = 4,
    }
    CUtensorMapFloatOOBfill {
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE = 0,
    }
    CUtensorMapInterleave {
        CU_TENSOR_MAP_INTERLEAVE_NONE = 0,
    }
    CUtensorMapL2promotion {
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B = 2,
    }
    CUtensorMapSwizzle {
        CU_TENSOR_MAP_SWIZZLE_32B = 1,
        CU_TENSOR_MAP_SWIZZLE_64B = 2,
        CU_TENSOR_MAP_SWIZZLE_128B = 3,
    }
}

#[repr(C)]
pub(crate) struct CUlaunchConfig_st {
    pub(crate) grid: [c_uint; 3],
    pub(crate) block: [c_uint; 3],
    pub(crate) local_bytes: c_uint,
    pub(crate) stream: CUstream,
    pub(crate) attributes: *const CUlaunchAttribute_st,
    pub(crate) attribute_count: c_uint,
}

#[repr(C)]
pub(crate) struct CUlaunchAttribute_st {
    pub(crate) id: CUlaunchAttributeID,
    /// A union, of which a flag is the first four bytes.
    pub(crate) value: [u64; 8],
}

/// The driver fills 128 bytes, which are aligned to 64.
#[repr(C)]
pub(crate) struct CUtensorMap_st([u8; 0]);

#[repr(C)]
pub(crate) struct CUgraphExecUpdateResultInfo_st {
    pub(crate) result: c_uint,
    pub(crate) nodes: [*mut c_void; 2],
}

#[test]
fn structs_are_cudarcs() {
    use std::mem::offset_of;

    use cudarc::driver::sys;
    type Ours = CUlaunchConfig_st;
    type Theirs = sys::CUlaunchConfig_st;
    assert_eq!(size_of::<Ours>(), size_of::<Theirs>());
    assert_eq!(offset_of!(Ours, local_bytes), offset_of!(Theirs, sharedMemBytes));
    assert_eq!(offset_of!(Ours, attributes), offset_of!(Theirs, attrs));
    assert_eq!(
        size_of::<CUgraphExecUpdateResultInfo_st>(),
        size_of::<sys::CUgraphExecUpdateResultInfo_st>()
    );
    assert_eq!(size_of::<CUlaunchAttribute_st>(), size_of::<sys::CUlaunchAttribute_st>());
    assert_eq!(
        offset_of!(CUlaunchAttribute_st, value),
        offset_of!(sys::CUlaunchAttribute_st, value)
    );
}

pub(crate) const CU_EVENT_DISABLE_TIMING: c_uint = 2;
pub(crate) const CU_GRAPH_USER_OBJECT_MOVE: c_uint = 1;
pub(crate) const CU_USER_OBJECT_NO_DESTRUCTOR_SYNC: c_uint = 1;
pub(crate) const CU_MEM_ATTACH_GLOBAL: c_uint = 1;
pub(crate) const CU_MEMHOSTALLOC_PORTABLE: c_uint = 1;
pub(crate) const CU_MEMHOSTALLOC_DEVICEMAP: c_uint = 2;
pub(crate) const CU_STREAM_NON_BLOCKING: c_uint = 1;

#[test]
fn flags_are_cudarcs() {
    use cudarc::driver::sys;
    assert_eq!(CU_EVENT_DISABLE_TIMING, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as c_uint);
    assert_eq!(CU_MEM_ATTACH_GLOBAL, sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as c_uint);
    assert_eq!(CU_MEMHOSTALLOC_PORTABLE, sys::CU_MEMHOSTALLOC_PORTABLE);
    assert_eq!(CU_MEMHOSTALLOC_DEVICEMAP, sys::CU_MEMHOSTALLOC_DEVICEMAP);
    assert_eq!(CU_STREAM_NON_BLOCKING, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as c_uint);
}
