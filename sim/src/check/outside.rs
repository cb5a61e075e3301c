//! What can still be judged of a gateway whose stores cannot be seen.

use pinfall_gateway::agent::{Invocation, Origin, TurnEnd};
use pinfall_gateway::protocol::{Issue, IssueKind};

use super::prelude::*;
use crate::ledger::{InvocationId, RequestId};
use crate::telegram::{ApiFault, Event as Said, Posted};

/// The invariants that are judged in part. The others are not judged at all.
pub(crate) const SEEN_FROM_OUTSIDE: [Invariant; 4] = [
    Invariant::NoDuplicateSend,
    Invariant::EventualDrain,
    Invariant::NoDoubleAdmission,
    Invariant::NoLeaks,
];

/// More work may be queued behind a turn that ended less than this long ago.
const BETWEEN_TURNS: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Outside {
    /// By message: its latest run, and how many there have been.
    runs: BTreeMap<Message, (Index, u32)>,
    /// The text of the replies that the agent gave, and where Telegram first showed each.
    replies: BTreeMap<Text, Option<Index>>,
    /// Whether anything has happened that lets a reply show twice.
    may_repeat: bool,
    /// What each node's status last showed a session to be waiting for.
    waits: BTreeMap<Node, Vec<(SessionId, Issue)>>,
    /// The sessions whose latest question has no deadline.
    patient: BTreeSet<SessionId>,
    running: BTreeMap<InvocationId, (Boot, Index)>,
    last_turn: Option<Moment>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Message {
    /// An edit runs again, so its text counts too.
    Said(ChatId, MessageId, Text),
    Delivered(SessionId, DeliveryId),
}

impl Checker for Outside {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        match event {
            Event::Invoked { id, boot, turn } => {
                self.running.insert(*id, (*boot, facts.index));
                if turn.continuation.is_none() {
                    self.run(facts, out, turn);
                }
            }
            Event::InvocationEnded { id, result } => {
                self.running.remove(id);
                self.last_turn = Some(facts.moment());
                let session = &facts.clients.turns[id].turn.session;
                self.patient.remove(session);
                match &**result {
                    TurnEnd::Reply { text } => {
                        self.replies.insert(text.as_str().into(), None);
                    }
                    TurnEnd::Ask { question, .. } if question.deadline.is_none() => {
                        self.patient.insert(session.clone());
                    }
                    _ => {}
                }
            }
            Event::Telegram(Said::CallStarted(call)) => {
                self.may_repeat |= call.fault == Some(ApiFault::FloodAfterEffect);
            }
            Event::Requested { request, .. } => {
                self.may_repeat |= matches!(
                    &**request,
                    Request::Operator(Command::Mailbox {
                        command: MailboxCommand::Resend { .. },
                        ..
                    })
                );
            }
            Event::Telegram(Said::MessagePosted { message, .. }) => {
                if let Some(shown) = self.replies.get_mut(&message.text) {
                    let (earlier, text) = (shown.replace(facts.index), Quoted(&message.text));
                    let once = earlier.is_none() || self.may_repeat;
                    require!(out, NoDuplicateSend, once, [earlier], "{text} shows twice");
                }
            }
            Event::Telegram(Said::MessageEdited { message, .. }) => {
                let Posted {
                    place, id, text, ..
                } = &**message;
                self.runs
                    .remove(&Message::Said(place.chat, *id, text.clone()));
            }
            Event::Answered { id, .. } => self.read_status(facts, *id),
            _ => {}
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        if let Some(waiting) = facts.chat.updates.values().find(|queued| !queued.deleted) {
            let (at, id) = (waiting.queued.at, waiting.update.id);
            owe!(
                owed,
                EventualDrain,
                [at],
                "update {id} is still in Telegram's queue"
            );
        }
        let mut turns = self.running.values();
        let running = turns.find(|(boot, _)| facts.machines.death(*boot).is_none());
        let recent = self
            .last_turn
            .filter(|end| facts.now < end.time + BETWEEN_TURNS);
        if let Some(turn) = running.map(|(_, at)| *at).or(recent.map(|end| end.at)) {
            owe!(owed, EventualDrain, [turn], "turns are still running");
        }
        for (session, Issue { kind, .. }) in self.waits.values().flatten() {
            owe!(
                owed,
                EventualDrain,
                [],
                "status still shows {kind} for {session}"
            );
        }
    }

    fn excused(&self, facts: &Facts, items: &mut Vec<Excused>) {
        for (&owner, waits) in &self.waits {
            let died = facts.machines.died_since(owner, Duration::ZERO);
            items.extend(waits.iter().filter_map(|(id, issue)| {
                let (session, decision) = (id.0.clone(), issue.subject.as_str().into());
                match issue.kind {
                    IssueKind::UnknownTurn => {
                        died.then_some(Excused::UnknownTurn { session, owner })
                    }
                    _ => (self.patient.contains(id))
                        .then_some(Excused::OpenDecision { session, decision }),
                }
            }));
        }
    }
}

impl Outside {
    fn run(&mut self, facts: &Facts, out: &mut Findings, turn: &Invocation) {
        let message = match turn.input.origin {
            Origin::Telegram { chat, message, .. } => Message::Said(
                ChatId(chat.0),
                MessageId(message.0),
                turn.input.text.as_str().into(),
            ),
            Origin::Api { .. } => Message::Delivered(turn.session.clone(), turn.delivery.clone()),
        };
        let earlier = self.runs.get(&message).copied();
        let runs = earlier.map_or(1, |(_, runs)| runs + 1);
        self.runs.insert(message, (facts.index, runs));
        let turns = &facts.clients.history(&turn.session, &turn.delivery).turns;
        let failed = turns.iter().any(|id| {
            let end = facts.clients.turns[id].ended.as_ref();
            end.is_some_and(|(end, _)| matches!(**end, TurnEnd::Fail { .. }))
        });
        require!(
            out,
            NoDoubleAdmission,
            runs <= 1 + u32::from(failed),
            [earlier.map(|(at, _)| at)],
            "{}'s agent ran again on {}",
            turn.session,
            Quoted(&turn.input.text)
        );
    }

    fn read_status(&mut self, facts: &Facts, request: RequestId) {
        let asked = &facts.clients.requests[&request];
        if let Some(Response::Status(status)) = asked.response() {
            let waits = status.issues.iter().filter(|issue| {
                matches!(
                    issue.kind,
                    IssueKind::UnknownTurn | IssueKind::PendingDecision
                )
            });
            let waits = waits.filter_map(|issue| Some((issue.session.clone()?, issue.clone())));
            self.waits.insert(asked.node, waits.collect());
        }
    }
}

/// Whether the agent was given this update's message.
pub(super) fn is_about(turn: &Turn, update: &Update) -> bool {
    match (&turn.turn.input.origin, &update.content) {
        (
            Origin::Telegram { message, .. },
            Content::Message {
                message: id, text, ..
            }
            | Content::Edit { message: id, text },
        ) => message.0 == id.0 && turn.turn.input.text == **text,
        _ => false,
    }
}

/// The messages that show a turn's reply. The scripted agent begins each chunk in its own way.
pub(super) fn replies<'a>(facts: &'a Facts, turn: &'a Turn) -> impl Iterator<Item = Duration> {
    let reply = turn.ended.as_ref().and_then(|(end, _)| match &**end {
        TurnEnd::Reply { text } => Some(text),
        _ => None,
    });
    let shows_it = move |shown: &&Shown| {
        let Shown { message, at, .. } = shown;
        *at > turn.began.at
            && message.from == facts.setup.bot
            && reply.is_some_and(|reply| reply.contains(&*message.text))
    };
    facts
        .chat
        .messages
        .values()
        .filter(shows_it)
        .map(|shown| shown.time)
}
