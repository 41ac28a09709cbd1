//! What is known of one kernel on one GPU: its forms, their functions, and its recent launches.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use sikl_device::__private::Header;
use sikl_proof::{Form, Step};

use super::choice::Sizes;
use super::compiler::Purpose;
use super::settings::SETTINGS;
use super::situation::Situation;
use super::{Captures, Planned, Request, compiler, report};
use crate::Result;
use crate::cuda::Gpu;
use crate::cuda::module::Function;
use crate::cuda::specialise::Fixed;
use crate::error::error;
use crate::lowering::{Image, Target};

/// Enough for a kernel that visits each level of a multigrid in turn, with several arguments.
const SITUATIONS_KEPT: usize = 32;
/// A kernel whose sizes keep changing gains no optional functions beyond this many.
const MOST_FUNCTIONS: usize = 64;

/// A GPU's kernels, by the addresses of an image and of its target. None is ever unloaded.
#[derive(Default)]
pub(in crate::cuda) struct Kernels(Mutex<BTreeMap<(usize, usize), &'static Kernel>>);

pub(super) struct Kernel {
    pub(super) gpu: &'static Gpu,
    pub(super) image: &'static Image,
    target: &'static Target,
    /// One for each of the target's modules.
    pub(super) forms: Vec<Form>,
    /// The width and the offset of each captured number that a proof reads, in order.
    pub(super) parameters: Vec<(u8, u16)>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    functions: Functions,
    /// Newest first.
    situations: Vec<Situation>,
}

/// One of a kernel's modules, and what is written into it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Recipe {
    pub(super) form: usize,
    pub(super) fixed: Fixed,
}

#[derive(Clone, Copy)]
pub(super) enum Progress {
    Compiling,
    Loaded(&'static Function),
    Unavailable,
}

#[derive(Default)]
pub(super) struct Functions(HashMap<Recipe, Progress>);

/// Why a launch has no plan yet.
pub(super) enum Unready {
    Needs(Recipe, Need),
    /// No grid holds it.
    TooLarge,
}

pub(super) enum Need {
    Essential,
    Optional,
}

impl Functions {
    pub(super) fn loaded(&self) -> impl Iterator<Item = (&Recipe, &'static Function)> {
        self.0.iter().filter_map(|(recipe, progress)| match *progress {
            Progress::Loaded(function) => Some((recipe, function)),
            _ => None,
        })
    }

    pub(super) fn has_room(&self) -> bool {
        self.0.len() < MOST_FUNCTIONS
    }

    /// Asks for a function that launches can do without, unless the caller `waits` for it.
    pub(super) fn ask(
        &mut self,
        kernel: &'static Kernel,
        recipe: &Recipe,
        purpose: Purpose,
        waits: bool,
    ) -> Result<Progress, Unready> {
        match self.0.get(recipe) {
            Some(Progress::Compiling) if waits => {
                Err(Unready::Needs(recipe.clone(), Need::Optional))
            }
            Some(&progress) => Ok(progress),
            None if !self.has_room() => Ok(Progress::Unavailable),
            None if waits => Err(Unready::Needs(recipe.clone(), Need::Optional)),
            None => {
                self.0.insert(recipe.clone(), Progress::Compiling);
                compiler::compile_later(kernel, recipe.clone(), purpose);
                Ok(Progress::Compiling)
            }
        }
    }
}

impl Kernels {
    pub(super) fn get(
        &self,
        gpu: &'static Gpu,
        image: &'static Image,
        target: &'static Target,
    ) -> Result<&'static Kernel> {
        let key = (std::ptr::from_ref(image).addr(), std::ptr::from_ref(target).addr());
        if let Some(&kernel) = self.0.lock().get(&key) {
            return Ok(kernel);
        }
        let forms = target.modules.iter().map(|module| serde_json::from_str(module.form));
        let forms: Vec<Form> = forms.collect::<Result<_, _>>().map_err(|cause| {
            error!(NoKernel, "another version of Sikl built {:?}: {cause}", image.name)
        })?;
        let proofs = forms.iter().flat_map(|form| form.required.iter().chain([&form.switches]));
        let captured = |step: &Step| match *step {
            Step::Parameter(bits, offset) if usize::from(offset) >= size_of::<Header>() => {
                Some((bits, offset))
            }
            _ => None,
        };
        let parameters = BTreeSet::from_iter(proofs.flat_map(|it| &it.steps).filter_map(captured));
        let (parameters, state) = (parameters.into_iter().collect(), Mutex::default());
        let kernel = Kernel { gpu, image, target, forms, parameters, state };
        Ok(self.0.lock().entry(key).or_insert_with(|| Box::leak(Box::new(kernel))))
    }
}

