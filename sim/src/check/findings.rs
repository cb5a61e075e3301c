//! What checkers are, and where they put what they find.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use strum::{EnumCount, IntoEnumIterator};

use super::facts::{Facts, FileDelta, Tx};
use super::{Excuse, Excused, Fared, Invariant, Judgement, Obligation, Property, Violation};
use crate::ledger::{Event, Index};

/// Judges some invariants. The facts it is given already include the event at hand.
pub(super) trait Checker {
    /// Any event but a commit or a file's change.
    fn event(&mut self, _facts: &Facts, _out: &mut Findings, _event: &Event) {}
    /// A transaction of the gateway's.
    fn commit(&mut self, _facts: &Facts, _out: &mut Findings, _tx: &Tx) {}
    fn file(&mut self, _facts: &Facts, _out: &mut Findings, _file: &FileDelta) {}
    /// Lists what must still happen.
    fn owed(&self, _facts: &Facts, _owed: &mut Vec<Obligation>) {}
    /// Lists what the scripted operator may resolve.
    fn excused(&self, _facts: &Facts, _items: &mut Vec<Excused>) {}
}

/// An event's place in the ledger, and its time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moment {
    pub at: Index,
    pub time: Duration,
}

/// The violations and counts of one run.
pub(super) struct Findings {
    pub now: Duration,
    /// The event being judged, which joins the evidence of any violation.
    pub current: Option<Index>,
    pub violations: Vec<Violation>,
    /// Each excused message: the cause, the event that handed it over, and its text.
    pub excused: Vec<(Excuse, Index, Arc<str>)>,
    /// Whether what the stores' checkers find is passed over.
    pub only_people: bool,
    judged: [u64; Invariant::COUNT],
    seen: BTreeMap<&'static str, u64>,
}

impl Findings {
    pub fn new() -> Self {
        Self {
            now: Duration::ZERO,
            current: None,
            violations: Vec::new(),
            excused: Vec::new(),
            only_people: false,
            judged: [0; Invariant::COUNT],
            seen: BTreeMap::new(),
        }
    }

    pub fn moment(&self) -> Moment {
        Moment {
            at: self.current.unwrap_or_default(),
            time: self.now,
        }
    }

    /// Notes that `invariant` had something to judge.
    pub fn judged(&mut self, invariant: Invariant) {
        self.judged[invariant as usize] += 1;
    }

    /// Counts something notable for the report.
    pub fn saw(&mut self, what: &'static str) {
        *self.seen.entry(what).or_default() += 1;
    }

    /// Keeps only a property's first violation: later ones mostly follow from it.
    pub fn violate(&mut self, property: Property, evidence: &[Option<Index>], message: String) {
        let muted = matches!(property, Property::Invariant(it) if self.only_people && !it.is_about_people());
        if !muted && self.violations.iter().all(|old| old.property != property) {
            self.violations.push(Violation {
                property,
                at: self.now,
                message,
                evidence: in_order(evidence.iter().chain([&self.current])),
            });
        }
    }

    pub fn into_judgement(self, people: Fared) -> Judgement {
        Judgement {
            violations: self.violations,
            judged: Invariant::iter().zip(self.judged).collect(),
            seen: self.seen,
            people,
            excused: self.excused,
        }
    }
}

pub(super) fn in_order<'a>(evidence: impl IntoIterator<Item = &'a Option<Index>>) -> Vec<Index> {
    let mut evidence: Vec<Index> = evidence.into_iter().flatten().copied().collect();
    evidence.sort_unstable();
    evidence.dedup();
    evidence
}

/// `require!(out, Invariant, holds, [evidence], "what was seen otherwise")`. Evidence is indexes,
/// optional or not. Nothing but `holds` is evaluated while it holds.
macro_rules! require {
    ($out:expr, $invariant:ident, $holds:expr, [$($evidence:expr),* $(,)?], $($message:tt)+) => {{
        let invariant = $crate::check::Invariant::$invariant;
        $out.judged(invariant);
        let holds: bool = $holds;
        if !holds {
            $out.violate(invariant.into(), &[$($evidence.into()),*], format!($($message)+));
        }
    }};
}
pub(super) use require;

/// `owe!(owed, Invariant, [evidence], "what is missing")`.
macro_rules! owe {
    ($owed:expr, $invariant:ident, [$($evidence:expr),* $(,)?], $($message:tt)+) => {
        $owed.push($crate::check::Obligation {
            invariant: $crate::check::Invariant::$invariant,
            message: format!($($message)+),
            evidence: $crate::check::findings::in_order(&[$($evidence.into()),*]),
        })
    };
}
pub(super) use owe;
