//! Captures as plain data, and how they become what the kernel's body sees.

use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};

use bytemuck::Pod;

use super::geometry::NARROW_LIMIT;
use super::{Pointers, Space, array_of, per_dimension};
use crate::op::Operator;
use crate::reducer::Running;
#[cfg(not(target_arch = "nvptx64"))]
use crate::scatter::VisitScatter;
use crate::{Cell, Element, Id};

/// The alignment of a work-group's local memory, and so the most that a `Local` type may ask for.
pub const LOCAL_ALIGN: usize = 256;

/// The description of one capture, or of a nested tuple or an array of captures.
///
/// A thread calls `begin`, then `bind` for each of its work-items, then `end`. Each pass walks the
/// captures in the same order with a fresh [`Cursor`]. In a launch with reductions a thread does
/// that many times, with `resume` for `begin`, so that its totals carry over.
///
/// # Safety
/// `Bound` must not let safe code race or leave its memory, given the promises of [`Cursor`].
/// `POINTERS` must be true of every access that it allows.
pub unsafe trait Arg: Element {
    /// What the closure receives.
    type Bound<'item>;
    /// What a thread keeps from `begin` to `end`.
    type State;

    /// A digest of the sizes and alignments involved, to compare the host's with the GPU's.
    const LAYOUT: u64;
    /// The entries that it takes from the launch's table of pointers.
    const POINTERS: &'static Pointers;
    /// The size of the largest element that work-items index by their own id, or 0 if there is none.
    const OWN_SIZE: usize = 0;
    /// Whether neighbouring threads must run neighbouring items, for their accesses to be to neighbours.
    const SPOILS_LANES: bool = false;
    /// Whether there is a reduction among the captures.
    const REDUCES: bool = false;
    /// Whether there is one whose operator does not commute.
    const KEEPS_ORDER: bool = false;
    /// Whether there is a barrier over the whole grid among the captures.
    const WAITS_FOR_GRID: bool = false;
    /// Whether there is a scatter among the captures.
    const SCATTERS: bool = false;

