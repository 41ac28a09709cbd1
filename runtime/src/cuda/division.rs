//! Spells out a 32-bit division by a number as products and shifts, which the driver's compiler does not.

/// Lines that do what `instruction result, dividend, divisor` does, if that is such a division.
pub(super) fn by_number(
    instruction: &str,
    result: &str,
    dividend: &str,
    divisor: u32,
) -> Option<String> {
    let (operation, ty) = instruction.split_once('.')?;
    let last = match operation {
        "div" => format!("mov.b32 {result}, %quotient;"),
        "rem" => format!("mad.lo.s32 {result}, %quotient, -{divisor}, {dividend};"),
        _ => return None,
    };
    let steps = match ty {
        _ if !(1..1 << 31).contains(&divisor) => return None,
        "u32" if divisor.is_power_of_two() => {
            format!("shr.u32 %quotient, {dividend}, {};", divisor.ilog2())
        }
        "u32" => {
            let [high, low] = unsigned_factor(divisor);
            format!(
                ".reg .b64 %product;\nmul.hi.u32 %quotient, {dividend}, {low:#x};\n\
                 cvt.u64.u32 %product, %quotient;\nmad.wide.u32 %product, {dividend}, {high:#x}, %product;\n\
                 shr.u64 %product, %product, 32;\ncvt.u32.u64 %quotient, %product;"
            )
        }
        "s32" => {
            let (factor, shift) = signed_factor(divisor);
            format!(
                ".reg .b32 %sign;\nmad.hi.s32 %quotient, {dividend}, {factor}, {dividend};\n\
                 shr.s32 %quotient, %quotient, {shift};\nshr.u32 %sign, {dividend}, 31;\n\
                 add.s32 %quotient, %quotient, %sign;"
            )
        }
        _ => return None,
    };
    Some(format!("{{\n.reg .b32 %quotient;\n{steps}\n{last}\n}}\n"))
}

/// The halves of 2^64 / `divisor`, rounded up. The error is below 2^-32, so it reaches no quotient.
fn unsigned_factor(divisor: u32) -> [u32; 2] {
    let factor = u64::MAX / u64::from(divisor) + 1;
    [(factor >> 32) as u32, factor as u32]
}

/// A factor of 33 bits without its highest, and the shift, by Granlund and Montgomery's method.
fn signed_factor(divisor: u32) -> (i32, u32) {
    let shift = divisor.next_power_of_two().ilog2().max(1) - 1;
    (((1u64 << (32 + shift)) / u64::from(divisor) + 1) as i32, shift)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::super::evaluate::evaluate;
    use super::super::statement::{literal, parse};
    use super::*;

    fn run(instruction: &str, dividend: u32, divisor: u32) -> u32 {
        let text = by_number(instruction, "%r1", "%r1", divisor).unwrap();
        let mut registers = HashMap::from([("%r1", u64::from(dividend))]);
        for (instruction, result, sources) in text.lines().filter_map(parse) {
            let operand = |it| literal(it).unwrap_or_else(|| registers[it]);
            let operands: Vec<u64> = sources.split(", ").map(operand).collect();
            registers.insert(result, evaluate(instruction, &operands).unwrap().1);
        }
        registers["%r1"] as u32
    }

    #[test]
    fn results_are_exact_on_both_sides_of_each_multiple() {
        let near_powers =
            (2..=31).flat_map(|log| [(1 << log) - 1, 1 << (log - 1), (1 << (log - 1)) + 1]);
        for divisor in (1..50).chain([641, 6000, 144_000, 6_700_417]).chain(near_powers) {
            let last = |end: u32| end / divisor * divisor;
            let multiples = [0, divisor, last(1 << 31), last(u32::MAX), 1 << 31];
            let near =
                multiples.into_iter().flat_map(|it| [it.wrapping_sub(1), it, it.wrapping_add(1)]);
            for x in near.flat_map(|x| [x, x.wrapping_neg()]) {
                let (a, b) = (x.cast_signed(), divisor.cast_signed());
                let got =
                    ["div.u32", "rem.u32", "div.s32", "rem.s32"].map(|it| run(it, x, divisor));
                assert_eq!(
                    got,
                    [x / divisor, x % divisor, (a / b) as u32, (a % b) as u32],
                    "{x} {divisor}"
                );
            }
        }
    }

    #[test]
    fn other_divisions_are_left_alone() {
        for (instruction, divisor) in
            [("div.u32", 0), ("div.s32", u32::MAX), ("div.u64", 3), ("div.rn.f32", 3)]
        {
            assert_eq!(by_number(instruction, "%r1", "%r2", divisor), None);
        }
    }
}
