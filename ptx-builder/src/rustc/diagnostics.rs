//! Runs rustc, and reads what it reports.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::model::Position;

/// One error from rustc.
pub(crate) struct RustcError {
    pub(crate) message: String,
    pub(crate) rendered: String,
    code: String,
    /// Where it is, then each macro call that led there.
    pub(crate) places: Vec<ErrorPlace>,
}

pub(crate) struct ErrorPlace {
    pub(crate) file: PathBuf,
    pub(crate) bytes: std::ops::Range<usize>,
    pub(crate) at: Position,
}

impl RustcError {
    /// Whether a path leads to nothing, or to nothing that is public and stable.
    pub(crate) fn is_missing_name(&self) -> bool {
        const CODES: &[&str] =
            &["E0405", "E0412", "E0422", "E0425", "E0432", "E0433", "E0603", "E0658"];
        CODES.contains(&self.code.as_str())
    }

    /// Whether an impl has a member that its trait lacks.
    pub(crate) fn is_not_in_trait(&self) -> bool {
        matches!(self.code.as_str(), "E0407" | "E0437" | "E0438")
    }

    /// The unstable feature that would allow the code.
    pub(crate) fn wanted_feature(&self) -> Option<&str> {
        let (_, advice) = self.rendered.split_once("add `#![feature(")?;
        advice.split(')').next()
    }
}

pub(crate) struct Report {
    pub(crate) errors: Vec<RustcError>,
    /// Whether it expanded `line!` or `file!`. It tells only if asked, by `-Zmacro-stats`.
    pub(crate) reads_positions: bool,
}

#[derive(Deserialize)]
struct Diagnostic {
    message: String,
    level: String,
    code: Option<Code>,
    rendered: Option<String>,
    spans: Vec<Span>,
}

#[derive(Deserialize)]
struct Code {
    code: String,
}

#[derive(Deserialize)]
struct Span {
    file_name: PathBuf,
    byte_start: usize,
    byte_end: usize,
    line_start: usize,
    column_start: usize,
    is_primary: bool,
    expansion: Option<Box<Expansion>>,
}

#[derive(Deserialize)]
struct Expansion {
    span: Span,
}

/// It is an error itself if rustc fails without blaming any source.
pub(crate) fn compile(command: &mut Command) -> Result<Report> {
    let output = command.output().context("cannot run rustc")?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let diagnostics =
        stderr.lines().filter_map(|line| serde_json::from_str::<Diagnostic>(line).ok());
    let errors: Vec<_> = diagnostics
        .filter(|diagnostic| {
            diagnostic.level == "error" && !diagnostic.message.starts_with("aborting due to")
        })
        .flat_map(Diagnostic::into_errors)
        .collect();
    // An error with no place in the source, such as a full disk, is not the crate's fault.
    if !output.status.success() && errors.iter().all(|error| error.places.is_empty()) {
        let text = errors.first().map_or(&*stderr, |error| &error.rendered);
        bail!("rustc failed ({}) while compiling for the GPU:\n{text}", output.status);
    }
    let mut macros =
        stderr.lines().filter_map(|line| line.strip_prefix("macro-stats ")?.split(' ').next());
    let reads_positions =
        macros.any(|path| matches!(path.rsplit(':').next(), Some("line!" | "file!")));
    Ok(Report { errors, reads_positions })
}

impl Diagnostic {
    /// One for each of its spans, since one error can cover several imports.
    fn into_errors(self) -> Vec<RustcError> {
        let place = |span: &Span| ErrorPlace {
            file: span.file_name.clone(),
            bytes: span.byte_start..span.byte_end,
            at: Position { line: span.line_start, column: span.column_start - 1 },
        };
        let chain = |span: &Span| {
            std::iter::successors(Some(span), |span| Some(&span.expansion.as_ref()?.span))
                .map(place)
                .collect()
        };
        let mut chains: Vec<Vec<_>> =
            self.spans.iter().filter(|span| span.is_primary).map(chain).collect();
        chains.resize_with(chains.len().max(1), Vec::new);
        let error = |places| RustcError {
            message: self.message.clone(),
            rendered: self.rendered.clone().unwrap_or_default(),
            code: self.code.as_ref().map_or(String::new(), |code| code.code.clone()),
            places,
        };
        chains.into_iter().map(error).collect()
    }
}

/// The file, the place and the type of a write through an index that only reads, from one line in
/// rustc's short format.
pub(crate) fn write_through_index(line: &str) -> Option<(&str, Position, &str)> {
    let (place, text) = line.split_once(": error[E0596]: cannot borrow data in an index of `")?;
    let [column, line, file] = place.rsplitn(3, ':').collect::<Vec<_>>()[..] else { return None };
    let at = Position {
        line: line.parse().ok()?,
        column: column.parse::<usize>().ok()?.saturating_sub(1),
    };
    Some((file, at, text.split(['<', '`']).next()?))
}
