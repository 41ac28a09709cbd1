//! How a launch's work-items are laid over GPU threads.
//!
//! The host plans a [`Geometry`], and the entry undoes it with the functions here. The host runs
//! the same functions to name the work-item of a thread that faulted.

use super::sweep::Sweep;
use super::tile_order::{reciprocals, tile_of_block};
use super::{
    GroupPlace, MOST_DIMENSIONS, Space, Survey, each_dimension, per_dimension, product, unflatten,
};

/// The bytes that one thread can move in one access.
pub(super) const WIDE_BYTES: usize = 16;
/// Ids, lengths and extents are below this in all variants but [`Variant::General`].
pub(super) const NARROW_LIMIT: usize = 1 << 31;

const MAX_GRID_X: usize = (1 << 31) - 1;
const MAX_GRID_YZ: usize = 65_535;
/// The most threads that a block has along its last axis.
pub const MAX_BLOCK_Z: usize = 64;
/// A launch in more dimensions than this is laid out as one line.
pub const AXES: usize = 3;
const WARP: usize = 32;
/// In a row of at least this many ids, warps start at multiples of their size, as cache lines do.
const LONG_ROW: usize = 8 * WARP;

/// The entries from which a kernel's forms are made. Each launch takes the last that its arguments allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Variant {
    /// Any launch at all.
    General,
    /// Indices fit 31 bits, and the shape fits the hardware's.
    Narrow,
    /// As `Narrow`, with buffers aligned to 16 bytes. Each thread runs neighbouring ids, whose elements
    /// it moves in one access.
    Wide,
}

/// The first parameter of every entry. One pointer for each buffer follows it.
///
/// Where [`Params::INDIRECT`] holds, the entry takes a `Params<()>` instead, and after the
/// buffers one more pointer, to an aligned copy of the captures in device memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Params<A> {
    /// The launch's shape.
    pub header: Header,
    /// The captures.
    pub args: A,
}

impl<A> Params<A> {
    /// Whether the captures are too large or too strictly aligned to be a parameter. Half of the
    /// 4,096 bytes that every driver takes is left to the header and the buffers' pointers.
    pub const INDIRECT: bool = size_of::<A>() > 2048 || align_of::<A>() > 16;
}

/// The shape of a launch, as its entry reads it. Only the first `D` numbers of each array count.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Header {
    /// The device address of this launch's [`FaultSlot`](super::FaultSlot).
    pub fault_slot: u64,
    start: [usize; MOST_DIMENSIONS],
    extent: [usize; MOST_DIMENSIONS],
    /// The extents of a work-group. In a launch over tiles, the [`reciprocals`] of their counts.
    local: [usize; MOST_DIMENSIONS],
    /// Whether blocks and threads are only counted, because the shape does not fit the hardware's.
    flat: usize,
    /// Where the first thread of a row is, in the narrow variant. It may be before the start.
    /// In a launch over tiles, the number of stages.
    origin: usize,
}

/// A thread's special registers, each as `[x, y, z]`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[allow(unreachable_pub, reason = "the GPU's `Entry` trait takes it")]
pub struct Thread {
    pub(super) thread: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) block_dim: [u32; 3],
    pub(super) grid_dim: [u32; 3],
}

impl Thread {
    /// Its number in a block that is one line of threads.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    pub(crate) fn rank(&self) -> u32 {
        self.thread[0]
    }

    #[inline(always)]
    fn flat_block(&self) -> usize {
        let ([x, y, z], [width, height, _]) = (widen(self.block), widen(self.grid_dim));
        (z * height + y) * width + x
    }
}

#[inline(always)]
fn widen(registers: [u32; 3]) -> [usize; 3] {
    per_dimension(|axis| registers[axis] as usize)
}

/// The last dimension varies fastest, so it is the hardware's x.
#[inline(always)]
fn from_xyz<const D: usize>(xyz: [usize; 3]) -> [usize; D] {
    per_dimension(|d| xyz[D - 1 - d])
}

