//! Running turns: singly, in admission order, and never twice.

use futures_util::future::join;

use super::admissions::{self, Admission, Ending, Parked, Progress, Speaker};
use super::locked::LockedMailbox;
use super::{Owner, control, invoking, stopping};
use crate::agent::{Invocation, Outcome, TurnEnd};
use crate::decisions::{self, Request};
use crate::env::{Guard, Op, Recovery, Tx, Window};
use crate::ids::{AdmissionKey, DecisionId, DeliveryId, SessionId, json};
use crate::protocol::{Reason, Refusal};
use crate::runtime::{Backoff, Result, TxResult};
use crate::sql::Json;

enum Due {
    Nothing,
    Invoke(Box<Invocation>),
    /// The head is parked, and its outcome has not come.
    Submit(Box<Request>),
    /// The head is to end without its agent.
    Abandon(Box<Admission>, Option<Reason>),
}

impl Owner {
    pub(super) async fn run_turns(self) {
        let mut backoff = Backoff::quick(self.node.tuning().node_lease_heartbeat);
        let mut submitted = None;
        loop {
            match Box::pin(self.take_turn(&mut submitted)).await {
                Ok(busy) => {
                    backoff.reset();
                    if !busy {
                        self.wake_runner.notified().await;
                    }
                }
                Err(refused) => {
                    tracing::debug!(session = %self.session, %refused, "cannot start a turn");
                    self.env().sleep(backoff.next(self.env())).await;
                }
            }
        }
    }

    /// Says whether there may be more to do.
    async fn take_turn(&self, submitted: &mut Option<DecisionId>) -> Result<bool> {
        match self.start().await? {
            Due::Nothing => return Ok(false),
            Due::Submit(request) if *submitted == Some(request.id()) => return Ok(false),
            Due::Submit(request) => {
                self.submit(&request).await?;
                *submitted = Some(request.id());
            }
            Due::Abandon(turn, reason) => self.abandon(*turn, reason).await?,
            Due::Invoke(invocation) => {
                let (env, delivery) = (self.env(), invocation.delivery.clone());
                let key = invocation.key.clone();
                tracing::info!(session = %self.session, %key, "a turn starts");
                env.insist(async || self.node.note_writes().await).await?;
                // Side by side, so that a slow receipt does not widen the gap before the agent runs.
                let (end, ()) = join(self.invoke(*invocation), self.republish(&delivery)).await;
                if end.is_some() {
                    env.window(Window::MailboxStartedNotFinished).await;
                }
                let finished = env
                    .insist(async || self.finish(&key, &delivery, end.clone()).await)
                    .await;
                self.set_idle();
                finished?;
            }
        }
        Ok(true)
    }

    fn set_idle(&self) {
        if self.invoking.replace(false) {
            self.changed.notify_waiters();
        }
    }

    fn may_start(&self) -> bool {
        let leaving = self.leaving.get() && self.env().guard(Guard::LocalFence);
        let leased = self.env().now() < self.leased_until.get();
        self.serving.get() && leased && !leaving && !self.node.is_shutting_down()
    }

    async fn start(&self) -> Result<Due> {
        // After a lost answer, only the row can say whether the turn was started.
        if !self.may_start() && !self.invoking.get() {
            return Ok(Due::Nothing);
        }
        let locked = self.lock().await?;
        let read = |tx: &Tx, session: &SessionId| {
            let Some(head) = admissions::head(tx, session)? else {
                return Ok(None);
            };
            let stopped = stopping::is_asked(tx, session, &head.delivery)?;
            Ok(Some((
                head.outcome(tx)?,
                stopped,
                invoking::conversation(tx, session)?,
                head,
            )))
        };
        let head = self.read(read).await?;
        let started = self.invoking.get()
            && head
                .as_ref()
                .is_some_and(|(.., turn)| turn.state == Progress::Started);
        if !started {
            self.set_idle();
        }
        let allowed = self.may_start() && locked.check_fence().is_ok() && !locked.row.closed;
        let Some((outcome, stopped, conversation, mut turn)) = head.filter(|_| allowed || started)
        else {
            return Ok(Due::Nothing);
        };
        let gated = locked.row.gate.is_some() && turn.sequence > locked.row.gate_after;
        let agent_is_gone =
            !self.agent_waits.get() && self.env().guard(Guard::InterruptLiveQuestion);
        match (turn.state, &outcome, &turn.parked) {
            // It may have been marked since.
            _ if started => self.stop_asked.notify_one(),
            (Progress::Queued | Progress::Parked, ..) if stopped => {
                let reason = stopping::reason(&turn);
                return Ok(Due::Abandon(Box::new(turn), Some(reason)));
            }
            (Progress::Queued, ..) if !gated => {}
            (Progress::Parked, _, Some(Json(parked))) if parked.live && agent_is_gone => {
                return Ok(Due::Abandon(Box::new(turn), None));
            }
            (Progress::Parked, Some((_, false)), _) => {}
            (Progress::Parked, None, Some(Json(parked))) => {
                return Ok(Due::Submit(Box::new(parked.request.clone())));
            }
            _ => return Ok(Due::Nothing),
        }
        let outcome = outcome.map(|(outcome, _)| outcome);
        let invocation =
            self.invocation(&turn, outcome.clone(), conversation, locked.row.generation);
        let Some(due) = invocation.await?.map(Due::Invoke) else {
            self.set_idle();
            return Ok(Due::Abandon(Box::new(turn), Some(Reason::FilesLost)));
        };
        // Reading the files may have taken long.
        if started || !self.may_start() {
            return Ok(if started { due } else { Due::Nothing });
        }
        self.invoking.set(true);
        turn.state = Progress::Started;
        locked
            .write(Op::StartTurn, move |tx, _| mark_started(tx, &turn, outcome))
            .await?;
        Ok(due)
    }

