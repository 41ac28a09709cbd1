//! Gives the `half` crate's `f16` and `bf16` the hardware's instructions.
//!
//! The crate rounds to the nearest and keeps subnormals, as these instructions do. It computes in
//! `f32`, which is wide enough that rounding a sum or a product a second time changes nothing.
//!
//! LLVM never learns that the values are floats, or it would fuse and reorder across conversions.
//! It sees pure functions of 16-bit integers, which become PTX after the last pass.

use std::collections::HashSet;

use anyhow::Result;

use super::intrinsics::ADDS_BF16_ATOMICALLY;
use crate::llvm::{Builder, Context, Module, Value};
use crate::model::Architecture;
use crate::model::site::FloatMode;

/// With this name, every pass takes them for instructions and not for calls.
pub(super) const INSTRUCTION_PREFIX: &str = "llvm.sikl.";

const FIXED: &str = r#"
attributes #0 = { nounwind willreturn nosync nofree nocallback speculatable memory(none) }
declare float @llvm.sikl.widen.f16(i16) #0
declare i16 @llvm.sikl.narrow.f16(float) #0
declare i16 @llvm.sikl.narrow.bf16(float) #0
declare i16 @llvm.sikl.fma.bf16(i16, i16, i16) #0

define float @sikl_widen_f16(i16 %a) {
  %wide = call float @llvm.sikl.widen.f16(i16 %a)
  ret float %wide
}

define float @sikl_widen_bf16(i16 %a) {
  %low = zext i16 %a to i32
  %high = shl i32 %low, 16
  %wide = bitcast i32 %high to float
  ret float %wide
}

; Before sm_90, a fused operation is all that `bf16` has. These constants are 1, -1 and -0.
define i16 @sikl_add_bf16(i16 %a, i16 %b) {
  %sum = call i16 @llvm.sikl.fma.bf16(i16 %a, i16 u0x3F80, i16 %b)
  ret i16 %sum
}

define i16 @sikl_sub_bf16(i16 %a, i16 %b) {
  %difference = call i16 @llvm.sikl.fma.bf16(i16 %b, i16 u0xBF80, i16 %a)
  ret i16 %difference
}

define i16 @sikl_mul_bf16(i16 %a, i16 %b) {
  %product = call i16 @llvm.sikl.fma.bf16(i16 %a, i16 %b, i16 u0x8000)
  ret i16 %product
}

; As the crate does it on x86, which has no instruction that rounds only once.
define i16 @sikl_from_f64_f16(double %a) {
  %single = fptrunc double %a to float
  %narrow = call i16 @sikl_from_f32_f16(float %single)
  ret i16 %narrow
}
"#;

/// Where `KEEPS_NANS`, a NaN keeps its sign and the top of its payload and becomes quiet, as in the
/// crate. `QUIET` is the least quiet NaN, and an `f32` has `EXTRA` more bits of payload.
const EACH_TYPE: &str = r#"
define float @sikl_to_f32_TYPE(i16 %a) {
  %wide = call float @sikl_widen_TYPE(i16 %a)
  %bits = sext i16 %a to i32
  %sign = and i32 %bits, u0x80000000
  %moved = shl i32 %bits, EXTRA
  %signed = or i32 %sign, u0x7FC00000
  %payload = and i32 %moved, u0x7FFFFF
  %nan.bits = or i32 %signed, %payload
  %nan = bitcast i32 %nan.bits to float
  %is.nan = fcmp uno float %wide, 0.0
  %keeps = and i1 %is.nan, KEEPS_NANS
  %result = select i1 %keeps, float %nan, float %wide
  ret float %result
}

define i16 @sikl_from_f32_TYPE(float %a) {
  %narrow = call i16 @llvm.sikl.narrow.TYPE(float %a)
  %bits = bitcast float %a to i32
  %top = lshr i32 %bits, 16
  %sign = and i32 %top, u0x8000
  %moved = lshr i32 %bits, EXTRA
  %signed = or i32 %sign, QUIET
  %payload = and i32 %moved, u0x7FFF
  %nan.bits = or i32 %signed, %payload
  %nan = trunc i32 %nan.bits to i16
  %is.nan = fcmp uno float %a, 0.0
  %keeps = and i1 %is.nan, KEEPS_NANS
  %result = select i1 %keeps, i16 %nan, i16 %narrow
  ret i16 %result
}

