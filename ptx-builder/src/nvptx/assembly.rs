//! The user's own `asm!`.
//!
//! Each of its lines ends in a comment with the number of its block. That leads from the assembler's
//! errors back to the source. It also keeps the line as it was written, since what rewrites a statement
//! of PTX, here or in the runtime, takes only a line that ends in `;`.

use std::collections::HashSet;

use super::refusals::chain_through;
use crate::llvm::{Module, Value};
use crate::model::Frame;

const MARK: &str = " // asm! ";

/// The texts of a kernel's blocks. LLVM keeps one of each, which every copy of a call shares.
pub(crate) struct UsersAssembly(HashSet<Value>);

impl UsersAssembly {
    /// This runs before any pass, while each block has its own line and the link step has added none.
    pub(crate) fn adopt(module: &Module<'_>) -> Self {
        let is_users = |call: Value| call.locations().next().is_some_and(|at| at.is_users());
        let mut texts = HashSet::new();
        for (call, code) in blocks(module).filter(|&(call, _)| is_users(call)) {
            // It may be a barrier, or work with the other threads of its warp.
            call.add_attribute("convergent");
            texts.insert(code);
        }
        UsersAssembly(texts)
    }

    /// Numbers the blocks of a finished form, and gives the chain of calls to each.
    pub(crate) fn mark(&self, module: &Module<'_>) -> Vec<Vec<Frame>> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let mark = |(number, (call, code)): (usize, (Value, Value))| {
            let text = code.assembly_text();
            let lines: Vec<_> = text.lines().map(|line| format!("{line}{MARK}{number}")).collect();
            call.set_operand(call.operands().len() - 1, code.with_assembly_text(&lines.join("\n")));
            chain_through(call, &mut HashSet::new())
        };
        blocks(module).filter(|(_, code)| self.0.contains(code)).enumerate().map(mark).collect()
    }
}

/// Each call of assembly, with what it calls.
fn blocks(module: &Module<'_>) -> impl Iterator<Item = (Value, Value)> {
    let instructions = module.functions().into_iter().flat_map(Value::instructions);
    instructions.filter_map(|call| Some((call, call.called_assembly()?)))
}

/// If a line of PTX is the user's, its text and the number of its block.
pub(crate) fn users_line(line: &str) -> Option<(&str, usize)> {
    let (text, number) = line.rsplit_once(MARK)?;
    Some((text.trim(), number.trim_end().parse().ok()?))
}

/// The PTX with a version of at least `wanted`, which is times ten. LLVM need not know that one.
pub(crate) fn with_version(ptx: String, wanted: Option<u32>) -> String {
    let raised = |wanted: u32| {
        let (before, rest) = ptx.split_once("\n.version ")?;
        let (version, after) = rest.split_once('\n')?;
        (version.replace('.', "").parse::<u32>().ok()? < wanted)
            .then(|| format!("{before}\n.version {}.{}\n{after}", wanted / 10, wanted % 10))
    };
    wanted.and_then(raised).unwrap_or(ptx)
}
