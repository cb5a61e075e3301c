//! Runs scenarios under many seeds.

use std::{io, ops::Range, path::Path, time::Duration};

use rayon::iter::{ParallelBridge, ParallelIterator};

use super::{
    Gate, Guided, Keeper, Runner, Seeds, Suite, Sweep, add_findings,
    findings::shrink_failure,
    parse_guard, parse_log_filter, parse_seed,
    trial::{Trial, attempt},
    workers::Workers,
};
use crate::{
    judge::Custom,
    ledger::Ledger,
    report::{Failure, Origin, Report, Timeline},
    scenario::{Armed, OwnAction, Plan, Scenario, Step},
    world::Run,
};

/// One seed in this many runs twice, to show that it replays.
pub(super) const RERUN_EVERY: u64 = 20;

/// Scenarios, and the seeds to run them under.
#[derive(Clone, Debug)]
#[must_use = "a campaign does nothing until it is run"]
pub struct Campaign<S: Suite> {
    pub(super) scenarios: Vec<Scenario<S>>,
    pub(crate) seeds: Seeds,
    pub(crate) runner: Runner<S>,
    /// Whether `expect` and `check` count.
    pub(crate) expects: bool,
}

impl<S: Suite> Campaign<S> {
    /// Each scenario runs under the seeds that it asks for, on every core.
    pub fn new(scenarios: impl IntoIterator<Item = Scenario<S>>) -> Self {
        Self {
            scenarios: scenarios.into_iter().collect(),
            seeds: Seeds::AsWritten,
            runner: Runner::default(),
            expects: true,
        }
    }

    pub(crate) fn on(runner: Runner<S>, scenarios: &[Scenario<S>], seeds: Seeds) -> Self {
        Self {
            scenarios: scenarios.to_vec(),
            seeds,
            runner,
            expects: true,
        }
    }

    /// Runs exactly these seeds.
    pub fn seeds(self, seeds: Range<u64>) -> Self {
        Self {
            seeds: Seeds::Exactly(seeds),
            ..self
        }
    }

