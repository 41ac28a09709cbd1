//! The stages of one crate's build, in order: probe, generate, slice, compile, link.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cache::{self, FileState};
use crate::cargo::Units;
use crate::compile::{Compiler, GeneratedErrors};
use crate::front::probe::{self, HostErrors, MarkerParameters};
use crate::front::surroundings::{Expanded, ExpandedSite};
use crate::link::{self, Aborted, Linked};
use crate::model::site::{CARRIED_PREFIX, Site, marker_parameters};
use crate::model::{
    Architecture, Image, KernelJob, Need, Position, Problem, Problems, Target, UnitId, Variant,
};
use crate::rustc::{HostCommand, Toolchain};
use crate::settings;
use crate::source::generate::{self, Entry, Generated};
use crate::source::slice::{Slicer, Tree};
use crate::source::tokens::{TextPositions, lex};

/// What the macro's expansions need to know.
#[derive(Default)]
pub(crate) struct Built {
    pub(crate) markers: MarkerParameters,
    /// For each site that other crates may instantiate, the constant that carries it there.
    pub(crate) carried: BTreeMap<String, String>,
    pub(crate) images: Vec<Image>,
}

/// Fills `built` as far as it gets.
pub(crate) fn build(host: &HostCommand, built: &mut Built) -> Result<()> {
    let line = Position::of(proc_macro2::Span::call_site()).line;
    let _positions = TextPositions::enable();
    let output = crate::cargo::profile_folder(host)?.join("sikl");
    let scratch = cache::scratch_beside(&output.join("probe"))?;
    let root = crate::front::doctest::crate_root(host, line, scratch.path())?;
    let folder =
        output.join(crate::front::doctest::unique_name(crate::cargo::own_unit(host).0, &root)?);

    let expanded = probe::expand(host, &root, scratch.path())?;
    built.markers = expanded
        .sites
        .iter()
        .map(|site| (site.written.id.clone(), marker_parameters(&site.surroundings.generics)))
        .collect();
    let typed = probe::infer(host, &root, &built.markers, scratch.path())
        .map_err(|error| advise(error, &expanded))?;

    let units = Units::read(host, &root)?;
    let tree = Tree::read(units.recipe(&units.own)?, true)?;
    let mut sites = own_sites(&expanded, typed.signatures, &tree, &units.own);
    for site in sites.values().filter(|_| host.is_library()) {
        // A marked closure is carried even if it is not generic, because the kernel that takes it is.
        if site.surroundings.is_generic || !site.written.is_launch {
            built.carried.insert(
                site.written.id.clone(),
                format!("{CARRIED_PREFIX}{}", serde_json::to_string(site)?),
            );
        }
    }
    sites
        .extend(typed.instances.carried.iter().map(|site| (site.written.id.clone(), site.clone())));

    let device =
        units.dependency(&units.sikl, "sikl_device").context("`sikl` lacks its device crate")?;
    let sikl_names = lex(&fs::read_to_string(units.recipe(device)?.root)?)?
        .into_iter()
        .map(|token| token.text)
        .collect();
    let mut slicer = Slicer::new(&units, tree, sikl_names)?;
    slicer.require(device)?;
    let generated = generate::generate(&units, &mut slicer, &sites, &typed.instances)?;
    if generated.entries.is_empty() {
        // Nothing of an earlier build may linger. There may have been none.
        let _ = fs::remove_dir_all(&folder);
        return Ok(());
    }

    let toolchain = Toolchain::prepare(&host.rustc, &output.join(".toolchains"))?;
    let stage = Stage {
        host,
        units: &units,
        toolchain: &toolchain,
        device,
        folder: &folder,
        sites: &sites,
        generated: &generated,
    };
    slicer.reach()?;
    built.images = match stage.images(&mut slicer) {
        Err(error) if error.is::<MayLackTrait>() && slicer.stop_withholding() => {
            slicer.trees.values_mut().for_each(Tree::forget_failures);
            slicer.reach()?;
            stage.images(&mut slicer)?
        }
        images => images?,
    };
    Ok(())
}

