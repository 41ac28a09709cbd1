//! Chooses how a launch runs: its form, the shape of its groups, and what is compiled into it.
//!
//! All choices for one launch come from one [`Variant`](sikl_proof::Variant), so they give the same
//! bits, and a launch can take whichever is ready.

mod captures;
mod choice;
mod compiler;
mod kernel;
mod race;
mod report;
mod request;
mod rivals;
mod settings;
mod situation;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sikl_device::__private::{Geometry, Space, SweepPlan};
use sikl_proof::Check;

use super::Gpu;
use super::module::Function;
use crate::Result;
use crate::lowering::Image;
pub(crate) use captures::Captures;
use choice::{Choice, Sizes};
pub(crate) use compiler::{stop_compiling, stop_compiling_with_main};
use kernel::Kernel;
pub(super) use kernel::Kernels;
pub(super) use race::Trial;
pub(crate) use report::{note_packing, note_staging_copy, print_report};
pub(crate) use request::Request;

/// Launches share one, since it is large to move.
pub(super) struct Plan {
    pub(super) function: &'static Function,
    choice: Choice,
    pub(super) overwrites: Option<Overwrites>,
}

/// How one launch is to run.
pub(super) struct Planned {
    pub(super) plan: Arc<Plan>,
    /// Set if the launch is to be timed.
    pub(super) trial: Option<Trial>,
    /// Set while a better plan may be found before the launch is issued.
    provisional: Option<Arc<Sizes>>,
}

impl Planned {
    /// The most commands to have in flight with this one, if it may get faster by being issued late.
    #[inline]
    pub(super) fn pace(&self) -> Option<u64> {
        Some(self.provisional.as_ref()?.pace.load(Relaxed)).filter(|&pace| pace > 0)
    }

    /// Takes the best plan that there now is. Returns whether that may be another.
    #[inline]
    pub(super) fn decide(&mut self) -> bool {
        self.provisional.take().inspect(|sizes| sizes.kernel.revise(sizes, self)).is_some()
    }
}

/// What a launch that cannot fail replaces without reading it.
pub(super) struct Overwrites {
    /// For each buffer the size of its elements, or 0 if the launch needs their old values.
    pub(super) sizes: &'static [usize],
    pub(super) ids: Space<3>,
    /// That of those buffers, if they all have one.
    pub(super) shape: Option<[usize; 3]>,
}

impl Plan {
    /// `None` if the function has too many registers for the choice's groups.
    fn new(sizes: &Sizes, choice: Choice, function: &'static Function) -> Option<Arc<Plan>> {
        let (form, (ids, shape)) =
            (&sizes.kernel.forms[choice.recipe.form], sizes.request.written());
        let is_off = |check: &Check| {
            check.switch.is_some_and(|it| choice.recipe.fixed.switched_off.contains(&it))
        };
        let overwrites = form.checks.iter().all(is_off).then_some(Overwrites {
            sizes: &form.overwritten,
            ids,
            shape,
        });
        let fits = function.max_threads >= choice.threads();
        fits.then(|| Arc::new(Plan { function, choice, overwrites }))
    }

    #[inline]
    pub(super) fn geometry(&self) -> &Geometry {
        &self.choice.geometry
    }

    /// Set if the launch has reductions.
    pub(super) fn sweep(&self) -> Option<SweepPlan> {
        self.choice.sweep
    }
}

thread_local! {
    /// The kernels that this thread has launched, by the addresses of the image and the GPU.
    static LAUNCHED: RefCell<BTreeMap<(usize, usize), &'static Kernel>> = RefCell::default();
}

fn key(gpu: &Gpu, image: &Image) -> (usize, usize) {
    (std::ptr::from_ref(image).addr(), std::ptr::from_ref(gpu).addr())
}

/// `None` until [`prepare`] has run.
#[inline]
pub(super) fn ready(
    gpu: &Gpu,
    image: &Image,
    request: &Request,
    captures: Captures<'_>,
    is_recorded: bool,
) -> Option<Planned> {
    let kernel = LAUNCHED.with_borrow(|launched| launched.get(&key(gpu, image)).copied())?;
    kernel.take_plan(request, captures, is_recorded)
}

/// Compiles what a launch cannot run without. The caller holds no lock, since that takes long.
#[cold]
pub(crate) fn prepare(
    gpu: &'static Gpu,
    image: &'static Image,
    request: &Request,
    captures: Captures<'_>,
    is_recorded: bool,
) -> Result<()> {
    let kernel = gpu.refusals.with_best_target(image, gpu.architecture, |target| {
        let kernel = gpu.kernels.get(gpu, image, target)?;
        kernel.prepare(request, captures, is_recorded).map(|()| kernel)
    })?;
    LAUNCHED.with_borrow_mut(|launched| launched.insert(key(gpu, image), kernel));
    Ok(())
}
