//! `requests-honoured`, for clients: a request is refused, or a move given up, only for a cause.

use pinfall_gateway::protocol::{Blocked, Caller, MoveEnding};

use crate::check::prelude::*;
use crate::ledger::Reply;

pub(super) struct Refusals;

impl Checker for Refusals {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for (old, new) in updated(&tx.moves).filter(|(old, new)| old.phase != new.phase) {
            let bound = facts.tuning.turn_wait_bound.min(facts.tuning.move_deadline);
            let has_cause = facts.now + facts.slack >= old.born.time + bound
                || facts.is_upset(old.born.time)
                || facts.is_closed(&new.session)
                || facts
                    .node(&new.target)
                    .is_some_and(|it| facts.was_drained(it));
            require!(
                out,
                RequestsHonoured,
                new.phase != Phase::Aborted || has_cause,
                [old.born.at],
                "{}'s move to {} was given up, though nothing stood in its way",
                new.session,
                new.target
            );
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        if let Some((asked, reply)) = facts.request_answered(event) {
            let needless = needless(facts, asked, reply);
            require!(
                out,
                RequestsHonoured,
                needless.is_none() || facts.may_have_failed(asked, reply),
                [asked.sent.at],
                "{} {}",
                facts.name(asked.node),
                needless.unwrap_or_default()
            );
        }
    }
}

/// What is wrong with the reply, unless there has been a fault.
fn needless(facts: &Facts, asked: &Asked, reply: &Reply) -> Option<String> {
    let tuning = &facts.tuning;
    match (&*asked.request, reply) {
        (Request::Operator(Command::Drain(plan)), Ok(Response::Drained(report))) => {
            let blocked = report.blocked?;
            let is_true = match blocked {
                Blocked::RelocationDisabled => !tuning.relocation,
                Blocked::DeadlineExceeded => {
                    facts.now + facts.slack >= drain_began(facts, asked) + tuning.drain_deadline
                }
                Blocked::TargetUnavailable => {
                    !has_target(facts, asked, |it| !plan.wave.contains(it))
                }
                Blocked::Incompatible => plan.upgrade_to.is_some() || has_mixed_versions(facts),
                Blocked::StoreUnavailable | Blocked::ShutdownRequested => false,
                Blocked::RelocationFailed | Blocked::NotReady => true,
            };
            (!is_true).then(|| format!("blocked a drain as `{blocked}`, which is not so"))
        }
        (_, Ok(Response::Moved(report))) => (report.ending == MoveEnding::Discarded
            && facts.keeps_up())
        .then(|| "discarded a move, though its lease had not ended".into()),
        (_, Err(refused)) => (!has_cause(facts, asked, refused.refusal))
            .then(|| format!("refused a request without cause: {refused}")),
        _ => None,
    }
}

/// A request for a drain that is under way joins it, and shares its deadline.
fn drain_began(facts: &Facts, asked: &Asked) -> Duration {
    let sent = asked.sent.time;
    let mut drains = facts.drains.iter().filter(|it| Some(it.boot) == asked.boot);
    // A node learns of its commit a little later.
    let joined = drains.find(|it| it.ended.is_none_or(|it| it.time + facts.slack >= sent));
    joined.map_or(sent, |it| it.began.time.min(sent))
}

fn has_cause(facts: &Facts, asked: &Asked, refusal: Refusal) -> bool {
    let is_raw = (asked.step).is_some_and(|step| facts.setup.asked_once.contains(&step));
    match (refusal, &*asked.request) {
        (Refusal::StoreUnavailable, _) => false,
        _ if is_raw => true,
        (Refusal::ProtocolError, _) => false,
        (Refusal::PermissionDenied, _) => asked.caller != Caller::Operator,
        (Refusal::InvalidParams, Request::Deliver(mail) | Request::Settle(mail)) => {
            mail.text.trim().is_empty() || mail.text.len() > 1000
        }
        (Refusal::InvalidParams, Request::Operator(Command::Relocate { to, .. })) => {
            !facts.tuning.relocation || to.as_ref() == Some(facts.name(asked.node))
        }
        (Refusal::Unavailable, Request::Operator(Command::Relocate { to, .. })) => {
            !has_target(facts, asked, |it| to.as_ref().is_none_or(|to| to == it))
        }
        (Refusal::OperationInProgress, Request::Operator(Command::Drain(plan))) => {
            facts.clients.requests.values().any(|other| {
                other.node == asked.node
                    && matches!(&*other.request, Request::Operator(Command::Drain(it)) if it != plan)
            })
        }
        (Refusal::Incompatible, _) => has_mixed_versions(facts),
        (Refusal::SessionClosed, Request::Deliver(mail)) => {
            let mut sessions = facts.authority.sessions.values();
            sessions.any(|it| {
                let asked = |to| facts.clients.asked(to);
                *it.name == *mail.session.as_str()
                    && (asked(Instruction::Close(&it.session))
                        || asked(Instruction::Detach(&it.session)))
            })
        }
        _ => true,
    }
}

/// Whether another node was sure to be serving, and to have room, all the while.
fn has_target(facts: &Facts, asked: &Asked, is_wanted: impl Fn(&NodeId) -> bool) -> bool {
    let most = facts.authority.sessions.len() + facts.authority.moves.len();
    facts.authority.nodes.values().any(|record| {
        let is_free = |node| {
            node != asked.node && facts.machines.running(node).is_some() && !facts.was_drained(node)
        };
        is_wanted(&record.node)
            && facts.node(&record.node).is_some_and(is_free)
            && record.born.time + 2 * facts.slack < asked.sent.time
            && record.state == NodeState::Serving
            && record.capacity > most as i64
    })
}

fn has_mixed_versions(facts: &Facts) -> bool {
    let kinds = (facts.authority.nodes.values()).map(|it| (it.version, it.schema, it.echoes));
    BTreeSet::from_iter(kinds).len() > 1
}
