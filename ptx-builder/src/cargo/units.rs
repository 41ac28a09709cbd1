//! The crates that cargo has built, read from the records that it leaves in the target directory.
//!
//! `cargo metadata` would not tell which features and build-script settings this very build used,
//! and it locks files in the home directory.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::layout::{Profile, unit_id};
use super::manifest::edition;
use super::pipelining::{NoRecord, when_recorded};
use super::records::{Finished, Index, Record};
use crate::model::{Recipe, UnitId};
use crate::rustc::{DepInfo, HostCommand};

/// A dependency.
#[derive(Debug)]
struct Unit {
    built: Finished,
    stem: String,
    record: Record,
    /// Its library, if it is a procedural macro.
    macro_library: Option<PathBuf>,
    build_script: Option<Finished>,
}

impl Unit {
    /// Cargo names files of the workspace from its root, which is not always where we run.
    fn find_source(&self, named: &Path) -> Option<PathBuf> {
        let bases = std::iter::once(Path::new("")).chain(self.built.folders.profile.ancestors());
        bases.map(|base| base.join(named)).find(|file| file.is_file())
    }
}

#[derive(Debug)]
pub(crate) struct Units {
    units: BTreeMap<UnitId, Unit>,
    dependencies: BTreeMap<UnitId, Vec<(String, UnitId)>>,
    pub(crate) own: UnitId,
    own_recipe: Recipe,
    pub(crate) sikl: UnitId,
}

/// The unit that a command compiles.
pub(crate) fn own_unit(command: &HostCommand) -> UnitId {
    unit_id(command.out_dir().unwrap_or(Path::new("")), &command.unit_name())
}

/// The folder, such as `target/debug`, that the command's dependencies are in.
pub(crate) fn profile_folder(command: &HostCommand) -> Result<PathBuf> {
    let (_, sikl) = command.sikl().context("this crate does not depend on `sikl`")?;
    let profile = sikl.parent().and_then(Profile::with_libraries_in).with_context(|| {
        format!(
            "{} is not where cargo puts a library, and Sikl needs a build by cargo",
            sikl.display()
        )
    })?;
    Ok(profile.folder)
}

impl Units {
    /// The dependencies of `command`. `running` is the command that cargo started this process with.
    pub(crate) fn read(command: &HostCommand, running: &HostCommand, root: &Path) -> Result<Self> {
        let searched = command.values("-L").filter_map(|value| value.strip_prefix("dependency="));
        let folders =
            searched.map(Path::new).chain(command.externs().filter_map(|(_, file)| file.parent()));
        let mut profiles: Vec<_> = folders.filter_map(Profile::with_libraries_in).collect();
        profiles.sort();
        profiles.dedup();
        when_recorded(running, &profiles, || Self::with_index(command, root, &Index::of(&profiles))).context(
            "cannot read cargo's records of this crate's dependencies. If one of those has just failed \
             to build, mend that. If `cargo clean` does not help either, this cargo keeps its records \
             in a way that Sikl does not know",
        )
    }

    fn with_index(command: &HostCommand, root: &Path, index: &Index) -> Result<Self> {
        let (_, sikl) = command.sikl().context("the crate does not depend on `sikl`")?;
        let mut cfgs: Vec<String> = command.values("--cfg").map(String::from).collect();
        cfgs.extend(command.is_test().then(|| "test".into()));
        let own_recipe = Recipe {
            root: root.into(),
            edition: command.edition().into(),
            cfgs,
            env: Vec::new(),
            is_fetched: false,
        };
        let (units, dependencies) = Default::default();
        let mut units =
            Units { units, dependencies, own: own_unit(command), own_recipe, sikl: id_of(sikl) };

        let mut direct = Vec::new();
        for (name, path) in command.externs() {
            let dependency = (name.to_string(), id_of(path));
            let built =
                index.with_id(&dependency.1).ok_or_else(|| NoRecord(path.display().to_string()))?;
            units.load(&dependency.1, built, index)?;
            // A crate's code and its metadata may come as two files.
            if !direct.contains(&dependency) {
                direct.push(dependency);
            }
        }
        units.dependencies.insert(units.own.clone(), direct);
        Ok(units)
    }

