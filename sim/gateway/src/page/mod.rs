//! What the timeline page shows of the gateway's own events.

mod chat;
mod threads;

use std::collections::BTreeMap;

use pinfall_core::report::page::{Band, BandKind, Bands, Extras, Lane};

use crate::ledger::{
    Event, Ledger, Node,
    rows::{Lease, Row},
};
use crate::telegram::{self, Actor, Caller, Condition, Content};

pub(crate) fn extras(ledger: &Ledger) -> Extras {
    let (threads, threads_of) = threads::trace(ledger);
    Extras {
        placed: place(ledger),
        bands: bands(ledger),
        threads,
        threads_of,
        chat: chat::replay(ledger),
    }
}

fn place(ledger: &Ledger) -> Vec<(Lane, bool)> {
    let (mut boots, mut turns) = (BTreeMap::new(), BTreeMap::new());
    let placed = ledger.entries().iter().map(|entry| {
        let lane = match &entry.event {
            Event::Booted(boot) => *boots.entry(boot.number).or_insert(Lane::Node(boot.node)),
            Event::Invoked { id, boot, .. } => *turns.entry(*id).or_insert(Lane::Node(boot.node)),
            Event::InvocationEnded { id, .. } => turns.remove(id).unwrap_or(Lane::Scenario),
            Event::Telegram(event) => telegram_lane(event, &boots),
            Event::ConnectionRefused { boot, .. } | Event::ReadOften { boot, .. } => {
                Lane::Node(boot.node)
            }
            Event::Commit(commit) => commit
                .by
                .map_or(Lane::Scenario, |boot| Lane::Node(boot.node)),
            Event::File { node, .. } => Lane::Node(*node),
            Event::Requested { .. } | Event::Answered { .. } | Event::Operator(_) => Lane::Users,
            Event::CallWritten { .. } => Lane::Service,
            _ => Lane::Scenario,
        };
        (lane, is_fault(&entry.event))
    });
    placed.collect()
}

fn telegram_lane(event: &telegram::Event, boots: &BTreeMap<u32, Lane>) -> Lane {
    use telegram::Event::*;
    match event {
        CallStarted(call) => match call.caller {
            Caller::Client(boot) => boots.get(&boot).copied().unwrap_or(Lane::Service),
            Caller::Rival => Lane::Service,
        },
        UpdateQueued(update) => match update.content {
            Content::Message { .. } | Content::Edit { .. } | Content::Press { .. } => Lane::Users,
            _ => Lane::Service,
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
            Lane::Users
        }
        _ => Lane::Service,
    }
}

fn is_fault(event: &Event) -> bool {
    match event {
        Event::ConnectionRefused { .. }
        | Event::Telegram(telegram::Event::Condition { holds: true, .. }) => true,
        Event::Telegram(telegram::Event::CallStarted(call)) => call.fault.is_some(),
        _ => false,
    }
}

#[derive(PartialEq)]
enum Cause {
    Lead(Node),
    Telegram(Condition),
}

/// Who leads, and what is wrong at Telegram.
fn bands(ledger: &Ledger) -> Vec<Band> {
    let (mut bands, mut known) = (Bands::default(), None::<&Lease>);
    for (index, entry) in ledger.entries().iter().enumerate() {
        match &entry.event {
            Event::Killed { boot, .. } | Event::Exited { boot, .. } => {
                bands.close(index, |cause| *cause == Cause::Lead(boot.node))
            }
            Event::Telegram(telegram::Event::Condition { condition, holds }) => {
                bands.close(index, |cause| *cause == Cause::Telegram(*condition));
                if *holds {
                    bands.open(
                        Cause::Telegram(*condition),
                        Lane::Service,
                        BandKind::Trouble,
                        index,
                    );
                }
            }
            Event::Commit(commit) => {
                for change in &commit.changes {
                    let Row::Lease(lease) = &change.row else {
                        continue;
                    };
                    let old = known.replace(lease);
                    if !lease.released && old.is_some_and(|old| old.secret == lease.secret) {
                        continue;
                    }
                    bands.close(index, |cause| matches!(cause, Cause::Lead(_)));
                    let holder = ledger
                        .nodes()
                        .iter()
                        .position(|name| name == lease.holder.as_str());
                    if let Some(node) = holder.filter(|_| !lease.released).map(|it| Node(it as u8))
                    {
                        bands.open(Cause::Lead(node), Lane::Node(node), BandKind::Leader, index);
                    }
                }
            }
            _ => {}
        }
    }
    bands.found
}