/// rustc's words for a write that the macro did not see say nothing of what to do.
fn advise(error: anyhow::Error, expanded: &Expanded) -> anyhow::Error {
    let lines = error.downcast_ref::<HostErrors>().into_iter().flat_map(|errors| errors.0.lines());
    let sites = || expanded.sites.iter().map(|site| &site.written);
    let problems: Vec<_> = lines.filter_map(|line| Problem::unseen_write(line, sites())).collect();
    if problems.is_empty() { error } else { Problems(problems).into() }
}

fn own_sites(
    expanded: &Expanded,
    mut signatures: BTreeMap<String, crate::model::site::Signature>,
    tree: &Tree,
    unit: &UnitId,
) -> BTreeMap<String, Site> {
    let complete = |site: &ExpandedSite| {
        let written = site.written.clone();
        let surroundings = match tree.block_at(Path::new(&written.file), written.at) {
            Some(_) => site.surroundings.clone(),
            None => {
                expanded.surroundings_in_macro(site, tree.module_on(&site.surroundings.module).1)
            }
        };
        let signature = signatures.remove(&written.id)?;
        Some((written.id.clone(), Site { unit: unit.0.clone(), written, surroundings, signature }))
    };
    expanded.sites.iter().filter_map(complete).collect()
}

/// Marks errors that building more of the crate's dependencies might cure.
#[derive(Debug)]
struct MayLackTrait;

impl std::fmt::Display for MayLackTrait {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a kernel does not compile for the GPU")
    }
}

/// The stages after slicing.
struct Stage<'a> {
    host: &'a HostCommand,
    units: &'a Units,
    toolchain: &'a Toolchain,
    device: &'a UnitId,
    folder: &'a Path,
    sites: &'a BTreeMap<String, Site>,
    generated: &'a Generated,
}

