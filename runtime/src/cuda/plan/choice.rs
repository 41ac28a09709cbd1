//! The ways in which one launch may run, and which of them seems best before any is measured.

use std::sync::atomic::AtomicU64;

use sikl_device::__private::{Geometry, SweepPlan, batch_axis};
use sikl_proof::{Form, Step, Variant};
use smallvec::SmallVec;

use super::kernel::{Functions, Kernel, Recipe};
use super::settings::SETTINGS;
use super::{Captures, Request};
use crate::cuda::specialise::{Fixed, Parameter};

const WARP: usize = 32;
/// With fewer groups than this for each multiprocessor, some would be idle for long.
const GROUPS_TO_BALANCE: usize = 2;
/// Batches leave fewer threads. They are taken untried from this many for each multiprocessor.
const THREADS_TO_TRUST_BATCHES: usize = 1024;

/// All that a proof reads and all that a specialised function has as constants.
pub(super) struct Sizes {
    pub(super) kernel: &'static Kernel,
    pub(super) request: Request,
    /// The values of the kernel's `parameters`.
    pub(super) numbers: Vec<i64>,
    /// While launches with them are long and have no final plan, how far ahead one is issued. Otherwise 0.
    pub(super) pace: AtomicU64,
}

/// A way to run a launch, which has been shown to be sound for it.
#[derive(Clone)]
pub(super) struct Choice {
    pub(super) recipe: Recipe,
    pub(super) geometry: Geometry,
    pub(super) sweep: Option<SweepPlan>,
}

impl Choice {
    pub(super) fn threads(&self) -> usize {
        self.geometry.block.iter().map(|&size| size as usize).product()
    }
}

impl Sizes {
    /// Each form that the launch can take in its first shape, the most promising first. All have one variant.
    pub(super) fn choices(&self, functions: &Functions) -> impl Iterator<Item = Choice> {
        let (forms, fastest) = (&self.kernel.forms, self.request.fastest);
        // A form with no proof to meet decides, so that the variant depends on nothing but the launch.
        let fits = |&variant: &Variant| {
            let mut own = forms.iter().filter(|form| form.variant == variant);
            let plain = own.find(|form| form.required.is_empty() && form.batch.is_none());
            plain.is_some_and(|form| self.layout(form, self.first_shape(form)).is_some())
        };
        let variants = [Variant::Wide, Variant::Narrow, Variant::General].into_iter();
        let variant = variants.skip_while(|&variant| variant != fastest).find(fits);

        let mut order: SmallVec<[usize; 8]> =
            (0..forms.len()).filter(|&form| Some(forms[form].variant) == variant).collect();
        order.sort_by_key(|&form| std::cmp::Reverse(self.promise(&forms[form])));
        order
            .into_iter()
            .filter_map(move |form| self.choice(form, self.first_shape(&forms[form]), functions))
    }

    fn promise(&self, form: &Form) -> impl Ord {
        let is_trusted = |size| self.has_threads(size, THREADS_TO_TRUST_BATCHES);
        let batch =
            form.batch.map_or(0, |it| if it.is_promising && is_trusted(it.size) { 1 } else { -1 });
        // A smaller batch risks less.
        let size = form.batch.map(|batch| std::cmp::Reverse(batch.size));
        (batch, size, form.is_proven, form.is_aligned)
    }

    /// Whether batches of `size` leave so many threads for each multiprocessor.
    pub(super) fn has_threads(&self, size: usize, threads: usize) -> bool {
        let units = self.kernel.gpu.device.compute_units();
        let extent = self.request.extent();
        let depth = extent[batch_axis(extent.len())];
        // Few threads are then left with part of a batch.
        let is_deep = depth >= 4 * size || depth.is_multiple_of(size);
        self.request.items() / size >= threads * units && is_deep
    }

    pub(super) fn most_threads(&self) -> usize {
        self.kernel.image.max_group_size.unwrap_or(usize::MAX)
    }

    fn first_shape(&self, form: &Form) -> [usize; 3] {
        // Any kernel has the registers for these.
        let mut shape = match self.request.axes() {
            1 => [256, 1, 1],
            _ if form.reads_across_rows || self.request.has_far_strides => [16, 16, 1],
            // The rows of a group share what their loops read.
            _ if form.has_loop => [32, 4, 1],
            2 if form.batch.is_some() => [128, 1, 1],
            _ => [64, 4, 1],
        };
        let groups = GROUPS_TO_BALANCE * self.kernel.gpu.device.compute_units();
        let balanced =
            if form.has_loop { (self.request.items() / groups).max(WARP) } else { usize::MAX };
        while shape.iter().product::<usize>() > self.most_threads().min(balanced) {
            shape[usize::from(shape[1] > 1)] /= 2;
        }
        shape
    }

