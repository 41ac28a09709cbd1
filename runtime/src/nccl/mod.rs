//! NCCL's messages and collectives, on a queue's stream. It needs the feature `nccl`.
//!
//! `libnccl.so.2` is loaded when it is first needed, so building needs nothing.

mod collectives;
mod exchange;
mod library;
#[cfg(feature = "mpi")]
mod over_mpi;

use std::fmt;
use std::ptr::null_mut;

pub use exchange::Exchange;
use library::{Code, Nccl, Pointer};

use crate::collective::{ForEachGpu, Library, Turn, checked_rank};
use crate::cuda::Gpu;
use crate::error::error;
use crate::memory::{Address, Region};
use crate::schedule::{Access, Placement, Use};
use crate::trace::Category;
use crate::{Buffer, Event, Queue, Result, cuda};

/// Tells the ranks of a new [`Communicator`] where to meet. One makes it, and the others get its
/// bytes by any means.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct UniqueId([u8; 128]);

impl UniqueId {
    /// An id for one communicator. This process must live until the ranks have met.
    pub fn new() -> Result<UniqueId> {
        let (nccl, mut id) = (Nccl::get()?, UniqueId([0; _]));
        // SAFETY: the pointer is to a live id.
        nccl.check(unsafe { (nccl.unique_id)(&raw mut id) }).map(|()| id)
    }

    /// The id as it travels.
    pub fn to_bytes(self) -> [u8; 128] {
        self.0
    }

    /// The id that gave these bytes.
    pub fn from_bytes(bytes: [u8; 128]) -> UniqueId {
        UniqueId(bytes)
    }
}

/// Some GPUs, in one process or many, that exchange messages and run collectives together.
///
/// Each is a command of the queue, and is ordered by its borrows as a kernel is. Every rank must
/// submit the same collectives in the same order, with the same sizes. The commands of all
/// communicators on one GPU run in the order of their submission, and dropping one waits for them.
pub struct Communicator {
    queue: Queue,
    nccl: &'static Nccl,
    /// The `ncclComm_t`.
    handle: Address,
    gpu: &'static Gpu,
    /// Every command on the GPU overwrites this, so that all queues together make one call at a
    /// time, in order. NCCL allows no more, even with different communicators.
    baton: &'static Buffer<u8>,
    rank: usize,
    size: usize,
}

impl Communicator {
    /// Joins as `rank` of `size`, with the queue's GPU, which no other rank may have.
    ///
    /// It blocks until all have joined, so the ranks of one process need a thread each for this.
    pub fn new(queue: &Queue, id: UniqueId, rank: usize, size: usize) -> Result<Communicator> {
        static BATONS: ForEachGpu<Buffer<u8>> = ForEachGpu::new();
        let own = checked_rank(rank, size)?;
        let (gpu, nccl) = prepare(queue)?;
        let (baton, mut handle) = (BATONS.get(gpu, Buffer::filled(1, 0)?), null_mut());
        // Joining is a call too.
        baton.region.settle()?;
        gpu.bind()?;
        // SAFETY: the pointer is to a live handle. NCCL takes the GPU from the current context.
        nccl.check(unsafe { (nccl.join)(&raw mut handle, size as _, id, own) })?;
        let (queue, handle) = (queue.clone(), Address::of(handle));
        Ok(Communicator { queue, nccl, handle, gpu, baton, rank, size })
    }

    /// This GPU's number among the ranks.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Submits `call`, which gets a pointer for each of `parts`, the communicator and the stream.
    ///
    /// # Safety
    /// `call` puts work on the stream that keeps to each part's bytes and access. Any bytes are
    /// values of the parts that it writes.
    #[track_caller]
    unsafe fn submit(
        &self,
        name: &'static str,
        parts: &[(&Region, Access)],
        call: impl FnOnce(&Nccl, &[Pointer], Pointer, Pointer) -> Code + Send + 'static,
    ) -> Result<Event> {
        let parts = parts.iter().copied().chain([(&self.baton.region, Access::Overwrite)]);
        let placement = Placement::Device;
        let uses: Vec<_> =
            parts.map(|(region, access)| Use { region, access, placement }).collect();
        let (nccl, handle) = (self.nccl, self.handle);
        let turn = Turn::take(self.gpu, Library::Nccl);
        let (gpu, rivals) = (self.gpu, turn.rivals());
        let enqueue = move |addresses: &[Address], stream: Option<&cuda::Stream>| {
            rivals.wait()?;
            // Waiting may have made another GPU current.
            gpu.bind()?;
            let pointers: Vec<_> = addresses.iter().map(|address| address.as_ptr()).collect();
            let stream = stream.expect("the queue is a GPU's").as_raw();
            nccl.check(call(nccl, &pointers, handle.as_ptr(), stream))
        };
        // SAFETY: passed on from the caller. Nothing reads the baton, and the handle is destroyed
        // only after the baton's commands.
        let event = unsafe { self.queue.submit_foreign(name, Category::Kernel, &uses, enqueue) }?;
        turn.end(&event);
        Ok(event)
    }
}

/// All that one rank can check before it waits for the others.
fn prepare(queue: &Queue) -> Result<(&'static Gpu, &'static Nccl)> {
    queue.check_not_recording("a communicator")?;
    let device = queue.device();
    let gpu = device.open()?;
    Ok((gpu.ok_or_else(|| error!(InvalidInput, "NCCL needs a GPU, not {device:?}"))?, Nccl::get()?))
}

impl Drop for Communicator {
    fn drop(&mut self) {
        // A host task cannot wait for the commands behind it, and then the handle is leaked.
        if self.baton.region.settle().is_ok() {
            // SAFETY: the handle is live, and its commands are over. A failure only leaks it.
            unsafe { (self.nccl.destroy)(self.handle.as_ptr()) };
        }
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NCCL rank {} of {} on {:?}", self.rank, self.size, self.queue.device())
    }
}
