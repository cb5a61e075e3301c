//! Runs scenarios under many seeds.

use std::ops::Range;

use rayon::iter::{ParallelBridge, ParallelIterator};

use super::{Rig, Seeds, parse_guard, parse_log_filter, parse_seed, rig::Bench};
use crate::{
    check::Custom,
    ledger::Ledger,
    report::{Origin, Report},
    scenario::{Action, Armed, Plan, Scenario, Step},
    world::{Guard, Run},
};

/// One seed in this many runs twice, to show that it replays.
pub(super) const RERUN_EVERY: u64 = 20;

/// Scenarios, and the seeds to run them under.
#[derive(Clone, Debug)]
#[must_use = "a campaign does nothing until it is run"]
pub struct Campaign {
    scenarios: Vec<Scenario>,
    pub(crate) seeds: Seeds,
    pub(crate) rig: Rig,
}

impl Campaign {
    /// Each scenario runs under the seeds that it asks for, on every core.
    pub fn new(scenarios: impl IntoIterator<Item = Scenario>) -> Self {
        Self {
            scenarios: scenarios.into_iter().collect(),
            seeds: Seeds::AsWritten,
            rig: Rig::default(),
        }
    }

    pub(crate) fn on(rig: Rig, scenarios: &[Scenario], seeds: Seeds) -> Self {
        Self {
            scenarios: scenarios.to_vec(),
            seeds,
            rig,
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
        self.rig.jobs = jobs;
        self
    }

    /// Switches one of the gateway's guards off.
    pub fn without(mut self, guard: Guard) -> Self {
        self.rig.options.without = Some(guard);
        self
    }

    /// Adds an invariant, judged at the end of each run. When broken, `check` says what it saw.
    pub fn invariant(
        mut self,
        name: &str,
        check: impl Fn(&Ledger) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.rig.options.invariants.push(Custom::new(name, check));
        self
    }

    /// Sets how printed commands start, where that is not `pinfall`.
    pub fn program(mut self, program: &str) -> Self {
        self.rig.program = program.to_owned();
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
        let options = &mut self.rig.options;
        options.without = read("PINFALL_WITHOUT", parse_guard)?.or(options.without);
        options.log = read("RUST_LOG", parse_log_filter)?;
        Ok(self)
    }

    /// Makes the runs. The report does not depend on the number of jobs.
    pub fn run(&self) -> Report {
        self.explore().conclude()
    }

    /// Leaves open whether every scenario ran and every step fired, since more runs may follow.
    pub(crate) fn explore(&self) -> Report {
        if self.rig.budget.is_none() {
            let counts = self
                .scenarios
                .iter()
                .map(|scenario| self.seeds.count(scenario));
            let total = counts.fold(0, u64::saturating_add);
            self.rig.progress.set_length(total);
        }
        let (report, ()) = self.rig.explore(|bench| {
            for scenario in &self.scenarios {
                bench.report().await_run(scenario.name());
            }
            let runs = self.seeds.in_turn(self.scenarios.iter().collect());
            runs.take_while(|_| !bench.out_of_time())
                .par_bridge()
                .for_each(|(scenario, seed)| {
                    if self.rig.owns(scenario.name(), seed) {
                        run_seed(bench, scenario, seed);
                    }
                    self.rig.progress.inc(1);
                });
        });
        report
    }
}

fn run_seed(bench: &Bench, scenario: &Scenario, seed: u64) {
    let plan = scenario.plan(seed);
    let origin = bench.rig.origin(scenario.name(), &plan, seed);
    let Some(run) = bench.judge(&origin, seed.is_multiple_of(RERUN_EVERY)) else {
        return;
    };
    if origin.options.log.is_some() {
        bench.show(&origin, &run);
    }
    doubt_unmet_expectations(bench, &origin, &run);
    let mut report = bench.report();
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
fn doubt_unmet_expectations(bench: &Bench, origin: &Origin, run: &Run) {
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
        bench
            .report()
            .add_doubt(origin.scenario, cause, Some(origin));
    }
}

fn must_always_fire(step: &Step) -> bool {
    step.expect.is_some() || matches!(step.action, Action::Check(_))
}

/// Names a step and what it waited for, in words that no draw changes.
fn waiting(step: &Step) -> String {
    let trigger = match (&step.trigger.watch, step.trigger.armed) {
        (Some(watch), _) => format!(" when {}", watch.point),
        (None, Armed::After { step, .. }) => format!(" after step {step}"),
        (None, Armed::At(_)) => String::new(),
    };
    format!("{} ({}{trigger})", step.label(), step.action.name())
}

impl Rig {
    /// Runs one seed twice, and returns the first run beside its report.
    pub fn replay(&self, scenario: &str, plan: &Plan, seed: u64) -> (Report, Option<Run>) {
        self.explore(|bench| {
            let origin = self.origin(scenario, plan, seed);
            let run = bench.judge(&origin, true)?;
            doubt_unmet_expectations(bench, &origin, &run);
            Some(run)
        })
    }
}
