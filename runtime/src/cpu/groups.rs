//! Runs one work-group on one thread.
//!
//! A fiber runs items one after another until one waits in a group call, and then a new fiber takes
//! the rest. So a kernel without such calls needs a single fiber. The waiting items go on once every
//! other item waits too or has returned, in whichever call, so no misuse can hang the group.

use std::cell::Cell;
use std::ops::Range;
use std::panic::Location;
use std::ptr::NonNull;
use std::sync::OnceLock;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use parking_lot::Mutex;
use sikl_device::__private::{GroupCall, GroupScheduler, LOCAL_ALIGN, Parcel};

use super::check;
use super::panics::{self, Caught};
use super::wait::Wait;
use crate::error::error;
use crate::{Error, Result, SubGroup};

/// Only the pages that an item touches take memory. A GPU thread may have up to 512 KiB.
const STACK_BYTES: usize = 1 << 20;
/// Each stack takes two of the 65,530 mappings that Linux gives a process.
const MOST_STACKS: usize = 12_288;
const LANES: usize = SubGroup::MAX_SIZE;

static SPARE_STACKS: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());

/// How many groups of `items` may run at once.
pub(super) fn most_runners(items: usize) -> usize {
    MOST_STACKS / items
}

/// What a group needs to know of its launch.
#[derive(Clone, Copy)]
pub(super) struct Oversight<'launch> {
    /// Set once the launch has failed on some thread.
    pub(super) failure: &'launch OnceLock<Error>,
    pub(super) is_checked: bool,
    /// Lets the other groups run, in a launch whose groups all run at once.
    pub(super) grid: Option<&'launch dyn Fn(Turn)>,
}

/// Why a group lets the others run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    /// An item may be waiting for one of theirs.
    Pause,
    /// It goes on once all of them are at the grid's barrier or over.
    Barrier,
}

pub(super) fn new_stack() -> Result<DefaultStack> {
    DefaultStack::new(STACK_BYTES).map_err(|cause| {
        error!(OutOfMemory, "cannot map a {STACK_BYTES}-byte stack for a work-item: {cause}")
    })
}

impl Oversight<'_> {
    /// Whether an item that waits for another may be waiting in vain.
    pub(super) fn has_failed(self) -> bool {
        self.failure.get().is_some() || (self.is_checked && check::has_found())
    }

    #[inline(always)]
    fn switch_to(self, rank: usize) {
        if self.is_checked {
            check::switch_to(rank);
        }
    }
}

type Fiber = Coroutine<u32, Wait, (), DefaultStack>;

/// Runs one item, given its position in the group and the group's local memory.
type RunItem<'launch> = &'launch dyn Fn(usize, *mut u8, &dyn GroupScheduler);

#[derive(Clone, Copy)]
#[repr(C, align(256))]
struct LocalBlock([u8; LOCAL_ALIGN]);

const _: () = assert!(align_of::<LocalBlock>() == LOCAL_ALIGN);

/// What a thread keeps from one group to the next.
pub(super) struct GroupRunner {
    local: Vec<LocalBlock>,
    stacks: Vec<DefaultStack>,
}

struct ItemOnFiber<'fiber>(&'fiber Yielder<u32, Wait>);

impl GroupScheduler for ItemOnFiber<'_> {
    fn meet(
        &self,
        call: GroupCall,
        vote: bool,
        parcel: Option<&Parcel>,
        at: &'static Location<'static>,
    ) -> u32 {
        self.0.suspend(Wait { call, at, vote, parcel: parcel.map(NonNull::from) })
    }
}

impl GroupRunner {
    pub(super) fn new(local_bytes: usize) -> Self {
        let blocks = local_bytes.div_ceil(LOCAL_ALIGN);
        GroupRunner { local: vec![LocalBlock([0; LOCAL_ALIGN]); blocks], stacks: Vec::new() }
    }

    /// The addresses of the local memory.
    pub(super) fn local_addresses(&self) -> Range<usize> {
        let Range { start, end } = self.local.as_ptr_range();
        start.addr()..end.addr()
    }

    /// Runs a group of `items`, and returns the one that panicked, if any did.
    pub(super) fn run(
        &mut self,
        items: usize,
        run_item: RunItem<'_>,
        oversight: Oversight<'_>,
    ) -> Result<Option<(usize, Caught)>> {
        let (running, mut result) = (&Cell::new(0), Ok(()));
        let caught = panics::catch(|| {
            let (local, started) = (self.local.as_mut_ptr().cast::<u8>(), &Cell::new(0));
            let run_unstarted = move |yielder: &Yielder<u32, Wait>, _| {
                while started.get() < items {
                    let item = started.replace(started.get() + 1);
                    running.set(item);
                    oversight.switch_to(item);
                    run_item(item, local, &ItemOnFiber(yielder));
                }
            };
            let (waits, fibers, stacks) = (Vec::new(), Vec::new(), &mut self.stacks);
            // Dropping a fiber unwinds it, which is how a panic releases the items that wait.
            let mut group = Group { items, waits, fibers, stacks, running, oversight };
            result = (|| {
                while started.get() < items {
                    let stack = group.stack()?;
                    // SAFETY: every fiber ends or is dropped before the values that it borrows.
                    group.start(unsafe { Fiber::with_stack_unchecked(stack, run_unstarted) });
                }
                group.finish();
                Ok(())
            })();
        });
        result.map(|()| caught.err().map(|caught| (running.get(), caught)))
    }
}

