//! What a finished delivery owes the chat, and putting that in the outbox.

use super::admissions::{self, Admission, Ending};
use super::locked::LockedMailbox;
use super::outbox::{self, Kind};
use super::receipt::Receipt;
use crate::agent::SILENCE;
use crate::env::{Guard, Guards, Tx, Write};
use crate::ids::{BindingNumber, DeliveryId, SessionId};
use crate::markdown::{self, Post};
use crate::notice::Notice;
use crate::protocol::{DeliveryState, Reason};
use crate::runtime::{Result, TxResult};
use crate::sql::Json;
use crate::text::is_blank;

/// Whether a final receipt has anything to say. API callers read their receipts instead, and the
/// chat hears only of a turn of theirs that holds the queue.
pub(super) fn is_owed(receipt: &Receipt, closed: bool) -> bool {
    match (receipt.reason, &receipt.reply) {
        (Some(Reason::UnknownTurn), _) => receipt.id.is_from_bus() || !closed,
        // All was said before the session could be deleted.
        (Some(Reason::SessionDeleted), _) => false,
        (_, reply) => receipt.id.is_from_bus() && reply.as_ref().is_none_or(|it| !is_blank(it)),
    }
}

/// One session's outbox, within a transaction.
pub(super) struct Outbox<'a> {
    pub tx: &'a Tx<'a>,
    pub session: &'a SessionId,
    pub binding: BindingNumber,
    pub reply_parts: usize,
    pub guards: Guards,
}

impl Outbox<'_> {
    pub fn answer(&self, receipt: &Receipt, closed: bool) -> TxResult<()> {
        let (id, session) = (&receipt.id, self.session);
        let attempts = admissions::of_delivery(self.tx, session, id)?;
        let error = receipt.error.as_deref().unwrap_or_default();
        let began = attempts.len() > 1 || attempts.iter().any(|it| it.decision.is_some());
        let notice = match (receipt.state, receipt.reason) {
            (DeliveryState::Settled, _) => {
                if let Some(own) = attempts
                    .last()
                    .filter(|_| self.guards.on(Guard::RepliesInTurnOrder))
                {
                    self.replies_before(own)?;
                }
                return self.reply(id, receipt.reply.as_deref().unwrap_or_default());
            }
            (DeliveryState::Failed, _) => Notice::Failed(error),
            (DeliveryState::Ambiguous, _) => Notice::Interrupted {
                delivery: Some(id).filter(|id| !id.is_from_bus()),
                closed,
            },
            (_, Some(Reason::SessionClosed)) if began => Notice::Stopped(session),
            (_, Some(Reason::SessionClosed)) => Notice::SessionClosed(session),
            (_, Some(Reason::Stopped)) => Notice::StoppedOnRequest { began: true },
            (_, Some(Reason::Withdrawn)) => Notice::StoppedOnRequest { began: false },
            (_, Some(Reason::FilesLost)) => Notice::FilesLost,
            (_, Some(Reason::RebindCancelled)) => Notice::NotRestored("the move was cancelled"),
            // Only a rebuilt receipt says so of an update.
            (_, Some(Reason::NotSent)) => Notice::ReceiptDamaged,
            _ => Notice::NotAccepted(error),
        };
        self.tell(id, &notice)
    }

    /// A reply whose receipt could not be written, or is damaged, must not be overtaken.
    fn replies_before(&self, own: &Admission) -> TxResult<()> {
        let earlier: Vec<Admission> = self.tx.all(
            "SELECT * FROM admissions WHERE session = ?1 AND sequence < ?2 AND sequence > coalesce((
                 SELECT max(sequence) FROM admissions INDEXED BY admissions_deliveries
                 WHERE session = ?1 AND delivery = (SELECT delivery FROM outbox
                     WHERE session = ?1 AND kind = 'reply' ORDER BY sequence DESC)
             ), 0) AND substr(delivery, 1, length(?3)) = ?3 ORDER BY sequence",
            (self.session, own.sequence, DeliveryId::BUS_PREFIX),
        )?;
        for turn in earlier {
            if let Some(Ending::Reply { text }) = turn.ending()
                && text.trim() != SILENCE
                && !outbox::has_entries(self.tx, self.session, &turn.delivery)?
            {
                self.reply(&turn.delivery, text)?;
            }
        }
        Ok(())
    }

    fn reply(&self, id: &DeliveryId, text: &str) -> TxResult<()> {
        let mut parts =
            markdown::posts(text, self.reply_parts, self.guards.on(Guard::KeepCodeWhole));
        parts.retain(|part| !is_blank(&part.text) || !self.guards.on(Guard::SkipBlankParts));
        parts
            .into_iter()
            .try_for_each(|part| self.append(id, Kind::Reply, part))
    }

    pub fn tell(&self, id: &DeliveryId, notice: &Notice) -> TxResult<()> {
        self.append(id, Kind::Notice, Post::plain(notice.to_string()))
    }

    fn append(&self, id: &DeliveryId, kind: Kind, post: Post) -> TxResult<()> {
        let entities = Some(Json(post.entities)).filter(|it| !it.0.is_empty());
        self.tx.run(
            "INSERT INTO outbox (session, sequence, delivery, chunk, kind, text, binding, state, entities, file)
             VALUES (?1, coalesce((SELECT max(sequence) FROM outbox WHERE session = ?1), 0) + 1, ?2,
                 coalesce((SELECT max(chunk) + 1 FROM outbox INDEXED BY outbox_keys
                     WHERE session = ?1 AND delivery = ?2), 0),
                 ?3, ?4, ?5, 'pending', ?6, ?7)",
            (self.session, id, kind, post.text, self.binding, entities, post.file),
        )?;
        Ok(())
    }
}

impl LockedMailbox<'_> {
    /// A write that may add to the outbox.
    #[track_caller]
    pub(super) fn speak<T: Send + 'static>(
        &self,
        op: impl Into<Write>,
        body: impl FnOnce(&Outbox) -> TxResult<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        let op = op.into();
        async move {
            let (binding, guards) = (self.row.binding, self.env().guards());
            let reply_parts = self.owner.node.tuning().reply_parts;
            let write = move |tx: &Tx, session: &SessionId| {
                body(&Outbox {
                    tx,
                    session,
                    binding,
                    reply_parts,
                    guards,
                })
            };
            let written = self.write(op, write).await;
            // After an error too: the entries may have committed.
            self.owner.wake_outbox();
            written
        }
    }
}
