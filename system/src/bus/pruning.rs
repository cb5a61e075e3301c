//! Letting go of what the authority no longer needs: old bookkeeping, and a deleted session's text.

use std::rc::Rc;

use super::call_log::{REQUEST_OF_NOTICE, SENDS_OUTPUT};
use super::journal::Row;
use super::lost;
use super::roster::{LeaderReply, LeaderRequest};
use crate::env::Tx;
use crate::ids::{Sequence, SessionId};
use crate::node::Node;
use crate::protocol::Refusal;
use crate::registry::ownership::Session;
use crate::runtime::{Result, TxResult};

fn before(newest: i64, kept: usize) -> i64 {
    newest.saturating_sub(kept.try_into().unwrap_or(i64::MAX))
}

/// A payload and its files are needed until their message is answered. An edit on its way needs the
/// payload too.
pub(super) fn erase_spent_payloads(tx: &Tx) -> TxResult<()> {
    let of_version_1 = "INDEXED BY journal_spent WHERE payload != '' AND state = 'settled'
        AND NOT awaited AND words ISNULL AND message NOTNULL";
    for row in Row::select(tx, of_version_1, ())? {
        let sql = "UPDATE journal SET words = ? WHERE sequence = ?";
        tx.run(sql, (row.words(), row.sequence))?;
    }
    tx.run(
        "UPDATE journal INDEXED BY journal_spent SET payload = ''
         WHERE payload != '' AND state = 'settled' AND NOT awaited
           AND NOT EXISTS (SELECT 1 FROM journal AS version
               WHERE (version.chat, version.message) = (journal.chat, journal.message) AND awaited)
           AND NOT EXISTS (SELECT 1 FROM journal AS edit INDEXED BY journal_open
               WHERE edit.state != 'settled' AND edit.session = journal.session
                 AND edit.message NOTNULL AND NOT edit.awaited)",
        (),
    )?;
    let answered = "DELETE FROM files WHERE NOT EXISTS (
        SELECT 1 FROM journal WHERE sequence = turn AND (awaited OR state != 'settled'))";
    tx.run(answered, ())?;
    Ok(())
}

/// Keeps `kept` rows up to `newest`, and with each its notices.
pub(super) fn forget_updates(tx: &Tx, newest: Sequence, kept: usize) -> TxResult<()> {
    let last = before(newest.0, kept);
    if last <= 0 {
        return Ok(());
    }
    let rows = "DELETE FROM journal WHERE sequence <= ? AND state = 'settled' AND NOT awaited";
    tx.run(rows, [last])?;
    // The newest stays, so that no id is used twice.
    let notices = "SELECT id FROM notices AS n
        WHERE sequence <= ? AND done AND id < (SELECT max(id) FROM notices)
          AND NOT EXISTS (SELECT 1 FROM journal WHERE sequence = n.sequence)";
    let call = format!(
        "DELETE FROM calls WHERE request = (SELECT {REQUEST_OF_NOTICE} FROM notices WHERE id = ?)"
    );
    for id in tx.values::<i64>(notices, [last])? {
        tx.run(&call, [id])?;
        tx.run("DELETE FROM notices WHERE id = ?", [id])?;
    }
    Ok(())
}

/// An owner that asks for one entry has recorded the success of every earlier one.
pub(super) fn forget_calls(tx: &Tx, session: &SessionId, entry: i64, kept: usize) -> TxResult<()> {
    tx.run(
        &format!("DELETE FROM calls WHERE {SENDS_OUTPUT} AND state = 'succeeded' AND entry < ?2"),
        (session, before(entry, kept)),
    )?;
    Ok(())
}

impl Node {
    /// Has the leader erase the session's text. Returns the new count of deletions.
    pub async fn erase_from_authority(self: &Rc<Self>, session: SessionId) -> Result<i64> {
        match self.ask_leader(LeaderRequest::Erase(session)).await? {
            LeaderReply::Erased(deletions) => Ok(deletions),
            _ => Refusal::OutcomeUnknown.err("the leader answered something else"),
        }
    }
}

/// Erases a closed session's prompts, questions and answers.
pub(super) fn erase_session(tx: &Tx, session: &SessionId) -> TxResult<i64> {
    // Its owner has checked that nobody is owed anything, but only by the disk that it has now.
    if Session::load(tx, session)?.lost {
        lost::give_up(tx, session)?;
    }
    if tx.exists(
        "SELECT 1 FROM journal INDEXED BY journal_open WHERE state != 'settled' AND session = ?1
         UNION ALL SELECT 1 FROM decisions WHERE session = ?1 AND finished = 0
         UNION ALL SELECT 1 FROM moves WHERE session = ?1 AND finished = 0",
        [session],
    )? {
        return Refusal::SessionBusy.err("a message, a question or a move of it is unfinished");
    }
    for erasure in [
        "UPDATE journal INDEXED BY journal_awaited SET awaited = 0 WHERE awaited AND session = ?",
        "UPDATE decision_notes SET text = ''
         WHERE decision IN (SELECT decision FROM decisions WHERE session = ?)",
        "UPDATE resolutions SET outcome = json_replace(outcome, '$.answered.pick.text', NULL)
         WHERE decision IN (SELECT decision FROM decisions WHERE session = ?)",
        "UPDATE decisions SET request = json_set(request, '$.question', json('{}')),
             parts = iif(parts NOTNULL, (SELECT json_group_array('') FROM json_each(parts)), NULL)
         WHERE session = ?",
    ] {
        tx.run(erasure, [session])?;
    }
    erase_spent_payloads(tx)?;
    let count = "UPDATE identity SET deletions = deletions + 1 RETURNING deletions";
    Ok(tx.one::<(i64,)>(count, ())?.0)
}