    fn layout(&self, form: &Form, shape: [usize; 3]) -> Option<(Geometry, Option<SweepPlan>)> {
        self.request.geometry(form, self.kernel.image.lanes, shape)
    }

    pub(super) fn choice(
        &self,
        index: usize,
        shape: [usize; 3],
        functions: &Functions,
    ) -> Option<Choice> {
        let form = &self.kernel.forms[index];
        let (geometry, sweep) = self.layout(form, shape)?;
        let parameter = |bits, offset| self.number(&geometry, bits, offset);
        let launch = sikl_proof::Launch {
            parameter: &parameter,
            grid: geometry.grid,
            block: geometry.block,
        };
        let is_barred =
            form.is_aligned && !self.request.is_aligned || form.is_proven && !SETTINGS.proves;
        if is_barred || !form.required.iter().all(|proof| proof.claim().holds(&launch)) {
            return None;
        }

        let mut choice =
            Choice { recipe: Recipe { form: index, fixed: Fixed::default() }, geometry, sweep };
        let is_assembled = self.is_assembled(index);
        let is_too_large = functions.loaded().any(|(recipe, function)| {
            *recipe == choice.recipe && function.max_threads < choice.threads()
        });
        if self.request.has_given_groups() && (!is_assembled || is_too_large) {
            choice.recipe.fixed.block = Some(geometry.block);
        }
        if self.request.waits_for_grid {
            // Whichever form runs, its registers must leave room for all the groups.
            let units = self.kernel.gpu.device.compute_units() as u32;
            let resident = geometry.grid.iter().product::<u32>().div_ceil(units);
            if resident > 1 {
                let fixed = &mut choice.recipe.fixed;
                (fixed.block, fixed.resident_groups) = (Some(geometry.block), Some(resident));
            }
        }
        if SETTINGS.proves && !is_assembled {
            let verdicts = form
                .switches
                .claim()
                .rules_out(&launch)
                .enumerate()
                .filter(|it| it.1)
                .map(|it| it.0)
                .collect();
            choice.recipe.fixed.switched_off = verdicts;
        }
        Some(choice)
    }

    /// Whether the form is to run as the program carries it, with nothing compiled here.
    pub(super) fn is_assembled(&self, form: usize) -> bool {
        self.kernel.machine_code(form).is_some() && SETTINGS.items_to_specialise.is_none()
    }

    fn number(&self, geometry: &Geometry, bits: u8, offset: u16) -> i64 {
        match self.kernel.parameters.binary_search(&(bits, offset)) {
            Ok(index) => self.numbers[index],
            Err(_) => Captures::of_header(&geometry.header).number(bits, offset),
        }
    }

    /// The same choice with the numbers that its indices are made of as constants, if it has any. The
    /// driver's compiler then unrolls loops whole and folds strides into addresses.
    pub(super) fn specialised(&self, mut choice: Choice) -> Choice {
        let Choice { recipe: Recipe { form, fixed }, geometry, .. } = &mut choice;
        let parameter = |step: &Step| match *step {
            Step::Parameter(bits, offset) => {
                Some(Parameter { bits, offset, value: self.number(geometry, bits, offset) })
            }
            _ => None,
        };
        let (is_assembled, form) = (self.is_assembled(*form), &self.kernel.forms[*form]);
        if SETTINGS.specialises && form.is_specialisable() && !is_assembled {
            // A form that has all its checks may have no proof that reads its strides.
            let forms =
                if form.is_proven { std::slice::from_ref(form) } else { &self.kernel.forms };
            let proofs = forms.iter().flat_map(|it| &it.required);
            let proofs = proofs.chain((!form.is_proven).then_some(&form.switches));
            fixed.parameters =
                proofs.flat_map(|proof| &proof.steps).filter_map(parameter).collect();
            if self.request.has_fixed_grid() {
                (fixed.block, fixed.grid) = (Some(geometry.block), Some(geometry.grid));
            }
        }
        choice
    }
}
