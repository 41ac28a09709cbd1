//! The probe's LLVM IR, split into functions and variables.

use std::collections::HashMap;

pub(crate) struct Ir<'a> {
    pub(super) functions: Vec<Function<'a>>,
    /// Each one's definition, by its symbol.
    pub(super) variables: HashMap<&'a str, &'a str>,
    /// The numbered lines of its debug information, in order.
    pub(super) metadata: Vec<&'a str>,
}

pub(super) struct Function<'a> {
    pub(super) symbol: &'a str,
    /// Its path with its generic arguments, from the comment that rustc puts above it.
    pub(super) path: &'a str,
    /// Its first line.
    pub(super) header: &'a str,
    /// Empty if another crate defines it.
    pub(super) body: Vec<&'a str>,
}

impl Function<'_> {
    pub(super) fn has_debug_info(&self) -> bool {
        self.header.contains(" !dbg ")
    }
}

impl<'a> Ir<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        let mut ir = Ir { functions: Vec::new(), variables: HashMap::new(), metadata: Vec::new() };
        let (mut lines, mut comment) = (text.lines(), None);
        while let Some(line) = lines.next() {
            let is_defined = line.starts_with("define ");
            if matches!(line.as_bytes(), [b'!', b'0'..=b'9', ..]) {
                ir.metadata.push(line);
            } else if is_defined || line.starts_with("declare ") {
                let symbol = symbols(line).next().unwrap_or_default();
                let body = match is_defined {
                    true => lines.by_ref().take_while(|line| *line != "}").collect(),
                    false => Vec::new(),
                };
                ir.functions.push(Function {
                    symbol,
                    path: comment.take().unwrap_or(symbol),
                    header: line,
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

/// The bytes of an LLVM string, up to its closing quote.
pub(super) fn unescape(text: &str) -> Vec<u8> {
    let mut rest = text.split('"').next().unwrap_or_default();
    let mut bytes = Vec::new();
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let code = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(code.unwrap_or(b'\\'));
        rest = &escaped[if code.is_some() { 2 } else { 1 }..];
    }
    bytes.extend(rest.bytes());
    bytes
}

/// The globals that a line names. Strings in it may add some that do not exist.
pub(super) fn symbols(line: &str) -> impl Iterator<Item = &str> {
    line.split('@').skip(1).filter_map(|rest| match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => rest.split([' ', '(', ')', ',']).next(),
    })
}
