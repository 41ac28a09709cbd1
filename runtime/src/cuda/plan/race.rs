//! Finds the fastest of some plans by timing the program's own launches, so that nothing runs twice.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::Plan;
use super::settings::SETTINGS;
use crate::Result;
use crate::cuda::clock::seconds_between;
use crate::cuda::{Marker, Stream};

/// One launch in so many tries a plan, and the others take the best so far.
const LAUNCHES_FOR_A_TRIAL: usize = 3;
/// After each plan has run once, the fastest few and the first run this many times more.
const FINALISTS: usize = 3;
const FINAL_ROUNDS: usize = 2;
/// The first plan stays unless another takes less than this share of its time.
const CLEAR_LEAD: f64 = 0.99;

/// Where the time of a launch arrives.
pub(super) struct TrialTime(Arc<OnceLock<Duration>>);

/// Times one launch.
pub(in crate::cuda) struct Trial {
    result: Arc<OnceLock<Duration>>,
    markers: Option<Box<[Marker; 2]>>,
}

impl TrialTime {
    pub(super) fn new() -> (TrialTime, Trial) {
        let result = Arc::<OnceLock<_>>::default();
        (TrialTime(result.clone()), Trial { result, markers: None })
    }

    pub(super) fn get(&self) -> Option<Duration> {
        self.0.get().copied()
    }

    /// A launch that fails or never runs leaves no time.
    pub(super) fn is_pending(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

impl Trial {
    pub(in crate::cuda) fn around(
        &mut self,
        stream: &Stream,
        launch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let start = stream.record(true)?;
        launch()?;
        self.markers = Some(Box::new([start, stream.record(true)?]));
        Ok(())
    }

    /// For a launch that is over and has not failed.
    pub(in crate::cuda) fn finish(&self) {
        let seconds =
            self.markers.as_deref().and_then(|[start, end]| seconds_between(start, end).ok());
        if let Some(time) = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
            self.result.get_or_init(|| time);
        }
    }
}

pub(super) struct Race {
    /// Each with its least time. The first is the one that ran before the race.
    pub(super) entrants: Vec<(Arc<Plan>, Duration)>,
    /// The entrants that are still to run in this round, last first.
    waiting: Vec<usize>,
    running: Vec<(usize, TrialTime)>,
    is_final: bool,
    launches: usize,
}

impl Race {
    /// `None` if there is nothing to decide.
    pub(super) fn of(plans: Vec<Arc<Plan>>) -> Option<Race> {
        let waiting = (0..plans.len()).rev().collect();
        let entrants: Vec<_> = plans.into_iter().map(|plan| (plan, Duration::MAX)).collect();
        (entrants.len() > 1).then_some(Race {
            entrants,
            waiting,
            running: Vec::new(),
            is_final: false,
            launches: 0,
        })
    }

    pub(super) fn next_trial(&mut self) -> Option<(Arc<Plan>, Trial)> {
        self.launches += 1;
        let is_turn =
            self.launches.is_multiple_of(LAUNCHES_FOR_A_TRIAL) || SETTINGS.is_exhaustive();
        let (entrant, (timing, trial)) = (self.waiting.pop_if(|_| is_turn)?, TrialTime::new());
        self.running.push((entrant, timing));
        Some((self.entrants[entrant].0.clone(), trial))
    }

    /// Takes in the times that have arrived. Returns whether the race is over.
    pub(super) fn advance(&mut self) -> bool {
        for (entrant, timing) in self.running.extract_if(.., |(_, timing)| !timing.is_pending()) {
            let least = &mut self.entrants[entrant].1;
            *least = timing.get().map_or(*least, |time| time.min(*least));
        }
        if !self.waiting.is_empty() || !self.running.is_empty() {
            return false;
        }
        if !self.is_final {
            let mut finalists: Vec<usize> = (1..self.entrants.len()).collect();
            finalists.sort_by_key(|&entrant| self.entrants[entrant].1);
            finalists.truncate(FINALISTS);
            finalists.push(0);
            self.waiting = finalists.repeat(FINAL_ROUNDS);
        }
        std::mem::replace(&mut self.is_final, true)
    }

    pub(super) fn leader(&self) -> &Arc<Plan> {
        let (first, first_time) = &self.entrants[0];
        let leads =
            |(_, time): &&(_, Duration)| time.as_secs_f64() < CLEAR_LEAD * first_time.as_secs_f64();
        let fastest = self.entrants.iter().min_by_key(|(_, time)| *time);
        fastest
            .filter(leads)
            .filter(|_| *first_time < Duration::MAX)
            .map_or(first, |(plan, _)| plan)
    }
}
