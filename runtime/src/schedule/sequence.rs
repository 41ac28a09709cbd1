use parking_lot::Mutex;

use super::Work;
use crate::cuda::{self, FaultSlots, Gpu};
use crate::{Error, Result};

/// Recorded work, which runs in order as one command. Like all work, running it needs its memory
/// to be valid and free of conflicting use.
pub(crate) struct Sequence(Mutex<Steps>);

struct Steps {
    works: Vec<Work>,
    /// Step `k` has slot `k` in every replay.
    captured: Option<(cuda::Graph, FaultSlots)>,
    in_flight: usize,
    /// A panic, and how many more replays must report it. A slot holds one panic, so those that
    /// were in flight when it was taken may have had theirs turned away.
    shared_panic: Option<(Error, usize)>,
}

impl Sequence {
    /// It takes over what it can of the CUDA graph of `earlier`, which still runs as before.
    pub(crate) fn new(
        gpu: Option<&'static Gpu>,
        mut works: Vec<Work>,
        earlier: Option<&Sequence>,
    ) -> Result<Sequence> {
        let captured = gpu.map(|gpu| -> Result<_> {
            let slots = FaultSlots::take(gpu, works.len())?;
            let earlier = earlier.map(|sequence| sequence.0.lock());
            let earlier = earlier.as_ref().and_then(|steps| Some(&steps.captured.as_ref()?.0));
            let graph = cuda::Graph::capture(gpu, earlier, |stream| {
                // SAFETY: nothing runs yet, and the sequence keeps the work and the slots.
                (0..)
                    .zip(&mut works)
                    .try_for_each(|(k, work)| unsafe { work.enqueue(stream, slots.slot(k)) })
            })?;
            Ok((graph, slots))
        });
        Ok(Sequence(Mutex::new(Steps {
            captured: captured.transpose()?,
            works,
            in_flight: 0,
            shared_panic: None,
        })))
    }

    pub(super) unsafe fn enqueue(&self, stream: &cuda::Stream) -> Result<()> {
        let mut steps = self.0.lock();
        // SAFETY: passed on from the caller.
        steps.captured.as_mut().map_or(Ok(()), |(graph, _)| unsafe { graph.launch(stream) })?;
        steps.in_flight += 1;
        Ok(())
    }

    /// As in a queue, the steps after a panic still run.
    pub(super) unsafe fn run(&self) -> Result<()> {
        let mut errors: Option<Error> = None;
        for work in &mut self.0.lock().works {
            // SAFETY: passed on from the caller.
            let Err(error) = (unsafe { work.run() }) else { continue };
            if !error.is_programs_fault() {
                return Err(errors.iter().fold(error, Error::and));
            }
            errors = Some(errors.map_or(error.clone(), |first| first.and(&error)));
        }
        errors.map_or(Ok(()), Err)
    }

    /// The panics of the steps, after a replay on a GPU.
    pub(super) fn finish(&self) -> Option<Error> {
        let steps = &mut *self.0.lock();
        let (_, slots) = steps.captured.as_ref()?;
        // SAFETY: each step was captured with its slot, and the lock keeps other threads out.
        let panics =
            (0..).zip(&steps.works).filter_map(|(k, work)| unsafe { work.finish(slots.slot(k)) });
        if let Err(panic) = Error::all(panics) {
            steps.shared_panic = Some((panic, steps.in_flight));
        }
        steps.in_flight -= 1;
        let (panic, replays) = steps.shared_panic.take()?;
        steps.shared_panic = (replays > 1).then(|| (panic.clone(), replays - 1));
        Some(panic)
    }
}

impl Drop for Steps {
    fn drop(&mut self) {
        if let Some((_, slots)) = self.captured.take() {
            slots.give_back();
        }
    }
}
