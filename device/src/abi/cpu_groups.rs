//! Runs the items of work-groups on the host. The runtime decides which go on, and when.

extern crate alloc;

use alloc::vec::Vec;
use core::cell::Cell;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::pin::Pin;
use core::task::{Context, Waker};

use corosensei::Yielder;

use super::arg::{Kept, enter};
use super::cpu_dispatch::{inlined_last, with_best_instructions};
use super::group_entry::run_in_group;
use super::group_reduce::{Finish, Leaf, Start};
use super::{Arg, CpuLaunch, Cursor, GroupPlace, Space, product, reserved_local_bytes, row_major};
use crate::NdItem;
use crate::target::{Host, Looped, Needs, Peers, Seats, expect_unwatched};

/// A work-group, and what a thread runs it with. Whoever makes one promises what its fields say.
#[derive(Clone, Copy, Debug)]
pub struct CpuGroup<'group, const D: usize> {
    /// It is inside the launch, and runs only once.
    pub id: [usize; D],
    /// The extents of every group.
    pub local_range: [usize; D],
    /// The position of each rank.
    pub local_ids: &'group [[usize; D]],
    /// The local memory: initialised, fully aligned, and with room for the reserved bytes and the
    /// [`Survey`](super::Survey)'s. Each reduction also has room for a tree over the groups.
    pub local: *mut u8,
    /// One for each item. They are not used again after a group that did not run to its end.
    pub seats: &'group Seats,
}

/// How the runtime takes part in items that run on a stack of its own.
#[derive(Clone, Copy)]
pub struct OnStack<'stack> {
    /// The rank of the first item to start.
    pub first: usize,
    /// How an item leaves the stack to wait.
    pub yielder: &'stack Yielder<(), ()>,
    /// On the checking device, it is told each rank before that starts.
    pub announce: Option<fn(usize)>,
}

/// The promise that a kernel's second closure may be given arguments that seem to live for ever.
///
/// A closure cannot return a future that borrows for any shorter time of its caller's choice.
#[derive(Clone, Copy, Debug)]
pub struct SameBody(());

impl SameBody {
    /// # Safety
    /// The second closure does what the first does, for which rustc has shown that no argument
    /// outlives its item. It only awaits its group calls, each at once and to its end.
    #[inline(always)]
    pub unsafe fn vouched() -> SameBody {
        SameBody(())
    }
}

/// Runs the items of one sub-group of the group with this id, and returns what they then wait for.
/// Only those run that wait for the given group or turn. Without one, all start.
pub type RunLanes<'loops, const D: usize> =
    &'loops mut dyn FnMut([usize; D], Range<usize>, Option<Needs>) -> Needs;

