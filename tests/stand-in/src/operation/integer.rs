//! Integers and predicates. They are worked on in 128 bits, and the result is cut to its type.

use super::Operation;
use crate::scalar::{Kind, Type};

pub(super) fn operation(words: &[&str], ty: Type) -> Option<Operation> {
    let (bits, wide) = (ty.bits, Type { bits: (2 * ty.bits).min(64), ..ty });
    // Amounts and positions are `u32`s, whatever the instruction's type.
    let amount = move |raw: u64| (raw as u32).min(bits);
    let field = move |raw: u64| u32::from(raw as u8).min(bits);
    let of = move |raw| ty.integer(raw);

    macro_rules! gives {
        ($result:expr, |$operands:pat_param| $value:expr) => {
            Box::new(move |$operands: [u64; 4]| $result.cut($value as u64))
        };
    }
    Some(match words {
        ["add"] => gives!(ty, |[a, b, ..]| a.wrapping_add(b)),
        ["sub"] => gives!(ty, |[a, b, ..]| a.wrapping_sub(b)),
        ["add", "sat"] => gives!(ty, |[a, b, ..]| ty.saturated(of(a) + of(b))),
        ["sub", "sat"] => gives!(ty, |[a, b, ..]| ty.saturated(of(a) - of(b))),
        ["mul" | "mad", "lo"] => gives!(ty, |[a, b, c, _]| a.wrapping_mul(b).wrapping_add(c)),
        ["mul" | "mad", "hi"] => {
            gives!(ty, |[a, b, c, _]| (of(a).wrapping_mul(of(b)) >> bits) + of(c))
        }
        ["mul" | "mad", "wide"] => gives!(wide, |[a, b, c, _]| of(a) * of(b) + i128::from(c)),
        // Dividing by zero gives some value, and no fault.
        ["div"] => gives!(ty, |[a, b, ..]| of(a).checked_div(of(b)).unwrap_or(-1)),
        ["rem"] => gives!(ty, |[a, b, ..]| of(a).checked_rem(of(b)).unwrap_or(-1)),
        ["neg"] => gives!(ty, |[a, ..]| a.wrapping_neg()),
        ["abs"] => gives!(ty, |[a, ..]| of(a).unsigned_abs()),
        ["min"] => gives!(ty, |[a, b, ..]| of(a).min(of(b))),
        ["max"] => gives!(ty, |[a, b, ..]| of(a).max(of(b))),
        ["min", "relu"] => gives!(ty, |[a, b, ..]| of(a).min(of(b)).max(0)),
        ["max", "relu"] => gives!(ty, |[a, b, ..]| of(a).max(of(b)).max(0)),
        ["sad"] => gives!(ty, |[a, b, c, _]| (of(a) - of(b)).abs() + of(c)),
        ["and"] => gives!(ty, |[a, b, ..]| a & b),
        ["or"] => gives!(ty, |[a, b, ..]| a | b),
        ["xor"] => gives!(ty, |[a, b, ..]| a ^ b),
        ["not"] => gives!(ty, |[a, ..]| !a),
        ["shl"] => gives!(ty, |[a, b, ..]| of(a) << amount(b)),
        ["shr"] => gives!(ty, |[a, b, ..]| of(a) >> amount(b)),
        ["shf", side @ ("l" | "r"), mode @ ("wrap" | "clamp")] => {
            let (is_left, wraps) = (*side == "l", *mode == "wrap");
            gives!(ty, |[low, high, by, _]| {
                let by = if wraps { by as u32 % 32 } else { amount(by) };
                (high << 32 | ty.cut(low)) >> if is_left { 32 - by } else { by }
            })
        }
        ["popc"] => gives!(ty, |[a, ..]| ty.cut(a).count_ones()),
        ["clz"] => gives!(ty, |[a, ..]| ty.cut(a).leading_zeros() - (64 - bits)),
        ["brev"] => gives!(ty, |[a, ..]| a.reverse_bits() >> (64 - bits)),
        ["bfe"] => gives!(ty, |[a, start, len, _]| match field(len) {
            0 => 0,
            bits => Type { bits, ..ty }.integer((of(a) >> field(start)) as u64),
        }),
        ["bfi"] => gives!(ty, |[new, old, start, len]| {
            let mask = ((1 << field(len)) - 1) << field(start);
            of(old) & !mask | of(new) << field(start) & mask
        }),
        ["prmt"] => gives!(ty, |[a, b, choices, _]| permuted(b << 32 | ty.cut(a), choices)),
        _ => return None,
    })
}

/// Each of four nibbles names a byte, and with its top bit asks for that byte's sign instead.
fn permuted(bytes: u64, choices: u64) -> u32 {
    u32::from_le_bytes([0, 4, 8, 12].map(|shift| {
        let byte = bytes.to_le_bytes()[(choices >> shift & 7) as usize];
        if choices >> shift & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    }))
}

/// The result and the new carry of an instruction that reads or writes the carry, which is their
/// last operand.
pub(crate) fn with_carry(words: &[&str], types: &[Type]) -> Option<[Operation; 2]> {
    let (words, writes) = words.strip_suffix(&["cc"]).map_or((words, false), |rest| (rest, true));
    let (&[ty], [name, half @ ..]) = (types, words) else { return None };
    let (name, reads) = name.strip_suffix('c').map_or((*name, false), |name| (name, true));
    if !(reads || writes) || !["add", "sub", "mad"].contains(&name) {
        return None;
    }
    let (plain, subtracts) = (Type { kind: Kind::Unsigned, ..ty }, name == "sub");
    let part = |is_carry: bool| -> Option<Operation> {
        let product = match (name, half) {
            ("mad", [half @ ("lo" | "hi")]) => Some(operation(&["mul", half], ty)?),
            ("add" | "sub", []) => None,
            _ => return None,
        };
        Some(Box::new(move |[a, b, c, carry]| {
            let (a, b) = product.as_ref().map_or((a, b), |product| (product([a, b, 0, 0]), c));
            let b = plain.integer(b) + i128::from(carry & u64::from(reads));
            let exact = plain.integer(a) + if subtracts { -b } else { b };
            match (is_carry, writes) {
                (false, _) => ty.cut(exact as u64),
                (true, true) => (exact >> ty.bits != 0).into(),
                (true, false) => carry,
            }
        }))
    };
    Some([part(false)?, part(true)?])
}