/// A group that is running. The vectors are empty until an item waits, and then go by rank.
struct Group<'run> {
    items: usize,
    waits: Vec<Option<Wait>>,
    fibers: Vec<Option<Fiber>>,
    stacks: &'run mut Vec<DefaultStack>,
    running: &'run Cell<usize>,
    oversight: Oversight<'run>,
}

impl Group<'_> {
    fn stack(&mut self) -> Result<DefaultStack> {
        let spare = self.stacks.pop().or_else(|| SPARE_STACKS.lock().pop());
        spare.map_or_else(new_stack, Ok)
    }

    fn start(&mut self, mut fiber: Fiber) {
        match fiber.resume(0) {
            CoroutineResult::Yield(wait) => {
                self.waits.resize(self.items, None);
                self.fibers.resize_with(self.items, || None);
                let rank = self.running.get();
                (self.waits[rank], self.fibers[rank]) = (Some(wait), Some(fiber));
            }
            CoroutineResult::Return(()) => self.stacks.push(fiber.into_stack()),
        }
    }

    #[inline]
    fn resume(&mut self, rank: usize, answer: u32) {
        let Some(fiber) = &mut self.fibers[rank] else { return };
        self.running.set(rank);
        self.oversight.switch_to(rank);
        self.waits[rank] = fiber.resume(answer).as_yield();
        if self.waits[rank].is_none() {
            self.stacks.extend(self.fibers[rank].take().map(Fiber::into_stack));
        }
    }

    /// Runs the items that wait until all have returned.
    fn finish(&mut self) {
        let len = self.waits.len();
        loop {
            let mut group_waits_for = Awaited::Nothing;
            for first in (0..len).step_by(LANES) {
                let lanes = first..len.min(first + LANES);
                let mut awaited = self.awaited(lanes.clone());
                while awaited == Awaited::SubGroup {
                    self.release(lanes.clone(), awaited);
                    awaited = self.awaited(lanes.clone());
                }
                group_waits_for = group_waits_for.max(awaited);
            }
            match group_waits_for {
                Awaited::Nothing => return,
                Awaited::Turn if self.oversight.has_failed() => return,
                Awaited::Turn => match self.oversight.grid {
                    Some(give_way) => give_way(Turn::Pause),
                    None => std::thread::yield_now(),
                },
                Awaited::WorkGroup
                    if let Some(give_way) = self.oversight.grid
                        && self
                            .waits
                            .iter()
                            .flatten()
                            .any(|it| it.call == GroupCall::GridBarrier) =>
                {
                    give_way(Turn::Barrier);
                    if self.oversight.has_failed() {
                        return;
                    }
                }
                Awaited::WorkGroup | Awaited::SubGroup => {}
            }
            self.release(0..len, group_waits_for);
        }
    }

    /// What must be served first among these items.
    #[inline]
    fn awaited(&self, ranks: Range<usize>) -> Awaited {
        let mut first = Awaited::Nothing;
        for wait in &self.waits[ranks] {
            let awaited = Awaited::by(wait);
            if awaited as u8 > first as u8 {
                first = awaited;
            }
        }
        first
    }

    /// Answers and resumes those of `ranks` that wait for `awaited`.
    fn release(&mut self, ranks: Range<usize>, awaited: Awaited) {
        let waits = &self.waits[ranks.clone()];
        if self.oversight.is_checked && awaited != Awaited::Turn {
            check::meet(ranks.start, waits);
        }
        let (mut count, mut ballot) = (0, 0);
        for (offset, wait) in waits.iter().enumerate() {
            let Some(Wait { call, vote, parcel, .. }) = *wait else { continue };
            count += u32::from(vote);
            ballot |= u32::from(vote) << (offset % LANES);
            if let GroupCall::Relay(from) | GroupCall::Shuffle(from) = call
                && Awaited::by(wait) == awaited
                && let Some(parcel) = parcel
                && let Some(Wait { parcel: Some(source), .. }) = waits[from]
            {
                // SAFETY: no item has been resumed yet.
                unsafe { parcel.as_ref().receive(source.as_ref()) };
            }
        }
        for rank in ranks {
            let wait = &self.waits[rank];
            let answer = match wait {
                _ if Awaited::by(wait) as u8 != awaited as u8 => continue,
                Some(Wait { call: GroupCall::Count, .. }) => count,
                Some(Wait { call: GroupCall::Ballot, .. }) => ballot,
                _ => 0,
            };
            self.resume(rank, answer);
        }
    }
}

/// What an item waits for. Among the items of a group, the greatest is served first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Awaited {
    Nothing,
    WorkGroup,
    SubGroup,
    Turn,
}

impl Awaited {
    #[inline(always)]
    fn by(wait: &Option<Wait>) -> Awaited {
        let Some(wait) = wait else { return Awaited::Nothing };
        match wait.call {
            GroupCall::Barrier
            | GroupCall::GridBarrier
            | GroupCall::Count
            | GroupCall::Relay(_) => Awaited::WorkGroup,
            GroupCall::SubBarrier | GroupCall::Ballot | GroupCall::Shuffle(_) => Awaited::SubGroup,
            GroupCall::Pause => Awaited::Turn,
        }
    }
}

impl Drop for GroupRunner {
    fn drop(&mut self) {
        let mut spares = SPARE_STACKS.lock();
        spares.append(&mut self.stacks);
        spares.truncate(MOST_STACKS);
    }
}
