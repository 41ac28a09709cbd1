//! Which stream a queue gives each command.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::{SmallVec, smallvec};

use super::recording::Recording;
use crate::schedule::{Point, Stream, StreamOptions, Submission};
use crate::{Device, Result};

/// CUDA has this many hardware queues by default, so more streams would wait on each other anyway.
const MOST_STREAMS: usize = 8;
/// More are added while host work holds up all of them, up to this many.
const MOST_BLOCKED_STREAMS: usize = 32;

pub(super) enum Streams {
    InOrder(Arc<Stream>),
    /// The least recently used comes first.
    OutOfOrder(Mutex<Vec<Arc<Stream>>>),
    Recording(Arc<Recording>),
}

impl Streams {
    pub(super) fn new(device: Device, is_out_of_order: bool, is_timed: bool) -> Result<Streams> {
        let options = StreamOptions { marks_each: is_out_of_order, is_timed, ..Default::default() };
        let first = Stream::new(device, options)?;
        Ok(match is_out_of_order {
            true => Streams::OutOfOrder(Mutex::new(vec![first])),
            false => Streams::InOrder(first),
        })
    }

    /// The stream that gets every command, if there is one.
    #[inline]
    pub(super) fn only(&self) -> Option<&Arc<Stream>> {
        match self {
            Streams::InOrder(stream) => Some(stream),
            _ => None,
        }
    }

    /// Every stream, oldest first.
    pub(super) fn all(&self) -> SmallVec<[Arc<Stream>; 1]> {
        let mut streams: SmallVec<_> = match self {
            Streams::InOrder(stream) => return smallvec![stream.clone()],
            Streams::Recording(_) => smallvec![],
            Streams::OutOfOrder(streams) => streams.lock().iter().cloned().collect(),
        };
        streams.sort_by_key(|stream: &Arc<Stream>| stream.id);
        streams
    }

    #[inline]
    pub(super) fn choose(
        &self,
        submission: &Submission<'_>,
        after: &[Point],
    ) -> Result<Cow<'_, Arc<Stream>>> {
        match self {
            Streams::Recording(_) => unreachable!("a recording queue runs nothing"),
            Streams::InOrder(stream) => Ok(Cow::Borrowed(stream)),
            Streams::OutOfOrder(streams) => {
                spread(&mut streams.lock(), submission, after).map(Cow::Owned)
            }
        }
    }
}

/// The stream on which the command waits least for work that it does not depend on.
fn spread(
    streams: &mut Vec<Arc<Stream>>,
    submission: &Submission<'_>,
    after: &[Point],
) -> Result<Arc<Stream>> {
    let progress: SmallVec<[_; MOST_STREAMS]> = streams.iter().map(|s| s.progress()).collect();
    // A command that follows the last one of a stream loses nothing there, and needs no event.
    let mut continued = None;
    let mut consider = |point: &Point| {
        let is_last =
            |&k: &usize| Arc::ptr_eq(&streams[k], &point.stream) && progress[k].1 == point.number;
        continued = continued.or((0..streams.len()).find(is_last));
    };
    submission.hazards(&mut consider);
    after.iter().for_each(consider);

    let idle = || (0..streams.len()).find(|&k| streams[k].retired() == progress[k].1);
    let unblocked = || progress.iter().position(|(issued, submitted)| issued == submitted);
    let shared = || match streams.len() {
        ..MOST_STREAMS => None,
        MOST_STREAMS..MOST_BLOCKED_STREAMS => unblocked(),
        _ => unblocked().or(Some(0)),
    };
    let stream = match continued.or_else(idle).or_else(shared) {
        Some(index) => streams.remove(index),
        None => Stream::new(streams[0].device, streams[0].options)?,
    };
    streams.push(stream.clone());
    Ok(stream)
}
