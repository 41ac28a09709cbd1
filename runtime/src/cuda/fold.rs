//! Works out the integer instructions of some PTX whose operands are all constants.
//!
//! The driver's compiler does this for 64 bits only after it has chosen its addresses. A stride would
//! then cost two additions for each load, where it could be an offset.

use std::collections::HashMap;

use super::offsets::Offsets;

/// Registers have their names within one function.
const END_OF_FUNCTION: &str = "$L__func_end";

pub(super) fn fold_constants(ptx: &str) -> String {
    ptx.split_inclusive(END_OF_FUNCTION).map(fold_function).collect()
}

fn fold_function(text: &str) -> String {
    // A register that is written once has that value wherever it has any.
    let mut writes = HashMap::<&str, usize>::new();
    for register in text.split(';').flat_map(written) {
        *writes.entry(register).or_default() += 1;
    }
    // So has one that gets the same number in each of several blocks.
    let mut moves = HashMap::<(&str, u64), usize>::new();
    for (instruction, register, source) in text.lines().filter_map(parse) {
        if let (true, Some(number)) = (instruction.starts_with("mov."), literal(source))
            && let Some((_, value)) = evaluate(instruction, &[number])
        {
            *moves.entry((register, value)).or_default() += 1;
        }
    }
    moves.retain(|(register, _), count| writes.get(register) == Some(count));
    let mut known: HashMap<_, _> = moves.into_keys().collect();
    let (mut offsets, mut new) = (Offsets::default(), String::with_capacity(text.len()));
    for line in text.split_inclusive('\n') {
        let value = |source: &str| known.get(source).copied().or_else(|| literal(source));
        let with_offset = offsets.follow(line, value);
        let folded = parse(line).and_then(|(instruction, register, sources)| {
            let operands = sources.split(", ").map(value).collect::<Option<Vec<_>>>()?;
            Some((register, evaluate(instruction, &operands)?))
        });
        match folded {
            Some((register, (bits, value))) => {
                known.extend((writes.get(register) == Some(&1)).then_some((register, value)));
                new += &format!("\tmov.b{bits} {register}, {value:#x};\n");
            }
            None => new += &with_offset,
        }
    }
    new
}

/// The registers that a statement may write: all up to the end of its first operand.
pub(super) fn written(statement: &str) -> Vec<&str> {
    let (mut registers, mut in_list) = (Vec::new(), false);
    let code = statement.lines().map(|line| line.split("//").next().unwrap_or(line));
    for word in code.flat_map(str::split_whitespace) {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '%';
        registers.extend(word.split(|c| !is_in_name(c)).filter(|name| name.starts_with('%')));
        in_list = (in_list || word.contains('{')) && !word.contains('}');
        if word.ends_with(',') && !in_list && !registers.is_empty() {
            break;
        }
    }
    registers
}

/// An instruction's name, its first operand and the rest.
pub(super) fn parse(line: &str) -> Option<(&str, &str, &str)> {
    let (instruction, operands) = line.trim().strip_suffix(';')?.split_once(' ')?;
    let (result, sources) = operands.trim().split_once(", ")?;
    Some((instruction, result, sources))
}

/// The register and the offset of what stands in an access's brackets.
pub(super) fn parse_address(address: &str) -> Option<(&str, i64)> {
    let (register, offset) = address.split_once('+').unwrap_or((address, "0"));
    Some((register, offset.parse().ok()?))
}

pub(super) fn literal(text: &str) -> Option<u64> {
    match text.strip_prefix('0') {
        None | Some("") => text.parse::<i64>().ok().map(i64::cast_unsigned),
        Some(rest) => u64::from_str_radix(rest.strip_prefix('x')?, 16).ok(),
    }
}

