//! Queues, through which every command is submitted.

mod adopted;
mod buffer_list;
mod builder;
#[cfg(feature = "python")]
mod captured;
mod graph;
mod groups;
mod host_task;
mod launch;
mod lists;
mod memory;
mod native;
mod packing;
mod recording;
mod streams;
mod temporaries;
mod tiles;

use std::fmt;
use std::sync::Arc;

pub use buffer_list::BufferList;
pub use builder::QueueBuilder;
pub use graph::Graph;
pub(crate) use launch::LaunchKind;
use streams::Streams;

use crate::cuda::Gpu;
use crate::error::require;
use crate::memory::Address;
use crate::schedule::{self, Point, Stream, Submission, Submitted, Use, Work};
use crate::{Device, Error, Event, Result};

/// Submits commands to one device.
///
/// A command runs after the earlier ones, of any queue and thread, that write what it uses or read
/// what it writes, and its data is moved to the device first. Submitting does not wait for it.
///
/// Clones share one queue. Dropping the last waits for its commands, and hands the errors that
/// nothing has reported to the queue's [handler](QueueBuilder::on_unreported_error).
#[derive(Clone)]
pub struct Queue {
    shared: Arc<Shared>,
    /// What every command submitted through this handle must follow.
    after: Vec<Point>,
}

type ErrorHandler = Arc<dyn Fn(Error) + Send + Sync>;

struct Shared {
    device: Device,
    gpu: Option<&'static Gpu>,
    streams: Streams,
    on_unreported_error: ErrorHandler,
}

impl Queue {
    /// An in-order queue on the [preferred](Device::preferred) device: the first GPU, or else the
    /// CPU, unless `SIKL_DEVICE` names one.
    pub fn new() -> Result<Queue> {
        Queue::builder().build()
    }

    /// An in-order queue on `device`.
    pub fn on(device: Device) -> Result<Queue> {
        Queue::builder().device(device).build()
    }

    /// Starts a queue with other settings.
    pub fn builder() -> QueueBuilder {
        QueueBuilder::default()
    }

    /// The device that runs this queue's commands.
    pub fn device(&self) -> Device {
        self.shared.device
    }

    /// A handle to this queue whose commands also wait for `events`, and fail if those did.
    ///
    /// Buffers order commands by themselves. This is for what they do not show.
    #[must_use = "only commands submitted through the result wait"]
    pub fn after<'event>(&self, events: impl IntoIterator<Item = &'event Event>) -> Queue {
        let mut queue = self.clone();
        queue.after.extend(events.into_iter().filter_map(Event::point).cloned());
        queue
    }

    /// Blocks until every command submitted so far is over.
    ///
    /// It returns the oldest error that no wait or read has reported. Each is returned once, so
    /// after several failures, further calls return the rest.
    pub fn wait(&self) -> Result<()> {
        self.check_not_recording("a wait")?;
        match &self.shared.streams {
            Streams::InOrder(stream) => wait_for_all(std::slice::from_ref(stream)),
            streams => wait_for_all(&streams.all()),
        }
    }

    /// Refuses a thread that could never see a new command of this queue end.
    fn check_can_wait(&self) -> Result<()> {
        self.shared.streams.all().iter().try_for_each(|stream| stream.check_wait(u64::MAX))
    }

    /// Submits the work that `prepare` makes, given the address of each use. There, its elements
    /// have no gaps, unless it is [`InPlace`](schedule::Placement::InPlace).
    ///
    /// # Safety
    /// The work keeps to its uses, as [`Submission::finish`] asks.
    pub(crate) unsafe fn submit(
        &self,
        uses: &[Use<'_>],
        prepare: &mut dyn FnMut(&[Address]) -> Result<Work>,
    ) -> Result<Event> {
        let stream = self.shared.streams.only().filter(|_| self.after.is_empty());
        // SAFETY: passed on from the caller.
        unsafe {
            match stream.and_then(|stream| stream.submit_repeat(uses, prepare)) {
                Some(point) => point.map(|point| Event::new(Submitted { point, timing: None })),
                None if uses.iter().any(packing::is_needed) => self.submit_packed(uses, prepare),
                None => self.submit_any(uses, prepare),
            }
        }
    }

    /// # Safety
    /// As for `submit`, but the work follows the strides of every use.
    #[inline(never)]
    unsafe fn submit_any(
        &self,
        uses: &[Use<'_>],
        prepare: &mut dyn FnMut(&[Address]) -> Result<Work>,
    ) -> Result<Event> {
        let Shared { device, gpu, streams, .. } = &*self.shared;
        Submission::check_aliasing(uses)?;
        let mut submission = Submission::new(uses);
        submission.begin(*device, *gpu, streams.only())?;
        let work = prepare(submission.addresses())?;
        if let Streams::Recording(recording) = streams {
            require!(self.after.is_empty(), "a wait for an event cannot be recorded in a graph");
            return recording.add(uses, work, gpu.is_some());
        }
        let stream = streams.choose(&submission, &self.after)?;
        // SAFETY: passed on from the caller.
        unsafe { submission.finish(&stream, &self.after, work) }.map(Event::new)
    }
}

fn wait_for_all(streams: &[Arc<Stream>]) -> Result<()> {
    streams.iter().try_for_each(|stream| stream.wait(stream.progress().1))?;
    streams.iter().find_map(|stream| stream.take_error()).map_or(Ok(()), Err)
}

impl Drop for Shared {
    fn drop(&mut self) {
        let (streams, handler) = (self.streams.all(), self.on_unreported_error.clone());
        let finish = move || streams.iter().for_each(|stream| finish(stream, &*handler));
        // A host task that held the last handle would wait for itself.
        if schedule::is_worker_thread() {
            // Without a thread, the errors are still reported at exit.
            let _ = std::thread::Builder::new().spawn(finish);
        } else {
            finish();
        }
    }
}

fn finish(stream: &Stream, handler: &dyn Fn(Error)) {
    let refusal = stream.wait(stream.progress().1).err();
    stream.close();
    refusal.into_iter().chain(std::iter::from_fn(|| stream.take_error())).for_each(handler);
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").field("device", &self.shared.device).finish_non_exhaustive()
    }
}
