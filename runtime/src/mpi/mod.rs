//! Buffers through MPI, in order with kernels. It needs the feature `mpi`.
//!
//! The program starts MPI with the [`mpi`] crate, and may go on using that beside this.
//!
//! ```no_run
//! use sikl::{Buffer, Device, Queue};
//!
//! let q = Queue::on(Device::for_local_rank()?)?;
//! let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Multiple).unwrap();
//! let ranks = sikl::mpi::Communicator::new(&q, &universe.world())?;
//! let (mine, mut sum) = (Buffer::from(vec![1.0]), Buffer::filled(1, 0.0)?);
//! ranks.all_reduce(&mine, &mut sum, sikl::op::Sum)?;
//! assert_eq!(sum.to_vec()?, [ranks.size() as f64]);
//! # Ok::<(), sikl::Error>(())
//! ```

mod amounts;
mod awareness;
mod collectives;
mod exchange;
mod library;
mod link;
mod session;
mod staging;
mod threads;

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use amounts::Piece;
pub use exchange::Exchange;
use link::Link;
use mpi::ffi::MPI_Comm;
use parking_lot::Mutex;
use session::Permit;
use threads::Level;

use crate::buffer::Kind;
use crate::collective::{Library, Turn, bytes_of};
use crate::error::require;
use crate::memory::Region;
use crate::schedule::{Access, Placement, Use};
use crate::trace::Category;
use crate::{Buffer, Element, Event, Queue, Result};

/// Some MPI ranks, whose messages and collectives are commands on buffers.
///
/// Each call returns at once, and its command is ordered with kernels by the buffers that it
/// borrows. The commands of one communicator run one after another on a thread of their own, as a
/// program of blocking MPI calls would, while the queue goes on with what does not depend on them.
/// That needs [`mpi::Threading::Multiple`]. At any lower level, each call runs its command on the
/// calling thread before it returns.
///
/// Dropping the communicator waits for its commands, and so does finalising MPI.
pub struct Communicator {
    /// Places data for the program's queue, but runs its commands on the host.
    lane: Queue,
    link: Arc<Link>,
    /// The number of commands that the lane has taken.
    submitted: Mutex<u64>,
    piece: Piece,
    rank: usize,
    size: usize,
}

/// A buffer as a command uses it.
#[derive(Clone)]
struct Part {
    region: Region,
    bytes: usize,
    access: Access,
}

impl Part {
    fn of<T: Element, const D: usize>(buffer: &Buffer<T, D, impl Kind>, access: Access) -> Part {
        Part { region: buffer.region.clone(), bytes: bytes_of(buffer), access }
    }
}

impl Communicator {
    /// A copy of `ranks` that receives into the memory of `queue`'s device. Every one of the ranks
    /// must call this. Its messages never match the program's own.
    pub fn new(queue: &Queue, ranks: &impl mpi::traits::Communicator) -> Result<Communicator> {
        let permit = Permit::first()?;
        let (level, piece) = (Level::query(&permit), Piece::from_environment()?);
        let (lane, gpu) = (queue.host_lane(level.is_blocking())?, queue.device().open()?);
        let alone = level.exclude_others();
        require!(!ranks.test_inter(), "an inter-communicator cannot be used: merge it first");
        let direct = if awareness::detect()? { gpu } else { None };
        let (rank, size) = (ranks.rank() as usize, ranks.size() as usize);
        drop(alone);
        let link = Arc::new(Link::duplicate(&permit, level, ranks.as_raw(), direct)?);
        Ok(Communicator { lane, link, submitted: Mutex::new(0), piece, rank, size })
    }

    /// This process's number among the ranks.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether MPI is given pointers to the GPU's memory. If not, that is staged through pinned
    /// memory. `SIKL_MPI_GPU_AWARE`, as `0` or `1`, overrides what the library says of itself.
    pub fn is_gpu_aware(&self) -> bool {
        self.link.direct.is_some()
    }

    /// Whether each call runs its command before it returns, because MPI was started with less
    /// than [`mpi::Threading::Multiple`].
    pub fn is_blocking(&self) -> bool {
        self.link.level.is_blocking()
    }

    /// As [`Queue::wait`], for this communicator's commands. The queue's wait covers only those
    /// that its own commands depend on.
    pub fn wait(&self) -> Result<()> {
        self.lane.wait()
    }

    /// Submits `call`, which gets a pointer that MPI can use for each of `parts`.
    ///
    /// # Safety
    /// `call` keeps to each part's bytes and access, and MPI is done with them when it returns.
    /// Any bytes are values of the parts that it writes.
    #[track_caller]
    unsafe fn submit(
        &self,
        name: &'static str,
        parts: &[Part],
        call: impl FnOnce(MPI_Comm, &[*mut c_void]) -> Result<()> + Send + 'static,
    ) -> Result<Event> {
        let to_use = |&Part { ref region, access, .. }| {
            let placement = if access.writes() { Placement::Target } else { Placement::Source };
            Use { region, access, placement }
        };
        let uses: Vec<_> = parts.iter().map(to_use).collect();
        let extents: Vec<_> = parts.iter().map(|part| (part.bytes, part.access)).collect();
        let (link, permit) = (self.link.clone(), Permit::new()?);
        link.level.check_thread(&permit)?;
        let mut submitted = self.submitted.lock();
        let (number, turn) = (*submitted, link.direct.map(|gpu| Turn::take(gpu, Library::Mpi)));
        let rivals = turn.as_ref().map(Turn::rivals);
        // SAFETY: the addresses are those of the extents, and the caller vouches for the call. A
        // blocking lane runs it below, on the thread that was checked.
        let event = unsafe {
            self.lane.submit_foreign(name, Category::HostTask, &uses, move |addresses, _| {
                rivals.map_or(Ok(()), |rivals| rivals.wait())?;
                link.take_turn(&permit, number, addresses, &extents, call)
            })
        };
        if let (Some(turn), Ok(event)) = (turn, &event) {
            turn.end(event);
        }
        *submitted += u64::from(event.is_ok());
        // Even a command that was refused may have left transfers there.
        self.lane.run_blocking_lane();
        event
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MPI rank {} of {} on {:?}", self.rank, self.size, self.lane.device())
    }
}
