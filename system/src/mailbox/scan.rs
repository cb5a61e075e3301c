//! Recovery, and the scan that repeats it to finish what a disk error interrupted.

use super::admissions::{self, Progress};
use super::locked::LockedMailbox;
use super::receipt::Receipt;
use super::receipt_files::id_of;
use super::{hold, outbox, stopping};
use crate::env::{Guard, Op, Recovery, Tx};
use crate::ids::DeliveryId;
use crate::protocol::{DeliveryState, Reason};
use crate::runtime::Result;

/// How many finished receipts one scan rereads to find damage, so that its cost has a bound.
const FINAL_RECEIPTS_PER_SCAN: usize = 16;

impl LockedMailbox<'_> {
    /// Runs once before this process serves the session. No turn runs yet, so one found `started`
    /// belongs to an earlier process.
    pub(crate) async fn recover(&mut self) -> Result<()> {
        if self.state.recovered {
            return Ok(());
        }
        let head = self.owner.read(admissions::head).await?;
        if let Some(mut turn) = head.filter(|turn| turn.state == Progress::Started) {
            if self.env().guard(Guard::EndOldAgent) {
                self.env().agent.stop(self.session(), &turn.key).await;
            }
            let rerun = !self.env().guard(Guard::NeverRerunUnknown);
            let write = move |tx: &Tx, session: &_| {
                if stopping::is_asked(tx, session, &turn.delivery)? {
                    return turn.cancel(tx, Reason::Stopped);
                }
                turn.state = if rerun {
                    Progress::Queued
                } else {
                    Progress::Unknown
                };
                turn.store(tx)
            };
            self.write(Op::MarkUnknown, write).await?;
            self.env().probe.recovered(Recovery::TurnUnknown);
        }
        let enqueued = self.owner.read(outbox::deliveries).await?;
        self.remove_leftovers().await?;
        let names = self.file_names().await?;
        self.state.retirable = enqueued
            .len()
            .saturating_sub(self.owner.node.tuning().kept_settled);
        for name in names {
            match id_of(&name) {
                Some(id) if enqueued.contains(&id) => self.inspect(&id).await,
                Some(id) => {
                    self.track(&id);
                    self.state.unread.insert(id);
                }
                None => self.note_misnamed(name),
            }
        }
        // One failing receipt stops no other, nor the session.
        if self.tend(true).await.is_err() {
            self.owner.wake_keeper.notify_one();
        }
        self.state.recovered = true;
        Ok(())
    }

    fn note_misnamed(&mut self, name: String) {
        self.state
            .damaged
            .insert(name, "it is not named like a receipt".into());
    }

    /// Looks for damage, and for files that were put here or restored by hand.
    pub(super) async fn inspect_files(&mut self) -> Result<()> {
        let names = self.file_names().await?;
        self.state
            .damaged
            .retain(|name, _| names.binary_search(name).is_ok());
        let start = names.partition_point(|name| *name <= self.state.scanned_to);
        let (before, after) = names.split_at(start);
        for name in after.iter().chain(before).take(FINAL_RECEIPTS_PER_SCAN) {
            self.state.scanned_to.clone_from(name);
            match id_of(name) {
                Some(id) => self.inspect(&id).await,
                None => self.note_misnamed(name.clone()),
            }
        }
        Ok(())
    }

    /// Checks that a receipt which should need no more work does not.
    async fn inspect(&mut self, id: &DeliveryId) {
        let read = self.receipt(id).await;
        if !read.is_ok_and(|read| read.is_none_or(|it| it.state.is_final())) {
            self.track(id);
        }
    }

    /// Does all it can, and returns the first failure. At start-up, no pin has a caller waiting.
    pub(super) async fn tend(&mut self, starting: bool) -> Result<()> {
        let mut result = Ok(());
        if self.env().guard(Guard::BacklogBeforeNew) {
            result = self.release_hold().await;
        }
        if self.row.closed {
            result = result.and(self.cancel_queue().await);
            if !self.owner.invoking.get() {
                self.owner.release_agent().await;
            }
        }
        for id in self.state.unfinished.keys().cloned().collect::<Vec<_>>() {
            result = result.and(self.review(&id, starting).await);
        }
        result.and(self.admit_tickets().await)
    }

    async fn cancel_queue(&self) -> Result<()> {
        if !self.owner.read(admissions::any_to_cancel).await? {
            return Ok(());
        }
        self.write(Op::CancelQueue, |tx, session| {
            admissions::cancel(tx, session, Reason::SessionClosed, None)
        })
        .await
    }

    async fn review(&mut self, id: &DeliveryId, starting: bool) -> Result<()> {
        let Some(receipt) = self
            .receipt(id)
            .await?
            .filter(|it| it.session == *self.session())
        else {
            self.state.unfinished.remove(id);
            return Ok(());
        };
        if receipt.state == DeliveryState::Pinned
            && !self.env().guard(Guard::CheckCommitBeforeWithdraw)
        {
            return self.unpin(&receipt).await;
        }
        let receipt = self.publish(receipt).await?;
        let age = self
            .state
            .unfinished
            .get(id)
            .map(|since| self.env().now().since(*since));
        let abandoned = starting || age >= Some(self.owner.node.tuning().pin_timeout);
        if receipt.state == DeliveryState::Pinned && abandoned && !self.is_held(&receipt).await? {
            self.unpin(&receipt).await?;
        }
        Ok(())
    }

    async fn is_held(&self, pin: &Receipt) -> Result<bool> {
        let id = pin.id.clone();
        Ok(self
            .owner
            .read(move |tx, session| hold::find(tx, session, &id))
            .await?
            .is_some())
    }
}