impl<A: Arg, const D: usize> CpuLaunch<'_, A, D> {
    /// Runs a group's items one after another, up to the end of the first that had to wait.
    ///
    /// # Safety
    /// `group` keeps its promises. All items before `stack.first` have started, and no others.
    #[inline]
    pub unsafe fn run_on_stack<F>(&self, body: F, group: CpuGroup<'_, D>, stack: OnStack<'_>)
    where
        F: Fn(A::Bound<'_>, NdItem<'_, D>) + Copy,
    {
        let CpuLaunch { args, memories, space, covered } = *self;
        // SAFETY: passed on from the caller.
        unsafe {
            if cfg!(debug_assertions) || !covered {
                return self.run_plainly_on_stack(body, group, stack);
            }
            with_best_instructions(
                #[inline(always)]
                move || {
                    Self::run_rows_of_group::<F, true>(args, memories, space, body, group, stack);
                },
            );
        }
    }

    /// The same, with one copy of the body that suits every launch and the checking device.
    ///
    /// # Safety
    /// As for [`run_on_stack`](Self::run_on_stack).
    #[inline(never)]
    pub unsafe fn run_plainly_on_stack<F>(&self, body: F, group: CpuGroup<'_, D>, on: OnStack<'_>)
    where
        F: Fn(A::Bound<'_>, NdItem<'_, D>) + Copy,
    {
        let CpuLaunch { args, memories, space, .. } = *self;
        // SAFETY: passed on from the caller.
        unsafe { Self::run_rows_of_group::<F, false>(args, memories, space, body, group, on) }
    }

    /// For a body with no group calls, these are counted loops that LLVM can vectorise.
    #[inline]
    unsafe fn run_rows_of_group<F, const COVERED: bool>(
        args: &A,
        memories: &[*mut u8],
        space: Space<D>,
        body: F,
        group: CpuGroup<'_, D>,
        stack: OnStack<'_>,
    ) where
        F: Fn(A::Bound<'_>, NdItem<'_, D>) + Copy,
    {
        if COVERED {
            expect_unwatched();
        }
        let call: for<'a, 'b> fn(F, A::Bound<'a>, NdItem<'b, D>) = Self::call_in_group;
        let (CpuGroup { id: group_id, local_range, local, seats, .. }, mut rank) =
            (group, stack.first);
        let (host, by_rank) = (&Host::new(seats, Some(stack.yielder)), seats.by_rank());
        while let Some(&(mut local_id)) = group.local_ids.get(rank) {
            while local_id[D - 1] < local_range[D - 1] {
                if !COVERED && let Some(announce) = stack.announce {
                    announce(rank);
                }
                let place = GroupPlace { group_id, local_id, local_range };
                let cursor = Cursor::new(memories, space, place.coords(space.start));
                let cursor = Cursor { local, covered: COVERED, ..cursor };
                seats.set_running(rank);
                // SAFETY: `new` vouched for the memories, and the caller for the rest.
                unsafe {
                    let peers = Peers { seat: by_rank.get_unchecked(rank), host };
                    let item = NdItem::new(place, space, peers);
                    run_in_group(
                        args,
                        cursor,
                        item,
                        #[inline(always)]
                        |bound| inlined_last(call)(body, bound, item),
                    );
                }
                if host.has_waited() {
                    return;
                }
                (local_id[D - 1], rank) = (local_id[D - 1] + 1, rank + 1);
            }
        }
    }

    /// The one caller of a kernel's body.
    #[inline(always)]
    fn call_in_group<F>(body: F, bound: A::Bound<'_>, item: NdItem<'_, D>)
    where
        F: Fn(A::Bound<'_>, NdItem<'_, D>),
    {
        body(bound, item);
    }

    /// Lends `run_groups` the loops over the items of a kernel whose group calls are all awaited.
    ///
    /// # Safety
    /// `groups` keeps its promises with each id that `run_groups` gives. That starts each of a
    /// group's items once and in order, and starts no group before the last one's have all returned.
    /// The launch has no grid barrier, and `body` is the second closure of a [`SameBody`].
    pub unsafe fn run_in_loops<Body: Future<Output = ()>>(
        &self,
        body: impl Fn(A::Bound<'static>, NdItem<'static, D>, Looped<'static>) -> Body,
        groups: CpuGroup<'_, D>,
        run_groups: &mut dyn FnMut(RunLanes<'_, D>),
    ) {
        let CpuLaunch { args, memories, space, .. } = *self;
        let CpuGroup { local_range, local_ids, local: trees, seats, .. } = groups;
        let (items, counts) =
            (local_ids.len(), core::array::from_fn(|d| space.extent[d] / local_range[d]));
        let local = trees.wrapping_add(reserved_local_bytes::<A>(items));
        let mut all_kept = Vec::<Kept<A>>::with_capacity(items);
        let (all_kept, body) = (all_kept.as_mut_ptr(), &body);
        // SAFETY: nothing of the body outlives `bodies` below, as `SameBody` promises.
        let (args, seats): (&'static A, &'static Seats) =
            unsafe { (endless(args), endless(seats)) };
        let host = Host::new(seats, None);
        // SAFETY: as above.
        let host = unsafe { endless(&host) };

        let locate = move |group_id, rank: usize| {
            let place = GroupPlace { group_id, local_id: local_ids[rank], local_range };
            (place, Cursor { local, ..Cursor::new(memories, space, place.coords(space.start)) })
        };
        let leaf = move |group_id, rank, local| Leaf {
            rank,
            items,
            group: row_major(group_id, counts),
            groups: product(counts),
            local,
        };
        let next_tree = &Cell::new(trees);
        // What `run_in_group` does before the body, and what it does after.
        let halves = &(
            #[inline(always)]
            move |group_id, rank| {
                let ((place, cursor), seat) = (locate(group_id, rank), &seats.by_rank()[rank]);
                // SAFETY: `new` vouched for the memories, and the caller for the rest. The item has this
                // state to itself until it has returned.
                unsafe {
                    let kept = &mut *all_kept.add(rank);
                    if const { A::REDUCES } {
                        next_tree.set(trees);
                        let start = Start(leaf(group_id, rank, next_tree));
                        args.reduce(
                            kept.write(args.begin(&mut { cursor })),
                            &mut { cursor },
                            start,
                        );
                    }
                    let bound = args.bind(enter(args, kept, cursor), &mut { cursor });
                    body(bound, NdItem::new(place, space, Peers { seat, host }), Looped(seat))
                }
            },
            #[inline(always)]
            move |group_id, rank| {
                let (_, cursor) = locate(group_id, rank);
                // SAFETY: as above, and the body has returned.
                unsafe {
                    let state = (*all_kept.add(rank)).assume_init_mut();
                    args.end(state, &mut { cursor });
                    if const { A::REDUCES } {
                        next_tree.set(trees);
                        args.reduce(
                            state,
                            &mut { cursor },
                            Finish(leaf(group_id, rank, next_tree)),
                        );
                    }
                }
            },
        );

        let mut bodies = Bodies { by_rank: Vec::with_capacity(items), seats };
        let states = bodies.by_rank.as_mut_ptr();
        run_groups(&mut |group_id, lanes, awaited| {
            // SAFETY: passed on from the caller.
            with_best_instructions(
                #[inline(always)]
                move || unsafe { run_lanes(states, seats, halves, group_id, lanes, awaited) },
            )
        });
    }
}

/// # Safety
/// The result is not used once `value` is gone.
#[inline(always)]
unsafe fn endless<T>(value: &T) -> &'static T {
    // SAFETY: passed on from the caller.
    unsafe { &*core::ptr::from_ref(value) }
}

