//! Runs scenarios under many seeds.

use std::{io, ops::Range, path::Path, time::Duration};

use rayon::iter::{ParallelBridge, ParallelIterator};

use super::{
    Gate, Runner, Seeds, Suite, Sweep, findings::shrink_failure, parse_guard, parse_log_filter,
    parse_seed, runner::Exploration, save_findings,
};
use crate::{
    judge::Custom,
    ledger::Ledger,
    report::{Failure, Origin, Report},
    scenario::{Armed, OwnAction, Plan, Scenario, Step},
    world::Run,
};

/// One seed in this many runs twice, to show that it replays.
pub(super) const RERUN_EVERY: u64 = 20;

/// Scenarios, and the seeds to run them under.
#[derive(Clone, Debug)]
#[must_use = "a campaign does nothing until it is run"]
pub struct Campaign<S: Suite> {
    scenarios: Vec<Scenario<S>>,
    pub(crate) seeds: Seeds,
    pub(crate) runner: Runner<S>,
}

impl<S: Suite> Campaign<S> {
    /// Each scenario runs under the seeds that it asks for, on every core.
    pub fn new(scenarios: impl IntoIterator<Item = Scenario<S>>) -> Self {
        Self {
            scenarios: scenarios.into_iter().collect(),
            seeds: Seeds::AsWritten,
            runner: Runner::default(),
        }
    }

    pub(crate) fn on(runner: Runner<S>, scenarios: &[Scenario<S>], seeds: Seeds) -> Self {
        Self {
            scenarios: scenarios.to_vec(),
            seeds,
            runner,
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
        self.explore().conclude()
    }

    /// Crashes before and after every write and call, and fails every write, under each of the seeds
    /// that were set, or else one. Each kind of failure is shrunk, and saved in the folder `out`.
    pub fn sweep(&self, out: impl AsRef<Path>) -> io::Result<Report> {
        let sweep = Sweep {
            runner: self.runner.clone(),
            seeds: Some(self.seeds.clone()).filter(|seeds| *seeds != Seeds::AsWritten),
            depth: 1,
            from: Duration::ZERO,
            routine: false,
            distinct: false,
            out: out.as_ref().into(),
        };
        let mut report = sweep.run(&self.scenarios);
        save_findings(&self.runner, &mut report, out.as_ref())?;
        Ok(report)
    }

    /// The release gate: scenarios, guards and a sweep. Failures are shrunk, and saved in `out`.
    pub fn gate(&self, out: impl AsRef<Path>) -> io::Result<Report> {
        let gate = Gate {
            runner: self.runner.clone(),
            seeds: self.seeds.clone(),
            fresh: None,
            exhaustive: false,
            out: out.as_ref().into(),
        };
        let mut report = gate.run(&self.scenarios);
        save_findings(&self.runner, &mut report, out.as_ref())?;
        Ok(report)
    }

    /// The smallest scenario file that fails as `failure` does, unless that does not come again.
    pub fn shrink(&self, failure: &Failure) -> Option<String> {
        let shrunk = shrink_failure(&self.runner, failure)?;
        Some(shrunk.to_scenario_file(&self.runner, &failure.scenario, failure.seed))
    }

    /// Leaves open whether every scenario ran and every step fired, since more runs may follow.
    pub(crate) fn explore(&self) -> Report {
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
            let runs = self.seeds.in_turn(self.scenarios.iter().collect());
            runs.take_while(|_| !work.out_of_time())
                .par_bridge()
                .for_each(|(scenario, seed)| {
                    if self.runner.owns(scenario.name(), seed) {
                        run_seed(work, scenario, seed);
                    }
                    self.runner.progress.inc(1);
                });
        });
        report
    }
}

fn run_seed<S: Suite>(work: &Exploration<S>, scenario: &Scenario<S>, seed: u64) {
    let plan = scenario.plan(seed);
    let origin = work.runner.origin(scenario.name(), &plan, seed);
    let Some(run) = work.judge(&origin, seed.is_multiple_of(RERUN_EVERY)) else {
        return;
    };
    if origin.options.log.is_some() {
        work.show(&origin, &run);
    }
    doubt_unmet_expectations(work, &origin, &run);
    let mut report = work.report();
    for step in plan
        .steps
        .iter()
        .filter(|step| !step.optional && !must_always_fire(step))
    {
        let waiting = (!run.fired.contains(&step.id)).then(|| waiting(step));
        report.await_step(scenario.name(), step.id, waiting);
    }
}

/// A step that asserts something proves nothing in a run where it does not fire.
fn doubt_unmet_expectations<S: Suite>(work: &Exploration<S>, origin: &Origin<S>, run: &Run<S>) {
    if !run.judgement.violations.is_empty() || run.unfinished.is_some() {
        return;
    }
    let mut required = origin
        .plan
        .steps
        .iter()
        .filter(|step| !step.optional && must_always_fire(step));
    if let Some(step) = required.find(|step| !run.fired.contains(&step.id)) {
        let cause = format!("{} expects something, and did not fire", waiting(step));
        work.report()
            .add_doubt(origin.scenario, cause, Some(origin));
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
        self.explore(|work| {
            let origin = self.origin(scenario, plan, seed);
            let run = work.judge(&origin, true)?;
            doubt_unmet_expectations(work, &origin, &run);
            Some(run)
        })
    }
}
