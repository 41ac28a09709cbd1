//! Tells the user at exit how each kernel ran, if `SIKL_REPORT` is set.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sikl_proof::{Check, Form, Variant};

use super::kernel::Kernel;
use super::race::Race;
use super::settings::SETTINGS;
use super::{Plan, Request};
use crate::lowering::Site;
use crate::range::TileGroup;

/// A kernel whose sizes keep changing has only its first few described.
const MOST_SIZES: usize = 16;

/// By the kernel's name and address.
static KERNELS: Mutex<BTreeMap<(&std::ffi::CStr, usize), Vec<Size>>> = Mutex::new(BTreeMap::new());

/// The launches of one kernel over one range.
struct Size {
    kernel: &'static Kernel,
    request: Request,
    launches: usize,
    /// That of the latest launch, or the winner of a race.
    plan: Option<Arc<Plan>>,
    race: Vec<(Arc<Plan>, Duration)>,
}

fn update(kernel: &'static Kernel, request: &Request, change: impl FnOnce(&mut Size)) {
    let mut kernels = KERNELS.lock();
    let sizes = kernels.entry((kernel.image.name, std::ptr::from_ref(kernel).addr())).or_default();
    if sizes.len() < MOST_SIZES && sizes.iter().all(|size| size.request != *request) {
        sizes.push(Size { kernel, request: *request, launches: 0, plan: None, race: Vec::new() });
    }
    sizes.iter_mut().find(|size| size.request == *request).map(change);
}

#[inline]
pub(super) fn note_launch(kernel: &'static Kernel, request: &Request, plan: &Arc<Plan>) {
    tracing::trace!(target: "sikl::variant", variant = %form_name(kernel, plan));
    if SETTINGS.reports {
        update(kernel, request, |size| {
            (size.launches, size.plan) = (size.launches + 1, Some(plan.clone()))
        });
    }
}

pub(super) fn note_race(kernel: &'static Kernel, request: &Request, race: &Race) {
    if SETTINGS.reports {
        update(kernel, request, |size| size.race.extend_from_slice(&race.entrants));
    }
}

/// The kernels that got a copy of a buffer, by file and line, with the reason.
static COPYING: Mutex<BTreeSet<(&str, u32, &str)>> = Mutex::new(BTreeSet::new());

fn note_copy(site: &'static Site, what: &'static str) {
    if SETTINGS.reports {
        crate::exit::install_handler();
        COPYING.lock().insert((site.file, site.line, what));
    }
}

#[cold]
pub(crate) fn note_packing(site: &'static Site) {
    note_copy(
        site,
        "a packed copy of a strided view: only a `Strided`, a `StridedMut`, and the cells, lines and \
         blocks of that are used in place",
    );
}

pub(crate) fn note_staging_copy(site: &'static Site) {
    note_copy(
        site,
        "a padded copy of a matrix: tiles are streamed in place only if its rows or its columns are \
         dense and start at multiples of 16 bytes",
    );
}

pub(crate) fn print_report() {
    for (file, line, what) in COPYING.lock().iter() {
        eprintln!("sikl: the kernel at {file}:{line} got {what}");
    }
    for ((name, _), sizes) in KERNELS.lock().iter() {
        for size in sizes {
            let mut text = format!("{} over {:?}", name.to_string_lossy(), size.request.extent());
            // Writing to a string cannot fail.
            let _ = size.describe(&mut text);
            text.lines().for_each(|line| eprintln!("sikl: {line}"));
        }
    }
}

/// Such as `batched, aligned, specialised`.
fn form_name(kernel: &Kernel, plan: &Plan) -> String {
    let recipe = &plan.choice.recipe;
    let form = kernel.forms[recipe.form].name().replace('-', ", ");
    let specialised = if recipe.fixed.parameters.is_empty() { "" } else { ", specialised" };
    let budget = recipe.fixed.resident_groups.map(|groups| format!(", registers for {groups}"));
    let prefetching = if recipe.fixed.prefetched_batch.is_some() { ", prefetching" } else { "" };
    form + specialised + prefetching + &budget.unwrap_or_default()
}

impl Size {
    fn describe(&self, text: &mut String) -> fmt::Result {
        let (Size { kernel, launches, request, .. }, Some(plan)) = (self, &self.plan) else {
            return Ok(());
        };
        let (form, function) = (&kernel.forms[plan.choice.recipe.form], plan.function);
        writeln!(text, ", {launches} launch{}", if *launches == 1 { "" } else { "es" })?;
        writeln!(text, "  form: {}", self.summary(plan))?;
        match function.usage(kernel.gpu, plan.choice.threads(), request.local_bytes as usize) {
            Ok(usage) => writeln!(
                text,
                "  {} registers, {} bytes of spills and stack, occupancy {:.0}%",
                usage.registers,
                usage.stack_bytes,
                100.0 * usage.occupancy
            ),
            Err(error) => writeln!(text, "  the driver does not give its registers: {error}"),
        }?;
        let mut race: Vec<_> = self.race.iter().filter(|(_, time)| *time < Duration::MAX).collect();
        race.sort_by_key(|(_, time)| *time);
        let mut seen = BTreeSet::new();
        for (rival, time) in race {
            let summary = self.summary(rival);
            // A winner runs in the rematch too.
            if seen.insert(summary.clone()) {
                writeln!(text, "  measured {time:.1?}: {summary}")?;
            }
        }

        let is_off = |number| plan.choice.recipe.fixed.switched_off.contains(&number);
        let stayed = form.checks.iter().filter(|check| !check.switch.is_some_and(is_off));
        let mut lines: Vec<_> = stayed.map(|it| (&it.file, it.line, reason(form, it))).collect();
        lines.dedup();
        if lines.is_empty() {
            writeln!(text, "  no check stayed")?;
        }
        lines
            .iter()
            .try_for_each(|(file, line, why)| writeln!(text, "  check at {file}:{line}: {why}"))
    }

    fn summary(&self, plan: &Plan) -> String {
        let form = &self.kernel.forms[plan.choice.recipe.form];
        if let Some(TileGroup { threads, stages, .. }) = self.request.tile_group() {
            let target = self.kernel.ptx(plan.choice.recipe.form).to_string_lossy();
            let target =
                target.lines().find_map(|line| line.strip_prefix(".target ")).unwrap_or_default();
            return format!("tiles for {target}; {threads} threads for each; stages: {stages}");
        }
        let items = match form.variant {
            Variant::Wide => self.kernel.image.lanes,
            _ => form.batch.map_or(1, |batch| batch.size),
        };
        let block = &plan.choice.geometry.block[..self.request.axes()];
        let shape: Vec<_> = block.iter().rev().collect();
        let (name, plural) = (form_name(self.kernel, plan), if items == 1 { "" } else { "s" });
        format!("{name}; groups of {shape:?}; {items} item{plural} for each thread")
    }
}

fn reason(form: &Form, check: &Check) -> &'static str {
    match form.variant {
        _ if form.is_tiled => "a tile kernel has no proofs",
        Variant::General => "a buffer or the range is too large for 32-bit indices",
        _ if check.depends_on_data => {
            "it depends on data, or on arithmetic that proofs do not follow"
        }
        _ if !SETTINGS.proves => "SIKL_NO_PROOFS is set",
        _ if check.switch.is_none() => "its proof would have too many steps",
        _ => "these sizes do not rule out its failure, as far as the proof can tell",
    }
}
