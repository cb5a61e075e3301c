//! Where on the page each event is drawn, and how.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    ledger::{Event, Fault, Ledger, Node, Store},
    scenario::Plan,
    telegram::{self, Actor, Caller, Content},
};

/// Counts from the top. The nodes come last.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub(super) struct Lane(usize);

impl Lane {
    const FIXED: [&str; 3] = ["Scenario", "Users", "Telegram"];
    pub const SCENARIO: Self = Self(0);
    const USERS: Self = Self(1);
    pub const TELEGRAM: Self = Self(2);

    pub fn names(ledger: &Ledger) -> Vec<&str> {
        let nodes = ledger.nodes().iter().map(String::as_str);
        Self::FIXED.into_iter().chain(nodes).collect()
    }

    pub fn of(node: Node) -> Self {
        Self(Self::FIXED.len() + usize::from(node.0))
    }

    /// The lane of the one machine that a fault hits, or else the scenario's.
    pub fn of_fault(fault: &Fault) -> Self {
        match *fault {
            Fault::Pause(node)
            | Fault::Reset(node)
            | Fault::Clock { node, .. }
            | Fault::Disk {
                store: Store::Local(node),
                ..
            } => Self::of(node),
            _ => Self::SCENARIO,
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

/// The lane and kind of each event, in order.
pub(super) fn place(plan: &Plan, ledger: &Ledger) -> impl Iterator<Item = (Lane, Kind)> {
    let (mut boots, mut faults, mut turns) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    let entries = ledger.entries().iter().enumerate();
    entries.map(move |(index, entry)| {
        let lane = match &entry.event {
            Event::Booted(boot) => *boots.entry(boot.number).or_insert(Lane::of(boot.node)),
            Event::FaultBegan { id, fault } => *faults.entry(*id).or_insert(Lane::of_fault(fault)),
            Event::FaultEnded(id) => faults.get(id).copied().unwrap_or(Lane::SCENARIO),
            Event::Invoked { id, boot, .. } => *turns.entry(*id).or_insert(Lane::of(boot.node)),
            Event::InvocationEnded { id, .. } => turns.remove(id).unwrap_or(Lane::SCENARIO),
            Event::Telegram(event) => telegram_lane(event, &boots),
            other => lane(other),
        };
        let kind = match &entry.event {
            Event::StepFired { step, .. } => match plan.step(*step) {
                Some(step) if step.action.is_fault() => Kind::Fault,
                _ => Kind::Step,
            },
            event if is_fault(event) => Kind::Fault,
            _ if ledger.is_routine(index) => Kind::Routine,
            _ => Kind::Plain,
        };
        (lane, kind)
    })
}

fn lane(event: &Event) -> Lane {
    match event {
        Event::Killed { boot, .. }
        | Event::ShutdownAsked(boot)
        | Event::Exited { boot, .. }
        | Event::Panicked { boot, .. }
        | Event::StoreFailed { boot, .. }
        | Event::Window { boot, .. }
        | Event::Operation { boot, .. }
        | Event::Recovery { boot, .. }
        | Event::ConnectionRefused { boot, .. } => Lane::of(boot.node),
        Event::Commit(commit) => commit.by.map_or(Lane::SCENARIO, |boot| Lane::of(boot.node)),
        Event::File { node, .. } => Lane::of(*node),
        Event::Requested { .. } | Event::Answered { .. } | Event::Operator(_) => Lane::USERS,
        Event::CallWritten { .. } => Lane::TELEGRAM,
        _ => Lane::SCENARIO,
    }
}

fn telegram_lane(event: &telegram::Event, boots: &BTreeMap<u32, Lane>) -> Lane {
    use telegram::Event::*;
    match event {
        CallStarted(call) => match call.caller {
            Caller::Client(boot) => boots.get(&boot).copied().unwrap_or(Lane::TELEGRAM),
            Caller::Rival => Lane::TELEGRAM,
        },
        UpdateQueued(update) => match update.content {
            Content::Message { .. } | Content::Edit { .. } | Content::Press { .. } => Lane::USERS,
            _ => Lane::TELEGRAM,
        },
        MessagePosted { by, .. }
        | MessageEdited { by, .. }
        | MessageUnpinned { by, .. }
        | TopicCreated { by, .. }
        | TopicRenamed { by, .. }
        | TopicClosed { by, .. }
        | TopicReopened { by, .. }
        | TopicDeleted { by, .. }
            if matches!(by, Actor::User(_)) =>
        {
            Lane::USERS
        }
        _ => Lane::TELEGRAM,
    }
}

fn is_fault(event: &Event) -> bool {
    match event {
        Event::Killed { .. }
        | Event::Panicked { .. }
        | Event::FaultBegan { .. }
        | Event::StoreFailed { .. }
        | Event::ConnectionRefused { .. }
        | Event::Telegram(telegram::Event::Condition { holds: true, .. }) => true,
        Event::Telegram(telegram::Event::CallStarted(call)) => call.fault.is_some(),
        _ => false,
    }
}
