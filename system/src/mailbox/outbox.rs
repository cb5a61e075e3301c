//! The outbox: replies and notices on their way to the session's topic, in order.

use std::collections::BTreeSet;

use super::Owner;
use super::receipt::Receipt;
use crate::bus::ledger::{CallOutcome, Output};
use crate::env::{Guard, Op, Recovery, Tx, Window};
use crate::ids::{BindingNumber, DeliveryId, RequestId, SessionId};
use crate::protocol::{DeliveryState, Reason, Refusal};
use crate::runtime::{Backoff, Result, TxResult};
use crate::sql::{row, words};
use crate::text::{MESSAGE_LIMIT_UNITS, chunks, truncated};

const ERROR_LIMIT_CHARACTERS: usize = 500;

words! {
    enum Kind { Reply, Notice }
}

words! {
    pub(super) enum EntryState { Pending, Sending, Sent, Refused, Unknown }
}

row! {
    pub(super) struct Entry {
        sequence: i64,
        delivery: DeliveryId,
        chunk: u32,
        text: String,
        binding: BindingNumber,
        state: EntryState,
        resend: u32,
    }
}

/// What a final receipt owes the topic.
pub(super) struct Owed {
    kind: Kind,
    text: String,
}

pub(super) fn owed_for(receipt: &Receipt) -> Option<Owed> {
    let error = truncated(
        receipt.error.as_deref().unwrap_or_default(),
        ERROR_LIMIT_CHARACTERS,
    );
    let notice = match (receipt.state, receipt.reason) {
        (_, Some(Reason::UnknownTurn)) => {
            "A turn was interrupted, and may or may not have had its \
            effects. It will not run again. Send /continue to resume this session."
                .into()
        }
        // API callers read their receipts.
        _ if !receipt.id.is_from_bus() => return None,
        (_, Some(Reason::NotSent | Reason::PermissionDenied)) => return None,
        (DeliveryState::Settled, _) => {
            let text = receipt
                .reply
                .clone()
                .filter(|reply| !reply.trim().is_empty())?;
            return Some(Owed {
                kind: Kind::Reply,
                text,
            });
        }
        (DeliveryState::Failed, _) => format!("The agent failed: {error}"),
        (DeliveryState::Refused, _) => format!("This message was not accepted: {error}"),
        _ => "This message was cancelled before it was answered.".into(),
    };
    Some(Owed {
        kind: Kind::Notice,
        text: format!("[notice] {}", notice.trim_end()),
    })
}

impl Owed {
    pub fn insert(
        &self,
        tx: &Tx,
        session: &SessionId,
        id: &DeliveryId,
        binding: BindingNumber,
    ) -> TxResult<()> {
        for (chunk, text) in (0_u32..).zip(chunks(&self.text, MESSAGE_LIMIT_UNITS)) {
            tx.run(
                "INSERT INTO outbox (session, sequence, delivery, chunk, kind, text, binding, state)
                 VALUES (?1, coalesce((SELECT max(sequence) FROM outbox WHERE session = ?1), 0) + 1,
                     ?2, ?3, ?4, ?5, ?6, 'pending')",
                (session, id, chunk, self.kind, text, binding),
            )?;
        }
        Ok(())
    }
}

pub(super) fn has_entries(tx: &Tx, session: &SessionId, id: &DeliveryId) -> TxResult<bool> {
    Ok(tx.exists(
        "SELECT 1 FROM outbox WHERE session = ? AND delivery = ?",
        (session, id),
    )?)
}

/// Every delivery that has entries.
pub(super) fn deliveries(tx: &Tx, session: &SessionId) -> TxResult<BTreeSet<DeliveryId>> {
    let sql = "SELECT delivery FROM outbox WHERE session = ? AND chunk = 0";
    Ok(tx.values(sql, [session])?.into_iter().collect())
}

/// The entry being sent, or else the oldest that is pending. An operator's resend can make an
/// older entry pending while a newer one is being sent.
pub(super) fn head(tx: &Tx, session: &SessionId) -> TxResult<Option<Entry>> {
    let oldest = |state: EntryState| {
        tx.first(
            "SELECT sequence, delivery, chunk, text, binding, state, resend FROM outbox INDEXED BY outbox_open
             WHERE session = ? AND state IN ('pending', 'sending') AND state = ? ORDER BY sequence",
            (session, state),
        )
    };
    match oldest(EntryState::Sending)? {
        None => Ok(oldest(EntryState::Pending)?),
        sending => Ok(sending),
    }
}

