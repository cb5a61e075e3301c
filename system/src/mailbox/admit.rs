//! Taking custody of a delivery: pin, admit, link, and only then acknowledge.

use super::Mail;
use super::admissions::{self, Admit};
use super::locked::LockedMailbox;
use super::receipt::Receipt;
use crate::env::{Guard, Op, Recovery, Window};
use crate::ids::{AdmissionKey, RebindId};
use crate::protocol::{Answer, DeliveryState, Reason, Refusal, Refused};
use crate::runtime::Result;

/// Where a delivery comes from, as far as admission cares.
pub(super) enum Source {
    New {
        rebind: Option<RebindId>,
    },
    Ticket,
    Retry,
    /// Acknowledged already, so its pin is never withdrawn.
    Hold,
}

fn reason_for(refused: &Refused) -> Reason {
    match refused.refusal {
        Refusal::PermissionDenied => Reason::PermissionDenied,
        Refusal::AdmissionConflict => Reason::AdmissionConflict,
        Refusal::SessionClosed => Reason::SessionClosed,
        Refusal::NotSent => Reason::NotSent,
        _ => Reason::InvalidParams,
    }
}

impl LockedMailbox<'_> {
    /// The receipt that the id has already, provided it is for the same delivery.
    pub(super) async fn earlier(&mut self, mail: &Mail) -> Result<Option<Receipt>> {
        let receipt = self.receipt(&mail.id).await?;
        let differs = |it: &Receipt| {
            let forgotten = it.digest.as_str().is_empty();
            it.digest != mail.digest && !forgotten || it.session != *self.session()
        };
        if receipt.as_ref().is_some_and(differs) && self.env().guard(Guard::RejectPayloadConflict) {
            return Refusal::AdmissionConflict
                .err(format!("{} was used for another message", mail.id));
        }
        Ok(receipt)
    }

    /// The same, brought up to date. If it is still a pin, it has no admission.
    pub(super) async fn current(&mut self, mail: &Mail) -> Result<Option<Receipt>> {
        match self.earlier(mail).await? {
            Some(receipt) => self.publish(receipt).await.map(Some),
            None => Ok(None),
        }
    }

    pub(super) async fn deliver(&mut self, mail: Mail, rebind: Option<RebindId>) -> Result<Answer> {
        let env = self.env();
        if env.guard(Guard::BacklogBeforeNew) {
            self.release_hold().await?;
        }
        let pin = match self.current(&mail).await? {
            Some(receipt) if receipt.is_custody() => return self.answer_again(receipt, mail).await,
            pin => pin,
        };
        let open = self.check_not_closed();
        if !mail.id.is_from_bus() {
            open.clone()?;
        }
        if let Err(refused) = open.and(mail.input.check(&self.owner.node.config)) {
            // Only updates come this far. The receipt frees the journal, and brings their notice.
            return self.refuse(pin.as_ref(), mail, &refused).await;
        }
        self.admit_tickets().await?;
        let receipt = self
            .pin_and_admit(pin, mail, Source::New { rebind })
            .await?;
        if receipt.state != DeliveryState::Refused {
            env.window(Window::MailboxLinkedNotAcked).await;
        }
        Ok(receipt.answer())
    }

    async fn answer_again(&mut self, receipt: Receipt, mail: Mail) -> Result<Answer> {
        self.env().probe.recovered(Recovery::DuplicateDelivery);
        if !self.env().guard(Guard::DedupeByDeliveryId) {
            let key = format!("deliver:{}:{}", mail.id, self.env().random_hex::<4>()).into();
            let again = Admit {
                key,
                mail,
                rebind: None,
                queue_limit: None,
            };
            self.write(Op::Admit, |tx, session| again.commit(tx, session))
                .await?;
        }
        let mut answer = receipt.answer();
        if answer.state == DeliveryState::Pinned {
            // The ticket under the pin is the custody.
            answer.state = DeliveryState::Ticket;
        }
        Ok(answer)
    }

    async fn refuse(&mut self, pin: Option<&Receipt>, mail: Mail, why: &Refused) -> Result<Answer> {
        let mut refused =
            Receipt::pin(self.session(), mail).ended(DeliveryState::Refused, reason_for(why));
        refused.error = Some(why.detail.clone());
        let refused = self.put(pin, refused).await?;
        self.env().window(Window::MailboxRefusedNotAnswered).await;
        Ok(self.publish(refused).await?.answer())
    }

    /// `earlier` is the bare pin or the ticket that the id has already.
    pub(super) async fn pin_and_admit(
        &mut self,
        earlier: Option<Receipt>,
        mail: Mail,
        source: Source,
    ) -> Result<Receipt> {
        let env = self.env();
        let pin = match &earlier {
            Some(earlier) => earlier.with_state(DeliveryState::Pinned),
            None => Receipt::pin(self.session(), mail.clone()),
        };
        let key = AdmissionKey::original(&mail.id);
        if !env.guard(Guard::PinBeforeAdmit) {
            self.admit(key.clone(), mail.clone(), &source).await?;
        }
        let pin = self.put(earlier.as_ref(), pin).await?;
        env.window(match source {
            Source::Ticket => Window::MailboxTicketPinnedNotAdmitted,
            _ => Window::MailboxPinnedNotAdmitted,
        })
        .await;
        let admission = match self.admit(key.clone(), mail, &source).await {
            Ok(admission) => admission,
            Err(_) if !env.guard(Guard::AckAfterCustody) => return Ok(pin),
            Err(refused) => match self.committed_after_all(key, &refused).await? {
                Some(admission) => admission,
                None => return self.reject(pin, refused, &source).await,
            },
        };
        env.window(Window::MailboxAdmittedNotLinked).await;
        self.owner.wake_runner.notify_one();
        self.put(Some(&pin), pin.following(&[admission])).await
    }

    pub(super) async fn admit(
        &self,
        key: AdmissionKey,
        mail: Mail,
        source: &Source,
    ) -> Result<admissions::Admission> {
        let node = &self.owner.node;
        let (rebind, queue_limit) = match source {
            Source::Hold => (None, None),
            _ if node.is_shutting_down() => {
                return Refusal::Draining.err("the node is shutting down");
            }
            Source::New { rebind } => (rebind.clone(), Some(node.tuning().queue_limit)),
            // The rebind waits for this admission, and a gated queue makes no room until it has.
            Source::Retry if self.row.gate.is_some() => (None, None),
            Source::Ticket | Source::Retry => (None, Some(node.tuning().queue_limit)),
        };
        let admit = Admit {
            key,
            mail,
            rebind,
            queue_limit,
        };
        self.write(Op::Admit, |tx, session| admit.commit(tx, session))
            .await
    }

    /// A store's error does not mean that nothing committed.
    async fn committed_after_all(
        &self,
        key: AdmissionKey,
        error: &Refused,
    ) -> Result<Option<admissions::Admission>> {
        if error.refusal != Refusal::StoreUnavailable
            || !self.env().guard(Guard::CheckCommitBeforeWithdraw)
        {
            return Ok(None);
        }
        let found = self
            .owner
            .read(move |tx, session| admissions::by_key(tx, session, &key))
            .await;
        found.map_err(|refused| Refusal::OutcomeUnknown.because(refused.detail))
    }

    /// Nothing was committed.
    async fn reject(&mut self, pin: Receipt, refused: Refused, source: &Source) -> Result<Receipt> {
        self.env().window(Window::MailboxRejectedNotRecorded).await;
        if refused.refusal.is_final() {
            return self
                .put(
                    Some(&pin),
                    pin.ended(DeliveryState::Refused, reason_for(&refused)),
                )
                .await;
        }
        if !matches!(source, Source::Hold) {
            self.unpin(&pin).await?;
        }
        Err(refused)
    }

    /// For a pin that is known to have no admission and no hold entry.
    pub(super) async fn unpin(&mut self, pin: &Receipt) -> Result<()> {
        if pin.ticket.is_some() {
            self.env().probe.recovered(Recovery::TicketRequeued);
            return self
                .put(Some(pin), pin.with_state(DeliveryState::Ticket))
                .await
                .map(drop);
        }
        self.env().probe.recovered(Recovery::PinWithdrawn);
        self.withdraw(&pin.id).await
    }

    /// Gives the existing answer, or makes "not sent" true for ever.
    pub(super) async fn settle(&mut self, mail: Mail) -> Result<Answer> {
        self.release_hold().await?;
        let pin = self.current(&mail).await?;
        let (id, not_sent) = (
            mail.id.clone(),
            Refusal::NotSent.because("settled before it arrived"),
        );
        let admitted = self
            .owner
            .read(move |tx, session| admissions::of_delivery(tx, session, &id));
        match pin {
            Some(receipt) if receipt.state != DeliveryState::Pinned => Ok(receipt.answer()),
            Some(Receipt {
                ticket: Some(_), ..
            }) => Refusal::OutcomeUnknown.err("it is being admitted"),
            None if !admitted.await?.is_empty() => {
                Refusal::OutcomeUnknown.err("it was admitted, but its receipt is missing")
            }
            _ if !self.env().guard(Guard::SettleTombstone) => {
                Ok(Receipt::pin(self.session(), mail)
                    .ended(DeliveryState::Refused, Reason::NotSent)
                    .answer())
            }
            pin => self.refuse(pin.as_ref(), mail, &not_sent).await,
        }
    }
}
