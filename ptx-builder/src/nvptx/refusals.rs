//! Finds what an optimised kernel still needs and the GPU cannot give, and how it gets there.

use std::collections::HashSet;

use super::lines::PANIC_PLACE;
use crate::llvm::{Module, Value};
use crate::model::{FilePosition, Frame, Need, Refusal, STUB_PREFIX};

pub(crate) fn find(module: &Module<'_>) -> Vec<Refusal> {
    let mut refusals: Vec<Refusal> = Vec::new();
    let mut globals = module.globals().collect::<Vec<_>>();
    // Where memory is allocated says more than where it is freed.
    globals.sort_by_key(|global| global.name().contains("dealloc"));
    for global in globals.into_iter().filter(|global| global.is_declaration()) {
        let name = global.name();
        let need = match name.as_str() {
            "vprintf" | "sikl_local" => continue,
            _ if name.starts_with("llvm.")
                || name.starts_with(PANIC_PLACE)
                || global.users().is_empty() =>
            {
                continue;
            }
            _ if name.starts_with(STUB_PREFIX) => Need::Stub(name),
            _ if name.contains("__rust_") => Need::Allocation,
            _ if global.is_function() => Need::Foreign(global.path()),
            _ => Need::Static(global.path()),
        };
        if !refusals.iter().any(|refusal| refusal.need == need) {
            refusals.push(Refusal { need, chain: chain_to(global, &mut HashSet::new()) });
        }
    }
    refusals
}

/// A chain of calls from the kernel to a use of `value`.
fn chain_to(value: Value, seen: &mut HashSet<Value>) -> Vec<Frame> {
    // LLVM lists the newest use first.
    let Some(user) = value.users().into_iter().rev().find(|&user| seen.insert(user)) else {
        return Vec::new();
    };
    if !user.is_instruction() {
        return chain_to(user, seen);
    }
    chain_through(user, seen)
}

/// A chain of calls from the kernel to `instruction`.
pub(super) fn chain_through(instruction: Value, seen: &mut HashSet<Value>) -> Vec<Frame> {
    let mut chain = chain_to(instruction.function(), seen);
    let frames = instruction.locations().map(|at| Frame {
        function: at.function(),
        place: FilePosition { file: at.file(), at: at.position() },
        is_users: at.is_users(),
    });
    chain.extend(frames.collect::<Vec<_>>().into_iter().rev());
    chain
}
