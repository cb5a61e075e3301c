//! Tells the people's judge of turns and clients, in words that are not the gateway's.

use pinfall_gateway::agent::{Failure, Invocation, Origin, Outcome, SILENCE, TurnEnd};
use pinfall_gateway::config::Tuning;
use pinfall_gateway::protocol::Caller;

use super::Setup;
use super::people::{Cause, Client, End, Findings, People, Rules, Run, Seen, Source};
use super::prelude::*;
use crate::ledger::FileChange;
use pinfall_core::ledger::Evidence;

/// Covers the sweeps and heartbeats between the steps that `patience` sums up.
const MARGIN: Duration = Duration::from_secs(10);

pub(super) fn rules(setup: &Setup, tuning: &Tuning, slack: Duration) -> Rules {
    // A new leader, a call that times out, and two backoffs in a row.
    let recovery = tuning.lease_lifetime
        + tuning.election_delay
        + tuning.call_timeout
        + 2 * tuning.backoff_limit;
    Rules {
        bot: setup.bot,
        users: setup.allowed_users.clone(),
        chats: setup.allowed_chats.clone(),
        slack,
        patience: tuning.wait_notice + recovery + MARGIN,
        untroubled_patience: tuning.wait_notice + tuning.sweep_interval + 2 * MARGIN,
        progress_after: tuning.progress_after,
        tombstones: tuning.tombstones,
        sends_per_minute: tuning.group_sends_per_minute,
        backlog_updates: tuning.journal_entries,
        backlog_bytes: tuning.journal_bytes,
    }
}

pub(super) fn testify(people: &mut People, out: &mut Findings, setup: &Setup, event: &Event) {
    let now = out.moment();
    people.see(out, now, &seen(event));
    match event {
        Event::Invoked { id, boot, turn } => {
            let typed = turn
                .continuation
                .as_ref()
                .and_then(|next| match &next.outcome {
                    Outcome::Answered { pick, .. } => pick.text.as_deref(),
                    _ => None,
                });
            let run = Run {
                id: *id,
                process: boot.number,
                session: turn.session.0.clone(),
                text: turn.input.text.as_str().into(),
                parts: Vec::new(),
                files: turn
                    .files
                    .iter()
                    .map(|it| telegram::fingerprint(&it.data).into())
                    .collect(),
                quote: turn.input.quote.as_deref().map(Into::into),
                waits: false,
                told_to_stop: None,
                continues: turn.continuation.is_some(),
                typed: typed.map(Into::into),
                began: now,
                end: None,
            };
            people.run(out, source(turn), run);
        }
        Event::InvocationEnded { id, result } => {
            let waits = matches!(**result, TurnEnd::Ask { live: true, .. });
            people.ended(out, *id, end(result), waits);
        }
        Event::Requested {
            node,
            caller,
            request,
            ..
        } => {
            let allowed = match caller {
                Caller::Producer(name) => setup.allowed_principals.contains(&name.0),
                _ => true,
            };
            for asked in asked(*node, request).into_iter().filter(|_| allowed) {
                people.client(out, asked);
            }
        }
        Event::Answered { answer, .. } => {
            if let Some(Ok(Response::Answer(answer))) = answer.as_deref()
                && answer.state == DeliveryState::Refused
            {
                let source = Source::Delivery(answer.session.0.clone(), answer.id.0.clone());
                people.client(out, Client::Refused(source));
            }
        }
        _ => {}
    }
}

fn seen(event: &Event) -> Seen<'_> {
    match event {
        Event::Telegram(event) => Seen::Telegram(event),
        Event::AgentGone(id) => Seen::AgentGone(*id),
        Event::AgentForgot(id) => Seen::AgentForgot(*id),
        Event::CallWritten { at } => Seen::CallWritten(*at),
        Event::ConnectionRefused { .. } => Seen::ConnectionRefused,
        Event::File {
            path,
            change: FileChange::Damaged(_),
            ..
        } => Seen::Damaged(path),
        other => other.general().map_or(Seen::Nothing, Seen::General),
    }
}

pub(super) fn source(turn: &Invocation) -> Source {
    match turn.input.origin {
        Origin::Telegram { chat, message, .. } => {
            Source::Message((ChatId(chat.0), MessageId(message.0)))
        }
        Origin::Api { .. } => Source::Delivery(turn.session.0.clone(), turn.delivery.0.clone()),
    }
}

fn end(end: &TurnEnd) -> End {
    use Failure::*;
    match end {
        TurnEnd::Reply { text } if text.trim() == SILENCE => End::Reply("".into()),
        TurnEnd::Reply { text } => End::Reply(text.as_str().into()),
        TurnEnd::Fail { kind, .. } => End::Failure {
            earns_retry: matches!(kind, RateLimit | ProviderError | ContextOverflow),
        },
        TurnEnd::Ask { .. } => End::Question,
    }
}

fn asked(node: Node, request: &Request) -> Vec<Client> {
    let delivers = |name: &str, id: &DeliveryId, text: &str| {
        Client::Delivers([name, id.as_str(), text].map(Into::into))
    };
    let offers = |topic: &pinfall_gateway::ids::TopicId| Client::Offers(telegram::TopicId(topic.0));
    match request {
        Request::Deliver(mail) => vec![delivers(&mail.session.0, &mail.id, &mail.text)],
        Request::Close { session }
        | Request::Detach { session }
        | Request::Operator(Command::Close { session }) => {
            vec![Client::Ends(session.0.clone(), Cause::Closing)]
        }
        Request::Operator(command) => match command {
            Command::Unsubscribe { session } => {
                vec![Client::Ends(session.0.clone(), Cause::Leaving)]
            }
            Command::Rebind { session, topic, .. } => {
                vec![
                    Client::Ends(session.0.clone(), Cause::Leaving),
                    offers(topic),
                ]
            }
            Command::BindClaim { topic, .. } => vec![offers(topic)],
            Command::Relocate { .. } | Command::Drain(_) => vec![Client::Moves],
            Command::Disconnect => vec![Client::Connects(node, false)],
            Command::Connect => vec![Client::Connects(node, true)],
            Command::Mailbox {
                session,
                command: MailboxCommand::Import { tickets },
            } => (tickets.iter().filter(|ticket| !ticket.claimed))
                .map(|ticket| delivers(session.name(), &ticket.id, &ticket.text))
                .collect(),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}
