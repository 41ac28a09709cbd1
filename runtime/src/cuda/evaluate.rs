//! What PTX's instructions on predicates and on integers of 32 and 64 bits compute.

/// The result's width, which is 1 for a predicate, and its value. `None` for any other instruction, and
/// where PTX leaves the result open.
pub(super) fn evaluate(instruction: &str, operands: &[u64]) -> Option<(u32, u64)> {
    let (operation, ty) = instruction.rsplit_once('.')?;
    let bits = match ty {
        "pred" => 1,
        "b32" | "u32" | "s32" => 32,
        "b64" | "u64" | "s64" => 64,
        _ => return None,
    };
    let is_signed = ty.starts_with('s');
    let number = |raw: u64| match is_signed {
        true => i128::from((raw << (64 - bits)).cast_signed() >> (64 - bits)),
        false => i128::from(cut(raw, bits)),
    };
    // It has 32 bits, whatever the instruction's type.
    let amount = |raw: u64| Some(raw as u32).filter(|&by| by < bits);
    let (bits, value) = match (operation, operands) {
        ("mov", &[a]) => (bits, number(a)),
        ("cvt.u32" | "cvt.s32", &[a]) => (32, number(a)),
        ("cvt.u64" | "cvt.s64", &[a]) => (64, number(a)),
        ("add", &[a, b]) => (bits, number(a) + number(b)),
        ("sub", &[a, b]) => (bits, number(a) - number(b)),
        ("neg", &[a]) => (bits, -number(a)),
        ("mul.lo", &[a, b]) => (bits, a.wrapping_mul(b).into()),
        ("mad.lo", &[a, b, c]) => (bits, a.wrapping_mul(b).wrapping_add(c).into()),
        ("mul.hi", &[a, b]) if bits == 32 => (32, (number(a) * number(b)) >> 32),
        ("mad.hi", &[a, b, c]) if bits == 32 => (32, ((number(a) * number(b)) >> 32) + number(c)),
        ("mul.wide", &[a, b]) if bits == 32 => (64, number(a) * number(b)),
        ("mad.wide", &[a, b, c]) if bits == 32 => (64, number(a) * number(b) + i128::from(c)),
        ("div", &[a, b]) if number(a) >= 0 && number(b) > 0 => (bits, number(a) / number(b)),
        ("rem", &[a, b]) if number(a) >= 0 && number(b) > 0 => (bits, number(a) % number(b)),
        ("min", &[a, b]) => (bits, number(a).min(number(b))),
        ("max", &[a, b]) => (bits, number(a).max(number(b))),
        ("and", &[a, b]) => (bits, (a & b).into()),
        ("or", &[a, b]) => (bits, (a | b).into()),
        ("xor", &[a, b]) => (bits, (a ^ b).into()),
        ("not", &[a]) => (bits, (!a).into()),
        ("shl", &[a, by]) => (bits, (a << amount(by)?).into()),
        ("shr", &[a, by]) => (bits, number(a) >> amount(by)?),
        ("bfe", &[a, start, len]) if !is_signed => {
            (bits, number(a) >> amount(start)? & ((1 << amount(len)?) - 1))
        }
        ("popc", &[a]) => (32, cut(a, bits).count_ones().into()),
        ("selp", &[a, b, is_first]) => (bits, number(if is_first != 0 { a } else { b })),
        ("setp.eq", &[a, b]) => (1, (number(a) == number(b)).into()),
        ("setp.ne", &[a, b]) => (1, (number(a) != number(b)).into()),
        ("setp.lt", &[a, b]) => (1, (number(a) < number(b)).into()),
        ("setp.le", &[a, b]) => (1, (number(a) <= number(b)).into()),
        ("setp.gt", &[a, b]) => (1, (number(a) > number(b)).into()),
        ("setp.ge", &[a, b]) => (1, (number(a) >= number(b)).into()),
        _ => return None,
    };
    Some((bits, cut(value as u64, bits)))
}

fn cut(value: u64, bits: u32) -> u64 {
    value & u64::MAX >> (64 - bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUS_TWO: u64 = 0xffff_fffe;

    #[test]
    fn the_type_decides_the_sign_and_the_width() {
        for (instruction, operands, result) in [
            ("max.s32", &[MINUS_TWO, 1][..], (32, 1)),
            ("max.u32", &[MINUS_TWO, 1], (32, MINUS_TWO)),
            ("min.s64", &[MINUS_TWO, 1], (64, 1)),
            ("shr.s32", &[MINUS_TWO, 1], (32, 0xffff_ffff)),
            ("shr.b32", &[u64::MAX, 28], (32, 15)),
            ("shl.b32", &[MINUS_TWO, 4], (32, 0xffff_ffe0)),
            ("setp.lt.s32", &[MINUS_TWO, 0], (1, 1)),
            ("setp.lt.u32", &[MINUS_TWO, 0], (1, 0)),
            ("setp.eq.b32", &[MINUS_TWO, u64::MAX - 1], (1, 1)),
            ("mad.wide.s32", &[MINUS_TWO, 3, 1 << 32], (64, (1 << 32) - 6)),
            ("mul.wide.u32", &[MINUS_TWO, 2], (64, 2 * MINUS_TWO)),
            ("cvt.u64.s32", &[MINUS_TWO], (64, u64::MAX - 1)),
            ("cvt.s64.u32", &[MINUS_TWO], (64, MINUS_TWO)),
            ("div.u32", &[MINUS_TWO, 2], (32, 0x7fff_ffff)),
            ("bfe.u32", &[0x1234, 4, 8], (32, 0x23)),
            ("popc.b64", &[u64::MAX], (32, 64)),
            ("not.pred", &[1], (1, 0)),
            ("mov.pred", &[u64::MAX], (1, 1)),
            ("selp.b64", &[4, 5, 0], (64, 5)),
        ] {
            assert_eq!(evaluate(instruction, operands), Some(result), "{instruction}");
        }
    }

    #[test]
    fn what_is_not_certain_has_no_value() {
        for (instruction, operands) in [
            ("div.u32", [1, 0]),
            ("rem.s32", [MINUS_TWO, 3]),
            ("shl.b32", [1, 32]),
            ("add.cc.u32", [1, 2]),
            ("add.s16", [1, 2]),
        ] {
            assert_eq!(evaluate(instruction, &operands), None, "{instruction}");
        }
    }
}