/// Returns how many entries went back to `pending`.
pub(super) fn resend(
    tx: &Tx,
    session: &SessionId,
    key: Option<&str>,
    binding: BindingNumber,
) -> TxResult<usize> {
    Ok(tx.run(
        "UPDATE outbox SET state = 'pending', resend = resend + 1, binding = ?3, problem = NULL
         WHERE session = ?1 AND state IN ('unknown', 'refused')
           AND (?2 ISNULL OR ?2 = delivery || ':' || chunk)",
        (session, key, binding),
    )?)
}

impl Owner {
    pub(super) async fn send_replies(self) {
        let mut backoff = Backoff::quick(self.node.tuning().backoff_limit);
        loop {
            match Box::pin(self.send_next()).await {
                Ok(sent) => {
                    backoff.reset();
                    if !sent {
                        self.wake_outbox.notified().await;
                    }
                }
                Err(refused) => {
                    tracing::debug!(session = %self.session, %refused, "an outbox entry waits");
                    self.env().doze(backoff.next(), &self.wake_outbox).await;
                }
            }
        }
    }

    /// Says whether there may be more to send.
    async fn send_next(&self) -> Result<bool> {
        let env = self.env();
        let Some((entry, output)) = self.claim().await? else {
            return Ok(false);
        };
        let (state, message, problem) = match self.node.send_output(output).await {
            Ok(CallOutcome::Succeeded(message)) => (EntryState::Sent, Some(message), None),
            Ok(CallOutcome::Refused(error)) => (EntryState::Refused, None, Some(error.description)),
            Ok(CallOutcome::Unknown) => (EntryState::Unknown, None, None),
            Ok(CallOutcome::RetryWait(wait)) => {
                env.sleep(wait.min(self.node.tuning().backoff_limit)).await;
                return if wait.is_zero() {
                    Refusal::Unavailable.err("it was not sent")
                } else {
                    Ok(true)
                };
            }
            // Any other refusal says nothing of the entry: a leader's key may simply differ.
            Err(refused)
                if matches!(
                    refused.refusal,
                    Refusal::StaleTarget | Refusal::AdmissionConflict
                ) =>
            {
                (EntryState::Refused, None, Some(refused.to_string()))
            }
            Err(refused) => return Err(refused),
        };
        env.window(Window::OutboxSentNotRecorded).await;
        let record = move |tx: &Tx, session: &SessionId| {
            Ok(tx.run(
                "UPDATE outbox SET state = ?, message = ?, problem = ?
                 WHERE session = ? AND sequence = ? AND resend = ? AND state = 'sending'",
                (
                    state,
                    message,
                    problem,
                    session,
                    entry.sequence,
                    entry.resend,
                ),
            )?)
        };
        let desk = self.lock_open().await?;
        desk.write(Op::RecordEntry, record).await?;
        self.changed.notify_waiters();
        if desk.row.gate.is_some() {
            self.wake_keeper.notify_one();
        }
        Ok(true)
    }

    /// Commits `sending` for the next entry, or finds it so.
    async fn claim(&self) -> Result<Option<(Entry, Output)>> {
        let env = self.env();
        if !self.serving.get() {
            return Ok(None);
        }
        let desk = self.lock().await?;
        if desk.check_fence().and(desk.check_serving()).is_err() {
            return Ok(None);
        }
        let Some(entry) = self.read(head).await? else {
            return Ok(None);
        };
        let mut key = format!("out:{}:{}", entry.delivery, entry.chunk);
        if entry.state == EntryState::Pending {
            let sequence = entry.sequence;
            let claim = move |tx: &Tx, session: &SessionId| {
                let sql = "UPDATE outbox SET state = 'sending' WHERE session = ? AND sequence = ?";
                Ok(tx.run(sql, (session, sequence))?)
            };
            desk.write(Op::ClaimEntry, claim).await?;
            env.window(Window::OutboxClaimedNotSent).await;
        } else {
            env.probe.recovered(Recovery::EntryAskedAgain);
            if !env.guard(Guard::DerivedRequestId) {
                key = format!("{key}:{}", env.random_hex::<4>());
            }
        }
        let output = Output {
            request: RequestId::derive(&self.session, key, entry.resend),
            session: self.session.clone(),
            generation: desk.row.generation,
            binding: entry.binding,
            sequence: entry.sequence,
            text: entry.text.clone(),
        };
        Ok(Some((entry, output)))
    }

    /// Waits, for a bounded time, until nothing is left to send.
    pub async fn outbox_drained(&self) -> Result<()> {
        let drained = async {
            loop {
                let changed = self.changed.notified();
                if self.read(head).await?.is_none() {
                    return Ok(());
                }
                changed.await;
            }
        };
        let waited = self
            .env()
            .clock
            .timeout(self.node.tuning().proxied_call_timeout, drained)
            .await;
        waited.unwrap_or_else(|| Refusal::SessionBusy.err("replies are still being sent"))
    }
}