/// The result's width and value.
fn evaluate(instruction: &str, operands: &[u64]) -> Option<(u32, u64)> {
    let (unsigned, signed) = (|x: u64| x as u32 as u64, |x: u64| x as i32 as u64);
    let (operation, ty) = instruction.rsplit_once('.')?;
    let bits = ty.strip_prefix(['b', 'u', 's'])?.parse().ok().filter(|it| matches!(it, 32 | 64))?;
    let extended = if ty == "s32" { signed } else { unsigned };
    let (bits, value) = match (operation, operands) {
        ("mov", &[a]) => (bits, a),
        ("cvt.u32", &[a]) if bits == 64 => (32, a),
        ("cvt.u64" | "cvt.s64", &[a]) if bits == 32 => (64, extended(a)),
        ("mul.wide", &[a, b]) if bits == 32 => (64, extended(a).wrapping_mul(extended(b))),
        ("mul.lo", &[a, b]) => (bits, a.wrapping_mul(b)),
        ("add", &[a, b]) => (bits, a.wrapping_add(b)),
        ("sub", &[a, b]) => (bits, a.wrapping_sub(b)),
        ("and", &[a, b]) => (bits, a & b),
        ("shl", &[a, by]) if by < bits.into() => (bits, a << by),
        ("shr", &[a, by]) if by < 64 && ty == "s64" => (64, (a.cast_signed() >> by) as u64),
        ("shr", &[a, by]) if by < 64 && ty == "u64" => (64, a >> by),
        _ => return None,
    };
    Some((bits, if bits == 32 { unsigned(value) } else { value }))
}

#[cfg(test)]
pub(super) fn last_line(lines: &[&str]) -> String {
    let text: String = lines.iter().map(|line| format!("\t{line}\n")).collect();
    fold_constants(&text).lines().last().unwrap().trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_register_that_gets_one_number_twice_is_constant() {
        let twice = |second| last_line(&["mov.b64 %rd1, 3;", second, "shl.b64 %rd2, %rd1, 2;"]);
        assert_eq!(twice("mov.b64 %rd1, 0x3;"), "mov.b64 %rd2, 0xc;");
        assert_eq!(twice("mov.b64 %rd1, 4;"), "shl.b64 %rd2, %rd1, 2;");
    }

    #[test]
    fn a_stride_becomes_one_number() {
        let mask = "and.b64 \t%rd3, %rd2, 8589934588;";
        let stride = ["mov.b64 %rd1, 0x5dc;", "shl.b64 \t%rd2, %rd1, 2;", mask];
        assert_eq!(last_line(&stride), "mov.b64 %rd3, 0x1770;");
        for (extension, value) in [("s64.s32", "0xfffffffffffffffe"), ("u64.u32", "0xfffffffe")] {
            let extension = format!("cvt.{extension} %rd1, %r1;");
            let folded = last_line(&["sub.s32 %r1, 1, 3;", &extension]);
            assert_eq!(folded, format!("mov.b64 %rd1, {value};"));
        }
    }

    #[test]
    fn a_register_that_changes_is_no_constant() {
        for change in [
            "add.s32 %r1, %r1, %r9;",
            "@%p1 mov.b32 %r1, 5;",
            "ld.global.v2.b32 {%r7, %r1}, [%rd1];",
            "{ .reg .b32 %a; mov.b32 %a, 1; mov.b32 %r1, %a; }",
            "// one, two\n\tshfl.sync.up.b32 %r1|%p1, %r4, 1, 0, -1;",
        ] {
            let later = "add.s32 %r2, %r1, 1;";
            assert_eq!(last_line(&["mov.b32 %r1, 0;", change, later]), later);
        }
    }

    #[test]
    fn floats_guards_and_other_functions_are_left_alone() {
        for line in ["mov.b32 %r1, 0f3F800000;", "add.f32 %r1, 1, 2;", "@%p1 add.s32 %r1, 1, 2;"] {
            assert_eq!(last_line(&[line]), line);
        }
        let later = "add.s32 %r2, %r1, 1;";
        assert_eq!(last_line(&["mov.b32 %r1, 0;", "$L__func_end0:", later]), later);
    }
}
