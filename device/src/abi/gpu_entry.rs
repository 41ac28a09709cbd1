//! What one GPU thread does. The builder wraps these functions in the kernel proper.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use super::arg::{Kept, enter, run_item};
use super::buffer_args::STAGE_BYTES;
use super::geometry::{Batch, NARROW_LIMIT, Thread, WIDE_BYTES};
use super::gpu_reduce::{Finish, Start, Step};
use super::gpu_site::Body;
use super::group_entry::run_in_group;
use super::group_reduce::Empty;
use super::sweep::Sweep;
use super::{
    Arg, Cursor, Header, Kind, NdKind, Params, RangeKind, SWEEP_THREADS, Variant, gpu_report,
    per_dimension,
};
use crate::target::Peers;
use crate::{Id, NdItem};

unsafe extern "C" {
    safe fn sikl_read_thread(registers: &mut Thread);
    safe fn sikl_local_memory() -> *mut u8;
    safe fn sikl_batch_others() -> usize;
    safe fn sikl_batch_coordinate(first: usize, stride: usize) -> usize;
}

/// The builder decides on a batch for each form, after it has simplified the entry.
struct Undecided;

impl Batch for Undecided {
    #[inline(always)]
    fn others(&self) -> usize {
        sikl_batch_others()
    }

    #[inline(always)]
    fn coordinate(&self, first: usize, stride: usize) -> usize {
        sikl_batch_coordinate(first, stride)
    }
}

const FIXED_FACTS: usize = 6;

/// The length of [`facts`].
pub const fn count_facts<A: Arg>() -> usize {
    FIXED_FACTS + A::POINTERS.count()
}

/// What the builder reads back about an instantiation: the size of the first parameter, whether the
/// captures come by pointer, their layout digest, the wide variant's lanes, [`Arg::OWN_SIZE`],
/// [`Entry::TILE_THREADS`], and then [`Arg::POINTERS`].
pub const fn facts<A: Arg, K: Entry, const N: usize>() -> [u64; N] {
    let indirect = Params::<A>::INDIRECT;
    let size = if indirect { size_of::<Params<()>>() } else { size_of::<Params<A>>() };
    let lanes = if K::MAY_COARSEN { lanes::<A>() } else { 1 };
    let mut facts = [0; N];
    let (fixed, pointers) = facts.split_at_mut(FIXED_FACTS);
    fixed.copy_from_slice(&[
        size as u64,
        indirect as u64,
        A::LAYOUT,
        lanes as u64,
        A::OWN_SIZE as u64,
        K::TILE_THREADS as u64,
    ]);
    A::POINTERS.encode(pointers);
    facts
}

/// The fewest of the largest own elements that make whole wide accesses, or as many as a stage holds.
const fn lanes<A: Arg>() -> usize {
    let mut lanes = 1;
    while !A::SPOILS_LANES
        && !(lanes * A::OWN_SIZE).is_multiple_of(WIDE_BYTES)
        && 2 * lanes * A::OWN_SIZE <= STAGE_BYTES
    {
        lanes *= 2;
    }
    lanes
}

/// Runs this thread's share of a launch.
///
/// # Safety
/// `params` and the `count` pointers at `memories` are the kernel's parameters as [`Params`] describes them, and the
/// runtime planned the launch for `variant`.
#[inline(always)]
pub unsafe fn run<Site, A: Arg, K: Entry>(
    variant: Variant,
    params: *const u8,
    memories: *const *mut u8,
    count: usize,
) where
    Site: for<'a, 'b> Body<(A::Bound<'a>, K::Item<'b>), Output = ()>,
{
    // SAFETY: the caller says so.
    let memories = unsafe { core::slice::from_raw_parts(memories, count) };
    // SAFETY: these are the two forms that `Params` describes.
    let (header, args) = unsafe {
        if Params::<A>::INDIRECT {
            (&*params.cast::<Header>(), &*memories[memories.len() - 1].cast::<A>())
        } else {
            let params = &*params.cast::<Params<A>>();
            (&params.header, &params.args)
        }
    };
    gpu_report::set_slot(header.fault_slot);
    gpu_report::set_lane(0);
    let mut at = Thread { thread: [0; 3], block: [0; 3], block_dim: [0; 3], grid_dim: [0; 3] };
    sikl_read_thread(&mut at);
    // SAFETY: passed on from the caller.
    unsafe { K::run::<Site, A>(variant, header, &at, args, memories) }
}

