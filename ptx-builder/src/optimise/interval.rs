//! What an integer's own expression says of its size, whatever the launch.

use crate::llvm::{Value, opcode};

const MOST_DEPTH: u32 = 8;

/// Whether the integer, read as signed, is from `least` to `greatest` unless it is poison.
pub(super) fn is_within(value: Value, least: i64, greatest: i64) -> bool {
    value.ty().integer_bits().is_some() && {
        let (low, high) = interval(MOST_DEPTH, value);
        i128::from(least) <= low && high <= i128::from(greatest)
    }
}

/// No flag such as `nuw` is relied on. Nothing is known of a frozen value, which may have been poison.
fn interval(depth: u32, value: Value) -> (i128, i128) {
    let half = |value: Value| 1i128 << (value.ty().integer_bits().unwrap_or(65) - 1);
    let any = (-half(value), half(value) - 1);
    if let Some(constant) = value.constant() {
        return (constant.into(), constant.into());
    }
    if depth == 0 || !value.is_instruction() || value.ty().integer_bits().is_none() {
        return any;
    }
    let operands = value.operands();
    let of = |index: usize| interval(depth - 1, operands[index]);
    let natural = |index: usize| Some(of(index)).filter(|&(low, _)| low >= 0).map(|(_, high)| high);
    let up_to = |high: Option<i128>| high.map_or(any, |high| (0, high));
    let least = || up_to(natural(0).into_iter().chain(natural(1)).min());
    let either = |a: (i128, i128), b: (i128, i128)| (a.0.min(b.0), a.1.max(b.1));
    let callee = value.callee().map(Value::name).unwrap_or_default();
    let (low, high) = match value.opcode() {
        opcode::AND => least(),
        opcode::CALL if callee.starts_with("llvm.umin.") => least(),
        opcode::CALL if callee.starts_with("llvm.umax.") => either(of(0), of(1)),
        opcode::SELECT => either(of(1), of(2)),
        opcode::ADD => {
            let (a, b) = (of(0), of(1));
            (a.0 + b.0, a.1 + b.1)
        }
        opcode::SUBTRACT => {
            let (a, b) = (of(0), of(1));
            (a.0 - b.1, a.1 - b.0)
        }
        opcode::OR => up_to(natural(0).and_then(|a| Some(a + natural(1)?))),
        opcode::MULTIPLY => up_to(natural(0).and_then(|a| Some(a * natural(1)?))),
        opcode::REMAINDER => up_to(natural(1)),
        opcode::DIVIDE | opcode::SHIFT_RIGHT => up_to(natural(0)),
        opcode::ZERO_EXTEND => (0, natural(0).unwrap_or(2 * half(operands[0]) - 1)),
        opcode::SIGN_EXTEND | opcode::TRUNCATE => of(0),
        _ => any,
    };
    // A result that does not fit its type has wrapped.
    if any.0 <= low && high <= any.1 { (low, high) } else { any }
}
