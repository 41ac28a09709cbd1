//! Issues a stream's backlog, on a thread that lives while there is one.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use super::command::worst_input;
use super::stream::State;
use super::{Command, Point, Stream};
use crate::error::error;
use crate::{Result, cuda, trace};

const IDLE_LIFETIME: Duration = Duration::from_secs(2);
/// Host tasks and CPU kernels run here, and get the stack of a main thread.
const STACK_BYTES: usize = 8 << 20;
/// Without a marker near it, waiting for an early command would leave the GPU with nothing to do.
const MARKERS_IN_A_PACE: u64 = 8;

thread_local! {
    /// The id of the stream that this thread works for.
    static WORKS_FOR: Cell<Option<u64>> = const { Cell::new(None) };
}

pub(crate) fn is_worker_thread() -> bool {
    WORKS_FOR.get().is_some()
}

pub(super) fn is_worker_of(stream: &Stream) -> bool {
    WORKS_FOR.get() == Some(stream.id)
}

impl Stream {
    /// Makes sure that a command added to the backlog under this lock will be issued.
    pub(super) fn wake_worker(self: &Arc<Self>, state: &mut State) -> Result<()> {
        if state.has_worker || self.options.has_no_worker {
            self.has_backlog.notify_one();
            return Ok(());
        }
        let stream = self.clone();
        let thread = std::thread::Builder::new().name("sikl-stream".into()).stack_size(STACK_BYTES);
        thread
            .spawn(move || {
                let _relaxed = cuda::Relaxed::new();
                stream.work();
            })
            .map_err(|cause| error!(Backend, "cannot start a thread for the queue: {cause}"))?;
        state.has_worker = true;
        Ok(())
    }

    /// Lets the worker leave as soon as it is idle.
    pub(crate) fn close(&self) {
        self.state.lock().is_closed = true;
        self.has_backlog.notify_one();
    }

    /// Runs the backlog on this thread, if the stream [asks for that](super::StreamOptions::runs_at_once).
    /// No lock may be held.
    #[inline]
    pub(super) fn run_at_once(&self) {
        if self.options.runs_at_once && !std::mem::replace(&mut self.state.lock().has_worker, true)
        {
            let usual = WORKS_FOR.get();
            self.work();
            WORKS_FOR.set(usual);
        }
    }

    fn work(&self) {
        WORKS_FOR.set(Some(self.id));
        loop {
            self.drain();
            let mut state = self.state.lock();
            if state.backlog.is_empty() && !state.is_closed {
                self.has_backlog.wait_for(&mut state, IDLE_LIFETIME);
            }
            if state.backlog.is_empty() {
                state.has_worker = false;
                return;
            }
        }
    }

    /// Issues the backlog. Only one thread ever does this for a stream at a time.
    pub(crate) fn drain(&self) {
        loop {
            let mut state = self.state.lock();
            let Some(mut command) = state.backlog.pop_front() else { return };
            let number = state.issued + 1;
            state.issuing = Some(std::mem::take(&mut command.touches));
            drop(state);

            let pace = command.work.pace();
            let is_enqueued = self.gpu.is_some() && command.work.worker_can_enqueue();
            command.error = match is_enqueued {
                true => self.issue_to_gpu(&mut command, number),
                false => self.run_on_host(&mut command, number),
            }
            .err();
            if is_enqueued && command.error.is_some() {
                // What was never called must be dropped while no lock is held.
                let _ = command.work.skip();
            }
            let mut state = self.state.lock();
            command.touches = state.issuing.take().unwrap_or_default();
            self.note_issued(&mut state, command);
            let unmarked = number - state.markers.back().map_or(0, |(marked, _)| *marked);
            let is_due = pace.is_some_and(|pace| unmarked >= pace / MARKERS_IN_A_PACE);
            if state.wanted_markers.remove(&number) || is_due {
                // Markers are made on demand too, and a failure is reported then.
                let _ = self.marker(&mut state, number);
            }
            drop(state);
            if is_enqueued {
                self.progressed.notify_all();
            } else {
                self.retire(number, None);
            }
        }
    }

    fn issue_to_gpu(&self, command: &mut Command, number: u64) -> Result<()> {
        let Some(gpu) = &self.gpu else { return Ok(()) };
        self.wait_for_issued(number.saturating_sub(self.most_in_flight(&command.work)));
        for point in &command.waits_for {
            point.stream.wait_until_gpu_can_follow(point.number);
        }
        if !self.order_on_gpu(gpu, command)? {
            command.waits_for.iter().try_for_each(Point::wait_until_retired)?;
        }
        // SAFETY: `push` had the caller's word, and the waits above are the rest.
        unsafe { self.enqueue(gpu, command, number) }
    }

    fn run_on_host(&self, command: &mut Command, number: u64) -> Result<()> {
        self.wait_for_issued(number - 1);
        self.wait_for_owner().inspect_err(|_| drop(command.work.skip()))?;
        // SAFETY: `push` had the caller's word, and this stream's earlier commands have retired.
        let _landing = unsafe { command.download_early() };
        for point in &command.waits_for {
            point.stream.wait_until_gpu_can_follow(point.number);
            point.stream.wait_for_issued(point.number);
        }
        let inherited = self.state.lock().issuing.as_ref().and_then(worst_input);
        if inherited.is_some_and(|failure| failure.leaves_garbage()) {
            return command.work.skip();
        }
        let _range = trace::nvtx::Range::of(&command.work);
        let start = command.timing.is_some().then(trace::now);
        // SAFETY: `push` had the caller's word, and all that the command follows has retired.
        let result = unsafe { command.work.run() };
        if let (Some(start), Some(timing)) = (start, &command.timing) {
            timing.get_or_init(|| start..trace::now());
        }
        if trace::log::is_on() {
            let (_, name, bytes) = command.work.describe();
            trace::log::call("run_on_host", &[&name, &bytes], &result);
        }
        result
    }
}