/// The part of [`run`] that depends on the kind of launch.
pub trait Entry: Kind {
    /// Whether one thread may run several work-items.
    const MAY_COARSEN: bool;
    /// The threads that run one tile, or 0 if the launch is not over tiles.
    const TILE_THREADS: usize = 0;

    /// # Safety
    /// As for [`run`].
    unsafe fn run<Site, A: Arg>(
        variant: Variant,
        header: &Header,
        at: &Thread,
        args: &A,
        memories: &[*mut u8],
    ) where
        Site: for<'a, 'b> Body<(A::Bound<'a>, Self::Item<'b>), Output = ()>;
}

impl<const D: usize> Entry for RangeKind<D> {
    const MAY_COARSEN: bool = true;

    #[inline(always)]
    unsafe fn run<Site, A: Arg>(
        variant: Variant,
        header: &Header,
        at: &Thread,
        args: &A,
        memories: &[*mut u8],
    ) where
        Site: for<'a, 'b> Body<(A::Bound<'a>, Id<'b, D>), Output = ()>,
    {
        let wide = matches!(variant, Variant::Wide);
        let lanes = if wide { const { lanes::<A>() } } else { 1 };
        let space = header.space::<D>(variant);
        let narrow = !matches!(variant, Variant::General);
        let cursor =
            |first| Cursor { narrow, covered: wide, ..Cursor::new(memories, space, first) };
        if const { !A::REDUCES } {
            if let Some(first) = header.first_id::<D>(variant, lanes, Undecided, at) {
                let earlier =
                    if matches!(variant, Variant::Narrow) { Undecided.coordinate(0, 1) } else { 0 };
                // SAFETY: the geometry gives each id to one thread, and `variant` says what holds.
                unsafe {
                    run_chunk::<Site, A, D>(
                        wide,
                        args,
                        &mut MaybeUninit::uninit(),
                        cursor(first),
                        earlier,
                    )
                };
            }
            return;
        }

        let thread = at.thread[0] as usize % SWEEP_THREADS;
        let (block, blocks) = (at.block[0] as usize, at.grid_dim[0] as usize);
        let sweep = Sweep::new(space, lanes);
        let share = sweep.share(block * SWEEP_THREADS + thread, blocks, A::KEEPS_ORDER);
        let plain = Cursor::new(memories, space, space.start);
        // The mask changes no value, but shows LLVM that the upper bits are zero.
        let mask = if narrow { NARROW_LIMIT - 1 } else { usize::MAX };
        // SAFETY: the sweep gives each id to one thread, `variant` says what holds, and every
        // thread runs the phases where they say.
        unsafe {
            let mut kept = MaybeUninit::new(args.begin(&mut { plain }));
            if thread == 0 {
                args.reduce(kept.assume_init_mut(), &mut { plain }, Start { block });
            }
            let (mut step, mut chunk) = (0, share.first);
            // A warp that keeps the order takes every step together.
            while if A::KEEPS_ORDER { step < share.steps } else { chunk < sweep.chunks() } {
                if chunk < sweep.chunks() {
                    let first = sweep.first_id(chunk);
                    let first = per_dimension(|d| first[d] & mask);
                    run_chunk::<Site, A, D>(wide, args, &mut kept, cursor(first), step * lanes);
                }
                if A::KEEPS_ORDER {
                    gpu_report::leave_items();
                }
                args.reduce(kept.assume_init_mut(), &mut { plain }, Step { thread });
                (step, chunk) = (step + 1, chunk + share.stride);
            }
            gpu_report::leave_items();
            args.reduce(kept.assume_init_mut(), &mut { plain }, Finish { thread, block, blocks });
        }
    }
}

