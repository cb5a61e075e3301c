//! Where a judge that follows a run, event by event, puts what it finds.

use std::{collections::BTreeMap, time::Duration};

use super::{Judgement, Property, Violation};
use crate::ledger::Index;

/// An event's place in the ledger, and its time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub at: Index,
    pub time: Duration,
}

/// The violations and counts of one run, for a judge whose invariants are the enum `I`.
pub struct Findings<I> {
    pub now: Duration,
    /// The event being judged, which joins the evidence of any violation.
    pub current: Option<Index>,
    pub violations: Vec<Violation>,
    judged: BTreeMap<I, u64>,
    seen: BTreeMap<&'static str, u64>,
}

impl<I> Default for Findings<I> {
    fn default() -> Self {
        Self {
            now: Duration::ZERO,
            current: None,
            violations: Vec::new(),
            judged: BTreeMap::new(),
            seen: BTreeMap::new(),
        }
    }
}

impl<I: Ord + Into<&'static str>> Findings<I> {
    pub fn moment(&self) -> Moment {
        Moment {
            at: self.current.unwrap_or_default(),
            time: self.now,
        }
    }

    /// Notes that `invariant` had something to judge.
    pub fn judged(&mut self, invariant: I) {
        *self.judged.entry(invariant).or_default() += 1;
    }

    /// Counts something notable for the report.
    pub fn saw(&mut self, what: &'static str) {
        *self.seen.entry(what).or_default() += 1;
    }

    /// Keeps only a property's first violation: later ones mostly follow from it.
    pub fn violate(&mut self, property: Property, evidence: &[Option<Index>], message: String) {
        if self.violations.iter().all(|old| old.property != property) {
            self.violations.push(Violation {
                property,
                at: self.now,
                message,
                evidence: in_order(evidence.iter().chain([&self.current])),
            });
        }
    }

    pub fn add_to(self, judgement: &mut Judgement) {
        judgement.violations.extend(self.violations);
        for (invariant, count) in self.judged {
            *judgement.judged.entry(invariant.into()).or_default() += count;
        }
        for (what, count) in self.seen {
            *judgement.seen.entry(what).or_default() += count;
        }
    }
}

pub fn in_order<'a>(evidence: impl IntoIterator<Item = &'a Option<Index>>) -> Vec<Index> {
    let mut evidence: Vec<Index> = evidence.into_iter().flatten().copied().collect();
    evidence.sort_unstable();
    evidence.dedup();
    evidence
}

/// `require!(out, Invariant, holds, [evidence], "what was seen otherwise")`. Evidence is indexes,
/// optional or not. Nothing but `holds` is evaluated while it holds. An enum called
/// `Invariant` must be in scope.
#[macro_export]
macro_rules! require {
    ($out:expr, $invariant:ident, $holds:expr, [$($evidence:expr),* $(,)?], $($message:tt)+) => {{
        let invariant = Invariant::$invariant;
        $out.judged(invariant);
        let holds: bool = $holds;
        if !holds {
            $out.violate($crate::judge::Property::Invariant(invariant.into()), &[$($evidence.into()),*], format!($($message)+));
        }
    }};
}

/// `owe!(owed, Invariant, [evidence], "what is missing")`.
#[macro_export]
macro_rules! owe {
    ($owed:expr, $invariant:ident, [$($evidence:expr),* $(,)?], $($message:tt)+) => {
        $owed.push($crate::judge::Obligation {
            invariant: Invariant::$invariant.into(),
            message: format!($($message)+),
            evidence: $crate::judge::in_order(&[$($evidence.into()),*]),
        })
    };
}