    async fn republish(&self, delivery: &DeliveryId) {
        match self.lock().await {
            Ok(mut locked) => locked.publish_or_leave(delivery).await,
            Err(_) => self.wake_keeper.notify_one(),
        }
    }

    async fn finish(
        &self,
        key: &AdmissionKey,
        delivery: &DeliveryId,
        end: Option<TurnEnd>,
    ) -> Result<()> {
        let mut locked = self.lock().await?;
        let (key, parks) = (key.clone(), matches!(end, Some(TurnEnd::Ask { .. })));
        let write = move |tx: &Tx, session: &SessionId| match admissions::by_key(tx, session, &key)?
        {
            Some(turn) if turn.state == Progress::Started => mark_ended(tx, turn, end),
            _ => Ok(()),
        };
        locked.write(Op::EndTurn, write).await?;
        if !parks {
            self.env().window(Window::MailboxFinishedNotPublished).await;
            locked.publish_or_leave(delivery).await;
        }
        // Closing, a rebind or a waiting ticket may have been held up by this turn.
        if locked.row.closed || locked.row.gate.is_some() || !locked.state.tickets.is_empty() {
            self.wake_keeper.notify_one();
        }
        Ok(())
    }

    /// Stores the parked turn's request in the authority. A final refusal becomes its outcome.
    async fn submit(&self, request: &Request) -> Result<()> {
        match decisions::submit(&self.node, request).await {
            Ok(true) => {}
            Ok(false) => self.env().probe.recovered(Recovery::DecisionResubmitted),
            Err(refused) if refused.refusal == Refusal::SessionClosed => {
                self.node.heartbeat.hurry()
            }
            Err(refused) if refused.refusal.is_final() => {
                let (id, outcome) = (
                    request.id(),
                    Outcome::Refused {
                        reason: refused.detail,
                    },
                );
                let store =
                    move |tx: &Tx, session: &_| control::store_outcome(tx, session, &id, &outcome);
                self.lock().await?.write(Op::StoreOutcome, store).await?;
            }
            Err(refused) => return Err(refused),
        }
        Ok(())
    }
}

impl LockedMailbox<'_> {
    /// Leaves a receipt that cannot be written now to the next scan.
    pub(super) async fn publish_or_leave(&mut self, delivery: &DeliveryId) {
        self.track(delivery);
        if self.publish_id(delivery).await.is_err() {
            self.owner.wake_keeper.notify_one();
        }
    }
}

fn mark_started(tx: &Tx, turn: &Admission, outcome: Option<Outcome>) -> TxResult<()> {
    turn.store(tx)?;
    let Some(outcome) = outcome else {
        return turn.transcribe(tx, Speaker::Input, &turn.input.0.text);
    };
    let consume = "UPDATE outcomes SET consumed = 1 WHERE session = ? AND decision = ?";
    tx.run(consume, (&turn.session, &turn.decision))?;
    turn.transcribe(tx, Speaker::Outcome, &json(&outcome))
}

fn mark_ended(tx: &Tx, mut turn: Admission, end: Option<TurnEnd>) -> TxResult<()> {
    let Some(end) = end else {
        return turn.cancel(tx, Reason::Stopped);
    };
    turn.state = Progress::Terminal;
    match end {
        TurnEnd::Reply { text } => {
            turn.transcribe(tx, Speaker::Reply, &text)?;
            turn.result = Some(Json(Ending::Reply { text }));
        }
        TurnEnd::Fail { kind, error } => {
            turn.transcribe(tx, Speaker::Failure, &error)?;
            turn.result = Some(Json(Ending::Failed { kind, error }));
        }
        TurnEnd::Ask {
            question,
            state,
            live,
        } => {
            turn.transcribe(tx, Speaker::Question, &question.title)?;
            // The previous decision makes the key unique to this invocation of the admission.
            let key = format!(
                "{}/{}",
                turn.key,
                turn.decision.as_ref().map_or("first", DecisionId::as_str)
            );
            let request = Request::new(&turn.session, key, question, tx.now);
            (turn.state, turn.decision) = (Progress::Parked, Some(request.id()));
            turn.parked = Some(Json(Parked {
                request,
                state,
                live,
            }));
        }
    }
    turn.store(tx)
}
