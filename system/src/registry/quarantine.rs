//! Records that cannot be trusted are kept, but neither route nor cause calls.

use super::archive::{self, Initiator, Reason};
use super::record::Lifecycle;
use super::{Entry, routing};
use crate::authority::audit;
use crate::bus::{Leader, Next};
use crate::env::{Guard, Guards, Op, Tx};
use crate::ids::{SessionId, TopicId};
use crate::protocol::Refusal;
use crate::runtime::{Result, TxResult};

/// Sessions whose record is unversioned, malformed or contested, and not yet quarantined.
pub(crate) fn suspects(tx: &Tx, guards: Guards) -> TxResult<Vec<SessionId>> {
    Ok(tx.values(
        "SELECT session FROM topics AS t
         WHERE retired = 0 AND lifecycle NOT IN ('quarantined', 'inactive')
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

pub(crate) async fn step(leader: &Leader) -> Result<Next> {
    let guards = leader.env().guards();
    let write = move |tx: &Tx| {
        for session in suspects(tx, guards)? {
            let mut entry = Entry::load(tx, &session)?;
            entry
                .record
                .iter_mut()
                .for_each(|record| record.lifecycle = Lifecycle::Quarantined);
            entry.store(tx)?;
            audit(
                tx,
                session.as_str(),
                "quarantine",
                "leader",
                entry.session.revision,
            )?;
        }
        Ok(Next::Done)
    };
    leader.write(Op::Quarantine, write).await
}

/// An operator vouches for the record. If its session left the topic meanwhile, it is archived.
pub(crate) fn lift(tx: &Tx, session: &SessionId, topic: Option<TopicId>) -> TxResult<()> {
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
    if routing::is_contested(tx, record)? {
        let held = format!(
            "another record holds topic {}: correct the wrong one first",
            record.topic
        );
        return Refusal::AdmissionConflict.err(held);
    }
    record.lifecycle = Lifecycle::live_for(&entry.session);
    if entry.live().is_none() {
        let reason = if entry.session.closed {
            Reason::SessionClosed
        } else {
            Reason::SubscriptionRemoved
        };
        archive::archive_record(tx, &mut entry, reason, Initiator::Operator)?;
    }
    entry.store(tx)?;
    audit(
        tx,
        session.as_str(),
        "lift-quarantine",
        "operator",
        entry.session.revision,
    )
}
