//! Compiles crates for the GPU, dependencies first, each only if the cache lacks it.

mod compiled;
mod describe;
mod job;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

pub(crate) use compiled::{Compiled, GeneratedErrors};

pub(crate) use describe::Description;

use crate::cache::{self, FileState};
use crate::cargo::Units;
use crate::model::{SourceMap, UnitId};
use crate::rustc::{HostCommand, Toolchain};
use crate::source::slice::{Slicer, Tree};
use job::{Extern, Job, Role};

pub(crate) struct Compiler<'a> {
    pub(crate) host: &'a HostCommand,
    pub(crate) units: &'a Units,
    pub(crate) toolchain: &'a Toolchain,
    /// The crate that is `sikl` on the GPU.
    pub(crate) device: &'a UnitId,
    /// This crate's build output.
    pub(crate) folder: &'a Path,
    /// Crates that generated code names although the crate it stands in may not depend on them.
    pub(crate) extra_externs: &'a BTreeMap<UnitId, BTreeMap<String, UnitId>>,
    pub(crate) crates: Crates,
}

/// What has become of each crate so far.
#[derive(Default)]
pub(crate) struct Crates {
    pub(crate) built: BTreeMap<UnitId, Compiled>,
    /// Dependencies that cannot be built for the GPU, with the reason.
    pub(crate) refused: BTreeMap<UnitId, String>,
    pub(crate) map: SourceMap,
    /// Of the crate with the entries.
    pub(crate) description: Option<Description>,
}

impl Crates {
    /// The files that the GPU's build of a crate read and the host's did not, such as a module under
    /// a `cfg` for the GPU. `own_inputs` are the host's for the crate with the entries.
    pub(crate) fn unknown_to_cargo(
        &self,
        units: &Units,
        own_inputs: &[PathBuf],
    ) -> Result<Vec<PathBuf>> {
        let mut unknown = Vec::new();
        for (id, Compiled { findings, .. }) in &self.built {
            if findings.inputs.is_empty() {
                continue;
            }
            let known =
                if *id == units.own { own_inputs.to_vec() } else { units.inputs(id)?.files };
            let known: HashSet<_> =
                known.iter().filter_map(|file| file.canonicalize().ok()).collect();
            let read = findings.inputs.iter().filter_map(|file| file.canonicalize().ok());
            unknown.extend(read.filter(|file| !known.contains(file)));
        }
        Ok(unknown)
    }
}

impl Compiler<'_> {
    /// Compiles `id` and what it needs. Only a dependency that is built whole may be refused.
    pub(crate) fn compile(&mut self, id: &UnitId, slicer: &mut Slicer<'_>) -> Result<()> {
        if self.crates.built.contains_key(id) || self.crates.refused.contains_key(id) {
            return Ok(());
        }
        let (externs, recipe) = (self.externs(id, slicer)?, self.units.recipe(id)?);
        let role = match id {
            _ if *id == self.units.own => Role::Own,
            _ if id == self.device => Role::Device,
            _ => Role::Dependency,
        };
        let mut searched: Vec<PathBuf> =
            self.crates.built.values().map(|built| built.folder.clone()).collect();
        searched.extend(self.units.macro_folders());
        let (host, toolchain) = (self.host, self.toolchain);
        // One crate's `const fn` can read the line of its caller in another.
        let keeps_lines =
            slicer.trees.contains_key(id) && slicer.trees.values().any(Tree::names_positions);
        let job = Job {
            host,
            toolchain,
            id,
            role,
            recipe: &recipe,
            externs: &externs,
            searched: &searched,
            keeps_lines,
        };

        let tree = slicer.trees.get_mut(id);
        let may_be_refused = tree.is_none() && role != Role::Device;
        let outcome = match tree {
            Some(tree) if role == Role::Own => {
                job.sliced(tree, &self.folder.join("crate"), &mut self.crates.map)?
            }
            Some(tree) => job.sliced(
                tree,
                &self.folder.join("dependencies").join(&id.0),
                &mut self.crates.map,
            )?,
            None => job.whole(&self.folder.with_file_name(".dependencies"))?,
        };
        if let (Ok(compiled), Role::Own) = (&outcome, role) {
            self.crates.description = Some(job.description(compiled));
        }
        match outcome {
            Ok(compiled) => drop(self.crates.built.insert(id.clone(), compiled)),
            Err(why) if may_be_refused => drop(self.crates.refused.insert(id.clone(), why)),
            Err(why) => bail!("cannot compile `{}` for the GPU: {why}", id.crate_name()),
        }
        Ok(())
    }

    /// Compiles those dependencies of `id` that the GPU needs.
    fn externs(&mut self, id: &UnitId, slicer: &mut Slicer<'_>) -> Result<Vec<Extern>> {
        let mut wanted = self.extra_externs.get(id).cloned().unwrap_or_default();
        wanted.extend(self.units.dependencies(id).iter().cloned());
        wanted.extend(
            slicer.trees.contains_key(id).then(|| ("sikl_device".into(), self.device.clone())),
        );

        let mut externs = Vec::new();
        for (name, dependency) in wanted {
            let dependency =
                if dependency == self.units.sikl { self.device.clone() } else { dependency };
            if let Some(file) = self.units.macro_library(&dependency) {
                externs.push(Extern { name, key: cache::digest(&FileState::of(&file)), file });
            } else if slicer.builds(&dependency) {
                self.compile(&dependency, slicer)?;
                let built = self.crates.built.get(&dependency);
                externs.extend(built.map(|built| Extern {
                    name,
                    key: built.key,
                    file: built.metadata(),
                }));
            }
        }
        Ok(externs)
    }
}
