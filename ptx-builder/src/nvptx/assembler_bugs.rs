//! Rewrites correct PTX that the assembler of CUDA 13.0 gets wrong or makes slow.
//!
//! These are on the text, because LLVM makes many such instructions only as it writes the PTX.

use std::collections::HashSet;

use super::assembly::users_line;

pub(crate) fn mend(ptx: &str) -> String {
    let ptx = without_chained_extremes(ptx);
    let mended = |(number, line)| {
        let rewritten = narrow_store(line).or_else(|| short_operation(line));
        rewritten.or_else(|| negated_branch(line, number)).unwrap_or_else(|| line.into()) + "\n"
    };
    let ptx: String = ptx.lines().enumerate().map(mended).collect();
    ptx.split_inclusive("$L__func_end").map(with_loops_going_round).collect()
}

/// An instruction with no guard, and its operands.
fn parse(line: &str) -> Option<(&str, Vec<&str>)> {
    let (instruction, operands) = line.trim().strip_suffix(';')?.split_once(char::is_whitespace)?;
    Some((instruction, operands.trim().split(", ").collect()))
}

/// From sm_90 on, the assembler joins two signed maxima, or two minima, into one instruction, and
/// loses a negation of an operand. A permutation that changes nothing keeps them apart.
fn without_chained_extremes(ptx: &str) -> String {
    let parsed = |start| {
        let lines = ptx.lines().filter(move |line: &&str| line.starts_with(start));
        lines.filter_map(parse).collect::<Vec<_>>()
    };
    let is_extreme = |name: &str| matches!(name, "min.s32" | "max.s32" | "min.s16" | "max.s16");
    let extremes = [parsed("\tmin.s"), parsed("\tmax.s")].concat();
    let mut inputs = HashSet::new();
    for (name, operands) in extremes.iter().filter(|(name, _)| is_extreme(name)) {
        inputs.extend(operands[1..].iter().map(|&input| (&name[..3], input)));
    }
    // A value goes round a loop, which the assembler may unroll, and between widths through these.
    let copies =
        if inputs.is_empty() { Vec::new() } else { [parsed("\tmov."), parsed("\tcvt.")].concat() };
    let mut known = 0;
    while std::mem::replace(&mut known, inputs.len()) < inputs.len() {
        for ((_, operands), kind) in copies.iter().flat_map(|copy| [(copy, "min"), (copy, "max")]) {
            if inputs.contains(&(kind, operands[0])) {
                inputs.insert((kind, operands[1]));
            }
        }
    }
    let barrier = |line: &str| {
        let (name, operands) = line.starts_with("\tm").then(|| parse(line))??;
        let result = operands[0];
        (is_extreme(name) && inputs.contains(&(&name[..3], result))).then(|| match name.ends_with("32") {
            true => format!("\tprmt.b32 \t{result}, {result}, 0, 0x3210;\n"),
            false => format!(
                "\t{{ .reg .b32 %a; cvt.u32.u16 %a, {result}; prmt.b32 %a, %a, 0, 0x3210; cvt.u16.u32 {result}, %a; }}\n"
            ),
        })
    };
    ptx.lines().map(|line| format!("{line}\n{}", barrier(line).unwrap_or_default())).collect()
}

/// The assembler does not unroll a loop that goes round on a negated predicate, as those of LLVM 23
/// do. This is the form that earlier versions write.
fn negated_branch(line: &str, number: usize) -> Option<String> {
    let (predicate, block) = line.strip_prefix("\t@!")?.split_once(" bra \t$L__BB")?;
    let onward = format!("$L__onward{number}");
    Some(format!("\t@{predicate} bra \t{onward};\n\tbra.uni \t$L__BB{block}\n{onward}:"))
}

