//! The records that cargo keeps of each unit, to tell whether to build it again.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::layout::{Profile, UnitFolders, entries, unit_id};
use crate::model::UnitId;

/// The parts of cargo's fingerprint file that matter here.
#[derive(Debug, Default, Deserialize)]
pub(super) struct Record {
    /// A JSON list inside a string.
    features: String,
    /// Package, name in the source, whether it is public, and the dependency's fingerprint.
    pub(super) deps: Vec<(u64, String, bool, u64)>,
    #[serde(default)]
    rustflags: Vec<String>,
}

impl Record {
    /// What features and flags set.
    pub(super) fn cfgs(&self) -> Result<Vec<String>> {
        let features: Vec<String> = serde_json::from_str(&self.features)?;
        let mut cfgs: Vec<String> =
            features.iter().map(|feature| format!("feature=\"{feature}\"")).collect();
        let flags = &self.rustflags;
        cfgs.extend(flags.windows(2).filter(|pair| pair[0] == "--cfg").map(|pair| pair[1].clone()));
        cfgs.extend(flags.iter().filter_map(|flag| flag.strip_prefix("--cfg=")).map(String::from));
        Ok(cfgs)
    }
}

/// A library that cargo has built, or a build script that it has run.
#[derive(Clone, Debug)]
pub(super) struct Finished {
    pub(super) folders: UnitFolders,
    /// The file that holds its fingerprint.
    file: PathBuf,
}

impl Finished {
    pub(super) fn record(&self) -> Result<Record> {
        let file = self.file.with_added_extension("json");
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&file)?)?);
        read().with_context(|| format!("cannot read {}", file.display()))
    }

    /// The stem of its files, or `None` for a build script.
    pub(super) fn stem(&self) -> Option<String> {
        let name = self.crate_name()?;
        let hashed = format!("{name}-{}", self.folders.hash);
        // A crate that is also a C library has no hash in its file names.
        let has_listing = |stem: &str| self.folders.libraries.join(format!("{stem}.d")).exists();
        Some(if !has_listing(&hashed) && has_listing(&name) { name } else { hashed })
    }

    pub(super) fn id(&self) -> Option<UnitId> {
        Some(unit_id(&self.folders.libraries, &self.stem()?))
    }

    fn crate_name(&self) -> Option<String> {
        Some(self.file.file_name()?.to_str()?.strip_prefix("lib-")?.replace('-', "_"))
    }

    /// The settings that a build script printed.
    pub(super) fn script_cfgs(&self) -> Result<Vec<String>> {
        let file = &self.folders.script_output;
        let output = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        let cfg = |line: &str| {
            Some(
                line.strip_prefix("cargo:")?
                    .trim_start_matches(':')
                    .strip_prefix("rustc-cfg=")?
                    .into(),
            )
        };
        Ok(String::from_utf8_lossy(&output).lines().filter_map(cfg).collect())
    }
}

/// All that is finished in some profiles, by fingerprint.
pub(super) struct Index(BTreeMap<u64, Finished>);

impl Index {
    pub(super) fn of(profiles: &[Profile]) -> Self {
        let fingerprint = |file: &Path| {
            let name = file.file_name()?.to_str()?;
            let wanted = (name.starts_with("lib-") || name.starts_with("run-build-script"))
                && !name.ends_with(".json");
            let text = fs::read_to_string(wanted.then_some(file)?).ok()?;
            Some(u64::from_str_radix(&text, 16).ok()?.swap_bytes())
        };
        let mut index = BTreeMap::new();
        for folders in profiles.iter().flat_map(Profile::units) {
            for file in entries(&folders.records) {
                if let Some(fingerprint) = fingerprint(&file) {
                    index.insert(fingerprint, Finished { folders: folders.clone(), file });
                }
            }
        }
        Index(index)
    }

    pub(super) fn with_fingerprint(&self, fingerprint: u64) -> Option<&Finished> {
        self.0.get(&fingerprint)
    }

    pub(super) fn with_id(&self, id: &UnitId) -> Option<&Finished> {
        let is_named = |unit: &&Finished| unit.crate_name().as_deref() == Some(id.crate_name());
        self.0.values().filter(is_named).find(|unit| unit.id().as_ref() == Some(id))
    }
}
