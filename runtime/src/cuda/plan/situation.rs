//! The launches of a kernel that have the same sizes, and how their plan improves as they recur.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::choice::{Choice, Sizes};
use super::compiler::Purpose;
use super::kernel::{Functions, Need, Progress, Unready};
use super::race::{Race, TrialTime};
use super::settings::SETTINGS;
use super::{Plan, Planned, Trial, report};

/// Compiling takes tens of milliseconds of the host's time, so it waits for this many launches,
/// and for either of the next two amounts of work.
const LAUNCHES_TO_IMPROVE: usize = 3;
const ITEMS_TO_IMPROVE: usize = 1 << 23;
const TIME_TO_IMPROVE: Duration = Duration::from_millis(1);
/// The time of a shorter launch is mostly that of starting it.
const SHORTEST_TUNED: Duration = Duration::from_micros(15);
/// Fewer work-items than this are that short, unless they loop.
const FEWEST_TIMED: usize = 1 << 14;

/// A launch that may still get faster is issued about this long before it runs, which is as long as
/// compiling takes. With less, the short launches behind it could not be issued while it runs.
const LEAD: Duration = Duration::from_millis(20);
/// So many commands in flight keep the GPU busy, if they are long.
const LEAST_PACE: u64 = 8;

fn items_to_improve() -> usize {
    SETTINGS.items_to_specialise.unwrap_or(ITEMS_TO_IMPROVE)
}

/// The commands that may be in flight with a launch that takes `time`.
fn pace_for(time: Option<Duration>) -> u64 {
    time.map_or(0, |time| LEAD.div_duration_f64(time) as u64).max(LEAST_PACE)
}

pub(super) struct Situation {
    pub(super) sizes: Arc<Sizes>,
    plan: Arc<Plan>,
    /// What is to replace the plan once it is compiled.
    awaited: Option<Choice>,
    stage: Stage,
    launches: usize,
    /// Until there have been this many, nothing can change and nothing is timed.
    rests_until: usize,
    /// Of one early launch.
    timing: Option<TrialTime>,
}

enum Stage {
    /// It may not recur.
    New,
    Specialised,
    /// Its rivals are being compiled.
    Entering(Vec<Choice>),
    Racing(Race),
    Settled,
}

impl Situation {
    #[cold]
    pub(super) fn new(sizes: Sizes, functions: &Functions) -> Result<Self, Unready> {
        let (plan, best) = {
            let mut choices = sizes.choices(functions);
            let best = choices.next().ok_or(Unready::TooLarge)?;
            let loaded = |choice: Choice| {
                let serving = functions.loaded().filter(|(recipe, function)| {
                    recipe.form == choice.recipe.form
                        && recipe.fixed.serves(&choice.recipe.fixed)
                        && function.max_threads >= choice.threads()
                });
                let (recipe, function) =
                    serving.max_by_key(|(it, _)| it.fixed.switched_off.len())?;
                Plan::new(&sizes, Choice { recipe: recipe.clone(), ..choice }, function)
            };
            ([best.clone()].into_iter().chain(choices).find_map(loaded), best)
        };
        let Some(plan) = plan else {
            let mut recipe = best.recipe;
            // With all its checks, one function serves whatever sizes are still to come.
            if !functions.has_room() {
                recipe.fixed.switched_off.clear();
            }
            return Err(Unready::Needs(recipe, Need::Essential));
        };
        let (sizes, awaited) =
            (Arc::new(sizes), (plan.choice.recipe != best.recipe).then_some(best));
        let stage = Stage::New;
        Ok(Situation { sizes, plan, awaited, stage, launches: 0, rests_until: 0, timing: None })
    }

    pub(super) fn has_recurred(&self) -> bool {
        self.launches > 1
    }

    /// Takes in what has been compiled and measured since the last launch. A graph keeps its plans,
    /// so a launch that `is_recorded` waits for the best that needs no measuring.
    #[inline]
    pub(super) fn advance(
        &mut self,
        functions: &mut Functions,
        is_recorded: bool,
    ) -> Result<(), Unready> {
        if self.is_resting() { Ok(()) } else { self.review(functions, is_recorded) }
    }

    #[inline]
    fn is_resting(&self) -> bool {
        self.launches < self.rests_until
    }

    #[inline(never)]
    fn review(&mut self, functions: &mut Functions, is_recorded: bool) -> Result<(), Unready> {
        let result = self.improve(functions, is_recorded);
        let is_short = self.time().is_some_and(|time| time < SHORTEST_TUNED);
        let is_improving = self.launches > 0
            && self.may_be_long()
            && !(is_short || matches!(self.stage, Stage::Settled) || SETTINGS.is_exhaustive());
        self.sizes.pace.store(if is_improving { pace_for(self.time()) } else { 0 }, Relaxed);
        self.rests_until = match self.stage {
            Stage::Settled => usize::MAX,
            Stage::New if self.awaited.is_none() && (is_short || !self.may_be_long()) => {
                items_to_improve() / self.sizes.request.items().max(1)
            }
            _ => 0,
        };
        result
    }

