//! What is particular to PTX: intrinsics, maths, and guards against the bugs of its compilers.

pub(crate) mod assembler_bugs;
pub(crate) mod assembly;
pub(crate) mod atomics;
pub(crate) mod call_graph;
pub(crate) mod float_bits;
pub(crate) mod halves;
pub(crate) mod intrinsics;
pub(crate) mod lanes;
pub(crate) mod lines;
pub(crate) mod llvm_bugs;
pub(crate) mod maths;
pub(crate) mod panics;
pub(crate) mod recursion;
pub(crate) mod refusals;
pub(crate) mod stack;
pub(crate) mod tiles;
pub(crate) mod wrapper;
