//! The separate lane: commands, edits and decision outcomes, whose id and effect commit together.

use super::admissions::{self, Ending, Progress};
use super::locked::LockedMailbox;
use crate::agent::Outcome;
use crate::env::{Guard, Op, Recovery, Tx, Window};
use crate::ids::{AdmissionKey, DecisionId, DeliveryId, Digest, SessionId};
use crate::notice::Notice;
use crate::runtime::{Result, TxResult};
use crate::sql::Json;

pub(super) fn has_applied(tx: &Tx, session: &SessionId, id: &str) -> TxResult<bool> {
    Ok(tx.exists(
        "SELECT 1 FROM commands WHERE session = ? AND id = ?",
        (session, id),
    )?)
}

/// Says whether the command is new.
pub(super) fn mark_applied(tx: &Tx, session: &SessionId, id: &str) -> TxResult<bool> {
    Ok(tx.run(
        "INSERT OR IGNORE INTO commands VALUES (?, ?)",
        (session, id),
    )? == 1)
}

/// Says whether the outcome is new.
pub(super) fn store_outcome(
    tx: &Tx,
    session: &SessionId,
    id: &DecisionId,
    outcome: &Outcome,
) -> TxResult<bool> {
    Ok(tx.run(
        "INSERT OR IGNORE INTO outcomes VALUES (?, ?, ?, 0)",
        (session, id, Json(outcome)),
    )? == 1)
}

/// Says whether there was such a turn.
pub(super) fn discard_unknown(tx: &Tx, session: &SessionId) -> TxResult<bool> {
    match admissions::head(tx, session)? {
        Some(mut turn) if turn.state == Progress::Unknown => {
            (turn.state, turn.result) = (Progress::Terminal, Some(Json(Ending::Discarded)));
            turn.store(tx).map(|()| true)
        }
        _ => Ok(false),
    }
}

impl LockedMailbox<'_> {
    /// A user's `/continue`. A repeat must not discard a turn that became unknown later.
    pub(super) async fn continue_queue(&self, id: DeliveryId) -> Result<()> {
        self.speak(Op::ApplyCommand, move |outbox| {
            if !mark_applied(outbox.tx, outbox.session, id.as_str())? {
                return Ok(());
            }
            let was_paused = discard_unknown(outbox.tx, outbox.session)?;
            outbox.tell(&id, &Notice::Continued { was_paused })
        })
        .await
    }

    /// Gives a turn that has yet to start its new text. The receipt keeps the text that first came.
    pub(super) async fn edit(
        &self,
        id: DeliveryId,
        original: DeliveryId,
        text: String,
        readings: Vec<Digest>,
    ) -> Result<()> {
        let replaces = self.env().guard(Guard::EditReplacesText) && !text.trim().is_empty();
        self.speak(Op::ApplyEdit, move |outbox| {
            let (tx, session) = (outbox.tx, outbox.session);
            if !mark_applied(tx, session, id.as_str())? {
                return Ok(());
            }
            let key = AdmissionKey::original(&original);
            let ran = "SELECT 1 FROM transcript WHERE session = ? AND key = ? AND role = 'input' AND text = ?";
            match admissions::by_key(tx, session, &key)? {
                // Its turn has been retired.
                None if tx.exists(ran, (session, &key, &text))? => Ok(()),
                Some(turn) if turn.input.0.text == text => Ok(()),
                Some(mut turn) if turn.state == Progress::Queued && replaces => {
                    turn.input.0.text = text;
                    let sql = "UPDATE admissions SET input = ? WHERE session = ? AND sequence = ?";
                    Ok(tx
                        .run(sql, (&turn.input, session, turn.sequence))
                        .map(drop)?)
                }
                Some(turn) if readings.contains(&Digest::of_bytes(&turn.input.0.text)) => Ok(()),
                _ => outbox.tell(&id, &Notice::EditNotUsed),
            }
        })
        .await
    }

    pub(super) async fn take_outcome(&self, id: DecisionId, outcome: Outcome) -> Result<()> {
        let dedupe = self.env().guard(Guard::DecisionHandoffDedupe);
        let store = move |tx: &Tx, session: &SessionId| {
            let new = store_outcome(tx, session, &id, &outcome)?;
            if !new && !dedupe {
                tx.run("UPDATE outcomes SET consumed = 0 WHERE decision = ?", [&id])?;
                tx.run(
                    "UPDATE admissions SET state = 'parked' WHERE decision = ?",
                    [&id],
                )?;
            }
            Ok(new)
        };
        if self.write(Op::StoreOutcome, store).await? {
            self.env().window(Window::DecisionHandedNotAcked).await;
        } else {
            self.env().probe.recovered(Recovery::OutcomeReoffered);
        }
        Ok(())
    }
}