define double @sikl_to_f64_TYPE(i16 %a) {
  %single = call float @sikl_widen_TYPE(i16 %a)
  %wide = fpext float %single to double
  ret double %wide
}

define i16 @sikl_div_TYPE(i16 %a, i16 %b) {
  %x = call float @sikl_widen_TYPE(i16 %a)
  %y = call float @sikl_widen_TYPE(i16 %b)
  %wide = fdiv float %x, %y
  %quotient = call i16 @llvm.sikl.narrow.TYPE(float %wide)
  ret i16 %quotient
}
"#;

const EACH_OPERATOR: &str = r#"
declare i16 @llvm.sikl.NAME.rn.f16(i16, i16) #0

define i16 @sikl_NAME_f16(i16 %a, i16 %b) {
  %result = call i16 @llvm.sikl.NAME.rn.f16(i16 %a, i16 %b)
  ret i16 %result
}
"#;

const EACH_RELATION: &str = r#"
declare i1 @llvm.sikl.setp.NAME.f16(i16, i16) #0

define zeroext i1 @sikl_NAME_f16(ptr %at.a, ptr %at.b) {
  %a = load i16, ptr %at.a
  %b = load i16, ptr %at.b
  %holds = call i1 @llvm.sikl.setp.NAME.f16(i16 %a, i16 %b)
  ret i1 %holds
}

define zeroext i1 @sikl_NAME_bf16(ptr %at.a, ptr %at.b) {
  %a = load i16, ptr %at.a
  %b = load i16, ptr %at.b
  %x = call float @sikl_widen_bf16(i16 %a)
  %y = call float @sikl_widen_bf16(i16 %b)
  %holds = fcmp oNAME float %x, %y
  ret i1 %holds
}
"#;

fn definitions(mode: FloatMode) -> String {
    let mut ir = FIXED.to_string();
    for (name, extra, quiet) in [("f16", "13", "u0x7E00"), ("bf16", "16", "u0x7FC0")] {
        ir += &EACH_TYPE.replace("TYPE", name).replace("EXTRA", extra).replace("QUIET", quiet);
    }
    ir.extend(["add", "sub", "mul"].map(|name| EACH_OPERATOR.replace("NAME", name)));
    ir.extend(["eq", "lt", "le", "gt", "ge"].map(|name| EACH_RELATION.replace("NAME", name)));
    ir.replace("KEEPS_NANS", if mode == FloatMode::Strict { "true" } else { "false" })
}

/// Sends calls of the crate's functions to those above. This comes after `allow_rounding_changes`,
/// so that no mode changes what they compute.
pub(crate) fn replace_half_crate(
    module: &Module<'_>,
    context: &Context,
    mode: FloatMode,
) -> Result<()> {
    // Demangling every name would be slow.
    let of_crate = module.functions().into_iter().filter(|value| value.name().contains("4half"));
    let replaced: Vec<_> =
        of_crate.filter_map(|old| Some((old, replacement(&old.path(), mode)?))).collect();
    if !replaced.is_empty() {
        module.link(context.parse(&definitions(mode))?)?;
    }
    for (old, name) in replaced {
        let new = module.function(&name).filter(|new| new.held_type() == old.held_type());
        new.into_iter().for_each(|new| old.replace_by(new));
    }
    Ok(())
}

fn replacement(path: &str, mode: FloatMode) -> Option<String> {
    let name = match path {
        "half::bfloat::convert::bf16_to_f32" => "to_f32_bf16",
        "half::bfloat::convert::f32_to_bf16" => "from_f32_bf16",
        "half::binary16::arch::f16_to_f32_fallback" => "to_f32_f16",
        "half::binary16::arch::f32_to_f16_fallback" => "from_f32_f16",
        "half::binary16::arch::f64_to_f16" if cfg!(target_arch = "x86_64") => "from_f64_f16",
        // These would lose the bits of a NaN.
        "half::bfloat::convert::bf16_to_f64" if mode != FloatMode::Strict => "to_f64_bf16",
        "half::binary16::arch::f16_to_f64_fallback" if mode != FloatMode::Strict => "to_f64_f16",
        _ => return operator(path),
    };
    Some(format!("sikl_{name}"))
}