/// Runs the id at the cursor, or if `wide` all of a thread's lanes from that id on. The thread
/// has had `earlier` lanes before.
///
/// # Safety
/// As for [`enter`], and no other call gets these ids.
#[inline(always)]
unsafe fn run_chunk<Site, A: Arg, const D: usize>(
    wide: bool,
    args: &A,
    kept: &mut Kept<A>,
    cursor: Cursor<'_, D>,
    earlier: usize,
) where
    Site: for<'a, 'b> Body<(A::Bound<'a>, Id<'b, D>), Output = ()>,
{
    let (space, first, lanes) = (cursor.space, cursor.coords, const { lanes::<A>() });
    let coords = |lane: usize| {
        gpu_report::set_lane((earlier + lane) as u32);
        let mut coords = first;
        coords[D - 1] += lane;
        coords
    };
    let inside = |lane| (space.start[D - 1]..space.end(D - 1)).contains(&(first[D - 1] + lane));
    let run_alone = |kept: &mut Kept<A>, coords| {
        // SAFETY: passed on from the caller.
        unsafe {
            let id = Id::new(coords, space);
            run_item(args, kept, Cursor { coords, ..cursor }, |bound| Site::__run((bound, id)));
        }
    };

    if !wide {
        run_alone(kept, coords(0));
    } else if inside(0) && inside(lanes - 1) {
        let cursor = Cursor { lanes, ..cursor };
        // SAFETY: as in `run_alone`. The first id is a multiple of `lanes`, and so is each
        // row's length, so the block of own elements is aligned.
        unsafe {
            let state = enter(args, kept, cursor);
            // Spelled out, because the stage stays in registers only if every lane is a constant.
            macro_rules! each_lane {
                ($($lane:literal)*) => {$(
                    if const { $lane < self::lanes::<A>() } {
                        let bound = args.bind(state, &mut Cursor { lane: $lane, ..cursor });
                        Site::__run((bound, Id::new(coords($lane), space)));
                    }
                )*};
            }
            each_lane!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
            args.end(state, &mut Cursor { is_last_pass: !A::REDUCES, ..cursor });
        }
    } else {
        // A row's first or last thread. Bounds that LLVM cannot count keep this loop rolled.
        let from = space.start[D - 1].saturating_sub(first[D - 1]);
        for lane in from..lanes.min(space.end(D - 1) - first[D - 1]) {
            run_alone(kept, coords(lane));
        }
    }
}

impl<const D: usize> Entry for NdKind<D> {
    const MAY_COARSEN: bool = false;

    #[inline(always)]
    unsafe fn run<Site, A: Arg>(
        variant: Variant,
        header: &Header,
        at: &Thread,
        args: &A,
        memories: &[*mut u8],
    ) where
        Site: for<'a, 'b> Body<(A::Bound<'a>, NdItem<'b, D>), Output = ()>,
    {
        let space = header.space::<D>(variant);
        if const { A::REDUCES } && space.is_empty() {
            let plain = Cursor::new(memories, space, space.start);
            // SAFETY: such a launch has one thread.
            return unsafe { args.reduce(&mut args.begin(&mut { plain }), &mut { plain }, Empty) };
        }
        let Some(place) = header.place::<D>(variant, at) else { return };
        let cursor = Cursor {
            local: sikl_local_memory(),
            narrow: !matches!(variant, Variant::General),
            ..Cursor::new(memories, space, place.coords(space.start))
        };
        // SAFETY: the geometry gives each place to one thread, and the runtime launched with the
        // local memory and the trees that the captures need.
        unsafe {
            let item = NdItem::new(place, space, Peers(PhantomData));
            run_in_group(args, cursor, item, |bound| Site::__run((bound, item)));
        }
    }
}