#[cold]
fn add_first(situations: &mut Vec<Situation>, new: Situation) {
    // A size that recurs outlives a stream of those that come once.
    if situations.len() == SITUATIONS_KEPT {
        let passing = situations.iter().rposition(|it| !it.has_recurred());
        situations.remove(passing.filter(|&at| at > 0).unwrap_or(SITUATIONS_KEPT - 1));
    }
    situations.insert(0, new);
}

impl Kernel {
    /// As [`ready`](super::ready).
    pub(super) fn take_plan(
        &'static self,
        request: &Request,
        captures: Captures<'_>,
        is_recorded: bool,
    ) -> Option<Planned> {
        let mut state = self.state.lock();
        let planned =
            self.situation(&mut state, request, captures, is_recorded).ok()?.take(is_recorded);
        drop(state);
        if planned.provisional.is_none() {
            report::note_launch(self, request, &planned.plan);
        }
        Some(planned)
    }

    /// For a provisional launch that is about to be issued.
    #[cold]
    pub(super) fn revise(&'static self, sizes: &Arc<Sizes>, planned: &mut Planned) {
        let mut state = self.state.lock();
        let State { functions, situations } = &mut *state;
        match situations.iter_mut().find(|it| Arc::ptr_eq(&it.sizes, sizes)) {
            Some(situation) => {
                // Nothing is waited for, so nothing can be missing.
                let _ = situation.advance(functions, false);
                (planned.plan, planned.trial) = situation.next_plan();
            }
            None => sizes.pace.store(0, Relaxed),
        }
        drop(state);
        report::note_launch(self, &sizes.request, &planned.plan);
    }

    /// Compiles until the launch has a plan.
    pub(super) fn prepare(
        &'static self,
        request: &Request,
        captures: Captures<'_>,
        is_recorded: bool,
    ) -> Result<()> {
        loop {
            let unready =
                self.situation(&mut self.state.lock(), request, captures, is_recorded).err();
            match unready {
                None => return Ok(()),
                // Tests are to notice a form that does not load.
                Some(Unready::Needs(recipe, Need::Optional)) if !SETTINGS.is_exhaustive() => {
                    self.load_optional(recipe)
                }
                Some(Unready::Needs(recipe, _)) => self.load(recipe)?,
                Some(Unready::TooLarge) => {
                    let extent = request.extent();
                    return Err(error!(
                        InvalidInput,
                        "the range {extent:?} needs more blocks than a grid has"
                    ));
                }
            }
        }
    }

    #[inline(always)]
    fn situation<'a>(
        &'static self,
        State { functions, situations }: &'a mut State,
        request: &Request,
        captures: Captures<'_>,
        is_recorded: bool,
    ) -> Result<&'a mut Situation, Unready> {
        let numbers = self.parameters.iter().map(|&(bits, at)| captures.number(bits, at));
        let is_same = |Situation { sizes, .. }: &Situation| {
            sizes.request == *request
                && numbers.clone().zip(&sizes.numbers).all(|(new, &known)| new == known)
        };
        let index = match situations.iter().position(is_same) {
            Some(index) => index,
            None => {
                let numbers = numbers.collect();
                let sizes = Sizes { kernel: self, request: *request, numbers, pace: 0.into() };
                add_first(situations, Situation::new(sizes, functions)?);
                0
            }
        };
        let situation = &mut situations[index];
        situation.advance(functions, is_recorded)?;
        Ok(situation)
    }

    pub(super) fn ptx(&self, form: usize) -> &'static CStr {
        self.target.modules[form].ptx
    }

    /// The code of `form` for this card, if the program carries it.
    pub(super) fn machine_code(&self, form: usize) -> Option<&'static [u8]> {
        let card = self.gpu.architecture;
        // Machine code runs on later cards of the same generation.
        let mut all = self.target.modules[form].machine_code.iter();
        all.rfind(|(built, _)| built / 10 == card / 10 && *built <= card).map(|&(_, code)| code)
    }

    pub(super) fn load_optional(&self, recipe: Recipe) {
        if let Err(error) = self.load(recipe) {
            tracing::warn!("a faster form is not available: {error}");
        }
    }

    /// Two threads may both compile a recipe, once.
    fn load(&self, recipe: Recipe) -> Result<()> {
        let ptx = self.ptx(recipe.form);
        let function = match recipe.fixed.put_into(ptx) {
            Some(changed) => self.gpu.load(self.image, &changed, None),
            None if recipe.fixed.prefetched_batch.is_some() => {
                self.state.lock().functions.0.insert(recipe, Progress::Unavailable);
                return Ok(());
            }
            None => self.gpu.load(self.image, ptx, self.machine_code(recipe.form)),
        };
        let progress = function.map(|function| Progress::Loaded(Box::leak(Box::new(function))));
        let mut state = self.state.lock();
        let known = state.functions.0.entry(recipe).or_insert(Progress::Unavailable);
        if !matches!(known, Progress::Loaded(_)) {
            *known = *progress.as_ref().unwrap_or(&Progress::Unavailable);
        }
        progress.map(drop)
    }
}
