//! Keeps the formatting code of `core`'s common panics out of kernels.

use crate::llvm::{Module, Value};

/// Functions of `core` that would bring formatting code into most kernels, and their stand-ins.
const STAND_INS: &[(&str, &str)] = &[
    ("core::panicking::panic_bounds_check", "sikl_panic_bounds_check"),
    ("core::slice::index::slice_index_fail", "sikl_slice_index_fail"),
    ("core::option::expect_failed", "sikl_expect_failed"),
];
pub(crate) const CLAMP_STAND_IN: &str = "sikl_clamp_failed";

pub(crate) fn use_stand_ins(module: &Module<'_>) {
    for function in module.functions() {
        let name = function.name();
        // Demangling every name would be slow.
        let is_it = |path: &str| {
            path.rsplit(':').next().is_some_and(|last| name.contains(last))
                && path == function.path()
        };
        if let Some((_, stand_in)) = STAND_INS.iter().find(|(path, _)| is_it(path)) {
            function.replace_by(module.declare(stand_in, function.held_type()));
        }
    }
}

pub(crate) fn spare_clamp_its_formatting(module: &Module<'_>) {
    let Some(stand_in) = module.function(CLAMP_STAND_IN) else { return };
    let panics =
        module.functions().into_iter().filter(|function| function.name().contains("panic_fmt"));
    for call in panics
        .filter(|panic| panic.held_type() == stand_in.held_type())
        .flat_map(Value::users)
        .filter(|user| user.is_instruction())
    {
        if call.locations().any(|at| !at.is_users() && at.function() == "clamp") {
            call.set_operand(call.operands().len() - 1, stand_in);
        }
    }
}