    /// Visits each scatter, with the place of its pointer if this capture's are from `first` on.
    #[cfg(not(target_arch = "nvptx64"))]
    fn visit_scatters(&mut self, _first: usize, _visit: &mut VisitScatter<'_>) {}

    /// Tells the launch what this capture needs and allows.
    fn survey<const D: usize>(&self, _survey: &mut Survey<D>) {}

    /// # Safety
    /// `cursor` keeps its promises for this capture.
    unsafe fn begin<const D: usize>(&self, cursor: &mut Cursor<'_, D>) -> Self::State;

    /// # Safety
    /// As for `begin`, which made `state`.
    unsafe fn bind<'item, const D: usize>(
        &'item self,
        state: &'item mut Self::State,
        cursor: &mut Cursor<'_, D>,
    ) -> Self::Bound<'item>;

    /// # Safety
    /// As for `bind`.
    unsafe fn end<const D: usize>(&self, state: &mut Self::State, cursor: &mut Cursor<'_, D>);

    /// Begins again, but keeps the reductions' totals.
    ///
    /// # Safety
    /// As for `bind`.
    #[inline(always)]
    unsafe fn resume<const D: usize>(&self, state: &mut Self::State, cursor: &mut Cursor<'_, D>) {
        // SAFETY: passed on from the caller.
        *state = unsafe { self.begin(cursor) };
    }

    /// Runs `phase` on each reduction.
    ///
    /// # Safety
    /// As for `bind`, and it is time for `phase`.
    #[inline(always)]
    unsafe fn reduce<const D: usize>(
        &self,
        _state: &mut Self::State,
        cursor: &mut Cursor<'_, D>,
        _phase: impl Phase,
    ) {
        // SAFETY: passed on from the caller. This only moves the cursor past the capture.
        unsafe { self.begin(cursor) };
    }
}

/// One stage of combining the threads' totals.
pub trait Phase: Copy {
    /// # Safety
    /// The threads of the launch run the phases when and where each says.
    unsafe fn run<T: Copy, Op: Operator<T>>(self, reduction: Running<'_, T, Op>);
}

/// What the captures of a launch need and allow, gathered on the host by [`Arg::survey`].
#[derive(Clone, Copy, Debug)]
pub struct Survey<const D: usize> {
    pub(super) space: Space<D>,
    /// The bytes of local memory that each work-group needs.
    pub local_bytes: usize,
    /// The strictest alignment among the `Local` types, or 0 if there is none.
    pub local_align: usize,
    /// Whether each buffer that is indexed by the item's own id has an element for every item, and
    /// each view's last stride is 1.
    pub covered: bool,
    /// Whether neighbours along some view's last axis are too far apart to be read together.
    pub has_far_strides: bool,
    /// The union of the bits of those buffers' row lengths: its trailing zeros say how rows align.
    pub(super) row_bits: usize,
    /// The largest length or extent of any buffer.
    pub(super) largest: usize,
    /// The shapes of the buffers that are written at the item's own id, joined by `&` and by `|`.
    written: [[usize; D]; 2],
}

impl<const D: usize> Survey<D> {
    /// Surveys `args` for a launch over `space`.
    #[inline]
    pub fn of(args: &impl Arg, space: Space<D>) -> Self {
        let mut survey = Survey {
            space,
            local_bytes: 0,
            local_align: 0,
            covered: true,
            has_far_strides: false,
            row_bits: 0,
            largest: 0,
            written: [[usize::MAX; D], [0; D]],
        };
        args.survey(&mut survey);
        survey
    }

    /// Notes numbers that a narrow launch will take to be below 2^31.
    #[inline]
    pub(crate) fn add_sizes(&mut self, sizes: impl IntoIterator<Item = usize>) {
        self.largest = sizes.into_iter().fold(self.largest, usize::max);
    }

    #[inline]
    pub(super) fn add_written<const E: usize>(&mut self, shape: [usize; E]) {
        let [every, some] = &mut self.written;
        for d in 0..D {
            let extent = if D == E { shape[d] } else { self.space.extent[d] };
            (every[d], some[d]) = (every[d] & extent, some[d] | extent);
        }
    }

    /// The shape of the buffers that are written at the item's own id, if they all have one.
    #[inline]
    pub fn written_shape(&self) -> Option<[usize; D]> {
        (self.written[0] == self.written[1]).then_some(self.written[0])
    }

    /// Asks for `len` elements of local memory.
    #[inline]
    pub(crate) fn add_local<T>(&mut self, len: usize) {
        let bytes = size_of::<T>().saturating_mul(len);
        self.local_bytes = local_offset::<T>(self.local_bytes).saturating_add(bytes);
        self.local_align = self.local_align.max(align_of::<T>());
    }
}

/// One pass over the captures. Whoever makes a cursor promises what its fields say.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'launch, const D: usize> {
    /// The buffers not yet visited. Each is valid for its capture's shape and access.
    pub(super) memories: &'launch [*mut u8],
    /// The work-group's local memory, as large and as aligned as the survey asked. In a GPU's launch
    /// over tiles, which has none of that kind, it leads to the thread's view of its group.
    pub(super) local: *mut u8,
    pub(super) local_used: usize,
    pub(super) space: Space<D>,
    /// The id of the thread's first work-item.
    pub(super) coords: [usize; D],
    /// Whether the survey found the launch covered.
    pub(super) covered: bool,
    /// Whether every length and extent is below 2^31.
    pub(super) narrow: bool,
    /// How many neighbouring items the thread runs. Above 1 the launch is covered, and the own
    /// elements of these items are aligned as one block.
    pub(super) lanes: usize,
    /// Which of them is being bound.
    pub(super) lane: usize,
    /// Whether each thread of the warp either makes this same pass or exits without a barrier.
    #[cfg_attr(not(target_arch = "nvptx64"), allow(dead_code))]
    pub(super) is_last_pass: bool,
}

impl<'launch, const D: usize> Cursor<'launch, D> {
    /// A cursor for one work-item, which promises nothing optional.
    #[inline(always)]
    pub(super) fn new(memories: &'launch [*mut u8], space: Space<D>, coords: [usize; D]) -> Self {
        Cursor {
            memories,
            local: core::ptr::null_mut(),
            local_used: 0,
            space,
            coords,
            covered: false,
            narrow: false,
            lanes: 1,
            lane: 0,
            is_last_pass: false,
        }
    }

    /// A cursor for one tile.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    pub(crate) fn in_group(
        memories: &'launch [*mut u8],
        space: Space<D>,
        coords: [usize; D],
        group: *const u8,
    ) -> Self {
        Cursor { local: group.cast_mut(), ..Cursor::new(memories, space, coords) }
    }

    /// What [`in_group`](Self::in_group) was given.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    pub(crate) fn group(&self) -> *const u8 {
        self.local
    }

