//! A device's memory that another library lends, in the order of a queue's stream.

use std::alloc::Layout;

use smallvec::SmallVec;

use super::loan::end_by_waiting;
use crate::cuda::AllocationKind;
use crate::memory::{Address, Region, Residence, Storage};
use crate::schedule::{Point, Visit, Work};
use crate::usm::{Kind, PointerInfo};
use crate::{Device, Event, Queue, Result};

/// Every use of its regions follows what the stream had when it began. Dropping it refuses any more,
/// and puts those that there were before the stream's next work. Safe code could leak it, so it must
/// never be handed to the program.
pub(crate) struct StreamLoan {
    device: Device,
    residence: Residence,
    /// The CPU and a recording have none.
    start: Option<Point>,
    /// Only an adopted stream has one. On any other, the end of the loan is a wait.
    visit: Option<Visit>,
    pub(crate) regions: SmallVec<[Region; 4]>,
}

impl StreamLoan {
    pub(crate) fn begin(queue: &Queue) -> Result<StreamLoan> {
        let (device, visit) = (queue.device(), queue.stream().and_then(|stream| stream.visit()));
        // SAFETY: the work reaches nothing.
        let mark = |_| unsafe { queue.submit(&[], &mut |_| Ok(Work::Nothing("loan"))) };
        let gpu = device.open()?;
        let residence =
            gpu.map_or(Residence::Pageable, |it| Residence::Cuda(it, AllocationKind::Device));
        let start = gpu.map(mark).transpose()?.and_then(Event::into_point);
        Ok(StreamLoan { device, residence, start, visit, regions: SmallVec::new() })
    }

    /// Only the queue's device can compute on the result, and the host cannot hold it, since an
    /// accessor could outlive the loan.
    ///
    /// # Safety
    /// The device's memory at `address` has that layout, and is lent until this is dropped.
    pub(crate) unsafe fn lend(&mut self, address: u64, layout: Layout) -> Region {
        let info = PointerInfo { kind: Kind::Device, device: self.device };
        let address = Address { value: address, residence: self.residence };
        let region = Storage::lent(layout, address, info, self.start.clone());
        self.regions.push(region.clone());
        region
    }

    /// Has the loan end by a wait, whatever its stream is.
    pub(crate) fn must_wait(&mut self) {
        self.visit = None;
    }

    /// Whether its end leaves commands running.
    pub(crate) fn hands_back(&self) -> bool {
        self.visit.is_some()
    }

    /// Ends it by a wait. It returns a failure that has reached its memory, unless that was reported.
    #[cfg(feature = "python")]
    pub(crate) fn wait(mut self) -> Result<()> {
        self.regions.iter().for_each(end_by_waiting);
        let failures =
            self.regions.drain(..).filter_map(|it| it.storage.damage.worst_in(&it.bytes));
        crate::Error::all(failures.filter_map(|failure| failure.report_once()))
    }

    /// Returns once the adopted stream has the commands on the regions, or waits for them.
    fn hand_back(&self, start: &Point) -> Result<()> {
        let (mut last, mut elsewhere) = (start.number, Vec::new());
        for region in &self.regions {
            let mut state = region.storage.state.lock();
            state.expire();
            region.visit_users(&state, |user| match user.shares_stream(start) {
                true => last = last.max(user.number),
                false => elsewhere.push(user.clone()),
            });
        }
        if !elsewhere.is_empty() {
            last = start.stream.follow(elsewhere)?;
        }
        start.stream.flush(last)
    }
}

impl Drop for StreamLoan {
    fn drop(&mut self) {
        let start = self.start.as_ref().filter(|_| self.hands_back());
        if start.is_none_or(|start| self.hand_back(start).is_err()) {
            self.regions.iter().for_each(end_by_waiting);
        }
    }
}
