//! From a topic to its session.

use super::Entry;
use super::record::{Lifecycle, Record};
use crate::env::{Guard, Guards, Tx};
use crate::ids::{ChatId, SessionId, TopicId};
use crate::runtime::TxResult;

/// Routes only when exactly one record holds the topic, and it is live.
pub(crate) fn session_at(
    tx: &Tx,
    chat: ChatId,
    topic: TopicId,
    guards: Guards,
) -> TxResult<Option<SessionId>> {
    Ok(entry_at(tx, chat, topic, guards)?.map(|entry| entry.session.id))
}

/// Why a topic that a session once had routes nowhere.
pub(crate) enum Absence {
    Closed,
    Left,
    InDoubt,
}

/// The session that ever had the topic, and why it is not there if [`session_at`] finds none.
pub(crate) fn absence(
    tx: &Tx,
    chat: ChatId,
    topic: TopicId,
) -> TxResult<Option<(SessionId, Absence)>> {
    let sql = "SELECT session, closed FROM places JOIN sessions USING (session)
               WHERE chat = ? AND topic = ?";
    let Some((session, closed)) = tx.first::<(SessionId, bool)>(sql, (chat, topic))? else {
        return Ok(None);
    };
    let absence = match Record::holding(tx, chat, topic)?.as_slice() {
        _ if closed => Absence::Closed,
        [only]
            if only.session == session
                && only.is_sound()
                && only.lifecycle != Lifecycle::Quarantined =>
        {
            Absence::Left
        }
        _ => Absence::InDoubt,
    };
    Ok(Some((session, absence)))
}

pub(super) fn entry_at(
    tx: &Tx,
    chat: ChatId,
    topic: TopicId,
    guards: Guards,
) -> TxResult<Option<Entry>> {
    let mut holders = Record::holding(tx, chat, topic)?;
    let contested = holders.len() > 1 && guards.on(Guard::CollisionQuarantine);
    let Some(record) = holders
        .pop()
        .filter(|it| !contested && !it.retired && it.is_sound())
    else {
        return Ok(None);
    };
    Ok(Some(Entry::of(tx, record)?).filter(|entry| entry.live().is_some()))
}

pub(super) fn is_contested(tx: &Tx, record: &Record) -> TxResult<bool> {
    let other = "SELECT 1 FROM topics WHERE chat = ? AND topic = ? AND record != ?";
    Ok(tx.exists(other, (record.chat, record.topic, &record.id))?)
}
