//! All that a plan depends on, without the launch's types.

use sikl_device::__private::{
    self as abi, AXES, Arg, Geometry, Group, MOST_DIMENSIONS as MOST, Space, Survey, SweepPlan,
};
use sikl_proof::{Form, Variant};

use crate::cuda::Gpu;
use crate::lowering::Image;
use crate::range::{Groups, Shape, TileGroup};

/// Wide threads pay only once there are this many of them for each multiprocessor.
const THREADS_TO_FILL_A_UNIT: usize = 1024;

/// A launch's ids, and what its buffers allow.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Request {
    /// The ids, after as many dimensions of one id as make the most.
    space: Space<MOST>,
    groups: Groups<MOST>,
    /// That of the buffers that it writes at its own ids, if they all have one.
    written_shape: Option<[usize; 3]>,
    pub(in crate::cuda) dimensions: u8,
    /// The last variant that the launch can take.
    pub(super) fastest: Variant,
    pub(super) is_aligned: bool,
    pub(super) has_far_strides: bool,
    /// Set if it has reductions, to whether they keep the order.
    keeps_order: Option<bool>,
    pub(in crate::cuda) local_bytes: u32,
    /// Whether all its groups must be resident at once.
    pub(super) waits_for_grid: bool,
}

/// The last `E` of `values`, after as many of `with` as that takes.
#[inline]
fn pad<const D: usize, const E: usize>(values: [usize; D], with: usize) -> [usize; E] {
    std::array::from_fn(|d| (d + D).checked_sub(E).map_or(with, |d| values[d]))
}

impl Request {
    /// For a launch that is not empty unless it has reductions.
    #[inline]
    pub(crate) fn new<A: Arg, const D: usize>(
        gpu: &Gpu,
        image: &Image,
        Shape { space, groups }: Shape<D>,
        survey: &Survey<D>,
        pointers: &[u64],
    ) -> Self {
        let is_aligned = abi::are_aligned(pointers);
        let fills =
            space.len() >= gpu.device.compute_units() * THREADS_TO_FILL_A_UNIT * image.lanes;
        let fastest = match survey.is_narrow() {
            true if fills && is_aligned && survey.has_whole_lanes(image.lanes) => Variant::Wide,
            true => Variant::Narrow,
            false => Variant::General,
        };
        let groups = match groups {
            Groups::Work(local) => Groups::Work(pad(local, 1)),
            Groups::Fixed(local) if !A::REDUCES => Groups::Fixed(pad(local, 1)),
            Groups::Tiles(group) => Groups::Tiles(group),
            _ => Groups::Free,
        };
        Request {
            space: Space { start: pad(space.start, 0), extent: pad(space.extent, 1) },
            groups,
            written_shape: survey.written_shape().filter(|_| D <= AXES).map(|shape| pad(shape, 1)),
            dimensions: D as u8,
            fastest,
            is_aligned,
            has_far_strides: survey.has_far_strides,
            keeps_order: A::REDUCES.then_some(A::KEEPS_ORDER),
            local_bytes: survey.local_bytes as u32,
            waits_for_grid: A::WAITS_FOR_GRID,
        }
    }

    pub(super) fn items(&self) -> usize {
        self.space.len()
    }

    /// The ids, and the shape of the buffers that they write.
    pub(super) fn written(&self) -> (Space<3>, Option<[usize; 3]>) {
        let ids = match self.extent().len() > AXES {
            true => Space { start: [0; 3], extent: [1, 1, self.items()] },
            false => Space { start: pad(self.space.start, 0), extent: pad(self.space.extent, 1) },
        };
        (ids, self.written_shape)
    }

    pub(super) fn extent(&self) -> &[usize] {
        &self.space.extent[MOST - usize::from(self.dimensions)..]
    }

    /// How many of the hardware's axes it uses.
    pub(super) fn axes(&self) -> usize {
        if self.extent().len() > AXES { 1 } else { self.extent().len() }
    }

    /// Whether the shape of the groups is ours to choose. That of a reduction would change its rounding.
    pub(super) fn is_free(&self) -> bool {
        self.groups == Groups::Free && self.keeps_order.is_none()
    }

    pub(super) fn tile_group(&self) -> Option<TileGroup> {
        if let Groups::Tiles(group) = self.groups { Some(group) } else { None }
    }

    pub(super) fn has_given_groups(&self) -> bool {
        self.groups != Groups::Free
    }

    /// Whether the grid is the same however the launch is tuned.
    pub(super) fn has_fixed_grid(&self) -> bool {
        matches!(self.groups, Groups::Work(_)) || self.keeps_order.is_some()
    }

    /// The launch on `form`, in groups like `preferred` unless it has its own. `None` if no grid holds it.
    pub(super) fn geometry(
        &self,
        form: &Form,
        lanes: usize,
        preferred: [usize; 3],
    ) -> Option<(Geometry, Option<SweepPlan>)> {
        let in_dimensions = [
            Self::laid_out::<1>,
            Self::laid_out::<2>,
            Self::laid_out::<3>,
            Self::laid_out::<4>,
            Self::laid_out::<5>,
            Self::laid_out::<6>,
        ];
        in_dimensions[usize::from(self.dimensions) - 1](self, form, lanes, preferred)
    }

    fn laid_out<const D: usize>(
        &self,
        form: &Form,
        lanes: usize,
        preferred: [usize; 3],
    ) -> Option<(Geometry, Option<SweepPlan>)> {
        let last = |values: [usize; MOST]| -> [usize; D] { pad(values, 0) };
        let space = Space { start: last(self.space.start), extent: last(self.space.extent) };
        let (variant, items) = match form.variant {
            Variant::General => (abi::Variant::General, 1),
            Variant::Narrow => (abi::Variant::Narrow, form.batch.map_or(1, |batch| batch.size)),
            Variant::Wide => (abi::Variant::Wide, lanes),
        };
        let group = match self.groups {
            Groups::Work(local) => {
                return Some((Geometry::for_groups(space, last(local), variant)?, None));
            }
            Groups::Tiles(TileGroup { threads, stages, .. }) => {
                return Some((Geometry::for_tiles(space, threads, stages)?, None));
            }
            Groups::Fixed(local) => Group::Exactly(last(local)),
            Groups::Free => Group::Like(preferred),
        };
        let some = if space.is_empty() { Space { extent: [1; D], ..space } } else { space };
        let mut geometry = Geometry::for_range(some, variant, items, group)?;
        let sweep = self.keeps_order.map(|keeps_order| SweepPlan { lanes: items, keeps_order });
        sweep.inspect(|sweep| sweep.apply(&mut geometry, space));
        Some((geometry, sweep))
    }
}
