//! Follows each message through the names that it takes: update, journal row, delivery, turn,
//! question and reply.
//!
//! This only guides a reader. No verdict rests on it.

use std::{collections::BTreeMap, sync::Arc};

use pinfall_core::report::page::{Thread, ThreadId};
use pinfall_gateway::{
    ids::{DecisionId, DeliveryId, SessionId},
    protocol::Request,
};

use crate::{
    ledger::{Event, Index, InvocationId, Ledger, Quoted, Receipt, RequestId, Short, rows::Row},
    scenario::StepId,
    telegram::{self, Actor, CallId, ChatId, Content, MessageId, Serial, Update, UpdateId},
};

/// Something that leads to a thread. When one is reused, its latest thread has it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    Message(ChatId, MessageId),
    Serial(Serial),
    Update(UpdateId),
    JournalRow(i64),
    Delivery(DeliveryId),
    Request(RequestId),
    Turn(InvocationId),
    /// The turn that this session ran last.
    Session(SessionId),
    Decision(DecisionId),
    /// Text that the gateway is about to send, which is all that a call says of its purpose.
    Output(Arc<str>),
    Call(CallId),
}

#[derive(Default)]
struct Tracer {
    threads: Vec<Thread>,
    names: BTreeMap<Name, ThreadId>,
    firings: BTreeMap<StepId, Index>,
}

/// The threads, and for each event those that it belongs to.
pub(super) fn trace(ledger: &Ledger) -> (Vec<Thread>, Vec<Vec<ThreadId>>) {
    let mut tracer = Tracer::default();
    let mut found: Vec<Vec<ThreadId>> = Vec::new();
    for (index, entry) in ledger.entries().iter().enumerate() {
        let mut threads = tracer.event(index, &entry.event);
        threads.sort_unstable();
        threads.dedup();
        // A step learns which message it made only afterwards.
        if let Event::StepSent { step, .. }
        | Event::Requested {
            step: Some(step), ..
        } = &entry.event
            && let Some(&firing) = tracer.firings.get(step)
            && found[firing].is_empty()
        {
            found[firing].clone_from(&threads);
        }
        found.push(threads);
    }
    (tracer.threads, found)
}

impl Tracer {
    fn event(&mut self, index: Index, event: &Event) -> Vec<ThreadId> {
        let thread = match event {
            Event::Commit(commit) => {
                let rows = commit.changes.iter().map(|change| &change.row);
                return rows.filter_map(|row| self.row(row)).collect();
            }
            Event::Telegram(
                telegram::Event::UpdatesDelivered { updates, .. }
                | telegram::Event::UpdatesDeleted { updates, .. },
            ) => {
                let serials = updates.iter().map(|serial| Name::Serial(*serial));
                return serials.filter_map(|serial| self.get(serial)).collect();
            }
            Event::Telegram(event) => self.telegram(event),
            Event::StepFired { step, .. } => {
                self.firings.insert(*step, index);
                None
            }
            other => self.work(other),
        };
        Vec::from_iter(thread)
    }

    fn work(&mut self, event: &Event) -> Option<ThreadId> {
        match event {
            Event::StepSent { update, .. } => self.get(Name::Serial(*update)),
            Event::File { path, .. } => self.delivery(&Receipt::named_by(path)?.1, None),
            Event::Invoked { id, turn, .. } => {
                let thread = self.delivery(&turn.delivery, None)?;
                self.link(
                    thread,
                    [Name::Turn(*id), Name::Session(turn.session.clone())],
                )
            }
            Event::InvocationEnded { id, .. } => self.get(Name::Turn(*id)),
            Event::Requested { id, request, .. } => {
                let thread = match &**request {
                    Request::Deliver(mail) | Request::Settle(mail) => {
                        self.delivery(&mail.id, Some(&mail.text))
                    }
                    Request::Wait { id, .. } => self.delivery(id, None),
                    _ => None,
                };
                self.link(thread?, [Name::Request(*id)])
            }
            Event::Answered { id, .. } => self.get(Name::Request(*id)),
            _ => None,
        }
    }