/// Nor does it unroll a loop that leaves on `==` and otherwise jumps back. This has it go round on `!=`.
fn with_loops_going_round(function: &str) -> String {
    let mut lines: Vec<String> = function.split_inclusive('\n').map(String::from).collect();
    let is_code =
        |&at: &usize| !lines[at].starts_with("\t.loc") && !lines[at].starts_with("$L__tmp");
    let code: Vec<usize> = (0..lines.len()).filter(is_code).collect();
    for pair in code.windows(2) {
        let turned = || {
            users_line(&lines[pair[0]]).is_none().then_some(())?;
            let (predicate, exit) = lines[pair[0]].strip_prefix("\t@")?.split_once(" bra \t")?;
            let start = lines[pair[1]].strip_prefix("\tbra.uni \t")?;
            let label = start.replace(';', ":");
            let header = lines[..pair[0]].iter().rposition(|line| *line == label)?;
            let names = |at: &usize| {
                lines[*at]
                    .split(|c: char| !c.is_ascii_alphanumeric() && c != '%')
                    .any(|it| it == predicate)
            };
            let [test, _] = (0..lines.len()).filter(names).collect::<Vec<_>>()[..] else {
                return None;
            };
            let operands = lines[test].strip_prefix("\tsetp.eq.b").filter(|_| test > header)?;
            let branches = [format!("\t@{predicate} bra \t{start}"), format!("\tbra.uni \t{exit}")];
            Some((test, format!("\tsetp.ne.b{operands}"), branches))
        };
        if let Some((test, inverse, [back, onward])) = turned() {
            (lines[test], lines[pair[0]], lines[pair[1]]) = (inverse, back, onward);
        }
    }
    lines.concat()
}

/// The hardware has few 16-bit operations, and the assembler's own widening goes wrong, so this spells it out.
///
/// - A negation or an absolute value of -32768 is not cut back to 16 bits. A subtraction becomes
///   a negation wherever the assembler finds its first operand to be zero.
/// - A minimum or a maximum that is merged with a comparison takes the result from the unused half.
/// - A remainder by a converted float loses its test for zero.
fn short_operation(line: &str) -> Option<String> {
    let (instruction, operands) = line.contains("16").then(|| parse(line))??;
    let has_type = |ty: &str| instruction.split('.').any(|part| part == ty);
    let (sign, short) = [("u", "u16"), ("s", "s16")].into_iter().find(|(_, ty)| has_type(ty))?;
    let wide = instruction.replace(short, &format!("{sign}32"));
    let operation = instruction.split('.').next()?;
    // The low half of a difference does not depend on the upper halves, and zeros cost less.
    let sign = if matches!(operation, "neg" | "sub") { "u" } else { sign };
    let extend = format!("cvt.{sign}32.{sign}16");
    let (result, work) = match (operation, &operands[..]) {
        ("cvt", [result, float]) if instruction.starts_with("cvt.rzi.") => {
            (*result, format!("{wide} %a, {float};"))
        }
        ("neg" | "abs", [result, a]) => (*result, format!("{extend} %a, {a}; {wide} %a, %a;")),
        ("sub" | "div" | "rem" | "min" | "max", [result, a, b]) => {
            (*result, format!("{extend} %a, {a}; {extend} %b, {b}; {wide} %a, %a, %b;"))
        }
        _ => return None,
    };
    Some(format!("\t{{ .reg .b32 %a, %b; {work} cvt.u16.u32 {result}, %a; }}"))
}

