//! Chooses a launch's variant and grid.

use std::cell::RefCell;
use std::sync::Arc;

use sikl_device::__private::{Arg, Geometry, Params, Survey, SweepPlan, Variant};

use super::Gpu;
use super::module::Function;
use super::specialise::Fixed;
use super::verdicts::{self, Verdict};
use crate::Result;
use crate::error::error;
use crate::lowering::{Image, Target};
use crate::proof::Proof;
use crate::range::Shape;

/// Wide threads pay only once there are this many of them for each multiprocessor.
const THREADS_TO_FILL_A_UNIT: usize = 1024;
/// A smaller launch is over before a proof would be.
const ITEMS_TO_PROVE: usize = 4096;
const RECENT_PLANS: usize = 64;

/// Launches share one, since it is large to move.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) function: &'static Function,
    pub(super) geometry: Geometry,
    /// Set if the launch has reductions.
    pub(super) sweep: Option<SweepPlan>,
    /// What each launch must prove, if `function` lacks checks.
    proof: Option<&'static Proof>,
}

/// All that a plan depends on. The image fixes the number of dimensions, and whether it has groups.
#[derive(Clone, Copy, PartialEq)]
struct Request {
    image: *const Image,
    gpu: *const Gpu,
    may_prove: bool,
    /// How many of [`FASTEST_FIRST`] the arguments rule out.
    skipped: usize,
    /// The start, the extent and the local extent of each dimension.
    dimensions: [[usize; 3]; 3],
}

type Planned = (Request, Arc<Plan>);

const FASTEST_FIRST: [Variant; 3] = [Variant::Wide, Variant::Narrow, Variant::General];

thread_local! {
    /// Programs repeat their launches, and planning one costs as much as the rest of submitting it.
    static RECENT: RefCell<[Option<Planned>; RECENT_PLANS]> =
        const { RefCell::new([const { None }; RECENT_PLANS]) };
}

impl Plan {
    /// The fastest way to run a launch, which is not empty unless it has reductions.
    #[inline]
    pub(super) fn new<A: Arg, const D: usize>(
        gpu: &Gpu,
        image: &'static Image,
        shape: Shape<D>,
        survey: &Survey<D>,
        args: &A,
        pointers: &[u64],
    ) -> Result<Arc<Plan>> {
        let recent = |may_prove| {
            let plain = |shape| Plan::recent(gpu, image, shape, survey, pointers, may_prove);
            if A::REDUCES { Plan::swept(image, shape, A::KEEPS_ORDER, plain) } else { plain(shape) }
        };
        let plan = recent(shape.space.len() >= ITEMS_TO_PROVE)?;
        let Some(proof) = plan.proof else { return Ok(plan.announced(None)) };
        // The proof reads the very header, captures and grid that the kernel will get.
        let (header, items) = (plan.geometry.header, shape.space.len());
        let launch = verdicts::Launch { gpu, image, proof, geometry: &plan.geometry, items };
        let verdict = match Params::<A>::INDIRECT {
            true => launch.verdict(verdicts::Bytes::of(&Params { header, args: () })),
            false => launch.verdict(verdicts::Bytes::of(&Params { header, args: *args })),
        };
        match verdict {
            Verdict::Unproven => recent(false).map(|plan| plan.announced(None)),
            Verdict::Proven => Ok(plan.announced(Some("proven"))),
            Verdict::Specialised(function) => {
                Ok(Arc::new(Plan { function, ..*plan }).announced(Some("specialised")))
            }
        }
    }

    /// Tells a subscriber which variant the launch takes. `form` names one that has no checks.
    #[inline]
    fn announced(self: Arc<Self>, form: Option<&str>) -> Arc<Self> {
        let checked = match self.geometry.variant {
            Variant::General => "general",
            Variant::Narrow => "narrow",
            Variant::Wide => "wide",
        };
        tracing::trace!(target: "sikl::variant", variant = %form.unwrap_or(checked));
        self
    }

