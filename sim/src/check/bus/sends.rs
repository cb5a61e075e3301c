//! `no-duplicate-send`: one effect for each intent, and a call ledger that tells the truth.

use crate::check::prelude::*;
use crate::telegram::{Answer, Event as Said};

pub(super) struct UnsafeCalls;

impl Checker for UnsafeCalls {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        match event {
            Event::Telegram(Said::CallStarted(call)) if is_unsafe(call.method) => {
                let Some(boot) = facts.machines.caller(call.caller) else {
                    return;
                };
                let issued = facts.sends.behind(call.id).is_some();
                require!(
                    out,
                    NoDuplicateSend,
                    issued,
                    [earlier_twin(facts, call)],
                    "{} called {} with no `issued` row to cover it",
                    facts.name(boot.node),
                    call.method
                );
            }
            Event::Telegram(
                Said::MessagePosted {
                    by: Actor::Bot { call, .. },
                    ..
                }
                | Said::TopicCreated {
                    by: Actor::Bot { call, .. },
                    ..
                },
            ) => {
                let Some((request, send)) = facts.sends.behind(*call) else {
                    return;
                };
                let issues = || send.flights.iter().map(|flight| flight.issued.at);
                require!(
                    out,
                    NoDuplicateSend,
                    send.intent.is_some(),
                    [
                        issues().next(),
                        earlier_twin(facts, &facts.chat.calls[call].call)
                    ],
                    "Telegram applied call {}, whose id derives from no stored intent",
                    Short(request)
                );
                let mut effects = send.effects.iter().filter(|effect| !effect.before_flood);
                let first = effects.next().map(|effect| effect.when.at);
                require!(
                    out,
                    NoDuplicateSend,
                    effects.next().is_none(),
                    [issues().next(), first, issues().next_back()],
                    "Telegram applied call {} a second time",
                    Short(request)
                );
            }
            _ => {}
        }
    }

    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for (old, call) in written(&tx.calls) {
            if old.is_none_or(|old| {
                (old.state, old.attempt, old.result) != (call.state, call.attempt, call.result)
            }) {
                recorded(facts, out, old, call);
            }
        }
        for old in deleted(&tx.calls) {
            require!(
                out,
                NoDuplicateSend,
                false,
                [old.at],
                "call {} left the ledger",
                Short(&old.request)
            );
        }
        for (old, entry) in updated(&tx.outbox).filter(|(_, new)| !tx.installs(&new.session)) {
            outbox(facts, out, old, entry);
        }
        for (_, part) in written(&tx.parts) {
            let Some(decision) = facts.authority.decisions.get(&part.decision) else {
                continue;
            };
            if part.state == PartState::Sent {
                really_sent(
                    facts,
                    out,
                    &part_request(&decision.session, part),
                    part.message,
                );
            }

            require!(
                out,
                NoDuplicateSend,
                part.resend == 0
                    || part.resend as usize
                        <= facts
                            .clients
                            .times_asked(Wish::ResendQuestion(&part.decision)),
                [],
                "a part of question {} is resent, though no operator asked",
                Short(&part.decision.0)
            );
        }
        for note in became(&tx.notes, |note| note.state == PartState::Sent) {
            if let Some(decision) = facts.authority.decisions.get(&note.decision) {
                really_sent(
                    facts,
                    out,
                    &note_request(&decision.session, note),
                    note.message,
                );
            }
        }
        for record in became(&tx.topics, |record| record.header != Header::Owed) {
            really_sent(facts, out, &header_request(record), record.header_message);
        }
    }
}

/// An earlier call that said the same in the same place.
fn earlier_twin(facts: &Facts, call: &Call) -> Option<Index> {
    let mut earlier = facts
        .chat
        .calls
        .range(..call.id)
        .map(|(_, arrived)| arrived);
    let same = |other: &Call| {
        (other.method, other.topic, &other.text) == (call.method, call.topic, &call.text)
    };
    earlier
        .rfind(|arrived| same(&arrived.call))
        .map(|arrived| arrived.at)
}

/// Holds a change of a ledger row to what Telegram did and answered.
fn recorded(
    facts: &Facts,
    out: &mut Findings,
    old: Option<&Stored<CallRecord>>,
    call: &CallRecord,
) {
    let request = Short(&call.request);
    let send = facts.sends.get(&call.request);
    let arrived = facts.last_arrival(&call.request);
    let status = match arrived.and_then(|arrived| arrived.answer.as_ref()) {
        Some((Answer::Error { status, .. }, _)) => Some(*status),
        _ => None,
    };
    let (was, before) = (old.map(|old| old.state), old.map(|old| old.at));
    let seen = arrived.map(Arrived::latest_event);
    require!(
        out,
        NoDuplicateSend,
        !matches!(was, Some(CallState::Succeeded | CallState::Refused)),
        [before],
        "call {request} had a final result, and is now {}",
        call.state
    );
    match call.state {
        CallState::Issued => require!(
            out,
            NoDuplicateSend,
            was != Some(CallState::Issued),
            [before],
            "call {request} was issued again while its outcome was unknown"
        ),
        CallState::RetryWait => require!(
            out,
            NoDuplicateSend,
            arrived.is_none() || matches!(status, Some(401 | 429)),
            [before, seen],
            "call {request} is to be repeated, though Telegram got it and did not ask for that"
        ),
        CallState::Refused => {
            let definite = status.is_some_and(|status| {
                (400..500).contains(&status) && status != 401 && status != 429
            });
            require!(
                out,
                NoDuplicateSend,
                definite || was != Some(CallState::Issued),
                [before, seen],
                "call {request} is recorded as refused, but Telegram gave no final refusal"
            );
        }
        CallState::Succeeded => {
            let real = call
                .result
                .zip(send)
                .is_some_and(|(result, send)| send.made(result));
            require!(
                out,
                NoDuplicateSend,
                real,
                [before, seen],
                "call {request} is recorded as a success that never happened"
            );
        }
    }
}

fn outbox(facts: &Facts, out: &mut Findings, old: &Stored<OutboxEntry>, entry: &OutboxEntry) {
    if entry.state == EntryState::Sent && old.state != EntryState::Sent {
        really_sent(facts, out, &entry_request(entry), entry.message);
    }
    let reopened = entry.state == EntryState::Pending && old.state != EntryState::Pending;
    if reopened || entry.resend != old.resend {
        let asked = facts.clients.times_asked(Wish::Resend(&entry.session));
        let allowed = matches!(old.state, EntryState::Unknown | EntryState::Refused)
            && entry.resend == old.resend + 1
            && entry.resend as usize <= asked;
        require!(
            out,
            NoDuplicateSend,
            allowed,
            [old.at],
            "a {} {} of {} is to be sent again, though no operator resent it",
            old.state,
            old.kind,
            old.session
        );
    }
}

fn really_sent(facts: &Facts, out: &mut Findings, request: &str, message: Option<MessageId>) {
    let send = facts.sends.get(request);
    let real = send
        .zip(message)
        .is_some_and(|(send, message)| send.made(message.0));
    require!(
        out,
        NoDuplicateSend,
        real,
        [facts.authority.calls.get(request).map(|call| call.at)],
        "{} is recorded as sent, but made no such message",
        Short(request)
    );
}
