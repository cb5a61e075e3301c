//! Makes a failing plan as small as it can while the same thing breaks.
//!
//! An edit shifts the schedule, so the smaller the plan, the more seeds each edit is given.

mod edits;

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
    time::Duration,
};

use rayon::iter::{
    IndexedParallelIterator, IntoParallelIterator, IntoParallelRefIterator, ParallelIterator,
};
use serde::{Deserialize, Serialize};

use super::{
    Runner, Suite,
    explain::RERUNS,
    runner::Exploration,
    trial::{Trial, attempt},
    workers::Workers,
};
use crate::{
    judge::Property,
    report::{Failure, Origin},
    scenario::{Plan, Scenario, Step, StepId},
    world::Run,
};

/// How many seeds that played no part in the search the result is tried under.
const FRESH_SEEDS: u64 = 50;
/// A search that ran out of time leaves a plan that is slow to run.
const FRESH_SEEDS_WHEN_LATE: u64 = 10;
const FIRST_FRESH_SEED: u64 = 1 << 32;
/// The runs that an explanation may take. A count, so that it is the same on every machine.
const EXPLAINING_TRIES: usize = 150;
const SLOW_EXPLAINING_TRIES: usize = 8;

pub(crate) struct Shrunk<S: Suite> {
    pub broken: String,
    pub before: Plan<S>,
    pub plan: Plan<S>,
    pub seed: u64,
    /// Of the fresh seeds tried, how many fail the same way.
    pub reproduced: (u64, u64),
    pub runs: u64,
    /// Whether the search stopped only because its time was up.
    pub cut_short: bool,
}

/// A plan and a seed that fail.
struct Case<S: Suite> {
    plan: Plan<S>,
    seed: u64,
    /// Made when an edit first needs it. A run that hangs or aborts leaves none.
    run: OnceLock<Option<Arc<Run<S>>>>,
}

/// How a failing plan must also pass, or the search could drift to another bug.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Control {
    /// With the guard that is off turned on.
    Guarded,
    /// Without its faults: an outside program may well fail by itself.
    Faultless,
}

#[derive(Serialize, Deserialize)]
struct Job {
    plan: String,
    seed: u64,
    control: Option<Control>,
}

impl Job {
    fn of<S: Suite>(plan: &Plan<S>, seed: u64, control: Option<Control>) -> Self {
        Self {
            plan: plan.to_scenario_file("", seed),
            seed,
            control,
        }
    }
}

/// What a worker says of a run that came to an end.
#[derive(Serialize, Deserialize)]
struct Seen {
    broken: Option<String>,
    fired: BTreeSet<StepId>,
}

struct Search<'a, S: Suite> {
    workers: Workers<'a, S, Job, Option<Seen>>,
    broken: String,
    control: Option<Control>,
    tries_left: usize,
    best: Case<S>,
}

fn serve<S: Suite>(
    trial: &mut Trial<S>,
    Job {
        plan,
        seed,
        control,
    }: Job,
) -> Option<Seen> {
    let mut plan = Scenario::parse("", &plan).ok()?.plan(seed);
    let mut options = trial.runner.options.clone();
    match control {
        Some(Control::Guarded) => options.without = None,
        Some(Control::Faultless) => plan = plan.without(|step| step.action.is_fault()),
        None => {}
    }
    Some(
        match trial.run(&Origin {
            options: &options,
            ..trial.runner.origin("", &plan, seed)
        }) {
            Ok(run) => Seen {
                broken: run
                    .judgement
                    .violations
                    .first()
                    .map(|it| it.property.to_string()),
                fired: run.fired,
            },
            Err(failure) => Seen {
                broken: Some(failure.invariant),
                fired: BTreeSet::new(),
            },
        },
    )
}

