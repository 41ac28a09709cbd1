//! What the builder writes and the runtime reads.

/// A set of values that an integer of the kernel can have. Each `u8` but a register's is a width in bits.
/// An `Id` is the index of another step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Step<Id = u16> {
    /// This value.
    Constant(i64),
    /// Any value.
    Any(u8),
    /// What the kernel's first parameter holds at this offset in bytes.
    Parameter(u8, u16),
    /// `tid`, `ctaid`, `ntid` and `nctaid`, in x, y and z, as 0 to 11.
    Register(u8),
    /// An operation that wraps.
    Binary(Operation, u8, Id, Id),
    /// A narrower value, extended with zeros.
    Unsigned(u8, Id),
    /// The low bits of a wider value.
    Truncate(u8, Id),
    /// The values of the first that stand in the relation to some value of the second.
    Where(Relation, u8, Id, Id),
    /// The first, unless the second has no value.
    Gate(Id, Id),
    /// The values of both.
    Join(Id, Id),
    /// A loop's variable: its value on entry, and its value on coming round.
    Loop(u8, Id, Id),
}

impl<Id> Step<Id> {
    /// The same step, with other names for the steps that it uses.
    pub fn map<New>(self, mut rename: impl FnMut(Id) -> New) -> Step<New> {
        use Step::*;
        match self {
            Constant(value) => Constant(value),
            Any(bits) => Any(bits),
            Parameter(bits, offset) => Parameter(bits, offset),
            Register(register) => Register(register),
            Binary(operation, bits, a, b) => Binary(operation, bits, rename(a), rename(b)),
            Unsigned(bits, a) => Unsigned(bits, rename(a)),
            Truncate(bits, a) => Truncate(bits, rename(a)),
            Where(relation, bits, a, b) => Where(relation, bits, rename(a), rename(b)),
            Gate(a, b) => Gate(rename(a), rename(b)),
            Join(a, b) => Join(rename(a), rename(b)),
            Loop(bits, a, b) => Loop(bits, rename(a), rename(b)),
        }
    }
}

/// An integer operation of the kernel. Those that care take their operands as unsigned, unless named `Signed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    SignedDivide,
    SignedRemainder,
    ShiftLeft,
    ShiftRight,
    SignedShiftRight,
    And,
    /// `|` or `^`.
    Merge,
    Min,
    Max,
    SignedMin,
    SignedMax,
    SaturatingSubtract,
    /// The difference, or zero if the first is less than the second.
    SignedExcess,
}

/// A comparison. `Below` and `Above` are unsigned, `Less` and `Greater` signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Relation {
    Equal,
    NotEqual,
    Below,
    NotBelow,
    Above,
    NotAbove,
    Less,
    NotLess,
    Greater,
    NotGreater,
}
