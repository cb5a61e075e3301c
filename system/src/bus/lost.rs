//! The leader speaks for a closed session whose mailbox went with its owner's disk.

use super::journal::{self, Settlement};
use super::{Job, Leader, Next, notices};
use crate::env::{Op, Tx};
use crate::ids::SessionId;
use crate::notice::Notice;
use crate::runtime::{Result, TxResult};

pub(super) async fn tell(leader: &Leader, session: &SessionId) -> Result<Next> {
    let session = session.clone();
    let write = move |tx: &Tx| give_up(tx, &session).map(|()| Next::Done);
    let next = leader.write(Op::SettleUpdate, write).await;
    leader.wake(Job::Notify(leader.node.config.chat));
    next
}

/// Owes a notice for each message that has had no answer.
pub(super) fn give_up(tx: &Tx, session: &SessionId) -> TxResult<()> {
    let owed = "SELECT sequence FROM journal INDEXED BY journal_awaited
                WHERE awaited AND session = ?1 AND joined ISNULL
                UNION SELECT sequence FROM journal INDEXED BY journal_open
                WHERE state != 'settled' AND session = ?1 ORDER BY 1";
    let edits_a_lost_one = "SELECT 1 FROM journal JOIN notices USING (chat, message)
                            WHERE journal.sequence = ? AND NOT awaited AND text = ?";
    for sequence in tx.values(owed, [session])? {
        if !tx.exists(edits_a_lost_one, (sequence, Notice::Lost.to_string()))? {
            notices::add(tx, sequence, &Notice::Lost)?;
        }
        journal::settle(tx, sequence, Settlement::Lost)?;
    }
    Ok(())
}
