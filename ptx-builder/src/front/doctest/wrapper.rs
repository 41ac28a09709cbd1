//! Makes a program of an example, as rustdoc does.

use std::path::Path;

use syn::parse::Parser;
use syn::{Block, Item, Stmt};

use super::example::Example;
use crate::source::tokens::{join, lex};

/// The example as a program, on the lines that rustdoc reports for it.
pub(super) fn wrap(example: &Example, file: &Path) -> String {
    let (header, body) = split_header(&example.code);
    let body = "\n".repeat(example.line) + &body;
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

/// What belongs at the crate's root, as one line, and the rest on its own lines.
fn split_header(code: &[String]) -> (String, String) {
    const STARTS: [&str; 3] = ["#![", "extern crate ", "#[macro_use] extern crate "];
    let (mut header, mut unfinished, mut body) = (String::new(), String::new(), Vec::new());
    for line in code {
        if unfinished.is_empty() && !STARTS.iter().any(|start| line.trim_start().starts_with(start))
        {
            body.push(line.as_str());
            continue;
        }
        body.push("");
        unfinished = unfinished + line + "\n";
        if let Ok(tokens) = lex(&unfinished) {
            header += &join(&tokens);
            unfinished.clear();
        }
    }
    (header, body.join("\n"))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_becomes_one_line_without_its_comments() {
        let code = ["#![allow( // why", "unused)]", "extern crate a; // why", "run();"];
        let (header, body) = split_header(&code.map(String::from));
        assert_eq!(header.replace(' ', ""), "#![allow(unused)]externcratea;");
        assert_eq!(body, "\n\n\nrun();");
    }
}
