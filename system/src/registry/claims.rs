//! Create claims: the durable intent behind each `createForumTopic`.

use super::archive::{self, Initiator, Reason};
use super::record::{Lifecycle, Party, Record};
use super::{Entry, adoption, quarantine};
use crate::authority::audit::{Action, Actor};
use crate::env::{Guard, Guards, Tx};
use crate::ids::{ChatId, NodeId, Nonce, RecordId, SessionId, TopicId};
use crate::protocol::Refusal;
use crate::runtime::TxResult;
use crate::sql::{row, words};

words! {
    pub(super) enum ClaimState { Open, Done, Refused, Released, Void }
}

row! {
    pub(super) struct Claim {
        nonce: Nonce,
        session: SessionId,
        chat: ChatId,
        epoch: i64,
        title: String,
        state: ClaimState,
    }
}

impl Claim {
    pub fn find(tx: &Tx, nonce: &Nonce) -> TxResult<Option<Self>> {
        Ok(tx.first(
            "SELECT nonce, session, chat, epoch, title, state FROM claims WHERE nonce = ?",
            [nonce],
        )?)
    }

    fn is_current(&self, entry: &Entry) -> bool {
        self.state == ClaimState::Open && self.epoch == entry.session.fence && !entry.session.closed
    }

    pub fn insert(&self, tx: &Tx, node: &NodeId) -> TxResult<()> {
        tx.run(
            "INSERT OR IGNORE INTO claims VALUES (?, ?, ?, ?, ?, ?, ?, 'open', NULL)",
            (
                &self.nonce,
                &self.session,
                node,
                self.chat,
                self.epoch,
                &self.title,
                tx.now,
            ),
        )?;
        Ok(())
    }

    pub fn end(&self, tx: &Tx, state: ClaimState, problem: Option<&str>) -> TxResult<()> {
        let sql = "UPDATE claims SET state = ?, problem = ? WHERE nonce = ? AND state = 'open'";
        tx.run(sql, (state, problem, &self.nonce))?;
        Ok(())
    }
}

pub(super) fn open_for(tx: &Tx, session: &SessionId) -> TxResult<Option<Claim>> {
    match tx.value(
        "SELECT nonce FROM claims WHERE session = ? AND state = 'open'",
        [session],
    )? {
        Some(nonce) => Claim::find(tx, &nonce),
        None => Ok(None),
    }
}

pub(crate) fn is_current(tx: &Tx, nonce: &Nonce, entry: &Entry) -> TxResult<bool> {
    Ok(Claim::find(tx, nonce)?.is_some_and(|claim| claim.is_current(entry)))
}

/// Advances the fence for a move, carrying the live record or the claim along.
pub(crate) fn restamp(tx: &Tx, entry: &mut Entry) -> TxResult<()> {
    let old = entry.session.fence;
    entry.session.advance_fence();
    if let Some(record) = entry.record.as_mut().filter(|record| record.epoch == old) {
        record.epoch = entry.session.fence;
    }
    tx.run(
        "UPDATE claims SET epoch = ? WHERE session = ? AND state = 'open' AND epoch = ?",
        (entry.session.fence, &entry.session.id, old),
    )?;
    Ok(())
}

/// What evidence of a created topic led to.
pub(crate) enum Found {
    Nothing,
    Live(SessionId),
    Surplus(RecordId),
}

/// Records a topic that was created under `nonce`, however the news came. May be repeated.
pub(super) fn record_topic(
    tx: &Tx,
    nonce: &Nonce,
    (chat, topic): (ChatId, TopicId),
    id: RecordId,
    guards: Guards,
) -> TxResult<Found> {
    let Some(claim) = Claim::find(tx, nonce)?.filter(|claim| claim.chat == chat) else {
        return Ok(Found::Nothing);
    };
    if !Record::holding(tx, chat, topic)?.is_empty() {
        // Unless the claim ended with that record, another session adopted the topic first.
        return claim
            .end(tx, ClaimState::Released, None)
            .map(|()| Found::Nothing);
    }
    let mut entry = Entry::load(tx, &claim.session)?;
    if claim.state == ClaimState::Done && quarantine::is_in_doubt(tx, &entry)? {
        // The damage may be to the very topic id that would show this topic to be the record's own.
        return Ok(Found::Nothing);
    }
    claim.end(tx, ClaimState::Done, None)?;
    let mut record = Record {
        origin: Party::Gateway,
        nonce: Some(claim.nonce.clone()),
        title: Some(claim.title.clone()),
        title_owner: Party::Gateway,
        ..Record::new(tx, id, &entry.session, chat, topic)
    };
    let current = claim.is_current(&entry) || !guards.on(Guard::CreateEpochCheck);
    if current && entry.record.is_none() {
        entry.record = Some(record);
        return entry.store(tx).map(|()| Found::Live(claim.session));
    }
    (record.epoch, record.lifecycle, record.retired) =
        (claim.epoch, Lifecycle::ArchivePending, true);
    record.store(tx)?;
    archive::insert_job(
        tx,
        &record,
        Reason::CreateCompensation,
        Initiator::Leader,
        &entry,
    )?;
    entry.store(tx).map(|()| Found::Surplus(record.id))
}

fn outstanding(tx: &Tx, session: &SessionId) -> TxResult<(Entry, Claim)> {
    match open_for(tx, session)? {
        Some(claim) => Ok((Entry::load(tx, session)?, claim)),
        None => Refusal::NotFound.err(format!("{session} has no open claim")),
    }
}

/// An operator gives up on the claim. Its nonce stays, so a topic revealed later is closed.
pub(crate) fn release(tx: &Tx, session: &SessionId) -> TxResult<()> {
    let (mut entry, claim) = outstanding(tx, session)?;
    claim.end(tx, ClaimState::Released, None)?;
    entry.session.advance_fence();
    entry.store(tx)?;
    entry.audit(tx, Action::ReleaseClaim, Actor::Operator)
}

/// An operator says which topic the claim made. Nothing proves it, so it is never closed.
pub(crate) fn bind(tx: &Tx, session: &SessionId, topic: TopicId, id: RecordId) -> TxResult<()> {
    let (mut entry, claim) = outstanding(tx, session)?;
    if !claim.is_current(&entry) {
        return Refusal::StaleTarget.err("the claim was revoked, and can only be released");
    }
    adoption::check_available(tx, claim.chat, topic)?;
    claim.end(tx, ClaimState::Done, None)?;
    entry.record = Some(Record {
        nonce: Some(claim.nonce),
        title_owner: Party::Gateway,
        ..Record::new(tx, id, &entry.session, claim.chat, topic)
    });
    entry.store(tx)?;
    entry.audit(tx, Action::BindClaim, Actor::Operator)
}
