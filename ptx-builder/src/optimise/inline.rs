//! Inlines one variant of one kernel, and runs LLVM's own passes on it.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::llvm::{Builder, Module, Target, Value, opcode};
use crate::model::FilePosition;
use crate::nvptx::call_graph::CallGraph;
use crate::nvptx::intrinsics::{LANE, SLOT};
use crate::nvptx::lanes::{INLINE_LIMIT, is_kept_apart};
use crate::nvptx::wrapper::{KERNEL, kernel};

/// The functions that report a failure or print. They stay calls, to keep kernels small.
const REPORT_PREFIX: &str = "sikl_report_";
/// Inlines from the leaves up. Jumps are threaded before anything turns a branch into a `select`.
const INLINE: &str = "cgscc(inline<only-mandatory>,function(sroa,early-cse,instsimplify,\
                      simplifycfg<no-speculate-blocks>,jump-threading)),globaldce";

/// In a kernel that is inlined from the top, smaller functions still go first.
const LEAF_LIMIT: usize = 1500;

/// Which calls are inlined first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    /// Each function is simplified before it is copied. One that would grow too large stays a call.
    FromLeaves,
    /// For operations on tiles, which are long and lie many calls deep. Each level would copy them again.
    FromTop,
}

/// Inlines everything and brings it to a plain form: loops are rotated, and short ones unrolled.
///
/// Returns the places of the calls of `sikl::unroll` that are in no loop.
pub(crate) fn simplify(
    module: &Module<'_>,
    target: &Target,
    order: Order,
) -> Result<Vec<FilePosition>> {
    module.internalise(|name| name == KERNEL);
    for report in
        module.functions().into_iter().filter(|function| function.name().starts_with(REPORT_PREFIX))
    {
        report.add_attribute("noinline");
    }
    // The variant is a constant, so this drops the other variants' code before it is inlined.
    module.run("globaldce,nvvm-reflect,ipsccp,globaldce", target)?;
    super::slow_paths::keep_roots_in_their_branches(module);
    let mut reached = HashMap::new();
    let limit = if order == Order::FromTop { LEAF_LIMIT } else { INLINE_LIMIT };
    force_inlining(kernel(module)?, limit, &mut reached);
    if order == Order::FromTop {
        for (function, &size) in &reached {
            // Each copy would get scopes of its own, and all that matters ends up in registers.
            if *function != kernel(module)? {
                function.remove_parameter_attribute("noalias");
            }
            if size == limit {
                function.remove_attribute("alwaysinline");
            }
        }
    }
    // Formatting code hangs on every panic until inlining shows that the message is fixed.
    let mut waiting = module.functions();
    waiting.retain(|function| !function.is_declaration() && !reached.contains_key(function));
    for function in waiting {
        function.add_attribute("optnone");
        if !function.instructions().into_iter().flat_map(Value::locations).any(|at| at.is_users()) {
            ["minsize", "optsize"].into_iter().for_each(|name| function.add_attribute(name));
        }
    }

    // LLVM does not thread jumps for a GPU, and without that the `Option` of every iterator stays in
    // its loop. These passes still leave barriers alone, which are `convergent`.
    let neutral = Target::neutral();
    module.run(INLINE, &neutral)?;
    if order == Order::FromTop {
        inline_from_top(module)?;
    }
    module.functions().into_iter().for_each(|function| function.remove_attribute("optnone"));
    keep_context_in_registers(module)?;
    super::stepped::test_the_variable(kernel(module)?);
    let idle_hints = super::unroll::mark_loops(module)?;
    module.run("thinlto-pre-link<O2>", &neutral)?;
    super::unroll::free_arrays(module, kernel(module)?)?;
    Ok(idle_hints)
}

pub(crate) fn optimise(module: &Module<'_>, target: &Target) -> Result<()> {
    module.run("default<O3>", target)
}

/// Marks everything that `function` calls for inlining, as nvcc does: a call on a GPU costs a
/// stack and hides which memory a pointer is in. Returns the size that `function` will have.
fn force_inlining(function: Value, limit: usize, sizes: &mut HashMap<Value, usize>) -> usize {
    if let Some(&size) = sizes.get(&function) {
        return size;
    }
    // What a recursive call sees.
    sizes.insert(function, limit);
    let instructions = function.instructions();
    let mut size = instructions.len();
    for call in instructions {
        let Some(callee) = call
            .callee()
            .filter(|callee| !callee.is_declaration() && !callee.name().starts_with(REPORT_PREFIX))
        else {
            continue;
        };
        let inlined = force_inlining(callee, limit, sizes);
        if !is_kept_apart(callee) && inlined < limit {
            callee.remove_attribute("noinline");
            call.remove_attribute("noinline");
            callee.add_attribute("alwaysinline");
            size += inlined;
        }
    }
    sizes.insert(function, size.min(limit));
    size.min(limit)
}

fn inline_from_top(module: &Module<'_>) -> Result<()> {
    let (kernel, recursive) = (kernel(module)?, CallGraph::of(module).recursive(false));
    let is_wanted = |callee: Value| {
        let stays = callee.name().starts_with(REPORT_PREFIX) || is_kept_apart(callee);
        !(callee.is_declaration() || stays || recursive.contains(&callee))
    };
    let mut tried = HashSet::new();
    loop {
        let mut calls = kernel.instructions();
        calls.retain(|call| call.callee().is_some_and(is_wanted));
        // With no cycles, the same callees come again only if LLVM refuses them.
        if calls.is_empty()
            || !tried.insert(calls.iter().map(|call| call.callee()).collect::<Vec<_>>())
        {
            break;
        }
        for call in calls {
            call.remove_attribute("noinline");
            call.add_attribute("alwaysinline");
        }
        module.run("always-inline", &Target::neutral())?;
    }
    module.run("globaldce", &Target::neutral())?;
    module.run(INLINE, &Target::neutral())
}

/// Gives the kernel private copies of the variables that a panic reports. Only if a function that
/// is not inlined can panic does the slot stay in shared memory too.
fn keep_context_in_registers(module: &Module<'_>) -> Result<()> {
    let kernel = kernel(module)?;
    for (name, variable) in
        [SLOT, LANE].into_iter().filter_map(|name| Some((name, module.variable(name)?)))
    {
        let private = Builder::before(kernel.instructions()[0]).variable(variable.held_type());
        let (inside, outside): (Vec<_>, Vec<_>) =
            variable.users().into_iter().partition(|user| user.function() == kernel);
        let stays_shared = name == SLOT && !outside.is_empty();
        for access in inside {
            match access.opcode() {
                opcode::LOAD => access.set_operand(0, private),
                _ if stays_shared => {
                    _ = Builder::before(access).store(access.operands()[0], private)
                }
                _ => access.set_operand(1, private),
            }
        }
        // Had a callee that can fail needed the lane, `lanes` would have moved it to shared memory.
        for access in outside.into_iter().filter(|_| name == LANE) {
            if access.opcode() != opcode::STORE {
                access.replace_by(variable.held_type().zero());
            }
            access.erase();
        }
    }
    Ok(())
}