/// The forms of an operator that take references call the one that takes values.
fn operator(path: &str) -> Option<String> {
    let (owner, method) = path.strip_prefix("<half::")?.split_once(" as core::")?;
    let (_, name) = method.split_once(">::").filter(|(implemented, _)| {
        let operators = ["Add", "Sub", "Mul", "Div"];
        implemented.strip_prefix("ops::arith::").is_some_and(|name| operators.contains(&name))
            || ["cmp::PartialEq", "cmp::PartialOrd"].contains(implemented)
    })?;
    let ty =
        ["binary16::f16", "bfloat::bf16"].contains(&owner).then(|| owner.rsplit(':').next())??;
    Some(format!("sikl_{name}_{ty}"))
}

/// This runs after the last pass.
pub(crate) fn write_instructions(module: &Module<'_>, architecture: Architecture) -> Result<()> {
    choose_atomics(module, architecture)?;
    for function in module.functions() {
        let name = function.name();
        let Some(name) = name.strip_prefix(INSTRUCTION_PREFIX) else { continue };
        let (text, registers) = instruction(name, architecture);
        for call in function.users() {
            let operands = call.operands();
            let inputs = &operands[..operands.len() - 1];
            let builder = Builder::before(call);
            call.replace_by(builder.pure_assembly(call.ty(), &text, registers, inputs));
            call.erase();
        }
    }
    Ok(())
}

/// Keeps either the atomic addition of `bf16`s or the loop that stands in for it.
fn choose_atomics(module: &Module<'_>, architecture: Architecture) -> Result<()> {
    let questions = module.function(ADDS_BF16_ATOMICALLY).map_or(Vec::new(), Value::users);
    let askers: HashSet<_> = questions.iter().map(|question| question.function()).collect();
    for question in questions {
        question.replace_by(question.ty().integer((architecture.number >= 90).into()));
        question.erase();
    }
    askers.into_iter().try_for_each(|function| function.run("sccp,simplifycfg"))
}

/// Rounds the `f32` in `%x` to the nearest `bf16`.
const NARROW_BY_HAND: &str = "setp.nan.f32 %nan, %x, %x; bfe.u32 %y, %x, 16, 1; add.u32 %x, %x, %y; \
    add.u32 %x, %x, 0x7FFF; shr.u32 %x, %x, 16; selp.b32 %x, 0x7FFF, %x, %nan; cvt.u16.u32 $0, %x;";

/// The PTX, and the kinds of its registers.
fn instruction(name: &str, architecture: Architecture) -> (String, &'static str) {
    let by_hand = |work: &str| {
        format!("{{ .reg .b32 %x, %y, %z; .reg .pred %nan; {work} {NARROW_BY_HAND} }}")
    };
    let widen = |to, from| format!("cvt.u32.u16 {to}, {from}; shl.b32 {to}, {to}, 16; ");
    let has_bf16 = architecture.number >= 80;
    match name {
        "widen.f16" => ("cvt.f32.f16 $0, $1;".into(), "=f,h"),
        "narrow.f16" => ("cvt.rn.f16.f32 $0, $1;".into(), "=h,f"),
        "narrow.bf16" if has_bf16 => ("cvt.rn.bf16.f32 $0, $1;".into(), "=h,f"),
        "narrow.bf16" => (by_hand("mov.b32 %x, $1;"), "=h,f"),
        "fma.bf16" if has_bf16 => ("fma.rn.bf16 $0, $1, $2, $3;".into(), "=h,h,h,h"),
        "fma.bf16" => {
            let inputs = widen("%x", "$1") + &widen("%y", "$2") + &widen("%z", "$3");
            (by_hand(&(inputs + "fma.rn.f32 %x, %x, %y, %z;")), "=h,h,h,h")
        }
        _ if name.starts_with("setp.") => (format!("{name} $0, $1, $2;"), "=b,h,h"),
        // With `.rn`, the assembler does not fuse them.
        _ => (format!("{name} $0, $1, $2;"), "=h,h,h"),
    }
}