/// LLVM stores `x.to_bits() as u32` straight from the float's own wider register, and the assembler
/// then converts the number instead of taking its bits. An explicit `cvt` keeps the bits.
fn narrow_store(line: &str) -> Option<String> {
    let (store, source) = line.strip_suffix(';')?.rsplit_once("], ")?;
    let instruction = store.split_whitespace().find(|word| word.starts_with("st."))?;
    let stored: u32 = instruction.rsplit_once(".b")?.1.parse().ok()?;
    let held = match source.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "%rd" => 64,
        "%r" => 32,
        _ => return None,
    };
    let low = stored.max(16);
    (stored < held).then(|| {
        format!("\t{{ .reg .b{low} %low; cvt.u{low}.u{held} %low, {source};\n{store}], %low; }}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_divisions_and_conversions_are_done_in_32_bits() {
        assert_eq!(
            mend("\trem.s16 \t%rs1, %rs2, -7;"),
            "\t{ .reg .b32 %a, %b; cvt.s32.s16 %a, %rs2; cvt.s32.s16 %b, -7; rem.s32 %a, %a, %b; cvt.u16.u32 %rs1, %a; }\n"
        );
        assert!(mend("\tcvt.rzi.u16.f32 \t%rs1, %r2;").contains("cvt.rzi.u32.f32 %a, %r2;"));
        assert_eq!(mend("\tmul.hi.u16 \t%rs1, %rs2, 3;"), "\tmul.hi.u16 \t%rs1, %rs2, 3;\n");
    }

    #[test]
    fn short_negations_differences_and_extremes_are_done_in_32_bits() {
        for (short, wide) in [
            ("neg.s16 \t%rs1, %rs2", "cvt.u32.u16 %a, %rs2; neg.s32 %a, %a;"),
            ("abs.s16 \t%rs1, %rs2", "cvt.s32.s16 %a, %rs2; abs.s32 %a, %a;"),
            ("sub.s16 \t%rs1, 0, %rs2", "cvt.u32.u16 %b, %rs2; sub.s32 %a, %a, %b;"),
            ("min.s16 \t%rs1, %rs2, 4", "cvt.s32.s16 %b, 4; min.s32 %a, %a, %b;"),
            ("max.u16 \t%rs1, %rs2, 4", "cvt.u32.u16 %b, 4; max.u32 %a, %a, %b;"),
        ] {
            let mended = mend(&format!("\t{short};"));
            assert!(mended.ends_with(&format!("{wide} cvt.u16.u32 %rs1, %a; }}\n")), "{mended}");
        }
        let packed = "\tmin.s16x2 \t%r1, %r2, %r3;\n";
        assert_eq!(mend(packed), packed);
    }

    #[test]
    fn only_an_extreme_that_reaches_another_of_its_kind_is_kept_apart() {
        let clamp = "\tmax.s32 \t%r2, %r1, 0;\n\tmin.s32 \t%r3, %r2, 9;\n";
        assert_eq!(mend(clamp), clamp);
        let in_a_loop = "\tmax.s32 \t%r3, %r1, %r2;\n\tmov.b32 \t%r1, %r3;\n";
        let barrier = "\tprmt.b32 \t%r3, %r3, 0, 0x3210;\n\tmov";
        assert_eq!(mend(in_a_loop), in_a_loop.replace("\tmov", barrier));
    }

    #[test]
    fn no_branch_is_on_a_negated_predicate() {
        assert_eq!(
            mend("\t@%p1 bra \t$L__BB0_2;\n\t@!%p6 bra \t$L__BB0_9;"),
            "\t@%p1 bra \t$L__BB0_2;\n\t@%p6 bra \t$L__onward1;\n\tbra.uni \t$L__BB0_9;\n$L__onward1:\n"
        );
    }

    #[test]
    fn a_counted_loop_goes_round_on_its_test_unless_something_else_reads_that() {
        let leaving = "$L__BB0_4:\n\tsetp.eq.b32 \t%p6, %r2, 0;\n\t@%p6 bra \t$L__BB0_5;\n\tbra.uni \t$L__BB0_4;\n";
        let staying = "$L__BB0_4:\n\tsetp.ne.b32 \t%p6, %r2, 0;\n\t@%p6 bra \t$L__BB0_4;\n\tbra.uni \t$L__BB0_5;\n";
        assert_eq!(mend(leaving), staying);
        let read_again = format!("{leaving}\tselp.b32 \t%r3, 1, 0, %p6;\n");
        assert_eq!(mend(&read_again), read_again);
    }

    #[test]
    fn the_users_assembly_stays_as_it_is() {
        let block = "\tsub.s16 %a, %b, 1;\nagain:\n\tmax.s32 \t%r1, %r1, 0;\n\tst.b32 [%a], %rd2;\n\
                     \tsetp.eq.b32 p, %r1, 0;\n\t@p bra \tdone;\n\tbra.uni \tagain;\n";
        let marked = block.replace('\n', " // asm! 0\n");
        assert_eq!(mend(&marked), marked);
    }

    #[test]
    fn only_a_store_that_is_narrower_than_its_register_changes() {
        let whole = "\tst.global.b64 \t[%rd1], %rd2;\n\tst.global.b8 \t[%rd1], %rs2;\n";
        assert_eq!(mend(whole), whole);
        assert_eq!(
            mend("\tst.shared.b32 \t[%rd1+4], %rd2;"),
            "\t{ .reg .b32 %low; cvt.u32.u64 %low, %rd2;\n\tst.shared.b32 \t[%rd1+4], %low; }\n"
        );
    }
}
