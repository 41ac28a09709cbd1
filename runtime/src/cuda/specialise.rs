//! Writes what is known of a launch into its PTX, for the driver's compiler to fold.
//!
//! A line is replaced only by the value that it would have read in such a launch, so one that is
//! not recognised costs speed and nothing else.

use std::collections::HashSet;
use std::ffi::{CStr, CString};

/// What every launch of a function has in common. Sizes are `[x, y, z]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Fixed {
    /// With this, the compiler budgets registers for the one shape, so that every legal
    /// work-group launches, and at the best occupancy.
    pub(super) block: Option<[u32; 3]>,
    pub(super) grid: Option<[u32; 3]>,
    pub(super) parameters: Vec<Parameter>,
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
    /// `None` if there is nothing to change.
    pub(super) fn put_into(&self, ptx: &CStr) -> Option<CString> {
        let (text, [x, y, z]) = (ptx.to_str().ok()?, self.block?);
        let (_, name) = text.split_once(".entry ")?;
        let (header, body) = text.split_at(text.len() - name.len() + name.find(')')? + 1);
        let params = format!("[{}_param_0+", name.split_once('(')?.0);

        let mut new = header.to_string();
        // The user's own launch bounds stand.
        if !text.contains("\n.maxntid") {
            new += &format!("\n.reqntid {x}, {y}, {z}");
        }
        for line in body.split_inclusive('\n') {
            match self.constant_for(line, &params) {
                Some(constant) => new += &constant,
                // This says the same, and keeps the registers within what the block can have.
                None if line.starts_with(".maxnreg") => new += ".minnctapersm 1\n",
                // LLVM puts this on the remainder of an unrolled loop, whose length is now known.
                None if self.grid.is_some() && line.trim() == ".pragma \"nounroll\";" => {}
                None => new += line,
            }
        }
        CString::new(new).ok()
    }

    /// The line that gives a register the value that `line` would read into it.
    fn constant_for(&self, line: &str, params: &str) -> Option<String> {
        let (instruction, register, source) = parse(line)?;
        let (bits, value) = match instruction {
            "ld.param.b32" | "ld.param.b64" => {
                let bits = if instruction.ends_with("32") { 32 } else { 64 };
                let offset = source.strip_prefix(params)?.strip_suffix(']')?.parse().ok()?;
                (bits, self.parameters.iter().find_map(|known| known.part(bits, offset))?)
            }
            "mov.u32" => {
                let (name, axis) = source.split_once('.')?;
                let sizes = match name {
                    "%ntid" => self.block?,
                    "%nctaid" => self.grid?,
                    _ => return None,
                };
                (32, sizes[["x", "y", "z"].iter().position(|known| *known == axis)?].into())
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

/// An instruction's name, its first operand and the rest.
fn parse(line: &str) -> Option<(&str, &str, &str)> {
    let (instruction, operands) = line.trim().strip_suffix(';')?.split_once(' ')?;
    let (result, sources) = operands.trim().split_once(", ")?;
    Some((instruction, result, sources))
}

/// Whether the driver's compiler has no product left that it may fuse into a sum. Which ones it
/// fuses depends on the code around them, and a launch must give the same bits once it is specialised.
pub(super) fn rounding_is_settled(ptx: &CStr) -> bool {
    // Without `.rn` or its like before the type, an operation may be fused.
    let is_free = |instruction: &str, operations: &[&str]| {
        let (operation, rest) = instruction.split_once('.').unwrap_or_default();
        operations.contains(&operation) && rest.starts_with(['f', 'b'])
    };
    let text = ptx.to_string_lossy();
    let instructions: Vec<_> = text.lines().filter_map(parse).collect();
    let mut products = HashSet::new();
    loop {
        let known = products.len();
        for &(instruction, result, sources) in &instructions {
            let takes_product = sources.split(", ").any(|source| products.contains(source));
            if takes_product && is_free(instruction, &["add", "sub"]) {
                return false;
            }
            let hands_on = takes_product && is_free(instruction, &["mov", "neg", "selp"]);
            if hands_on || is_free(instruction, &["mul"]) {
                products.insert(result);
            }
        }
        if products.len() == known {
            return true;
        }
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
        let fixed = Fixed { block: Some([32, 8, 1]), grid: Some([3, 4, 1]), parameters };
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
            ("mov.u32 \t%r2, %ntid.y;", "mov.b32 %r2, 0x8;"),
            ("mov.u32 \t%r2, %nctaid.x;", "mov.b32 %r2, 0x3;"),
        ] {
            assert_eq!(specialised(read), constant);
        }
    }

    #[test]
    fn a_product_that_reaches_a_sum_leaves_rounding_open() {
        let round_a_loop =
            c"add.f64 %rd1, %rd2, %rd3;\nmul.f64 %rd4, %rd1, %rd1;\nmov.b64 %rd3, %rd4;";
        assert!(!rounding_is_settled(round_a_loop));
        assert!(rounding_is_settled(c"mul.rn.f32 %r1, %r2, %r2;\nadd.rn.f32 %r3, %r1, %r2;"));
        assert!(rounding_is_settled(
            c"add.f32 %r1, %r2, %r2;\nmul.f32 %r3, %r1, %r2;\nfma.rn.f32 %r4, %r1, %r2, %r3;"
        ));
    }

    #[test]
    fn whatever_may_change_is_still_read() {
        for read in [
            "ld.param.b64 %rd1, [k_param_0+16];",
            "ld.param.b32 %r1, [k_param_0+4];",
            "ld.param.b32 %r1, [k_param_0+20];",
            "ld.param.b32 %r1, [report_k_param_0+8];",
            "ld.param.b32 %r1, [%rd4+8];",
            "mov.u32 \t%r2, %ctaid.x;",
        ] {
            assert_eq!(specialised(read), read);
        }
    }
}
