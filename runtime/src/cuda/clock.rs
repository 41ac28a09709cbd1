//! Puts a GPU's timestamps on the process's clock.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

use super::driver::call;
use super::{Gpu, Marker, Stream};
use crate::{Result, trace};

/// CUDA gives only `f32` differences between events, so the anchor moves up to keep them small.
const ANCHOR_LIFETIME_SECONDS: f64 = 1.0;

/// An event whose time on the process's clock is known.
#[derive(Default)]
pub(super) struct Clock(Mutex<Option<(Arc<Marker>, f64)>>);

impl Clock {
    fn start(&self, gpu: &'static Gpu) -> Result<()> {
        let mut anchor = self.0.lock();
        if anchor.is_none() {
            let marker = Stream::new(gpu)?.record(true)?;
            marker.synchronize()?;
            *anchor = Some((Arc::new(marker), trace::now().as_secs_f64()));
        }
        Ok(())
    }

    fn read(&self, marker: Arc<Marker>) -> Result<f64> {
        let mut anchor = self.0.lock();
        let Some((known, known_time)) = &*anchor else { return Ok(0.0) };
        let since = seconds_between(known, &marker)?;
        let time = known_time + since;
        if since > ANCHOR_LIFETIME_SECONDS {
            *anchor = Some((marker, time));
        }
        Ok(time)
    }
}

pub(super) fn seconds_between(first: &Marker, second: &Marker) -> Result<f64> {
    first.gpu.bind()?;
    let mut milliseconds = 0.0;
    // SAFETY: the pointer is to a live number, and both events are live.
    unsafe { call!(cuEventElapsedTime(&raw mut milliseconds, first.handle.0, second.handle.0)) }?;
    Ok(f64::from(milliseconds) / 1e3)
}

/// An event that may end one command and start the next. Both get the same time for it.
struct Stamp {
    marker: Arc<Marker>,
    seconds: OnceLock<f64>,
}

impl Stamp {
    fn on(stream: &Stream) -> Result<Arc<Stamp>> {
        Ok(Arc::new(Stamp { marker: Arc::new(stream.record(true)?), seconds: OnceLock::new() }))
    }
}

/// Times the commands of one stream. It keeps the number of the last, and the event that ends it.
#[derive(Default)]
pub(crate) struct Stopwatch(Mutex<Option<(u64, Arc<Stamp>)>>);

impl Stopwatch {
    /// Each event holds a GPU up for about as long as a small kernel runs. So a command that waits
    /// only for the one before it starts at that one's end, if that is still to come.
    pub(crate) fn time(
        &self,
        stream: &Stream,
        number: u64,
        waits_elsewhere: bool,
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<Timer> {
        stream.gpu.clock.start(stream.gpu)?;
        // Another library may put work of its own on a stream that it made.
        let is_next = |last: u64| last + 1 == number && !waits_elsewhere && stream.owner.is_none();
        let last = self.0.lock().take();
        let start = match last {
            Some((last, end)) if is_next(last) && !end.marker.is_reached()? => end,
            _ => Stamp::on(stream)?,
        };
        enqueue()?;
        let end = Stamp::on(stream)?;
        *self.0.lock() = Some((number, end.clone()));
        Ok(Timer { start, end })
    }
}

/// The two events around one command.
pub(crate) struct Timer {
    start: Arc<Stamp>,
    end: Arc<Stamp>,
}

impl Timer {
    /// When the command ran. It must be over.
    pub(crate) fn read(self) -> Result<Range<Duration>> {
        let Timer { start, end } = self;
        let length = seconds_between(&start.marker, &end.marker)?;
        let start = match start.seconds.get() {
            Some(&seconds) => seconds,
            None => start.marker.gpu.clock.read(start.marker.clone())?.max(0.0),
        };
        let end = *end.seconds.get_or_init(|| start + length.max(0.0));
        Ok(Duration::from_secs_f64(start)..Duration::from_secs_f64(end))
    }
}
