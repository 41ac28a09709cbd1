//! What single instructions mean: conditions, registers and intrinsics.

use sikl_proof::Operation::{self, *};
use sikl_proof::Relation::{self, *};

use crate::llvm::{Value, opcode};

/// LLVM's integer predicates in its order, each with its negation and with its operands swapped.
#[rustfmt::skip]
pub(super) const RELATIONS: [(Relation, usize, usize); 10] = [
    (Equal, 1, 0), (NotEqual, 0, 1),
    (Above, 5, 4), (NotBelow, 4, 5), (Below, 3, 2), (NotAbove, 2, 3),
    (Greater, 9, 8), (NotLess, 8, 9), (Less, 7, 6), (NotGreater, 6, 7),
];
pub(super) const EQUAL: usize = 0;
pub(super) const NOT_EQUAL: usize = 1;

/// What it takes for a condition to have a given truth.
///
/// A condition that has a truth is not poison, and so neither are the parts that decide it. Constants
/// are read as signed, which makes a true one -1.
pub(super) enum Logic {
    /// Both of these have that truth.
    Both(Value, Value),
    /// One of these has it.
    Either(Value, Value),
    /// This one has this truth.
    Same(Value, bool),
    Compare(usize, Value, Value),
    Unknown,
}

impl Logic {
    pub(super) fn of(condition: Value, holds: bool) -> Self {
        if !condition.is_instruction() {
            return Logic::Unknown;
        }
        let (is_and, first, second) = match (condition.opcode(), &condition.operands()[..]) {
            // An `Option<&T>` is `Some` only if the arm that is not null was chosen.
            (opcode::COMPARE, &[left, right])
                if left.ty().is_generic_pointer()
                    && left.is(opcode::SELECT)
                    && left.operands()[1..].contains(&right)
                    && condition.predicate() == if holds { NOT_EQUAL } else { EQUAL } =>
            {
                return Logic::Same(left.operands()[0], left.operands()[1] != right);
            }
            (opcode::COMPARE, &[left, right])
                if left.ty().integer_bits().is_some() || left.ty().is_generic_pointer() =>
            {
                let relation = condition.predicate();
                return Logic::Compare(
                    if holds { relation } else { RELATIONS[relation].1 },
                    left,
                    right,
                );
            }
            (opcode::XOR, &[inner, all]) if all.constant() == Some(-1) => {
                return Logic::Same(inner, !holds);
            }
            // Frozen poison may have either truth, whatever its operands are.
            (opcode::FREEZE, &[inner]) if is_never_poison(inner) => {
                return Logic::Same(inner, holds);
            }
            (opcode::AND, &[first, second]) => (true, first, second),
            (opcode::OR, &[first, second]) => (false, first, second),
            (opcode::SELECT, &[first, second, no]) if no.constant() == Some(0) => {
                (true, first, second)
            }
            (opcode::SELECT, &[first, yes, second]) if yes.constant() == Some(-1) => {
                (false, first, second)
            }
            _ => return Logic::Unknown,
        };
        if is_and == holds { Logic::Both(first, second) } else { Logic::Either(first, second) }
    }

    /// The simplest conditions that must all have their truth.
    pub(super) fn parts(condition: Value, holds: bool) -> Vec<(Value, bool)> {
        match Logic::of(condition, holds) {
            Logic::Both(first, second) => {
                [Logic::parts(first, holds), Logic::parts(second, holds)].concat()
            }
            Logic::Same(inner, holds) => Logic::parts(inner, holds),
            _ => vec![(condition, holds)],
        }
    }
}

/// Whether the value is a constant, a register or a parameter, or comes from such by operations that make no poison.
pub(super) fn is_never_poison(value: Value) -> bool {
    let is_plain =
        [opcode::ZERO_EXTEND, opcode::COMPARE, opcode::AND].iter().any(|&plain| value.is(plain));
    value.constant().is_some()
        || register(value).is_some()
        || (value.is(opcode::LOAD)
            && value.operands()[0].offset_in_params(value.function()).is_some())
        || (is_plain && !value.has_flags() && value.operands().into_iter().all(is_never_poison))
}

/// The width and the offset of the number that `load` reads, if the host has it when it proves a launch.
pub(super) fn known_parameter(load: Value, kernel: Value) -> Option<(u8, u16)> {
    /// The bytes before this hold the address of the launch's fault slot, which is chosen later.
    const FIRST_KNOWN_BYTE: i64 = 8;
    let offset = load.is(opcode::LOAD).then(|| load.operands()[0].offset_in_params(kernel))??;
    let bits = load.ty().integer_bits().filter(|bits| bits.is_multiple_of(8))?;
    (offset >= FIRST_KNOWN_BYTE).then_some((bits as u8, offset as u16))
}

pub(super) fn width(value: Value) -> u8 {
    value.ty().integer_bits().unwrap_or(64) as u8
}

/// A narrow sum that is extended with its sign, as LLVM writes it: a shift left, an addition and a shift back.
pub(super) struct LowBits {
    pub(super) whole: Value,
    pub(super) added: i64,
    pub(super) kept: u8,
}

pub(super) fn low_bits(value: Value) -> Option<LowBits> {
    let back = Some(value).filter(|value| value.is(opcode::SIGNED_SHIFT_RIGHT))?.operands();
    let shift = back[1].constant().filter(|shift| (0..width(value).into()).contains(shift))?;
    let (shifted, added) = match back[0].is(opcode::ADD).then(|| back[0].operands()) {
        // The number's low bits meet only zeros, so they carry nothing.
        Some(sum) => (sum[0], sum[1].constant()? >> shift),
        None => (back[0], 0),
    };
    let forth = Some(shifted).filter(|value| value.is(opcode::SHIFT_LEFT))?.operands();
    (forth[1] == back[1]).then(|| LowBits {
        whole: forth[0],
        added,
        kept: width(value) - shift as u8,
    })
}

pub(super) fn register(value: Value) -> Option<u8> {
    let name = Some(value).filter(|value| value.is_instruction())?.callee()?.name();
    let (register, axis) = name.strip_prefix("llvm.nvvm.read.ptx.sreg.")?.split_once('.')?;
    let register =
        ["tid", "ctaid", "ntid", "nctaid"].iter().position(|known| *known == register)?;
    Some((3 * register + "xyz".find(axis)?) as u8)
}

/// The operation and the operands of a result that comes beside an overflow flag.
pub(super) fn checked(value: Value) -> Option<(Operation, Value, Value)> {
    let call =
        Some(value).filter(|value| value.is(opcode::EXTRACT) && width(*value) > 1)?.operands()[0];
    Some((intrinsic(call, true)?, call.operands()[0], call.operands()[1]))
}

/// The operation that a call to an intrinsic performs. Beside an overflow flag, the result wraps.
pub(super) fn intrinsic(call: Value, with_overflow: bool) -> Option<Operation> {
    let name = Some(call).filter(|call| call.is_instruction())?.callee()?.name();
    Some(match (name.strip_prefix("llvm.")?.rsplit_once('.')?.0, with_overflow) {
        ("umin", false) => Min,
        ("umax", false) => Max,
        ("smin", false) => SignedMin,
        ("smax", false) => SignedMax,
        ("usub.sat", false) => SaturatingSubtract,
        ("uadd.with.overflow" | "sadd.with.overflow", true) => Add,
        ("usub.with.overflow" | "ssub.with.overflow", true) => Subtract,
        ("umul.with.overflow" | "smul.with.overflow", true) => Multiply,
        _ => return None,
    })
}
