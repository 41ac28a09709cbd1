//! Reads rustc's errors.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::model::Position;

/// One error from rustc.
pub(crate) struct RustcError {
    pub(crate) message: String,
    pub(crate) rendered: String,
    /// Where it is, then each macro call that led there.
    pub(crate) places: Vec<ErrorPlace>,
}

pub(crate) struct ErrorPlace {
    pub(crate) file: PathBuf,
    pub(crate) byte: usize,
    pub(crate) at: Position,
}

/// Runs rustc and gives its errors. It is an error itself if rustc failed without reporting any.
pub(crate) fn errors_of(command: &mut Command) -> Result<Vec<RustcError>> {
    #[derive(Deserialize)]
    struct Diagnostic {
        message: String,
        level: String,
        rendered: Option<String>,
        spans: Vec<Span>,
    }
    #[derive(Deserialize)]
    struct Span {
        file_name: PathBuf,
        byte_start: usize,
        line_start: usize,
        column_start: usize,
        is_primary: bool,
        expansion: Option<Box<Expansion>>,
    }
    #[derive(Deserialize)]
    struct Expansion {
        span: Span,
    }

    let output = command.output().context("cannot run rustc")?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let diagnostics =
        stderr.lines().filter_map(|line| serde_json::from_str::<Diagnostic>(line).ok());
    let errors = diagnostics.filter(|diagnostic| {
        diagnostic.level == "error" && !diagnostic.message.starts_with("aborting due to")
    });
    let errors: Vec<_> = errors
        .flat_map(|Diagnostic { message, rendered, spans, .. }| {
            let places = |span: &Span| {
                let spans =
                    std::iter::successors(Some(span), |span| Some(&span.expansion.as_ref()?.span));
                let at =
                    |span: &Span| Position { line: span.line_start, column: span.column_start - 1 };
                spans
                    .map(|span| ErrorPlace {
                        file: span.file_name.clone(),
                        byte: span.byte_start,
                        at: at(span),
                    })
                    .collect()
            };
            // One error can cover several imports.
            let mut places: Vec<Vec<ErrorPlace>> =
                spans.iter().filter(|span| span.is_primary).map(places).collect();
            places.resize_with(places.len().max(1), Vec::new);
            let rendered = rendered.unwrap_or_default();
            places.into_iter().map(move |places| RustcError {
                message: message.clone(),
                rendered: rendered.clone(),
                places,
            })
        })
        .collect();
    // An error with no place in the source, such as a full disk, is not the crate's fault.
    if !output.status.success() && errors.iter().all(|error| error.places.is_empty()) {
        let text = errors.first().map_or(&*stderr, |error| &error.rendered);
        bail!("rustc failed ({}) while compiling for the GPU:\n{text}", output.status);
    }
    Ok(errors)
}
