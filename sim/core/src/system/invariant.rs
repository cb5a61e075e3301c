//! What a [`System`] promises, and how a run is held to it.

use super::{History, System};
use crate::judge::{Judgement, Obligation, Property, Violation};
use crate::ledger::Index;
use crate::world::World;

pub(super) const CLIENTS_FINISH: (&str, &str) = (
    "clients-finish",
    "Once faults have ended, every step comes to an end.",
);

type Check<S> = fn(&History<S>) -> Result<(), Broken>;

/// A promise, and a check of it over a run's events.
pub struct Invariant<S: System> {
    pub(super) name: &'static str,
    pub(super) promise: &'static str,
    check: Check<S>,
    is_liveness: bool,
}

impl<S: System> Invariant<S> {
    /// Safety: judged once, on all the events of a run.
    pub fn always(name: &'static str, promise: &'static str, check: Check<S>) -> Self {
        Self {
            name,
            promise,
            check,
            is_liveness: false,
        }
    }

    /// Liveness: after faults have ended, the run goes on until it holds or patience runs out.
    pub fn eventually(name: &'static str, promise: &'static str, check: Check<S>) -> Self {
        Self {
            name,
            promise,
            check,
            is_liveness: true,
        }
    }

    pub(super) fn is_owed(&self, history: &History<S>) -> bool {
        self.is_liveness && (self.check)(history).is_err()
    }
}

/// What a check saw instead of what was promised.
#[derive(Clone, Debug, PartialEq)]
pub struct Broken {
    pub message: String,
    /// The positions of the few events that show it.
    pub evidence: Vec<Index>,
}

impl Broken {
    pub fn new(message: impl Into<String>, evidence: impl IntoIterator<Item = Index>) -> Self {
        let mut evidence = Vec::from_iter(evidence);
        evidence.sort_unstable();
        Self {
            message: message.into(),
            evidence,
        }
    }
}

pub(super) fn judge<S: System>(world: &World<S>, finished: bool) -> Judgement {
    let (history, busy) = (world.ledger(), world.own.busy.get());
    let wrongful_end = world.own.wrongful_end.get().cloned();
    let wound_down = finished && wrongful_end.is_none();
    let mut judgement = Judgement {
        violations: Vec::from_iter(wrongful_end),
        ..Judgement::default()
    };
    let mut note = |name, is_liveness, outcome: Result<(), Broken>| {
        judgement.judged.insert(name, 1);
        let Err(Broken { message, evidence }) = outcome else {
            return;
        };
        if is_liveness && world.lacks_a_node() {
            return judgement.waiting.push(Obligation {
                invariant: name,
                message,
                evidence,
            });
        }
        let at = evidence
            .last()
            .map_or(world.now(), |index| history.entries()[*index].at);
        judgement.violations.push(Violation {
            property: Property::Invariant(name),
            at,
            message,
            evidence,
        });
    };
    if wound_down {
        let stuck = || Broken::new(format!("{busy} of the steps never ended"), []);
        note(
            CLIENTS_FINISH.0,
            true,
            (busy == 0).then_some(()).ok_or_else(stuck),
        );
    }
    // With a client stuck, what is still owed would only say that again.
    for invariant in S::invariants() {
        if !invariant.is_liveness || wound_down && busy == 0 {
            note(
                invariant.name,
                invariant.is_liveness,
                (invariant.check)(&history),
            );
        }
    }
    judgement
}
