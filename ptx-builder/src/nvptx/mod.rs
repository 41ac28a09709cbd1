//! What is particular to PTX: intrinsics, maths, and guards against the bugs of its compilers.

pub(crate) mod assembler_bugs;
pub(crate) mod atomics;
pub(crate) mod intrinsics;
pub(crate) mod lines;
pub(crate) mod maths;
pub(crate) mod panics;
pub(crate) mod refusals;
pub(crate) mod stack;
pub(crate) mod wrapper;