    /// Runs this many seeds at a time.
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.runner.jobs = jobs;
        self
    }

    /// Switches one of the system's guards off. It panics if there is none of that name.
    #[track_caller]
    pub fn without(mut self, guard: impl Into<&'static str>) -> Self {
        self.runner.options.without =
            Some(parse_guard::<S>(guard.into()).unwrap_or_else(|cause| panic!("{cause}")));
        self
    }

    /// Adds an invariant, judged at the end of each run. When broken, `check` says what it saw.
    pub fn invariant(
        mut self,
        name: &str,
        check: impl Fn(&Ledger<S::Event>) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.runner.options.invariants.push(Custom {
            name: name.into(),
            check: std::sync::Arc::new(check),
        });
        self
    }

    /// Saves each failure in `folder` as soon as it is found, and runs those saved earlier first.
    pub fn saving(mut self, folder: impl AsRef<Path>) -> Self {
        self.runner.keeper = Keeper::new(folder.as_ref(), false);
        self
    }

    /// Sets how long code may run without reaching an `await`, instead of 10 s. With zero, runs are
    /// made in this process, where a debugger or a test's captured output sees them.
    pub fn hang_after(mut self, limit: Duration) -> Self {
        self.runner.hang_after = limit;
        self
    }

    /// Sets how printed commands start, where that is not `pinfall`.
    pub fn program(mut self, program: &str) -> Self {
        self.runner.program = program.to_owned();
        self
    }

    /// Lets `PINFALL_SEED`, `PINFALL_SEEDS`, `PINFALL_WITHOUT` and `RUST_LOG` override what has been
    /// set so far, as `--seed`, `--seeds`, `--without` and `--log` do.
    pub fn with_environment(mut self) -> Result<Self, String> {
        fn read<T>(
            name: &str,
            parse: impl Fn(&str) -> Result<T, String>,
        ) -> Result<Option<T>, String> {
            let value = std::env::var_os(name).filter(|value| !value.is_empty());
            value
                .map(|value| {
                    parse(&value.to_string_lossy()).map_err(|cause| format!("{name}: {cause}"))
                })
                .transpose()
        }
        let one = read("PINFALL_SEED", parse_seed)?.map(Seeds::One);
        self.seeds = one
            .or(read("PINFALL_SEEDS", str::parse)?)
            .unwrap_or(self.seeds);
        let options = &mut self.runner.options;
        options.without = read("PINFALL_WITHOUT", parse_guard::<S>)?.or(options.without);
        options.log = read("RUST_LOG", parse_log_filter)?;
        Ok(self)
    }

    /// Makes the runs. The report does not depend on the number of jobs.
    pub fn run(&self) -> Report {
        self.runner.explained(self.try_seeds().conclude())
    }

    /// Crashes before and after every write and call, and fails every write, under each of the seeds
    /// that were set, or else one. Each kind of failure is shrunk, and saved in the folder `out`.
    pub fn sweep(&self, out: impl AsRef<Path>) -> io::Result<Report> {
        let sweep = Sweep {
            seeds: Some(self.seeds.clone()).filter(|seeds| *seeds != Seeds::AsWritten),
            ..Sweep::new(self.clone().saving(&out).runner)
        };
        self.with_findings(sweep.run(&self.scenarios), out.as_ref())
    }

    /// Makes this many runs, each a variation of one that reached something new. The first seed that
    /// was set decides the search. Each kind of failure is shrunk, and saved in the folder `out`.
    pub fn explore(&self, runs: u64, out: impl AsRef<Path>) -> io::Result<Report> {
        let mut seeds = self
            .scenarios
            .iter()
            .flat_map(|scenario| self.seeds.of(scenario));
        let guided = Guided {
            runner: self.clone().saving(&out).runner,
            seed: seeds.next().unwrap_or(0),
            runs: Some(runs),
            corpus: Default::default(),
        };
        self.with_findings(guided.run(&self.scenarios), out.as_ref())
    }

    /// The release gate: scenarios, guards and a sweep. Failures are shrunk, and saved in `out`.
    pub fn gate(&self, out: impl AsRef<Path>) -> io::Result<Report> {
        let gate = Gate {
            runner: self
                .clone()
                .saving(out.as_ref().join(Gate::<S>::FOUND))
                .runner,
            seeds: self.seeds.clone(),
            search: None,
            exhaustive: false,
        };
        self.with_findings(gate.run(&self.scenarios), out.as_ref())
    }

    fn with_findings(&self, report: Report, out: &Path) -> io::Result<Report> {
        let mut report = self.runner.explained(report);
        add_findings(&self.runner, &mut report, out).map(|()| report)
    }

    /// The smallest scenario file that fails as `failure` does, unless that does not come again.
    pub fn shrink(&self, failure: &Failure) -> Option<String> {
        let shrunk = shrink_failure(&self.runner, failure)?;
        Some(shrunk.to_scenario_file(&self.runner, &failure.scenario, failure.seed))
    }

    /// Leaves open whether every scenario ran and every step fired, since more runs may follow.
    pub(crate) fn try_seeds(&self) -> Report {
        if self.runner.budget.is_none() {
            let counts = self
                .scenarios
                .iter()
                .map(|scenario| self.seeds.count(scenario));
            let total = counts.fold(0, u64::saturating_add);
            self.runner.progress.set_length(total);
        }
        let (report, ()) = self.runner.explore(|work| {
            for scenario in &self.scenarios {
                work.report().await_run(scenario.name());
            }
            let copy = self.clone();
            let workers = Workers::new(work, move |trial, (position, seed): (usize, u64)| {
                copy.run_seed(trial, &copy.scenarios[position], seed)
            });
            let try_seed = |position: usize, seed| {
                let scenario = &self.scenarios[position];
                match workers.call((position, seed)) {
                    Ok(timeline) => timeline.iter().for_each(|text| work.tell(text)),
                    Err(wreck) => {
                        let plan = self.plan(scenario, seed);
                        work.absorb(Report::of_wreck(
                            &self.runner.origin(scenario.name(), &plan, seed),
                            wreck,
                        ));
                    }
                }
            };
            let ahead = self.retry_earlier(work);
            let runs = self
                .seeds
                .in_turn((0..self.scenarios.len()).collect(), &self.scenarios);
            let runs = ahead
                .iter()
                .copied()
                .chain(runs.filter(|run| !ahead.contains(run)));
            runs.take_while(|_| !work.out_of_time())
                .inspect(|&(_, seed)| {
                    if let Seeds::Onward(first) = self.seeds
                        && seed >= first
                        && self.scenarios.iter().all(|it| it.seed() != Some(seed))
                    {
                        work.report().note_new_seeds(first..seed + 1);
                    }
                })
                .par_bridge()
                .for_each(|(position, seed)| {
                    if self.runner.owns(self.scenarios[position].name(), seed) {
                        try_seed(position, seed);
                    }
                    self.runner.progress.inc(1);
                });
        });
        report
    }

    pub(super) fn plan(&self, scenario: &Scenario<S>, seed: u64) -> Plan<S> {
        match self.expects {
            true => scenario.plan(seed),
            false => scenario.plan(seed).without_expectations(),
        }
    }

    /// Returns the run's timeline, if there is a log.
    fn run_seed(&self, trial: &mut Trial<S>, scenario: &Scenario<S>, seed: u64) -> Option<String> {
        let (name, plan) = (scenario.name(), self.plan(scenario, seed));
        let origin = trial.runner.origin(name, &plan, seed);
        let run = trial.judge(&origin, seed.is_multiple_of(RERUN_EVERY))?;
        doubt_unmet_expectations(&mut trial.report, &origin, &run);
        for step in plan
            .steps
            .iter()
            .filter(|step| !step.optional && !must_always_fire(step))
        {
            let waiting = (!run.fired.contains(&step.id)).then(|| waiting(step));
            trial.report.await_step(name, step.id, waiting);
        }
        let log = origin.options.log.as_ref();
        log.map(|_| format!("{name}, seed {seed}\n{}", Timeline::new(&plan, &run)))
    }
}