fn to_xyz<const D: usize>(dimensions: [usize; D]) -> [usize; 3] {
    per_dimension(|axis| if axis < D { dimensions[D - 1 - axis] } else { 1 })
}

/// The work-items that one thread of the narrow variant runs, along the [`batch_axis`].
pub(super) trait Batch {
    /// How many follow the first.
    fn others(&self) -> usize;

    /// The current one's coordinate, if the first has `first` and they lie `stride` apart.
    fn coordinate(&self, first: usize, stride: usize) -> usize;
}

/// One work-item of a batch, as the host names it.
struct Item {
    size: usize,
    index: usize,
}

impl Batch for Item {
    fn others(&self) -> usize {
        self.size - 1
    }

    fn coordinate(&self, first: usize, stride: usize) -> usize {
        first + self.index * stride
    }
}

/// The first of the last three dimensions. Items that differ only there mostly take the same branches.
pub const fn batch_axis(dimensions: usize) -> usize {
    dimensions.saturating_sub(AXES)
}

/// The ids of a line of threads, each of which stands for a batch of `size`.
#[inline(always)]
fn in_batches<const D: usize>(mut space: Space<D>, size: usize) -> Space<D> {
    space.extent[batch_axis(D)] = space.extent[batch_axis(D)].div_ceil(size);
    space
}

/// A batch is neighbouring rows, or along a line a warp apart, so that each access of a warp is to neighbours.
const fn batch_stride(dimensions: usize) -> usize {
    if dimensions == 1 { WARP } else { 1 }
}

impl Header {
    pub(super) fn new<const D: usize>(space: Space<D>, local: [usize; D], flat: bool) -> Self {
        let pad = |values: [usize; D]| per_dimension(|d| *values.get(d).unwrap_or(&0));
        let (start, extent, local) = (pad(space.start), pad(space.extent), pad(local));
        Header {
            fault_slot: 0,
            start,
            extent,
            local,
            flat: flat.into(),
            origin: space.start[D - 1],
        }
    }

    #[inline(always)]
    pub(super) fn space<const D: usize>(&self, variant: Variant) -> Space<D> {
        // The mask changes no value, but shows LLVM that the upper bits are zero.
        let mask = if matches!(variant, Variant::General) { usize::MAX } else { NARROW_LIMIT - 1 };
        Space {
            start: per_dimension(|d| self.start[d] & mask),
            extent: per_dimension(|d| self.extent[d] & mask),
        }
    }

    #[inline(always)]
    fn is_flat(&self, variant: Variant) -> bool {
        matches!(variant, Variant::General) && self.flat != 0
    }

    /// The first of a thread's `lanes` ids in a range launch, or `None` past the end. The first
    /// thread of a row starts on a multiple of `lanes`, which may be before the range does.
    #[inline(always)]
    pub(super) fn first_id<const D: usize>(
        &self,
        variant: Variant,
        lanes: usize,
        batch: impl Batch,
        at: &Thread,
    ) -> Option<[usize; D]> {
        let space = self.space::<D>(variant);
        if const { D > AXES } {
            return first_id_in_line(space, variant, lanes, batch, at);
        }
        if self.is_flat(variant) {
            let linear = at.flat_block() * widen(at.block_dim)[0] + widen(at.thread)[0];
            return if linear < space.len() { Some(space.coords(linear)) } else { None };
        }
        let (mut block, size, thread) = (widen(at.block), widen(at.block_dim), widen(at.thread));
        if D == 2 {
            // Rows that do not fit the grid's y continue in z.
            block[1] += block[2] * widen(at.grid_dim)[1];
        }
        // In the narrow variants nothing below reaches 2^32, and saying so halves the instructions.
        let fit = |value: usize| match variant {
            Variant::General => value,
            _ => value as u32 as usize,
        };
        let position: [usize; D] =
            from_xyz(per_dimension(|axis| block[axis] * size[axis] + thread[axis]));
        let (mut coords, mut is_inside) = ([0; D], true);
        each_dimension!(d < D, {
            if matches!(variant, Variant::Narrow) {
                let (mut offset, stride) = (fit(position[d]), batch_stride(D));
                if d == 0 {
                    offset += offset / stride * stride * batch.others();
                }
                let origin = if d == D - 1 { self.origin } else { self.start[d] };
                coords[d] = (origin + offset) & (NARROW_LIMIT - 1);
                if d == 0 {
                    coords[d] = batch.coordinate(coords[d], stride);
                }
                is_inside &=
                    (d < D - 1 || coords[d] >= space.start[d]) & (coords[d] < space.end(d));
            } else {
                let step = if d == D - 1 { lanes } else { 1 };
                let (before, offset) = (space.start[d] % step, fit(position[d] * step));
                is_inside &= offset < fit(space.extent[d] + before);
                coords[d] = fit(space.start[d] - before).wrapping_add(offset);
                if matches!(variant, Variant::Wide) {
                    coords[d] &= NARROW_LIMIT - 1;
                }
            }
        });
        if is_inside { Some(coords) } else { None }
    }