    /// The plan of a launch with reductions, from that of a `plain` one.
    fn swept<const D: usize>(
        image: &Image,
        mut shape: Shape<D>,
        keeps_order: bool,
        plain: impl Fn(Shape<D>) -> Result<Arc<Plan>>,
    ) -> Result<Arc<Plan>> {
        let space = shape.space;
        if space.is_empty() {
            shape.space.extent = [1; D];
        }
        let mut plan = *plain(shape)?;
        let lanes = if plan.geometry.variant == Variant::Wide { image.lanes } else { 1 };
        plan.sweep.insert(SweepPlan { lanes, keeps_order }).apply(&mut plan.geometry, space);
        Ok(Arc::new(plan))
    }

    #[inline]
    fn recent<const D: usize>(
        gpu: &Gpu,
        image: &'static Image,
        shape: Shape<D>,
        survey: &Survey<D>,
        pointers: &[u64],
        may_prove: bool,
    ) -> Result<Arc<Plan>> {
        let Shape { space, local } = shape;
        let enough_for_wide = gpu.device.compute_units() * THREADS_TO_FILL_A_UNIT * image.lanes;
        let allows = |variant| survey.allows(variant, image.lanes, pointers);
        let skipped = if local.is_none() && space.len() >= enough_for_wide && allows(Variant::Wide)
        {
            0
        } else if allows(Variant::Narrow) {
            1
        } else {
            2
        };
        let mut request = Request { image, gpu, may_prove, skipped, dimensions: [[0; 3]; 3] };
        for (d, numbers) in request.dimensions.iter_mut().enumerate().take(D) {
            *numbers = [space.start[d], space.extent[d], local.map_or(0, |local| local[d])];
        }

        let index =
            (request.image.addr() / size_of::<Image>() * 2 + usize::from(may_prove)) % RECENT_PLANS;
        RECENT.with_borrow_mut(|recent| match &recent[index] {
            Some((known, plan)) if *known == request => Ok(plan.clone()),
            _ => Plan::search(gpu, image, shape, &FASTEST_FIRST[skipped..], may_prove)
                .map(|plan| recent[index].insert((request, Arc::new(plan))).1.clone()),
        })
    }

    #[inline(never)]
    fn search<const D: usize>(
        gpu: &Gpu,
        image: &'static Image,
        shape: Shape<D>,
        variants: &[Variant],
        may_prove: bool,
    ) -> Result<Plan> {
        gpu.refusals.with_best_target(image, gpu.architecture, |target| {
            Plan::within(gpu, image, target, shape, variants, may_prove)
        })
    }

    /// A proof holds only for its own target's PTX, so a plan takes everything from one.
    fn within<const D: usize>(
        gpu: &Gpu,
        image: &'static Image,
        target: &'static Target,
        Shape { space, local }: Shape<D>,
        variants: &[Variant],
        may_prove: bool,
    ) -> Result<Plan> {
        for &variant in variants {
            let proof = target.proven.as_ref().filter(|_| may_prove && variant == Variant::Narrow);
            let Some(ptx) = proof.map(|proof| proof.ptx).or(target.ptx(variant)) else { continue };
            if let Some(local) = local {
                let Some(geometry) = Geometry::for_groups(space, local, variant) else { continue };
                return Ok(Plan {
                    function: gpu.function(
                        image,
                        ptx,
                        Fixed { block: Some(geometry.block), ..Fixed::default() },
                    )?,
                    geometry,
                    sweep: None,
                    proof,
                });
            }
            let function = gpu.function(image, ptx, Fixed::default())?;
            let geometry = Geometry::for_range(space, variant, image.lanes, function.best_threads);
            if let Some(geometry) = geometry {
                return Ok(Plan { function, geometry, sweep: None, proof });
            }
        }
        Err(error!(InvalidInput, "the range {:?} needs more blocks than a grid has", space.extent))
    }
}
