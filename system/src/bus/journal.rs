//! The journal: every update is written here before Telegram is told that it arrived.

use super::call_log::Place;
use super::{Job, Leader, paste, pruning};
use crate::config::Tuning;
use crate::env::{Guard, Guards, Op, Tx};
use crate::ids::{Digest, MessageId, RebindId, Sequence, SessionId, UpdateId};
use crate::protocol::Refusal;
use crate::runtime::{Result, TxResult};
use crate::sql::{row, words};
use crate::telegram::update::{Act, Update};

words! {
    /// Commands and edits pass a full or paused queue.
    pub(crate) enum Lane { Queue, Control }
}

words! {
    /// How an update's session was chosen.
    pub(super) enum Route { Topic, Rebind, Message }
}

words! {
    /// Why a journal row needs no more work.
    pub(crate) enum Settlement {
        Custody, Undecodable, Unauthorised, Unroutable, Service, Rebind, Edit, Joined, Command, NoFile,
        NoRoom, Lost,
        Answered, Prompted, LateAnswer, InvalidAnswer, UnknownToken,
    }
}

row! {
    pub(super) struct Row {
        sequence: Sequence,
        digest: Digest,
        payload: String,
        session: Option<SessionId>,
        rebind: Option<RebindId>,
        settled: bool,
        awaited: bool,
        /// The first part of the paste that it continues.
        joined: Option<Sequence>,
        /// No further part may join it.
        whole: bool,
        words: Option<Digest>,
    }
}

const ROWS: &str = "SELECT sequence, digest, payload, session, rebind, state = 'settled', awaited,
    joined, whole, words FROM journal";

/// Enough of a digest to tell whether an edit has changed the text.
pub(super) fn words(act: &Act) -> Digest {
    Digest::of_bytes(&act.text).as_str()[..16].into()
}

impl Row {
    /// `clauses` follow the name of the table.
    pub fn select(tx: &Tx, clauses: &str, params: impl rusqlite::Params) -> TxResult<Vec<Self>> {
        Ok(tx.all(&format!("{ROWS} {clauses}"), params)?)
    }

    /// A row of version 1 has only its payload.
    pub fn words(&self) -> Option<Digest> {
        self.words
            .clone()
            .or_else(|| self.act().as_ref().map(words))
    }