    /// The tiles of a launch over tiles, and that of a thread.
    #[inline(always)]
    pub(crate) fn tile<const D: usize>(&self, at: &Thread) -> (Space<D>, [usize; D]) {
        let extent = self.space::<D>(Variant::Narrow).extent;
        (
            Space { start: [0; D], extent },
            tile_of_block(at.block[0], extent, per_dimension(|d| self.local[d])),
        )
    }

    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    pub(crate) fn tile_stages(&self) -> u32 {
        self.origin as u32
    }

    /// A thread's place in a launch with work-groups, or `None` for a block past the end.
    #[inline(always)]
    pub(super) fn place<const D: usize>(
        &self,
        variant: Variant,
        at: &Thread,
    ) -> Option<GroupPlace<D>> {
        if const { D <= AXES } && !self.is_flat(variant) {
            return Some(GroupPlace {
                group_id: from_xyz(widen(at.block)),
                local_id: from_xyz(widen(at.thread)),
                local_range: from_xyz(widen(at.block_dim)),
            });
        }
        let local_range: [usize; D] = per_dimension(|d| self.local[d]);
        let groups = per_dimension(|d| self.extent[d] / local_range[d].max(1));
        (at.flat_block() < product(groups)).then(|| GroupPlace {
            group_id: unflatten(at.flat_block(), groups),
            local_id: unflatten(widen(at.thread)[0], local_range),
            local_range,
        })
    }
}

/// As [`Header::first_id`], where the threads are only counted.
#[inline(always)]
fn first_id_in_line<const D: usize>(
    space: Space<D>,
    variant: Variant,
    lanes: usize,
    batch: impl Batch,
    at: &Thread,
) -> Option<[usize; D]> {
    let is_general = matches!(variant, Variant::General);
    let mask = if is_general { usize::MAX } else { NARROW_LIMIT - 1 };
    let block = if is_general { at.flat_block() } else { widen(at.block)[0] };
    let chunk = (block * widen(at.block_dim)[0] + widen(at.thread)[0]) & mask;
    let (is_narrow, axis) = (matches!(variant, Variant::Narrow), batch_axis(D));
    let sweep =
        Sweep::new(if is_narrow { in_batches(space, batch.others() + 1) } else { space }, lanes);
    if chunk >= sweep.chunks() {
        return None;
    }
    let first = sweep.first_id(chunk);
    let mut coords: [usize; D] = per_dimension(|d| first[d] & mask);
    if is_narrow {
        let earlier = first[axis] - space.start[axis];
        coords[axis] = batch.coordinate((first[axis] + earlier * batch.others()) & mask, 1);
    }
    (!is_narrow || coords[axis] < space.end(axis)).then_some(coords)
}

/// The grid and block of one GPU launch.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// The entry that this geometry is for.
    pub variant: Variant,
    /// Blocks, as `[x, y, z]`.
    pub grid: [u32; 3],
    /// Threads in a block, as `[x, y, z]`.
    pub block: [u32; 3],
    /// The header, still without its fault slot.
    pub header: Header,
    /// The ids of one thread: its lanes, or in the narrow variant its batch.
    items: usize,
    blocks: Blocks,
}

