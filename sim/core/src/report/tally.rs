//! What sweeps, guided searches and guard hunts add to a report.

use std::{collections::BTreeSet, fmt};

use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use super::{Count, Verdict};

/// How much of a sweep was done. A point is one fault at one side of one operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Points {
    pub found: u64,
    pub tried: u64,
    pub left: u64,
    /// Those left because they only repeat a heartbeat or a lease renewal.
    pub routine: u64,
    /// Those left because the same point was swept elsewhere: after the same operation, or in the
    /// same start-up.
    pub alike: u64,
    /// Those tried by another point's run, which is the same event for event.
    #[serde(default)]
    pub same: u64,
}

impl Points {
    pub(super) fn absorb(&mut self, other: Self) {
        *self = Self {
            found: self.found + other.found,
            tried: self.tried + other.tried,
            left: self.left + other.left,
            routine: self.routine + other.routine,
            alike: self.alike + other.alike,
            same: self.same + other.same,
        };
    }
}

impl fmt::Display for Points {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = Count(self.found, "point");
        let [tried, left, routine] = [self.tried, self.left, self.routine].map(HumanCount);
        write!(
            f,
            "{found} found, {tried} tried, {left} left ({routine} of them routine"
        )?;
        if self.alike > 0 {
            write!(f, ", {} like one that was tried", HumanCount(self.alike))?;
        }
        f.write_str(")")
    }
}

/// How far a guided search got.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Explored {
    /// That of each shard.
    pub seeds: BTreeSet<u64>,
    /// Different things that its runs reached.
    pub features: u64,
    /// Plans that it took from the corpus, and that it added.
    pub loaded: u64,
    pub added: u64,
}

impl Explored {
    pub(super) fn absorb(&mut self, other: Self) {
        self.seeds.extend(other.seeds);
        self.features = self.features.max(other.features);
        self.loaded = self.loaded.max(other.loaded);
        self.added += other.added;
    }
}

impl fmt::Display for Explored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seeds = Vec::from_iter(self.seeds.iter().map(u64::to_string)).join(", ");
        let (features, loaded) = (Count(self.features, "feature"), Count(self.loaded, "plan"));
        write!(
            f,
            "{features} from seed {seeds}; the corpus had {loaded}, and gained {}",
            HumanCount(self.added)
        )
    }
}

/// What one invariant was still owed in runs that lost a node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Waiting {
    pub count: u64,
    /// The first in alphabetical order.
    pub example: String,
}

/// What came of switching one guard off.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Catch {
    pub caught_by: Option<String>,
    /// The invariant that is meant to catch it, or nothing.
    pub expected: String,
    pub runs: u64,
    pub scenario: Option<String>,
    pub seed: Option<u64>,
    pub replay: Option<String>,
}

impl Catch {
    pub(super) fn verdict(&self) -> Verdict {
        match self.caught_by {
            Some(_) => Verdict::Pass,
            None => Verdict::Inconclusive,
        }
    }
}

impl fmt::Display for Catch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let runs = Count(self.runs, "run");
        let (Some(invariant), Some(scenario), Some(seed)) =
            (&self.caught_by, &self.scenario, self.seed)
        else {
            return write!(f, "nothing broke in {runs}");
        };
        write!(f, "by {invariant}")?;
        if !self.expected.is_empty() && *invariant != self.expected {
            write!(f, " (ahead of {})", self.expected)?;
        }
        write!(f, " in {runs}: {scenario}, seed {seed}")
    }
}
