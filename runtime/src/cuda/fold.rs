//! Works out the integers of some PTX that are the same in every thread.
//!
//! The driver's compiler does this only after it has chosen its addresses and spelled out its divisions.
//! A stride would then cost two additions for each load, where it could be an offset.
//!
//! Where the group's shape is fixed, each of its threads is followed through the branches. So a loop over
//! `(t..4096).step_by(256)` is known to have 16 trips in all 256 of them.

use std::borrow::Cow;

use super::division;
use super::flow::{Statement, follow, run, statements};
use super::known::Known;
use super::offsets::Offsets;
use super::statement::{parse, width};

/// `block` is the shape of every group that will run it, if there is one.
pub(super) fn fold_constants(ptx: &str, block: Option<[u32; 3]>) -> String {
    let (lines, anywhere) = (Vec::from_iter(ptx.split_inclusive('\n')), Known::anywhere(block));
    let statements = statements(&lines);
    let Some(mut starts) = follow(&statements, &anywhere) else { return ptx.into() };
    let (mut known, mut offsets) = (anywhere.clone(), Offsets::default());
    let mut new = String::with_capacity(ptx.len());
    for (place, (&line, statement)) in lines.iter().zip(&statements).enumerate() {
        // Where no thread gets, anything may be taken to hold.
        known = starts.remove(&place).unwrap_or(known);
        let constant = |operand: &str| Some(known.constant(operand)?.1);
        let with_offset = offsets.follow(line, constant);
        let parts = parse(line).filter(|_| matches!(statement, Statement::Plain(_)));
        let quotient = parts.and_then(|(instruction, result, sources)| {
            let (dividend, divisor) = sources.split_once(", ")?;
            division::by_number(instruction, result, dividend, constant(divisor)?.try_into().ok()?)
        });
        run(statement, place, &mut known);
        let number = parts.and_then(|(_, result, _)| match known.constant(result)? {
            _ if width(result).is_none() => None,
            (1, truth) => Some(format!("\tmov.pred {result}, {truth};\n")),
            (bits, value) => Some(format!("\tmov.b{bits} {result}, {value:#x};\n")),
        });
        new += &number.or(quotient).map_or(with_offset, Cow::Owned);
    }
    new
}

