//! Makes the forms of one kernel for one architecture, each as an optimised module.

use std::cell::Cell;

use anyhow::Result;
use sikl_proof::{Form, TileMemory, Variant};

use crate::llvm::{Context, Module, Target, Value};
use crate::model::{Architecture, Facts, FilePosition, KernelJob, Pointer, Refusal};
use crate::nvptx::{lanes, recursion, refusals, tiles, wrapper};
use crate::optimise::{
    address, alignment, batch, divisions, fuse, inline, loops, odd_widths, overwrites, proof,
    reach, remainder, run_ahead, slow_paths, specialisable, strides, wide_divisions, widen,
};

pub(super) type Made<'context> = (Module<'context>, Form);

pub(super) struct Forms<'a, 'context> {
    pub(super) kernel: &'a KernelJob,
    pub(super) facts: &'a Facts,
    /// The kernel's code before it is cut down to one variant.
    pub(super) entries: &'a Module<'context>,
    pub(super) may_fail_in_a_call: bool,
    pub(super) context: &'context Context,
    pub(super) architecture: Architecture,
    pub(super) target: &'a Target,
    pub(super) tile_memory: Cell<TileMemory>,
    /// The most stack that any form's recursion is allowed.
    pub(super) recursion_bytes: Cell<u64>,
    /// The calls of `sikl::unroll` that are in no loop.
    pub(super) idle_hints: Cell<Vec<FilePosition>>,
}