/// Nothing, if the seed does not fail.
pub(crate) fn shrink<S: Suite>(
    runner: &Runner<S>,
    scenario: &Scenario<S>,
    seed: u64,
) -> Option<Shrunk<S>> {
    let (report, shrunk) = runner.explore(|work| {
        let before = scenario.plan(seed);
        let mut search = Search::new(work, &before, seed, String::new());
        search.broken = search.see(&before, seed, None)?.broken?;
        search.control = match runner.options.without {
            Some(_) => Some(Control::Guarded),
            None => (!S::REPLAYS).then_some(Control::Faultless),
        };
        search.control = search
            .control
            .filter(|_| search.passes_control(&before, seed));
        search.minimise();
        let cut_short = work.out_of_time();
        search.require_steps();
        let tried = if !S::REPLAYS {
            RERUNS
        } else if cut_short {
            FRESH_SEEDS_WHEN_LATE
        } else {
            FRESH_SEEDS
        };
        let fresh = (FIRST_FRESH_SEED..FIRST_FRESH_SEED + tried).into_par_iter();
        let reproduced = fresh
            .filter(|&seed| search.breaks(&search.best.plan, seed))
            .count() as u64;
        let Search {
            broken,
            best: Case { plan, seed, .. },
            ..
        } = search;
        Some(Shrunk {
            broken,
            before,
            plan,
            seed,
            reproduced: (reproduced, tried),
            runs: 0,
            cut_short,
        })
    });
    shrunk.map(|shrunk| Shrunk {
        runs: report.runs(),
        ..shrunk
    })
}

/// The failing run, and those of its steps that could not be left out. Nothing, if it does not come
/// again, or if it ran away: each try could then take minutes.
pub(super) fn needed_steps<S: Suite>(
    runner: &Runner<S>,
    plan: &Plan<S>,
    failure: &Failure,
) -> Option<(Arc<Run<S>>, BTreeSet<StepId>)> {
    let (_, needed) = runner.explore(|work| {
        let mut search = Search::new(work, plan, failure.seed, failure.invariant.clone());
        let run = search
            .best_run()
            .filter(|run| run.unfinished.is_none())
            .filter(|run| run.judgement.violations[0].property.to_string() == failure.invariant)?;
        search.tries_left = if S::REPLAYS {
            EXPLAINING_TRIES
        } else {
            SLOW_EXPLAINING_TRIES
        };
        search.remove_distant_steps();
        search.remove_steps();
        Some((
            run,
            search.best.plan.steps.iter().map(|step| step.id).collect(),
        ))
    });
    needed
}

impl<'a, S: Suite> Search<'a, S> {
    fn new(work: &'a Exploration<'a, S>, plan: &Plan<S>, seed: u64, broken: String) -> Self {
        Self {
            workers: Workers::new(work, serve),
            broken,
            control: None,
            tries_left: usize::MAX,
            best: Case {
                plan: plan.clone(),
                seed,
                run: OnceLock::new(),
            },
        }
    }

    fn minimise(&mut self) {
        if self.broken != Property::Expectation.to_string() {
            self.adopt(vec![self.best.plan.clone().without_expectations()]);
        }
        self.remove_distant_steps();
        loop {
            let before = self.best.plan.clone();
            self.remove_steps();
            self.repeat(|search| S::smaller(&search.best.plan));
            self.repeat(|search| search.by_run(edits::less_time));
            self.repeat(|search| edits::plainer_steps(&search.best.plan));
            self.repeat(|search| {
                search.by_run(|plan, run| {
                    edits::windows_for_times(plan, run, |plan| {
                        (!search.workers.work.out_of_time())
                            .then(|| search.run_here(plan, search.best.seed))?
                    })
                })
            });
            if !S::REPLAYS && self.best.plan.steps.len() > 2 {
                self.repeat(|search| search.by_run(edits::anchored));
            }
            if self.best.plan == before {
                break;
            }
        }
        self.adopt(vec![edits::renumbered(&self.best.plan)]);
    }

    fn remove_distant_steps(&mut self) {
        self.repeat(|search| search.by_run(edits::what_came_too_late));
        self.adopt(self.by_run(edits::far_from_the_evidence));
    }

    fn by_run(&self, edits: impl Fn(&Plan<S>, &Run<S>) -> Vec<Plan<S>>) -> Vec<Plan<S>> {
        self.best_run()
            .map_or(Vec::new(), |run| edits(&self.best.plan, &run))
    }

    fn best_run(&self) -> Option<Arc<Run<S>>> {
        let Case { plan, seed, run } = &self.best;
        let failing = || {
            self.run_here(plan, *seed)
                .filter(|run| !run.judgement.violations.is_empty())
        };
        run.get_or_init(|| failing().map(Arc::new)).clone()
    }

    /// A worker goes first, since the run may never end.
    fn run_here(&self, plan: &Plan<S>, seed: u64) -> Option<Run<S>> {
        let runner = self.workers.work.runner;
        if runner.is_isolated() {
            self.workers.ask_worker(&Job::of(plan, seed, None)).ok()?;
        }
        runner.here(|| attempt(&runner.origin("", plan, seed))).ok()
    }

