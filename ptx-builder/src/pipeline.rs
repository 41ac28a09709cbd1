//! The stages of one crate's build, in order: probe, generate, slice, compile and compare, link.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cargo::Units;
use crate::compile::{Compiler, Crates, OnHost};
use crate::front::probe::{MarkerParameters, Probe, Typed};
use crate::front::surroundings::Expanded;
use crate::front::{crate_names, sites};
use crate::model::site::{CARRIED_PREFIX, Site};
use crate::model::{Image, KernelJob, UnitId, Withheld};
use crate::report::{self, Blame, Curable};
use crate::rustc::{HostCommand, Toolchain};
use crate::settings::Settings;
use crate::source::generate::{self, Generated};
use crate::source::slice::{Slicer, Tree};
use crate::source::tokens::lex;
use crate::{cache, link};

/// What the macro's expansions need to know. A build fills it as far as it gets.
#[derive(Default)]
pub(crate) struct Built {
    /// The ids of this crate's sites.
    pub(crate) sites: HashSet<String>,
    pub(crate) markers: MarkerParameters,
    /// For each site that other crates may instantiate, the constant that carries it there.
    pub(crate) carried: BTreeMap<String, String>,
    pub(crate) images: Vec<Image>,
    /// The user's files that only the GPU's build reads, and that cargo therefore does not know.
    pub(crate) gpu_only_files: Vec<PathBuf>,
    /// Whether a kernel calls the maths library.
    pub(crate) calls_maths: bool,
}

pub(crate) struct Pipeline<'a> {
    pub(crate) host: &'a HostCommand,
    pub(crate) settings: &'a Settings,
    pub(crate) toolchain: &'a Toolchain,
    /// The crate's root file.
    pub(crate) root: &'a Path,
    /// Where its output goes. What crates share goes beside it.
    pub(crate) folder: &'a Path,
}

/// What the stages after slicing work on.
struct Kernels<'a> {
    units: &'a Units,
    device: &'a UnitId,
    sites: &'a BTreeMap<String, Site>,
    generated: &'a Generated,
    /// The files that the host's compilation of this crate reads.
    host_inputs: &'a [PathBuf],
    on_host: OnHost<'a>,
}

