//! The numbers by which LLVM's C API names things. `check` compares them with the LLVM at hand.

/// LLVM's numbers for the instructions that the passes look at.
pub(crate) mod opcode {
    /// Any branch. [`Value::opcode`](crate::llvm::Value::opcode) gives this for the next two as well.
    pub(crate) const BRANCH: u32 = 2;
    /// What LLVM calls branches from version 23 on.
    pub(in crate::llvm) const JUMP: u32 = 70;
    pub(in crate::llvm) const CONDITIONAL_BRANCH: u32 = 71;
    pub(crate) const UNREACHABLE: u32 = 7;
    pub(crate) const ADD: u32 = 8;
    pub(crate) const FADD: u32 = 9;
    pub(crate) const SUBTRACT: u32 = 10;
    pub(crate) const FSUB: u32 = 11;
    pub(crate) const MULTIPLY: u32 = 12;
    pub(crate) const FMUL: u32 = 13;
    pub(crate) const DIVIDE: u32 = 14;
    pub(crate) const SIGNED_DIVIDE: u32 = 15;
    pub(crate) const FDIV: u32 = 16;
    pub(crate) const REMAINDER: u32 = 17;
    pub(crate) const SIGNED_REMAINDER: u32 = 18;
    pub(crate) const FREM: u32 = 19;
    pub(crate) const SHIFT_LEFT: u32 = 20;
    pub(crate) const SHIFT_RIGHT: u32 = 21;
    pub(crate) const SIGNED_SHIFT_RIGHT: u32 = 22;
    pub(crate) const AND: u32 = 23;
    pub(crate) const OR: u32 = 24;
    pub(crate) const XOR: u32 = 25;
    pub(crate) const VARIABLE: u32 = 26;
    pub(crate) const LOAD: u32 = 27;
    pub(crate) const STORE: u32 = 28;
    pub(crate) const ADDRESS: u32 = 29;
    pub(crate) const TRUNCATE: u32 = 30;
    pub(crate) const ZERO_EXTEND: u32 = 31;
    pub(crate) const SIGN_EXTEND: u32 = 32;
    pub(crate) const FLOAT_TO_UNSIGNED: u32 = 33;
    pub(crate) const FLOAT_TO_SIGNED: u32 = 34;
    pub(crate) const FLOAT_TRUNCATE: u32 = 37;
    pub(crate) const FLOAT_EXTEND: u32 = 38;
    pub(crate) const ADDRESS_TO_INTEGER: u32 = 39;
    pub(crate) const BIT_CAST: u32 = 41;
    pub(crate) const COMPARE: u32 = 42;
    pub(crate) const FLOAT_COMPARE: u32 = 43;
    pub(crate) const PHI: u32 = 44;
    pub(crate) const CALL: u32 = 45;
    pub(crate) const SELECT: u32 = 46;
    pub(crate) const EXTRACT: u32 = 53;
    pub(crate) const FENCE: u32 = 55;
    pub(crate) const COMPARE_EXCHANGE: u32 = 56;
    pub(crate) const READ_MODIFY_WRITE: u32 = 57;
    pub(crate) const NEGATE: u32 = 66;
    pub(crate) const FREEZE: u32 = 68;
}

/// LLVM's numbers for atomic orderings.
pub(crate) mod ordering {
    pub(crate) const ACQUIRE: u32 = 4;
    pub(crate) const RELEASE: u32 = 5;
    pub(crate) const ACQUIRE_RELEASE: u32 = 6;
    pub(crate) const SEQUENTIAL: u32 = 7;
}

/// LLVM's numbers for comparisons of integers.
pub(crate) mod predicate {
    /// The others follow in the order `ne ugt uge ult ule sgt sge slt sle`.
    pub(crate) const EQUAL: u32 = 32;
    pub(crate) const BELOW: u32 = 36;
}

/// LLVM's bits for what may be done to floating-point arithmetic.
pub(crate) mod fast_math {
    pub(crate) const REASSOCIATE: u32 = 1;
    pub(crate) const NO_SIGNED_ZEROS: u32 = 1 << 3;
    pub(crate) const RECIPROCAL: u32 = 1 << 4;
    pub(crate) const CONTRACT: u32 = 1 << 5;
    pub(crate) const APPROXIMATE: u32 = 1 << 6;
}
