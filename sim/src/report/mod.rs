//! What came of many runs, as data. Text and JSON are renderings of it.
//!
//! A report takes runs in any order and comes out the same, and its size does not grow with them.

mod coverage;
mod failure;
mod text;
mod timeline;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Serialize, Serializer};

pub use self::failure::Failure;
pub(crate) use self::{
    coverage::Coverage,
    failure::Origin,
    text::{Count, CoverageTables},
    timeline::Timeline,
};
use crate::{scenario::Plan, world::Run};

/// Of the failures of one kind in one scenario, those with the lowest seeds are kept.
const FAILURES_KEPT: usize = 3;

/// How a scenario or a whole report came out. The later variant outranks the earlier.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    #[default]
    Pass,
    /// A step did not fire as required, a run was unfinished, or nothing ran.
    Inconclusive,
    /// An invariant or expectation broke, a process panicked, or a rerun differed.
    Violated,
}

/// What came of a campaign. `Display` gives the text that `pinfall run` prints.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    format: Format,
    version: Version,
    verdict: Verdict,
    runs: u64,
    /// Runs made a second time to check that they replay. They count nowhere else.
    reruns: u64,
    #[serde(rename = "simulated_seconds", serialize_with = "seconds")]
    simulated: Duration,
    #[serde(rename = "wall_seconds", serialize_with = "seconds")]
    wall: Duration,
    #[serde(serialize_with = "hexadecimal")]
    digest: u64,
    scenarios: BTreeMap<String, Outcome>,
    failures: Vec<Failure>,
    #[serde(flatten)]
    coverage: Coverage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sweep: Option<Points>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) guards: BTreeMap<&'static str, Catch>,
}

/// The version of the JSON report's layout. Adding a key does not raise it.
#[derive(Clone, Debug, Serialize)]
struct Format(u32);

impl Default for Format {
    fn default() -> Self {
        Self(1)
    }
}

/// How one scenario fared.
#[derive(Clone, Debug, Default, Serialize)]
struct Outcome {
    verdict: Verdict,
    runs: u64,
    /// Failing runs, by the first thing that they broke.
    failed: BTreeMap<String, u64>,
    /// Why it is not a pass although nothing broke, by cause.
    inconclusive: BTreeMap<String, Doubt>,
}

#[derive(Clone, Debug, Default, Serialize)]
struct Doubt {
    runs: u64,
    /// The lowest such seed, and the command that shows it.
    seed: Option<u64>,
    replay: Option<String>,
    #[serde(skip)]
    file: Option<(PathBuf, String)>,
}

/// How much of a sweep was done. A point is one fault at one side of one operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Points {
    pub found: u64,
    pub tried: u64,
    pub left: u64,
    /// Those left because they only repeat a heartbeat or a lease renewal.
    pub routine: u64,
}

/// What came of switching one guard off.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Catch {
    pub caught_by: Option<&'static str>,
    /// The invariant that is meant to catch it.
    pub expected: &'static str,
    pub runs: u64,
    pub scenario: Option<String>,
    pub seed: Option<u64>,
    pub replay: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
struct Version(&'static str);

impl Default for Version {
    fn default() -> Self {
        Self(env!("CARGO_PKG_VERSION"))
    }
}

impl Report {
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub fn runs(&self) -> u64 {
        self.runs
    }

    /// The wrapping sum of every run's hash.
    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// For each scenario and each thing broken, the failures with the lowest seeds.
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }

    /// The windows in which no process was crashed.
    pub fn windows_missed(&self) -> Vec<&'static str> {
        self.coverage.windows_missed()
    }

    /// Panics with the report's text, unless it is a pass.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.verdict == Verdict::Pass, "\n{self}");
    }

    pub(crate) fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    /// The files that the report's commands name and that do not exist yet, with their contents.
    pub(crate) fn plans_to_save(&self) -> impl Iterator<Item = (&Path, &str)> {
        let failures = self
            .failures
            .iter()
            .filter_map(|failure| Some((failure.file.as_deref()?, &*failure.plan)));
        let doubts = self
            .scenarios
            .values()
            .flat_map(|outcome| outcome.inconclusive.values());
        failures.chain(
            doubts.filter_map(|doubt| doubt.file.as_ref().map(|(file, plan)| (&**file, &**plan))),
        )
    }

    pub(crate) fn count_run(&mut self, scenario: &str, plan: &Plan, run: &Run) {
        self.runs += 1;
        self.simulated += run.simulated;
        self.digest = self.digest.wrapping_add(run.digest);
        self.coverage.add(plan, run);
        self.outcome(scenario).runs += 1;
    }

    /// Counts a run that left nothing to look at.
    pub(crate) fn count_wreck(&mut self, scenario: &str) {
        self.runs += 1;
        self.outcome(scenario).runs += 1;
    }

    pub(crate) fn count_rerun(&mut self) {
        self.reruns += 1;
    }

    pub(crate) fn add_failure(&mut self, failure: Failure) {
        let outcome = self.outcome(&failure.scenario);
        outcome.verdict = Verdict::Violated;
        *outcome.failed.entry(failure.invariant.clone()).or_default() += 1;

        let first_of_kind = self
            .failures
            .partition_point(|kept| kept.kind() < failure.kind());
        let position = self
            .failures
            .partition_point(|kept| kept.rank() < failure.rank());
        self.failures.insert(position, failure);
        let surplus = first_of_kind + FAILURES_KEPT;
        if self.failures.get(surplus).map(Failure::kind) == Some(self.failures[position].kind()) {
            self.failures.remove(surplus);
        }
    }

    /// `origin` is the run in question, unless the doubt is about all of them.
    pub(crate) fn add_doubt(&mut self, scenario: &str, cause: String, origin: Option<&Origin>) {
        let outcome = self.outcome(scenario);
        outcome.verdict = outcome.verdict.max(Verdict::Inconclusive);
        let doubt = outcome.inconclusive.entry(cause).or_default();
        let Some(origin) = origin else { return };
        doubt.runs += 1;
        let this = (Some(origin.seed), Some(origin.command("replay")));
        if doubt.seed.is_none() || this < (doubt.seed, doubt.replay.clone()) {
            (doubt.seed, doubt.replay) = this;
            let plan = || {
                origin
                    .plan
                    .to_scenario_file("An inconclusive run.", origin.seed)
            };
            doubt.file = origin.file.clone().map(|file| (file, plan()));
        }
    }

    pub(crate) fn has_passed(&self, scenario: &str) -> bool {
        self.scenarios
            .get(scenario)
            .is_some_and(|outcome| outcome.verdict == Verdict::Pass)
    }

    pub(crate) fn has_run(&self, scenario: &str) -> bool {
        self.scenarios.contains_key(scenario)
    }

    pub(crate) fn finish(mut self, wall: Duration) -> Self {
        let worst = self.scenarios.values().map(|outcome| outcome.verdict).max();
        self.verdict = worst.unwrap_or(Verdict::Inconclusive);
        if self.guards.values().any(|catch| catch.caught_by.is_none()) {
            self.verdict = self.verdict.max(Verdict::Inconclusive);
        }
        Self { wall, ..self }
    }

    fn outcome(&mut self, scenario: &str) -> &mut Outcome {
        self.scenarios.entry(scenario.to_owned()).or_default()
    }
}

fn seconds<S: Serializer>(duration: &Duration, to: S) -> Result<S::Ok, S::Error> {
    duration.as_secs_f64().serialize(to)
}

/// Many readers of JSON would round a 64-bit number.
fn hexadecimal<S: Serializer>(digest: &u64, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&format_args!("{digest:016x}"))
}
