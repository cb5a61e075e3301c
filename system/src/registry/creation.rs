//! The leader creating a session's topic: claim, ask the call log, record.

use super::claims::{self, Claim, ClaimState, Found};
use super::record::Lifecycle;
use super::{Entry, quarantine, title};
use crate::bus::call_log::{Basis, Call, CallOutcome, Content};
use crate::bus::{Job, Leader, Next};
use crate::env::{Guard, Op, Recovery, Tx, Window};
use crate::ids::{Nonce, RequestId, SessionId, TopicId};
use crate::protocol::Refusal;
use crate::runtime::Result;

impl Entry {
    pub(super) fn wants_topic(&self) -> bool {
        // Closing the old topic can take long, and the new one need not wait for it.
        let left = |it: Lifecycle| !it.is_live() && it != Lifecycle::Quarantined;
        let vacant = self.record.as_ref().is_none_or(|it| left(it.lifecycle));
        vacant && self.session.subscribed && !self.session.closed
    }
}

pub(super) async fn claim(leader: &Leader, session: &SessionId) -> Result<Next> {
    let env = leader.env();
    let (session, node, chat) = (
        session.clone(),
        leader.node.id().clone(),
        leader.node.config.chat,
    );
    let (nonce, durable) = (
        Nonce::from(env.random_hex::<8>()),
        env.guard(Guard::ClaimBeforeCreate),
    );
    let write = move |tx: &Tx| {
        let mut entry = Entry::load(tx, &session)?;
        if !entry.wants_topic() || claims::open_for(tx, &session)?.is_some() {
            return Ok(None);
        }
        entry.session.check_fence()?;
        if quarantine::is_in_doubt(tx, &entry)? {
            return Refusal::Unavailable.err("the session's last topic record is in doubt");
        }
        if let Some(left) = &mut entry.record {
            left.retired = true;
        }
        entry.store(tx)?;
        let title = title::provisional(&entry.session.title, &nonce);
        let claim = Claim {
            nonce,
            session,
            chat,
            epoch: entry.session.fence,
            title,
            state: ClaimState::Open,
        };
        if durable {
            claim.insert(tx, &node)?;
        }
        Ok(Some(claim))
    };
    let Some(claim) = leader.write(Op::Claim, write).await? else {
        return Ok(Next::Again);
    };
    env.window(Window::RegistryClaimedNotCreated).await;
    resume(leader, claim).await
}

/// Asks under the claim's one request id, whichever leader made the claim.
pub(super) async fn resume(leader: &Leader, claim: Claim) -> Result<Next> {
    let env = leader.env();
    let call = Call {
        request: RequestId::derive(&claim.session, format_args!("claim:{}", claim.nonce), 0),
        session: claim.session.clone(),
        basis: Basis::Claim(claim.nonce.clone(), claim.chat),
        content: Content::Topic {
            name: claim.title.clone(),
        },
    };
    let (state, problem) = match leader.ask_call_log(call).await {
        Ok(CallOutcome::Succeeded(topic)) => return record(leader, claim, TopicId(topic)).await,
        Ok(CallOutcome::RetryWait(wait)) if !wait.is_zero() => return Ok(Next::After(wait)),
        Ok(CallOutcome::Refused(error)) => (ClaimState::Refused, error.description),
        Ok(CallOutcome::Unknown) if !env.guard(Guard::KeepAmbiguousClaim) => {
            (ClaimState::Refused, "no answer".into())
        }
        // The topic may exist. Only its service message or an operator can tell.
        Ok(_) => return Refusal::OutcomeUnknown.err("the topic's creation is unconfirmed"),
        Err(refused) if refused.refusal.is_final() => (ClaimState::Void, refused.detail),
        Err(refused) => return Err(refused),
    };
    let detail = problem.clone();
    leader
        .write(Op::EndClaim, move |tx| claim.end(tx, state, Some(&problem)))
        .await?;
    match state {
        // As a failure, so that the next claim backs off.
        ClaimState::Refused => Refusal::Unavailable.err(detail),
        _ => Ok(Next::Again),
    }
}

async fn record(leader: &Leader, claim: Claim, topic: TopicId) -> Result<Next> {
    let env = leader.env();
    env.window(Window::RegistryCreatedNotRecorded).await;
    let (id, node, guards) = (
        env.random_hex::<16>().into(),
        leader.node.id().clone(),
        env.guards(),
    );
    let write = move |tx: &Tx| {
        if !guards.on(Guard::ClaimBeforeCreate) {
            claim.insert(tx, &node)?;
        }
        claims::record_topic(tx, &claim.nonce, (claim.chat, topic), id, guards)
    };
    leader
        .write(Op::RecordTopic, write)
        .await?
        .follow_up(leader);
    Ok(Next::Again)
}

impl Found {
    pub fn follow_up(self, leader: &Leader) {
        match self {
            Self::Nothing => {}
            Self::Live(session) => leader.wake(Job::Topic(session)),
            Self::Surplus(record) => {
                leader.env().probe.recovered(Recovery::SurplusTopic);
                leader.wake(Job::CloseTopic(record));
            }
        }
    }
}