    fn time(&self) -> Option<Duration> {
        self.timing.as_ref().and_then(TrialTime::get)
    }

    fn improve(&mut self, functions: &mut Functions, is_recorded: bool) -> Result<(), Unready> {
        let (sizes, time, is_exhaustive) = (&*self.sizes, self.time(), SETTINGS.is_exhaustive());
        let mut ask = |choice: &Choice, purpose| {
            functions.ask(sizes.kernel, &choice.recipe, purpose, is_recorded || is_exhaustive)
        };
        let is_long = time >= Some(SHORTEST_TUNED);
        if matches!(self.stage, Stage::New) && self.launches >= LAUNCHES_TO_IMPROVE - 1 {
            let items = self.launches.saturating_mul(sizes.request.items());
            let took = time.map(|time| time.saturating_mul(self.launches as u32));
            if items >= items_to_improve() || is_long && took >= Some(TIME_TO_IMPROVE) {
                let best = self.awaited.take().unwrap_or_else(|| self.plan.choice.clone());
                (self.awaited, self.stage) = (Some(sizes.specialised(best)), Stage::Specialised);
            }
        }
        if let Some(choice) = &self.awaited {
            match ask(choice, Purpose::Plan)? {
                Progress::Compiling => return Ok(()),
                Progress::Loaded(function) => {
                    self.plan =
                        Plan::new(sizes, choice.clone(), function).unwrap_or(self.plan.clone())
                }
                Progress::Unavailable => {}
            }
            self.awaited = None;
            // Each plan serves at least one launch.
            return Ok(());
        }

        let awaits_time = self.timing.as_ref().map_or(self.may_be_long(), TrialTime::is_pending);
        match &mut self.stage {
            _ if is_recorded => {}
            Stage::Specialised if awaits_time => {}
            Stage::Specialised if SETTINGS.tunes && (is_long || is_exhaustive) => {
                self.stage = Stage::Entering(sizes.rivals(&self.plan, functions));
            }
            Stage::Specialised => self.stage = Stage::Settled,
            Stage::Entering(rivals) => {
                let progress = rivals.iter().map(|it| ask(it, Purpose::Rival));
                let progress = progress.collect::<Result<Vec<_>, _>>()?;
                if !progress.iter().any(|it| matches!(it, Progress::Compiling)) {
                    let plans = rivals.drain(..).zip(progress).filter_map(|(choice, progress)| {
                        let Progress::Loaded(function) = progress else { return None };
                        Plan::new(sizes, choice, function)
                    });
                    self.stage = Race::of(plans.collect()).map_or(Stage::Settled, Stage::Racing);
                }
            }
            Stage::Racing(race) => {
                let is_over = race.advance();
                self.plan = race.leader().clone();
                if is_over {
                    report::note_race(sizes.kernel, &sizes.request, race);
                    // Only the first entrant has tried other budgets of registers.
                    let is_untried = !Arc::ptr_eq(&self.plan, &race.entrants[0].0)
                        && self.plan.choice.recipe.fixed.resident_groups.is_none();
                    self.stage = match is_untried {
                        true => Stage::Entering(sizes.rematch(&self.plan)),
                        false => Stage::Settled,
                    };
                }
            }
            // A launch that fails leaves no time.
            Stage::New => drop(self.timing.take_if(|it| !it.is_pending() && it.get().is_none())),
            Stage::Settled => {}
        }
        Ok(())
    }

    /// Counts one more launch.
    #[inline]
    pub(super) fn take(&mut self, is_recorded: bool) -> Planned {
        let is_fixed = is_recorded || self.is_resting();
        self.launches += 1;
        let is_provisional = !is_fixed && self.sizes.pace.load(Relaxed) > 0;
        let (plan, trial) =
            if is_fixed || is_provisional { (self.plan.clone(), None) } else { self.next_plan() };
        Planned { plan, trial, provisional: is_provisional.then(|| self.sizes.clone()) }
    }

    /// The plan for a launch, and its trial if it is to be timed.
    pub(super) fn next_plan(&mut self) -> (Arc<Plan>, Option<Trial>) {
        if let Stage::Racing(race) = &mut self.stage
            && let Some((plan, trial)) = race.next_trial()
        {
            return (plan, Some(trial));
        }
        // The first launch may wait for its data, or be the only one.
        if self.timing.is_none() && self.has_recurred() && self.may_be_long() {
            let (timing, trial) = TrialTime::new();
            self.timing = Some(timing);
            return (self.plan.clone(), Some(trial));
        }
        (self.plan.clone(), None)
    }

    fn may_be_long(&self) -> bool {
        let has_loop = self.sizes.kernel.forms[self.plan.choice.recipe.form].has_loop;
        SETTINGS.tunes && (has_loop || self.sizes.request.items() >= FEWEST_TIMED)
    }
}
