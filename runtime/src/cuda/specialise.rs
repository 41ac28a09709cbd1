//! Writes what is known of a launch into its PTX, for the driver's compiler to fold.
//!
//! A line is replaced only by the value that it would have read in such a launch, so one that is
//! not recognised costs speed and nothing else.

use std::ffi::{CStr, CString};

use super::fold::fold_constants;
use super::prefetch::with_prefetches;
use super::statement::parse;

/// What every launch of a function has in common. Sizes are `[x, y, z]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Fixed {
    /// With this, the compiler budgets registers for the one shape, so that every legal
    /// work-group launches, and at the best occupancy.
    pub(super) block: Option<[u32; 3]>,
    pub(super) grid: Option<[u32; 3]>,
    /// How many such blocks the registers are to leave room for on a multiprocessor.
    pub(super) resident_groups: Option<u32>,
    pub(super) parameters: Vec<Parameter>,
    /// The switches of the checks that cannot fail, in order.
    pub(super) switched_off: Vec<usize>,
    /// Set to the size of its batches, if a thread is to start with prefetches.
    pub(super) prefetched_batch: Option<usize>,
}

/// A whole number in the kernel's first parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Parameter {
    pub(super) bits: u8,
    /// In bytes.
    pub(super) offset: u16,
    pub(super) value: i64,
}

impl Fixed {
    /// Whether a function with these constants can run any launch that has the `wanted` ones.
    pub(super) fn serves(&self, wanted: &Fixed) -> bool {
        (self.block, self.grid, &self.parameters) == (wanted.block, wanted.grid, &wanted.parameters)
            && self.resident_groups == wanted.resident_groups
            && self.prefetched_batch == wanted.prefetched_batch
            && self.switched_off.iter().all(|switch| wanted.switched_off.contains(switch))
    }

    /// `None` if there is nothing to change, or nothing to prefetch where that is asked for.
    pub(super) fn put_into(&self, ptx: &CStr) -> Option<CString> {
        let text = ptx.to_str().ok().filter(|_| *self != Fixed::default())?;
        let (_, name) = text.split_once(".entry ")?;
        let (header, body) = text.split_at(text.len() - name.len() + name.find(')')? + 1);
        let params = format!("[{}_param_0+", name.split_once('(')?.0);

        let mut new = header.to_string();
        // The user's own launch bounds stand.
        if let Some([x, y, z]) = self.block.filter(|_| !text.contains("\n.maxntid")) {
            new += &format!("\n.reqntid {x}, {y}, {z}");
        }
        // Without either, the assembler aims for few registers, and makes loads wait for each other.
        let stated = text.split_once("\n.minnctapersm ").and_then(|(_, rest)| rest.lines().next());
        let unlimited = (self.block.is_some() && text.contains("\n.maxnreg")).then_some(1);
        let stated = stated.and_then(|groups| groups.trim().parse().ok());
        let groups = self.resident_groups.max(stated).max(unlimited);
        new.extend(groups.map(|groups| format!("\n.minnctapersm {groups}")));
        for line in body.split_inclusive('\n') {
            match self.constant_for(line, &params) {
                Some(constant) => new += &constant,
                None if groups.is_some()
                    && [".maxnreg", ".minnctapersm"].iter().any(|it| line.starts_with(it)) => {}
                // LLVM puts this on the remainder of an unrolled loop, whose length is now known.
                None if !self.parameters.is_empty() && line.trim() == ".pragma \"nounroll\";" => {}
                None => new += line,
            }
        }
        let new = if self.parameters.is_empty() { new } else { fold_constants(&new, self.block) };
        match self.prefetched_batch {
            Some(batch) => CString::new(with_prefetches(&new, batch)?).ok(),
            None => CString::new(new).ok(),
        }
    }

    /// The line that gives a register the value that `line` would read into it.
    fn constant_for(&self, line: &str, params: &str) -> Option<String> {
        if let Some((register, switch)) = sikl_proof::parse_switch(line) {
            return self
                .switched_off
                .contains(&switch)
                .then(|| format!("\tmov.pred {register}, 0;\n"));
        }
        let (instruction, register, source) = parse(line)?;
        let (bits, value) = match instruction {
            "ld.param.b32" | "ld.param.b64" => {
                let bits = if instruction.ends_with("32") { 32 } else { 64 };
                let offset = source.strip_prefix(params)?.strip_suffix(']')?.parse().ok()?;
                (bits, self.parameters.iter().find_map(|known| known.part(bits, offset))?)
            }
            "mov.u32" => {
                let (name, axis) = source.split_once('.')?;
                let axis = ["x", "y", "z"].iter().position(|known| *known == axis)?;
                let value = match name {
                    "%ntid" => self.block?[axis],
                    "%nctaid" => self.grid?[axis],
                    "%ctaid" if self.grid?[axis] == 1 => 0,
                    _ => return None,
                };
                (32, value.into())
            }
            _ => return None,
        };
        Some(format!("\tmov.b{bits} {register}, {value:#x};\n"))
    }
}

