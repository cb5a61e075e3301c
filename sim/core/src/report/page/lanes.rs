//! Where on the page each event is drawn, and how.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    ledger::{Evidence, Fault, General, Ledger, Node, Store},
    scenario::Plan,
    world::Hosted,
};

/// A row of the page.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Scenario,
    Users,
    Service,
    Node(Node),
}

impl Lane {
    pub(super) fn names<E: Evidence>(ledger: &Ledger<E>) -> Vec<&str> {
        let nodes = ledger.nodes().iter().map(String::as_str);
        ["Scenario", "Users"]
            .into_iter()
            .chain(E::SERVICE)
            .chain(nodes)
            .collect()
    }

    /// Its place among the [`Self::names`].
    pub(super) fn position<E: Evidence>(self) -> usize {
        match self {
            Self::Scenario => 0,
            Self::Users => 1,
            Self::Service => 2,
            Self::Node(node) => 2 + usize::from(E::SERVICE.is_some()) + usize::from(node.0),
        }
    }

    /// The lane of the one machine that a fault hits, or else the scenario's.
    pub(super) fn of_fault(fault: &Fault) -> Self {
        match *fault {
            Fault::Pause(node)
            | Fault::Reset(node)
            | Fault::Clock { node, .. }
            | Fault::Disk {
                store: Store::Local(node),
                ..
            } => Self::Node(node),
            _ => Self::Scenario,
        }
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Kind {
    Routine,
    Plain,
    Step,
    Fault,
}

/// The lane and kind of each event, in order. `own` is [`super::Extras::placed`].
pub(super) fn place<S: Hosted>(
    plan: &Plan<S>,
    ledger: &Ledger<S::Event>,
    own: Vec<(Lane, bool)>,
) -> impl Iterator<Item = (Lane, Kind)> {
    let mut faults = BTreeMap::new();
    let entries = ledger.entries().iter().zip(own).enumerate();
    entries.map(move |(index, (entry, own))| {
        let (lane, is_fault) = match entry.event.general() {
            None => own,
            Some(General::FaultBegan { id, fault }) => {
                (*faults.entry(id).or_insert(Lane::of_fault(&fault)), true)
            }
            Some(General::FaultEnded(id)) => (faults[&id], false),
            Some(General::StepFired { step, .. }) => match plan.step(step) {
                Some(step) if step.action.is_fault() => (Lane::Scenario, true),
                _ => return (Lane::Scenario, Kind::Step),
            },
            Some(event) => (
                event
                    .boot()
                    .map_or(Lane::Scenario, |boot| Lane::Node(boot.node)),
                matches!(
                    event,
                    General::Killed { .. } | General::Panicked { .. } | General::StoreFailed { .. }
                ),
            ),
        };
        match (is_fault, ledger.is_routine(index)) {
            (true, _) => (lane, Kind::Fault),
            (_, true) => (lane, Kind::Routine),
            _ => (lane, Kind::Plain),
        }
    })
}
