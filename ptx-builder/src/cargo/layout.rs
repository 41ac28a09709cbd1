//! Where cargo keeps each unit's files. It has two layouts of a profile's folder:
//!
//! | | Shared, up to Rust 1.99 | By unit, from 1.100 |
//! |---|---|---|
//! | Libraries | `deps` | `build/PACKAGE/HASH/out` |
//! | Records | `.fingerprint/PACKAGE-HASH` | `build/PACKAGE/HASH/fingerprint` |
//! | A build script's output | `build/PACKAGE-HASH/output` | `build/PACKAGE/HASH/run/stdout` |

use std::fs;
use std::path::{Path, PathBuf};

use crate::model::UnitId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Layout {
    Shared,
    ByUnit,
}

/// A folder such as `target/debug`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Profile {
    pub(super) folder: PathBuf,
    layout: Layout,
}

/// The places of one unit's files.
#[derive(Clone, Debug)]
pub(super) struct UnitFolders {
    pub(super) profile: PathBuf,
    pub(super) hash: String,
    pub(super) libraries: PathBuf,
    pub(super) records: PathBuf,
    pub(super) script_output: PathBuf,
}

impl Profile {
    /// The profile that has libraries in `folder`, if that is one of cargo's.
    pub(super) fn with_libraries_in(folder: &Path) -> Option<Profile> {
        let (layout, depth) = match folder.file_name()?.to_str()? {
            "deps" => (Layout::Shared, 1),
            "out" if folder.ancestors().nth(3)?.ends_with("build") => (Layout::ByUnit, 4),
            _ => return None,
        };
        Some(Profile { folder: std::path::absolute(folder.ancestors().nth(depth)?).ok()?, layout })
    }

    pub(super) fn units(&self) -> Vec<UnitFolders> {
        let (profile, build) = (&self.folder, self.folder.join("build"));
        let shared = |records: PathBuf| {
            let name = records.file_name()?.to_str()?;
            Some(UnitFolders {
                profile: profile.clone(),
                hash: name.rsplit_once('-')?.1.into(),
                libraries: profile.join("deps"),
                script_output: build.join(name).join("output"),
                records,
            })
        };
        let by_unit = |unit: PathBuf| {
            Some(UnitFolders {
                profile: profile.clone(),
                hash: unit.file_name()?.to_str()?.into(),
                libraries: unit.join("out"),
                records: unit.join("fingerprint"),
                script_output: unit.join("run/stdout"),
            })
        };
        match self.layout {
            Layout::Shared => entries(&profile.join(".fingerprint")).filter_map(shared).collect(),
            Layout::ByUnit => {
                entries(&build).flat_map(|package| entries(&package)).filter_map(by_unit).collect()
            }
        }
    }
}

/// The unit whose files in `folder` have this stem. Some stems lack cargo's hash: always that of a
/// C library, and where each unit has its own folder, that of a program.
pub(super) fn unit_id(folder: &Path, stem: &str) -> UnitId {
    let is_alone = Profile::with_libraries_in(folder).is_some_and(|at| at.layout == Layout::ByUnit);
    match folder.parent().and_then(Path::file_name) {
        Some(hash) if is_alone && !stem.contains('-') => {
            UnitId(format!("{stem}-{}", hash.display()))
        }
        _ => UnitId(stem.into()),
    }
}

/// What is in a folder, if anything.
pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_is_found_from_its_libraries_in_both_layouts() {
        let profile = |folder| Some(Profile::with_libraries_in(Path::new(folder))?.folder);
        assert_eq!(profile("/t/debug/deps"), Some("/t/debug".into()));
        assert_eq!(profile("/t/debug/build/glam/12ab/out"), Some("/t/debug".into()));
        assert_eq!(profile("/t/debug/build/glam-12ab/out"), None);
    }

    #[test]
    fn units_of_one_name_stay_apart() {
        let id = |folder, stem| unit_id(Path::new(folder), stem).0;
        assert_eq!(id("/t/debug/build/app/12ab/out", "app"), "app-12ab");
        assert_eq!(id("/t/debug/build/app/34cd/out", "app-34cd"), "app-34cd");
        assert_eq!(id("/t/debug/deps", "app"), "app");
    }
}
