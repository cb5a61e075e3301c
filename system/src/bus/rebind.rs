//! Rebind intents: moving an open session to a topic that a user made.
//!
//! The owner carries them out, in `mailbox::gate`.

use super::notices;
use crate::env::{StoreError, Tx};
use crate::ids::{
    BindingNumber, ChatId, Generation, RebindId, RecordId, Sequence, SessionId, SessionName,
    TopicId,
};
use crate::notice::Notice;
use crate::protocol::{RebindState, Refusal};
use crate::registry::{Entry, adoption, ownership};
use crate::relocation::moves;
use crate::runtime::TxResult;
use crate::sql::row;

row! {
    pub(crate) struct Rebind {
        session: SessionId,
        generation: Generation,
        chat: ChatId,
        old_topic: TopicId,
        new_topic: TopicId,
        state: RebindState,
        /// The update that asked for it has yet to reach the mailbox.
        awaits_trigger: bool,
    }
}

pub(crate) fn find(tx: &Tx, operation: &RebindId) -> TxResult<Option<Rebind>> {
    Ok(tx.first(
        "SELECT session, generation, chat, old_topic, new_topic, state,
             EXISTS (SELECT 1 FROM journal WHERE sequence = trigger AND journal.state != 'settled')
         FROM rebinds WHERE operation = ?",
        [operation],
    )?)
}

pub(crate) fn is_unfinished(tx: &Tx, session: &SessionId) -> TxResult<bool> {
    Ok(tx.exists(
        "SELECT 1 FROM rebinds WHERE session = ? AND finished = 0",
        [session],
    )?)
}

/// Stores the intent. For an operation that exists, only reports its state.
pub(crate) fn open(
    tx: &Tx,
    operation: &RebindId,
    name: &SessionName,
    chat: ChatId,
    topic: TopicId,
    trigger: Option<Sequence>,
) -> TxResult<RebindState> {
    if let Some(earlier) = find(tx, operation)? {
        if (earlier.session.name(), earlier.chat, earlier.new_topic) != (name.as_str(), chat, topic)
        {
            return Refusal::AdmissionConflict.err(format!("{operation} is another rebind"));
        }
        return Ok(earlier.state);
    }
    let entry = Entry::load(tx, &ownership::newest(tx, name)?)?;
    let session = &entry.session;
    session.check_open()?;
    if is_unfinished(tx, &session.id)? || moves::is_unsettled(tx, &session.id)? {
        return Refusal::OperationInProgress.err(format!("{name} is being moved or rebound"));
    }
    let Some(record) = entry.usable(tx)? else {
        return Refusal::NotFound.err(format!("{name} has no topic to leave"));
    };
    adoption::check_available(tx, chat, topic)?;
    if intended_for(tx, chat, topic)?.is_some() {
        return Refusal::AdmissionConflict
            .err(format!("another session is moving to topic {topic}"));
    }
    tx.run(
        "INSERT INTO rebinds VALUES (?, ?, ?, ?, ?, ?, ?, 'open', 0, NULL)",
        (
            operation,
            &session.id,
            session.generation,
            chat,
            record.topic,
            topic,
            trigger,
        ),
    )?;
    Ok(RebindState::Open)
}

pub(super) fn restored_by(trigger: Sequence) -> RebindId {
    format!("restore-{trigger}").into()
}

/// Opens the rebind that a user's `/restore` asks for, and returns its session or the obstacle.
/// The router cannot wait, so one that cannot start is stored as cancelled, for status to show.
pub(super) fn restore(
    tx: &Tx,
    name: &SessionName,
    chat: ChatId,
    topic: TopicId,
    trigger: Sequence,
) -> TxResult<Result<SessionId, String>> {
    if name.as_str().is_empty() {
        return Ok(Err("none was named".into()));
    }
    let operation = restored_by(trigger);
    match open(tx, &operation, name, chat, topic, Some(trigger)) {
        Err(StoreError::Refused(refused)) => {
            tx.run(
                "INSERT OR IGNORE INTO rebinds
                 SELECT ?, session, generation, ?, 0, ?, ?, 'cancelled', 1, ? FROM sessions
                 WHERE name = ? AND NOT closed",
                (&operation, chat, topic, trigger, &refused.detail, name),
            )?;
            Ok(Err(refused.detail))
        }
        opened => opened.and_then(|_| ownership::newest(tx, name)).map(Ok),
    }
}

pub(super) fn intended_for(
    tx: &Tx,
    chat: ChatId,
    topic: TopicId,
) -> TxResult<Option<(SessionId, RebindId)>> {
    Ok(tx.first(
        "SELECT session, operation FROM rebinds WHERE chat = ? AND new_topic = ? AND state = 'open'",
        (chat, topic),
    )?)
}

/// Commits the binding, or cancels the intent if it no longer can be. Returns the new
/// binding number if it is committed, now or earlier.
pub(crate) fn decide(
    tx: &Tx,
    operation: &RebindId,
    record: RecordId,
) -> TxResult<Option<BindingNumber>> {
    let Some(rebind) = find(tx, operation)? else {
        return Ok(None);
    };
    let mut entry = Entry::load(tx, &rebind.session)?;
    let mut state = rebind.state;
    if state == RebindState::Open {
        let unchanged = entry.session.generation == rebind.generation
            && entry
                .usable(tx)?
                .is_some_and(|old| old.topic == rebind.old_topic);
        let adopted = if unchanged {
            adoption::rebind(tx, &mut entry, record, rebind.chat, rebind.new_topic)
        } else {
            Refusal::StaleTarget.err("the session closed, or left its topic")
        };
        let problem;
        (state, problem) = match adopted {
            Ok(()) => (RebindState::Committed, None),
            Err(StoreError::Refused(refused)) if refused.refusal.is_final() => {
                (RebindState::Cancelled, Some(refused.detail))
            }
            Err(error) => return Err(error),
        };
        let sql = "UPDATE rebinds SET state = ?, problem = ? WHERE operation = ?";
        tx.run(sql, (state, &problem, operation))?;
        // A `/restore` that carries a prompt is answered as that prompt.
        let bare = "SELECT sequence FROM rebinds JOIN journal ON sequence = trigger
                    WHERE operation = ? AND reason = 'rebind'";
        if let Some(trigger) = tx.value(bare, [operation])? {
            let restored = Notice::Restored(&rebind.session);
            notices::add(
                tx,
                trigger,
                &problem.as_deref().map_or(restored, Notice::NotRestored),
            )?;
        }
    }
    Ok((state == RebindState::Committed).then_some(entry.session.binding))
}

pub(crate) fn finish(tx: &Tx, operation: &RebindId) -> TxResult<()> {
    tx.run(
        "UPDATE rebinds SET finished = 1 WHERE operation = ? AND NOT finished",
        [operation],
    )?;
    Ok(())
}
