//! What sweeps and guard hunts add to a report.

use std::fmt;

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
    /// Those left because the same point was swept elsewhere, after the same operation.
    pub alike: u64,
}

impl Points {
    pub(super) fn absorb(&mut self, other: Self) {
        *self = Self {
            found: self.found + other.found,
            tried: self.tried + other.tried,
            left: self.left + other.left,
            routine: self.routine + other.routine,
            alike: self.alike + other.alike,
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
