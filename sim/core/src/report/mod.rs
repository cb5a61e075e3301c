//! What came of many runs, as data. Text, JSON, JUnit and Markdown are renderings of it.
//!
//! A report takes runs in any order and comes out the same, and its size grows only with failures.

mod coverage;
mod failure;
mod gate;
mod json;
mod junit;
mod markdown;
mod outcome;
pub mod page;
mod people;
mod recording;
mod shard;
mod skipped;
mod story;
mod tally;
mod text;
mod timeline;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    path::Path,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use self::outcome::Outcome;
pub use self::{
    coverage::Coverage,
    failure::{CameBack, Failure, quoted_path},
    junit::junit,
    text::Count,
    timeline::Timeline,
};
pub(crate) use self::{
    failure::{Origin, saved_from},
    gate::{Finding, Stage},
    markdown::Markdown,
    page::page,
    recording::FAILURES_KEPT,
    shard::{Shard, Share},
    tally::{Catch, Explored, Points},
    text::CoverageTables,
};
use crate::{judge::Fared, scenario::Vocabulary};

/// How a scenario or a whole report came out. The later variant outranks the earlier.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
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

/// What came of a campaign. `Display` gives the text that `run` prints.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    format: json::Format,
    version: json::Version,
    /// Set if these runs are one share of a job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shard: Option<Share>,
    verdict: Verdict,
    /// Whether a signal ended the work early.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    interrupted: bool,
    runs: u64,
    /// Runs made a second time to check that they replay. They count nowhere else.
    reruns: u64,
    #[serde(rename = "simulated_seconds", with = "json::seconds")]
    simulated: Duration,
    #[serde(rename = "wall_seconds", with = "json::seconds")]
    wall: Duration,
    #[serde(with = "json::hexadecimal")]
    digest: u64,
    scenarios: BTreeMap<String, Outcome>,
    failures: Vec<Failure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    people: Option<Fared>,
    /// By invariant.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    waiting: BTreeMap<String, tally::Waiting>,
    /// How many failures that earlier campaigns saved were run first, beside its own seeds.
    #[serde(default, skip_serializing_if = "crate::scenario::is_default")]
    earlier_failures: u64,
    /// Those that the clock chose.
    #[serde(skip_serializing_if = "Option::is_none")]
    new_seeds: Option<Range<u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) explored: Option<Explored>,
    #[serde(skip)]
    headlines: &'static [&'static str],
    #[serde(flatten)]
    coverage: Coverage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sweep: Option<Points>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) guards: BTreeMap<String, Catch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gate: Option<gate::Gate>,
    /// Those of a sweep. A gate keeps its own.
    #[serde(skip)]
    findings: BTreeMap<String, Finding>,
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

    pub(crate) fn new(shard: Option<Share>, vocabulary: &Vocabulary) -> Self {
        Self {
            shard,
            headlines: vocabulary.headlines,
            coverage: Coverage::of(vocabulary),
            ..Self::default()
        }
    }

    /// For each thing that broke, its first failure in each scenario, the shortest first.
    pub(crate) fn failure_groups(&self) -> Vec<Vec<&Failure>> {
        let mut groups: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for failure in self.first_failures() {
            groups.entry(&failure.invariant).or_default().push(failure);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        for group in &mut groups {
            group.sort_by_key(|failure| failure.plan.len());
        }
        groups
    }

    fn first_failures(&self) -> impl Iterator<Item = &Failure> {
        let mut kinds = BTreeSet::new();
        let failures = self.failures.iter();
        failures.filter(move |failure| kinds.insert(failure.kind()))
    }

    pub(crate) fn has_failures(&self) -> bool {
        !self.failures.is_empty()
    }

    /// The first failure of each kind, if running it again could show what it needs.
    pub(crate) fn unexplained(&mut self) -> impl Iterator<Item = &mut Failure> {
        let kinds = self
            .failures
            .chunk_by_mut(|one, other| one.kind() == other.kind());
        kinds
            .map(|kind| &mut kind[0])
            .filter(|failure| failure.can_be_explained())
    }

    /// Leaves out the scenarios that fell wholly to other shards.
    fn outcomes(&self) -> impl Iterator<Item = (&String, &Outcome)> {
        let scenarios = self.scenarios.iter();
        scenarios.filter(|(_, outcome)| outcome.runs > 0 || outcome.verdict != Verdict::Pass)
    }

    /// What the runs reached.
    pub fn coverage(&self) -> &Coverage {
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
        failures.chain(doubts.filter_map(|doubt| doubt.file.as_deref().zip(doubt.plan.as_deref())))
    }

    pub(crate) fn finish(self, wall: Duration, interrupted: bool) -> Self {
        let finished = Self {
            wall,
            interrupted,
            ..self
        };
        finished.judged()
    }

    /// Doubts what never happened, unless it may yet have in another shard.
    pub(crate) fn conclude(mut self) -> Self {
        if self.shard.is_some() {
            return self.judged();
        }
        let outcomes = self.scenarios.values_mut();
        let doubted = outcomes.fold(false, |doubted, outcome| outcome.conclude() | doubted);
        if doubted && let Some(gate) = &mut self.gate {
            let stage = gate.stages.entry(Stage::Scenarios).or_default();
            stage.verdict = stage.verdict.max(Verdict::Inconclusive);
        }
        self.judged()
    }

    fn judged(self) -> Self {
        let needs = self.requirements().into_iter().map(|need| need.verdict);
        let unfinished = self.unfinished().map(|_| Verdict::Inconclusive);
        let verdict = needs.chain(unfinished).fold(self.worst(), Verdict::max);
        Self { verdict, ..self }
    }

    /// The verdict on the runs that were made, however few.
    fn worst(&self) -> Verdict {
        let scenarios = self.scenarios.values().map(|outcome| outcome.verdict);
        let guards = self.guards.values().map(Catch::verdict);
        let interrupted = self.interrupted.then_some(Verdict::Inconclusive);
        let all = scenarios.chain(guards).chain(interrupted);
        all.max().unwrap_or_default()
    }

    /// Why the report as a whole falls short, whatever its scenarios did.
    fn unfinished(&self) -> Option<&'static str> {
        match (self.interrupted, self.runs) {
            (true, _) => Some("interrupted, so this is only what was known by then"),
            (false, 0) => Some("nothing was run"),
            (false, _) => None,
        }
    }
}

fn add_counts<K: Ord>(totals: &mut BTreeMap<K, u64>, more: impl IntoIterator<Item = (K, u64)>) {
    for (name, count) in more {
        *totals.entry(name).or_default() += count;
    }
}
