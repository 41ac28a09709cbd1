//! Makes a program of an example, as rustdoc does.

use std::path::Path;

use syn::parse::Parser;
use syn::{Block, Item, Stmt};

use super::example::Example;
use crate::source::tokens::lex;

/// The example as a program, on the lines that rustdoc reports for it.
pub(super) fn wrap(example: &Example, file: &Path) -> String {
    let is_header = |line: &&String| {
        ["#![", "extern crate ", "#[macro_use] extern crate "]
            .iter()
            .any(|start| line.trim_start().starts_with(start))
    };
    let code = &example.code;
    let header: Vec<&str> = code.iter().filter(is_header).map(String::as_str).collect();
    let body: Vec<&str> =
        code.iter().map(|line| if is_header(&line) { "" } else { line }).collect();
    let (header, body) = (header.join(" "), "\n".repeat(example.line) + &body.join("\n"));
    if has_main(&body) {
        return header + &body;
    }

    let tokens = lex(&body).unwrap_or_default();
    let ends_with_ok =
        tokens.iter().rev().take(4).map(|token| &token.text).eq([")", ")", "(", "("]);
    let (output, check) = match ends_with_ok {
        true => ("-> core::result::Result<(), impl core::fmt::Debug>", ".unwrap()"),
        false => ("", ""),
    };
    let function = |&number: &usize| {
        let name = function_name(file, example.line, number);
        format!("fn {name}() {output} {{{body}\n}} {name}(){check};")
    };
    format!("{header} fn main() {{ {} }}", example.numbers.iter().map(function).collect::<String>())
}

pub(super) fn function_name(file: &Path, line: usize, number: usize) -> String {
    let place = file.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("_doctest_main_{place}_{line}_{number}")
}

/// Whether rustdoc takes the code for a whole program. Beside statements, a `main` does not count.
pub(super) fn has_main(code: &str) -> bool {
    let Ok(statements) = (|input: syn::parse::ParseStream<'_>| {
        syn::Attribute::parse_inner(input)?;
        Block::parse_within(input)
    })
    .parse_str(code) else {
        return false;
    };
    let is_main = |statement: &Stmt| match statement {
        Stmt::Item(Item::Fn(function)) => function.sig.ident == "main",
        Stmt::Macro(call) => call.mac.tokens.to_string().contains("fn main ("),
        _ => false,
    };
    statements.iter().any(is_main)
        && statements.iter().all(|statement| matches!(statement, Stmt::Item(_) | Stmt::Macro(_)))
}
