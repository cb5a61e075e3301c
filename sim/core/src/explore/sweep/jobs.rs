//! What a sweep's workers do.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    points::{DOWN, RECOVERY, Recovery, Strike, Visit, visits},
    trunk::{self, Bud},
};
use crate::{
    explore::{
        Runner, Suite,
        campaign::RERUN_EVERY,
        trial::{Trial, attempt},
    },
    isolation::Wreck,
    ledger::{General, mix},
    report::{Origin, Report},
    scenario::{Operation, Plan, Scenario},
    world::Run,
};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Job {
    pub scenario: usize,
    pub seed: u64,
    /// The crash whose recovery is being swept.
    pub first: Option<Strike>,
    pub task: Task,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Task {
    /// Lists the visits of the scenario as it is.
    Survey,
    /// One that is `suspect` did not pass as a branch.
    Alone {
        strike: Strike,
        suspect: bool,
    },
    Branches(Vec<Strike>),
    /// Takes a point that passed as a branch on to its end. That counts only if it does not pass.
    Watch(Strike),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Done {
    /// The report says all that there is.
    Nothing,
    Surveyed(Vec<Visit>),
    Alone {
        fired: bool,
        recovery: Option<Recovery>,
    },
    /// Only a run from the start shows that a failure replays from its file. So a branch that did
    /// not pass is only `doubtful`.
    Branched {
        fired: u64,
        doubtful: Vec<Strike>,
        rests: Vec<Rest>,
    },
}

/// A second fault whose run ended as it came to rest.
#[derive(Serialize, Deserialize)]
pub(super) struct Rest {
    pub state: u64,
    pub first: Option<Strike>,
    pub strike: Strike,
}

/// What is being swept.
#[derive(Clone)]
pub(super) struct Subject<S: Suite> {
    pub scenarios: Vec<Scenario<S>>,
    pub operations: Vec<Operation>,
    pub depth: u8,
}

impl Job {
    /// Whether the point is among those that are run twice. Fewer second faults are, of which there
    /// are so many more.
    fn checks(&self, strike: Strike) -> bool {
        let strikes = self.first.iter().chain([&strike]);
        let hash = strikes.fold(self.seed, |hash, it| {
            mix(mix(hash, it.visit.index as u64), it.blow as u64)
        });
        hash.is_multiple_of(if self.first.is_some() {
            5 * RERUN_EVERY
        } else {
            RERUN_EVERY
        })
    }
}

impl<S: Suite> Subject<S> {
    fn plan(&self, job: &Job, last: Option<Strike>) -> Plan<S> {
        let written = self.scenarios[job.scenario].plan(job.seed);
        self.struck(written, job.first.into_iter().chain(last))
    }

    fn struck(&self, plan: Plan<S>, strikes: impl IntoIterator<Item = Strike>) -> Plan<S> {
        let mut plan = plan.without_expectations();
        let mut after = None;
        let written = plan.duration;
        for strike in strikes {
            plan.duration = self.duration(written, strike, after.is_some());
            let step = strike.step(&plan, after, &self.operations);
            after = Some(step.id);
            plan.steps.push(step);
        }
        plan
    }

    /// A first crash needs time for the second faults. A second needs none once its node is back.
    fn duration(&self, written: Duration, strike: Strike, is_second: bool) -> Duration {
        match is_second {
            true => written.max(strike.visit.at + DOWN),
            false if self.depth > 1 && strike.is_crash() => written.max(strike.visit.at + RECOVERY),
            false => written,
        }
    }

    fn origin<'a>(
        &'a self,
        runner: &'a Runner<S>,
        job: &Job,
        plan: &'a Plan<S>,
        last: Option<Strike>,
    ) -> Origin<'a, S> {
        let name = self.scenarios[job.scenario].name();
        let file = last.and_then(|strike| {
            let content = format!("{name}{}{:?}{strike:?}", job.seed, job.first);
            runner
                .keeper
                .file_for(name, self.operations[strike.visit.op].name, &content)
        });
        Origin {
            file,
            ..runner.origin(name, plan, job.seed)
        }
    }

    pub fn wrecked(&self, runner: &Runner<S>, job: &Job, wreck: Wreck) -> Report {
        let last = match job.task {
            Task::Survey => None,
            Task::Alone { strike, .. } | Task::Watch(strike) => Some(strike),
            Task::Branches(_) => return Report::default(),
        };
        Report::of_wreck(
            &self.origin(runner, job, &self.plan(job, last), last),
            wreck,
        )
    }

    pub fn serve(&self, trial: &mut Trial<S>, job: Job) -> Done {
        let done = match &job.task {
            Task::Survey => self.survey(trial, &job),
            &Task::Alone { strike, suspect } => self.alone(trial, &job, strike, suspect),
            Task::Branches(strikes) => Some(self.branches(trial, &job, strikes)),
            &Task::Watch(strike) => self.watch(trial, &job, strike),
        };
        done.unwrap_or(Done::Nothing)
    }

    fn survey(&self, trial: &mut Trial<S>, job: &Job) -> Option<Done> {
        let plan = self.plan(job, None);
        let run = trial
            .judge(&self.origin(trial.runner, job, &plan, None), true)
            .filter(Run::passed)?;
        let (healed, _) = run
            .ledger
            .general()
            .find(|(_, event)| *event == General::Healed)?;
        let end = run.ledger.entries()[healed].at;
        let visits = visits(&run, 0, &self.operations).filter(|visit| visit.at < end);
        Some(Done::Surveyed(visits.collect()))
    }

    fn alone(
        &self,
        trial: &mut Trial<S>,
        job: &Job,
        strike: Strike,
        suspect: bool,
    ) -> Option<Done> {
        let plan = self.plan(job, Some(strike));
        let origin = self.origin(trial.runner, job, &plan, Some(strike));
        let (run, added) = (
            trial.judge(&origin, suspect || job.checks(strike))?,
            plan.steps.last()?.id,
        );
        if suspect && run.passed() {
            trial.report.doubt_run(&origin, "a run went otherwise when it was forked from another, so something in it does not replay".into());
        }
        let is_point = |it: Visit| {
            (it.op, it.is_after, it.nth)
                == (strike.visit.op, strike.visit.is_after, strike.visit.nth)
        };
        if !S::REPLAYS && job.first.is_none() && !visits(&run, 0, &self.operations).any(is_point) {
            trial.report.doubt_run(
                &origin,
                "the program took another way, and never came to a point that was to be tried"
                    .into(),
            );
        }
        let deeper = self.depth > 1 && job.first.is_none() && strike.is_crash() && run.passed();
        Some(Done::Alone {
            fired: run.fired.contains(&added),
            recovery: deeper
                .then(|| Recovery::after(added, &run, &self.operations))
                .flatten(),
        })
    }

    fn watch(&self, trial: &mut Trial<S>, job: &Job, strike: Strike) -> Option<Done> {
        let plan = self.plan(job, Some(strike));
        match attempt(&trial.runner.origin("", &plan, job.seed)).is_ok_and(|run| run.passed()) {
            true => None,
            false => self.alone(trial, job, strike, true),
        }
    }

    fn branches(&self, trial: &mut Trial<S>, job: &Job, strikes: &[Strike]) -> Done {
        let written = self.scenarios[job.scenario].plan(job.seed);
        let (runner, duration) = (trial.runner, written.duration);
        let plan = self.struck(written, job.first);
        let after = job.first.and(plan.steps.last()).map(|step| step.id);
        let buds = strikes.iter().map(|&strike| Bud {
            index: strike.visit.index,
            step: strike.step(&plan, after, &self.operations),
            duration: self.duration(duration, strike, after.is_some()),
            shares_ending: job.first.is_some() && !job.checks(strike),
        });
        let branches = trunk::grow(
            &self.origin(runner, job, &plan, None),
            buds.collect(),
            runner.hang_after,
        );
        let (mut fired, mut doubtful, mut rests) = (0, Vec::new(), Vec::new());
        for (&strike, branch) in strikes.iter().zip(branches) {
            let replays = |digest| {
                trial.report.count_rerun();
                attempt(&runner.origin("", &self.plan(job, Some(strike)), job.seed))
                    .is_ok_and(|run| run.digest == digest)
            };
            match branch.filter(|passed| !job.checks(strike) || { replays }(passed.digest)) {
                Some(passed) => {
                    fired += u64::from(passed.fired);
                    trial.report.absorb(passed.report);
                    rests.extend(passed.rested.map(|state| Rest {
                        state,
                        first: job.first,
                        strike,
                    }));
                }
                None => doubtful.push(strike),
            }
        }
        Done::Branched {
            fired,
            doubtful,
            rests,
        }
    }
}