impl Parameter {
    /// The `bits` at `offset` in the first parameter, if they are all part of this number.
    fn part(self, bits: u32, offset: u32) -> Option<u64> {
        let skipped = 8 * offset.checked_sub(self.offset.into())?;
        let is_inside = skipped + bits <= self.bits.into();
        is_inside.then(|| (self.value as u64 >> skipped) & (u64::MAX >> (64 - bits)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn specialised(line: &str) -> String {
        let parameters = vec![
            Parameter { bits: 64, offset: 8, value: 7 << 32 | 5 },
            Parameter { bits: 32, offset: 16, value: -1 },
        ];
        let fixed = Fixed {
            block: Some([32, 8, 1]),
            grid: Some([3, 4, 1]),
            resident_groups: None,
            parameters,
            switched_off: vec![1],
            prefetched_batch: None,
        };
        let ptx =
            CString::new(format!(".entry k(\n.param k_param_0\n)\n{{\n\t{line}\n}}")).unwrap();
        let new = fixed.put_into(&ptx).unwrap().into_string().unwrap();
        let start = ".entry k(\n.param k_param_0\n)\n.reqntid 32, 8, 1\n{\n";
        new.strip_prefix(start).unwrap().trim_end_matches('}').trim().into()
    }

    #[test]
    fn fixed_numbers_and_their_halves_become_constants() {
        for (read, constant) in [
            ("ld.param.b64 %rd1, [k_param_0+8];", "mov.b64 %rd1, 0x700000005;"),
            ("ld.param.b32 %r1, [k_param_0+8];", "mov.b32 %r1, 0x5;"),
            ("ld.param.b32 \t%r1, [k_param_0+12];", "mov.b32 %r1, 0x7;"),
            ("ld.param.b32 %r1, [k_param_0+16];", "mov.b32 %r1, 0xffffffff;"),
            ("mov.pred %p1, -1; // check 1", "mov.pred %p1, 0;"),
            ("mov.u32 \t%r2, %ntid.y;", "mov.b32 %r2, 0x8;"),
            ("mov.u32 \t%r2, %nctaid.x;", "mov.b32 %r2, 0x3;"),
        ] {
            assert_eq!(specialised(read), constant);
        }
    }

    #[test]
    fn a_budget_of_registers_is_never_looser_than_the_users() {
        for (stated, wanted, expected) in [
            (".maxnreg 255", None, ".reqntid 64, 1, 1\n.minnctapersm 1\n"),
            (".maxnreg 255", Some(3), ".reqntid 64, 1, 1\n.minnctapersm 3\n"),
            (".maxntid 256\n.minnctapersm 2", Some(1), ".minnctapersm 2\n.maxntid 256\n"),
        ] {
            let fixed =
                Fixed { block: Some([64, 1, 1]), resident_groups: wanted, ..Fixed::default() };
            let ptx = CString::new(format!(".entry k()\n{stated}\n{{\n}}")).unwrap();
            let new = fixed.put_into(&ptx).unwrap().into_string().unwrap();
            assert_eq!(new, format!(".entry k()\n{expected}{{\n}}"));
        }
    }

    #[test]
    fn the_users_assembly_stays_as_it_is() {
        let block = "{\n.reg .b32 %r1;\nmov.u32 %r1, %ntid.x;\nagain:\n.pragma \"nounroll\";\n\
                     div.u32 %r2, %r3, 7;\n@%p1 bra again;\n}\n";
        for block in [block, "div.u32 %r2, %r3, 7;\n", "mov.u32 %r1, %ntid.x;\n"] {
            let marked = block.replace('\n', " // asm! 0\n");
            let text = format!("// begin inline asm\n{marked}// end inline asm");
            assert_eq!(specialised(&text), text);
        }
    }

    #[test]
    fn whatever_may_change_is_still_read() {
        for read in [
            "ld.param.b64 %rd1, [k_param_0+16];",
            "ld.param.b32 %r1, [k_param_0+4];",
            "ld.param.b32 %r1, [k_param_0+20];",
            "ld.param.b32 %r1, [report_k_param_0+8];",
            "ld.param.b32 %r1, [%rd4+8];",
            "mov.pred %p1, -1; // check 11",
            "mov.u32 \t%r2, %ctaid.x;",
        ] {
            assert_eq!(specialised(read), read);
        }
    }
}
