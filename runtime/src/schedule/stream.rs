//! A stream's state, and the way in for commands.

use std::collections::{BTreeSet, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::task::Waker;

use parking_lot::{Condvar, Mutex};

use super::command::{Touch, Touches};
use super::orphans::Spare;
use super::{Command, Failure, Point, Use, Work, registry};
use crate::cuda::{self, FaultSlots, Marker, Stopwatch};
use crate::memory::Storage;
use crate::{Device, Result, trace};

/// The most commands that are issued to a GPU's stream and not retired. Each has a fault slot.
const MOST_IN_FLIGHT: u64 = 1024;
/// A thread that is this far ahead of a stream waits, so that the backlog cannot fill the memory.
const MOST_PENDING: u64 = 16 * 1024;
/// With a marker now and then, making room need not wait for the whole stream.
const MARKER_INTERVAL: u64 = MOST_IN_FLIGHT / 4;

#[derive(Clone, Copy, Default)]
pub(crate) struct StreamOptions {
    /// Whether each command gets a marker, so that waiting for it never waits for later ones.
    pub(crate) marks_each: bool,
    pub(crate) is_timed: bool,
    /// Whether the submitting thread runs the backlog itself, with [`Stream::drain`].
    pub(crate) has_no_worker: bool,
    /// Whether a thread that submits the CPU's work also runs it, unless a worker is at it.
    pub(crate) runs_at_once: bool,
    /// Whether its owner may destroy the adopted stream whenever no [`Visit`](super::Visit) lasts.
    pub(crate) lives_in_visits: bool,
}

pub(crate) struct Stream {
    pub(crate) id: u64,
    pub(crate) device: Device,
    pub(super) gpu: Option<GpuSide>,
    pub(crate) options: StreamOptions,
    pub(super) retired: AtomicU64,
    pub(super) state: Mutex<State>,
    /// Signals that a command was issued or retired.
    pub(super) progressed: Condvar,
    /// Signals the worker that there is a backlog, or that it may leave.
    pub(super) has_backlog: Condvar,
}

pub(super) struct GpuSide {
    pub(super) stream: cuda::Stream,
    pub(super) slots: FaultSlots,
    pub(super) beacon: Option<cuda::Beacon>,
    stopwatch: Stopwatch,
    /// It falls only under the lock of the stream's state.
    pub(super) visits: AtomicUsize,
}

impl GpuSide {
    /// # Safety
    /// As for [`Stream::enqueue`].
    #[inline]
    unsafe fn enqueue(&self, work: &mut Work, number: u64) -> Result<()> {
        let _range = trace::nvtx::Range::of(work);
        // SAFETY: passed on from the caller.
        let result = unsafe { work.enqueue(&self.stream, self.slots.slot(number)) };
        // A part may have been enqueued, and the command's memory is about to be let go.
        result.inspect_err(|_| drop(self.stream.synchronize()))
    }
}

#[derive(Default)]
pub(super) struct State {
    pub(super) submitted: u64,
    pub(super) issued: u64,
    pub(super) backlog: VecDeque<Command>,
    /// What the command that the worker has taken from the backlog touches.
    pub(super) issuing: Option<Touches>,
    /// The commands after `retired`, up to `issued`.
    pub(super) in_flight: VecDeque<Command>,
    /// CUDA events in order, each with the last command before it.
    pub(super) markers: VecDeque<(u64, Arc<Marker>)>,
    /// The commands in the backlog that are to get a marker when they are issued.
    pub(super) wanted_markers: BTreeSet<u64>,
    /// The commands that failed or used a failed command's output, in order.
    pub(super) failed: Vec<(RangeInclusive<u64>, Arc<Failure>)>,
    /// The failures that the stream's queue has not looked at.
    pub(super) unseen: VecDeque<Arc<Failure>>,
    /// The memory of dropped buffers that unretired commands use.
    pub(super) spares: Vec<Spare>,
    pub(super) wakers: Vec<(u64, Waker)>,
    pub(super) has_worker: bool,
    pub(super) has_watcher: bool,
    pub(super) is_closed: bool,
}

impl Stream {
    pub(crate) fn new(device: Device, options: StreamOptions) -> Result<Arc<Stream>> {
        Stream::over(device, device.open()?.map(cuda::Stream::new).transpose()?, options)
    }

    /// `on_gpu` is a stream of `device`, or none for the CPU.
    pub(crate) fn over(
        device: Device,
        on_gpu: Option<cuda::Stream>,
        mut options: StreamOptions,
    ) -> Result<Arc<Stream>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let gpu = on_gpu.map(|stream| -> Result<_> {
            let slots = FaultSlots::take(stream.gpu, MOST_IN_FLIGHT as usize)?;
            let beacon = cuda::Beacon::for_stream(&stream)?;
            Ok(GpuSide { stream, slots, beacon, stopwatch: Stopwatch::default(), visits: 0.into() })
        });
        options.is_timed |= trace::is_on();
        let stream = Arc::new(Stream {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            device,
            gpu: gpu.transpose()?,
            options,
            retired: AtomicU64::new(0),
            state: Mutex::new(State { is_closed: options.runs_at_once, ..State::default() }),
            progressed: Condvar::new(),
            has_backlog: Condvar::new(),
        });
        if !options.has_no_worker {
            registry::add(&stream);
        }
        Ok(stream)
    }

    /// The number of the last command that has retired.
    #[inline]
    pub(crate) fn retired(&self) -> u64 {
        self.retired.load(Ordering::Acquire)
    }

    /// The numbers of the last command that was issued and of the last that was submitted.
    pub(crate) fn progress(&self) -> (u64, u64) {
        let state = self.state.lock();
        (state.issued, state.submitted)
    }

    /// Visits each storage that an unretired command keeps, with the command's number.
    pub(super) fn visit_kept(&self, mut visit: impl FnMut(u64, &Arc<Storage>)) {
        let state = self.state.lock();
        let in_flight = state.in_flight.iter().map(|command| &command.touches);
        let backlog = state.backlog.iter().map(|command| &command.touches);
        for (number, touches) in
            (self.retired() + 1..).zip(in_flight.chain(&state.issuing).chain(backlog))
        {
            touches.iter().for_each(|touch| visit(number, &touch.storage));
        }
    }

    /// Takes a command. After an error, the stream is as it was.
    ///
    /// # Safety
    /// The command keeps its memory alive, and waits for every earlier use that conflicts with it.
    /// The caller makes later ones wait for the point that is returned.
    #[inline]
    pub(super) unsafe fn push(self: &Arc<Self>, mut command: Command) -> Result<Point> {
        // Other streams are asked first, because no thread holds two streams' locks.
        let gpu = match &self.gpu {
            Some(gpu) if command.work.can_enqueue() && self.order_on_gpu(gpu, &command)? => {
                Some(gpu)
            }
            _ => {
                if matches!(command.work, Work::Foreign(_)) {
                    self.mark_dependencies(&command);
                }
                None
            }
        };
        let mut state = self.state.lock();
        let number = state.submitted + 1;
        if let Some(gpu) = gpu.filter(|_| self.has_room(&state, &command.work)) {
            // SAFETY: passed on from the caller, and the stream keeps the command until it retires.
            unsafe { self.enqueue(gpu, &mut command, number) }?;
            self.note_issued(&mut state, command);
        } else {
            // The program's own code may wait for what its submitter does next.
            if !self.options.runs_at_once
                || matches!(command.work, Work::HostTask(_) | Work::Foreign(_))
            {
                self.wake_worker(&mut state)?;
            }
            state.backlog.push_back(command);
        }
        state.submitted = number;
        Ok(Point { stream: self.clone(), number })
    }

    /// As `push`, for untimed work that follows only this stream's commands. It returns the
    /// command's number.
    ///
    /// # Safety
    /// As for `push`, and `uses` are all that the work reaches.
    #[inline]
    pub(super) unsafe fn push_in_order(
        self: &Arc<Self>,
        uses: &[Use<'_>],
        mut work: Work,
    ) -> Result<u64> {
        let mut state = self.state.lock();
        let Some(gpu) =
            self.gpu.as_ref().filter(|_| work.can_enqueue() && self.has_room(&state, &work))
        else {
            drop(state);
            // SAFETY: passed on from the caller.
            return unsafe { self.push_apart(uses, work) };
        };
        self.check_reachable(gpu)?;
        let number = state.submitted + 1;
        // SAFETY: passed on from the caller, and the stream keeps the work until it retires.
        unsafe { gpu.enqueue(&mut work, number) }?;
        work.mark_issued();
        let touches = &mut state.in_flight.push_back_mut(Command::new(work, Vec::new())).touches;
        uses.iter().for_each(|used| touches.push(Touch::of(used)));
        state.submitted = number;
        self.count_issued(&mut state);
        Ok(number)
    }

    /// # Safety
    /// As for `push_in_order`.
    #[inline(never)]
    unsafe fn push_apart(self: &Arc<Self>, uses: &[Use<'_>], work: Work) -> Result<u64> {
        let touches = uses.iter().map(Touch::of).collect();
        // SAFETY: passed on from the caller.
        unsafe { self.push(Command { touches, ..Command::new(work, Vec::new()) }) }
            .map(|point| point.number)
    }

    /// Whether `work` can be issued at once.
    #[inline]
    fn has_room(&self, state: &State, work: &Work) -> bool {
        state.issued == state.submitted && state.issued - self.retired() < self.most_in_flight(work)
    }

    /// The most commands that may be in flight once `work` is. A visit ends only when all is issued,
    /// so its launches are not held back for a better plan.
    #[inline]
    pub(super) fn most_in_flight(&self, work: &Work) -> u64 {
        let pace = work.pace().filter(|_| !self.is_visited());
        pace.map_or(MOST_IN_FLIGHT, |pace| pace.min(MOST_IN_FLIGHT))
    }

    /// Has the GPU wait for the command's dependencies. False means that some are host work, are
    /// not issued yet, or are on a stream that is out of reach.
    #[inline]
    pub(super) fn order_on_gpu(&self, gpu: &GpuSide, command: &Command) -> Result<bool> {
        for point in &command.waits_for {
            if point.stream.id != self.id && !point.is_retired() {
                let marker = point.stream.marker(&mut point.stream.state.lock(), point.number)?;
                let Some((_, marker)) = marker else { return Ok(false) };
                gpu.stream.wait_for(&marker)?;
            }
        }
        Ok(true)
    }

    /// # Safety
    /// As for `push`. The GPU's stream waits for the command's dependencies, and command
    /// `number - MOST_IN_FLIGHT` has retired.
    #[inline]
    pub(super) unsafe fn enqueue(
        &self,
        gpu: &GpuSide,
        command: &mut Command,
        number: u64,
    ) -> Result<()> {
        self.check_reachable(gpu)?;
        // SAFETY: passed on from the caller.
        let mut enqueue = || unsafe { gpu.enqueue(&mut command.work, number) };
        if command.timing.is_none() {
            return enqueue();
        }
        let waits_elsewhere = command.waits_for.iter().any(|point| point.stream.id != self.id);
        // The timer can fail after the work has been enqueued.
        let timer = gpu.stopwatch.time(&gpu.stream, number, waits_elsewhere, enqueue);
        command.timer = Some(timer.inspect_err(|_| drop(gpu.stream.synchronize()))?.into());
        Ok(())
    }

    #[inline]
    pub(super) fn note_issued(&self, state: &mut State, mut command: Command) {
        command.work.mark_issued();
        state.in_flight.push_back(command);
        self.count_issued(state);
    }

    #[inline]
    fn count_issued(&self, state: &mut State) {
        state.issued += 1;
        // A visitor never waits, and retires only what is marked.
        let is_awaited =
            self.is_visited() && state.in_flight.back().is_some_and(|it| it.work.is_trial());
        if self.options.marks_each || is_awaited || state.issued.is_multiple_of(MARKER_INTERVAL) {
            // Markers are made on demand too, and a failure is reported then.
            let _ = self.marker(state, state.issued);
        }
    }

    /// A CUDA event at or after command `number`, if that has been issued to a GPU and one can be had.
    pub(super) fn marker(
        &self,
        state: &mut State,
        number: u64,
    ) -> Result<Option<(u64, Arc<Marker>)>> {
        let Some(gpu) = self.gpu.as_ref().filter(|_| number <= state.issued) else {
            return Ok(None);
        };
        let index = state.markers.partition_point(|(marked, _)| *marked < number);
        if index == state.markers.len() {
            if !self.is_reachable(gpu) {
                return Ok(None);
            }
            state.markers.push_back((state.issued, Arc::new(gpu.stream.mark()?)));
        }
        Ok(Some(state.markers[index].clone()))
    }

    /// Marks the commands of other GPU streams that `command` waits for, so that it does not also
    /// wait for what those are given next. This is what lets a message overlap later kernels.
    #[cold]
    fn mark_dependencies(&self, command: &Command) {
        for point @ Point { stream, number } in &command.waits_for {
            if stream.id != self.id && stream.gpu.is_some() && !point.is_retired() {
                let mut state = stream.state.lock();
                // After a failure, the wait is only longer.
                if let Ok(None) = stream.marker(&mut state, *number) {
                    state.wanted_markers.insert(*number);
                }
            }
        }
    }

    /// Holds back a thread that has submitted command `number`, if the stream is far behind.
    #[inline]
    pub(super) fn throttle(&self, number: u64) {
        let pending = number.saturating_sub(self.retired());
        if pending < MOST_IN_FLIGHT - MARKER_INTERVAL / 2 {
            return;
        }
        if pending >= MOST_PENDING && !super::is_worker_thread() {
            // Only a worker can be refused a wait.
            let _ = self.wait(number - MOST_PENDING / 2);
        } else if self.gpu.is_some() && self.progress().0 >= number {
            self.wait_for_issued(self.retired() + 1);
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Some(gpu) = self.gpu.take() {
            gpu.slots.give_back();
            gpu.beacon.into_iter().for_each(cuda::Beacon::give_back);
        }
    }
}
