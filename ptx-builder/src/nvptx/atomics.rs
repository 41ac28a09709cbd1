//! Mends what LLVM's PTX target does to atomics.

use anyhow::Result;

use super::intrinsics::{EXACT_FLOAT_ADD, FLOAT_ADD};
use crate::llvm::{Builder, Module, Value, opcode, ordering};

/// PTX has no atomics on a thread's own variables, and `core`'s can be in one. So each first asks
/// where its address is, which LLVM answers at compile time where it can. A cell is never there.
pub(crate) fn allow_atomics_on_variables(module: &Module<'_>) -> Result<()> {
    let mut functions = module.functions();
    functions.retain(|function| !function.name().starts_with("sikl_"));
    for instruction in functions.into_iter().flat_map(Value::instructions) {
        let address = match instruction.opcode() {
            opcode::READ_MODIFY_WRITE | opcode::COMPARE_EXCHANGE => 0,
            opcode::LOAD if instruction.ordering() != 0 => 0,
            opcode::STORE if instruction.ordering() != 0 => 1,
            _ => continue,
        };
        let either = atomic_or_plain(module, instruction, address)?;
        instruction.replace_by(Builder::before(instruction).call(either, &instruction.operands()));
        instruction.erase();
    }
    Ok(())
}

/// A function that does what `atomic` does, with its operands as parameters. No other thread can
/// reach a variable, so plain accesses will do there.
fn atomic_or_plain(module: &Module<'_>, atomic: Value, address: usize) -> Result<Value> {
    let types: Vec<_> = atomic.operands().into_iter().map(Value::ty).collect();
    let signature = atomic.ty().function(&types);
    let parameters = |function: Value| {
        (0..types.len()).map(|index| function.parameter(index)).collect::<Vec<_>>()
    };
    let add_copy = |function: Value| {
        let (builder, block) = Builder::in_new_block(function);
        let copy = builder.copy(atomic, &parameters(function));
        copy.remove_metadata("dbg");
        builder.return_result_of(copy);
        block
    };
    let plain = module.add_function("sikl_plain_access", signature);
    add_copy(plain);
    plain.run("lower-atomic")?;

    let either = module.add_function("sikl_atomic_or_plain", signature);
    let ((test, _), (local, if_local)) =
        (Builder::in_new_block(either), Builder::in_new_block(either));
    local.return_result_of(local.call(plain, &parameters(either)));
    let question = types[address].of_width(1).function(&[types[address]]);
    let is_local = module.declare("llvm.nvvm.isspacep.local", question);
    test.branch(test.call(is_local, &[either.parameter(address)]), if_local, add_copy(either));
    Ok(either)
}

/// PTX's atomic addition takes a subnormal `f32` for zero, which strict mode does not allow.
pub(crate) fn keep_subnormals(module: &Module<'_>) {
    let Some((add, exact)) = module.function(FLOAT_ADD).zip(module.function(EXACT_FLOAT_ADD))
    else {
        return;
    };
    for call in add.users().into_iter().filter(|call| call.function() != exact) {
        call.set_operand(call.operands().len() - 1, exact);
    }
}

/// LLVM aborts on a `compiler_fence`. It has done its work once the passes have run, since nothing
/// interrupts a GPU thread to look at its memory.
pub(crate) fn drop_compiler_fences(module: &Module<'_>) {
    let mut fences = module.instructions();
    fences.retain(|fence| fence.opcode() == opcode::FENCE && fence.is_for_one_thread());
    fences.into_iter().for_each(Value::erase);
}

/// LLVM emits a read-modify-write as relaxed whatever its ordering, so put that into fences.
pub(crate) fn keep_atomic_orderings(module: &Module<'_>) {
    use ordering::*;
    for atomic in module
        .instructions()
        .into_iter()
        .filter(|instruction| instruction.opcode() == opcode::READ_MODIFY_WRITE)
    {
        let order = atomic.ordering();
        if matches!(order, RELEASE | ACQUIRE_RELEASE | SEQUENTIAL) {
            Builder::before(atomic)
                .fence(if order == SEQUENTIAL { SEQUENTIAL } else { ACQUIRE_RELEASE }, atomic);
        }
        if let Some(next) =
            atomic.next().filter(|_| matches!(order, ACQUIRE | ACQUIRE_RELEASE | SEQUENTIAL))
        {
            Builder::before(next).fence(ACQUIRE_RELEASE, atomic);
        }
    }
}
