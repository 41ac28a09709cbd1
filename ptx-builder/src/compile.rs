//! Compiles crates for the GPU, dependencies first, each only if the cache lacks it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::cache::{self, FileState, Inputs};
use crate::cargo::Units;
use crate::front::doctest::documented_file;
use crate::model::{Failure, INTERNAL_PREFIX, Recipe, STUB_PREFIX, UnitId};
use crate::rustc::{DepInfo, HostCommand, Toolchain, errors_of};
use crate::source::slice::{Pruned, Rendered, Slicer, Tree};

/// Each round of pruning can uncover one more layer of users of what it left out.
const MAX_ROUNDS: usize = 40;

/// A crate that is compiled for the GPU.
#[derive(Clone, Debug)]
pub(crate) struct Compiled {
    folder: PathBuf,
    stem: String,
    /// Changes whenever the crate is built anew.
    pub(crate) key: u64,
    /// Why each stub stands where a body was, by its symbol.
    pub(crate) stubs: BTreeMap<String, Failure>,
}

impl Compiled {
    fn metadata(&self) -> PathBuf {
        self.folder.join(format!("lib{}.rmeta", self.stem))
    }

    pub(crate) fn bitcode(&self) -> PathBuf {
        self.folder.join(format!("{}.bc", self.stem))
    }
}

/// Errors in the files that the builder generated, each with that file's name.
#[derive(Debug)]
pub(crate) struct GeneratedErrors(pub(crate) Vec<(String, Failure)>);

impl std::fmt::Display for GeneratedErrors {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|(_, failure)| writeln!(f, "{}", failure.message))
    }
}

impl std::error::Error for GeneratedErrors {}

/// What a cache entry remembers: the stubs, or why the crate cannot be built at all.
#[derive(Serialize, Deserialize)]
enum Outcome {
    Built(BTreeMap<String, Failure>),
    Refused(String),
}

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
    pub(crate) built: BTreeMap<UnitId, Compiled>,
    /// Dependencies that cannot be built for the GPU, with the reason.
    pub(crate) refused: BTreeMap<UnitId, String>,
}

impl Compiler<'_> {
    /// Compiles `id` and what it needs. Only a dependency that is built whole may be refused.
    pub(crate) fn compile(&mut self, id: &UnitId, slicer: &mut Slicer<'_>) -> Result<()> {
        if self.built.contains_key(id) || self.refused.contains_key(id) {
            return Ok(());
        }
        let is_sliced = slicer.trees.contains_key(id);
        let mut wanted: BTreeMap<String, UnitId> =
            self.extra_externs.get(id).cloned().unwrap_or_default();
        wanted.extend(self.units.dependencies(id).iter().cloned());
        wanted.extend(is_sliced.then(|| ("sikl_device".into(), self.device.clone())));

        let mut externs = Vec::new();
        for (name, dependency) in wanted {
            let dependency =
                if dependency == self.units.sikl { self.device.clone() } else { dependency };
            if let Some(library) = self.units.macro_library(&dependency) {
                externs.push((name, cache::digest(&FileState::of(&library)), library));
            } else if slicer.needed.contains(&dependency) || slicer.trees.contains_key(&dependency)
            {
                self.compile(&dependency, slicer)?;
                externs.extend(
                    self.built.get(&dependency).map(|built| (name, built.key, built.metadata())),
                );
            }
        }

        let recipe = self.units.recipe(id)?;
        let job = Job { compiler: self, id, recipe: &recipe, externs: &externs };
        // The tag is in the files' names, and a profile's setting can change it and nothing else.
        let settings = (self.toolchain.key, job.tag(), &recipe, &externs, job.checks());
        let (folder, key, outcome);
        if let Some(tree) = slicer.trees.get_mut(id) {
            key = cache::digest(&(settings, tree.render(&job.tag()).files));
            folder = if *id == self.units.own {
                self.folder.join("crate")
            } else {
                self.folder.join("dependencies").join(&id.0)
            };
            outcome = cache::get_or_build(&folder, key, |staged, inputs| {
                job.compile_tree(tree, staged, inputs)
            })?;
        } else {
            key = cache::digest(&settings);
            folder = self
                .folder
                .with_file_name(".dependencies")
                .join(format!("{}-{key:016x}", id.crate_name()));
            outcome = cache::get_or_build(&folder, key, |staged, inputs| {
                job.compile_whole(staged, inputs)
            })?;
        }
        match outcome {
            Outcome::Built(stubs) => {
                let mut compiled = Compiled {
                    folder,
                    stem: format!("{}-{}", id.crate_name(), job.tag()),
                    key,
                    stubs,
                };
                compiled.key = cache::digest(&(key, FileState::of(&compiled.metadata())));
                self.built.insert(id.clone(), compiled);
            }
            Outcome::Refused(why) if is_sliced || id == self.device => {
                bail!("cannot compile `{}` for the GPU: {why}", id.crate_name())
            }
            Outcome::Refused(why) => drop(self.refused.insert(id.clone(), why)),
        }
        Ok(())
    }
}

/// The compilation of one crate.
struct Job<'a> {
    compiler: &'a Compiler<'a>,
    id: &'a UnitId,
    recipe: &'a Recipe,
    /// Each dependency's name, key and file.
    externs: &'a [(String, u64, PathBuf)],
}

