//! The stacks on which work-items wait, which are kept from launch to launch.

use std::sync::atomic::{AtomicUsize, Ordering};

use corosensei::stack::{DefaultStack, StackPointer};
use parking_lot::Mutex;

use crate::Result;
use crate::error::error;

/// Only the pages that an item touches take memory. A GPU thread may have up to 512 KiB.
const STACK_BYTES: usize = 1 << 20;
/// Each stack takes two of the 65,530 mappings that Linux gives a process.
const MOST_STACKS: usize = 16_384;
const PAGE_BYTES: usize = 4096;
/// An odd number of cache lines, and about what a waiting item uses.
const STAGGER_BYTES: usize = 7 * 64;

static SPARE: Mutex<Vec<Stack>> = Mutex::new(Vec::new());

/// How many groups of `items` may be on stacks at once.
pub(super) fn most_groups(items: usize) -> usize {
    MOST_STACKS / items
}

/// Each starts at another place in its page. Otherwise all of a group's frames would compete for
/// the same few sets of each cache.
pub(super) struct Stack {
    memory: DefaultStack,
    base: StackPointer,
}

impl Stack {
    pub(super) fn new() -> Result<Stack> {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let memory = DefaultStack::new(STACK_BYTES).map_err(|cause| {
            error!(OutOfMemory, "cannot map a {STACK_BYTES}-byte stack for a work-item: {cause}")
        })?;
        let unused = MADE.fetch_add(STAGGER_BYTES, Ordering::Relaxed) % PAGE_BYTES;
        let top = corosensei::stack::Stack::base(&memory);
        Ok(Stack { memory, base: StackPointer::new(top.get() - unused).unwrap_or(top) })
    }
}

// SAFETY: it is the mapped stack with its guard page, less some whole cache lines at the top.
unsafe impl corosensei::stack::Stack for Stack {
    #[inline]
    fn base(&self) -> StackPointer {
        self.base
    }

    #[inline]
    fn limit(&self) -> StackPointer {
        self.memory.limit()
    }
}

/// The stacks that one thread has and does not use at the moment.
#[derive(Default)]
pub(super) struct Stacks(Vec<Stack>);

impl Stacks {
    /// One stack, of as many as `expected`. The rest are set aside, so the lock is seldom taken.
    pub(super) fn take(&mut self, expected: usize) -> Result<Stack> {
        if self.0.is_empty() {
            let mut spare = SPARE.lock();
            let kept = spare.len().saturating_sub(expected);
            self.0.extend(spare.drain(kept..));
        }
        self.0.pop().map_or_else(Stack::new, Ok)
    }

    pub(super) fn put_back(&mut self, stack: Stack) {
        self.0.push(stack);
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        let mut spare = SPARE.lock();
        spare.append(&mut self.0);
        spare.truncate(MOST_STACKS);
    }
}