impl Stage<'_> {
    fn images(&self, slicer: &mut Slicer<'_>) -> Result<Vec<Image>> {
        let Stage { host, units, toolchain, device, folder, .. } = *self;
        let (extra_externs, built, refused) =
            (&self.generated.extra_externs, BTreeMap::new(), BTreeMap::new());
        let mut compiler =
            Compiler { host, units, toolchain, device, folder, extra_externs, built, refused };
        if let Err(error) = compiler.compile(&units.own, slicer) {
            return Err(self.blame_generated(error.downcast()?, &compiler));
        }

        let macros =
            units.dependency(&units.sikl, "sikl_macros").and_then(|id| units.macro_library(id));
        let macros = macros.context("`sikl` lacks its macro library")?;
        let job = self.link_job(&compiler, &macros)?;
        let inputs = compiler.built[&units.own].key;
        let ptx = folder.join("ptx");
        let linked = link::link(&job, inputs, &ptx, &host.rustc, &macros)
            .map_err(|error| self.blame_abort(error))?;
        self.check(&linked, &compiler)?;

        if !job.settings.has_libdevice && linked.iter().any(|kernel| kernel.calls_maths) {
            eprintln!(
                "note: the kernels of `{}` use the `libm` crate for maths functions, which can be five times slower \
                 than NVIDIA's libdevice; set CUDA_HOME or SIKL_LIBDEVICE to use that",
                host.crate_name()
            );
        }
        let kernels = self.generated.entries.iter().zip(&job.kernels).zip(&linked);
        kernels
            .map(|((entry, kernel), linked)| {
                image(entry, kernel, linked, &job.settings.architectures, &ptx)
            })
            .collect()
    }

    fn site(&self, entry: usize) -> &Site {
        &self.sites[&self.generated.entries[entry].site]
    }

    fn link_job(&self, compiler: &Compiler<'_>, macros: &Path) -> Result<link::Job> {
        let bitcode = |id| compiler.built[id].bitcode();
        let dependencies =
            compiler.built.keys().filter(|&id| *id != self.units.own && id != self.device);
        let crates = [&self.units.own].into_iter().chain(dependencies).map(bitcode).collect();
        let mut support = vec![bitcode(self.device)];
        support.extend(["core", "alloc"].map(|name| self.toolchain.bitcode(name)));
        let libdevice = settings::libdevice()?;
        let has_libdevice = libdevice.is_some();
        let maths = libdevice.unwrap_or_else(|| self.toolchain.bitcode("sikl_libm"));
        let versions = support
            .iter()
            .map(PathBuf::as_path)
            .chain([&maths, macros])
            .map(FileState::of)
            .collect();

        let mut taken = HashSet::new();
        let kernel = |(index, entry): (usize, &Entry)| {
            let Site { written, surroundings, .. } = self.site(index);
            let base =
                kernel_name(written.options.name.as_deref(), surroundings, &entry.argument_words);
            let numbered = (2..).map(|number| format!("{base}_{number}"));
            let name = [base.clone()]
                .into_iter()
                .chain(numbered)
                .find(|name| taken.insert(name.clone()))
                .unwrap_or_default();
            let (options, file) = (written.options.clone(), written.file.clone());
            KernelJob { symbol: entry.symbol(), name, options, file, at: written.at }
        };
        let kernels = self.generated.entries.iter().enumerate().map(kernel).collect();
        let settings = link::Settings {
            architectures: Architecture::from_env()?,
            support,
            maths: vec![maths],
            has_libdevice,
            llvm: std::env::var_os("SIKL_LLVM").map(PathBuf::from),
            versions,
        };
        Ok(link::Job { crates, settings, kernels })
    }

    fn blame_generated(&self, errors: GeneratedErrors, compiler: &Compiler<'_>) -> anyhow::Error {
        let mut may_lack_trait = false;
        let mut problems = Vec::new();
        for (file, failure) in &errors.0 {
            let line = self
                .generated
                .lines
                .get(&failure.at.line)
                .filter(|_| file == generate::MODULE_FILE);
            let site =
                self.sites.values().find(|site| generate::site_file(&site.written.id) == *file);
            let refused = refused_crates(compiler, &failure.message);
            problems.push(match (line, site) {
                (Some(&generate::EntryLine { entry, capture: Some(capture) }), _)
                    if is_address(&failure.message) =>
                {
                    Problem::host_address(self.site(entry), capture, &failure.message)
                }
                (_, Some(site)) => Problem::in_body(site, failure, &refused),
                (Some(line), _) => Problem::at_site(
                    self.site(line.entry),
                    format!(
                        "this kernel's types do not exist on the GPU: {}{refused}",
                        failure.message
                    ),
                ),
                _ => Problem::general(format!(
                    "cannot compile a kernel for the GPU: {}",
                    failure.message
                )),
            });
            may_lack_trait |= !is_address(&failure.message) && !failure.message.contains("`std::");
        }
        // One mistake is often several errors on one line.
        problems.dedup_by_key(|problem| (problem.site.clone(), problem.at.line));
        let error = anyhow::Error::new(Problems(problems));
        if may_lack_trait { error.context(MayLackTrait) } else { error }
    }

    fn blame_abort(&self, error: anyhow::Error) -> anyhow::Error {
        match error.downcast_ref::<Aborted>() {
            Some(Aborted { kernels, reason }) if !kernels.is_empty() => {
                let reason = reason.rsplit("ERROR: ").next().unwrap_or(reason);
                let message = format!(
                    "this kernel uses an operation that cannot be compiled for the GPU: {reason}"
                );
                Problems(
                    kernels
                        .iter()
                        .map(|&index| Problem::at_site(self.site(index), message.clone()))
                        .collect(),
                )
                .into()
            }
            _ => error,
        }
    }

    fn check(&self, linked: &[Linked], compiler: &Compiler<'_>) -> Result<()> {
        let stubs: BTreeMap<_, _> =
            compiler.built.values().flat_map(|built| built.stubs.clone()).collect();
        let (mut problems, mut may_lack_trait) = (Vec::new(), false);
        for (index, (entry, kernel)) in self.generated.entries.iter().zip(linked).enumerate() {
            if kernel.facts.layout != entry.layout {
                problems.push(Problem::layouts_differ(self.site(index)));
            }
            for refusal in &kernel.refusals {
                let failure =
                    if let Need::Stub(symbol) = &refusal.need { stubs.get(symbol) } else { None };
                may_lack_trait |=
                    failure.is_some_and(|failure| !failure.message.contains("`std::"));
                let refused =
                    refused_crates(compiler, failure.map_or("", |failure| &failure.message));
                problems.push(Problem::refused(self.site(index), refusal, &stubs, &refused));
            }
        }
        match anyhow::Error::new(Problems(problems)) {
            error
                if error
                    .downcast_ref::<Problems>()
                    .is_some_and(|problems| problems.0.is_empty()) =>
            {
                Ok(())
            }
            error if may_lack_trait => Err(error.context(MayLackTrait)),
            error => Err(error),
        }
    }
}

