//! Deciding to archive a topic, and with it, usually, to close its session.

use super::record::{Lifecycle, Party, Record};
use super::{Entry, quarantine};
use crate::authority::audit::{Action, Actor};
use crate::bus::{Leader, Next};
use crate::decisions;
use crate::env::{Guard, Guards, Op, Tx};
use crate::ids::{RecordId, SessionId};
use crate::protocol::Refusal;
use crate::relocation::moves;
use crate::runtime::{Result, TxResult};
use crate::sql::words;

words! {
    /// When several requests wait, the first of these wins.
    pub(crate) enum Reason { SessionClosed, GraceExpired, SubscriptionRemoved, Rebound, CreateCompensation }
}

words! {
    pub(crate) enum Initiator { Owner, Operator, Leader }
}

words! {
    pub(super) enum JobState { Pending, Exhausted, Settled }
}

impl JobState {
    pub fn lifecycle(self) -> Lifecycle {
        match self {
            Self::Pending => Lifecycle::ArchivePending,
            Self::Exhausted => Lifecycle::ArchiveExhausted,
            Self::Settled => Lifecycle::Inactive,
        }
    }
}

/// Returns false if the request was stored for later.
pub(crate) fn request(
    tx: &Tx,
    mut entry: Entry,
    reason: Reason,
    initiator: Initiator,
    guards: Guards,
) -> TxResult<bool> {
    let closes = reason != Reason::SubscriptionRemoved;
    let session = &mut entry.session;
    if session.closed || !closes && !session.subscribed {
        return Ok(true);
    }
    let asking =
        decisions::is_pending_for(tx, &session.id)? && guards.on(Guard::DecisionBlocksArchive);
    if asking || moves::is_open(tx, &session.id)? {
        session.deferred = Some(
            session
                .deferred
                .map_or(reason, |earlier| earlier.min(reason)),
        );
        return entry.store(tx).map(|()| false);
    }
    session
        .deferred
        .take_if(|earlier| closes || *earlier == reason);
    session.closed = closes;
    session.subscribed &= closes;
    leave_topic(tx, &mut entry, reason, initiator)?;
    entry.store(tx).map(|()| true)
}

/// Ends routing, revokes any outstanding create, and writes the job. The caller stores `entry`.
pub(super) fn leave_topic(
    tx: &Tx,
    entry: &mut Entry,
    reason: Reason,
    initiator: Initiator,
) -> TxResult<()> {
    // A job made from a damaged record could close somebody else's topic.
    if quarantine::is_in_doubt(tx, entry)? {
        entry.quarantine();
    }
    let was_live = entry.live().is_some();
    entry.session.advance_fence();
    entry.session.binding.0 += 1;
    if was_live {
        archive_record(tx, entry, reason, initiator)?;
    }
    Ok(())
}

pub(super) fn archive_record(
    tx: &Tx,
    entry: &mut Entry,
    reason: Reason,
    initiator: Initiator,
) -> TxResult<()> {
    let Some(mut record) = entry.record.take() else {
        return Ok(());
    };
    record.lifecycle = match record.origin {
        // The gateway never closes an adopted topic.
        Party::User => Lifecycle::Inactive,
        Party::Gateway => {
            insert_job(tx, &record, reason, initiator, entry)?;
            // A record that leaves quarantine may have had its job for some time.
            let (state,): (JobState,) = tx.one(
                "SELECT state FROM archive_jobs WHERE record = ?",
                [&record.id],
            )?;
            state.lifecycle()
        }
    };
    entry.record = Some(record);
    Ok(())
}

pub(super) fn insert_job(
    tx: &Tx,
    record: &Record,
    reason: Reason,
    initiator: Initiator,
    entry: &Entry,
) -> TxResult<()> {
    tx.run(
        "INSERT INTO archive_jobs (record, session, chat, topic, reason, initiator, epoch, state)
         VALUES (?, ?, ?, ?, ?, ?, ?, 'pending') ON CONFLICT DO NOTHING",
        (
            &record.id,
            &record.session,
            record.chat,
            record.topic,
            reason,
            initiator,
            entry.session.fence,
        ),
    )?;
    Ok(())
}

pub(crate) fn subscribe(tx: &Tx, session: &SessionId) -> TxResult<()> {
    let mut entry = Entry::load(tx, session)?;
    entry.session.check_open()?;
    entry.session.subscribed = true;
    entry
        .session
        .deferred
        .take_if(|reason| *reason == Reason::SubscriptionRemoved);
    entry.store(tx)
}

/// An operator gives the session's exhausted jobs a new budget.
pub(crate) fn retry(tx: &Tx, session: &SessionId) -> TxResult<()> {
    let records: Vec<RecordId> = tx.values(
        "UPDATE archive_jobs SET state = 'pending', attempts = 0
         WHERE session = ? AND state = 'exhausted' RETURNING record",
        [session],
    )?;
    if records.is_empty() {
        return Refusal::NotFound.err(format!("{session} has no exhausted archive job"));
    }
    for id in &records {
        set_lifecycle(tx, id, Lifecycle::ArchivePending)?;
    }
    Entry::load(tx, session)?.audit(tx, Action::RetryArchive, Actor::Operator)
}

/// For a record that has a job, and may be history.
pub(super) fn set_lifecycle(tx: &Tx, id: &RecordId, lifecycle: Lifecycle) -> TxResult<()> {
    let mut record = Record::load(tx, id)?;
    if record.lifecycle != Lifecycle::Quarantined {
        record.lifecycle = lifecycle;
    }
    Entry::of(tx, record)?.store(tx)
}

pub(crate) fn no_longer_deferred(tx: &Tx) -> TxResult<Vec<SessionId>> {
    let mut free = Vec::new();
    for session in tx.values("SELECT session FROM sessions WHERE deferred NOTNULL", ())? {
        if !decisions::is_pending_for(tx, &session)? && !moves::is_open(tx, &session)? {
            free.push(session);
        }
    }
    Ok(free)
}

pub(crate) async fn apply_deferred(leader: &Leader, session: &SessionId) -> Result<Next> {
    request_as_leader(leader, session, |entry| entry.session.deferred).await
}

/// Does nothing if the client has been back since that detachment.
pub(crate) async fn expire_grace(
    leader: &Leader,
    session: &SessionId,
    detachment: i64,
) -> Result<Next> {
    request_as_leader(leader, session, move |Entry { session, .. }| {
        (session.client.is_none() && session.detachments == detachment)
            .then_some(Reason::GraceExpired)
    })
    .await
}

async fn request_as_leader(
    leader: &Leader,
    session: &SessionId,
    reason: impl FnOnce(&Entry) -> Option<Reason> + Send + 'static,
) -> Result<Next> {
    let (session, guards) = (session.clone(), leader.env().guards());
    let write = move |tx: &Tx| {
        let entry = Entry::load(tx, &session)?;
        reason(&entry)
            .map(|reason| request(tx, entry, reason, Initiator::Leader, guards))
            .transpose()
    };
    leader.write(Op::Archive, write).await.map(|_| Next::Done)
}