    /// Numbers that the survey was told of. In a narrow launch, this shows LLVM that their upper bits are zero.
    #[inline(always)]
    pub(crate) fn sizes<const E: usize>(&self, sizes: [usize; E]) -> [usize; E] {
        if self.narrow { per_dimension(|d| sizes[d] & (NARROW_LIMIT - 1)) } else { sizes }
    }

    /// As [`sizes`](Self::sizes). In a covered launch, this also shows that the last is 1.
    #[inline(always)]
    pub(crate) fn strides<const E: usize>(&self, strides: [usize; E]) -> [usize; E] {
        let mut strides = self.sizes(strides);
        if self.covered {
            strides[E - 1] = 1;
        }
        strides
    }

    /// The place that the id of the work-item being bound has in an array of `E` dimensions.
    #[inline(always)]
    pub(crate) fn place<const E: usize>(&self) -> [usize; E] {
        let mut coords = self.coords;
        coords[D - 1] += self.lane;
        // SAFETY: it is the item's id, and goes no further.
        let linear = || unsafe { Id::new(coords, self.space) }.linear();
        per_dimension(|d| if E == D { coords[d % D] } else { linear() })
    }

    /// # Safety
    /// The table has an entry for the capture being visited.
    #[inline(always)]
    pub(crate) unsafe fn next_memory<T>(&mut self) -> *mut T {
        // SAFETY: the caller says that the table is not empty.
        let (memory, rest) = unsafe { self.memories.split_first().unwrap_unchecked() };
        self.memories = rest;
        memory.cast()
    }

    /// # Safety
    /// The table has that many more entries.
    #[inline(always)]
    pub(crate) unsafe fn skip_memories(&mut self, count: usize) {
        // SAFETY: passed on from the caller.
        self.memories = unsafe { self.memories.get_unchecked(count..) };
    }

    /// # Safety
    /// The capture being visited asked the survey for these elements.
    #[inline(always)]
    pub(crate) unsafe fn next_local<T>(&mut self, len: usize) -> *const Cell<T> {
        let slack = local_align::<T>() - 1;
        let offset = (self.local_used + slack) & !slack;
        self.local_used = offset + size_of::<T>() * len;
        // SAFETY: the survey laid the elements out in the same way.
        unsafe { self.local.add(offset).cast() }
    }
}

/// Where a thread keeps its state. In a launch with reductions, it is never empty.
pub(super) type Kept<A> = MaybeUninit<<A as Arg>::State>;

/// Begins, or in a launch with reductions resumes.
///
/// # Safety
/// `cursor` keeps its promises for `args`, and `kept` keeps that of its type.
#[inline(always)]
pub(super) unsafe fn enter<'kept, A: Arg, const D: usize>(
    args: &A,
    kept: &'kept mut Kept<A>,
    mut cursor: Cursor<'_, D>,
) -> &'kept mut A::State {
    // SAFETY: passed on from the caller.
    unsafe {
        if const { A::REDUCES } {
            let state = kept.assume_init_mut();
            args.resume(state, &mut cursor);
            state
        } else {
            kept.write(args.begin(&mut cursor))
        }
    }
}