/// A step that asserts something proves nothing in a run where it does not fire.
fn doubt_unmet_expectations<S: Suite>(report: &mut Report, origin: &Origin<S>, run: &Run<S>) {
    if !run.passed() {
        return;
    }
    let mut required = origin
        .plan
        .steps
        .iter()
        .filter(|step| !step.optional && must_always_fire(step));
    if let Some(step) = required.find(|step| !run.fired.contains(&step.id)) {
        let cause = format!("{} expects something, and did not fire", waiting(step));
        report.doubt_run(origin, cause);
    }
}

fn must_always_fire<S: Suite>(step: &Step<S>) -> bool {
    step.expect.is_some() || step.own().is_some_and(OwnAction::asserts)
}

/// Names a step and what it waited for, in words that no draw changes.
fn waiting<S: Suite>(step: &Step<S>) -> String {
    let trigger = match (&step.trigger.watch, step.trigger.armed) {
        (Some(watch), _) => format!(" when {}", watch.point),
        (None, Armed::After { step, .. }) => format!(" after step {step}"),
        (None, Armed::At(_)) => String::new(),
    };
    format!("{} ({}{trigger})", step.label(), step.action.name())
}

impl<S: Suite> Runner<S> {
    /// Runs one seed twice, and returns the first run beside its report.
    pub fn replay(&self, scenario: &str, plan: &Plan<S>, seed: u64) -> (Report, Option<Run<S>>) {
        let judge = |trial: &mut Trial<S>| {
            let origin = trial.runner.origin(scenario, plan, seed);
            let run = trial.judge(&origin, true)?;
            doubt_unmet_expectations(&mut trial.report, &origin, &run);
            Some(run)
        };
        let (report, run) = self.explore(|work| {
            let origin = self.origin(scenario, plan, seed);
            // A ledger cannot leave its process, so a worker only shows that the run ends.
            let copy = plan.clone();
            let ahead = Workers::new(work, move |trial, ()| {
                drop(attempt(&trial.runner.origin("", &copy, seed)))
            });
            if self.is_isolated()
                && let Err(wreck) = ahead.ask_worker(&())
            {
                work.absorb(Report::of_wreck(&origin, wreck));
                return None;
            }
            let mut trial = Trial::new(self);
            let run = self.here(|| judge(&mut trial));
            work.absorb(trial.report);
            run
        });
        (self.explained(report), run)
    }
}
