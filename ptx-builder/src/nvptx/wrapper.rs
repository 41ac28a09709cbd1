//! The kernel proper: it takes the launch's parameters, says what is known of them, and calls the
//! generated entry.

use std::fmt::Write;

use anyhow::{Context, Result};

use super::lines::KERNEL_FILE;
use crate::llvm::{Module, Value};
use crate::model::{Facts, KernelJob, Pointer, Variant};

/// The kernel's name until the end, when it can no longer clash with another symbol.
pub(crate) const KERNEL: &str = "sikl_kernel";

pub(crate) fn wrapper(
    kernel: &KernelJob,
    facts: &Facts,
    variant: Variant,
) -> Result<String, std::fmt::Error> {
    let mut pointers = facts.pointers.clone();
    pointers.extend(facts.is_indirect.then_some(Pointer::ReadOnly));
    let count = pointers.len();
    let (entry, number) = (format!("__{}", kernel.symbol), variant as u32);

    let mut ir = format!("declare void @{entry}(i32, ptr, ptr, i64)\n");
    write!(
        ir,
        "define ptx_kernel void @{KERNEL}(ptr noalias readonly byval([{} x i8]) align 16 \"nvvm.grid_constant\" %params",
        facts.params_size
    )?;
    for (index, pointer) in pointers.iter().enumerate() {
        let access = match pointer {
            Pointer::ReadOnly => "noalias readonly",
            Pointer::Exclusive => "noalias",
            // With `noalias`, LLVM would carry a stored value across a barrier.
            Pointer::Shared => "",
            Pointer::Tiled => "noalias readonly byval([192 x i8]) align 64 \"nvvm.grid_constant\"",
        };
        let align = if variant == Variant::Wide { "align 16" } else { "" };
        write!(ir, ", ptr {access} {align} %memory{index}")?;
    }
    write!(ir, ") convergent nounwind")?;
    if let Some(size) = facts.tile_threads.or(kernel.options.max_group_size.map(u64::from)) {
        write!(ir, " \"nvvm.maxntid\"=\"{size}\"")?;
    }
    if let Some(groups) = kernel.options.min_resident_groups.or(facts.tile_threads.and(Some(1))) {
        write!(ir, " \"nvvm.minctasm\"=\"{groups}\"")?;
    }
    if let Some(groups) = kernel.options.cluster {
        write!(ir, " \"nvvm.cluster_dim\"=\"{groups},1,1\"")?;
    }
    writeln!(ir, " !dbg !3 {{\n%table = alloca [{count} x ptr]")?;
    for index in 0..count {
        writeln!(
            ir,
            "%slot{index} = getelementptr ptr, ptr %table, i64 {index}\nstore ptr %memory{index}, ptr %slot{index}"
        )?;
    }
    writeln!(
        ir,
        "call void @{entry}(i32 {number}, ptr %params, ptr %table, i64 {count}), !dbg !4\nret void, !dbg !4\n}}"
    )?;

    // Code that is in none of the user's files is put down to the kernel's first line.
    let (name, column) = (&kernel.name, kernel.column + 1);
    writeln!(
        ir,
        r#"!llvm.dbg.cu = !{{!0}}
        !llvm.module.flags = !{{!2}}
        !0 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !1, isOptimized: true, emissionKind: DebugDirectivesOnly)
        !1 = !DIFile(filename: "{KERNEL_FILE}", directory: "")
        !2 = !{{i32 2, !"Debug Info Version", i32 3}}
        !3 = distinct !DISubprogram(name: "{name}", scope: !1, file: !1, line: 1, scopeLine: 1, type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)
        !4 = !DILocation(line: 1, column: {column}, scope: !3)"#
    )?;
    Ok(ir)
}

pub(crate) fn kernel(module: &Module<'_>) -> Result<Value> {
    module.function(KERNEL).context("the kernel is gone")
}

/// Gives the kernel its real name.
pub(crate) fn name_kernel(module: &Module<'_>, name: &str) -> Result<()> {
    if let Some(other) = module.function(name).or(module.variable(name)) {
        other.rename(&format!("{name}_other"));
    }
    kernel(module)?.rename(name);
    Ok(())
}