    fn telegram(&mut self, event: &telegram::Event) -> Option<ThreadId> {
        use telegram::Event::*;
        match event {
            MessagePosted { by, message } => {
                let thread = match by {
                    Actor::User(_) => self.start(Quoted(&message.text).to_string()),
                    Actor::Bot { call, .. } => self.get(Name::Call(*call))?,
                };
                self.link(thread, [Name::Message(message.place.chat, message.id)])
            }
            MessageEdited { message, .. } => {
                self.get(Name::Message(message.place.chat, message.id))
            }
            UpdateQueued(update) | UpdateDropped { update, .. } => {
                self.names.remove(&Name::Update(update.id));
                let thread = self.update(update)?;
                self.link(
                    thread,
                    [Name::Serial(update.serial), Name::Update(update.id)],
                )
            }
            CallStarted(call) => {
                let name = match call.message {
                    Some(message) => Name::Message(call.chat?, message),
                    None => Name::Output(call.text.clone()?),
                };
                self.link(self.get(name)?, [Name::Call(call.id)])
            }
            CallAnswered { call, .. } => self.get(Name::Call(call.id)),
            _ => None,
        }
    }

    fn update(&mut self, update: &Update) -> Option<ThreadId> {
        match &update.content {
            Content::Message { message, .. }
            | Content::Edit { message, .. }
            | Content::Press { message, .. } => {
                self.get(Name::Message(update.place?.chat, *message))
            }
            Content::Raw => Some(self.start(format!("the payload {}", Quoted(&update.json)))),
            _ => None,
        }
    }

    fn row(&mut self, row: &Row) -> Option<ThreadId> {
        let decision = |id: &DecisionId| self.get(Name::Decision(id.clone()));
        let output = |text: &str| Name::Output(text.into());
        match row {
            Row::JournalEntry(entry) => {
                let name = Name::JournalRow(entry.sequence);
                let thread = self
                    .get(name.clone())
                    .or(self.get(Name::Update(entry.update_id)));
                self.link(thread?, [name])
            }
            Row::Admission(row) => self.delivery(&row.delivery, None),
            Row::HoldEntry(row) => self.delivery(&row.delivery, None),
            Row::OutboxEntry(row) => {
                let thread = self.delivery(&row.delivery, None)?;
                self.link(thread, [output(&row.text)])
            }
            // `<session>/out:<delivery>:…`, or `<session>/part:<decision>:…`.
            Row::CallRecord(call) => {
                let mut key = call.request.split_once('/')?.1.split(':');
                match (key.next()?, key.next()?) {
                    ("out", id) => self.delivery(&id.into(), None),
                    ("part", id) => decision(&id.into()),
                    _ => None,
                }
            }
            Row::Decision(row) => {
                let thread =
                    decision(&row.decision).or(self.get(Name::Session(row.session.clone())));
                let parts = row.parts().iter().map(|part| output(part));
                self.link(thread?, parts.chain([Name::Decision(row.decision.clone())]))
            }
            Row::Note(row) => self.link(decision(&row.decision)?, [output(&row.text)]),
            Row::Part(row) => decision(&row.decision),
            Row::Keyboard(row) => decision(&row.decision),
            Row::AnswerAttempt(row) => decision(&row.decision),
            Row::Resolution(row) => decision(&row.decision),
            Row::StoredOutcome(row) => decision(&row.decision),
            _ => None,
        }
    }

    /// A delivery from Telegram ends in its journal row. Any other starts a thread when first seen.
    fn delivery(&mut self, id: &DeliveryId, text: Option<&str>) -> Option<ThreadId> {
        if id.is_from_bus() {
            let row = id.0.get(id.0.len().checked_sub(16)?..)?;
            return self.get(Name::JournalRow(i64::from_str_radix(row, 16).ok()?));
        }
        let name = Name::Delivery(id.clone());
        let thread = self.get(name.clone()).unwrap_or_else(|| {
            let text = text.map(|text| format!(", {}", Quoted(text)));
            self.start(format!(
                "delivery {}{}",
                Short(&id.0),
                text.unwrap_or_default()
            ))
        });
        self.link(thread, [name])
    }

    fn start(&mut self, label: String) -> ThreadId {
        self.threads.push(Thread { label });
        ThreadId(self.threads.len() - 1)
    }

    fn get(&self, name: Name) -> Option<ThreadId> {
        self.names.get(&name).copied()
    }

    fn link(
        &mut self,
        thread: ThreadId,
        names: impl IntoIterator<Item = Name>,
    ) -> Option<ThreadId> {
        self.names
            .extend(names.into_iter().map(|name| (name, thread)));
        Some(thread)
    }
}
