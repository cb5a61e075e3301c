//! Runs scenarios under many seeds.

use std::{collections::BTreeMap, ops::Range, sync::Mutex};

use rayon::iter::{ParallelBridge, ParallelIterator};

use super::{Rig, Seeds, parse_guard, parse_log_filter, parse_seed, rig::Bench};
use crate::{
    check::Custom,
    ledger::Ledger,
    report::{Origin, Report},
    scenario::{Action, Armed, Plan, Scenario, Step, StepId},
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

/// For each step that must fire in some seed: nothing once it has, and until then its description.
type Unfired<'a> = Mutex<BTreeMap<(&'a str, StepId), Option<String>>>;

impl Campaign {
    /// Each scenario runs under the seeds that it asks for, on every core.
    pub fn new(scenarios: impl IntoIterator<Item = Scenario>) -> Self {
        Self {
            scenarios: scenarios.into_iter().collect(),
            seeds: Seeds::AsWritten,
            rig: Rig::default(),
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
        let total = self
            .scenarios
            .iter()
            .map(|scenario| self.seeds.count(scenario));
        if self.rig.budget.is_none() {
            self.rig
                .progress
                .set_length(total.fold(0, u64::saturating_add));
        }
        let unfired = Unfired::default();
        let (report, ()) = self.rig.explore(|bench| {
            let runs = self.seeds.in_turn(self.scenarios.iter().collect());
            runs.take_while(|_| !bench.out_of_time())
                .par_bridge()
                .for_each(|(scenario, seed)| {
                    run_seed(bench, scenario, seed, &unfired);
                    self.rig.progress.inc(1);
                });
            self.doubt_what_never_happened(bench, &unfired);
        });
        report
    }

    fn doubt_what_never_happened(&self, bench: &Bench, unfired: &Unfired) {
        let mut report = bench.report();
        for scenario in &self.scenarios {
            if !report.has_run(scenario.name()) {
                report.add_doubt(scenario.name(), "no seed was run".into(), None);
            }
        }
        let unfired = std::mem::take(&mut *unfired.lock().expect("no run is in progress"));
        // A run that breaks stops early, so its later steps are not to blame.
        let mut unfired: Vec<_> = unfired.into_iter().collect();
        unfired.retain(|((scenario, _), _)| report.has_passed(scenario));
        for ((scenario, _), step) in unfired {
            if let Some(step) = step {
                report.add_doubt(scenario, format!("{step} fired in no seed"), None);
            }
        }
    }
}

fn run_seed<'a>(bench: &Bench, scenario: &'a Scenario, seed: u64, unfired: &Unfired<'a>) {
    let plan = scenario.plan(seed);
    let origin = bench.rig.origin(scenario.name(), &plan, seed);
    let Some(run) = bench.judge(&origin, seed.is_multiple_of(RERUN_EVERY)) else {
        return;
    };
    if origin.options.log.is_some() {
        bench.show(&origin, &run);
    }
    doubt_unmet_expectations(bench, &origin, &run);
    let mut unfired = unfired.lock().expect("nothing panics while holding it");
    for step in plan
        .steps
        .iter()
        .filter(|step| !step.optional && !must_always_fire(step))
    {
        let key = (scenario.name(), step.id);
        if run.fired.contains(&step.id) {
            unfired.insert(key, None);
        } else {
            unfired.entry(key).or_insert_with(|| Some(waiting(step)));
        }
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
