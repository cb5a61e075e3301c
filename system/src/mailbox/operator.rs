//! What an operator can ask of a mailbox, and what the mailbox needs an operator for.

use super::Owner;
use super::admissions::Progress;
use super::control::discard_unknown;
use super::locked::{Fence, MailboxRow};
use super::outbox::{self, EntryState};
use super::receipt_files::id_of;
use crate::env::{Op, Tx};
use crate::ids::SessionId;
use crate::protocol::{Issue, IssueKind, MailboxCommand, Refusal};
use crate::runtime::Result;

impl Owner {
    pub async fn operate(&self, command: MailboxCommand) -> Result<()> {
        let mut locked = self.lock_open().await?;
        let result = match command {
            MailboxCommand::Discard => locked
                .write(Op::ApplyCommand, discard_unknown)
                .await
                .map(drop),
            MailboxCommand::Resend { entry } => {
                let binding = locked.row.binding;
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
                locked.write(Op::ResendEntry, resend).await
            }
            MailboxCommand::RebuildReceipt { id } if !id.is_valid() => Refusal::InvalidParams
                .err("that is no delivery id; move a misnamed file away by hand"),
            MailboxCommand::RebuildReceipt { id } => locked.rebuild(&id).await,
            MailboxCommand::Import { tickets } => locked.import(tickets).await,
            MailboxCommand::LegacyConsumer { running } => {
                locked
                    .set_row(
                        Op::ChangeMailbox,
                        MailboxRow {
                            legacy: running,
                            ..locked.row.clone()
                        },
                    )
                    .await
            }
            MailboxCommand::Delete => {
                drop(locked);
                Box::pin(self.delete()).await
            }
        };
        self.wake_all();
        result
    }

    /// What only the owner knows, for status.
    pub async fn issues(&self) -> Result<Vec<Issue>> {
        let locked = self.lock().await?;
        if locked.row.fence != Fence::Open {
            return Ok(Vec::new());
        }
        let read = |tx: &Tx, session: &SessionId| {
            let entries = "SELECT session, delivery || ':' || chunk, coalesce(problem, 'it may have been sent')
                           FROM outbox WHERE session = ? AND state = ?";
            let turn = "SELECT session, delivery, 'the queue is paused until it is discarded'
                        FROM admissions WHERE session = ? AND state != 'terminal' AND state = ?";
            let unknown = (session, Progress::Unknown);
            let mut issues = Issue::select(tx, IssueKind::UnknownTurn, turn, unknown)?;
            for (kind, state) in [
                (IssueKind::UnknownSend, EntryState::Unknown),
                (IssueKind::RefusedSend, EntryState::Refused),
            ] {
                issues.extend(Issue::select(tx, kind, entries, (session, state))?);
            }
            Ok(issues)
        };
        let mut issues = self.read(read).await?;
        issues.extend(self.resending.borrow().clone());
        issues.extend(locked.state.damaged.iter().map(|(name, problem)| Issue {
            kind: IssueKind::DamagedReceipt,
            session: Some(self.session.clone()),
            subject: id_of(name).map_or(name.clone(), |id| id.to_string()),
            detail: problem.clone(),
        }));
        Ok(issues)
    }
}
