//! Records that cannot be trusted are kept, but neither route nor cause calls.

use super::archive::{self, Initiator, Reason};
use super::record::{Lifecycle, Record};
use super::{Entry, routing};
use crate::authority::audit::{Action, Actor};
use crate::bus::{Leader, Next};
use crate::env::{Guard, Guards, Op, Tx};
use crate::ids::{SessionId, TopicId};
use crate::protocol::Refusal;
use crate::runtime::{Result, TxResult};

/// Sessions whose record is unversioned, malformed or contested, and not yet quarantined.
pub(crate) fn suspects(tx: &Tx, guards: Guards) -> TxResult<Vec<SessionId>> {
    Ok(tx.values(
        "SELECT session FROM topics AS t
         WHERE retired = 0 AND lifecycle != 'quarantined'
           AND (version ISNULL OR topic <= 0 OR chat = 0 OR ?1 AND EXISTS (
               SELECT 1 FROM topics WHERE chat = t.chat AND topic = t.topic AND record != t.record))",
        [guards.on(Guard::CollisionQuarantine)],
    )?)
}

/// Whether the session's record is quarantined, or about to be.
pub(super) fn is_in_doubt(tx: &Tx, entry: &Entry) -> TxResult<bool> {
    let Some(record) = &entry.record else {
        return Ok(false);
    };
    let suspect = !record.is_sound() || routing::is_contested(tx, record)?;
    Ok(suspect || record.lifecycle == Lifecycle::Quarantined)
}

impl Entry {
    pub(super) fn quarantine(&mut self) {
        if let Some(record) = &mut self.record {
            record.lifecycle = Lifecycle::Quarantined;
        }
    }
}

pub(crate) async fn step(leader: &Leader) -> Result<Next> {
    let guards = leader.env().guards();
    let write = move |tx: &Tx| {
        for session in suspects(tx, guards)? {
            let mut entry = Entry::load(tx, &session)?;
            entry.quarantine();
            entry.store(tx)?;
            entry.audit(tx, Action::Quarantine, Actor::Leader)?;
        }
        Ok(Next::Done)
    };
    leader.write(Op::Quarantine, write).await
}

/// An operator vouches for the record. If its session left the topic meanwhile, it is archived.
///
/// Returns false if another record still holds the topic. The correction is kept all the same, or
/// records that hold each other's topics could never be mended.
pub(crate) fn lift(tx: &Tx, session: &SessionId, topic: Option<TopicId>) -> TxResult<bool> {
    let mut entry = Entry::load(tx, session)?;
    let quarantined = entry
        .record
        .as_mut()
        .filter(|it| it.lifecycle == Lifecycle::Quarantined);
    let Some(record) = quarantined else {
        return Refusal::NotFound.err(format!("{session} has no quarantined record"));
    };
    record.mend();
    record.topic = topic.unwrap_or(record.topic);
    if !record.is_sound() {
        return Refusal::InvalidParams.err("the record's topic is malformed: give the right one");
    }
    let holders = Record::holding(tx, record.chat, record.topic)?;
    if let Some(rightful) = holders
        .iter()
        .find(|it| it.lifecycle != Lifecycle::Quarantined)
    {
        let held = format!(
            "topic {} is or was that of {}",
            record.topic, rightful.session
        );
        return Refusal::AdmissionConflict.err(held);
    }
    let lifted = !routing::is_contested(tx, record)?;
    if lifted {
        record.lifecycle = Lifecycle::live_for(&entry.session);
        if entry.live().is_none() {
            let closed = entry.session.closed;
            let reason = if closed {
                Reason::SessionClosed
            } else {
                Reason::SubscriptionRemoved
            };
            archive::archive_record(tx, &mut entry, reason, Initiator::Operator)?;
        }
    }
    entry.store(tx)?;
    let action = if lifted {
        Action::LiftQuarantine
    } else {
        Action::CorrectTopic
    };
    entry.audit(tx, action, Actor::Operator).map(|()| lifted)
}
