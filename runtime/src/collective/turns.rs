//! Keeps NCCL and GPU-aware MPI from being in flight on one GPU together.
//!
//! Each can hold the GPU up while it waits for another rank, where the other library may have gone
//! first. So a command of one waits for the earlier commands of the other. A shared buffer would
//! order them too, but would also hand on their failures.

use parking_lot::{Mutex, MutexGuard};

use crate::cuda::Gpu;
use crate::schedule::Point;
use crate::{Event, Result};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Library {
    #[cfg(feature = "mpi")]
    Mpi,
    #[cfg(feature = "nccl")]
    Nccl,
}

/// Each library's last command on each stream.
type Latest = Vec<(Library, Point)>;

/// The right to submit a GPU's next command of either library.
pub(crate) struct Turn {
    library: Library,
    latest: MutexGuard<'static, Latest>,
}

/// The other library's commands that may not be over.
pub(crate) struct Rivals(Vec<Point>);

impl Turn {
    pub(crate) fn take(gpu: &'static Gpu, library: Library) -> Turn {
        static GPUS: super::ForEachGpu<Mutex<Latest>> = super::ForEachGpu::new();
        let mut latest = GPUS.get(gpu, Mutex::default()).lock();
        latest.retain(|(_, point)| !point.is_retired());
        Turn { library, latest }
    }

    pub(crate) fn rivals(&self) -> Rivals {
        let others = self.latest.iter().filter(|(library, _)| *library != self.library);
        Rivals(others.map(|(_, point)| point.clone()).collect())
    }

    pub(crate) fn end(mut self, submitted: &Event) {
        let (own, Some(point)) = (self.library, submitted.point()) else { return };
        self.latest.retain(|(library, earlier)| *library != own || !earlier.shares_stream(point));
        self.latest.push((own, point.clone()));
    }
}

impl Rivals {
    pub(crate) fn wait(&self) -> Result<()> {
        self.0.iter().try_for_each(Point::wait_until_retired)
    }
}
