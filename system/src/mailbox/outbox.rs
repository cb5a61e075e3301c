//! The outbox: replies and notices on their way to the chat, in order, until each has shown.

use std::collections::BTreeSet;

use super::owed::Outbox;
use super::{Owner, invoking};
use crate::bus::call_log::{CallOutcome, NOTICE_REFUSALS, Output, RESEND_DELAY, Source};
use crate::env::{Guard, Op, Recovery, Tx, Window};
use crate::ids::{BindingNumber, DeliveryId, RequestId, SessionId};
use crate::markdown::{Entity, Post};
use crate::notice::Notice;
use crate::protocol::{Issue, IssueKind, Refusal};
use crate::runtime::{Backoff, Result, TxResult};
use crate::sql::{Json, row, words};
use crate::telegram::ApiError;

/// How often Telegram may refuse a part, for another reason than rights, before its sender is told.
const REPLY_REFUSALS: u32 = 4;

words! {
    pub(super) enum Kind { Reply, Notice }
}

words! {
    /// Only a store of version 1 has `unknown` entries, which wait for an operator.
    pub(super) enum EntryState { Pending, Sending, Sent, Refused, Unknown }
}

row! {
    pub(super) struct Entry {
        sequence: i64,
        delivery: DeliveryId,
        chunk: u32,
        kind: Kind,
        text: String, entities: Option<Json<Vec<Entity>>>, file: Option<String>, binding: BindingNumber,
        state: EntryState,
        resend: u32,
        /// No later entry of its delivery waits.
        is_last: bool,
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
            "SELECT sequence, delivery, chunk, kind, text, entities, file, binding, state, resend, NOT EXISTS (
                 SELECT 1 FROM outbox INDEXED BY outbox_keys WHERE session = o.session
                   AND delivery = o.delivery AND chunk > o.chunk AND state = 'pending')
             FROM outbox AS o INDEXED BY outbox_open
             WHERE session = ? AND state IN ('pending', 'sending') AND state = ? ORDER BY sequence",
            (session, state),
        )
    };
    match oldest(EntryState::Sending)? {
        None => Ok(oldest(EntryState::Pending)?),
        sending => Ok(sending),
    }
}

/// Returns how many entries went back to `pending`. Each keeps its request id, and so its doubt.
pub(super) fn resend(
    tx: &Tx,
    session: &SessionId,
    key: Option<&str>,
    binding: BindingNumber,
) -> TxResult<usize> {
    Ok(tx.run(
        "UPDATE outbox SET state = 'pending', binding = ?3, problem = NULL
         WHERE session = ?1 AND state IN ('unknown', 'refused')
           AND (?2 ISNULL OR ?2 = delivery || ':' || chunk)",
        (session, key, binding),
    )?)
}

impl Owner {
    pub(super) async fn send_replies(self) {
        let mut backoff = Backoff::quick(self.node.tuning().backoff_limit);
        let mut refusals = 0;
        loop {
            match Box::pin(self.send_next(&mut refusals)).await {
                Ok(sent) => {
                    backoff.reset();
                    if !sent {
                        self.wake_outbox.notified().await;
                    }
                }
                Err(refused) => {
                    tracing::debug!(session = %self.session, %refused, "an outbox entry waits");
                    let rest = backoff.begin(self.env()).await;
                    self.env().doze(rest, &self.wake_outbox).await;
                }
            }
        }
    }

    /// Says whether there may be more to send. `refusals` counts those of the first entry.
    async fn send_next(&self, refusals: &mut u32) -> Result<bool> {
        let env = self.env();
        let Some((entry, output)) = self.claim().await? else {
            self.resending.take();
            return Ok(false);
        };
        let (state, message, problem) = match self.node.send_output(output).await {
            Ok(CallOutcome::Succeeded(message)) => (EntryState::Sent, Some(message), None),
            Ok(CallOutcome::Refused(error)) if self.gives_up(&entry, &error, refusals) => {
                (EntryState::Refused, None, Some(error.description))
            }
            Ok(CallOutcome::Refused(error)) => {
                return self
                    .put_off(&entry, IssueKind::RefusedSend, &error.description)
                    .await;
            }
            Ok(CallOutcome::Unknown) => {
                return self
                    .put_off(&entry, IssueKind::UnknownSend, "it may have been sent")
                    .await;
            }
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
        let record = move |outbox: &Outbox| {
            let (tx, session) = (outbox.tx, outbox.session);
            let recorded = tx.run(
                "UPDATE outbox SET state = ?, message = ?, problem = ?
                 WHERE session = ? AND sequence = ? AND state = 'sending'",
                (state, message, &problem, session, entry.sequence),
            )?;
            let told = "SELECT 1 FROM outbox INDEXED BY outbox_keys
                        WHERE session = ? AND delivery = ? AND kind = 'notice'";
            match problem {
                Some(problem)
                    if recorded == 1 && !tx.exists(told, (session, &entry.delivery))? =>
                {
                    outbox.tell(&entry.delivery, &Notice::NotPosted(session, &problem))
                }
                _ => Ok(()),
            }
        };
        let locked = self.lock_open().await?;
        locked.speak(Op::RecordEntry, record).await?;
        *refusals = 0;
        self.resending.take();
        self.changed.notify_waiters();
        if locked.row.gate.is_some() {
            self.wake_keeper.notify_one();
        }
        Ok(true)
    }

    fn gives_up(&self, entry: &Entry, error: &ApiError, refusals: &mut u32) -> bool {
        if error.is_lack_of_rights() {
            return !self.env().guard(Guard::ResendWhenRightsReturn);
        }
        *refusals += 1;
        match entry.kind {
            Kind::Reply => error.is_shut_topic() || *refusals >= REPLY_REFUSALS,
            Kind::Notice => *refusals >= NOTICE_REFUSALS,
        }
    }

    /// Leaves the entry first in the outbox, and fails so that the next try backs off.
    async fn put_off(&self, entry: &Entry, kind: IssueKind, problem: &str) -> Result<bool> {
        let detail = format!("{problem}; it is being sent again");
        self.resending.replace(Some(Issue {
            kind,
            session: Some(self.session.clone()),
            subject: format!("{}:{}", entry.delivery, entry.chunk),
            detail: detail.clone(),
        }));
        self.env().sleep(RESEND_DELAY).await;
        Refusal::Unavailable.err(detail)
    }

    /// Commits `sending` for the next entry, or finds it so.
    async fn claim(&self) -> Result<Option<(Entry, Output)>> {
        let env = self.env();
        if !self.serving.get() {
            return Ok(None);
        }
        let locked = self.lock().await?;
        if locked.check_fence().and(locked.check_serving()).is_err() {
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
            locked.write(Op::ClaimEntry, claim).await?;
            env.window(Window::OutboxClaimedNotSent).await;
        } else {
            env.probe.recovered(Recovery::EntryAskedAgain);
            if !env.guard(Guard::DerivedRequestId) {
                key = format!("{key}:{}", env.random_hex::<4>());
            }
        }
        let aside = invoking::started_afresh(&entry.delivery);
        let output = Output {
            request: RequestId::derive(&self.session, key, entry.resend),
            session: self.session.clone(),
            source: Source {
                generation: locked.row.generation,
                binding: entry.binding,
                sequence: entry.sequence,
                about: aside.as_ref().unwrap_or(&entry.delivery).sequence(),
                is_notice: entry.kind == Kind::Notice,
                is_last: entry.is_last && aside.is_none(),
            },
            post: Post {
                text: entry.text.clone(),
                entities: entry.entities.clone().map_or(Vec::new(), |it| it.0),
                file: entry.file.clone(),
            },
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
