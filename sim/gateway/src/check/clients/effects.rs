//! `requests-honoured`, by the stores: what is said to be done is done, and what nothing stands in
//! the way of is not refused.

use pinfall_gateway::agent::Outcome;

use crate::check::prelude::*;
use crate::ledger::RequestId;

#[derive(Default)]
pub(super) struct Effects(BTreeMap<RequestId, Pending>);

/// What has been so at some time since a request was sent. Others may undo it before its answer.
#[derive(Default)]
struct Pending {
    done: bool,
    obstructed: bool,
}

impl Checker for Effects {
    fn commit(&mut self, facts: &Facts, _: &mut Findings, _: &Tx) {
        for (id, pending) in &mut self.0 {
            pending.look(facts, &facts.clients.requests[id]);
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        match event {
            Event::Requested { id, step, .. }
                if step.is_none_or(|it| !facts.setup.asked_once.contains(&it)) =>
            {
                let mut pending = Pending::default();
                pending.look(facts, &facts.clients.requests[id]);
                if !(pending.done && pending.obstructed) {
                    self.0.insert(*id, pending);
                }
            }
            Event::Answered { id, answer } => {
                let Some((mut pending, reply)) = self.0.remove(id).zip(answer.as_deref()) else {
                    return;
                };
                let asked = &facts.clients.requests[id];
                // Another request can have come in its way without any commit.
                pending.look(facts, asked);
                let name = facts.name(asked.node);
                match reply {
                    Ok(Response::Deferred) => {}
                    Ok(_) => require!(
                        out,
                        RequestsHonoured,
                        pending.done || facts.nodes().any(|it| facts.machines.has_lost(it)),
                        [asked.sent.at],
                        "{name} said that a request was carried out, but the stores do not show it"
                    ),
                    Err(refused) => require!(
                        out,
                        RequestsHonoured,
                        pending.obstructed
                            || refused.refusal == Refusal::PermissionDenied
                            || facts.may_have_failed(asked, reply)
                            || !facts.keeps_up(),
                        [asked.sent.at],
                        "{name} refused a request that nothing stood in the way of: {refused}"
                    ),
                }
            }
            _ => {}
        }
    }
}

impl Pending {
    fn look(&mut self, facts: &Facts, asked: &Asked) {
        self.done = self.done || is_done(facts, asked);
        self.obstructed = self.obstructed || !is_plain(facts, asked);
    }
}

/// True as well of a request whose effect others judge.
fn is_done(facts: &Facts, asked: &Asked) -> bool {
    let is = |name: &SessionName, test: &dyn Fn(&Session) -> bool| {
        facts
            .session_named(name.as_str())
            .is_some_and(|it| test(it))
    };
    let outcome = |id| facts.authority.resolutions.get(id).map(|it| &*it.outcome);
    let command = match &*asked.request {
        Request::Operator(command) => command,
        Request::Open { session, .. } => return is(session, &|it| !it.closed),
        Request::Close { session } => return is(session, &|it| it.closed),
        Request::Detach { session } => return is(session, &|it| it.client.is_none()),
        Request::Attach {
            session: Some(session),
            client,
            ..
        } => {
            return is(session, &|it| {
                it.client.as_deref() == Some(client.as_str())
                    && it.deferred != Some(ArchiveReason::GraceExpired)
            });
        }
        Request::Retitle {
            session, identity, ..
        } => return is(session, &|it| *it.identity == **identity),
        _ => return true,
    };
    match command {
        Command::Close { session } => is(session, &|it| it.closed),
        Command::Unsubscribe { session } => is(session, &|it| it.closed || !it.subscribed),
        Command::Subscribe { session } => is(session, &|it| {
            it.subscribed && it.deferred != Some(ArchiveReason::SubscriptionRemoved)
        }),
        Command::ReleaseClaim { session } | Command::BindClaim { session, .. } => {
            !has_open_claim(facts, session)
        }
        Command::RetryArchive { session } => !has_exhausted_job(facts, session),
        Command::CancelDecision { decision } => outcome(decision) == Some(&Outcome::Cancelled),
        Command::AnswerDecision { decision, pick } => {
            matches!(outcome(decision), Some(Outcome::Answered { pick: it, .. }) if it == pick)
        }
        Command::ResendDecision { decision } => {
            let parts = facts.authority.parts.values();
            let newest = parts.filter(|it| it.decision == *decision);
            let newest = BTreeMap::from_iter(newest.map(|it| ((it.chat, it.part), it.state)));
            newest.values().all(|it| *it != PartState::Refused)
        }
        Command::Mailbox { session, command } => {
            is_done_in_mailbox(facts, asked.node, session, command)
        }
        _ => true,
    }
}

fn is_done_in_mailbox(
    facts: &Facts,
    node: Node,
    session: &SessionId,
    command: &MailboxCommand,
) -> bool {
    let local = facts.local(node);
    let (mut turns, mut output) = (
        of_session(&local.admissions, session),
        of_session(&local.outbox, session),
    );
    match command {
        MailboxCommand::Discard => turns.all(|it| it.state != Progress::Unknown),
        MailboxCommand::Resend { entry: None } => output.all(|it| it.state != EntryState::Refused),
        MailboxCommand::LegacyConsumer { running } => {
            (facts.mailbox(node, session)).is_some_and(|it| it.legacy == *running)
        }
        MailboxCommand::Delete => {
            let mut journal = facts.authority.journal.values();
            let mut retired = local.retired.values().filter(|it| it.session == *session);
            let mut questions = facts.authority.decisions.values();
            facts.is_closed(session)
                && questions
                    .all(|it| it.session != *session || facts.erased.contains_key(&it.decision))
                && turns.count() + output.count() == 0
                && of_session(&local.transcript, session).next().is_none()
                && retired.all(|it| it.reply.is_none() && it.error.is_none())
                && journal.all(|it| it.session.as_ref() != Some(session) || it.payload.is_empty())
        }
        _ => true,
    }
}

/// Whether the request has to succeed, as things stand.
fn is_plain(facts: &Facts, asked: &Asked) -> bool {
    let open = |name: &SessionName| facts.session_named(name.as_str()).filter(|it| !it.closed);
    let is_ordinary = |text: &str| text.len() < 100 && text.starts_with(char::is_alphanumeric);
    let can_be_decided = |id| {
        (facts.authority.decisions.get(id)).is_some_and(|it| it.deadline.is_none())
            && facts.is_pending(id)
    };
    match &*asked.request {
        Request::Detach { session }
        | Request::Operator(
            Command::Close { session }
            | Command::Subscribe { session }
            | Command::Unsubscribe { session },
        ) => open(session).is_some(),
        Request::Retitle { session, title, .. } => open(session).is_some() && is_ordinary(title),
        Request::Attach {
            session: Some(session),
            client,
            ..
        } => open(session).is_some_and(|it| {
            it.client.iter().all(|it| **it == *client.as_str()) && !facts.was_damaged(&it.session)
        }),
        Request::Deliver(mail) => open(&mail.session).is_some_and(|it| {
            let (session, since) = (&it.session, facts.now.saturating_sub(facts.slack));
            let others = facts.clients.requests.values().filter(|other| {
                other.mail().is_some_and(|it| it.id == mail.id) || other.ticket(&mail.id).is_some()
            });
            is_ordinary(&mail.text)
                && mail.expect.iter().all(|it| it == session)
                && is_settled_on(facts, asked.node, session)
                && !facts.may_have_been_full(asked.node, session, since)
                && others.count() == 1
        }),
        Request::Operator(command) => match command {
            Command::ReleaseClaim { session } => has_open_claim(facts, session),
            Command::BindClaim { session, topic } => facts.session(session).is_some_and(|it| {
                // A new fence revokes the claim.
                let mut claims = facts.authority.claims.values();
                is_vacant(facts, topic.0)
                    && claims.any(|claim| {
                        (&claim.session, claim.state, claim.epoch)
                            == (session, ClaimState::Open, it.fence)
                    })
            }),
            Command::RetryArchive { session } => has_exhausted_job(facts, session),
            Command::CancelDecision { decision } | Command::ResendDecision { decision } => {
                can_be_decided(decision)
            }
            Command::Mailbox {
                session,
                command: MailboxCommand::Discard | MailboxCommand::Resend { entry: None },
            } => is_settled_on(facts, asked.node, session),
            Command::Rebind { session, topic, .. } => open(session)
                .is_some_and(|it| !is_held(facts, &it.session) && is_vacant(facts, topic.0)),
            _ => false,
        },
        _ => false,
    }
}

/// Whether the node has had the session, undisturbed, for long enough to be serving it.
fn is_settled_on(facts: &Facts, node: Node, session: &SessionId) -> bool {
    let is_old = |time: Duration| time + facts.slack < facts.now;
    let mut moves = facts.authority.moves.values();
    (facts.current_mailbox(node, session)).is_some_and(|it| is_old(it.time) && !it.legacy)
        && moves.all(|it| it.session != *session || it.finished && is_old(it.time))
}

/// Whether a session may be given the topic. The first is General.
fn is_vacant(facts: &Facts, topic: i64) -> bool {
    topic > 1
        && (facts.authority.rebinds.values()).all(|it| it.new_topic.0 != topic)
        && (facts.authority.topics.values()).all(|it| it.topic.0 != topic)
}

fn has_open_claim(facts: &Facts, session: &SessionId) -> bool {
    let mut claims = facts.authority.claims.values();
    claims.any(|it| it.session == *session && it.state == ClaimState::Open)
}

fn has_exhausted_job(facts: &Facts, session: &SessionId) -> bool {
    let mut jobs = facts.authority.jobs.values();
    jobs.any(|it| it.session == *session && it.state == JobState::Exhausted)
}
