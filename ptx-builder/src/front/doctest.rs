//! Finds the source of a crate that rustdoc hands to rustc on standard input.
//!
//! rustc has consumed that input, so the example is read again from its documentation and wrapped
//! as rustdoc wraps it. The wrapper's name matters: it is part of each closure's identity.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use crate::cache::digest;
use crate::rustc::HostCommand;
use crate::source::items::{ItemKind, Items};
use crate::source::tokens::lex;

/// The file whose documentation holds the example that is being compiled, if it is one.
pub(crate) fn documented_file() -> Option<PathBuf> {
    env::var_os("UNSTABLE_RUSTDOC_TEST_PATH").map(PathBuf::from)
}

/// The crate's root file. If it has none, one is written in `scratch`. `line` is that of the macro.
pub(crate) fn crate_root(host: &HostCommand, line: usize, scratch: &Path) -> Result<PathBuf> {
    if let Some(input) = &host.input {
        return Ok(input.clone());
    }
    let file =
        documented_file().context("Sikl cannot compile a crate that comes on standard input")?;
    let offset: isize = env::var("UNSTABLE_RUSTDOC_TEST_LINE")?.parse()?;
    let text =
        fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let (fence, code) = example_at(&text, line.saturating_add_signed(offset))
        .context("cannot find this example in its documentation; Sikl reads fenced examples in `///` and `//!` comments and in Markdown files")?;
    let root = scratch.join("doctest.rs");
    fs::write(&root, wrap(&code, fence, &file)?)?;
    Ok(root)
}

/// The name of the crate's output folder. Doctests share their crate's name and run side by side.
pub(crate) fn unique_name(unit: String, root: &Path) -> Result<String> {
    Ok(match unit {
        name if name == "rust_out" || name.starts_with("doctest_") => {
            format!("{name}-{:016x}", digest(&fs::read(root)?))
        }
        name => name,
    })
}

/// The line of the fence that opens the example around `line`, and the example's lines.
fn example_at(text: &str, line: usize) -> Option<(usize, Vec<String>)> {
    let lines: Vec<&str> = text
        .lines()
        .map(|line| line.trim_start())
        .map(|line| {
            line.strip_prefix("///").or(line.strip_prefix("//!")).unwrap_or(line).trim_start()
        })
        .collect();
    let is_fence =
        |index: &usize| lines[*index].starts_with("```") || lines[*index].starts_with("~~~");
    let open = (0..line.saturating_sub(1).min(lines.len())).rfind(is_fence)?;
    let close = (open + 1..lines.len()).find(is_fence)?;
    let reveal = |line: &&str| match line.strip_prefix('#') {
        Some(rest) if rest.is_empty() || rest.starts_with([' ', '#']) => rest.to_string(),
        _ => line.to_string(),
    };
    Some((open + 1, lines[open + 1..close].iter().map(reveal).collect()))
}

/// The example as a program, on the lines that it has in `file`.
fn wrap(code: &[String], fence: usize, file: &Path) -> Result<String> {
    let is_header = |line: &&String| {
        ["#![", "extern crate ", "#[macro_use] extern crate "]
            .iter()
            .any(|start| line.trim_start().starts_with(start))
    };
    let header: Vec<&str> = code.iter().filter(is_header).map(String::as_str).collect();
    let body: Vec<&str> =
        code.iter().map(|line| if is_header(&line) { "" } else { line }).collect();
    let (header, body) = (header.join(" "), "\n".repeat(fence) + &body.join("\n"));

    let tokens = lex(&body)?;
    let has_main = Items::among(&tokens, 0..tokens.len())
        .any(|item| item.kind == ItemKind::Function && tokens[item.keyword + 1].is("main"));
    if has_main {
        return Ok(header + &body);
    }
    let place: String = file
        .to_string_lossy()
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect();
    let name = format!("_doctest_main_{place}_{fence}_0");
    let (output, check) = match body.trim_end().ends_with("(())") {
        true => ("-> core::result::Result<(), impl core::fmt::Debug>", ".unwrap()"),
        false => ("", ""),
    };
    Ok(format!("{header} fn main() {{ fn {name}() {output} {{{body}\n}} {name}(){check} }}"))
}
