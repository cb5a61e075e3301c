//! Retiring a delivery that needs nothing more. One small row takes the place of its receipt, its
//! admissions and its outbox entries. The transcript stays.

use super::locked::LockedMailbox;
use super::receipt::Receipt;
use super::receipt_files::id_of;
use super::{Mail, admissions};
use crate::agent::Origin;
use crate::env::{Guard, Op, Tx, Window};
use crate::ids::{DeliveryId, Digest, Principal, SessionId};
use crate::protocol::{DeliveryState, Reason};
use crate::runtime::{Result, TxResult};
use crate::sql::{Json, row};

/// How many are retired under one hold of the mailbox lock.
const BATCH: usize = 256;

row! {
    struct Retired {
        digest: Digest,
        principal: Option<Principal>,
        state: DeliveryState,
        reason: Option<Json<Reason>>,
        reply: Option<String>,
        error: Option<String>,
    }
}

fn find(tx: &Tx, session: &SessionId, id: &DeliveryId) -> TxResult<Option<Retired>> {
    Ok(tx.first(
        "SELECT digest, principal, state, reason, reply, error FROM retired
         WHERE session = ? AND delivery = ?",
        (session, id),
    )?)
}

/// Stores the row that bars the id from now on.
pub(super) fn insert(tx: &Tx, receipt: &Receipt) -> TxResult<()> {
    let principal = match &receipt.input.origin {
        Origin::Api { principal, .. } => Some(principal),
        Origin::Telegram { .. } => None,
    };
    tx.run(
        "INSERT OR IGNORE INTO retired VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            &receipt.session,
            &receipt.id,
            &receipt.digest,
            principal,
            receipt.state,
            receipt.reason.map(Json),
            principal.and(receipt.reply.as_ref()),
            principal.and(receipt.error.as_ref()),
        ),
    )?;
    Ok(())
}

/// Says whether it could. The newest outbox entry stays, so that no sequence is used twice.
fn retire(tx: &Tx, receipt: &Receipt) -> TxResult<bool> {
    let key = (&receipt.session, &receipt.id);
    if tx.exists(
        "SELECT 1 FROM admissions INDEXED BY admissions_deliveries
         WHERE session = ?1 AND delivery = ?2 AND state != 'terminal'
         UNION ALL SELECT 1 FROM hold WHERE session = ?1 AND delivery = ?2
         UNION ALL SELECT 1 FROM outbox INDEXED BY outbox_keys WHERE session = ?1 AND delivery = ?2
           AND (state != 'sent' OR sequence = (SELECT max(sequence) FROM outbox WHERE session = ?1))",
        key,
    )? {
        return Ok(false);
    }
    insert(tx, receipt)?;
    for table in [
        "admissions INDEXED BY admissions_deliveries",
        "outbox INDEXED BY outbox_keys",
    ] {
        tx.run(
            &format!("DELETE FROM {table} WHERE session = ? AND delivery = ?"),
            key,
        )?;
    }
    Ok(true)
}

impl LockedMailbox<'_> {
    /// What stands for a retired delivery's receipt. It has no text of the input.
    pub(super) async fn retired(&self, id: &DeliveryId) -> Result<Option<Receipt>> {
        let wanted = id.clone();
        let found = self
            .owner
            .read(move |tx, session| find(tx, session, &wanted));
        let Some(row) = found
            .await?
            .filter(|_| self.env().guard(Guard::RetiredStillBars))
        else {
            return Ok(None);
        };
        let mut mail = Mail::forgotten(id);
        if let (Origin::Api { principal, .. }, Some(own)) = (&mut mail.input.origin, row.principal)
        {
            *principal = own;
        }
        Ok(Some(Receipt {
            digest: row.digest,
            state: row.state,
            reason: row.reason.map(|Json(reason)| reason),
            reply: row.reply,
            error: row.error,
            retired: true,
            ..Receipt::pin(self.session(), mail)
        }))
    }

    /// Once enough have finished, retires all but the newest `kept-settled`.
    pub(super) async fn retire_settled(&mut self) -> Result<()> {
        let kept = self.owner.node.tuning().kept_settled;
        if self.state.retirable < kept || !self.owner.serving.get() {
            return Ok(());
        }
        let newest = move |tx: &Tx, session: &SessionId| {
            let last = admissions::last_sequence(tx, session)?;
            let sql = "SELECT delivery FROM admissions WHERE session = ? AND sequence > ? - ?";
            Ok(tx.values::<DeliveryId>(sql, (session, last, i64::try_from(kept).unwrap_or(last)))?)
        };
        let newest = self.owner.read(newest).await?;
        let names = self.file_names().await?;
        let mut older: Vec<_> = names.iter().filter_map(|name| id_of(name)).collect();
        older.retain(|id| !newest.contains(id) && !self.state.unfinished.contains_key(id));
        let mut finished = Vec::new();
        for id in older.iter().take(BATCH) {
            let receipt = self.receipt(id).await.ok().flatten();
            let is_done = !self.state.unfinished.contains_key(id);
            finished.extend(
                receipt
                    .filter(|it| is_done && it.state.is_final() && it.session == *self.session()),
            );
        }
        let write = move |tx: &Tx, session: &SessionId| {
            let mut any = false;
            for receipt in &finished {
                any |= retire(tx, receipt)?;
            }
            tx.run(
                "DELETE FROM outbox WHERE session = ?1 AND state = 'sent'
                   AND sequence < (SELECT max(sequence) FROM outbox WHERE session = ?1)
                   AND EXISTS (SELECT 1 FROM commands WHERE session = ?1 AND id = delivery)",
                [session],
            )?;
            Ok(any)
        };
        self.state.no_leftovers = false;
        let any = self.write(Op::Retire, write).await?;
        if any {
            self.env().window(Window::MailboxRetiredNotRemoved).await;
        }
        match any && older.len() > BATCH {
            true => self.owner.wake_keeper.notify_one(),
            false => self.state.retirable = 0,
        }
        self.remove_leftovers().await
    }

    /// The receipt of a retired delivery must never be read again: it would seem to owe its reply.
    pub(super) async fn remove_leftovers(&mut self) -> Result<()> {
        if self.state.no_leftovers {
            return Ok(());
        }
        let names = self.file_names().await?;
        let retired = move |tx: &Tx, session: &SessionId| {
            let mut retired = Vec::new();
            for name in names {
                let row = id_of(&name).map(|id| find(tx, session, &id)).transpose()?;
                retired.extend(row.flatten().map(|_| name));
            }
            Ok(retired)
        };
        let leftovers = self.owner.read(retired).await?;
        if !leftovers.is_empty() {
            self.remove_files(&leftovers).await?;
            (self.state.damaged).retain(|name, _| !leftovers.contains(name));
        }
        self.state.no_leftovers = true;
        Ok(())
    }
}
