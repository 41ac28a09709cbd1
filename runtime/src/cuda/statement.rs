//! Reads single statements of PTX.

/// The bits of one of LLVM's registers for predicates, indices and addresses.
pub(super) fn width(register: &str) -> Option<u32> {
    match register.trim_end_matches(|c: char| c.is_ascii_digit()) {
        _ if !register.ends_with(|c: char| c.is_ascii_digit()) => None,
        "%rd" => Some(64),
        "%r" => Some(32),
        "%p" => Some(1),
        _ => None,
    }
}

pub(super) fn registers(text: &str) -> impl Iterator<Item = &str> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '%';
    text.split(move |c| !is_in_name(c)).filter(|name| name.starts_with('%'))
}

/// The registers that a statement may write: all up to the end of its first operand.
pub(super) fn written(statement: &str) -> Vec<&str> {
    let (mut found, mut in_list) = (Vec::new(), false);
    let code = statement.lines().map(|line| line.split("//").next().unwrap_or(line));
    for word in code.flat_map(str::split_whitespace) {
        found.extend(registers(word));
        in_list = (in_list || word.contains('{')) && !word.contains('}');
        if word.ends_with(',') && !in_list && !found.is_empty() {
            break;
        }
    }
    found
}

/// An instruction's name, its first operand and the rest. A line of the user's assembly has none,
/// since the builder ends it in a comment, and so it is never rewritten.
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
