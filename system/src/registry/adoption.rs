//! Adopting a topic that a user made.

use super::Entry;
use super::archive::{self, Initiator, Reason};
use super::record::Record;
use crate::decisions;
use crate::env::Tx;
use crate::ids::{ChatId, RecordId, TopicId};
use crate::protocol::Refusal;
use crate::runtime::TxResult;

/// Topic 1 is General, which cannot be addressed by its id.
const FIRST_TOPIC: TopicId = TopicId(2);

pub(crate) fn check_available(tx: &Tx, chat: ChatId, topic: TopicId) -> TxResult<()> {
    if topic < FIRST_TOPIC {
        return Refusal::InvalidParams.err(format!("{topic} is not a topic's id"));
    }
    match Record::holding(tx, chat, topic)?.first() {
        Some(holder) => Refusal::AdmissionConflict.err(format!(
            "topic {topic} is or was the topic of {}",
            holder.session
        )),
        None => Ok(()),
    }
}

/// Retires the session's record and adopts the new topic, in one transaction.
pub(crate) fn rebind(
    tx: &Tx,
    entry: &mut Entry,
    id: RecordId,
    chat: ChatId,
    topic: TopicId,
) -> TxResult<()> {
    check_available(tx, chat, topic)?;
    if decisions::is_pending_for(tx, &entry.session.id)? {
        return Refusal::SessionBusy.err("a question is still open in the old topic");
    }
    archive::leave_topic(tx, entry, Reason::Rebound, Initiator::Owner)?;
    if let Some(old) = &mut entry.record {
        old.retired = true;
        old.store(tx)?;
    }
    entry.record = Some(Record::new(tx, id, &entry.session, chat, topic));
    entry.store(tx)
}
