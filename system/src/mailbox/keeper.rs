//! The task that acts on what the lease heartbeat says of a session, and runs its scans.

use std::time::Duration;

use futures_util::FutureExt;

use super::Owner;
use super::locked::{Fence, LockedMailbox, MailboxRow};
use crate::env::{Guard, Moment, Op};
use crate::ids::{BindingNumber, Generation};
use crate::registry::ownership::Owned;
use crate::runtime::{Backoff, Result};

const RETRY_DELAY: Duration = Duration::from_millis(500);

impl Owner {
    /// The heartbeat has renewed this session's lease.
    pub fn renew(&self, owned: Owned, until: Moment) {
        if self.leased_until.replace(until) <= self.env().now() {
            self.wake_runner.notify_one();
        }
        let due = owned.rebind.is_some() || !self.serving.get();
        if self.told.replace(Some(owned.clone())) != Some(owned) || due {
            self.wake_keeper.notify_one();
        }
    }

    pub(super) async fn keep(self) {
        let (env, interval) = (self.env(), self.node.tuning().scan_interval);
        let mut backoff = Backoff::new(RETRY_DELAY, interval);
        let mut scanned = env.now();
        loop {
            let scan = env.now().since(scanned) >= interval;
            if scan {
                scanned = env.now();
            }
            let delay = match Box::pin(self.attend(scan)).await {
                Ok(()) => {
                    backoff.reset();
                    (scanned + interval).since(env.now())
                }
                Err(refused) => {
                    tracing::debug!(session = %self.session, %refused, "the mailbox has unfinished work");
                    backoff.next(env)
                }
            };
            // Its own work may have rung for it, and must not make it spin.
            let rest = delay.min(RETRY_DELAY);
            if self.serving.get() && self.wake_keeper.notified().now_or_never().is_some() {
                env.sleep(rest).await;
            } else {
                env.doze(delay, &self.wake_keeper).await;
            }
        }
    }

    async fn attend(&self, scan: bool) -> Result<()> {
        let Some(told) = self.told.borrow().clone() else {
            return Ok(());
        };
        // Singly, so that however many there are, they keep no open session from starting.
        let _turn = match told.closed && !self.serving.get() {
            true => Some(self.node.closed_recovery.lock().await),
            false => None,
        };
        let mut locked = self.lock().await?;
        // No move will bring a lost session's rows, and `delete` needs its mailbox.
        let begins_empty = told.generation == Generation::FIRST || told.lost;
        if locked.row.generation < Generation::FIRST && begins_empty {
            let row = MailboxRow::new(told.generation, Fence::Open);
            locked.set_row(Op::AdoptSession, row).await?;
        }
        // Otherwise the word is stale, or a move has the session.
        if (locked.row.fence, locked.row.generation) != (Fence::Open, told.generation) {
            return Ok(());
        }
        locked
            .learn(told.closed, told.rebind.is_none().then_some(told.binding))
            .await?;
        let tended = if locked.state.recovered {
            if scan {
                locked.inspect_files().await?;
            }
            if scan && !self.env().guard(Guard::BacklogBeforeNew) {
                locked.release_hold().await?;
            }
            let tended = locked.tend(false).await;
            tended.and(Box::pin(locked.retire_settled()).await)
        } else {
            locked.recover().await
        };
        if locked.state.recovered && !told.arriving {
            if !self.serving.replace(true) {
                self.wake_outbox();
            }
            self.wake_runner.notify_one();
            if let Some(operation) = &told.rebind {
                drop(locked);
                self.resume_rebind(operation).await?;
            }
        }
        tended
    }
}

impl LockedMailbox<'_> {
    /// Takes in news from the authority. Under a gate, the rebind alone changes the binding.
    pub(super) async fn learn(
        &mut self,
        closed: bool,
        binding: Option<BindingNumber>,
    ) -> Result<()> {
        let mut row = self.row.clone();
        row.closed |= closed;
        if row.gate.is_none() {
            row.binding = row.binding.max(binding.unwrap_or_default());
        }
        self.set_row(Op::ChangeMailbox, row).await
    }
}
