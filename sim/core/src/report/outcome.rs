//! How one scenario fared.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use super::{Origin, Verdict};
use crate::{ledger::StepId, world::Hosted};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub verdict: Verdict,
    pub runs: u64,
    /// Failing runs, by the first thing that they broke.
    pub failed: BTreeMap<String, u64>,
    /// The seeds of all those runs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub failed_seeds: BTreeMap<String, BTreeSet<u64>>,
    /// Why it is not a pass although nothing broke, by cause.
    pub inconclusive: BTreeMap<String, Doubt>,
    /// What could not be done or observed on real processes, and why.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub skipped: BTreeMap<String, String>,
    /// For each step that must fire in some seed: nothing once it has, and until then its
    /// description. Only a shard's report keeps these, since another shard may have the seed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    unfired: BTreeMap<StepId, Option<String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Doubt {
    pub runs: u64,
    /// The lowest such seed, and the command that shows it.
    seed: Option<u64>,
    pub replay: Option<String>,
    /// Where `replay` expects to find `plan`, if the scenario alone does not lead to the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
}

impl Outcome {
    /// A doubt about all its runs, unless one is added to the result.
    pub fn doubt(&mut self, cause: String) -> &mut Doubt {
        self.verdict = self.verdict.max(Verdict::Inconclusive);
        self.inconclusive.entry(cause).or_default()
    }

    /// `waiting` describes the step, if it did not fire.
    pub fn note_step(&mut self, step: StepId, waiting: Option<String>) {
        match waiting {
            None => drop(self.unfired.insert(step, None)),
            Some(_) => drop(self.unfired.entry(step).or_insert(waiting)),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.verdict = self.verdict.max(other.verdict);
        self.runs += other.runs;
        self.skipped.extend(other.skipped);
        super::add_counts(&mut self.failed, other.failed);
        for (broken, seeds) in other.failed_seeds {
            self.failed_seeds.entry(broken).or_default().extend(seeds);
        }
        for (cause, doubt) in other.inconclusive {
            self.inconclusive.entry(cause).or_default().absorb(doubt);
        }
        for (step, waiting) in other.unfired {
            self.note_step(step, waiting);
        }
    }

    /// Once no more runs will come, doubts what never happened. Says whether there was any such.
    pub fn conclude(&mut self) -> bool {
        let unfired = std::mem::take(&mut self.unfired);
        // A run that breaks stops early, so its later steps are not to blame.
        if self.verdict != Verdict::Pass {
            return false;
        }
        if self.runs == 0 {
            self.doubt("no seed was run".into());
        }
        for step in unfired.into_values().flatten() {
            self.doubt(format!("{step} fired in no seed"));
        }
        self.verdict != Verdict::Pass
    }
}

impl Doubt {
    pub fn add_run<S: Hosted>(&mut self, origin: &Origin<S>) {
        let plan = |_| {
            origin
                .plan
                .to_scenario_file("An inconclusive run.", origin.seed)
        };
        self.absorb(Self {
            runs: 1,
            seed: Some(origin.seed),
            replay: Some(origin.command("replay")),
            file: origin.file.clone(),
            plan: origin.file.as_ref().map(plan),
        });
    }

    fn absorb(&mut self, other: Self) {
        let runs = self.runs + other.runs;
        let lower = (other.seed, &other.replay) < (self.seed, &self.replay);
        if self.seed.is_none() || (other.seed.is_some() && lower) {
            *self = other;
        }
        self.runs = runs;
    }
}