    /// Nothing, once its payload has been erased.
    pub fn act(&self) -> Option<Act> {
        serde_json::from_str::<Update>(&self.payload).ok()?.act()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Received {
    pub id: UpdateId,
    pub payload: String,
}

pub(super) struct Appended {
    pub newest: Option<Sequence>,
    pub duplicates: usize,
    /// The batch was taken although the journal is full.
    pub overflows: bool,
}

pub(super) fn append(
    tx: &Tx,
    batch: &[Received],
    limits: &Tuning,
    may_overflow: bool,
    guards: Guards,
) -> TxResult<Appended> {
    let mut appended = Appended {
        newest: None,
        duplicates: 0,
        overflows: false,
    };
    for Received { id, payload } in batch {
        let digest = Digest::of_bytes(payload);
        // Ids can restart, so an id alone proves nothing.
        let known = "SELECT 1 FROM journal WHERE update_id = ? AND digest = ?";
        if guards.on(Guard::DurableUpdateDedupe) && tx.exists(known, (id, &digest))? {
            appended.duplicates += 1;
            continue;
        }
        tx.run(
            "INSERT INTO journal (update_id, digest, payload, state) VALUES (?, ?, ?, 'pending')",
            (id, &digest, payload),
        )?;
        appended.newest = Some(Sequence(tx.sql.last_insert_rowid()));
    }
    let Some(newest) = appended.newest else {
        return Ok(appended);
    };
    let (entries, bytes): (i64, i64) = tx.one(
        "SELECT count(*), sum(octet_length(payload)) FROM journal INDEXED BY journal_open
         WHERE state != 'settled'",
        (),
    )?;
    let exceeds =
        |count: i64, limit: usize| usize::try_from(count).is_ok_and(|count| count > limit);
    let added = batch.len() - appended.duplicates;
    // A journal that was empty takes any batch, or a large one could never pass.
    let had_entries = exceeds(entries, added);
    let is_full = |(more_entries, more_bytes): (usize, usize)| {
        exceeds(entries, limits.journal_entries.saturating_add(more_entries))
            || exceeds(bytes, limits.journal_bytes.saturating_add(more_bytes))
    };
    appended.overflows = had_entries
        && is_full((0, 0))
        && is_full(paste::extra_room(tx, Sequence(newest.0 - added as i64))?);
    if appended.overflows && !may_overflow {
        return Refusal::QueueFull.err("the journal is full of unsettled updates");
    }
    pruning::erase_spent_payloads(tx)?;
    pruning::forget_updates(tx, Sequence(newest.0 - entries), limits.tombstones)?;
    Ok(appended)
}

/// The oldest unsettled rows of a session's lane, or of those not yet routed.
pub(super) fn oldest(tx: &Tx, lane: Option<(&SessionId, Lane)>, limit: u32) -> TxResult<Vec<Row>> {
    let (session, lane) = lane.unzip();
    let clauses = "INDEXED BY journal_open
        WHERE state != 'settled' AND session IS ? AND lane IS ? ORDER BY sequence LIMIT ?";
    Row::select(tx, clauses, (session, lane, limit))
}

/// Whether the session has failed to take the oldest message of its queue.
pub(super) fn is_stuck(tx: &Tx, session: &SessionId) -> TxResult<bool> {
    let sql = "SELECT 1 FROM journal INDEXED BY journal_open
               WHERE state != 'settled' AND session = ? AND lane = 'queue' AND state = 'retry-wait'";
    Ok(tx.exists(sql, [session])?)
}

/// The routed rows of one message: itself, if it came, and then its edits.
pub(super) fn versions(tx: &Tx, act: &Act) -> TxResult<Vec<Row>> {
    let clauses = "WHERE chat = ? AND message = ? ORDER BY sequence";
    Row::select(tx, clauses, (act.chat, act.message))
}

/// Notes where a message for the gateway was written, so that it can be answered there.
pub(crate) fn locate(tx: &Tx, sequence: Sequence, act: &Act) -> TxResult<()> {
    let sql = "UPDATE journal SET chat = ?, topic = ?, message = ?, words = ? WHERE sequence = ?";
    tx.run(
        sql,
        (act.chat, act.topic, act.message, words(act), sequence),
    )?;
    Ok(())
}

pub(super) fn location(tx: &Tx, sequence: Sequence) -> TxResult<Option<(Place, MessageId)>> {
    let sql = "SELECT chat, topic, message FROM journal WHERE sequence = ? AND message NOTNULL";
    let found = tx.first(sql, [sequence])?;
    Ok(found.map(|(chat, topic, message)| (Place { chat, topic }, message)))
}

/// Its sender has had all that there is to have: `answer`, if its session said something.
pub(super) fn answered(tx: &Tx, sequence: Sequence, answer: Option<MessageId>) -> TxResult<()> {
    let sql = "UPDATE journal SET awaited = 0, answer = ?2
               WHERE (sequence = ?1 OR joined = ?1) AND (awaited OR ?2 NOTNULL)";
    tx.run(sql, (sequence, answer))?;
    Ok(())
}

pub(super) fn due(tx: &Tx) -> TxResult<Vec<Job>> {
    let lanes: Vec<(Option<SessionId>, Option<Lane>)> = tx.all(
        "SELECT session, lane FROM journal INDEXED BY journal_open
         WHERE state != 'settled' GROUP BY session, lane",
        (),
    )?;
    let job = |(session, lane): (Option<_>, _)| match session.zip(lane) {
        Some((session, lane)) => Job::Forward(session, lane),
        None => Job::Route,
    };
    Ok(lanes.into_iter().map(job).collect())
}

pub(super) fn settle(tx: &Tx, sequence: Sequence, reason: Settlement) -> TxResult<()> {
    tx.run(
        "UPDATE journal SET state = 'settled', reason = ? WHERE sequence = ? AND state != 'settled'",
        (reason, sequence),
    )?;
    Ok(())
}

impl Leader {
    pub(super) async fn settle(&self, sequence: Sequence, reason: Settlement) -> Result<()> {
        tracing::debug!(%sequence, %reason, "settling an update");
        self.write(Op::SettleUpdate, move |tx| settle(tx, sequence, reason))
            .await
    }
}
