//! Makes a recursion that is too deep a panic. An overflowing stack would end CUDA for the process.
//!
//! Each function that may recurse starts by comparing the stack pointer with the kernel's, which
//! counts the spills and saved registers that only the driver's compiler knows. The checks go in
//! before inlining, like any other panic. Those that are in no cycle after it are taken out again.

use anyhow::{Context as _, Result};

use super::call_graph::CallGraph;
use super::intrinsics::STACK_TEST;
use super::lines::{KERNEL_FILE, add_panic_place};
use super::stack;
use super::wrapper::kernel;
use crate::llvm::{Builder, Context, Location, Module, Target, Value, opcode};
use crate::model::{FilePosition, Position};

/// What a recursion gets beyond one pass through its functions. The driver keeps this much for every
/// thread that the card can hold, which is about 1 GiB on an H100.
const RECURSION_BYTES: u64 = 4096;

/// The device crate's function that panics if the stack is full.
const CHECK: &str = "sikl_soft_check_stack";

/// Every thread's stack starts at the same address of its own memory, and grows down.
const MEASURE: &str = r#"
@sikl_stack_top = internal addrspace(3) global i32 undef, align 4

define void @sikl_note_stack_top() alwaysinline {
  %here = call i32 asm sideeffect "stacksave.u32 $0;", "=r"()
  store i32 %here, ptr addrspace(3) @sikl_stack_top
  ret void
}

define i32 @sikl_measure_stack() alwaysinline {
  %here = call i32 asm sideeffect "stacksave.u32 $0;", "=r"()
  %top = load i32, ptr addrspace(3) @sikl_stack_top
  %used = sub i32 %top, %here
  %full = icmp ugt i32 %used, ALLOWED
  %answer = zext i1 %full to i32
  ret i32 %answer
}
"#;

/// `places` are those of the kernel's panics.
pub(crate) fn add_checks(
    module: &Module<'_>,
    calls: &CallGraph,
    places: &mut Vec<FilePosition>,
) -> Result<()> {
    let check = module.function(CHECK).context("the check of the stack is gone")?;
    // `settle_checks` goes by the function that each check is in.
    check.add_attribute("alwaysinline");
    let mut recursive = calls.recursive(true);
    // `core`'s formatters call each other through pointers, but only as deep as the user's code nests them.
    if !recursive.iter().any(|&function| users_place(function).is_some()) {
        recursive = calls.recursive(false);
    }
    // In the module's order, so that the places have the same numbers in every build.
    for function in module.functions().into_iter().filter(|function| recursive.contains(function)) {
        let kernels =
            FilePosition { file: KERNEL_FILE.into(), at: Position { line: 1, column: 0 } };
        let place = add_panic_place(module, places, users_place(function).unwrap_or(kernels));
        call_first(function, check, &[place]);
    }
    Ok(())
}

/// Completes the checks that an inlined kernel still needs. Returns the bytes of stack that they
/// let its callees take, or 0 if there are none.
pub(crate) fn settle_checks(module: &Module<'_>, context: &Context) -> Result<u64> {
    let Some(test) = module.function(STACK_TEST) else { return Ok(0) };
    let recursive = CallGraph::of(module).recursive(true);
    let (needed, idle): (Vec<_>, Vec<_>) =
        test.users().into_iter().partition(|call| recursive.contains(&call.function()));
    for call in idle {
        call.replace_by(call.ty().zero());
        call.erase();
    }
    let mut allowed = 0;
    if !needed.is_empty() {
        allowed = stack::bytes_of_callees(module)? + RECURSION_BYTES;
        module.link(context.parse(&MEASURE.replace("ALLOWED", &allowed.to_string()))?)?;
        let linked = |name| module.function(name).inspect(|function| function.make_internal());
        let (note, measure) = linked("sikl_note_stack_top")
            .zip(linked("sikl_measure_stack"))
            .context("the measure of the stack is gone")?;
        test.replace_by(measure);
        call_first(kernel(module)?, note, &[]);
    }
    module.run("always-inline,function(sccp,simplifycfg),globaldce", &Target::neutral())?;
    Ok(allowed)
}

fn start_of(function: Value) -> Option<Location> {
    function.instructions().into_iter().find_map(|first| first.locations().last())
}

/// Where the function starts, if it is the user's.
fn users_place(function: Value) -> Option<FilePosition> {
    let start = start_of(function)?;
    start.is_users().then(|| FilePosition { file: start.file(), at: start.position() })
}

fn call_first(function: Value, callee: Value, arguments: &[Value]) {
    // Inlining the call splits the block, and a variable outside the first block has no fixed place.
    let entry = function.blocks()[0].instructions();
    let start =
        entry.iter().rposition(|first| first.is(opcode::VARIABLE)).map_or(0, |last| last + 1);
    let call = Builder::before(entry[start]).call(callee, arguments);
    if let Some(at) = start_of(function) {
        call.set_location(at);
    }
}
