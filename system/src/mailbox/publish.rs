//! Bringing a receipt up to date with its admissions: the retry, the answer, the reply.

use super::admissions::{self, Admission, Ending};
use super::admit::Source;
use super::locked::LockedMailbox;
use super::receipt::{Receipt, Retry};
use super::receipt_files::file_name;
use super::{Mail, hold, outbox, owed};
use crate::env::{Guard, Op, Recovery, Tx, Window};
use crate::ids::{AdmissionKey, DeliveryId};
use crate::protocol::{DeliveryState, Reason, Refusal};
use crate::runtime::Result;

impl LockedMailbox<'_> {
    pub(super) async fn publish_id(&mut self, id: &DeliveryId) -> Result<()> {
        match self.receipt(id).await? {
            Some(receipt) => self.publish(receipt).await.map(drop),
            None => Ok(()),
        }
    }

    /// May be repeated or interrupted. A pin without an admission, or a ticket, comes back as it is.
    pub(super) async fn publish(&mut self, mut receipt: Receipt) -> Result<Receipt> {
        if !receipt.state.is_final() && receipt.state != DeliveryState::Ticket {
            receipt = self.follow(receipt).await?;
        }
        if receipt.state.is_final() && self.state.unfinished.contains_key(&receipt.id) {
            self.enqueue(&receipt).await?;
            self.state.unfinished.remove(&receipt.id);
            self.state.retirable += 1;
            if self.state.retirable == self.owner.node.tuning().kept_settled {
                self.owner.wake_keeper.notify_one();
            }
        }
        Ok(receipt)
    }

    /// The original and its retry: those linked, and those found under their derived keys.
    async fn attempts(&self, receipt: &Receipt) -> Result<Vec<Admission>> {
        let id = receipt.id.clone();
        let derived = [AdmissionKey::original(&id), AdmissionKey::retry(&id)];
        let mut found = self
            .owner
            .read(move |tx, session| admissions::of_delivery(tx, session, &id))
            .await?;
        found.retain(|it| derived.contains(&it.key) || receipt.admissions.contains(&it.key));
        Ok(found)
    }

    async fn follow(&mut self, receipt: Receipt) -> Result<Receipt> {
        if self.row.deleted {
            let lost = receipt.ended(DeliveryState::Ambiguous, Reason::SessionDeleted);
            return self.put(Some(&receipt), lost).await;
        }
        let attempts = self.attempts(&receipt).await?;
        if attempts.len() < receipt.admissions.len() {
            return Refusal::StoreUnavailable
                .err(format!("an admission of {} is missing", receipt.id));
        }
        if receipt.state == DeliveryState::Pinned && !attempts.is_empty() {
            self.env().probe.recovered(Recovery::PinLinked);
            self.owner.wake_runner.notify_one();
        }
        match attempts.as_slice() {
            [original] if earns_retry(original) && receipt.retry != Some(Retry::Declined) => {
                self.retry(receipt, original).await
            }
            _ => self.put(Some(&receipt), receipt.following(&attempts)).await,
        }
    }

    async fn retry(&mut self, receipt: Receipt, original: &Admission) -> Result<Receipt> {
        let env = self.env();
        let failed = receipt.following(std::slice::from_ref(original));
        let declined = self.row.closed
            || !receipt.input.is_permitted(&self.owner.node.config)
            || self
                .owner
                .read(admissions::ends_in_unanswered_input)
                .await?;
        if declined {
            return self
                .put(
                    Some(&receipt),
                    Receipt {
                        retry: Some(Retry::Declined),
                        ..failed
                    },
                )
                .await;
        }
        let marked = Receipt {
            retry: Some(Retry::Marked),
            admissions: failed.admissions,
            ..receipt.with_state(DeliveryState::Claimed)
        };
        let marked = self.put(Some(&receipt), marked).await?;
        env.window(Window::MailboxRetryMarkedNotAdmitted).await;
        let mut key = AdmissionKey::retry(&marked.id);
        if !env.guard(Guard::DerivedRetryKey) {
            key = format!("{key}:{}", env.random_hex::<4>()).into();
        }
        let retry = match self.admit(key, original.mail(), &Source::Retry).await {
            Ok(retry) => retry,
            Err(refused) if matches!(refused.refusal, Refusal::QueueFull | Refusal::Draining) => {
                self.owner.wake_keeper.notify_one();
                return Ok(marked);
            }
            Err(refused) => return Err(refused),
        };
        env.probe.recovered(Recovery::RetryAdmitted);
        env.window(Window::MailboxRetryAdmittedNotLinked).await;
        self.owner.wake_runner.notify_one();
        self.put(Some(&marked), marked.following(&[original.clone(), retry]))
            .await
    }

    /// Creates the outbox entries that a final receipt owes, unless they exist.
    async fn enqueue(&self, receipt: &Receipt) -> Result<()> {
        let closed = self.row.closed;
        let muted = closed && !self.env().guard(Guard::SpeakAfterClose);
        if receipt.retired || muted || !owed::is_owed(receipt, closed) {
            return Ok(());
        }
        let id = receipt.id.clone();
        if self
            .owner
            .read(move |tx, session| outbox::has_entries(tx, session, &id))
            .await?
        {
            return Ok(());
        }
        self.env().window(Window::MailboxPublishedNotEnqueued).await;
        let receipt = receipt.clone();
        self.speak(Op::Enqueue, move |outbox| outbox.answer(&receipt, closed))
            .await
    }

    /// An operator replaces a damaged receipt with what the database can vouch for.
    pub(super) async fn rebuild(&mut self, id: &DeliveryId) -> Result<()> {
        let name = file_name(id);
        if self.receipt(id).await.is_ok() || !self.state.damaged.contains_key(&name) {
            return Refusal::NotFound.err(format!("receipt {id} is not known to be damaged"));
        }
        let wanted = id.clone();
        let read = move |tx: &Tx, session: &_| {
            Ok((
                admissions::of_delivery(tx, session, &wanted)?,
                hold::find(tx, session, &wanted)?,
            ))
        };
        let (attempts, held) = self.owner.read(read).await?;
        let pin = |mail| Receipt::pin(self.session(), mail);
        let rebuilt = match (attempts.first(), held) {
            (Some(original), _) => Receipt {
                retry: Some(Retry::Declined),
                ..pin(original.mail()).following(&attempts)
            },
            (None, Some(mail)) => pin(mail),
            (None, None) if self.row.deleted => {
                pin(Mail::forgotten(id)).ended(DeliveryState::Ambiguous, Reason::SessionDeleted)
            }
            (None, None) => pin(Mail::forgotten(id)).ended(DeliveryState::Refused, Reason::NotSent),
        };
        self.put(None, rebuilt).await?;
        self.state.damaged.remove(&name);
        self.env().probe.recovered(Recovery::ReceiptRebuilt);
        self.owner.node.count_receipts().await
    }
}

pub(super) fn earns_retry(original: &Admission) -> bool {
    matches!(original.ending(), Some(Ending::Failed { kind, .. }) if kind.is_transient())
}
