//! Leads from the GPU's source back to the user's.
//!
//! The GPU's crates have file names and line numbers of their own, which an edit elsewhere does not
//! change. So what was compiled from them stays valid, and only this map is made anew.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::position::Position;

/// A place in a named file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FilePosition {
    pub(crate) file: String,
    pub(crate) at: Position,
}

/// By the name of each of the GPU's files, the user's file and the line that each line had there.
#[derive(Debug, Default, Hash)]
pub(crate) struct SourceMap(BTreeMap<String, (String, Vec<usize>)>);

impl SourceMap {
    pub(crate) fn add(&mut self, name: String, users_file: String, lines: Vec<usize>) {
        self.0.insert(name, (users_file, lines));
    }

    /// The user's file and line. A file that was compiled as it stands keeps its own, and line 0,
    /// which means none, stays 0.
    pub(crate) fn locate<'a>(&'a self, file: &'a str, line: usize) -> (&'a str, usize) {
        match (self.0.get(file), line.checked_sub(1)) {
            (Some((file, lines)), Some(index)) => {
                (file, *lines.get(index).or(lines.last()).unwrap_or(&1))
            }
            (Some((file, _)), None) => (file, 0),
            (None, _) => (file, line),
        }
    }

    pub(crate) fn for_user(&self, place: &FilePosition) -> FilePosition {
        let (file, line) = self.locate(&place.file, place.at.line);
        FilePosition { file: file.into(), at: Position { line, ..place.at } }
    }
}