/// Runs one work-item from `begin` to `end`.
///
/// # Safety
/// As for [`enter`].
#[inline(always)]
pub(crate) unsafe fn run_item<A: Arg, const D: usize>(
    args: &A,
    kept: &mut Kept<A>,
    cursor: Cursor<'_, D>,
    body: impl FnOnce(A::Bound<'_>),
) {
    // SAFETY: passed on from the caller; each pass gets its own copy of the cursor.
    unsafe {
        let state = enter(args, kept, cursor);
        body(args.bind(state, &mut { cursor }));
        args.end(state, &mut { cursor });
    }
}

/// The last step from a bound capture to the variable that the body names.
pub trait Open {
    /// The variable's type.
    type Output;
    /// If it is an array of captures, the greatest of its lengths.
    const LONGEST_ARRAY: usize = 0;

    /// Gives the variable its value.
    fn open(self) -> Self::Output;
}

pub(crate) const fn layout_of<T>() -> u64 {
    mix(size_of::<T>() as u64, align_of::<T>() as u64)
}

const fn mix(first: u64, second: u64) -> u64 {
    (first.rotate_left(23) ^ second).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// The `begin` and `end` of a capture that takes no memory from the table and keeps no state.
macro_rules! stateless {
    () => {
        type State = ();

        #[inline(always)]
        unsafe fn begin<const D: usize>(&self, _: &mut Cursor<'_, D>) {}

        #[inline(always)]
        unsafe fn end<const D: usize>(&self, _: &mut (), _: &mut Cursor<'_, D>) {}
    };
}

/// The `begin` and `end` of a capture that takes its memories from the table and keeps no state.
macro_rules! only_memories {
    () => {
        type State = ();

        #[inline(always)]
        unsafe fn begin<const L: usize>(&self, cursor: &mut Cursor<'_, L>) {
            // SAFETY: the table has this capture's entries.
            unsafe { cursor.skip_memories(const { Self::POINTERS.count() }) }
        }

        #[inline(always)]
        unsafe fn end<const L: usize>(&self, _: &mut (), cursor: &mut Cursor<'_, L>) {
            // SAFETY: passed on from the caller.
            unsafe { self.begin(cursor) }
        }
    };
}
pub(crate) use only_memories;

/// Makes a bound capture the variable itself.
macro_rules! opens_as_itself {
    ([$($parameter:tt)*] $view:ty) => {
        impl<$($parameter)*> $crate::abi::Open for $view {
            type Output = Self;

            #[inline(always)]
            fn open(self) -> Self {
                self
            }
        }
    };
}
pub(crate) use opens_as_itself;

/// A capture that is copied.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct ValueArg<T>(pub T);

/// A copied capture, still in the launch's parameters. Copying it out inside the closure keeps it
/// apart from the other captures, so indexing a captured array does not push them all to memory.
#[derive(Debug)]
pub struct ValueRef<'item, T>(&'item T);

impl<T: Copy> Open for ValueRef<'_, T> {
    type Output = T;

    #[inline(always)]
    fn open(self) -> T {
        *self.0
    }
}

// SAFETY: the body gets its own copy of a `Send + Sync` value.
unsafe impl<T: Element> Arg for ValueArg<T> {
    type Bound<'item> = ValueRef<'item, T>;
    const LAYOUT: u64 = layout_of::<T>();
    const POINTERS: &'static Pointers = &Pointers::None;
    stateless!();

    #[inline(always)]
    unsafe fn bind<'item, const D: usize>(
        &'item self,
        _: &'item mut (),
        _: &mut Cursor<'_, D>,
    ) -> ValueRef<'item, T> {
        ValueRef(&self.0)
    }
}

/// A `T` in each work-group's local memory.
#[derive(Clone, Copy, Debug)]
pub struct LocalArg<T>(pub PhantomData<T>);

// SAFETY: `survey` and `bind` lay the types out alike, and cells of a `Pod` type may be shared.
unsafe impl<T: Element + Pod> Arg for LocalArg<T> {
    type Bound<'item> = &'item Cell<T>;
    const LAYOUT: u64 = layout_of::<T>();
    const POINTERS: &'static Pointers = &Pointers::None;
    stateless!();