/// What a launch's blocks stand for.
#[derive(Clone, Copy, Debug)]
enum Blocks {
    Nothing,
    Groups,
    Tiles,
}

impl<const D: usize> Survey<D> {
    /// Whether the launch's numbers allow [`Variant::Narrow`].
    #[inline]
    pub fn is_narrow(&self) -> bool {
        self.largest < NARROW_LIMIT && (0..D).all(|d| self.space.end(d) < NARROW_LIMIT)
    }

    /// Whether its shapes allow [`Variant::Wide`], whose threads run `lanes` ids each.
    #[inline]
    pub fn has_whole_lanes(&self, lanes: usize) -> bool {
        self.covered && self.row_bits & (lanes - 1) == 0
    }
}

/// Whether buffers at these device addresses allow the widest accesses.
#[inline]
pub fn are_aligned(memories: &[u64]) -> bool {
    memories.iter().all(|address| address.is_multiple_of(WIDE_BYTES as u64))
}

/// The threads of a block, in a launch over a plain range.
#[derive(Clone, Copy, Debug)]
pub enum Group<const D: usize> {
    /// These extents, in the order of the range's.
    Exactly([usize; D]),
    /// These powers of two as `[x, y, z]`, except that threads which an axis cannot use go to another.
    Like([usize; 3]),
}

impl Geometry {
    /// Plans a non-empty range launch in which a thread runs `items` ids. `None` means that
    /// `variant` cannot hold this shape; for `General`, that no grid can.
    pub fn for_range<const D: usize>(
        space: Space<D>,
        variant: Variant,
        items: usize,
        group: Group<D>,
    ) -> Option<Self> {
        if D > AXES {
            return Geometry::for_line(space, variant, items, group);
        }
        let (mut wanted, stride) = (to_xyz(space.extent), batch_stride(D));
        let before = match variant {
            Variant::Wide => space.start[D - 1] % items,
            Variant::Narrow if wanted[0] >= LONG_ROW => space.start[D - 1] % WARP,
            _ => 0,
        };
        wanted[0] += before;
        match variant {
            Variant::Wide => wanted[0] = wanted[0].div_ceil(items),
            Variant::Narrow => {
                wanted[D - 1] = wanted[D - 1].min(wanted[D - 1].div_ceil(items * stride) * stride)
            }
            Variant::General => {}
        }
        let block = match group {
            Group::Exactly(extents) => to_xyz(extents),
            Group::Like(preferred) => block_shape(wanted, preferred),
        };
        let mut grid: [usize; 3] = per_dimension(|axis| wanted[axis].div_ceil(block[axis]));
        if D == 2 {
            grid[2] = grid[1].div_ceil(MAX_GRID_YZ);
            grid[1] = grid[1].div_ceil(grid[2]);
        }
        // The threads past the end tell that by their coordinate, which therefore must not wrap.
        let wraps = |d: usize| {
            let (axis, continued) = (D - 1 - d, if D == 2 && d == 0 { grid[2] } else { 1 });
            let threads = (grid[axis] * continued * block[axis]).next_multiple_of(stride);
            space.start[d] + threads * if d == 0 { items } else { 1 } > NARROW_LIMIT
        };
        if variant == Variant::Narrow && (0..D).any(wraps) {
            return None;
        }
        let flat = (product(block), space.len().div_ceil(product(block)));
        let (grid, block, flat) = fit(variant, grid, block, flat)?;
        let header =
            Header { origin: space.start[D - 1] - before, ..Header::new(space, [0; D], flat) };
        Some(Geometry { variant, grid, block, header, items, blocks: Blocks::Nothing })
    }

