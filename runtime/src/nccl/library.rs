//! The few functions of NCCL that are used, loaded at run time.
//!
//! `cudarc` has them too, but does not look for `libnccl.so.2`, and panics when it finds nothing.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::LazyLock;

use libloading::Library;

use super::UniqueId;
use crate::Result;
use crate::collective::{Number, Operator};
use crate::error::error;

const FILE: &str = "libnccl.so.2";

/// `ncclResult_t`, in which 0 is success.
pub(super) type Code = c_int;
pub(super) type Pointer = *mut c_void;

macro_rules! functions {
    ($($field:ident = $symbol:literal: fn($($parameter:ty),*) -> $output:ty;)*) => {
        pub(super) struct Nccl {
            $(pub(super) $field: unsafe extern "C" fn($($parameter),*) -> $output,)*
            _library: Library,
        }

        fn load() -> Result<Nccl, libloading::Error> {
            // SAFETY: NCCL's initialisers need nothing of us, the signatures are those of
            // `nccl.h`, and the library stays loaded beside its functions.
            unsafe {
                let library = Library::new(FILE)?;
                Ok(Nccl { $($field: *library.get($symbol)?,)* _library: library })
            }
        }
    };
}

// A collective takes its input, its output, a count and a type first, and the communicator and the
// stream last. A message has one buffer, and its peer after the type.
functions! {
    unique_id = "ncclGetUniqueId": fn(*mut UniqueId) -> Code;
    join = "ncclCommInitRank": fn(*mut Pointer, c_int, UniqueId, c_int) -> Code;
    destroy = "ncclCommDestroy": fn(Pointer) -> Code;
    error_text = "ncclGetErrorString": fn(Code) -> *const c_char;
    group_start = "ncclGroupStart": fn() -> Code;
    group_end = "ncclGroupEnd": fn() -> Code;
    send = "ncclSend": fn(Pointer, usize, c_int, c_int, Pointer, Pointer) -> Code;
    receive = "ncclRecv": fn(Pointer, usize, c_int, c_int, Pointer, Pointer) -> Code;
    broadcast = "ncclBroadcast": fn(Pointer, Pointer, usize, c_int, c_int, Pointer, Pointer) -> Code;
    all_reduce = "ncclAllReduce": fn(Pointer, Pointer, usize, c_int, c_int, Pointer, Pointer) -> Code;
    all_gather = "ncclAllGather": fn(Pointer, Pointer, usize, c_int, Pointer, Pointer) -> Code;
    reduce_scatter = "ncclReduceScatter": fn(Pointer, Pointer, usize, c_int, c_int, Pointer, Pointer) -> Code;
}

impl Nccl {
    pub(super) fn get() -> Result<&'static Nccl> {
        static NCCL: LazyLock<Result<Nccl>> = LazyLock::new(|| {
            load().map_err(|failure| {
                let cause = std::error::Error::source(&failure).unwrap_or(&failure);
                error!(Backend, "cannot load NCCL ({cause}): LD_LIBRARY_PATH must lead to {FILE}")
            })
        });
        NCCL.as_ref().map_err(Clone::clone)
    }

    pub(super) fn check(&self, code: Code) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: NCCL returns a static string for any code.
        let text = unsafe { CStr::from_ptr((self.error_text)(code)) };
        Err(error!(Backend, "NCCL failed with error {code}: {}", text.to_string_lossy()))
    }
}

/// `ncclDataType_t`.
pub(super) fn datatype(number: Number) -> c_int {
    match number {
        Number::I8 => 0,
        Number::U8 => 1,
        Number::I32 => 2,
        Number::U32 => 3,
        Number::I64 => 4,
        Number::U64 => 5,
        Number::F32 => 7,
        Number::F64 => 8,
    }
}

/// `ncclRedOp_t`.
pub(super) fn operation(operator: Operator) -> c_int {
    match operator {
        Operator::Sum => 0,
        Operator::Product => 1,
        Operator::Max => 2,
        Operator::Min => 3,
    }
}
