//! A module of PTX, in the form that threads run.

use std::ops::Range;

use crate::memory::Space;
use crate::operation::Operation;
use crate::scalar::Type;

#[derive(Default)]
pub(crate) struct Module {
    pub(crate) functions: Vec<Function>,
    /// The size of each shared variable. That of `None` is given by the launch.
    pub(crate) shared: Vec<Option<usize>>,
}

#[derive(Default)]
pub(crate) struct Function {
    pub(crate) name: String,
    /// Places in the frame, which holds the function's local variables too.
    pub(crate) parameters: Vec<Range<usize>>,
    pub(crate) result: Range<usize>,
    pub(crate) frame_bytes: usize,
    pub(crate) registers: usize,
    pub(crate) most_threads: Option<u32>,
    pub(crate) required_block: Option<[u32; 3]>,
    /// Empty if the function is only declared.
    pub(crate) code: Vec<Instruction>,
    /// Where each label leads: to one place in the code, or for a jump table to several.
    pub(crate) labels: Vec<Vec<usize>>,
}

pub(crate) type Register = usize;

/// Every function has these: for results that nothing reads, for a sum's carry, and for a result
/// that must wait until the operands have been read again.
pub(crate) const SINK: Register = 0;
pub(crate) const CARRY: Register = 1;
pub(crate) const HELD: Register = 2;

/// The registers that tell a thread where it is, in the order of [`Operand::Special`].
#[rustfmt::skip]
pub(crate) const SPECIAL: [&str; 13] = [
    "%tid.x", "%tid.y", "%tid.z", "%ctaid.x", "%ctaid.y", "%ctaid.z",
    "%ntid.x", "%ntid.y", "%ntid.z", "%nctaid.x", "%nctaid.y", "%nctaid.z", "%laneid",
];

#[derive(Clone, Copy)]
pub(crate) enum Operand {
    Register(Register),
    Constant(u64),
    /// The address of this offset in the frame.
    Frame(usize),
    Special(usize),
}

pub(crate) struct Instruction {
    /// It runs only if the predicate has this value.
    pub(crate) guard: Option<(Register, bool)>,
    pub(crate) action: Action,
    /// Its line in the module's text.
    pub(crate) line: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub(crate) ty: Type,
    /// `None` for a generic address.
    pub(crate) space: Option<Space>,
    pub(crate) base: Operand,
    pub(crate) offset: u64,
}

pub(crate) enum Action {
    Compute(Operation, Register, [Operand; 4]),
    Load(Access, Vec<Register>),
    Store(Access, Vec<Operand>),
    /// The operation takes the old value, and then the operands.
    Atomic(Access, Operation, Register, [Operand; 4]),
    /// To one of a label's places.
    Branch {
        label: usize,
        index: Operand,
    },
    /// The arguments and the result are variables in the frame.
    Call {
        function: Operand,
        arguments: Vec<usize>,
        result: usize,
    },
    Meet(Meeting, Register, [Operand; 4]),
    StackPointer(Register),
    Return,
    Exit,
    Trap,
}

/// An instruction that waits for the other threads of the block or of the warp.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Meeting {
    /// Gives how many threads' second operand holds.
    Barrier,
    WarpBarrier,
    Ballot,
    /// Gives the lanes whose operand is the thread's own.
    Match,
    ShuffleFrom,
    ShuffleUp,
    ShuffleXor,
    Part(PartMeeting),
}

/// An instruction for only some lanes of a warp. The last operand, if there is one, names them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PartMeeting {
    /// Gives the lanes that run it together.
    Present,
    Ballot,
    Shuffle,
}