    fn for_line<const D: usize>(
        space: Space<D>,
        variant: Variant,
        items: usize,
        group: Group<D>,
    ) -> Option<Self> {
        let (lanes, batch) = if variant == Variant::Wide { (items, 1) } else { (1, items) };
        let line =
            Space { start: [0], extent: [Sweep::new(in_batches(space, batch), lanes).chunks()] };
        if variant == Variant::Narrow && space.end(batch_axis(D)) + batch > NARROW_LIMIT {
            return None;
        }
        let group = match group {
            Group::Exactly(extents) => Group::Exactly([product(extents)]),
            Group::Like(preferred) => Group::Like(preferred),
        };
        // A wide line is planned as a narrow one, which also keeps its threads below 2^31.
        let plain = if variant == Variant::General { variant } else { Variant::Narrow };
        let geometry = Geometry::for_range(line, plain, 1, group)?;
        Some(Geometry { variant, header: Header::new(space, [0; D], false), items, ..geometry })
    }

    /// Plans a launch whose `local` extents divide those of `space`. An empty one gets one thread.
    /// `None` is as for [`Geometry::for_range`].
    pub fn for_groups<const D: usize>(
        space: Space<D>,
        local: [usize; D],
        variant: Variant,
    ) -> Option<Self> {
        let (extent, local) =
            if space.is_empty() { ([1; D], [1; D]) } else { (space.extent, local) };
        let groups: [usize; D] = per_dimension(|d| extent[d] / local[d]);
        let flat = (product(local), product(groups));
        let (grid, block, flat) = match D {
            ..=AXES => fit(variant, to_xyz(groups), to_xyz(local), flat)?,
            _ => fit(variant, [flat.1, 1, 1], [flat.0, 1, 1], flat)?,
        };
        let header = Header::new(space, local, flat);
        Some(Geometry { variant, grid, block, header, items: 1, blocks: Blocks::Groups })
    }

    /// Plans a non-empty launch with a block of `threads` for each tile. `None` means that no grid holds it.
    pub fn for_tiles<const D: usize>(
        space: Space<D>,
        threads: usize,
        stages: usize,
    ) -> Option<Self> {
        (space.len() <= MAX_GRID_X).then(|| Geometry {
            variant: Variant::General,
            grid: [space.len() as u32, 1, 1],
            block: [threads as u32, 1, 1],
            header: Header {
                origin: stages,
                ..Header::new(space, reciprocals(space.extent), false)
            },
            items: 1,
            blocks: Blocks::Tiles,
        })
    }

    /// The id of the work-item that a thread was running as its `lane`.
    pub fn work_item<const D: usize>(
        &self,
        block: [u32; 3],
        thread: [u32; 3],
        lane: usize,
    ) -> Option<[usize; D]> {
        let at = Thread { thread, block, block_dim: self.block, grid_dim: self.grid };
        match self.blocks {
            Blocks::Groups => {
                let start = self.header.space(self.variant).start;
                return self.header.place(self.variant, &at).map(|place| place.coords(start));
            }
            Blocks::Tiles => return Some(self.header.tile(&at).1),
            Blocks::Nothing => {}
        }
        if self.variant != Variant::Wide {
            return self.header.first_id(
                self.variant,
                1,
                Item { size: self.items, index: lane },
                &at,
            );
        }
        let alone = Item { size: 1, index: 0 };
        let mut coords = self.header.first_id::<D>(self.variant, self.items, alone, &at)?;
        coords[D - 1] += lane;
        Some(coords)
    }
}

fn block_shape(wanted: [usize; 3], preferred: [usize; 3]) -> [usize; 3] {
    let threads = product(preferred);
    let cover = |axis: usize| wanted[axis].min(threads).next_power_of_two();
    let mut block: [usize; 3] = per_dimension(|axis| cover(axis).min(preferred[axis]));
    for (axis, most) in [(1, threads), (2, MAX_BLOCK_Z), (0, threads)] {
        block[axis] = cover(axis).min(most).min(threads / product(block) * block[axis]);
    }
    block
}

