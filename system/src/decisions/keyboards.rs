//! A decision's buttons: their tokens, and showing the outcome in their place.

use super::{Decision, render};
use crate::authority::audit::{Action, Actor};
use crate::bus::Leader;
use crate::env::{Op, Tx, Window};
use crate::ids::{ChatId, ChoiceId, DecisionId, Digest, MessageId};
use crate::protocol::Refusal;
use crate::runtime::{Result, TxResult};
use crate::telegram::{Method, Outcome};

pub(super) const TOKEN_PREFIX: &str = "d:";
const CLEAR_ATTEMPTS: u32 = 3;

/// A decision's id is its request's digest, so the token covers both.
pub(super) fn token(decision: &DecisionId, choice: &ChoiceId) -> String {
    format!(
        "{TOKEN_PREFIX}{:.24}",
        Digest::of(&(decision, choice)).as_str()
    )
}

pub(super) fn remember(
    tx: &Tx,
    decision: &Decision,
    chat: ChatId,
    message: MessageId,
) -> TxResult<()> {
    let sql = "INSERT OR IGNORE INTO decision_keyboards (decision, chat, message) VALUES (?, ?, ?)";
    if tx.run(sql, (&decision.id, chat, message))? == 1 {
        decision.reopen(tx)?;
    }
    Ok(())
}

/// Keyboards that may still show, and have attempts left.
pub(super) fn uncleared(tx: &Tx, id: &DecisionId) -> TxResult<Vec<(ChatId, MessageId)>> {
    Ok(tx.all(
        "SELECT chat, message FROM decision_keyboards WHERE decision = ? AND NOT cleared AND attempts < ?",
        (id, CLEAR_ATTEMPTS),
    )?)
}

pub(super) async fn clear_all(leader: &Leader, decision: &Decision) -> Result<()> {
    if decision.outcome.is_none() {
        return Ok(());
    }
    let (id, mut result) = (decision.id.clone(), Ok(()));
    for (chat, message) in leader.read(move |tx| uncleared(tx, &id)).await? {
        result = result.and(clear(leader, decision, chat, message).await);
    }
    result
}

async fn clear(
    leader: &Leader,
    decision: &Decision,
    chat_id: ChatId,
    message_id: MessageId,
) -> Result<()> {
    let env = leader.env();
    env.window(Window::DecisionResolvedNotSettled).await;
    // Apart, so that the buttons go even if Telegram will not take the text.
    let mut outcome = leader
        .call_safely(&Method::EditMessageReplyMarkup {
            chat_id,
            message_id,
        })
        .await;
    if let (Outcome::Done(_) | Outcome::Unchanged, Some(text)) =
        (&outcome, &render::ended(decision))
    {
        env.window(Window::DecisionClearedNotShown).await;
        outcome = leader
            .call_safely(&Method::EditMessageText {
                chat_id,
                message_id,
                text,
            })
            .await;
    }
    let cleared = match &outcome {
        Outcome::Done(_) | Outcome::Unchanged => true,
        Outcome::Refused(error) => error.is_missing_message(),
        // A 429 spends no attempt.
        Outcome::Flood(_) => return Refusal::Unavailable.err(outcome.diagnostic()),
        Outcome::NotWritten | Outcome::Unknown => false,
    };
    if cleared {
        env.window(Window::DecisionSettledNotRecorded).await;
    }
    let decision = decision.clone();
    let record = move |tx: &Tx| {
        tx.run(
            "UPDATE decision_keyboards SET attempts = attempts + 1, cleared = ?
             WHERE (decision, chat, message) = (?, ?, ?)",
            (cleared, &decision.id, chat_id, message_id),
        )?;
        decision.audit(tx, Action::ClearKeyboard, Actor::Leader)
    };
    leader.write(Op::RecordClear, record).await?;
    if cleared {
        Ok(())
    } else {
        Refusal::Unavailable.err(outcome.diagnostic())
    }
}
