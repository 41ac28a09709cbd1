//! The launches of a kernel that have the same sizes, and how their plan improves as they recur.

use std::sync::Arc;
use std::time::Duration;

use super::choice::{Choice, Launch};
use super::kernel::{Functions, Progress, Unready};
use super::race::{Race, Timing};
use super::settings::SETTINGS;
use super::{Plan, Trial, report};

/// Compiling takes tens of milliseconds of the host's time, so it waits for this many launches,
/// and for either of the next two amounts of work.
const LAUNCHES_TO_IMPROVE: usize = 3;
const ITEMS_TO_IMPROVE: usize = 1 << 23;
const TIME_TO_IMPROVE: Duration = Duration::from_millis(1);
/// The time of a shorter launch is mostly that of starting it.
const SHORTEST_TUNED: Duration = Duration::from_micros(15);
/// Fewer work-items than this are that short, unless they loop.
const FEWEST_TIMED: usize = 1 << 14;

pub(super) struct Situation {
    pub(super) launch: Launch,
    plan: Arc<Plan>,
    /// What is to replace the plan once it is compiled.
    awaited: Option<Choice>,
    stage: Stage,
    launches: usize,
    /// Of one early launch.
    timing: Option<Timing>,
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
    pub(super) fn new(launch: Launch, functions: &Functions) -> Result<Self, Unready> {
        let (plan, best) = {
            let mut choices = launch.choices(functions);
            let best = choices.next().ok_or(Unready::TooLarge)?;
            let loaded = |choice: Choice| {
                let serving = functions.loaded().filter(|(recipe, function)| {
                    recipe.form == choice.recipe.form
                        && recipe.fixed.serves(&choice.recipe.fixed)
                        && function.max_threads >= choice.threads()
                });
                let (recipe, function) =
                    serving.max_by_key(|(it, _)| it.fixed.switched_off.len())?;
                Some(Plan::new(&launch, Choice { recipe: recipe.clone(), ..choice }, function))
            };
            let plan = [best.clone()].into_iter().chain(choices).find_map(loaded);
            (plan.ok_or_else(|| Unready::Needs(best.recipe.clone()))?, best)
        };
        let awaited = (plan.choice.recipe != best.recipe).then_some(best);
        Ok(Situation { launch, plan, awaited, stage: Stage::New, launches: 0, timing: None })
    }

    pub(super) fn has_recurred(&self) -> bool {
        self.launches > 1
    }

    /// Takes in what has been compiled and measured since the last launch.
    #[inline]
    pub(super) fn advance(&mut self, functions: &mut Functions) -> Result<(), Unready> {
        if matches!(self.stage, Stage::Settled) { Ok(()) } else { self.improve(functions) }
    }

    fn improve(&mut self, functions: &mut Functions) -> Result<(), Unready> {
        let (launch, time) = (&self.launch, self.timing.as_ref().and_then(Timing::get));
        let (kernel, is_exhaustive) = (launch.kernel, SETTINGS.is_exhaustive());
        let items = self.launches.saturating_mul(launch.request.items());
        if matches!(self.stage, Stage::New) && self.launches >= LAUNCHES_TO_IMPROVE - 1 {
            let took = time.map(|time| time.saturating_mul(self.launches as u32));
            if items >= SETTINGS.items_to_specialise.unwrap_or(ITEMS_TO_IMPROVE)
                || took.is_some_and(|took| took >= TIME_TO_IMPROVE) && time >= Some(SHORTEST_TUNED)
            {
                let best = self.awaited.take().unwrap_or_else(|| self.plan.choice.clone());
                (self.awaited, self.stage) = (Some(launch.specialised(best)), Stage::Specialised);
            }
        }
        if let Some(choice) = &self.awaited {
            match functions.ask(kernel, &choice.recipe)? {
                Progress::Compiling => return Ok(()),
                Progress::Loaded(function) => {
                    self.plan = Plan::new(launch, choice.clone(), function)
                }
                Progress::Unavailable => {}
            }
            self.awaited = None;
            // Each plan serves at least one launch.
            return Ok(());
        }

        match &mut self.stage {
            Stage::Specialised if self.timing.as_ref().is_some_and(Timing::is_pending) => {}
            Stage::Specialised
                if SETTINGS.tunes && (time >= Some(SHORTEST_TUNED) || is_exhaustive) =>
            {
                let mut rivals = launch.rivals(&self.plan.choice, functions).into_iter();
                let first = rivals.next().into_iter();
                self.stage =
                    Stage::Entering(first.chain(rivals.map(|it| launch.specialised(it))).collect());
            }
            Stage::Specialised => self.stage = Stage::Settled,
            Stage::Entering(rivals) => {
                let progress = rivals.iter().map(|rival| functions.ask(kernel, &rival.recipe));
                let progress = progress.collect::<Result<Vec<_>, _>>()?;
                if !progress.iter().any(|it| matches!(it, Progress::Compiling)) {
                    let plans = rivals.drain(..).zip(progress).filter_map(|(choice, progress)| {
                        let Progress::Loaded(function) = progress else { return None };
                        (function.max_threads >= choice.threads())
                            .then(|| Plan::new(launch, choice, function))
                    });
                    self.stage = Race::of(plans.collect()).map_or(Stage::Settled, Stage::Racing);
                }
            }
            Stage::Racing(race) => {
                let is_over = race.advance();
                self.plan = race.leader().clone();
                if is_over {
                    report::note_race(kernel, &launch.request, race);
                    self.stage = Stage::Settled;
                }
            }
            Stage::New | Stage::Settled => {}
        }
        Ok(())
    }

    /// The plan for one more launch, and its trial if it is to be timed.
    #[inline]
    pub(super) fn take(&mut self, may_time: bool) -> (Arc<Plan>, Option<Trial>) {
        self.launches += 1;
        if let Stage::Racing(race) = &mut self.stage
            && let Some((plan, trial)) = may_time.then(|| race.next_trial()).flatten()
        {
            return (plan, Some(trial));
        }
        // The first launch may wait for its data, or be the only one.
        if self.timing.is_none() && may_time && self.launches > 1 && self.may_be_long() {
            let (timing, trial) = Timing::new();
            self.timing = Some(timing);
            return (self.plan.clone(), Some(trial));
        }
        (self.plan.clone(), None)
    }

    fn may_be_long(&self) -> bool {
        let has_loop = self.launch.kernel.forms[self.plan.choice.recipe.form].has_loop;
        SETTINGS.tunes && (has_loop || self.launch.request.items() >= FEWEST_TIMED)
    }
}
