//! Recording commands once, to submit them many times as one.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Shared;
use super::recording::{Recorded, Recording};
use super::streams::Streams;
use crate::error::require;
use crate::memory::Region;
use crate::schedule::{Access, Placement, Sequence, Submission, Use, Work};
use crate::{Device, Event, Queue, Result};

/// Commands that were [recorded](Queue::record), and can be [replayed](Queue::replay). On a GPU it
/// is a CUDA graph, which costs about as much to submit as one launch.
///
/// It keeps its buffers' memory alive, and the values that its kernels captured, until it is
/// [updated](Queue::update).
#[derive(Clone)]
pub struct Graph {
    device: Device,
    uses: Arc<[(Region, Access)]>,
    sequence: Arc<Sequence>,
}

/// A recording, and the queue that adds to it.
pub(crate) struct Recorder {
    pub(crate) queue: Queue,
    pub(super) recording: Arc<Recording>,
}

impl Queue {
    /// Records the launches, fills and copies that `commands` submits to the queue that it is
    /// given, without running them.
    ///
    /// A buffer that `commands` both makes and drops starts each replay with its first contents.
    /// Host tasks, native commands, copies of slices and waits cannot be recorded.
    pub fn record<R>(&self, commands: impl FnOnce(&Queue) -> Result<R>) -> Result<Graph> {
        self.record_after(None, commands)
    }

    /// Records `commands` in place of those of `graph`, usually to give its kernels new values.
    ///
    /// If they are of the same kinds in the same order, a GPU updates its CUDA graph, which is cheaper
    /// than building one. Otherwise, or if `graph` has clones, this is a new [recording](Self::record).
    /// Earlier replays and clones keep the old commands, and so does `graph` after an error.
    pub fn update<R>(
        &self,
        graph: &mut Graph,
        commands: impl FnOnce(&Queue) -> Result<R>,
    ) -> Result<()> {
        let device = self.device();
        require!(
            graph.device == device,
            "a graph of {:?} cannot be updated on {device:?}",
            graph.device
        );
        // Replays of a clone would have to change the values back each time.
        let has_clones = Arc::strong_count(&graph.uses) > 1;
        *graph = self.record_after((!has_clones).then_some(&graph.sequence), commands)?;
        Ok(())
    }

    fn record_after<R>(
        &self,
        earlier: Option<&Sequence>,
        commands: impl FnOnce(&Queue) -> Result<R>,
    ) -> Result<Graph> {
        let Shared { device, gpu, .. } = *self.shared;
        let Recorded { steps, uses, .. } = self.restoring_temporaries(self.collect(commands)?)?;
        let sequence = Arc::new(Sequence::new(gpu, steps, earlier)?);
        Ok(Graph { device, uses: uses.into_values().collect(), sequence })
    }

    pub(super) fn collect<R>(
        &self,
        commands: impl FnOnce(&Queue) -> Result<R>,
    ) -> Result<Recorded> {
        let Recorder { queue, recording } = self.recorder();
        let result = commands(&queue);
        let recorded = recording.end();
        result.map(|_| recorded)
    }

    pub(crate) fn recorder(&self) -> Recorder {
        let Shared { device, gpu, ref on_unreported_error, .. } = *self.shared;
        let recording = Arc::new(Recording::new());
        let shared = Shared {
            device,
            gpu,
            streams: Streams::Recording(recording.clone()),
            on_unreported_error: on_unreported_error.clone(),
        };
        Recorder { queue: Queue { shared: Arc::new(shared), after: Vec::new() }, recording }
    }

    /// Submits a graph of this device as one command. Its steps run in the order of recording, on
    /// the present contents of all but its temporary buffers.
    ///
    /// A replay borrows nothing, so it is an error if a host accessor of one of its buffers is in
    /// the way. A panic in one step damages all that the graph writes.
    pub fn replay(&self, graph: &Graph) -> Result<Event> {
        let Shared { device, gpu, ref streams, .. } = *self.shared;
        self.check_not_recording("a replay")?;
        require!(
            graph.device == device,
            "a graph of {:?} cannot be replayed on {device:?}",
            graph.device
        );
        // Recording checked that each step may use its memory, and this placement is where it is.
        let placement = Placement::Target;
        let uses: SmallVec<[_; 8]> = graph
            .uses
            .iter()
            .map(|(region, access)| Use { region, access: *access, placement })
            .collect();
        let mut submission = Submission::new(&uses);
        submission.begin(device, gpu, None)?;
        let stream = streams.choose(&submission, &self.after)?;
        let work = Work::Sequence(graph.sequence.clone());
        // SAFETY: the steps keep to these uses, whose copies have not moved since the recording.
        unsafe { submission.finish(&stream, &self.after, work) }.map(Event::new)
    }

    pub(crate) fn is_recording(&self) -> bool {
        matches!(self.shared.streams, Streams::Recording(_))
    }

    pub(crate) fn check_not_recording(&self, what: &str) -> Result<()> {
        require!(!self.is_recording(), "{what} cannot be recorded in a graph");
        Ok(())
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("device", &self.device).finish_non_exhaustive()
    }
}
