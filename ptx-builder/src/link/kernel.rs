//! Compiles one kernel: each form for each architecture.

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context as _, Result, anyhow};
use sikl_proof::TileMemory;

use super::assemble::find_mistake;
use super::forms::Forms;
use super::job::{Job, Linked, PtxFile, Request};
use super::prepare;
use crate::cache::{self, FileState};
use crate::llvm::{Context, Module, Target};
use crate::model::site::FloatMode;
use crate::model::{Architecture, Facts, KernelJob, Need, Refusal};
use crate::nvptx::assembly::{UsersAssembly, with_version};
use crate::nvptx::call_graph::CallGraph;
use crate::nvptx::{
    assembler_bugs, atomics, float_bits, halves, lanes, lines, llvm_bugs, maths, recursion, stack,
    tiles, wrapper,
};
use crate::optimise::short_comparisons;
use crate::settings;

pub(super) struct Linker<'a> {
    request: &'a Request<Job>,
    previous: Vec<Linked>,
    shared_states: Vec<FileState>,
    shared: Lazy<prepare::Shared>,
    support: Lazy<prepare::Support>,
    maths: Lazy<maths::Library>,
}

/// Made when the first kernel needs it.
struct Lazy<T>(OnceLock<Result<T, String>>);

impl<T> Lazy<T> {
    fn get(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        let made = self.0.get_or_init(|| make().map_err(|error| format!("{error:#}")));
        made.as_ref().map_err(|error| anyhow!("{error}"))
    }
}

impl<'a> Linker<'a> {
    pub(super) fn new(request: &'a Request<Job>) -> Self {
        Linker {
            request,
            previous: cache::previous(&request.previous)
                .filter(|_| !settings::keeps_files())
                .unwrap_or_default(),
            shared_states: request.job.shared.iter().map(|file| FileState::of(file)).collect(),
            shared: Lazy(OnceLock::new()),
            support: Lazy(OnceLock::new()),
            maths: Lazy(OnceLock::new()),
        }
    }

    pub(super) fn kernel(&self, kernel: &KernelJob) -> Result<Linked> {
        let job = &self.request.job;
        let recipe = cache::digest(&(
            &kernel.symbol,
            &kernel.name,
            &kernel.options,
            kernel.column,
            &job.settings,
        ));
        let files_key =
            cache::digest(&(recipe, FileState::of(&kernel.bitcode), &self.shared_states));
        if let Some(same) = self.previous.iter().find(|linked| linked.files_key == files_key) {
            return self.reuse(same.clone());
        }
        let target = Target::new(job.settings.architectures[0])?;
        let code =
            self.shared.get(|| prepare::Shared::read(&job.shared))?.code_of(kernel, &target)?;
        let code_key = cache::digest(&(recipe, &code));
        if let Some(same) = self.previous.iter().find(|linked| linked.code_key == code_key) {
            return self.reuse(Linked { files_key, ..same.clone() });
        }

        let context = Context::new();
        let module = context.read(&code)?;
        let support = self.support.get(|| prepare::Support::read(&job.settings.support))?;
        support.complete(&module, &context, &target)?;
        let assembly = UsersAssembly::adopt(&module);
        let facts = read_facts(&module, kernel)?;
        let all = if facts.tile_threads.is_some() {
            &job.settings.tile_architectures
        } else {
            &job.settings.architectures
        };
        let architectures = kernel.options.architectures.as_ref().unwrap_or(all);
        if facts.tile_threads.is_some()
            && kernel.options.float == FloatMode::Fast
            && architectures[0].number >= 75
        {
            tiles::approximate_tanh(&module);
        }
        let mut linked = Linked {
            files_key,
            code_key,
            facts,
            modules: Vec::new(),
            panic_places: lines::detach_panic_places(&module),
            calls_maths: self.add_maths(&module, &context, kernel.options.float)?,
            prints: false,
            stack_bytes: 0,
            tile_memory: TileMemory::NONE,
            slowdown: None,
            idle_hints: Vec::new(),
            refusals: Vec::new(),
        };
        if linked.facts.tile_threads.is_some() {
            linked.refusals.extend(tiles::prepare(&module));
        }
        if !linked.refusals.is_empty() {
            return Ok(linked);
        }
        atomics::allow_atomics_on_variables(&module)?;
        if kernel.options.float == FloatMode::Strict {
            atomics::keep_subnormals(&module);
        }
        let calls = CallGraph::of(&module);
        recursion::add_checks(&module, &calls, &mut linked.panic_places)?;
        let entry = module.function(&format!("__{}", kernel.symbol)).context("no entry")?;
        let (may_fail_in_a_call, facts) =
            (lanes::may_fail_in_a_call(entry, &calls), &linked.facts.clone());
        for &architecture in architectures {
            if kernel.options.cluster.is_some() && architecture < Architecture::SM_90 {
                linked.refusals =
                    vec![Refusal { need: Need::Clusters(architecture), chain: Vec::new() }];
                break;
            }
            let (entries, context, target) = (&module, &context, &Target::new(architecture)?);
            let forms = Forms {
                kernel,
                facts,
                entries,
                may_fail_in_a_call,
                context,
                architecture,
                target,
                tile_memory: Cell::default(),
                recursion_bytes: Cell::default(),
                idle_hints: Cell::default(),
            };
            // Older targets may lack an instruction, if no card that needs them runs the kernel.
            let ptxas = job
                .settings
                .ptxas
                .as_deref()
                .filter(|_| Some(&architecture) == architectures.last());
            self.add_forms(&forms, &assembly, ptxas, &mut linked)?;
            if !linked.refusals.is_empty() {
                break;
            }
        }
        Ok(linked)
    }

