//! The types of elements that Python's arrays have.

use dlpark::ffi::{DLDataType, DLDataTypeCode};
use half::{bf16, f16};

use crate::Element;

/// # Safety
/// An array of `DTYPE` holds values of this type.
#[diagnostic::on_unimplemented(
    message = "no array of Python's holds `{Self}`",
    note = "use `bool`, an integer of a fixed size, a float, or `[f32; 2]` or `[f64; 2]` for complex numbers"
)]
#[allow(unreachable_pub, reason = "the bounds of public impls name it")]
pub unsafe trait Dtype: Element {
    const DTYPE: DLDataType;
}

macro_rules! dtypes {
    ($($type:ty => $dtype:ident),*) => {$(
        // SAFETY: DLPack defines it so. As with the pointer, the array's library answers for a `bool`
        // being 0 or 1, which the manual says.
        unsafe impl Dtype for $type {
            const DTYPE: DLDataType = DLDataType::$dtype;
        }
    )*};
}

dtypes!(bool => BOOL, i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64);
dtypes!(f16 => F16, bf16 => BF16, f32 => F32, f64 => F64, [f32; 2] => C64, [f64; 2] => C128);

/// As NumPy spells it.
pub(super) fn name(DLDataType { code, bits, lanes }: DLDataType) -> String {
    let kind = match code {
        _ if lanes != 1 => return format!("vectors of {lanes}"),
        DLDataTypeCode::BOOL => return "bool".into(),
        DLDataTypeCode::INT => "int",
        DLDataTypeCode::UINT => "uint",
        DLDataTypeCode::BFLOAT => "bfloat",
        DLDataTypeCode::COMPLEX => "complex",
        DLDataTypeCode::OPAQUEHANDLE => "handle",
        _ => "float",
    };
    format!("{kind}{bits}")
}

/// That of the Rust type.
pub(super) fn align(dtype: DLDataType) -> usize {
    dtype.element_size() / if dtype.code == DLDataTypeCode::COMPLEX { 2 } else { 1 }
}
