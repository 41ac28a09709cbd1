//! Puts a GPU's timestamps on the process's clock.

use std::ops::Range;
use std::time::Duration;

use parking_lot::Mutex;

use super::driver::call;
use super::{Gpu, Marker, Stream};
use crate::{Result, trace};

/// CUDA gives only `f32` differences between events, so the anchor moves up to keep them small.
const ANCHOR_LIFETIME_SECONDS: f64 = 1.0;

/// An event whose time on the process's clock is known.
#[derive(Default)]
pub(super) struct Clock(Mutex<Option<(Marker, f64)>>);

impl Clock {
    fn start(&self, gpu: &'static Gpu) -> Result<()> {
        let mut anchor = self.0.lock();
        if anchor.is_none() {
            let marker = Stream::new(gpu)?.record(true)?;
            marker.synchronize()?;
            *anchor = Some((marker, trace::now().as_secs_f64()));
        }
        Ok(())
    }

    fn read(&self, marker: Marker) -> Result<f64> {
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

/// The two events around one command.
pub(crate) struct Timer {
    start: Marker,
    end: Marker,
}

impl Timer {
    pub(crate) fn around(stream: &Stream, enqueue: impl FnOnce() -> Result<()>) -> Result<Timer> {
        stream.gpu.clock.start(stream.gpu)?;
        let start = stream.record(true)?;
        enqueue()?;
        Ok(Timer { start, end: stream.record(true)? })
    }

    /// When the command ran. It must be over.
    pub(crate) fn read(self) -> Result<Range<Duration>> {
        let length = seconds_between(&self.start, &self.end)?;
        let start = self.start.gpu.clock.read(self.start)?;
        let duration = |seconds: f64| Duration::from_secs_f64(seconds.max(0.0));
        Ok(duration(start)..duration(start) + duration(length))
    }
}