/// Keeps a shape that the hardware takes. Otherwise the general variant falls back on `flat`: that
/// many threads in each of that many blocks.
fn fit(
    variant: Variant,
    grid: [usize; 3],
    block: [usize; 3],
    (threads, blocks): (usize, usize),
) -> Option<([u32; 3], [u32; 3], bool)> {
    let fits = |[x, y, z]: [usize; 3]| x <= MAX_GRID_X && y <= MAX_GRID_YZ && z <= MAX_GRID_YZ;
    let registers = |values: [usize; 3]| values.map(|value| value as u32);
    if fits(grid) && block[2] <= MAX_BLOCK_Z {
        return Some((registers(grid), registers(block), false));
    }
    let rows = blocks.div_ceil(MAX_GRID_X);
    let planes = rows.div_ceil(MAX_GRID_YZ);
    let grid = [blocks.div_ceil(rows), rows.div_ceil(planes), planes];
    (variant == Variant::General && fits(grid))
        .then(|| (registers(grid), registers([threads, 1, 1]), true))
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::vec::Vec;

    use super::*;

    /// Every id that the geometry's threads run, sorted.
    fn ids<const D: usize>(geometry: &Geometry, space: Space<D>) -> Vec<[usize; D]> {
        let all = |[x, y, z]: [u32; 3]| {
            (0..x).flat_map(move |x| (0..y).flat_map(move |y| (0..z).map(move |z| [x, y, z])))
        };
        let mut ids = Vec::new();
        for (block, thread) in
            all(geometry.grid).flat_map(|b| all(geometry.block).map(move |t| (b, t)))
        {
            let lanes =
                (0..geometry.items).filter_map(|lane| geometry.work_item::<D>(block, thread, lane));
            ids.extend(
                lanes.filter(|id| (space.start[D - 1]..space.end(D - 1)).contains(&id[D - 1])),
            );
        }
        ids.sort_unstable();
        ids
    }

    fn assert_each_id_once<const D: usize>(geometry: Option<Geometry>, space: Space<D>) {
        let expected: Vec<_> = (0..space.len()).map(|linear| space.coords(linear)).collect();
        assert!(ids(&geometry.expect("the shape fits"), space) == expected, "{space:?}");
    }

    #[test]
    fn small_ranges_run_each_id_once() {
        use Variant::*;
        for (variant, items) in [(General, 1), (Narrow, 1), (Narrow, 4), (Wide, 4)] {
            for (start, width, height) in
                (0..5).flat_map(|s| (1..40).map(move |w| (s, w, w % 7 + 1)))
            {
                let line = Space { start: [start], extent: [width * 9] };
                assert_each_id_once(
                    Geometry::for_range(line, variant, items, Group::Exactly([50])),
                    line,
                );
                let cube = Space { start: [1, 2, start], extent: [height + 2, 3, width] };
                assert_each_id_once(
                    Geometry::for_range(cube, variant, items, Group::Like([16, 4, 1])),
                    cube,
                );
                let five = Space { start: [0, 2, 3, 1, start], extent: [2, 2, height, 3, width] };
                assert_each_id_once(
                    Geometry::for_range(five, variant, items, Group::Like([64, 1, 1])),
                    five,
                );
            }
        }
    }

    #[test]
    fn tall_grids_continue_in_z() {
        let space = Space { start: [0, 0], extent: [140_001, 2] };
        let geometry = Geometry::for_range(space, Variant::Narrow, 1, Group::Like([2, 1, 1]));
        assert_eq!(geometry.map(|geometry| geometry.grid), Some([1, 46_667, 3]));
        assert_each_id_once(geometry, space);
    }

    #[test]
    fn shapes_beyond_the_hardware_need_the_general_variant() {
        let deep = Space { start: [0; 3], extent: [70_001, 1, 2] };
        assert!(Geometry::for_range(deep, Variant::Narrow, 1, Group::Like([2, 1, 1])).is_none());
        assert_each_id_once(
            Geometry::for_range(deep, Variant::General, 1, Group::Like([2, 1, 1])),
            deep,
        );

        let space = Space { start: [0; 3], extent: [256, 2, 3] };
        assert!(Geometry::for_groups(space, [128, 2, 1], Variant::Narrow).is_none());
        assert_each_id_once(Geometry::for_groups(space, [128, 2, 1], Variant::General), space);
    }
}