    #[inline]
    fn survey<const D: usize>(&self, survey: &mut Survey<D>) {
        survey.add_local::<T>(1);
    }

    #[inline(always)]
    unsafe fn bind<'item, const D: usize>(
        &'item self,
        _: &'item mut (),
        cursor: &mut Cursor<'_, D>,
    ) -> &'item Cell<T> {
        // SAFETY: the cursor's local memory is as large and as aligned as `survey` asked.
        unsafe { &*cursor.next_local(1) }
    }
}

/// Starting on 16 bytes lets the GPU use its widest loads.
#[inline(always)]
fn local_align<T>() -> usize {
    align_of::<T>().max(16)
}

/// Where a `T` goes after `used` bytes.
#[inline]
fn local_offset<T>(used: usize) -> usize {
    used.checked_next_multiple_of(local_align::<T>()).unwrap_or(usize::MAX)
}

// SAFETY: there is nothing to reach.
unsafe impl Arg for () {
    type Bound<'item> = ();
    const LAYOUT: u64 = 0;
    const POINTERS: &'static Pointers = &Pointers::None;
    stateless!();

    #[inline(always)]
    unsafe fn bind<const D: usize>(&self, _: &mut (), _: &mut Cursor<'_, D>) {}
}

// SAFETY: every pass visits the first part and then the second.
unsafe impl<A: Arg, B: Arg> Arg for (A, B) {
    type Bound<'item> = (A::Bound<'item>, B::Bound<'item>);
    type State = (A::State, B::State);
    const LAYOUT: u64 = mix(mix(A::LAYOUT, B::LAYOUT), core::mem::offset_of!(Self, 1) as u64);
    const POINTERS: &'static Pointers = &Pointers::Pair(A::POINTERS, B::POINTERS);
    const OWN_SIZE: usize = if A::OWN_SIZE > B::OWN_SIZE { A::OWN_SIZE } else { B::OWN_SIZE };
    const SPOILS_LANES: bool = A::SPOILS_LANES || B::SPOILS_LANES;
    const REDUCES: bool = A::REDUCES || B::REDUCES;
    const KEEPS_ORDER: bool = A::KEEPS_ORDER || B::KEEPS_ORDER;
    const WAITS_FOR_GRID: bool = A::WAITS_FOR_GRID || B::WAITS_FOR_GRID;
    const SCATTERS: bool = A::SCATTERS || B::SCATTERS;

    #[cfg(not(target_arch = "nvptx64"))]
    fn visit_scatters(&mut self, first: usize, visit: &mut VisitScatter<'_>) {
        self.0.visit_scatters(first, visit);
        self.1.visit_scatters(first + A::POINTERS.count(), visit);
    }

    #[inline]
    fn survey<const D: usize>(&self, survey: &mut Survey<D>) {
        self.0.survey(survey);
        self.1.survey(survey);
    }

    #[inline(always)]
    unsafe fn begin<const D: usize>(&self, cursor: &mut Cursor<'_, D>) -> Self::State {
        // SAFETY: passed on from the caller.
        unsafe { (self.0.begin(cursor), self.1.begin(cursor)) }
    }

    #[inline(always)]
    unsafe fn bind<'item, const D: usize>(
        &'item self,
        state: &'item mut Self::State,
        cursor: &mut Cursor<'_, D>,
    ) -> Self::Bound<'item> {
        // SAFETY: passed on from the caller.
        unsafe { (self.0.bind(&mut state.0, cursor), self.1.bind(&mut state.1, cursor)) }
    }

    #[inline(always)]
    unsafe fn end<const D: usize>(&self, state: &mut Self::State, cursor: &mut Cursor<'_, D>) {
        // SAFETY: passed on from the caller.
        unsafe {
            self.0.end(&mut state.0, cursor);
            self.1.end(&mut state.1, cursor);
        }
    }

    #[inline(always)]
    unsafe fn resume<const D: usize>(&self, state: &mut Self::State, cursor: &mut Cursor<'_, D>) {
        // SAFETY: passed on from the caller.
        unsafe {
            self.0.resume(&mut state.0, cursor);
            self.1.resume(&mut state.1, cursor);
        }
    }

    #[inline(always)]
    unsafe fn reduce<const D: usize>(
        &self,
        state: &mut Self::State,
        cursor: &mut Cursor<'_, D>,
        phase: impl Phase,
    ) {
        // SAFETY: passed on from the caller.
        unsafe {
            self.0.reduce(&mut state.0, cursor, phase);
            self.1.reduce(&mut state.1, cursor, phase);
        }
    }
}

