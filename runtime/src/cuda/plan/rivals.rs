//! The ways to run a launch that are worth measuring.

use super::Plan;
use super::choice::{Choice, Sizes};
use super::kernel::Functions;
use super::settings::SETTINGS;
use crate::cuda::prefetch;

/// The shapes of group, as `[x, y, z]`, that a range of each number of dimensions tries.
const SHAPES: [&[[usize; 3]]; 3] = [
    &[[256, 1, 1], [128, 1, 1], [512, 1, 1], [64, 1, 1]],
    &[
        [128, 1, 1],
        [256, 1, 1],
        [64, 4, 1],
        [32, 4, 1],
        [32, 8, 1],
        [16, 16, 1],
        [8, 32, 1],
        [4, 32, 1],
    ],
    &[
        [64, 4, 1],
        [128, 2, 1],
        [128, 4, 1],
        [32, 4, 1],
        [32, 8, 1],
        [32, 16, 1],
        [32, 4, 2],
        [32, 2, 4],
        [64, 2, 2],
        [8, 8, 4],
    ],
];
/// Batches leave fewer threads. They are tried from this many for each multiprocessor.
const THREADS_TO_TRY_BATCHES: usize = 128;
/// A function with no more registers than this may do with so few that it fills a multiprocessor.
const FEW_REGISTERS: usize = 64;

impl Sizes {
    /// The first is `current` itself.
    pub(super) fn rivals(&self, current: &Plan, functions: &Functions) -> Vec<Choice> {
        let (first, forms) = (&current.choice, &self.kernel.forms);
        let batch = |choice: &Choice| forms[choice.recipe.form].batch.map(|batch| batch.size);
        let (mut leading, mut others) = (vec![first.clone()], Vec::new());
        for choice in self.choices(functions) {
            let fills = |size| self.has_threads(size, THREADS_TO_TRY_BATCHES);
            if !batch(&choice).is_none_or(fills) && !SETTINGS.is_exhaustive() {
                continue;
            }
            if leading.iter().all(|known| batch(known) != batch(&choice)) {
                leading.push(self.specialised(choice));
            } else if choice.recipe.form == first.recipe.form {
                // Constants mostly help the assembler, but not always.
                others.push(choice);
            } else if forms[choice.recipe.form].is_proven || SETTINGS.is_exhaustive() {
                others.push(self.specialised(choice));
            }
        }

        let shapes = SHAPES[self.request.axes() - 1].iter().filter(|shape| {
            self.request.is_free() && shape.iter().product::<usize>() <= self.most_threads()
        });
        let reshaped = shapes.flat_map(|&shape| {
            let forms = leading.iter().map(|choice| choice.recipe.form);
            forms.filter_map(move |form| {
                Some(self.specialised(self.choice(form, shape, functions)?))
            })
        });
        let shaped: Vec<Choice> = leading.iter().cloned().chain(reshaped).collect();
        let leading_forms = leading.iter().map(|choice| choice.recipe.form);
        let prefetchable: Vec<usize> =
            leading_forms.filter(|&form| self.may_prefetch(form)).collect();
        let prefetching = shaped
            .iter()
            .filter(|it| {
                prefetchable.contains(&it.recipe.form) && !it.recipe.fixed.parameters.is_empty()
            })
            .map(|plain| {
                let mut choice = plain.clone();
                choice.recipe.fixed.prefetched_batch = batch(plain);
                choice
            });
        let mut rivals: Vec<Choice> = Vec::new();
        for new in
            shaped.iter().cloned().chain(others).chain(self.budgets(current)).chain(prefetching)
        {
            let is_same = |old: &Choice| {
                (&old.recipe, old.geometry.block) == (&new.recipe, new.geometry.block)
            };
            if !rivals.iter().any(is_same) {
                rivals.push(new);
            }
        }
        rivals
    }

    /// The plan that has won, and then the same with other budgets of registers.
    pub(super) fn rematch(&self, winner: &Plan) -> Vec<Choice> {
        [winner.choice.clone()].into_iter().chain(self.budgets(winner)).collect()
    }

    /// Whether the form is a batch with many loads and no loop.
    fn may_prefetch(&self, index: usize) -> bool {
        let form = &self.kernel.forms[index];
        form.batch.is_some()
            && !form.has_loop
            && self.kernel.ptx(index).to_str().is_ok_and(prefetch::has_many_loads)
    }

    /// The same plan with all the registers that it wants, and with room for more groups.
    fn budgets(&self, current: &Plan) -> Vec<Choice> {
        let Plan { choice, function, .. } = current;
        let form = choice.recipe.form;
        let (has_loop, is_batched) =
            (self.kernel.forms[form].has_loop, self.kernel.forms[form].batch.is_some());
        let is_set = self.request.waits_for_grid || self.is_assembled(form);
        if !(has_loop || is_batched) || !SETTINGS.specialises || is_set {
            return Vec::new();
        }
        let usage =
            function.usage(self.kernel.gpu, choice.threads(), self.request.local_bytes as usize);
        let mut groups = vec![1];
        if let Some(usage) = usage.ok().filter(|usage| usage.groups > 0 && usage.occupancy < 1.0) {
            let full = (f64::from(usage.groups) / usage.occupancy) as u32;
            groups.push(usage.groups + 1);
            groups.extend(
                (usage.registers <= FEW_REGISTERS && full > usage.groups + 1).then_some(full),
            );
        }
        let with_groups = |groups| {
            let mut choice = choice.clone();
            choice.recipe.fixed.block = Some(choice.geometry.block);
            choice.recipe.fixed.resident_groups = Some(groups);
            choice
        };
        groups.into_iter().map(with_groups).collect()
    }
}
