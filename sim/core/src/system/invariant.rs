//! What a [`System`] promises, and how a run is held to it.

use std::time::Duration;

use super::{History, System};
use crate::judge::{Judgement, Property, Violation};
use crate::ledger::{Boot, General, Index, masked};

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

/// Whether a fault has made one of the boot's writes fail, after which it may give up.
pub(super) fn may_give_up<S: System>(history: &History<S>, boot: Boot) -> bool {
    history
        .general()
        .any(|(_, event)| matches!(event, General::StoreFailed { boot: hit, .. } if hit == boot))
}

/// The first process to end with no fault to explain it.
pub(super) fn wrongful_end<S: System>(history: &History<S>) -> Option<Violation> {
    history.general().find_map(|(index, event)| {
        let (property, boot, how, words) = match event {
            General::Panicked { boot, message } => (Property::Panic, boot, "panicked", message),
            General::Exited {
                boot,
                error: Some(error),
                ..
            } => (Property::SelfExit, boot, "exited by itself", error),
            _ => return None,
        };
        (!may_give_up::<S>(history, boot)).then(|| Violation {
            property,
            at: history.entries()[index].at,
            message: format!("{} {how}: {}", history.name(boot.node), masked(&words)),
            evidence: vec![index],
        })
    })
}

/// `busy` counts the clients that are still at work. It is absent if the run was cut short.
pub(super) fn judge<S: System>(
    history: &History<S>,
    now: Duration,
    busy: Option<u32>,
) -> Judgement {
    let mut judgement = Judgement {
        violations: Vec::from_iter(wrongful_end::<S>(history)),
        ..Judgement::default()
    };
    // Safety may rest on what `after_healing` records, so an unfinished client comes first.
    let whole = judgement.violations.is_empty() && busy == Some(0);
    let mut note = |name, outcome: Result<(), Broken>| {
        judgement.judged.insert(name, 1);
        if let Err(Broken { message, evidence }) = outcome {
            let at = evidence
                .last()
                .map_or(now, |index| history.entries()[*index].at);
            judgement.violations.push(Violation {
                property: Property::Invariant(name),
                at,
                message,
                evidence,
            });
        }
    };
    if let Some(busy) = busy.filter(|_| wrongful_end::<S>(history).is_none()) {
        let stuck = || Broken::new(format!("{busy} of the steps never ended"), []);
        note(
            CLIENTS_FINISH.0,
            (busy == 0).then_some(()).ok_or_else(stuck),
        );
    }
    for invariant in S::invariants()
        .iter()
        .filter(|invariant| whole || !invariant.is_liveness)
    {
        note(invariant.name, (invariant.check)(history));
    }
    judgement
}
