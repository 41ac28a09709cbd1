//! The probe's LLVM IR, split into functions and variables.

use std::collections::HashMap;

pub(crate) struct Ir<'a> {
    pub(super) functions: Vec<Function<'a>>,
    /// Each one's definition, by its symbol.
    pub(super) variables: HashMap<&'a str, &'a str>,
}

pub(super) struct Function<'a> {
    pub(super) symbol: &'a str,
    /// Its path with its generic arguments, from the comment that rustc puts above it.
    pub(super) path: &'a str,
    /// Empty if another crate defines it.
    pub(super) body: Vec<&'a str>,
}

impl<'a> Ir<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        let mut ir = Ir { functions: Vec::new(), variables: HashMap::new() };
        let (mut lines, mut comment) = (text.lines(), None);
        while let Some(line) = lines.next() {
            let is_defined = line.starts_with("define ");
            if is_defined || line.starts_with("declare ") {
                let symbol = symbols(line).next().unwrap_or_default();
                let body = match is_defined {
                    true => lines.by_ref().take_while(|line| *line != "}").collect(),
                    false => Vec::new(),
                };
                ir.functions.push(Function {
                    symbol,
                    path: comment.take().unwrap_or(symbol),
                    body,
                });
            } else if let Some(symbol) =
                line.starts_with('@').then(|| symbols(line).next()).flatten()
            {
                ir.variables.insert(symbol, line);
            } else if !line.starts_with("; Function Attrs") {
                comment = line.strip_prefix("; ");
            }
        }
        ir
    }
}

/// The globals that a line names. Strings in it may add some that do not exist.
pub(super) fn symbols(line: &str) -> impl Iterator<Item = &str> {
    line.split('@').skip(1).filter_map(|rest| match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => rest.split([' ', '(', ')', ',']).next(),
    })
}
