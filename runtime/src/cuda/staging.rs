//! Copies between ordinary host memory and a GPU.
//!
//! The driver stages such memory through pinned memory on one thread, at a fraction of the link's
//! speed. Large copies are staged here instead, on several, and small downloads need no wait of their own.

use std::alloc::Layout;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::{Allocation, AllocationKind, Gpu, Marker, Stream};
use crate::Result;
use crate::cpu::ThreadPool;

const CHUNK_BYTES: usize = 2 << 20;
const MOST_LANES: usize = 12;
/// Below this, waking threads costs more than it gains.
const LEAST_STAGED_BYTES: usize = 4 * CHUNK_BYTES;

static POOL: ThreadPool =
    ThreadPool::new("sikl-staging", || crate::cpu::thread_count().min(MOST_LANES));

/// One thread's share of a copy. The link moves one half while the thread works on the other.
pub(super) struct Lane {
    stream: Stream,
    halves: Allocation,
}

/// One piece of a copy.
#[derive(Clone, Copy)]
struct Chunk {
    from: u64,
    to: u64,
    bytes: usize,
}

impl Gpu {
    /// Copies from ordinary host memory, and waits.
    ///
    /// # Safety
    /// Both ranges are valid and free of conflicting use.
    pub(crate) unsafe fn upload(&'static self, from: u64, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.stage(Chunk { from, to, bytes }, Lane::upload) }
    }

    /// Copies to ordinary host memory, and waits.
    ///
    /// # Safety
    /// As for `upload`.
    pub(crate) unsafe fn download(&'static self, from: u64, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.stage(Chunk { from, to, bytes }, Lane::download) }
    }

    unsafe fn stage(
        &'static self,
        Chunk { from, to, bytes }: Chunk,
        run: unsafe fn(&Lane, &mut dyn Iterator<Item = Chunk>) -> Result<()>,
    ) -> Result<()> {
        if bytes < LEAST_STAGED_BYTES {
            // SAFETY: the caller vouches for the ranges, and the copy ends before this call does.
            return Stream::run_now(self, |stream| unsafe { stream.copy(from, to, bytes) });
        }
        let next = AtomicUsize::new(0);
        let claim = || {
            let offset = next.fetch_add(CHUNK_BYTES, Ordering::Relaxed);
            let bytes = bytes.saturating_sub(offset).min(CHUNK_BYTES);
            (bytes > 0).then(|| Chunk { from: from + offset as u64, to: to + offset as u64, bytes })
        };
        let pool = POOL.get()?;
        let lanes = pool.current_num_threads().min(bytes / (2 * CHUNK_BYTES));
        pool.install(|| {
            (0..lanes).into_par_iter().try_for_each(|_| {
                let spare = self.spare_lanes.lock().pop();
                let lane = spare.map_or_else(|| Lane::new(self), Ok)?;
                // SAFETY: each chunk goes to one lane, and the wait follows even after an error.
                let result = unsafe { run(&lane, &mut std::iter::from_fn(claim)) };
                let result = result.and(lane.stream.synchronize());
                self.spare_lanes.lock().push(lane);
                result
            })
        })
    }
}

/// Pinned memory that takes a small download in a stream's order.
pub(crate) struct Landing(Option<Allocation>);

impl Landing {
    pub(crate) const BYTES: usize = 64 << 10;
    /// For more than this, the driver's copy is quicker than a kernel's.
    const MOST_KERNEL_BYTES: usize = 16 << 10;

    pub(crate) fn new(gpu: &'static Gpu) -> Result<Landing> {
        let spare = gpu.spares.landings.lock().pop();
        let layout = Layout::new::<[u8; Landing::BYTES]>();
        let memory = spare.map_or_else(|| Allocation::new(gpu, AllocationKind::Pinned, layout), Ok);
        Ok(Landing(Some(memory?)))
    }

    pub(crate) fn address(&self) -> u64 {
        self.0.as_ref().map_or(0, Allocation::address)
    }

    /// Enqueues a download of at most [`Landing::BYTES`] from the memory of the stream's GPU.
    ///
    /// # Safety
    /// As for [`Stream::copy`].
    pub(crate) unsafe fn fetch(&self, stream: &Stream, from: u64, bytes: usize) -> Result<()> {
        let to = self.address();
        let copier =
            (bytes <= Landing::MOST_KERNEL_BYTES).then(|| stream.gpu.copier(from, to, bytes));
        // SAFETY: passed on from the caller, and every GPU reaches pinned memory.
        unsafe {
            match copier.flatten() {
                Some(copier) => copier.copy(stream, from, to, bytes),
                None => stream.copy(from, to, bytes),
            }
        }
    }
}

impl Drop for Landing {
    fn drop(&mut self) {
        if let Some(memory) = self.0.take() {
            memory.gpu.spares.landings.lock().push(memory);
        }
    }
}

impl Lane {
    fn new(gpu: &'static Gpu) -> Result<Lane> {
        let layout = Layout::new::<[[u8; CHUNK_BYTES]; 2]>();
        let halves = Allocation::new(gpu, AllocationKind::Pinned, layout)?;
        Ok(Lane { stream: Stream::new(gpu)?, halves })
    }

    fn half(&self, turn: usize) -> u64 {
        self.halves.address() + (turn % 2 * CHUNK_BYTES) as u64
    }

    unsafe fn upload(&self, chunks: &mut dyn Iterator<Item = Chunk>) -> Result<()> {
        let mut sent: [Option<Marker>; 2] = [None, None];
        for (turn, Chunk { from, to, bytes }) in chunks.enumerate() {
            sent[turn % 2].take().as_ref().map_or(Ok(()), Marker::synchronize)?;
            // SAFETY: the link has finished with this half, and the caller vouches for the rest.
            unsafe {
                crate::cpu::copy(from, self.half(turn), bytes);
                self.stream.copy(self.half(turn), to, bytes)?;
            }
            sent[turn % 2] = Some(self.stream.mark()?);
        }
        Ok(())
    }

    unsafe fn download(&self, chunks: &mut dyn Iterator<Item = Chunk>) -> Result<()> {
        let deliver = |(arrival, Chunk { from, to, bytes }): (Marker, Chunk)| {
            // SAFETY: the half has arrived, and is not asked for again until this returns.
            arrival.synchronize().map(|()| unsafe { crate::cpu::copy(from, to, bytes) })
        };
        let mut arriving = None;
        for (turn, chunk) in chunks.enumerate() {
            // SAFETY: this half was delivered a turn ago, and the caller vouches for the source.
            unsafe { self.stream.copy(chunk.from, self.half(turn), chunk.bytes) }?;
            let staged = (self.stream.mark()?, Chunk { from: self.half(turn), ..chunk });
            arriving.replace(staged).map_or(Ok(()), deliver)?;
        }
        arriving.map_or(Ok(()), deliver)
    }
}
