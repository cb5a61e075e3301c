//! The leader's jobs. Each reads what is due, takes one step, and backs off when that fails.
//!
//! A job keeps nothing in memory that matters, so any leader can resume it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::journal::Lane;
use super::{Leader, commands, forward, notices, progress, router, waiting};
use crate::decisions::{delivery, handoff, resolution};
use crate::env::LocalBoxFuture;
use crate::ids::{ChatId, DecisionId, MoveId, RecordId, SessionId};
use crate::registry::{archive, closing, quarantine, upkeep};
use crate::relocation::moves;
use crate::runtime::{Backoff, Result};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Job {
    Route,
    Forward(SessionId, Lane),
    EndWait(ChatId),
    Notify(ChatId),
    WatchWaiting(SessionId),
    ShowProgress(SessionId),
    SetMenu,
    /// Creation, header and title.
    Topic(SessionId),
    /// The number says which detachment's grace has run out.
    ExpireGrace(SessionId, i64),
    ApplyDeferred(SessionId),
    CloseTopic(RecordId),
    Quarantine,
    /// Parts, prompts, notices and keyboards.
    Present(DecisionId),
    Expire(DecisionId),
    HandOff(DecisionId),
    AbortMove(MoveId),
}

/// What a job does after a step that did not fail.
pub(crate) enum Next {
    Again,
    After(Duration),
    Done,
}

pub(super) type Running = BTreeMap<Job, Rc<Alarm>>;

#[derive(Default)]
pub(super) struct Alarm {
    bell: Notify,
    /// Work arrived after the current step had looked.
    rung: Cell<bool>,
}

impl Job {
    pub fn offers_to(session: &SessionId) -> Self {
        Self::Forward(session.clone(), Lane::Queue)
    }

    fn is_offer(&self) -> bool {
        matches!(self, Self::Forward(..) | Self::HandOff(_))
    }
}

impl Leader {
    /// Starts the job unless it runs already. One that is backing off keeps waiting.
    pub(super) fn ensure(&self, job: Job) {
        if !self.jobs.borrow().contains_key(&job) {
            self.wake(job);
        }
    }

    /// Starts the job, or has it look again now.
    pub fn wake(&self, job: Job) {
        let mut jobs = self.jobs.borrow_mut();
        if let Some(alarm) = jobs.get(&job) {
            alarm.rung.set(true);
            return alarm.bell.notify_waiters();
        }
        let alarm = Rc::<Alarm>::default();
        jobs.insert(job.clone(), alarm.clone());
        self.spawn(self.clone().work(job, alarm));
    }

    /// An owner has become reachable.
    pub(super) fn wake_offers(&self) {
        let offers: Vec<_> = self
            .jobs
            .borrow()
            .keys()
            .filter(|job| job.is_offer())
            .cloned()
            .collect();
        offers.into_iter().for_each(|job| self.wake(job));
    }

    async fn work(self, job: Job, alarm: Rc<Alarm>) {
        let first = Duration::from_millis(if job.is_offer() { 1000 } else { 500 });
        let mut backoff = Backoff::new(first, self.node.tuning().backoff_limit);
        let started = self.env().now();
        loop {
            alarm.rung.set(false);
            let delay = match self.step(&job, self.env().now().since(started)).await {
                Ok(Next::Done) if !alarm.rung.get() => break,
                Ok(Next::Again | Next::Done) => {
                    backoff.reset();
                    continue;
                }
                Ok(Next::After(delay)) => delay,
                Err(refused) => {
                    tracing::debug!(?job, %refused, "a step failed");
                    // When an owner returns, its `/stop` must not lag behind its queue.
                    match job.is_offer() {
                        true => backoff.next(self.env()),
                        false => backoff.begin(self.env()).await,
                    }
                }
            };
            if !alarm.rung.get() {
                self.env().doze(delay, &alarm.bell).await;
            }
            // An owner that has just come back may need a moment more, but not a whole backoff.
            if alarm.rung.get() && job.is_offer() {
                backoff.reset();
            }
        }
        self.jobs.borrow_mut().remove(&job);
    }

    /// Boxed, so that each job's task is only as large as its own step.
    fn step<'a>(&'a self, job: &'a Job, age: Duration) -> LocalBoxFuture<'a, Result<Next>> {
        match job {
            Job::Route => Box::pin(router::step(self)),
            Job::Forward(session, lane) => Box::pin(forward::step(self, session, *lane)),
            Job::EndWait(chat) => Box::pin(self.end_wait(*chat)),
            Job::Notify(chat) => Box::pin(notices::step(self, *chat)),
            Job::WatchWaiting(session) => Box::pin(waiting::step(self, session)),
            Job::ShowProgress(session) => Box::pin(progress::step(self, session)),
            Job::SetMenu => Box::pin(commands::set_menu(self)),
            Job::Topic(session) => Box::pin(upkeep::step(self, session)),
            Job::ExpireGrace(session, which) => {
                Box::pin(archive::expire_grace(self, session, *which))
            }
            Job::ApplyDeferred(session) => Box::pin(archive::apply_deferred(self, session)),
            Job::CloseTopic(record) => Box::pin(closing::step(self, record, age)),
            Job::Quarantine => Box::pin(quarantine::step(self)),
            Job::Present(decision) => Box::pin(delivery::step(self, decision)),
            Job::Expire(decision) => Box::pin(resolution::expire(self, decision)),
            Job::HandOff(decision) => Box::pin(handoff::step(self, decision)),
            Job::AbortMove(id) => Box::pin(moves::abort_overdue(self, id)),
        }
    }
}
