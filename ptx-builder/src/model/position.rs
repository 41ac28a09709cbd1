use proc_macro2::Span;
use serde::{Deserialize, Serialize};

/// A place in a file. Lines count from 1 and columns from 0.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The column, in characters.
    pub column: usize,
}

impl Position {
    /// Where `span` starts.
    pub fn of(span: Span) -> Self {
        let start = span.start();
        Position { line: start.line, column: start.column }
    }
}
