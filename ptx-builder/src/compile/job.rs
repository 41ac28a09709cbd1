//! The compilation of one crate for the GPU.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::check::Check;
use super::compiled::{Compiled, DESCRIBED, Findings, GeneratedErrors};
use crate::cache::{self, Build, FileState, Inputs};
use crate::front::doctest::documented_file;
use crate::model::{INTERNAL_PREFIX, Recipe, SOURCE_PREFIX, SourceMap, UnitId};
use crate::parallel;
use crate::rustc::{self, DepInfo, HostCommand, Report, Toolchain, flags};
use crate::source::generate::MODULE;
use crate::source::slice::{Attempt, Numbering, Pruned, Rendered, RenderedFile, Tree};
use crate::source::tokens::{Token, lex};

/// Each round of pruning can uncover one more layer of users of what it left out.
const MAX_ROUNDS: usize = 40;
/// What any crate may use on the GPU, although rustc has not made it stable there.
const GPU_FEATURES: [&str; 2] = ["asm_experimental_arch", "stdarch_nvptx"];

/// The error says why the crate cannot be built at all.
pub(super) type Outcome<T> = Result<T, String>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It has the entries.
    Own,
    /// It is `sikl` on the GPU.
    Device,
    Dependency,
}

#[derive(Hash)]
pub(super) struct Extern {
    pub(super) name: String,
    pub(super) key: u64,
    pub(super) file: PathBuf,
}

pub(super) struct Job<'a> {
    pub(super) host: &'a HostCommand,
    pub(super) toolchain: &'a Toolchain,
    pub(super) id: &'a UnitId,
    pub(super) role: Role,
    pub(super) recipe: &'a Recipe,
    pub(super) externs: &'a [Extern],
    /// Where rustc finds the dependencies' own dependencies.
    pub(super) searched: &'a [PathBuf],
    /// Whether it is known to need the user's lines.
    pub(super) keeps_lines: bool,
    /// How a sliced crate is compared with the host's.
    pub(super) check: Option<&'a Check<'a>>,
}

/// How a tree is being compiled.
struct Rounds<'a> {
    /// The rendering before any pruning.
    first: &'a Rendered,
    is_compact: bool,
    arguments: &'a [String],
    /// Where rustc keeps its work for the next build, if it does.
    incremental: Option<&'a Path>,
}