    fn reuse(&self, linked: Linked) -> Result<Linked> {
        let Request { output, previous, .. } = self.request;
        for file in &linked.modules {
            let (from, to) = (previous.join(&file.name), output.join(&file.name));
            // Some file systems have no links.
            fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))?;
        }
        Ok(linked)
    }

    /// Returns whether the kernel calls the maths library.
    fn add_maths(&self, module: &Module<'_>, context: &Context, mode: FloatMode) -> Result<bool> {
        let settings = &self.request.job.settings;
        maths::allow_rounding_changes(module, mode);
        halves::replace_half_crate(module, context, mode)?;
        if settings.has_libdevice && mode != FloatMode::Strict {
            maths::replace_libm_crate(module);
        }
        let calls_maths =
            maths::call_library(module, settings.has_libdevice && mode == FloatMode::Fast);
        if calls_maths {
            let library = self.maths.get(|| maths::Library::read(&settings.maths, module))?;
            library.link_into(module, context)?;
        }
        Ok(calls_maths)
    }

    fn add_forms(
        &self,
        forms: &Forms<'_, '_>,
        assembly: &UsersAssembly,
        ptxas: Option<&Path>,
        linked: &mut Linked,
    ) -> Result<()> {
        let architecture = forms.architecture;
        let made = forms.make()?.unwrap_or_else(|refusals| {
            linked.refusals = refusals;
            Vec::new()
        });
        linked.idle_hints = forms.idle_hints.take();
        linked.tile_memory = tiles::larger(linked.tile_memory, forms.tile_memory.get());
        for (module, form) in made {
            linked.prints |= module.function("vprintf").is_some();
            if let once_through @ 1.. = stack::bytes_to_reserve(&module)? {
                let bytes = once_through + forms.recursion_bytes.get();
                linked.stack_bytes = linked.stack_bytes.max(bytes);
            }
            let name = format!("{}.{}.{architecture}.ptx", forms.kernel.name, form.name());
            if form.is_tiled {
                linked.slowdown = linked.slowdown.max(tiles::find_slowdown(&module)?);
                tiles::narrow_in_pairs(&module, architecture);
            }
            halves::write_instructions(&module, architecture)?;
            let mut chains = assembly.mark(&module);
            let ptx = self.emit(&module, forms.kernel, forms.target, &name)?;
            let file = self.request.output.join(&name);
            // Each form is checked, since only some may have two copies of a block.
            if !chains.is_empty()
                && let Some(ptxas) = ptxas
                && let Some((block, errors)) = find_mistake(ptxas, &ptx, architecture, &file)?
            {
                let need = Need::Assembly { architecture, errors };
                linked.refusals.push(Refusal { need, chain: chains.swap_remove(block) });
                break;
            }
            fs::write(file, ptx)?;
            linked.modules.push(PtxFile { architecture, form, name });
        }
        Ok(())
    }

    fn emit(
        &self,
        module: &Module<'_>,
        kernel: &KernelJob,
        target: &Target,
        name: &str,
    ) -> Result<String> {
        short_comparisons::shorten(module)?;
        atomics::keep_atomic_orderings(module);
        atomics::drop_compiler_fences(module);
        llvm_bugs::guard_shifts(module);
        float_bits::keep_bits_of_nans(module, kernel.options.float);
        if kernel.options.float != FloatMode::Fast {
            llvm_bugs::keep_signs_of_chosen_zeros(module);
        }
        lines::point_lines_at_user(module);
        wrapper::name_kernel(module, &kernel.name)?;
        module.verify()?;
        if settings::keeps_files() {
            fs::write(self.request.output.join(name).with_extension("ll"), module.text())?;
        }
        let library = if self.request.job.settings.has_libdevice { "libdevice" } else { "libm" };
        let ptx = assembler_bugs::mend(&lines::without_inlined_calls(&module.emit(target)?));
        let ptx = with_version(ptx, kernel.options.ptx_version);
        Ok(format!("// Built by Sikl. Maths library: {library}\n{ptx}"))
    }
}

fn read_facts(module: &Module<'_>, kernel: &KernelJob) -> Result<Facts> {
    let facts = module.variable(&format!("__{}_facts", kernel.symbol));
    let bytes = facts
        .and_then(|facts| facts.initialiser()?.as_bytes())
        .context("a kernel lacks its facts")?;
    Facts::decode(&bytes).context("a kernel's facts are malformed")
}
