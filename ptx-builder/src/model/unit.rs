//! The crates of the host's build.

use std::path::PathBuf;

/// A crate's name with cargo's hash of how it was built, such as `glam-0123456789abcdef`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct UnitId(pub(crate) String);

impl UnitId {
    pub(crate) fn crate_name(&self) -> &str {
        self.0.split('-').next().unwrap_or_default()
    }

    /// A name for the crate in source, which no other unit has.
    pub(crate) fn unique_name(&self) -> String {
        format!("__{}", self.0.replace('-', "_"))
    }
}

/// What it takes to compile a crate again.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Recipe {
    /// The root file, as cargo named it to rustc where that still finds it.
    pub(crate) root: PathBuf,
    pub(crate) edition: String,
    pub(crate) cfgs: Vec<String>,
    pub(crate) env: Vec<(String, String)>,
    /// Whether it comes from a registry or a repository, so that nobody edits it.
    pub(crate) is_fetched: bool,
}
