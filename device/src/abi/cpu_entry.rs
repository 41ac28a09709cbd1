//! Runs work-items on the host. The runtime decides which thread runs which.

use core::mem::MaybeUninit;
use core::ops::Range;

use super::arg::{Kept, run_item};
use super::cpu_dispatch::{inlined_last, with_best_instructions};
use super::{Arg, Cursor, Phase, Space, Survey};
use crate::Id;
use crate::op::Operator;
use crate::reducer::Running;
use crate::target::{expect_unwatched, is_watched};

/// A launch as one CPU thread sees it.
#[derive(Debug)]
pub struct CpuLaunch<'launch, A, const D: usize> {
    pub(super) args: &'launch A,
    pub(super) memories: &'launch [*mut u8],
    pub(super) space: Space<D>,
    pub(super) covered: bool,
}

/// The totals of a launch's reductions over the work-items of one part.
pub struct Totals<A: Arg>(Kept<A>);

/// Comes once, before all else.
#[derive(Clone, Copy)]
struct Clear;

impl Phase for Clear {
    unsafe fn run<T: Copy, Op: Operator<T>>(self, reduction: Running<'_, T, Op>) {
        // SAFETY: the rest of the launch has not begun.
        unsafe { reduction.clear_result() }
    }
}

/// Comes after the last work-item of the part with this index.
#[derive(Clone, Copy)]
struct Store(usize);

impl Phase for Store {
    unsafe fn run<T: Copy, Op: Operator<T>>(self, reduction: Running<'_, T, Op>) {
        // SAFETY: each part has a value of its own.
        unsafe { reduction.parts.add(self.0).write(*reduction.total) }
    }
}

/// Comes once, after this many parts have been stored.
#[derive(Clone, Copy)]
struct Merge(usize);

impl Phase for Merge {
    unsafe fn run<T: Copy, Op: Operator<T>>(self, reduction: Running<'_, T, Op>) {
        // SAFETY: the rest of the launch is over.
        unsafe { reduction.set_result(reduction.total_of_parts(0, self.0)) }
    }
}

impl<'launch, A: Arg, const D: usize> CpuLaunch<'launch, A, D> {
    /// # Safety
    /// `memories` has one aligned pointer for each buffer of `args`, in order. For `'launch`, each
    /// is valid for its capture's shape, and nothing but this launch writes to it, or reads it if
    /// the launch writes.
    #[inline]
    pub unsafe fn new(args: &'launch A, memories: &'launch [*mut u8], space: Space<D>) -> Self {
        // The checking device takes the general loops, so that the others need not report to it.
        let covered = Survey::of(args, space).covered && !is_watched();
        CpuLaunch { args, memories, space, covered }
    }

    /// The totals of no work-items.
    #[inline]
    pub fn no_totals(&self) -> Totals<A> {
        // SAFETY: `new` vouched for the memories, and this cursor promises nothing more.
        Totals(MaybeUninit::new(unsafe { self.args.begin(&mut self.plain_cursor()) }))
    }

    /// Gives a value to each result that the launch is to replace, in case it fails.
    ///
    /// # Safety
    /// Nothing else of the launch has begun.
    pub unsafe fn clear_results(&self) {
        let mut totals = self.no_totals();
        // SAFETY: totals are never empty, and the caller vouches for the rest.
        unsafe { self.args.reduce(totals.0.assume_init_mut(), &mut self.plain_cursor(), Clear) }
    }

    /// Keeps `totals` for [`merge_totals`](Self::merge_totals).
    ///
    /// # Safety
    /// `part` is below `MOST_PARTS`, and no other call gets it.
    pub unsafe fn store_totals(&self, mut totals: Totals<A>, part: usize) {
        // SAFETY: totals are never empty, and the caller vouches for the rest.
        unsafe {
            self.args.reduce(totals.0.assume_init_mut(), &mut self.plain_cursor(), Store(part))
        }
    }

    /// Writes the results of the reductions.
    ///
    /// # Safety
    /// The first `parts` have been stored, and nothing else of the launch is running.
    pub unsafe fn merge_totals(&self, parts: usize) {
        let mut totals = self.no_totals();
        // SAFETY: totals are never empty, and the caller vouches for the rest.
        unsafe {
            self.args.reduce(totals.0.assume_init_mut(), &mut self.plain_cursor(), Merge(parts))
        }
    }

