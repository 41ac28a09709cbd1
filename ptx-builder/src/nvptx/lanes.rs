//! Lets a function that is not inlined say which of its thread's work-items has failed.
//!
//! A thread of a wide kernel, or of one with reductions, runs several. Their number, the lane, is
//! kept in a register of the kernel, where a callee cannot see it. So if a callee may fail, each
//! thread keeps its lane in shared memory instead.

use std::collections::HashMap;

use super::call_graph::{CallGraph, Callee};
use super::intrinsics::{LANE, LEAVE_ITEMS, SHARED_LANE};
use crate::llvm::{Builder, Module, Value};
use crate::model::Variant;

/// What every report of a failure calls.
const GET_LANE: &str = "sikl_get_lane";
/// A function that would grow beyond this many instructions is left to LLVM's judgement.
pub(crate) const INLINE_LIMIT: usize = 100_000;

/// Whether the function stays a call because it asks to. `core` asks that of its panics, but only
/// inlined do they fold to a plain report.
pub(crate) fn is_kept_apart(function: Value) -> bool {
    function.has_attribute("noinline") && !function.has_attribute("noreturn")
}

/// Whether something that `entry` calls may both stay a call and fail. A wrong yes costs a store for
/// each work-item, and only until LLVM finds that nothing reads it.
pub(crate) fn may_fail_in_a_call(entry: Value, calls: &CallGraph) -> bool {
    let (reached, recursive) = (calls.reached_from(Callee::Named(entry)), calls.recursive(false));
    let mut sizes = HashMap::new();
    let may_fail = |function| {
        let is_report =
            |callee: &Callee| matches!(callee, Callee::Named(it) if it.name() == GET_LANE);
        calls.reached_from(Callee::Named(function)).iter().any(is_report)
    };
    reached.iter().any(|&callee| match callee {
        Callee::Pointer => true,
        // It checks the stack.
        Callee::Named(function) if recursive.contains(&function) => true,
        Callee::Named(function) if function == entry || function.has_attribute("alwaysinline") => {
            false
        }
        Callee::Named(function) => {
            (is_kept_apart(function) || inlined_size(callee, calls, &mut sizes) >= INLINE_LIMIT)
                && may_fail(function)
        }
    })
}

fn inlined_size(caller: Callee, calls: &CallGraph, sizes: &mut HashMap<Callee, usize>) -> usize {
    let Callee::Named(function) = caller else { return 0 };
    if let Some(&size) = sizes.get(&caller) {
        return size;
    }
    // What a recursive call sees.
    sizes.insert(caller, 0);
    let callees = calls.callees(caller).iter().map(|&callee| inlined_size(callee, calls, sizes));
    let size = INLINE_LIMIT.min(function.instructions().len() + callees.sum::<usize>());
    sizes.insert(caller, size);
    size
}

/// Moves the lane to shared memory, if this variant has more than one.
pub(crate) fn share_with_callees(module: &Module<'_>, variant: Variant) {
    let has_lanes = variant == Variant::Wide || module.function(LEAVE_ITEMS).is_some();
    if has_lanes
        && let Some((lane, shared)) = module.variable(LANE).zip(module.function(SHARED_LANE))
    {
        for access in lane.users() {
            let address = Builder::before(access).call(shared, &[]);
            access.set_operand(access.operands().len() - 1, address);
        }
    }
}
