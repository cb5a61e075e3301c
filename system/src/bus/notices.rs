//! The leader's own notices, for messages that no session's outbox can speak for.

use super::call_log::{Basis, Call, CallOutcome, Content, NOTICE_REFUSALS, Place, RESEND_DELAY};
use super::{Leader, Next, journal};
use crate::env::{Op, Tx};
use crate::ids::{ChatId, MessageId, RequestId, Sequence, TopicId};
use crate::notice::Notice;
use crate::runtime::{Backoff, Result, TxResult};
use crate::sql::row;

row! {
    struct Stored {
        id: i64,
        sequence: Sequence,
        is_final: bool,
        topic: Option<TopicId>,
        message: MessageId,
        text: String,
    }
}

/// A journal row gets one final notice, and one for each obstacle, however often this is called.
pub(crate) fn add(tx: &Tx, sequence: Sequence, notice: &Notice) -> TxResult<()> {
    let obstacle = match notice {
        Notice::Waiting(obstacle) => Some(obstacle),
        _ => None,
    };
    tx.run(
        "INSERT OR IGNORE INTO notices (sequence, obstacle, chat, topic, message, text)
         SELECT sequence, ?, chat, topic, message, ? FROM journal
         WHERE sequence = ? AND message NOTNULL",
        (obstacle, notice.to_string(), sequence),
    )?;
    Ok(())
}

pub(super) fn due(tx: &Tx) -> TxResult<Vec<ChatId>> {
    let sql = "SELECT chat FROM notices INDEXED BY notices_open WHERE NOT done GROUP BY chat";
    Ok(tx.values(sql, ())?)
}

/// Sends the chat's oldest notice.
pub(super) async fn step(leader: &Leader, chat: ChatId) -> Result<Next> {
    let oldest = move |tx: &Tx| {
        Ok(tx.first::<Stored>(
            "SELECT id, sequence, obstacle ISNULL, topic, message, text FROM notices
             INDEXED BY notices_open WHERE NOT done AND chat = ? ORDER BY id",
            [chat],
        )?)
    };
    let Some(notice) = leader.read(oldest).await? else {
        return Ok(Next::Done);
    };
    let (id, sequence, is_final) = (notice.id, notice.sequence, notice.is_final);
    let topic = notice.topic;
    let call = Call {
        request: RequestId::derive(&"".into(), format_args!("notice:{id}"), 0),
        session: "".into(),
        basis: Basis::Notice {
            place: Place { chat, topic },
            quote: notice.message,
            while_awaited: (!is_final).then_some(sequence),
        },
        content: Content::plain(notice.text),
    };
    let mut backoff = Backoff::new(RESEND_DELAY, leader.node.tuning().backoff_limit);
    let mut refusals = 0;
    while refusals < NOTICE_REFUSALS {
        let delay = match leader.ask_call_log(call.clone()).await {
            Ok(CallOutcome::Succeeded(_)) => break,
            Ok(CallOutcome::RetryWait(wait)) if !wait.is_zero() => wait,
            Ok(CallOutcome::Refused(error)) if !error.is_lack_of_rights() => {
                refusals += 1;
                backoff.next(leader.env())
            }
            Ok(_) => backoff.next(leader.env()),
            Err(refused) if refused.refusal.is_final() => break,
            Err(refused) => return Err(refused),
        };
        leader.env().sleep(delay).await;
    }
    let record = move |tx: &Tx| {
        tx.run("UPDATE notices SET done = 1 WHERE id = ?", [id])?;
        if is_final {
            journal::answered(tx, sequence, None)?;
        }
        Ok(Next::Again)
    };
    leader.write(Op::RecordNotice, record).await
}