impl Job<'_> {
    /// Compiles a crate as it stands, in a folder under `cache` that other crates' builds share.
    pub(super) fn whole(&self, cache: &Path) -> Result<Outcome<Compiled>> {
        let key = self.settings();
        let folder = cache.join(format!("{}-{key:016x}", self.id.crate_name()));
        self.cached(&folder, key, Build::Plain, |staged, inputs| self.compile_whole(staged, inputs))
    }

    /// Compiles the kept parts of a crate in `folder`, and adds their lines to `map`.
    pub(super) fn sliced(
        &self,
        tree: &mut Tree,
        folder: &Path,
        map: &mut SourceMap,
    ) -> Result<Outcome<Compiled>> {
        if !self.keeps_lines {
            let rendered = tree.render(&self.tag(), Numbering::Compact);
            for file in rendered.files.iter().filter(|file| file.shown.is_some()) {
                let lines = file.lines.iter().map(|&line| line.max(1)).collect();
                map.add(self.name_of(file, true), self.name_of(file, false), lines);
            }
            match self.rendering(tree, &rendered, true, folder)? {
                Ok(compiled) if compiled.findings.reads_positions => tree.forget_failures(),
                outcome => return Ok(outcome),
            }
        }
        // Its values must be those of the host, so it is compiled again whenever its lines move.
        let rendered = tree.render(&self.tag(), Numbering::Users);
        self.rendering(tree, &rendered, false, &folder.with_added_extension("lines"))
    }

    fn rendering(
        &self,
        tree: &mut Tree,
        first: &Rendered,
        is_compact: bool,
        folder: &Path,
    ) -> Result<Outcome<Compiled>> {
        let files: Vec<_> = first
            .files
            .iter()
            .map(|file| {
                (file.shown.as_deref().map(Path::as_os_str), file.output.as_os_str(), &file.text)
            })
            .collect();
        if let (Some(check), Some(Ok(earlier))) =
            (self.check, cache::previous::<Outcome<Findings>>(folder))
            && !check.still_holds(&earlier.checked)
        {
            cache::discard(folder)?;
        }
        self.cached(
            folder,
            cache::digest(&(self.settings(), files, &tree.host_types)),
            Build::AtOnePath,
            |staged, inputs| {
                // A cluster's file system may have no locks. The work is then lost, and only time with it.
                let (kept, temporary) =
                    (folder.with_added_extension("incremental"), tempfile::tempdir()?);
                let is_own = self.role == Role::Own;
                let incremental =
                    is_own.then(|| if cache::has_locks(&kept) { &kept } else { temporary.path() });
                let rounds = Rounds { first, is_compact, arguments: &[], incremental };
                self.compile_tree(tree, &rounds, staged, inputs)
            },
        )
    }

    fn cached(
        &self,
        folder: &Path,
        key: u64,
        kind: Build,
        build: impl FnOnce(&Path, &mut Inputs) -> Result<Outcome<Findings>>,
    ) -> Result<Outcome<Compiled>> {
        let outcome = cache::get_or_build(folder, key, kind, build)?;
        let key = cache::digest(&(key, FileState::of(&self.listing(folder))));
        Ok(outcome.map(|findings| Compiled {
            folder: folder.into(),
            stem: self.stem(),
            key,
            findings,
        }))
    }

    fn settings(&self) -> u64 {
        // The tag is in the files' names, and a profile's setting can change it and nothing else.
        cache::digest(&(self.toolchain.key, self.tag(), self.recipe, self.externs, self.checks()))
    }

    fn tag(&self) -> String {
        format!("{:08x}", cache::digest(self.id) as u32)
    }

    fn stem(&self) -> String {
        format!("{}-{}", self.id.crate_name(), self.tag())
    }

    fn listing(&self, folder: &Path) -> PathBuf {
        folder.join(self.stem() + ".d")
    }

    /// Debug assertions and overflow checks follow the host's profile, except in Sikl's own code.
    fn checks(&self) -> (bool, bool) {
        let is_users = self.role != Role::Device;
        (self.host.debug_assertions() && is_users, self.host.overflow_checks() && is_users)
    }

    /// What line information calls a file.
    fn name_of(&self, file: &RenderedFile, is_compact: bool) -> String {
        match &file.shown {
            None => format!("{INTERNAL_PREFIX}/{}", file.output.display()),
            Some(_) if is_compact => {
                format!("{SOURCE_PREFIX}/{}/{}", self.stem(), file.output.display())
            }
            Some(shown) => {
                let example = shown.ends_with("doctest.rs").then(documented_file).flatten();
                example.as_ref().unwrap_or(shown).to_string_lossy().into()
            }
        }
    }

    /// A second run on a sliced crate's source, which tells what rustc made of its code and types.
    fn description(&self, folder: &Path) -> Command {
        let (mut command, files) =
            (self.command_with(flags::DESCRIBE, folder), folder.join(DESCRIBED));
        let emit = |kind, extension| {
            format!("--emit={kind}={}", files.with_extension(extension).display())
        };
        command.args(flags::RESOLVED).args(system_flags()).arg(emit("mir", "mir"));
        match self.role {
            Role::Own => command.arg(emit("llvm-ir", "ll")),
            _ => command.args(flags::ONLY_MIR),
        };
        command.arg(folder.join("src/lib.rs"));
        command
    }

    /// A sliced crate's source with its macros expanded.
    fn expansion(&self, folder: &Path) -> Result<Vec<Token>> {
        let mut command = self.command_with(flags::EXPAND, folder);
        lex(&rustc::run(command.args(system_flags()).arg(folder.join("src/lib.rs")))?)
    }

    fn command(&self, folder: &Path) -> Command {
        let outputs = if self.role == Role::Own { flags::ENTRIES } else { flags::LIBRARY };
        self.command_with(outputs, folder)
    }

    fn command_with(&self, outputs: &[&str], folder: &Path) -> Command {
        let mut command =
            self.toolchain.command(self.id.crate_name(), &self.recipe.edition, folder);
        let ((assertions, overflow), tag) = (self.checks(), self.tag());
        command.args(outputs);
        command.args([
            format!("-Cdebug-assertions={assertions}"),
            format!("-Coverflow-checks={overflow}"),
        ]);
        command.args([format!("-Cmetadata={tag}"), format!("-Cextra-filename=-{tag}")]);
        command.envs(self.recipe.env.iter().cloned());
        for cfg in &self.recipe.cfgs {
            command.args(["--cfg", cfg]);
        }
        for Extern { name, file, .. } in self.externs {
            command.arg(format!("--extern={name}={}", file.display()));
        }
        command
            .args(self.searched.iter().map(|folder| format!("-Ldependency={}", folder.display())));
        command
    }

    fn compile_whole(&self, folder: &Path, inputs: &mut Inputs) -> Result<Outcome<Findings>> {
        let mut command = self.command(folder);
        if let Some(source) = self.recipe.root.parent().filter(|_| self.role == Role::Device) {
            command
                .arg(format!("--remap-path-prefix={}={INTERNAL_PREFIX}/device", source.display()));
        }
        if self.id.crate_name() == "half" {
            command.args(flags::KEEP_CALLS);
        }
        let is_allowed = |feature: &str| GPU_FEATURES.contains(&feature);
        let (errors, features) =
            rustc::compile_with_features(command.arg(&self.recipe.root), is_allowed)?;
        match errors.first() {
            None => Ok(Ok(Findings {
                inputs: self.note_inputs(folder, &[], inputs)?,
                ..Findings::default()
            })),
            Some(error) if self.role == Role::Device => bail!("{}", error.rendered),
            Some(_) => {
                let mut tree = Tree::read(self.recipe.clone(), false)?;
                tree.keep_all();
                inputs.files.extend(
                    tree.files.iter().map(|file| (file.shown.clone(), FileState::of(&file.shown))),
                );
                let first = &tree.render(&self.tag(), Numbering::Users);
                let rounds =
                    Rounds { first, is_compact: false, arguments: &features, incremental: None };
                self.compile_tree(&mut tree, &rounds, folder, inputs)
            }
        }
    }

    fn compile_tree(
        &self,
        tree: &mut Tree,
        rounds: &Rounds<'_>,
        folder: &Path,
        inputs: &mut Inputs,
    ) -> Result<Outcome<Findings>> {
        let numbering =
            if rounds.is_compact { Numbering::Like(rounds.first) } else { Numbering::Users };
        let (source, mut pruned_rendering) = (folder.join("src"), None);
        for _ in 0..MAX_ROUNDS {
            let rendered = pruned_rendering.as_ref().unwrap_or(rounds.first);
            let Report { errors, reads_positions } =
                self.round(rendered, tree.is_sliced, rounds, folder)?;
            let name = |file: &RenderedFile| self.name_of(file, rounds.is_compact);
            let attempt = Attempt { rendered, folder: &source, name: &name };
            // One that reads its own compact lines is compiled again with the user's, and compared then.
            let is_final = errors.is_empty() && !(rounds.is_compact && reads_positions);
            let pruned = match self.check.filter(|_| is_final) {
                Some(check) => {
                    let mir = fs::read_to_string(folder.join(DESCRIBED).with_extension("mir"))?;
                    check.prune(&mir, &|| self.expansion(folder), tree, &attempt)?
                }
                None => tree.prune(&attempt, &errors),
            };
            if pruned.is_empty() {
                let stubs = tree
                    .stubs()
                    .map(|(body, failure)| (tree.stub(body, &self.tag()), failure))
                    .collect();
                let inputs = self.note_inputs(folder, &rendered.files, inputs)?;
                let checked = self.check.map(Check::finish).unwrap_or_default();
                return Ok(Ok(Findings { stubs, inputs, reads_positions, checked }));
            }
            // An error in generated code may be only the echo of one that was just pruned.
            if !pruned.iter().any(|pruned| matches!(pruned, Pruned::Part)) {
                let generated = pruned.into_iter().filter_map(|pruned| match pruned {
                    Pruned::Generated(file, failure) => Some((file, failure)),
                    _ => None,
                });
                let generated: Vec<_> = generated.collect();
                return if generated.is_empty() {
                    Ok(Err(errors[0].message.clone()))
                } else {
                    Err(GeneratedErrors(generated).into())
                };
            }
            pruned_rendering = Some(tree.render(&self.tag(), numbering));
        }
        Ok(Err("too much of it needs the host".into()))
    }

    /// Writes a rendering out and compiles it.
    fn round(
        &self,
        rendered: &Rendered,
        is_sliced: bool,
        rounds: &Rounds<'_>,
        folder: &Path,
    ) -> Result<Report> {
        // A round that failed may have left some of its code.
        fs::remove_dir_all(folder)?;
        let (source, mut command) = (folder.join("src"), self.command(folder));
        // rustc splits the argument at its last `=`.
        let mut remap = |path: &Path, name: String| {
            command.arg(format!(
                "--remap-path-prefix={}={}",
                path.display(),
                name.replace('=', "_")
            ));
        };
        remap(&source, format!("{SOURCE_PREFIX}/{}", self.stem()));
        remap(&source.join(MODULE), format!("{INTERNAL_PREFIX}/{MODULE}"));
        for file in &rendered.files {
            let path = source.join(&file.output);
            let write = || {
                fs::create_dir_all(path.parent().unwrap_or(folder))
                    .and_then(|()| fs::write(&path, &file.text))
            };
            write().with_context(|| format!("cannot write {}", path.display()))?;
            if !rounds.is_compact && file.shown.is_some() {
                remap(&path, self.name_of(file, false));
            }
        }
        if is_sliced {
            command.args(system_flags()).arg(flags::LIST_MACROS);
        }
        command.args(rounds.arguments).arg(source.join("lib.rs"));
        let work = |name| rounds.incremental.map(|folder| folder.join(name));
        let (description, its_work) =
            (is_sliced.then(|| self.description(folder)), work(DESCRIBED));
        let (report, described) = parallel::both(
            || run(command, work("code")),
            || description.map(|command| run(command, its_work)).transpose(),
        );
        let report = report?;
        if report.errors.is_empty()
            && let Some(error) = described?.iter().flat_map(|report| &report.errors).next()
        {
            bail!("cannot describe the GPU's program:\n{}", error.rendered);
        }
        Ok(report)
    }

    /// Notes what rustc read from outside the entry, such as the file of an `include_bytes!`. Gives
    /// those files, and the user's for each of `rendered` that it read.
    fn note_inputs(
        &self,
        folder: &Path,
        rendered: &[RenderedFile],
        inputs: &mut Inputs,
    ) -> Result<Vec<PathBuf>> {
        let DepInfo { files, env } = DepInfo::parse(&fs::read_to_string(self.listing(folder))?);
        inputs.env.extend(env.into_iter().filter(|_| self.role == Role::Own));
        if self.recipe.is_fetched {
            return Ok(Vec::new());
        }
        let shown: HashMap<_, _> =
            rendered.iter().map(|file| (file.output.as_os_str(), &file.shown)).collect();
        let (source, mut read) = (folder.join("src"), Vec::new());
        for file in files {
            match file.strip_prefix(&source) {
                Ok(output) => {
                    read.extend(shown.get(output.as_os_str()).and_then(|&shown| shown.clone()))
                }
                Err(_) => {
                    inputs.files.push((file.clone(), FileState::of(&file)));
                    read.push(file);
                }
            }
        }
        read.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        read.dedup();
        Ok(read)
    }
}

/// `incremental` is where rustc keeps its work for the next build.
fn run(mut command: Command, incremental: Option<PathBuf>) -> Result<Report> {
    let Some(incremental) = incremental else { return rustc::compile(&mut command) };
    rustc::compile(command.arg(format!("-Cincremental={}", incremental.display()))).or_else(|_| {
        // rustc crashes on damaged work of an earlier build.
        fs::remove_dir_all(incremental)?;
        rustc::compile(&mut command)
    })
}

/// Conditions on the system, which programs put around host code, read as on the host.
fn system_flags() -> [String; 4] {
    let system = format!("--cfg=target_os=\"{}\"", std::env::consts::OS);
    ["--cfg=unix", "--cfg=target_family=\"unix\"", &system, "-Aexplicit_builtin_cfgs_in_flags"]
        .map(String::from)
}
