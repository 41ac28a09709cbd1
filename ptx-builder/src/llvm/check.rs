//! Compares our numbers with those of the LLVM at hand. A wrong one would make a pass miss
//! instructions, or take one for another.

use anyhow::{Context as _, Result, ensure};

use super::module::Context;
use super::numbers::opcode::*;
use super::numbers::{fast_math, ordering};
use super::value::Value;

const HEADER: &str = "declare void @callee()
    define void @sample(i64 %i, i32 %n, float %x, double %y, ptr %p, i1 %c, { i8, i1 } %pair)";

const OPCODES: &[(u32, &str)] = &[
    (ADD, "add i64 %i, 1"),
    (FADD, "fadd float %x, %x"),
    (SUBTRACT, "sub i64 %i, 1"),
    (FSUB, "fsub float %x, %x"),
    (MULTIPLY, "mul i64 %i, 3"),
    (FMUL, "fmul float %x, %x"),
    (DIVIDE, "udiv i64 %i, 3"),
    (SIGNED_DIVIDE, "sdiv i64 %i, 3"),
    (FDIV, "fdiv float %x, %x"),
    (REMAINDER, "urem i64 %i, 3"),
    (SIGNED_REMAINDER, "srem i64 %i, 3"),
    (FREM, "frem float %x, %x"),
    (SHIFT_LEFT, "shl i64 %i, 1"),
    (SHIFT_RIGHT, "lshr i64 %i, 1"),
    (SIGNED_SHIFT_RIGHT, "ashr i64 %i, 1"),
    (AND, "and i64 %i, 1"),
    (OR, "or i64 %i, 1"),
    (XOR, "xor i64 %i, 1"),
    (VARIABLE, "alloca i8"),
    (LOAD, "load i8, ptr %p"),
    (STORE, "store i8 0, ptr %p"),
    (ADDRESS, "getelementptr i8, ptr %p, i64 4"),
    (TRUNCATE, "trunc i64 %i to i8"),
    (ZERO_EXTEND, "zext i32 %n to i64"),
    (SIGN_EXTEND, "sext i32 %n to i64"),
    (FLOAT_TO_UNSIGNED, "fptoui float %x to i32"),
    (FLOAT_TO_SIGNED, "fptosi float %x to i32"),
    (FLOAT_TRUNCATE, "fptrunc double %y to float"),
    (FLOAT_EXTEND, "fpext float %x to double"),
    (ADDRESS_TO_INTEGER, "ptrtoint ptr %p to i64"),
    (BIT_CAST, "bitcast i32 %n to float"),
    (COMPARE, "icmp eq i64 %i, 1"),
    (FLOAT_COMPARE, "fcmp oeq float %x, %x"),
    (PHI, "phi i64 [%i, %entry]"),
    (CALL, "call void @callee()"),
    (SELECT, "select i1 %c, i64 %i, i64 1"),
    (EXTRACT, "extractvalue { i8, i1 } %pair, 0"),
    (FENCE, "fence seq_cst"),
    (COMPARE_EXCHANGE, "cmpxchg ptr %p, i64 0, i64 1 monotonic monotonic"),
    (READ_MODIFY_WRITE, "atomicrmw add ptr %p, i64 1 monotonic"),
    (NEGATE, "fneg float %x"),
    (FREEZE, "freeze i64 %i"),
    (UNREACHABLE, "unreachable"),
    (BRANCH, "br label %yes"),
];

/// Fails with the first instruction that LLVM describes otherwise than the passes expect.
pub(crate) fn check_numbers() -> Result<()> {
    let context = Context::new();
    let check = |text: &str, is_as_expected: &dyn Fn(Value) -> bool| {
        // It is only parsed, so it need not be valid.
        let body = format!("entry: {text}\nunreachable\nyes: ret void\nno: unreachable");
        let module = context.parse(&format!("{HEADER} {{ {body} }}"))?;
        let sample = module.function("sample").context("LLVM lost a function")?;
        ensure!(
            is_as_expected(sample.instructions()[0]),
            "LLVM's C API describes `{text}` in a new way"
        );
        Ok(())
    };

    for &(opcode, text) in OPCODES {
        check(text, &|instruction| instruction.is(opcode))?;
    }
    check("br i1 %c, label %yes, label %no", &|branch| {
        branch.is(BRANCH)
            && branch.condition().name() == "c"
            && branch.block().successors()[1].terminator().is(UNREACHABLE)
    })?;
    for (index, name) in "eq ne ugt uge ult ule sgt sge slt sle".split(' ').enumerate() {
        check(&format!("icmp {name} i64 %i, 1"), &|compare| compare.predicate() == index)?;
    }
    for (number, name) in [
        (ordering::ACQUIRE, "acquire"),
        (ordering::RELEASE, "release"),
        (ordering::ACQUIRE_RELEASE, "acq_rel"),
        (ordering::SEQUENTIAL, "seq_cst"),
    ] {
        check(&format!("atomicrmw add ptr %p, i64 1 {name}"), &|add| add.ordering() == number)?;
    }
    for (bit, name) in [
        (fast_math::REASSOCIATE, "reassoc"),
        (fast_math::NO_SIGNED_ZEROS, "nsz"),
        (fast_math::RECIPROCAL, "arcp"),
        (fast_math::CONTRACT, "contract"),
        (fast_math::APPROXIMATE, "afn"),
    ] {
        check(&format!("fadd {name} float %x, %x"), &|add| add.allowed_float_changes() == bit)?;
    }
    check("fpext float %x to double", &|cast| {
        cast.ty().is_f64() && cast.operands()[0].ty().is_f32()
    })?;
    check("load i32, ptr %p", &|load| {
        load.ty().integer_bits() == Some(32) && load.is_plain_access()
    })
}
