//! Waiting for commands, and what happens once they are over.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::MutexGuard;

use super::command::worst_input;
use super::failure::Submitter;
use super::stream::State;
use super::{Failure, Point, Stream, worker};
use crate::error::require;
use crate::{Error, Result, trace};

impl Stream {
    /// Blocks until command `number` has retired.
    pub(crate) fn wait(&self, number: u64) -> Result<()> {
        if self.retired() >= number {
            return Ok(());
        }
        self.check_wait(number)?;
        self.wait_until_gpu_can_follow(number);
        self.wait_for_issued(number);
        Ok(())
    }

    /// Refuses a wait for command `number` that could never end.
    pub(crate) fn check_wait(&self, number: u64) -> Result<()> {
        require!(
            !worker::is_worker_of(self) || number <= self.progress().0,
            "a host task cannot wait for itself, or for a command that follows it in its queue"
        );
        require!(
            number <= self.retired() || !self.is_captured(),
            "cannot wait for a stream while a CUDA graph is being captured"
        );
        Ok(())
    }

    /// Blocks until command `number` is on a GPU's stream, or else has retired.
    pub(super) fn wait_until_gpu_can_follow(&self, number: u64) {
        self.run_at_once();
        let mut state = self.state.lock();
        while number > if self.gpu.is_some() { state.issued } else { self.retired() } {
            self.progressed.wait(&mut state);
        }
    }

    /// As `wait`, for a command that has been issued. It waits for no host work.
    pub(super) fn wait_for_issued(&self, number: u64) {
        let Some(gpu) = self.gpu.as_ref().filter(|_| self.retired() < number) else { return };
        let mut state = self.state.lock();
        let marked = match self.options.lives_in_visits {
            true => self.marker(&mut state, number).ok().flatten(),
            false => state.markers.iter().find(|(marked, _)| *marked >= number).cloned(),
        };
        let issued = state.issued;
        drop(state);
        let (reached, result) = match marked {
            Some((marked, marker)) => (marked, marker.synchronize()),
            None if self.options.lives_in_visits => (issued, gpu.stream.gpu.synchronize()),
            None => (
                issued,
                gpu.beacon
                    .as_ref()
                    .map_or_else(|| gpu.stream.synchronize(), |it| it.wait(&gpu.stream)),
            ),
        };
        self.retire(reached, result.err());
    }

    /// Retires what is over, up to command `number`. It blocks only if the driver fails.
    pub(crate) fn poll(&self, number: u64) {
        while self.retired() < number {
            let (mut state, next) = (self.state.lock(), self.retired() + 1);
            let marker = self.marker(&mut state, next);
            drop(state);
            match marker {
                Ok(None) => return,
                Ok(Some((marked, marker))) => match marker.is_reached() {
                    Ok(false) => return,
                    result => self.retire(marked, result.err()),
                },
                // The commands may still be running, and without a marker only a wait can tell.
                Err(_) => self.wait_for_issued(next),
            }
        }
    }

    /// Retires the commands up to `number`, which are over. With `lost`, the GPU ended them.
    pub(super) fn retire(&self, number: u64, lost: Option<Error>) {
        let lost = lost.map(|error| Failure::new(error, Submitter::current()));
        let mut state = self.state.lock();
        while self.retired() < number {
            if lost.is_none() && self.retire_plain(&mut state, number) {
                continue;
            }
            let next = self.retired() + 1;
            let Some(command) = state.in_flight.front() else { break };
            // What this command waited for is over too, and its failures must be known first.
            if let Some(earlier) = command.waits_for.iter().find(|point| !point.is_retired()) {
                let Point { stream, number } = earlier.clone();
                MutexGuard::unlocked(&mut state, || stream.wait_for_issued(number));
                continue;
            }
            let mut followed = None;
            if command.named > 0 {
                let named = command.waits_for[..command.named].to_vec();
                followed =
                    MutexGuard::unlocked(&mut state, || named.iter().find_map(Point::failure));
                if self.retired() >= next {
                    continue;
                }
            }
            self.retire_first(&mut state, next, followed, lost.clone());
            self.retired.store(next, Ordering::Release);
        }
        while state.markers.pop_front_if(|(marked, _)| *marked <= self.retired()).is_some() {}
        state.spares.retain(|spare| spare.last_user > self.retired());
        drop(state);
        self.progressed.notify_all();
    }

