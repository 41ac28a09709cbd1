//! Reuses and bounds the memory of buffers that the program has dropped and only commands still keep.
//!
//! Without this, a loop that makes a buffer, launches on it and drops it would run ahead of the
//! device until memory was full.

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Point, Stream, all_streams, is_worker_thread};
use crate::cuda::Allocation;
use crate::memory::{Location, Storage};
use crate::{Device, ErrorKind, Result};

/// Orphans are weighed each time this much new memory has come into use.
const COUNT_INTERVAL_BYTES: usize = 64 << 20;
/// They may keep this fraction of the host's memory or the device's, whichever is smaller.
const ORPHAN_SHARE: usize = 16;

static UNCOUNTED_BYTES: AtomicUsize = AtomicUsize::new(0);
static ORPHANED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Counts some bytes as orphaned for as long as it lives.
pub(crate) struct Orphaned(usize);

impl Orphaned {
    fn new(bytes: usize) -> Orphaned {
        ORPHANED_BYTES.fetch_add(bytes, Ordering::Relaxed);
        Orphaned(bytes)
    }
}

impl Drop for Orphaned {
    fn drop(&mut self) {
        ORPHANED_BYTES.fetch_sub(self.0, Ordering::Relaxed);
    }
}

/// An orphan's device memory, which only one stream still uses. Later commands there can have it.
pub(super) struct Spare {
    pub(super) last_user: u64,
    allocation: Allocation,
    _orphaned: Orphaned,
}

/// Notes that the last handle to `storage` has gone.
pub(crate) fn note_orphan(storage: &Storage) {
    let mut state = storage.state.lock();
    if let Some(Point { stream, number }) = state.segments.last_user_if_on_one_stream()
        && let Some(gpu) = &stream.gpu
        && let Some(allocation) = state.take_allocation(Location::Gpu(gpu.stream.gpu))
    {
        let spare =
            Spare { last_user: number, allocation, _orphaned: Orphaned::new(storage.bytes) };
        let mut stream_state = stream.state.lock();
        if stream.retired() < number {
            stream_state.spares.push(spare);
        }
    }
    if state.locations().next().is_some() {
        state.orphaned = Some(Orphaned::new(storage.bytes));
    }
}

impl Stream {
    /// Spare memory for `layout`, and the issued command that any use of it must follow.
    pub(super) fn take_spare(&self, layout: Layout) -> Option<(Allocation, u64)> {
        let state = &mut *self.state.lock();
        let serves =
            |spare: &Spare| spare.last_user <= state.issued && spare.allocation.suits(layout);
        let index = state.spares.iter().rposition(serves)?;
        let Spare { allocation, last_user, .. } = state.spares.remove(index);
        Some((allocation, last_user))
    }
}

/// Notes that a command is about to be the first to use `bytes`, and waits if orphans hold too much.
/// No lock may be held, since it waits for any kind of work.
#[cold]
pub(super) fn note_first_use(bytes: usize, device: Device) {
    let uncounted = UNCOUNTED_BYTES.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes);
    if uncounted >= COUNT_INTERVAL_BYTES {
        UNCOUNTED_BYTES.store(0, Ordering::Relaxed);
        wait_until_at_most(device.memory_bytes().min(Device::cpu().memory_bytes()) / ORPHAN_SHARE);
    }
}

/// Runs `allocate`, and once more if it found no room and orphans could be freed. No lock may be held.
#[inline]
pub(crate) fn with_reclaiming<T>(mut allocate: impl FnMut() -> Result<T>) -> Result<T> {
    match allocate() {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => {
            wait_until_at_most(0);
            allocate()
        }
        result => result,
    }
}

fn wait_until_at_most(most_bytes: usize) {
    let is_too_much = || ORPHANED_BYTES.load(Ordering::Relaxed) > most_bytes;
    // A host task might wait for itself.
    if !is_too_much() || is_worker_thread() {
        return;
    }
    let mut keepers = BTreeMap::<u64, Vec<Point>>::new();
    for stream in all_streams() {
        stream.visit_kept(|number, storage| {
            if storage.is_orphan() {
                let keeper = Point { stream: Arc::clone(&stream), number };
                keepers.entry(storage.id).or_default().push(keeper);
            }
        });
    }
    for keeper in keepers.values().take_while(|_| is_too_much()).flatten() {
        // Only a worker can be refused a wait.
        let _ = keeper.wait_until_retired();
    }
}