#[cfg(test)]
pub(super) fn last_line(lines: &[&str]) -> String {
    let text: String = lines.iter().map(|line| format!("\t{line}\n")).collect();
    fold_constants(&text, Some([256, 2, 1])).lines().last().unwrap().trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_register_is_constant_if_every_way_gives_it_one_number() {
        let after = |jump, second| {
            last_line(&["mov.b64 %rd1, 3;", jump, second, "$L__BB0_1:", "shl.b64 %rd2, %rd1, 2;"])
        };
        assert_eq!(after("@%p1 bra $L__BB0_1;", "mov.b64 %rd1, 0x3;"), "mov.b64 %rd2, 0xc;");
        assert_eq!(after("bra.uni $L__BB0_1;", "mov.b64 %rd1, 4;"), "mov.b64 %rd2, 0xc;");
        for jump in ["@!%p1 bra $L__BB0_1;", "$L_brx_0: .branchtargets\n$L__BB0_1,\n$L__BB0_2;"] {
            assert_eq!(after(jump, "mov.b64 %rd1, 4;"), "shl.b64 %rd2, %rd1, 2;");
        }
    }

    #[test]
    fn a_label_of_any_name_leads_on_and_a_missing_one_stops_the_folding() {
        let last = "add.s32 %r2, %r1, 1;";
        for label in ["$L__onward1:", "", "$L__onward1:\n$L__onward1:"] {
            let before = ["mov.b32 %r1, 0;", "@%p1 bra $L__BB0_3;", "mov.b32 %r1, 7;"];
            let after = ["@%p2 bra $L__onward1;", "ret;", label, "$L__BB0_3:", last];
            assert_eq!(last_line(&[&before[..], &after].concat()), last, "{label}");
        }
    }

    #[test]
    fn a_loop_forgets_what_it_changes_and_no_more() {
        let before = ["mov.b32 %r1, 4;", "mov.b32 %r2, 7;", "$L__BB0_1:", "add.s32 %r1, %r1, -1;"];
        let round = ["setp.ne.b32 %p1, %r1, 0;", "@%p1 bra $L__BB0_1;", "add.s32 %r3, %r2, 1;"];
        let folded = fold_constants(&[&before[..], &round].concat().join("\n"), None);
        assert!(folded.contains(before[3]) && folded.contains(round[0]), "{folded}");
        assert!(folded.ends_with("mov.b32 %r3, 0x8;\n"), "{folded}");
    }

    #[test]
    fn addresses_with_one_base_have_a_known_distance_whichever_way_a_thread_takes() {
        let skipping = |second_base| {
            last_line(&[
                "mov.u32 %r1, %tid.x;",
                "mul.wide.u32 %rd3, %r1, 2;",
                "add.s64 %rd1, %rd8, %rd9;",
                second_base,
                "setp.eq.b32 %p1, %r1, 0;",
                "@%p1 bra $L__BB0_1;",
                "add.s64 %rd1, %rd1, %rd3;",
                "$L__BB0_1:",
                "sub.s64 %rd4, %rd2, %rd1;",
                "shr.u64 %rd5, %rd4, 9;",
            ])
        };
        assert_eq!(skipping("add.s64 %rd2, %rd1, 8190;"), "mov.b64 %rd5, 0xf;");
        assert_eq!(skipping("add.s64 %rd2, %rd1, 8192;"), "shr.u64 %rd5, %rd4, 9;");
        assert_eq!(skipping("add.s64 %rd2, %rd8, 8190;"), "shr.u64 %rd5, %rd4, 9;");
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
    fn what_all_threads_agree_on_is_constant() {
        let trips = |len| {
            let rest = format!("sub.s32 %r2, {len}, %r1;");
            last_line(&[
                "mov.u32 %r1, %tid.x;",
                &rest,
                "add.s32 %r3, %r2, 255;",
                "shr.u32 %r4, %r3, 8;",
            ])
        };
        assert_eq!(trips(4096), "mov.b32 %r4, 0x10;");
        assert_eq!(trips(4095), "shr.u32 %r4, %r3, 8;");
        let rank =
            ["mov.u32 %r1, %tid.x;", "mov.u32 %r2, %tid.y;", "mad.lo.s32 %r3, %r2, 256, %r1;"];
        let below = |test| last_line(&[&rank[..], &[test]].concat());
        assert_eq!(below("setp.lt.u32 %p1, %r3, 512;"), "mov.pred %p1, 1;");
        assert_eq!(below("setp.lt.u32 %p1, %r3, 511;"), "setp.lt.u32 %p1, %r3, 511;");
    }

    #[test]
    fn a_divisor_becomes_a_number() {
        let lines = ["mov.b32 %r1, 56;", "max.u32 %r2, %r1, 1;", "rem.u32 %r4, %r3, %r2;"];
        let folded = fold_constants(&lines.join("\n"), None);
        assert!(
            folded.contains("%r4, %quotient, -56, %r3;") && !folded.contains("rem."),
            "{folded}"
        );
    }

    #[test]
    fn a_register_that_changes_is_no_constant() {
        for change in [
            "add.s32 %r1, %r1, %r9;",
            "@%p1 mov.b32 %r1, 5;",
            "ld.global.v2.b32 {%r7, %r1}, [%rd1];",
            "{ .reg .b32 %a; mov.b32 %a, 1; mov.b32 %r1, %a; }",
            "// begin inline asm\n\tld.global.v2.b32 {%r7,\n\t%r8, %r1}, [%rd1];\n\t// end inline asm",
            "// one, two\n\tshfl.sync.up.b32 %r1|%p1, %r4, 1, 0, -1;",
        ] {
            let later = "add.s32 %r2, %r1, 1;";
            assert_eq!(last_line(&["mov.b32 %r1, 0;", change, later]), later);
        }
    }

    #[test]
    fn floats_guards_and_other_functions_are_left_alone() {
        for line in [
            "mov.b32 %r1, 0f3F800000;",
            "add.f32 %r1, 1, 2;",
            "@%p1 add.s32 %r1, 1, 2;",
            "cvt.u32.u64 %rd1, 5;",
            "add.s32 %own, 1, 2;",
        ] {
            assert_eq!(last_line(&[line]), line);
        }
        let later = "add.s32 %r2, %r1, 1;";
        assert_eq!(last_line(&["mov.b32 %r1, 0;", ".func other()", later]), later);
    }
}
