//! Makes a failing plan as small as it can while the same thing breaks.
//!
//! An edit shifts the schedule, so the smaller the plan, the more seeds each edit is given.

mod edits;

use std::{collections::BTreeSet, time::Duration};

use rayon::iter::{
    IndexedParallelIterator, IntoParallelIterator, IntoParallelRefIterator, ParallelIterator,
};

use super::{Runner, Suite, runner::Exploration};
use crate::{
    judge::Property,
    report::Origin,
    scenario::{Plan, Scenario, Step},
    world::{Options, Run},
};

/// How many seeds that played no part in the search the result is tried under.
const FRESH_SEEDS: u64 = 50;
/// A search that ran out of time leaves a plan that is slow to run.
const FRESH_SEEDS_WHEN_LATE: u64 = 10;
const FIRST_FRESH_SEED: u64 = 1 << 32;

pub(crate) struct Shrunk<S: Suite> {
    pub broken: Property,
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
    run: Run<S>,
}

struct Search<'a, S: Suite> {
    work: &'a Exploration<'a, S>,
    scenario: &'a str,
    broken: Property,
    /// With a guard off, a plan must also pass with it on, or the search could drift to another bug.
    control: Option<Options<S>>,
    best: Case<S>,
}

/// Nothing, if the seed does not fail.
pub(crate) fn shrink<S: Suite>(
    runner: &Runner<S>,
    scenario: &Scenario<S>,
    seed: u64,
) -> Option<Shrunk<S>> {
    let (report, shrunk) = runner.explore(|work| {
        let before = scenario.plan(seed);
        let run = work
            .run(&runner.origin(scenario.name(), &before, seed))
            .ok()?;
        let broken = run.judgement.violations.first()?.property.clone();
        let control = runner.options.without.map(|_| Options {
            without: None,
            ..runner.options.clone()
        });
        let best = Case {
            plan: before.clone(),
            seed,
            run,
        };
        let mut search = Search {
            work,
            scenario: scenario.name(),
            broken,
            control,
            best,
        };
        if !search.passes_control(&before, seed) {
            search.control = None;
        }
        search.minimise();
        let cut_short = work.out_of_time();
        search.require_steps();

        let tried = if cut_short {
            FRESH_SEEDS_WHEN_LATE
        } else {
            FRESH_SEEDS
        };
        let fresh = (FIRST_FRESH_SEED..FIRST_FRESH_SEED + tried).into_par_iter();
        let reproduced = fresh
            .filter_map(|seed| search.breaks(&search.best.plan, seed))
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

impl<S: Suite> Search<'_, S> {
    fn minimise(&mut self) {
        if self.broken != Property::Expectation {
            self.adopt(vec![self.best.plan.clone().without_expectations()]);
        }
        self.repeat(|case| edits::what_came_too_late(&case.plan, &case.run));
        self.adopt(edits::far_from_the_evidence(
            &self.best.plan,
            &self.best.run,
        ));
        loop {
            let before = self.best.plan.clone();
            self.remove_steps();
            self.repeat(|case| S::smaller(&case.plan));
            self.repeat(|case| edits::less_time(&case.plan, &case.run));

            self.repeat(|case| edits::plainer_steps(&case.plan));
            let (work, scenario) = (self.work, self.scenario);
            self.repeat(|case| {
                edits::windows_for_times(&case.plan, &case.run, |plan| {
                    let origin = work.runner.origin(scenario, plan, case.seed);
                    (!work.out_of_time()).then(|| work.run(&origin).ok())?
                })
            });
            if self.best.plan == before {
                break;
            }
        }
        self.adopt(vec![edits::renumbered(&self.best.plan)]);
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

    fn repeat(&mut self, edits: impl Fn(&Case<S>) -> Vec<Plan<S>>) {
        while self.adopt(edits(&self.best)).is_some() {}
    }

    /// Takes the first of `plans` that still fails, and says which it was.
    fn adopt(&mut self, plans: Vec<Plan<S>>) -> Option<usize> {
        let best = &self.best;
        let other_seeds = match best.plan.steps.len() {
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
        let tries: Vec<_> = seeds
            .flat_map(|seed| changed().map(move |(position, plan)| (position, plan, seed)))
            .collect();
        // A few at a time, so that an early success spares the rest.
        let batches = tries
            .chunks(rayon::current_num_threads())
            .take_while(|_| !self.work.out_of_time());
        let found = { batches }.find_map(|batch| {
            batch
                .par_iter()
                .with_max_len(1)
                .find_map_first(|&(position, plan, seed)| {
                    let run = self
                        .breaks(plan, seed)
                        .filter(|_| self.passes_control(plan, seed))?;
                    Some((
                        position,
                        Case {
                            plan: plan.clone(),
                            seed,
                            run,
                        },
                    ))
                })
        });
        let (position, case) = found?;
        self.work
            .runner
            .progress
            .set_message(format!("{} steps", case.plan.steps.len()));
        self.best = case;
        Some(position)
    }

    fn breaks(&self, plan: &Plan<S>, seed: u64) -> Option<Run<S>> {
        self.work.runner.progress.inc(1);
        let run = self
            .work
            .run(&self.work.runner.origin(self.scenario, plan, seed))
            .ok()?;
        (run.judgement.violations.first()?.property == self.broken).then_some(run)
    }

    fn control_run(&self, plan: &Plan<S>, seed: u64) -> Option<Run<S>> {
        let options = self.control.as_ref()?;
        self.work
            .run(&Origin {
                options,
                ..self.work.runner.origin(self.scenario, plan, seed)
            })
            .ok()
    }

    fn passes_control(&self, plan: &Plan<S>, seed: u64) -> bool {
        self.control.is_none()
            || self
                .control_run(plan, seed)
                .is_some_and(|run| run.judgement.violations.is_empty())
    }

    /// A regression whose steps stop firing should say so, not pass.
    fn require_steps(&mut self) {
        let control = self.control_run(&self.best.plan, self.best.seed);
        let fired = &control.as_ref().unwrap_or(&self.best.run).fired;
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