impl<'context> Forms<'_, 'context> {
    /// Every form, with the general one first.
    pub(super) fn make(&self) -> Result<Result<Vec<Made<'context>>, Vec<Refusal>>> {
        let general = self.simplified(Variant::General)?;
        let is_tiled = self.facts.tile_threads.is_some();
        if is_tiled {
            match tiles::settle(&general, self.facts)? {
                Ok(memory) => self.tile_memory.set(memory),
                Err(refusal) => return Ok(Err(vec![refusal])),
            }
        }
        let checks = proof::list_checks(wrapper::kernel(&general)?, false);
        inline::optimise(&general, self.target)?;
        let refusals = refusals::find(&general);
        if !refusals.is_empty() {
            return Ok(Err(refusals));
        }
        let mut forms = vec![(general, Form { checks, is_tiled, ..Form::default() })];
        if is_tiled {
            tiles::delay_arithmetic(&forms[0].0)?;
            return Ok(Ok(forms));
        }

        let narrow = self.simplified(Variant::Narrow)?;
        let kernel = wrapper::kernel(&narrow)?;
        let overwritten = overwrites::find(&narrow, kernel, &self.buffers(kernel, |_| true));
        let mut bases = vec![
            self.single(narrow.clone(), Form { variant: Variant::Narrow, ..Form::default() })?,
        ];
        let reads_across_rows = self.reads_across_rows(&narrow)?;
        if self.facts.lanes > 1
            && widen::gains_from_coarsening(&narrow, self.facts, reads_across_rows)?
        {
            let wide = self.simplified(Variant::Wide)?;
            bases.extend(self.proven(wide.clone(), Variant::Wide)?);
            forms.push(self.single(wide, Form { variant: Variant::Wide, ..Form::default() })?);
        } else {
            bases.extend(self.proven(narrow.clone(), Variant::Narrow)?);
        }
        if !self.may_fail_in_a_call {
            for size in batch::sizes(&narrow)? {
                bases.extend(self.batched(narrow.clone(), size)?);
            }
        }
        for (module, form) in bases {
            forms.extend(self.aligned(module.clone(), &form)?);
            forms.push((module, form));
        }
        let has_loop = reach::has_loop(kernel);
        for (module, form) in &mut forms {
            (form.has_loop, form.reads_across_rows) = (has_loop, reads_across_rows);
            if form.variant != Variant::General {
                form.overwritten = overwritten.clone();
                self.start_loads_early(module)?;
            }
            if form.is_specialisable() {
                specialisable::expose_parameters(wrapper::kernel(module)?, &self.kernel.name);
            }
        }
        Ok(Ok(forms))
    }

    fn simplified(&self, variant: Variant) -> Result<Module<'context>> {
        let module = self.entries.clone();
        if self.may_fail_in_a_call {
            lanes::share_with_callees(&module, variant);
        }
        module.link(self.context.parse(&wrapper::wrapper(self.kernel, self.facts, variant)?)?)?;
        let mut order = inline::Order::FromLeaves;
        if self.facts.tile_threads.is_some() {
            module.link(self.context.parse(&tiles::definitions(self.architecture))?)?;
            tiles::drain_before_exits(&module)?;
            order = inline::Order::FromTop;
        }
        self.idle_hints.set(inline::simplify(&module, self.target, order)?);
        loops::make_countable(&module)?;
        fuse::settle_rounding(&module);
        wide_divisions::restore(wrapper::kernel(&module)?)?;
        let allowed = recursion::settle_checks(&module, self.context)?;
        self.recursion_bytes.update(|bytes| allowed.max(bytes));
        Ok(module)
    }

    /// A view's last stride does not count, which is mostly 1. The wide variant takes it to be.
    fn reads_across_rows(&self, narrow: &Module<'_>) -> Result<bool> {
        let test = |module: &Module<'_>| {
            anyhow::Ok(address::reads_across_rows(module, wrapper::kernel(module)?))
        };
        Ok(test(narrow)? && test(&self.simplified(Variant::Wide)?)?)
    }

    /// A form that is not batched, with the checks that `module` has.
    fn single(&self, module: Module<'context>, form: Form) -> Result<Made<'context>> {
        batch::set_size(&module, 1)?;
        let (checks, switches) = proof::add_switches(wrapper::kernel(&module)?);
        if form.variant == Variant::Narrow {
            run_ahead::unroll_checked_loops(&module, &self.kernel.options, self.target)?;
        }
        if form.is_proven {
            strides::step_addresses(wrapper::kernel(&module)?);
        }
        inline::optimise(&module, self.target)?;
        if form.variant == Variant::Wide {
            odd_widths::split_accesses(&module, self.target)?;
        }
        Ok((module, Form { checks, switches, ..form }))
    }

    fn proven(&self, module: Module<'context>, variant: Variant) -> Result<Option<Made<'context>>> {
        batch::set_size(&module, 1)?;
        let proof = proof::remove_checks(&module, wrapper::kernel(&module)?);
        let form =
            |proof| Form { variant, is_proven: true, required: vec![proof], ..Form::default() };
        proof.map(|proof| self.single(module, form(proof))).transpose()
    }

    fn batched(&self, module: Module<'context>, size: usize) -> Result<Option<Made<'context>>> {
        let kernel = wrapper::kernel(&module)?;
        batch::set_size(&module, size)?;
        let required = Vec::from_iter(proof::remove_checks(&module, kernel));
        let checks = proof::list_checks(kernel, true);
        let constant = self.buffers(kernel, |pointer| pointer == Pointer::ReadOnly);
        let Some(batch) = batch::run_in_step(&module, size, &constant)? else { return Ok(None) };
        inline::optimise(&module, self.target)?;
        let form = Form {
            variant: Variant::Narrow,
            batch: Some(batch),
            is_proven: true,
            required,
            checks,
            ..Form::default()
        };
        Ok(Some((module, form)))
    }

    /// The twin of a finished form that has wide accesses, if it would have any.
    fn aligned(&self, module: Module<'context>, form: &Form) -> Result<Option<Made<'context>>> {
        let kernel = wrapper::kernel(&module)?;
        let Some(proof) = alignment::align(&module, kernel, &self.buffers(kernel, |_| true)) else {
            return Ok(None);
        };
        kernel.run("infer-alignment,instcombine<no-verify-fixpoint>")?;
        let mut form = Form { is_aligned: true, ..form.clone() };
        form.required.extend((!proof.failures.is_empty()).then_some(proof));
        Ok(Some((module, form)))
    }

    /// This comes last, since LLVM's passes would undo it.
    fn start_loads_early(&self, module: &Module<'_>) -> Result<()> {
        let kernel = wrapper::kernel(module)?;
        let all = self.buffers(kernel, |_| true);
        let constant = self.buffers(kernel, |pointer| pointer == Pointer::ReadOnly);
        slow_paths::disarm_divisions(kernel);
        remainder::load_at_once(kernel, &all);
        divisions::load_first(module, kernel, &all, &constant);
        Ok(())
    }

    /// The kernel's parameters that are buffers of the `wanted` kinds.
    fn buffers(&self, kernel: Value, wanted: impl Fn(Pointer) -> bool) -> Vec<Value> {
        let numbered = self.facts.pointers.iter().zip(1..);
        numbered.filter(|(kind, _)| wanted(**kind)).map(|(_, at)| kernel.parameter(at)).collect()
    }
}