    /// Removes runs of steps, halving their length whenever none can go.
    fn remove_steps(&mut self) {
        let mut length = self.best.plan.steps.len().div_ceil(2);
        while length > 0 {
            let mut start = 0;
            loop {
                let plan = &self.best.plan;
                let chunks = plan.steps.get(start..).unwrap_or_default().chunks(length);
                let ids =
                    chunks.map(|chunk| chunk.iter().map(|step| step.id).collect::<BTreeSet<_>>());
                let smaller = ids.map(|ids| plan.without(|step| ids.contains(&step.id)));
                let Some(position) = self.adopt(smaller.collect()) else {
                    break;
                };
                start += position * length;
            }
            length /= 2;
        }
    }

    fn repeat(&mut self, edits: impl Fn(&Self) -> Vec<Plan<S>>) {
        while self.adopt(edits(self)).is_some() {}
    }

    /// Takes the first of `plans` that still fails, and says which it was.
    fn adopt(&mut self, plans: Vec<Plan<S>>) -> Option<usize> {
        let best = &self.best;
        let other_seeds = match best.plan.steps.len() {
            _ if !S::REPLAYS => 0,
            0..=8 => 7,
            9..=24 => 2,
            _ => 0,
        };
        let seeds = [best.seed]
            .into_iter()
            .chain((0..).filter(|seed| *seed != best.seed).take(other_seeds));
        let changed = || {
            plans
                .iter()
                .enumerate()
                .filter(|(_, plan)| **plan != best.plan)
        };
        let tries =
            seeds.flat_map(|seed| changed().map(move |(position, plan)| (position, plan, seed)));
        let tries = Vec::from_iter(tries.take(self.tries_left).enumerate());
        // A few at a time, so that an early success spares the rest.
        let work = self.workers.work;
        let batches = tries
            .chunks(rayon::current_num_threads())
            .take_while(|_| !work.out_of_time());
        let found = { batches }.find_map(|batch| {
            batch
                .par_iter()
                .with_max_len(1)
                .find_first(|(_, (_, plan, seed))| {
                    self.breaks(plan, *seed) && self.passes_control(plan, *seed)
                })
        });
        self.tries_left -= found.map_or(tries.len(), |(number, _)| number + 1);
        let &(_, (position, plan, seed)) = found?;
        work.runner
            .progress
            .set_message(format!("{} steps", plan.steps.len()));
        self.best = Case {
            plan: plan.clone(),
            seed,
            run: OnceLock::new(),
        };
        Some(position)
    }

    /// Nothing, if the plan makes no valid file.
    fn see(&self, plan: &Plan<S>, seed: u64, control: Option<Control>) -> Option<Seen> {
        self.workers.work.runner.progress.inc(1);
        self.workers
            .call(Job::of(plan, seed, control))
            .unwrap_or_else(|wreck| {
                Some(Seen {
                    broken: Some(wreck.name().into()),
                    fired: BTreeSet::new(),
                })
            })
    }

    fn breaks(&self, plan: &Plan<S>, seed: u64) -> bool {
        self.see(plan, seed, None)
            .is_some_and(|seen| seen.broken.as_ref() == Some(&self.broken))
    }

    fn passes_control(&self, plan: &Plan<S>, seed: u64) -> bool {
        self.control.is_none()
            || self
                .see(plan, seed, self.control)
                .is_some_and(|seen| seen.broken.is_none())
    }

    /// A regression whose steps stop firing should say so, not pass.
    fn require_steps(&mut self) {
        let guarded = self.control.filter(|it| *it == Control::Guarded);
        let seen = self.see(&self.best.plan, self.best.seed, guarded);
        let fired = seen.map(|seen| seen.fired).unwrap_or_default();
        let required =
            |step: &Step<S>| fired.contains(&step.id) && (step.expect.is_none() || !step.optional);
        self.best
            .plan
            .steps
            .iter_mut()
            .for_each(|step| step.optional = !required(step));
    }
}

/// Rounds up to a whole second, which reads well in a file.
fn whole_seconds(time: Duration) -> Duration {
    Duration::from_secs(time.as_secs() + u64::from(time.subsec_nanos() > 0))
}
