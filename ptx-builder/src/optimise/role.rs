//! What kind of work an instruction does.

use crate::llvm::{Value, opcode};

#[derive(PartialEq)]
pub(super) enum Role {
    /// Its result is all that it does.
    Pure,
    Effect,
    /// It only tells LLVM something, which may not hold of a copy.
    Hint,
    /// It may do anything, such as wait for other threads.
    Unknown,
}

pub(super) fn role(instruction: Value) -> Role {
    use opcode::*;
    match instruction.opcode() {
        LOAD if instruction.is_plain_access() => Role::Pure,
        LOAD | STORE | FENCE | COMPARE_EXCHANGE | READ_MODIFY_WRITE => Role::Effect,
        CALL => match instruction.callee().map(Value::name).unwrap_or_default() {
            name if name == "llvm.assume" || name.ends_with("noalias.scope.decl") => Role::Hint,
            name if name.starts_with("llvm.mem") => Role::Effect,
            _ if instruction.is_pure_call() => Role::Pure,
            _ => Role::Unknown,
        },
        _ => Role::Pure,
    }
}

/// Whether it is a load in the kernel of anything but the launch's parameters.
pub(super) fn loads_data(instruction: Value) -> bool {
    instruction.is(opcode::LOAD)
        && instruction.address().offset_in_params(instruction.function()).is_none()
}
