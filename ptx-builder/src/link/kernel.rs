//! Compiles one kernel: each variant for each architecture.

use std::fs;
use std::sync::OnceLock;

use anyhow::{Context as _, Result, anyhow};

use super::job::{Job, Linked, PtxFile, Request};
use super::prepare;
use crate::llvm::{Context, Module, Target};
use crate::model::site::FloatMode;
use crate::model::{Architecture, Facts, KernelJob, Variant};
use crate::nvptx::{assembler_bugs, atomics, lines, maths, refusals, stack, wrapper};
use crate::optimise::{inline, odd_widths, proof, run_ahead, specialisable, widen};
use crate::{cache, settings};

pub(super) struct Linker<'a> {
    request: &'a Request<Job>,
    previous: Vec<Linked>,
    support: Shared<prepare::Support>,
    maths: Shared<maths::Library>,
}

/// Made when the first kernel needs it.
struct Shared<T>(OnceLock<Result<T, String>>);

impl<T> Shared<T> {
    fn get(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        let made = self.0.get_or_init(|| make().map_err(|error| format!("{error:#}")));
        made.as_ref().map_err(|error| anyhow!("{error}"))
    }
}

impl<'a> Linker<'a> {
    pub(super) fn new(request: &'a Request<Job>) -> Self {
        Linker {
            request,
            previous: cache::previous(&request.previous).unwrap_or_default(),
            support: Shared(OnceLock::new()),
            maths: Shared(OnceLock::new()),
        }
    }

    pub(super) fn kernel(&self, kernel: &KernelJob, bitcode: &[u8]) -> Result<Linked> {
        let Request { job, output, previous, .. } = self.request;
        let key = cache::digest(&(kernel, bitcode, &job.settings));
        if let Some(same) =
            self.previous.iter().find(|linked| linked.key == key && !settings::keeps_files())
        {
            for file in &same.modules {
                fs::copy(previous.join(&file.name), output.join(&file.name))?;
            }
            return Ok(same.clone());
        }

        let context = Context::new();
        let module = context.read(bitcode)?;
        let support = self.support.get(|| prepare::Support::read(&job.settings.support))?;
        support.complete(&module, &context, &Target::new(job.settings.architectures[0])?)?;
        let (facts, calls_maths) = (
            read_facts(&module, kernel)?,
            self.add_maths(&module, &context, kernel.options.float)?,
        );
        let (modules, refusals) = Default::default();
        let mut linked =
            Linked { key, facts, modules, calls_maths, prints: false, stack_bytes: 0, refusals };
        for &architecture in &job.settings.architectures {
            self.variants(kernel, &module, &context, architecture, &mut linked)?;
        }
        Ok(linked)
    }

    /// Returns whether the kernel calls the maths library.
    fn add_maths(&self, module: &Module<'_>, context: &Context, mode: FloatMode) -> Result<bool> {
        let settings = &self.request.job.settings;
        maths::allow_rounding_changes(module, mode);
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

    fn variants(
        &self,
        kernel: &KernelJob,
        entries: &Module<'_>,
        context: &Context,
        architecture: Architecture,
        linked: &mut Linked,
    ) -> Result<()> {
        let (target, facts) = (Target::new(architecture)?, linked.facts.clone());
        let simplified = |variant| {
            let module = entries.clone();
            module.link(context.parse(&wrapper::wrapper(kernel, &facts, variant)?)?)?;
            inline::simplify(&module, &target).map(|()| module)
        };
        let general = simplified(Variant::General)?;
        inline::optimise(&general, &target)?;
        linked.refusals = refusals::find(&general);
        if !linked.refusals.is_empty() {
            return Ok(());
        }
        linked.prints = general.function("vprintf").is_some();
        linked.stack_bytes = stack::bytes_to_reserve(&general)?;

        let narrow = simplified(Variant::Narrow)?;
        let unchecked = narrow.clone();
        run_ahead::unroll_checked_loops(&narrow, &kernel.options, &target)?;
        inline::optimise(&narrow, &target)?;
        let mut modules = Vec::new();
        if facts.lanes > 1 && widen::gains_from_coarsening(&narrow, &facts)? {
            let wide = simplified(Variant::Wide)?;
            inline::optimise(&wide, &target)?;
            odd_widths::split_accesses(&wide, &target)?;
            modules.push((wide, Variant::Wide, None));
        } else if let Some(proof) = proof::remove_checks(&unchecked, wrapper::kernel(&unchecked)?) {
            run_ahead::unroll_checked_loops(&unchecked, &kernel.options, &target)?;
            inline::optimise(&unchecked, &target)?;
            specialisable::expose_parameters(wrapper::kernel(&unchecked)?, &kernel.name);
            modules.push((unchecked, Variant::Narrow, Some(proof)));
        }
        modules.extend([(general, Variant::General, None), (narrow, Variant::Narrow, None)]);

        for (module, variant, proof) in modules {
            let label = if proof.is_some() { "proven" } else { variant.name() };
            let name = format!("{}.{label}.sm_{}.ptx", kernel.name, architecture.0);
            self.emit(&module, kernel, &target, &name)?;
            linked.modules.push(PtxFile { architecture, variant, proof, name });
        }
        Ok(())
    }

    fn emit(
        &self,
        module: &Module<'_>,
        kernel: &KernelJob,
        target: &Target,
        name: &str,
    ) -> Result<()> {
        atomics::keep_atomic_orderings(module);
        lines::point_lines_at_user(module);
        wrapper::name_kernel(module, &kernel.name)?;
        module.verify()?;
        let file = self.request.output.join(name);
        if settings::keeps_files() {
            fs::write(file.with_extension("ll"), module.text())?;
        }
        let library = if self.request.job.settings.has_libdevice { "libdevice" } else { "libm" };
        let ptx = assembler_bugs::mend(&module.emit(target)?);
        Ok(fs::write(file, format!("// Built by Sikl. Maths library: {library}\n{ptx}"))?)
    }
}

fn read_facts(module: &Module<'_>, kernel: &KernelJob) -> Result<Facts> {
    let bytes = module
        .variable(&format!("__{}_facts", kernel.symbol))
        .context("a kernel lacks its facts")?
        .initial_bytes();
    Facts::decode(&bytes).context("a kernel's facts are malformed")
}