    #[inline]
    fn plain_cursor(&self) -> Cursor<'launch, D> {
        Cursor::new(self.memories, self.space, self.space.start)
    }

    /// Runs the work-items of a range launch at the linear `positions`, in order. If one panics,
    /// `failed` is told its id during the unwinding.
    ///
    /// # Safety
    /// The positions are inside the space, no other call gets any of them, and `args` has no
    /// local memory.
    #[inline(always)]
    pub unsafe fn run_range<F>(
        &self,
        body: F,
        positions: Range<usize>,
        mut totals: Totals<A>,
        failed: impl Fn([usize; D]),
    ) -> Totals<A>
    where
        F: Fn(A::Bound<'_>, Id<'_, D>) + Copy,
    {
        let CpuLaunch { args, memories, space, covered } = *self;
        let kept = &mut totals.0;
        if const { A::POINTERS.count_tiled() > 0 } {
            // A tile kernel is too long to copy, and its products choose their own instructions.
            // SAFETY: passed on from the caller.
            unsafe {
                Self::run_rows::<F, false>(args, memories, space, body, positions, kept, &failed)
            };
            return totals;
        }
        // SAFETY: passed on from the caller.
        with_best_instructions(
            #[inline(always)]
            move || unsafe {
                if covered {
                    let run =
                        inlined_last::<unsafe fn(_, _, _, _, _, _, _)>(Self::run_rows::<F, true>);
                    run(args, memories, space, body, positions, kept, &failed);
                } else {
                    let run =
                        inlined_last::<unsafe fn(_, _, _, _, _, _, _)>(Self::run_rows::<F, false>);
                    run(args, memories, space, body, positions, kept, &failed);
                }
            },
        );
        totals
    }

    /// Plain counted loops, with no check on own elements if `COVERED`, so LLVM can vectorise them.
    /// Only as parameters are the references known not to change under their stores.
    #[inline(always)]
    unsafe fn run_rows<F, const COVERED: bool>(
        args: &A,
        memories: &[*mut u8],
        space: Space<D>,
        body: F,
        positions: Range<usize>,
        kept: &mut Kept<A>,
        failed: &impl Fn([usize; D]),
    ) where
        F: Fn(A::Bound<'_>, Id<'_, D>) + Copy,
    {
        struct OnUnwind<F: Fn()>(F);
        impl<F: Fn()> Drop for OnUnwind<F> {
            fn drop(&mut self) {
                (self.0)();
            }
        }

        if COVERED {
            expect_unwatched();
        }
        let (mut coords, mut left) = (space.coords(positions.start), positions.len());
        macro_rules! run_next {
            () => {{
                let guard = OnUnwind(move || failed(coords));
                let cursor = Cursor { covered: COVERED, ..Cursor::new(memories, space, coords) };
                // SAFETY: `new` vouched for the memories, and the caller for the ids.
                unsafe { Self::run_one(args, kept, cursor, body) };
                core::mem::forget(guard);
                coords[D - 1] += 1;
            }};
        }
        while left > 0 {
            let len = left.min(space.end(D - 1) - coords[D - 1]);
            let end = coords[D - 1] + len;
            // The checks that are the same along a row have then passed, and leave the loop.
            if const { COVERED && !cfg!(debug_assertions) } {
                run_next!();
            }
            while coords[D - 1] < end {
                run_next!();
            }
            (coords, left) = (space.next_row(coords), left - len);
        }
    }

    /// # Safety
    /// As for [`run_item`], and no other call gets the cursor's id.
    #[inline(always)]
    unsafe fn run_one<F>(args: &A, kept: &mut Kept<A>, cursor: Cursor<'_, D>, body: F)
    where
        F: Fn(A::Bound<'_>, Id<'_, D>) + Copy,
    {
        let call: for<'a, 'b> fn(F, A::Bound<'a>, Id<'b, D>) = Self::call;
        // SAFETY: passed on from the caller.
        unsafe {
            let id = Id::new(cursor.coords, cursor.space);
            run_item(
                args,
                kept,
                cursor,
                #[inline(always)]
                |bound| inlined_last(call)(body, bound, id),
            );
        }
    }

    /// The one caller of a kernel's body.
    #[inline(always)]
    fn call<F>(body: F, bound: A::Bound<'_>, id: Id<'_, D>)
    where
        F: Fn(A::Bound<'_>, Id<'_, D>),
    {
        body(bound, id);
    }
}
