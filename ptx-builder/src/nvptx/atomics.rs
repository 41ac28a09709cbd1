//! Mends what LLVM's PTX target does to atomics.

use crate::llvm::{Builder, Module, opcode, ordering};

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