impl Job<'_> {
    fn tag(&self) -> String {
        format!("{:08x}", cache::digest(self.id) as u32)
    }

    /// Debug assertions and overflow checks follow the host's profile, except in Sikl's own code.
    fn checks(&self) -> (bool, bool) {
        let (host, is_device) = (self.compiler.host, self.id == self.compiler.device);
        (host.debug_assertions() && !is_device, host.overflow_checks() && !is_device)
    }

    fn command(&self, folder: &Path) -> Command {
        let mut command =
            self.compiler.toolchain.command(self.id.crate_name(), &self.recipe.edition, folder);
        let (assertions, overflow) = self.checks();
        command.args([
            format!("-Cdebug-assertions={assertions}"),
            format!("-Coverflow-checks={overflow}"),
        ]);
        command.args([
            format!("-Cmetadata={}", self.tag()),
            format!("-Cextra-filename=-{}", self.tag()),
        ]);
        command.arg("--error-format=json").envs(self.recipe.env.iter().cloned());
        for cfg in &self.recipe.cfgs {
            command.args(["--cfg", cfg]);
        }
        for (name, _, file) in self.externs {
            command.arg(format!("--extern={name}={}", file.display()));
        }
        let built = self.compiler.built.values().map(|built| built.folder.clone());
        for folder in built.chain(self.compiler.units.macro_folders()) {
            command.arg(format!("-Ldependency={}", folder.display()));
        }
        command
    }

    fn compile_whole(&self, folder: &Path, inputs: &mut Inputs) -> Result<Outcome> {
        let mut command = self.command(folder);
        if let Some(source) = self.recipe.root.parent().filter(|_| self.id == self.compiler.device)
        {
            command
                .arg(format!("--remap-path-prefix={}={INTERNAL_PREFIX}/device", source.display()));
        }
        let errors = errors_of(command.arg(&self.recipe.root))?;
        match errors.first() {
            None => self.note_inputs(folder, inputs).map(|()| Outcome::Built(BTreeMap::new())),
            Some(error) if self.id == self.compiler.device => bail!("{}", error.rendered),
            Some(_) => {
                let mut tree = Tree::read(self.recipe.clone(), false)?;
                tree.keep_all();
                inputs.files.extend(
                    tree.files.iter().map(|file| (file.shown.clone(), FileState::of(&file.shown))),
                );
                self.compile_tree(&mut tree, folder, inputs)
            }
        }
    }

    fn compile_tree(&self, tree: &mut Tree, folder: &Path, inputs: &mut Inputs) -> Result<Outcome> {
        let source = folder.join("src");
        for _ in 0..MAX_ROUNDS {
            let rendered = tree.render(&self.tag());
            let mut command = self.command(folder);
            if tree.is_sliced {
                // Conditions on the system, which programs put around host code, read as on the host.
                command.args([
                    "--cfg=unix",
                    "--cfg=target_family=\"unix\"",
                    &format!("--cfg=target_os=\"{}\"", std::env::consts::OS),
                ]);
                command.arg("-Aexplicit_builtin_cfgs_in_flags");
            }
            write_files(&rendered, &source, &mut command)?;
            let errors = errors_of(command.arg(source.join("lib.rs")))?;
            if errors.is_empty() {
                self.note_inputs(folder, inputs)?;
                let stubs = tree.stubs().map(|(part, failure)| {
                    (format!("{STUB_PREFIX}{}_{part}", self.tag()), failure)
                });
                return Ok(Outcome::Built(stubs.collect()));
            }
            let pruned = tree.prune(&rendered, &source, &errors);
            // An error in generated code may be only the echo of one that was just pruned.
            if pruned.iter().any(|pruned| matches!(pruned, Pruned::Part)) {
                continue;
            }
            let generated = pruned.into_iter().filter_map(|pruned| match pruned {
                Pruned::Generated(file, failure) => Some((file, failure)),
                _ => None,
            });
            let generated: Vec<_> = generated.collect();
            return if generated.is_empty() {
                Ok(Outcome::Refused(errors[0].message.clone()))
            } else {
                Err(GeneratedErrors(generated).into())
            };
        }
        Ok(Outcome::Refused("too much of it needs the host".into()))
    }

    /// Notes what rustc read from outside the entry, such as the file of an `include_bytes!`.
    fn note_inputs(&self, folder: &Path, inputs: &mut Inputs) -> Result<()> {
        let listing = folder.join(format!("{}-{}.d", self.id.crate_name(), self.tag()));
        let DepInfo { files, env } = DepInfo::parse(&fs::read_to_string(listing)?);
        let outside =
            files.into_iter().filter(|file| !file.starts_with(folder) && !self.recipe.is_fetched);
        inputs.files.extend(outside.map(|file| (file.clone(), FileState::of(&file))));
        inputs.env.extend(env.into_iter().filter(|_| *self.id == self.compiler.units.own));
        Ok(())
    }
}

fn write_files(rendered: &Rendered, folder: &Path, command: &mut Command) -> Result<()> {
    // The compilation's own folder appears in line information too.
    command.arg(format!("--remap-path-prefix={}={INTERNAL_PREFIX}/generated", folder.display()));
    for file in &rendered.files {
        let path = folder.join(&file.output);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(&path, &file.text).with_context(|| format!("cannot write {}", path.display()))?;
        let shown = documented_file()
            .filter(|_| file.shown.ends_with("doctest.rs"))
            .unwrap_or(file.shown.clone());
        // rustc splits the argument at its last `=`.
        command.arg(format!(
            "--remap-path-prefix={}={}",
            path.display(),
            shown.to_string_lossy().replace('=', "_")
        ));
    }
    Ok(())
}
