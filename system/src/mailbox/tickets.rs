//! Tickets: a legacy system's messages, admitted in sequence before anything new.

use super::admit::Source;
use super::locked::LockedMailbox;
use super::mail::{DEFAULT_CATEGORY, Mail};
use super::receipt::{Receipt, Ticket};
use crate::agent::{Input, Origin};
use crate::protocol::{DeliveryState, LegacyMessage, Reason, Refusal};
use crate::runtime::Result;

impl LockedMailbox<'_> {
    pub(super) async fn import(&mut self, mut messages: Vec<LegacyMessage>) -> Result<()> {
        // Written in order, so that an interrupted import leaves no gap.
        messages.sort_by(|a, b| (a.sequence, &a.id).cmp(&(b.sequence, &b.id)));
        let mut tickets = Vec::new();
        for LegacyMessage {
            id,
            sequence,
            principal,
            text,
            claimed,
        } in messages
        {
            let origin = Origin::Api {
                principal,
                author: None,
            };
            let mail = Mail::from_api(id, Input::new(origin, text, DEFAULT_CATEGORY.into()));
            mail.check_from_api(&self.owner.node.config)?;
            tickets.push((
                mail,
                Ticket {
                    sequence: Some(sequence),
                    claimed,
                },
            ));
        }
        self.release_hold().await?;
        for (mail, ticket) in tickets {
            let earlier = self.current(&mail).await?;
            if earlier.as_ref().is_some_and(Receipt::is_custody) {
                continue;
            }
            self.check_not_closed()?;
            let pin = Receipt::pin(self.session(), mail);
            self.put(
                earlier.as_ref(),
                Receipt {
                    ticket: Some(ticket),
                    ..pin.with_state(DeliveryState::Ticket)
                },
            )
            .await?;
        }
        self.owner.node.count_receipts().await
    }

    /// Ends in a refusal if any ticket is left, which then bars new deliveries too.
    pub(super) async fn admit_tickets(&mut self) -> Result<()> {
        while let Some(id) = self.state.unread.first().cloned() {
            // A damaged receipt has been read, and stops no other.
            if let Err(refused) = self.receipt(&id).await
                && self.state.unread.contains(&id)
            {
                return Err(refused);
            }
        }
        let waiting = self
            .state
            .tickets
            .iter()
            .map(|(id, ticket)| (ticket.sequence, id.clone()));
        let mut waiting: Vec<_> = waiting.collect();
        // A missing sequence sorts first, so its pin bars all the others.
        waiting.sort();
        for (_, id) in waiting {
            let Some(receipt) = self.receipt(&id).await? else {
                continue;
            };
            let Some(ticket) = self.state.tickets.get(&id).copied() else {
                continue;
            };
            if receipt.state == DeliveryState::Pinned {
                return Refusal::SessionBusy.err(format!("ticket {id} is unresolved"));
            }
            let ended = if ticket.claimed {
                receipt.ended(DeliveryState::Ambiguous, Reason::LegacyConsumer)
            } else if self.row.closed {
                receipt.ended(DeliveryState::Cancelled, Reason::SessionClosed)
            } else if self.row.legacy {
                return Refusal::SessionBusy.err("a legacy consumer still runs");
            } else {
                let mail = receipt.mail();
                self.pin_and_admit(Some(receipt), mail, Source::Ticket)
                    .await?;
                continue;
            };
            self.put(Some(&receipt), ended).await?;
        }
        Ok(())
    }
}