/// Room for each item's body. It holds one while the item waits.
struct Bodies<'group, Body> {
    by_rank: Vec<MaybeUninit<Body>>,
    seats: &'group Seats,
}

impl<Body> Drop for Bodies<'_, Body> {
    fn drop(&mut self) {
        for (rank, seat) in self.seats.by_rank().iter().enumerate() {
            if seat.needs() != Needs::NOTHING {
                // SAFETY: the item waits, so its body is there. The `Vec` itself drops none.
                unsafe { self.by_rank.as_mut_ptr().add(rank).cast::<Body>().drop_in_place() };
            }
        }
    }
}

/// One loop of [`RunLanes`].
///
/// # Safety
/// `bodies` is the room of [`Bodies`], and none of the items has started unless it is `awaited`.
#[inline]
unsafe fn run_lanes<Body: Future<Output = ()>, Id: Copy>(
    bodies: *mut MaybeUninit<Body>,
    seats: &Seats,
    (begin, end): &(impl Fn(Id, usize) -> Body, impl Fn(Id, usize)),
    group: Id,
    lanes: Range<usize>,
    awaited: Option<Needs>,
) -> Needs {
    /// The one caller of a kernel's body.
    #[inline(always)]
    fn go_on(body: Pin<&mut impl Future>) -> bool {
        expect_unwatched();
        body.poll(&mut Context::from_waker(Waker::noop())).is_ready()
    }

    let go_on: fn(Pin<&mut Body>) -> bool = go_on;
    if awaited.is_none() {
        // In a loop of their own, these stores are over before a body reads them in other widths.
        for rank in lanes.clone() {
            seats.set_running(rank);
            // SAFETY: the room is free, since the item has not started.
            unsafe { bodies.add(rank).cast::<Body>().write(begin(group, rank)) };
        }
    }
    let (mut all, mut rank) = (Needs::NOTHING, lanes.start);
    for seat in &seats.by_rank()[lanes] {
        if awaited.is_none_or(|awaited| seat.needs().has(awaited)) {
            seats.set_running(rank);
            // SAFETY: the body was written when its item started, and stays where it is.
            unsafe {
                let body = bodies.add(rank).cast::<Body>();
                if inlined_last(go_on)(Pin::new_unchecked(&mut *body)) {
                    seat.release();
                    end(group, rank);
                }
            }
        }
        (all, rank) = (all | seat.needs(), rank + 1);
    }
    all
}
