//! The separate lane: commands and decision outcomes, whose id and effect commit together.

use super::admissions::{self, Ending, Progress};
use super::desk::{Desk, Fence, MailboxRow};
use super::receipt_files::id_of;
use super::{Owner, outbox};
use crate::agent::Outcome;
use crate::env::{Guard, Op, Recovery, Tx, Window};
use crate::ids::{DecisionId, DeliveryId, SessionId};
use crate::protocol::{Issue, IssueKind, MailboxCommand, Refusal};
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

fn discard_unknown(tx: &Tx, session: &SessionId) -> TxResult<()> {
    match admissions::head(tx, session)? {
        Some(mut turn) if turn.state == Progress::Unknown => {
            (turn.state, turn.result) = (Progress::Terminal, Some(Json(Ending::Discarded)));
            turn.store(tx)
        }
        _ => Ok(()),
    }
}

impl Desk<'_> {
    /// A user's `/continue`. A repeat must not discard a turn that became unknown later.
    pub(super) async fn continue_queue(&self, id: DeliveryId) -> Result<()> {
        let apply = move |tx: &Tx, session: &SessionId| {
            if mark_applied(tx, session, id.as_str())? {
                discard_unknown(tx, session)
            } else {
                Ok(())
            }
        };
        self.write(Op::ApplyCommand, apply).await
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

    async fn delete(&mut self) -> Result<()> {
        if !self.row.closed || self.owner.invoking.get() {
            return Refusal::SessionBusy
                .err("only a closed session with no running turn can be deleted");
        }
        // So that what closing cancelled says so, rather than turning ambiguous.
        self.tend(false).await?;
        self.change_row(Op::ChangeMailbox, |tx, session, row| {
            row.deleted = true;
            for table in ["admissions", "transcript", "outcomes"] {
                tx.run(&format!("DELETE FROM {table} WHERE session = ?"), [session])?;
            }
            Ok(())
        })
        .await
    }
}

impl Owner {
    pub async fn operate(&self, command: MailboxCommand) -> Result<()> {
        let mut desk = self.lock_open().await?;
        let result = match command {
            MailboxCommand::Discard => desk.write(Op::ApplyCommand, discard_unknown).await,
            MailboxCommand::Resend { entry } => {
                let binding = desk.row.binding;
                let resend = move |tx: &Tx, session: &_| match outbox::resend(
                    tx,
                    session,
                    entry.as_deref(),
                    binding,
                )? {
                    0 if entry.is_some() => {
                        Refusal::NotFound.err("no such entry is unknown or refused")
                    }
                    _ => Ok(()),
                };
                desk.write(Op::ResendEntry, resend).await
            }
            MailboxCommand::RebuildReceipt { id } if !id.is_valid() => Refusal::InvalidParams
                .err("that is no delivery id; move a misnamed file away by hand"),
            MailboxCommand::RebuildReceipt { id } => desk.rebuild(&id).await,
            MailboxCommand::Import { tickets } => desk.import(tickets).await,
            MailboxCommand::LegacyConsumer { running } => {
                desk.set_row(
                    Op::ChangeMailbox,
                    MailboxRow {
                        legacy: running,
                        ..desk.row.clone()
                    },
                )
                .await
            }
            MailboxCommand::Delete => desk.delete().await,
        };
        self.wake_all();
        result
    }

    /// What only the owner knows, for status.
    pub async fn issues(&self) -> Result<Vec<Issue>> {
        let desk = self.lock().await?;
        if desk.row.fence != Fence::Open {
            return Ok(Vec::new());
        }
        let read = |tx: &Tx, session: &SessionId| {
            let entries = "SELECT session, delivery || ':' || chunk, coalesce(problem, 'it may have been sent')
                           FROM outbox WHERE session = ? AND state = ?";
            let turn = "SELECT session, delivery, 'the queue is paused until it is discarded'
                        FROM admissions WHERE session = ? AND state != 'terminal' AND state = ?";
            let mut issues = Issue::select(tx, IssueKind::UnknownTurn, turn, (session, "unknown"))?;
            issues.extend(Issue::select(
                tx,
                IssueKind::UnknownSend,
                entries,
                (session, "unknown"),
            )?);
            issues.extend(Issue::select(
                tx,
                IssueKind::RefusedSend,
                entries,
                (session, "refused"),
            )?);
            Ok(issues)
        };
        let mut issues = self.read(read).await?;
        issues.extend(desk.state.damaged.iter().map(|(name, problem)| Issue {
            kind: IssueKind::DamagedReceipt,
            session: Some(self.session.clone()),
            subject: id_of(name).map_or(name.clone(), |id| id.to_string()),
            detail: problem.clone(),
        }));
        Ok(issues)
    }
}
