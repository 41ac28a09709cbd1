//! Line information, for profilers and debuggers.

use crate::llvm::Module;

/// Puts each instruction down to the user's line that led to it, not to a line of `core` or Sikl.
pub(crate) fn point_lines_at_user(module: &Module<'_>) {
    for function in module.functions() {
        // One line will do for all of a function that is not the user's.
        let mut first = None;
        for instruction in function.instructions() {
            first = first.or_else(|| instruction.locations().last());
            if let Some(location) = instruction.locations().find(|at| at.is_users()).or(first) {
                instruction.set_location(location);
            }
        }
    }
}
