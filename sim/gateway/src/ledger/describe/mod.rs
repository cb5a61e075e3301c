//! One line of plain words for each event.

mod clients;
mod rows;

pub(crate) use rows::outcome;

use super::{Boot, Event, FileChange, Index, Ledger, Quoted, Receipt, Short};

/// Puts the gateway's own events in words.
pub(super) struct Teller<'a>(pub &'a Ledger);

impl std::ops::Deref for Teller<'_> {
    type Target = Ledger;

    fn deref(&self) -> &Ledger {
        self.0
    }
}

impl Teller<'_> {
    /// Says what happened at `index`, without the time. Secrets never appear.
    pub fn tell(&self, index: Index) -> String {
        let who = |boot: &Boot| self.name(boot.node);
        match &self.entries()[index].event {
            Event::StepSent { update, .. } => format!("the step made Telegram's update #{update}"),
            Event::Checked { failure, .. } => match failure {
                Some(failure) => format!("a check fails: {failure}"),
                None => "a check passes".into(),
            },
            Event::Commit(commit) => self.commit(index, commit),
            Event::File {
                node, path, change, ..
            } => file(self.name(*node), path, change),
            Event::Invoked { boot, turn, .. } => {
                format!("{} {}", who(boot), clients::invocation(turn))
            }
            Event::AgentForgot(id) => format!("the agent of invocation {} starts afresh", id.0),
            Event::AgentGone(id) => format!("the agent of invocation {} stops running", id.0),
            Event::InvocationEnded { id, result } => self.invocation_end(index, *id, result),
            Event::Requested {
                node,
                caller,
                request,
                ..
            } => {
                let (caller, request) = (clients::caller(caller), clients::request(request));
                format!("{caller} asks {} to {request}", self.name(*node))
            }
            Event::Answered { id, answer } => self.answer(index, *id, answer.as_deref()),
            Event::ConnectionRefused { boot, name } => {
                format!("{}'s connection for {name} is refused", who(boot))
            }
            Event::ReadOften { boot, times } => {
                format!("{} read its stores {times} times in a second", who(boot))
            }
            Event::CallWritten { at } => format!("the next request was written at {at:?}"),
            Event::Telegram(event) => event.describe(self.0),
            Event::Operator(item) => format!("the operator {item}"),
            _ => self.describe(index),
        }
    }

    /// Whether the event at `index` is background noise, which a timeline hides by default.
    pub fn hides(&self, index: Index) -> bool {
        match &self.entries()[index].event {
            Event::StepSent { .. }
            | Event::ReadOften { .. }
            | Event::CallWritten { .. }
            | Event::File {
                change: FileChange::Durable,
                ..
            } => true,
            Event::Commit(commit) => commit.by.is_some() && self.notable(index, commit).is_empty(),
            Event::Requested { request, .. } => clients::is_routine(request),
            Event::Answered { id, .. } => matches!(
                self.request_before(index, *id),
                Some(Event::Requested { request, .. }) if clients::is_routine(request)
            ),
            Event::Telegram(event) => event.is_routine(),
            _ => false,
        }
    }
}

fn file(node: &str, path: &str, change: &FileChange) -> String {
    let receipt = match Receipt::named_by(path) {
        Some((session, delivery)) => format!("{session}'s receipt {}", Short(&delivery.0)),
        None => format!("the file {path}"),
    };
    let state =
        |bytes: &[u8]| Receipt::decode(bytes).map_or("unreadable", |read| read.state.into());
    match change {
        FileChange::Written(bytes) => format!("{node} writes {receipt}: {}", state(bytes)),
        FileChange::Removed => format!("{node} removes {receipt}"),
        FileChange::Durable => format!("{node} syncs {receipt}"),
        FileChange::Reverted(left) => {
            let state = left.as_deref().map_or("absent", state);
            format!("the power loss leaves {receipt} on {node} {state}")
        }
        FileChange::Damaged(_) => format!("{receipt} on {node} is damaged"),
        FileChange::Planted(bytes) => format!("{receipt} is put on {node}: {}", state(bytes)),
    }
}