    fn load(&mut self, id: &UnitId, built: &Finished, index: &Index) -> Result<()> {
        if self.units.contains_key(id) {
            return Ok(());
        }
        let (record, stem) =
            (built.record()?, built.stem().context("a build script is no library")?);
        let library =
            built.folders.libraries.join(format!("lib{stem}{}", std::env::consts::DLL_SUFFIX));
        let is_macro = library.exists() && !library.with_extension("rlib").exists();
        let (mut dependencies, mut build_script) = (Vec::new(), None);
        for (_, name, _, fingerprint) in record.deps.iter().filter(|_| !is_macro) {
            // Of the runtime's own dependencies, the GPU needs only these.
            if *id == self.sikl && !matches!(name.as_str(), "sikl_device" | "sikl_macros") {
                continue;
            }
            if id.crate_name() == "sikl_device" && name == "corosensei" {
                continue;
            }
            let used = index.with_fingerprint(*fingerprint);
            let used = used.ok_or_else(|| NoRecord(format!("`{name}`, which {} needs", id.0)))?;
            match used.id() {
                Some(dependency) => {
                    self.load(&dependency, used, index)?;
                    dependencies.push((name.clone(), dependency));
                }
                None => build_script = Some(used.clone()),
            }
        }
        let (built, macro_library) = (built.clone(), is_macro.then_some(library));
        self.units.insert(id.clone(), Unit { built, stem, record, macro_library, build_script });
        self.dependencies.insert(id.clone(), dependencies);
        Ok(())
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = &UnitId> {
        self.dependencies.keys()
    }

    /// A unit's dependencies, each under the name that its source uses.
    pub(crate) fn dependencies(&self, id: &UnitId) -> &[(String, UnitId)] {
        self.dependencies.get(id).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn dependency(&self, id: &UnitId, name: &str) -> Option<&UnitId> {
        self.dependencies(id).iter().find(|(known, _)| known == name).map(|(_, id)| id)
    }

    /// The libraries that are really called `name`.
    pub(crate) fn called<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a UnitId> {
        let libraries = self.units.iter().filter(|(_, unit)| unit.macro_library.is_none());
        libraries.map(|(id, _)| id).filter(move |id| id.crate_name() == name)
    }

    /// The unit with this real or unique name, nearest to `from` first.
    pub(crate) fn find(&self, from: &UnitId, name: &str) -> Option<&UnitId> {
        let mut queue: Vec<&UnitId> = self.dependencies(from).iter().map(|(_, id)| id).collect();
        let mut next = 0;
        while let Some(&id) = queue.get(next) {
            if id.crate_name() == name || name.starts_with("__") && id.unique_name() == name {
                return Some(id);
            }
            for (_, dependency) in self.dependencies(id) {
                if !queue.contains(&dependency) {
                    queue.push(dependency);
                }
            }
            next += 1;
        }
        None
    }

    /// The folders in which rustc finds procedural macros.
    pub(crate) fn macro_folders(&self) -> Vec<PathBuf> {
        let macros = self.units.values().filter(|unit| unit.macro_library.is_some());
        let mut folders: Vec<_> = macros.map(|unit| unit.built.folders.libraries.clone()).collect();
        folders.sort();
        folders.dedup();
        folders
    }

    /// Sikl's macro library, which has this builder in it.
    pub(crate) fn builder(&self) -> Option<PathBuf> {
        self.macro_library(self.dependency(&self.sikl, "sikl_macros")?)
    }

    /// The library of a procedural macro, which serves the GPU's build as it is.
    pub(crate) fn macro_library(&self, id: &UnitId) -> Option<PathBuf> {
        self.units.get(id)?.macro_library.clone()
    }

    /// The file from which the host's rustc learns what a dependency has.
    pub(crate) fn metadata(&self, id: &UnitId) -> Option<PathBuf> {
        let unit = self.units.get(id)?;
        let files = ["rmeta", "rlib"]
            .map(|kind| unit.built.folders.libraries.join(format!("lib{}.{kind}", unit.stem)));
        files.into_iter().find(|file| file.exists())
    }

    /// What the host's compilation of a dependency read.
    pub(crate) fn inputs(&self, id: &UnitId) -> Result<DepInfo> {
        let unit = self.units.get(id).with_context(|| format!("{} is no dependency", id.0))?;
        let listing = unit.built.folders.libraries.join(&unit.stem).with_added_extension("d");
        let text = fs::read_to_string(&listing)
            .with_context(|| format!("cannot read {}", listing.display()))?;
        Ok(DepInfo::parse(&text))
    }

    /// Those of its inputs that are Rust.
    pub(crate) fn source_files(&self, id: &UnitId) -> Result<Vec<PathBuf>> {
        let files = self.inputs(id)?.files;
        let rust = files.iter().filter(|file| file.extension().is_some_and(|kind| kind == "rs"));
        Ok(rust.filter_map(|file| self.units[id].find_source(file)).collect())
    }

    pub(crate) fn recipe(&self, id: &UnitId) -> Result<Recipe> {
        if *id == self.own {
            return Ok(self.own_recipe.clone());
        }
        let (DepInfo { files, env }, unit) = (self.inputs(id)?, &self.units[id]);
        let named = files.first().with_context(|| format!("{} lists no source", id.0))?;
        let Some(root) = unit.find_source(named) else {
            bail!("cannot find {}, the source of `{}`", named.display(), id.crate_name());
        };

        let mut cfgs = unit.record.cfgs()?;
        if let Some(script) = &unit.build_script {
            cfgs.extend(script.script_cfgs()?);
        }

        let absolute = std::path::absolute(&root)?;
        let package = absolute.ancestors().find(|folder| folder.join("Cargo.toml").is_file());
        let package = package.with_context(|| format!("no Cargo.toml above {}", root.display()))?;
        let mut env: Vec<_> =
            env.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        env.push(("CARGO_MANIFEST_DIR".into(), package.to_string_lossy().into()));
        let text = absolute.to_string_lossy();
        let is_fetched = text.contains("/registry/src/")
            || text.contains("/git/checkouts/")
            || package.join(".cargo-checksum.json").exists();
        Ok(Recipe { root, edition: edition(package)?, cfgs, env, is_fetched })
    }
}

fn id_of(library: &Path) -> UnitId {
    let stem = library.file_stem().unwrap_or_default().to_string_lossy();
    unit_id(library.parent().unwrap_or(library), stem.strip_prefix("lib").unwrap_or(&stem))
}