    /// Retires together the oldest commands, up to `number`, that leave nothing to record, and says
    /// whether there were any.
    #[inline]
    fn retire_plain(&self, state: &mut State, number: u64) -> bool {
        let Some(gpu) = self.gpu.as_ref().filter(|_| !self.options.is_timed) else { return false };
        let (first, mut count) = (self.retired() + 1, 0);
        for (number, command) in (first..number + 1).zip(&mut state.in_flight) {
            if !command.waits_for.is_empty() || command.error.is_some() || command.touches_damage()
            {
                break;
            }
            // SAFETY: the command is over, and only the holder of the stream's lock gets here.
            if let Some(panic) = unsafe { command.work.finish(gpu.slots.slot(number)) } {
                command.error = Some(panic);
                break;
            }
            count += 1;
        }
        state.in_flight.drain(..count);
        self.retired.store(first - 1 + count as u64, Ordering::Release);
        count > 0
    }

    /// Records how the oldest command ended, and lets go of its memory.
    #[inline]
    fn retire_first(
        &self,
        state: &mut State,
        number: u64,
        followed: Option<Arc<Failure>>,
        lost: Option<Arc<Failure>>,
    ) {
        let Some(command) = state.in_flight.front_mut() else { return };
        let panic = self.gpu.as_ref().filter(|_| command.error.is_none()).and_then(|gpu| {
            // SAFETY: the command is over, and only the holder of the stream's lock gets here.
            unsafe { command.work.finish(gpu.slots.slot(number)) }
        });
        let is_sound =
            panic.is_none() && command.error.is_none() && lost.is_none() && followed.is_none();
        if is_sound && command.timer.is_none() && !command.touches_damage() && !trace::is_on() {
            state.in_flight.pop_front();
            return;
        }
        let own =
            command.error.take().or(panic).map(|error| Failure::new(error, command.submitter));
        let failures = [own, lost, worst_input(&command.touches), followed];
        command.spread(failures.iter().flatten());

        if let (Some(timer), Some(timing)) = (command.timer.take(), &command.timing) {
            // A command that the GPU lost has no times, and has already failed.
            let _ = timer.read().map(|times| timing.set(times));
        }
        if trace::is_on() {
            trace::record(self, number, command, failures.iter().any(Option::is_some));
        }
        state.in_flight.pop_front();
        if failures.iter().any(Option::is_some) {
            Stream::note_failures(state, number, failures);
        }
    }

    #[cold]
    fn note_failures(state: &mut State, number: u64, failures: [Option<Arc<Failure>>; 4]) {
        for failure in failures.iter().flatten() {
            if !state.unseen.iter().rev().take(4).any(|known| Arc::ptr_eq(known, failure)) {
                state.unseen.push_back(failure.clone());
            }
        }
        let Some(failure) = failures.into_iter().flatten().next() else { return };
        match state.failed.last_mut() {
            Some((run, known)) if *run.end() + 1 == number && Arc::ptr_eq(known, &failure) => {
                *run = *run.start()..=number;
            }
            _ => state.failed.push((number..=number, failure)),
        }
    }

    pub(super) fn failure_of(&self, number: u64) -> Option<Arc<Failure>> {
        let state = self.state.lock();
        let index = state.failed.partition_point(|(run, _)| *run.end() < number);
        let (run, failure) = state.failed.get(index)?;
        run.contains(&number).then(|| failure.clone())
    }

    /// The oldest failure among retired commands that nothing has reported.
    pub(crate) fn take_error(&self) -> Option<Error> {
        let mut state = self.state.lock();
        std::iter::from_fn(|| state.unseen.pop_front()).find_map(|failure| failure.report_once())
    }
}
