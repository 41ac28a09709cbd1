//! Moves constants that are added to an address into the access's own offset.
//!
//! The driver's compiler does that for one addition, but not for a chain of them, as from each row
//! of a stencil to the next. Each link then costs two instructions and two registers.

use std::borrow::Cow;
use std::collections::HashMap;

use super::statement::{parse, parse_address, written};

/// An instruction has room for an offset below this, in either direction.
const MOST_OFFSET: u64 = 1 << 23;

/// The registers that hold another one plus a constant, at one point of a block.
#[derive(Default)]
pub(super) struct Offsets<'ptx> {
    sums: HashMap<&'ptx str, (&'ptx str, i64)>,
    /// The user's own assembly has registers and scopes of its own, and is left alone.
    is_in_assembly: bool,
}

impl<'ptx> Offsets<'ptx> {
    /// Takes each line in turn, and gives it with the shortest way to its address. `constant` gives
    /// the value of an operand that has one.
    pub(super) fn follow(
        &mut self,
        line: &'ptx str,
        constant: impl Fn(&str) -> Option<u64>,
    ) -> Cow<'ptx, str> {
        self.is_in_assembly |= line.contains("// begin inline asm");
        if self.is_in_assembly {
            self.is_in_assembly = !line.contains("// end inline asm");
            self.sums.clear();
            return Cow::Borrowed(line);
        }
        let code = line.split("//").next().unwrap_or(line).trim();
        // Another block may lead to a label, and a list of statements is not understood.
        let is_line_mark = code.starts_with("$L__tmp");
        if code.ends_with(':') && !is_line_mark || code.matches(';').count() > 1 {
            self.sums.clear();
        }
        let rewritten = self.with_offset(line).map_or(Cow::Borrowed(line), Cow::Owned);
        let sum = parse(line).and_then(|(instruction, result, sources)| {
            let (left, right) = sources.split_once(", ")?;
            let (base, added) = match (instruction, constant(left), constant(right)) {
                ("add.s64", None, Some(added)) => (left, added),
                ("add.s64", Some(added), None) => (right, added),
                ("sub.s64", None, Some(taken)) => (left, taken.wrapping_neg()),
                _ => return None,
            };
            Some((result, self.reach(base, added.cast_signed())?))
        });
        // A store's first operand is its address, which it does not change.
        let is_store = code.starts_with("st.");
        for register in code.split(';').flat_map(written).filter(|_| !is_store) {
            self.sums.retain(|sum, (base, _)| *sum != register && *base != register);
        }
        self.sums.extend(sum.filter(|(result, (base, _))| result != base));
        rewritten
    }

    /// `register` plus `added`, from the earliest register that is near enough.
    fn reach(&self, register: &'ptx str, added: i64) -> Option<(&'ptx str, i64)> {
        let (base, known) = self.sums.get(register).copied().unwrap_or((register, 0));
        let offset = known.checked_add(added)?;
        (offset.unsigned_abs() < MOST_OFFSET).then_some((base, offset))
    }

    fn with_offset(&self, line: &'ptx str) -> Option<String> {
        let (before, rest) = line.split_once('[')?;
        let (address, after) = rest.split_once(']')?;
        let is_global = ["ld.global", "st.global"].iter().any(|it| before.trim().starts_with(it));
        let (register, added) = parse_address(address)?;
        let (base, offset) = self.reach(register, added)?;
        (is_global && base != register).then(|| format!("{before}[{base}+{offset}]{after}"))
    }
}

#[cfg(test)]
mod tests {
    use super::super::fold::last_line;

    const ROWS: [&str; 3] =
        ["mov.b64 %rd9, 0x600;", "add.s64 %rd2, %rd1, %rd9;", "add.s64 %rd3, %rd9, %rd2;"];

    #[test]
    fn a_chain_of_strides_becomes_one_offset() {
        let load = "ld.global.nc.b32 %r1, [%rd3+-4];";
        assert_eq!(last_line(&[&ROWS[..], &[load]].concat()), "ld.global.nc.b32 %r1, [%rd1+3068];");
        let back = ["sub.s64 %rd4, %rd3, 9000;", "st.global.b32 [%rd4], %r1;"];
        assert_eq!(last_line(&[&ROWS[..], &back].concat()), "st.global.b32 [%rd1+-5928], %r1;");
    }

    #[test]
    fn the_users_assembly_keeps_its_addresses() {
        let load = "ld.global.b32 %r1, [p];";
        let lines = ["// begin inline asm", "add.s64 p, %rd1, 8;", "add.s64 p, p, %rd2;", load];
        assert_eq!(last_line(&lines), load);
    }

    #[test]
    fn an_address_stays_if_its_base_may_have_changed_or_is_far() {
        let load = "ld.global.b32 %r1, [%rd3];";
        for between in [
            "add.s64 %rd1, %rd1, 4;",
            "@%p1 mov.b64 %rd3, %rd7;",
            "ld.global.v2.b64 {%rd8, %rd1}, [%rd7];",
            "{ mov.b32 %r5, 1; mov.b64 %rd1, %rd7; }",
            "$L__BB0_2:                       // in a loop",
            "add.s64 %rd3, %rd2, 8388608;",
            "// begin inline asm\n\tadd.s64 p, %rd1, 8;\n\t// end inline asm",
        ] {
            assert_eq!(last_line(&[&ROWS[..], &[between, load]].concat()), load, "{between}");
        }
    }
}
