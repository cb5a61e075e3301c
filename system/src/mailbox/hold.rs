//! The hold: custody of API deliveries while a session is sealed.

use super::admit::Source;
use super::locked::LockedMailbox;
use super::receipt::Receipt;
use super::{Mail, admissions};
use crate::env::{Guard, Op, Recovery, Tx, Window};
use crate::ids::{DeliveryId, SessionId};
use crate::protocol::{Answer, DeliveryState, Refusal};
use crate::runtime::{Result, TxResult};
use crate::sql::Json;

pub(super) fn all(tx: &Tx, session: &SessionId) -> TxResult<Vec<Mail>> {
    let sql = "SELECT delivery, digest, input FROM hold WHERE session = ? ORDER BY sequence";
    let rows = tx.all(sql, [session])?.into_iter();
    Ok(rows
        .map(|(id, digest, Json(input))| Mail { id, digest, input })
        .collect())
}

pub(super) fn find(tx: &Tx, session: &SessionId, id: &DeliveryId) -> TxResult<Option<Mail>> {
    Ok(all(tx, session)?.into_iter().find(|mail| mail.id == *id))
}

pub(super) fn append(tx: &Tx, session: &SessionId, mail: &Mail) -> TxResult<()> {
    tx.run(
        "INSERT INTO hold VALUES
         (?1, coalesce((SELECT max(sequence) FROM hold WHERE session = ?1), 0) + 1, ?2, ?3, ?4)",
        (session, &mail.id, &mail.digest, Json(&mail.input)),
    )?;
    Ok(())
}

impl LockedMailbox<'_> {
    pub(super) fn held_answer(&self, mail: Mail) -> Answer {
        Receipt::pin(self.session(), mail)
            .with_state(DeliveryState::Held)
            .answer()
    }

    pub(super) async fn hold(&mut self, mail: Mail) -> Result<Answer> {
        if self.row.cutover {
            return Refusal::Moving.err(format!("{} is changing nodes", self.session()));
        }
        self.check_serving()?;
        match self.earlier(&mail).await? {
            Some(receipt) if receipt.state != DeliveryState::Pinned => return Ok(receipt.answer()),
            Some(Receipt {
                ticket: Some(_), ..
            }) => return Refusal::Moving.err("its ticket is unresolved"),
            _ => {}
        }
        let (answer, limit) = (
            self.held_answer(mail.clone()),
            self.owner.node.tuning().queue_limit,
        );
        let write = move |tx: &Tx, session: &SessionId| {
            let held = all(tx, session)?;
            match held.iter().find(|earlier| earlier.id == mail.id) {
                Some(earlier) if *earlier == mail => Ok(()),
                Some(_) => Refusal::AdmissionConflict
                    .err(format!("{} was used for another message", mail.id)),
                None => {
                    admissions::check_room(tx, session, limit)?;
                    append(tx, session, &mail)
                }
            }
        };
        self.state.hold_is_empty = false;
        if self.env().guard(Guard::SyncHoldBeforeAck) {
            self.write_unfenced(Op::Hold, write).await?;
            self.env().window(Window::RelocationHeldNotAcked).await;
        } else {
            let owner = self.owner.clone();
            self.env().spawn(async move {
                owner.env().window(Window::RelocationHeldNotAcked).await;
                if let Ok(locked) = owner.lock().await {
                    drop(locked.write_unfenced(Op::Hold, write).await);
                }
            });
        }
        Ok(answer)
    }

    /// Admits the hold in order. Whatever admits something new calls this first.
    pub(super) async fn release_hold(&mut self) -> Result<()> {
        if self.state.hold_is_empty {
            return Ok(());
        }
        for mail in self.owner.read(all).await? {
            let id = mail.id.clone();
            let earlier = self.earlier(&mail).await?;
            if earlier
                .as_ref()
                .is_none_or(|receipt| receipt.state == DeliveryState::Pinned)
            {
                self.pin_and_admit(earlier, mail, Source::Hold).await?;
            }
            let release = move |tx: &Tx, session: &SessionId| {
                Ok(tx.run(
                    "DELETE FROM hold WHERE session = ? AND delivery = ?",
                    (session, id),
                )?)
            };
            self.write(Op::ReleaseHold, release).await?;
            self.env().probe.recovered(Recovery::HoldMerged);
        }
        self.state.hold_is_empty = true;
        Ok(())
    }
}
