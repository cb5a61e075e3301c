//! Ending a turn that its agent has not ended: on `/stop`, or because the agent that asked is gone.
//!
//! `/stop` only marks a delivery. The runner does the rest when that is at the head of the queue,
//! so the mark holds across crashes and moves, and even for a message that is not yet admitted.

use super::Owner;
use super::admissions::{self, Admission, Progress};
use super::control::{has_applied, mark_applied};
use super::locked::LockedMailbox;
use super::publish::earns_retry;
use crate::bus::Unanswered;
use crate::decisions::resolution;
use crate::env::{Guard, Op, Tx, Window};
use crate::ids::{AdmissionKey, DeliveryId, SessionId};
use crate::notice::{Notice, Stop};
use crate::protocol::Reason;
use crate::runtime::{Result, TxResult};
use crate::sql::Json;

fn mark(turn: &DeliveryId) -> String {
    format!("stop:{turn}")
}

pub(super) fn is_asked(tx: &Tx, session: &SessionId, turn: &DeliveryId) -> TxResult<bool> {
    has_applied(tx, session, &mark(turn))
}

/// Why a marked turn is cancelled.
pub(super) fn reason(turn: &Admission) -> Reason {
    match turn.state == Progress::Queued && turn.key == AdmissionKey::original(&turn.delivery) {
        true => Reason::Withdrawn,
        false => Reason::Stopped,
    }
}

/// Marks the turn, unless it is over.
fn ask(tx: &Tx, session: &SessionId, turn: &DeliveryId) -> TxResult<Stop> {
    let is_open = match &admissions::of_delivery(tx, session, turn)?[..] {
        [] => admissions::is_still_to_run(tx, session, turn)?,
        [original] if earns_retry(original) => true,
        [.., last] => !matches!(last.state, Progress::Terminal | Progress::Unknown),
    };
    if !is_open {
        return Ok(Stop::TooLate);
    }
    mark_applied(tx, session, &mark(turn)).map(|_| Stop::Taken)
}

impl LockedMailbox<'_> {
    /// A user's `/stop`, which means `turn`.
    pub(super) async fn stop(
        &self,
        id: DeliveryId,
        turn: Option<DeliveryId>,
        unanswered: Unanswered,
    ) -> Result<()> {
        let taken = self.speak(Op::ApplyCommand, move |outbox| {
            let (tx, session) = (outbox.tx, outbox.session);
            if !mark_applied(tx, session, id.as_str())? {
                return Ok(false);
            }
            let stop = turn.map_or(Ok(Stop::NoTurn), |turn| ask(tx, session, &turn))?;
            let queued = unanswered.in_words(|it| {
                Ok(admissions::is_still_to_run(tx, session, it)? && !is_asked(tx, session, it)?)
            })?;
            outbox.tell(&id, &Notice::Stop(stop, &queued))?;
            Ok(stop == Stop::Taken)
        });
        if taken.await? {
            self.env().window(Window::MailboxStopMarkedNotAcked).await;
        }
        self.owner.stop_asked.notify_one();
        Ok(())
    }
}

impl Owner {
    /// Ends once the running turn has been marked.
    pub(super) async fn told_to_stop(&self, turn: &DeliveryId) {
        let look = async || {
            let turn = turn.clone();
            self.read(move |tx, session| is_asked(tx, session, &turn))
                .await
        };
        loop {
            self.stop_asked.notified().await;
            if self.env().guard(Guard::StopEndsAgent) && self.env().insist(look).await == Ok(true) {
                return;
            }
        }
    }

    /// Ends a queued or parked turn: as cancelled for `reason`, or else as interrupted. Its question
    /// goes first, since nothing would be left to say that it must.
    pub(super) async fn abandon(&self, turn: Admission, reason: Option<Reason>) -> Result<()> {
        let env = self.env();
        if let Some(Json(parked)) = turn
            .parked
            .as_ref()
            .filter(|_| turn.state == Progress::Parked)
        {
            if parked.live {
                env.agent.stop(&self.session, &turn.key).await;
            }
            resolution::withdraw(&self.node, parked.request.clone()).await?;
            env.window(Window::DecisionWithdrawnNotRecorded).await;
        }
        let delivery = turn.delivery.clone();
        let write = move |tx: &Tx, session: &SessionId| {
            let unchanged =
                admissions::by_key(tx, session, &turn.key)?.filter(|it| it.state == turn.state);
            match (unchanged, reason) {
                (None, _) => Ok(()),
                (Some(turn), Some(reason)) => turn.cancel(tx, reason),
                (Some(turn), None) => Admission {
                    state: Progress::Unknown,
                    ..turn
                }
                .store(tx),
            }
        };
        let mut locked = self.lock().await?;
        // After an error too: the write may have committed.
        self.wake_keeper.notify_one();
        locked.write(Op::EndTurn, write).await?;
        locked.publish_or_leave(&delivery).await;
        Ok(())
    }

    pub(super) async fn release_agent(&self) {
        self.agent_waits.set(false);
        self.env().agent.release(&self.session).await;
    }
}