/// Whether an error is the device crate's `HoldsNoAddress`, whose whole message is the type.
fn is_address(message: &str) -> bool {
    !message.contains('`') && (message.starts_with(['&', '*']) || message.contains("fn("))
}

/// Why the crates that `message` names are not on the GPU.
fn refused_crates(compiler: &Compiler<'_>, message: &str) -> String {
    let named = compiler
        .refused
        .iter()
        .filter(|(id, _)| message.contains(&format!("`{}", id.crate_name())));
    named
        .map(|(id, why)| {
            format!("\nthe crate `{}` does not build for the GPU: {why}", id.crate_name())
        })
        .collect()
}

/// A name such as `Solver_step_f32`.
fn kernel_name(
    chosen: Option<&str>,
    around: &crate::model::site::Surroundings,
    arguments: &[String],
) -> String {
    let owner = around.owner.as_ref().and_then(|owner| {
        owner.self_type.split('<').next()?.rsplit([' ', ':']).find(|name| !name.is_empty())
    });
    let default = owner
        .filter(|name| !name.starts_with("__"))
        .into_iter()
        .chain([around.function.trim_start_matches("r#")]);
    let words: Vec<&str> = chosen.map_or_else(|| default.collect(), |name| vec![name]);
    let name =
        words.into_iter().chain(arguments.iter().map(String::as_str)).collect::<Vec<_>>().join("_");
    let name: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(120).collect();
    // PTX has a few reserved names, and none may be only `_`.
    let is_usable = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && !matches!(
            name.as_str(),
            "vprintf" | "malloc" | "free" | "WARP_SZ" | "function_name" | "inlined_at"
        );
    if is_usable { name } else { format!("kernel_{name}") }
}

fn image(
    entry: &Entry,
    kernel: &KernelJob,
    linked: &Linked,
    architectures: &[Architecture],
    folder: &Path,
) -> Result<Image> {
    let target = |&architecture: &Architecture| {
        let files = || linked.modules.iter().filter(|file| file.architecture == architecture);
        let read = |file: &link::PtxFile| fs::read_to_string(folder.join(&file.name));
        let checked = |variant| {
            files()
                .find(|file| file.variant == variant && file.proof.is_none())
                .map(read)
                .transpose()
        };
        let (general, narrow) = checked(Variant::General)?
            .zip(checked(Variant::Narrow)?)
            .context("a kernel lacks its PTX")?;
        let proven = files()
            .find_map(|file| file.proof.clone().map(|proof| read(file).map(|ptx| (ptx, proof))))
            .transpose()?;
        Ok(Target {
            architecture: architecture.0,
            general,
            narrow,
            wide: checked(Variant::Wide)?,
            proven,
        })
    };
    Ok(Image {
        keys: entry.keys.clone(),
        name: kernel.name.clone(),
        targets: architectures.iter().map(target).collect::<Result<_>>()?,
        lanes: linked.facts.lanes as usize,
        max_group_size: kernel.options.max_group_size.map(|size| size as usize),
        prints: linked.prints,
        stack_bytes: linked.stack_bytes as usize,
    })
}