impl<B: Open, const N: usize> Open for [B; N] {
    type Output = [B::Output; N];
    const LONGEST_ARRAY: usize = if N > B::LONGEST_ARRAY { N } else { B::LONGEST_ARRAY };

    #[inline(always)]
    fn open(self) -> Self::Output {
        let all = ManuallyDrop::new(self);
        // SAFETY: each element is moved out once, and the array is not dropped.
        array_of(
            #[inline(always)]
            |k| unsafe { core::ptr::read(&raw const all[k]) }.open(),
        )
    }
}

// SAFETY: every pass visits the elements in order.
unsafe impl<A: Arg, const N: usize> Arg for [A; N] {
    type Bound<'item> = [A::Bound<'item>; N];
    type State = [A::State; N];
    const LAYOUT: u64 = A::LAYOUT;
    const POINTERS: &'static Pointers = &Pointers::Repeated(A::POINTERS, N);
    const OWN_SIZE: usize = A::OWN_SIZE;
    const SPOILS_LANES: bool = A::SPOILS_LANES;
    const REDUCES: bool = A::REDUCES;
    const KEEPS_ORDER: bool = A::KEEPS_ORDER;
    const WAITS_FOR_GRID: bool = A::WAITS_FOR_GRID;
    const SCATTERS: bool = A::SCATTERS;

    #[cfg(not(target_arch = "nvptx64"))]
    fn visit_scatters(&mut self, first: usize, visit: &mut VisitScatter<'_>) {
        for (k, arg) in self.iter_mut().enumerate() {
            arg.visit_scatters(first + k * A::POINTERS.count(), visit);
        }
    }

    #[inline]
    fn survey<const D: usize>(&self, survey: &mut Survey<D>) {
        self.iter().for_each(|arg| arg.survey(survey));
    }

    #[inline(always)]
    unsafe fn begin<const D: usize>(&self, cursor: &mut Cursor<'_, D>) -> Self::State {
        // SAFETY: passed on from the caller.
        array_of(
            #[inline(always)]
            |k| unsafe { self[k].begin(cursor) },
        )
    }

    #[inline(always)]
    unsafe fn bind<'item, const D: usize>(
        &'item self,
        states: &'item mut Self::State,
        cursor: &mut Cursor<'_, D>,
    ) -> Self::Bound<'item> {
        let states = states.as_mut_ptr();
        // SAFETY: passed on from the caller. Each state is borrowed once, for as long as all are.
        array_of(
            #[inline(always)]
            |k| unsafe { self[k].bind(&mut *states.add(k), cursor) },
        )
    }

    #[inline(always)]
    unsafe fn end<const D: usize>(&self, states: &mut Self::State, cursor: &mut Cursor<'_, D>) {
        // SAFETY: passed on from the caller.
        array_of::<(), N, _>(
            #[inline(always)]
            |k| unsafe { self[k].end(&mut states[k], cursor) },
        );
    }

    #[inline(always)]
    unsafe fn resume<const D: usize>(&self, states: &mut Self::State, cursor: &mut Cursor<'_, D>) {
        // SAFETY: passed on from the caller.
        array_of::<(), N, _>(
            #[inline(always)]
            |k| unsafe { self[k].resume(&mut states[k], cursor) },
        );
    }

    #[inline(always)]
    unsafe fn reduce<const D: usize>(
        &self,
        states: &mut Self::State,
        cursor: &mut Cursor<'_, D>,
        phase: impl Phase,
    ) {
        for (arg, state) in self.iter().zip(states) {
            // SAFETY: passed on from the caller.
            unsafe { arg.reduce(state, cursor, phase) };
        }
    }
}
