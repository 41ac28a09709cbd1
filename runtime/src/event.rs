use std::fmt;
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::Result;
use crate::error::error;
use crate::schedule::{Point, Submitted};

/// A command that has been submitted. Dropping it changes nothing: the command still runs.
///
/// An event is also a future, which any executor can run, with the output of [`Event::wait`].
#[derive(Clone)]
pub struct Event(Option<Submitted>);

impl Event {
    #[inline]
    pub(crate) fn new(submitted: Submitted) -> Event {
        Event(Some(submitted))
    }

    /// The event of a command that was only recorded.
    pub(crate) fn recorded() -> Event {
        Event(None)
    }

    /// Blocks until the command is over. It is an error if the command failed, or used the output
    /// of one that did.
    pub fn wait(&self) -> Result<()> {
        let point = &self.submitted()?.point;
        point.wait_until_retired()?;
        point.failure().map_or(Ok(()), |failure| Err(failure.report()))
    }

    /// Whether the command is over, so that [`Event::wait`] would return at once.
    pub fn is_complete(&self) -> bool {
        self.point().is_none_or(|point| {
            point.stream.poll(point.number);
            point.is_retired()
        })
    }

    /// Waits, and returns when the device began and ended the command, without the transfers that
    /// it needed. All devices count from the same moment, early in the process.
    ///
    /// The queue must have been built with [`profiling`](crate::QueueBuilder::profiling).
    pub fn timestamps(&self) -> Result<Range<Duration>> {
        self.wait()?;
        let times = self.submitted()?.timing.as_ref().and_then(|timing| timing.get());
        times.cloned().ok_or_else(|| {
            error!(InvalidInput, "the command has no times: use `Queue::builder().profiling()`")
        })
    }

    /// Waits, and returns the time between the command's [timestamps](Event::timestamps).
    pub fn duration(&self) -> Result<Duration> {
        self.timestamps().map(|times| times.end - times.start)
    }

    pub(crate) fn point(&self) -> Option<&Point> {
        self.0.as_ref().map(|submitted| &submitted.point)
    }

    pub(crate) fn into_point(self) -> Option<Point> {
        self.0.map(|submitted| submitted.point)
    }

    fn submitted(&self) -> Result<&Submitted> {
        self.0.as_ref().ok_or_else(|| {
            error!(InvalidInput, "a recorded command has not run: wait for the graph's replay")
        })
    }
}

impl Future for Event {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        match self.point().filter(|_| !self.is_complete()) {
            None => Poll::Ready(self.wait()),
            Some(point) => {
                point.stream.wake_after(point.number, context.waker());
                Poll::Pending
            }
        }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.point() {
            Some(Point { stream, number }) => write!(f, "Event({number} of stream {})", stream.id),
            None => f.write_str("Event(recorded)"),
        }
    }
}