impl Pipeline<'_> {
    /// Where one build leaves hints for the next, which only save time.
    fn memory(&self) -> PathBuf {
        self.folder.with_file_name(".hints").join(self.folder.file_name().unwrap_or_default())
    }

    pub(crate) fn probe(&self, built: &mut Built) -> Result<(Expanded, Typed)> {
        let scratch = cache::scratch_beside(self.folder)?;
        let probe = Probe::new(self.host, self.root, scratch.path(), self.memory());
        let (expanded, inference) = probe.expand()?;
        let written = expanded.sites.iter().map(|site| &site.written);
        built.sites = written.clone().map(|site| site.id.clone()).collect();
        built.markers = inference.markers().clone();
        let typed =
            probe.infer(&expanded, inference).map_err(|error| report::advise(error, written))?;
        Ok((expanded, typed))
    }

    /// The stages after the probe.
    pub(crate) fn finish(
        &self,
        (expanded, mut typed): (Expanded, Typed),
        units: &Units,
        built: &mut Built,
    ) -> Result<()> {
        crate_names::resolve(&mut typed.instances, units, &self.host.rustc)?;
        let tree = Tree::read(units.recipe(&units.own)?, true)?;
        let mut sites = sites::complete(&expanded, typed.signatures, &tree, &units.own);
        // A marked closure is carried even if it is not generic, because the kernel that takes it is.
        let is_carried = |site: &&Site| site.surroundings.is_generic || !site.written.is_launch;
        for site in sites.values().filter(is_carried).filter(|_| self.host.is_library()) {
            let text = format!("{CARRIED_PREFIX}{}", serde_json::to_string(site)?);
            built.carried.insert(site.written.id.clone(), text);
        }
        sites.extend(
            typed.instances.carried.iter().map(|site| (site.written.id.clone(), site.clone())),
        );

        let device = units
            .dependency(&units.sikl, "sikl_device")
            .context("`sikl` lacks its device crate")?;
        let sikl_names = lex(&fs::read_to_string(units.recipe(device)?.root)?)?
            .into_iter()
            .map(|token| token.text);
        let mut slicer = Slicer::new(self.host, units, tree, sikl_names.collect(), &typed.calls)?;
        slicer.require(device)?;
        let generated = generate::generate(units, &mut slicer, &sites, &typed.instances)?;
        if generated.entries.is_empty() {
            // Nothing of an earlier build may linger. There may have been none.
            let _ = fs::remove_dir_all(self.folder);
            return Ok(());
        }

        slicer.reach()?;
        let kernels = Kernels {
            units,
            device,
            sites: &sites,
            generated: &generated,
            host_inputs: &typed.inputs,
            on_host: OnHost {
                expanded: &expanded.tokens,
                mir: &typed.mir,
                calls: &typed.calls,
                sites: &sites,
            },
        };
        self.compile_with_enough(&kernels, &mut slicer, built)
    }

    /// Takes in more of what the slicer withheld until the kernels compile. The next build starts
    /// from there, since each try overwrites the cache of the one before.
    fn compile_with_enough(
        &self,
        kernels: &Kernels<'_>,
        slicer: &mut Slicer<'_>,
        built: &mut Built,
    ) -> Result<()> {
        let hint = self.memory().join("cures.json");
        let remembered = fs::read(&hint).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let mut cures: Vec<Withheld> = remembered.unwrap_or_default();
        cures.iter().try_for_each(|&withheld| slicer.stop_withholding(withheld).map(drop))?;
        let known = cures.len();
        while let Err(error) = self.compile_and_link(kernels, slicer, built) {
            match error.downcast_ref() {
                Some(&Curable(withheld)) if slicer.stop_withholding(withheld)? => {
                    cures.push(withheld)
                }
                _ => return Err(error),
            }
        }
        if cures.len() > known {
            fs::create_dir_all(self.memory())?;
            fs::write(hint, serde_json::to_vec(&cures)?)?;
        }
        Ok(())
    }

    fn compile_and_link(
        &self,
        kernels: &Kernels<'_>,
        slicer: &mut Slicer<'_>,
        built: &mut Built,
    ) -> Result<()> {
        let (
            &Pipeline { host, toolchain, folder, .. },
            &Kernels { units, device, sites, generated, on_host, .. },
        ) = (self, kernels);
        let (extra_externs, crates) = (&generated.extra_externs, Crates::default());
        let entries = &generated.entries;
        slicer.share_layouts(entries.iter().flat_map(|entry| &entry.whole_layouts));
        let mut compiler =
            Compiler { host, units, toolchain, device, folder, extra_externs, on_host, crates };
        let compiled = compiler.compile(&units.own, slicer);
        let crates = &compiler.crates;
        let blame = Blame { sites, entries, crates };
        compiled.map_err(|error| blame.compiling(error))?;
        built.gpu_only_files = crates.unknown_to_cargo(units, kernels.host_inputs)?;
        if host.only_lists_inputs() {
            return Ok(());
        }

        let macros = units.builder().context("`sikl` lacks its macro library")?;
        let (job, unplaced) = (self.link_job(kernels, crates, &macros)?, folder.join("linked"));
        let own = &crates.built[&units.own];
        let linked = link::link(&job, own.key, &unplaced, &host.rustc, &macros);
        let linked = linked.map_err(|error| blame.linking(error))?;
        blame.check(&linked, &own.described_types()?)?;

        let origins: Vec<_> =
            entries.iter().map(|entry| (&sites[&entry.site].written, &entry.keys[..])).collect();
        built.images = link::images(
            &job,
            &linked,
            &origins,
            (&crates.map, self.settings.machine_code.as_ref()),
            [&unplaced, &folder.join("ptx")],
        )?;
        built.calls_maths = linked.iter().any(|kernel| kernel.calls_maths);
        let hints = linked.iter().flat_map(|kernel| &kernel.idle_hints);
        let lines: BTreeSet<_> = hints.map(|it| crates.map.locate(&it.file, it.at.line)).collect();
        for (file, line) in lines {
            eprintln!(
                "warning: the request to unroll at {file}:{line} is in no loop; put it first in the loop's body"
            );
        }
        let slowed = origins
            .iter()
            .zip(&linked)
            .filter_map(|((site, _), kernel)| Some((&site.file, site.at.line, kernel.slowdown?)));
        for (file, line, why) in BTreeSet::from_iter(slowed) {
            eprintln!("warning: the tile kernel at {file}:{line} {why}");
        }
        Ok(())
    }

    fn link_job(&self, kernels: &Kernels<'_>, crates: &Crates, macros: &Path) -> Result<link::Job> {
        let (Kernels { units, device, sites, .. }, entries) = (kernels, &kernels.generated.entries);
        let (own_files, mut shared) = crates.built[&units.own].bitcode_by_entry(entries)?;
        for (_, compiled) in crates.built.iter().filter(|(id, _)| **id != units.own && id != device)
        {
            shared.extend(compiled.bitcode()?);
        }
        let names = generate::kernel_names(entries, sites);
        let kernels = entries.iter().zip(names).zip(own_files).map(|((entry, name), bitcode)| {
            let written = &sites[&entry.site].written;
            let (symbol, options) = (entry.symbol.clone(), written.options.clone());
            KernelJob { symbol, bitcode, name, options, column: written.at.column }
        });
        let mut support = crates.built[device].bitcode()?;
        support.extend(["core", "alloc"].map(|name| self.toolchain.bitcode(name)));
        let settings = link::Settings::new(
            self.settings,
            support,
            self.toolchain.bitcode("sikl_libm"),
            macros,
        );
        Ok(link::Job { shared, settings, kernels: kernels.collect() })
    }
}
