//! Polling Telegram: journal a batch, then confirm it, and never remember an offset.

use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::calls::Transmitted;
use super::journal::{self, Received};
use super::paste::Pastes;
use super::{Job, Leader};
use crate::env::{Guard, Moment, Op, Recovery, Tx, Window};
use crate::ids::{Sequence, UpdateId};
use crate::protocol::Refusal;
use crate::runtime::Result;
use crate::telegram::update::User;
use crate::telegram::{ApiError, Connection, Method, Outcome};

/// How long past its own timeout a long poll is given.
const POLL_SLACK: Duration = Duration::from_secs(10);
/// Telegram allows no longer poll.
const POLL_LIMIT: Duration = Duration::from_secs(50);
const SHORT_POLL: Duration = Duration::from_secs(1);
/// How long updates are left with Telegram while the journal is full. After that, answers, commands
/// and other sessions matter more than a longer queue for a session that takes nothing.
const FULL_PATIENCE: Duration = Duration::from_secs(60);

struct Poller {
    leader: Leader,
    connection: Option<Connection>,
    offset: Option<UpdateId>,
    conflicts: usize,
    /// Whether the lease is known to record no trouble. An earlier leader may have left some.
    untroubled: bool,
    /// The bot's username, once a batch has needed it.
    username: Option<String>,
    full_since: Option<Moment>,
}

pub(super) async fn keep_polling(leader: Leader) {
    let (env, tuning) = (leader.env(), leader.node.tuning());
    let mut poller = Poller {
        leader: leader.clone(),
        connection: None,
        offset: None,
        conflicts: 0,
        untroubled: false,
        username: None,
        full_since: None,
    };
    let mut failures = 0_u64;
    loop {
        // Only a poll's answer shows that a paste is complete, or that a failure is over.
        let short = leader.pastes.are_open() || leader.poll_failure().is_some();
        let timeout = match short {
            true => SHORT_POLL,
            false => tuning.poll_timeout.min(POLL_LIMIT),
        };
        let (failure, delay) = match poller.fetch(timeout).await {
            Outcome::Done(batch) => match poller.accept(&batch, short).await {
                Ok(()) => {
                    failures = 0;
                    leader.poll_failure.take();
                    continue;
                }
                Err(refused) => {
                    let failure = format!("a batch cannot be journaled: {refused}");
                    (Some(failure), tuning.poll_error_delay)
                }
            },
            Outcome::Refused(error) if error.code == 409 || error.is_bad_token() => {
                (None, poller.conflict(&error).await)
            }
            flood @ Outcome::Flood(wait) => (Some(flood.diagnostic()), wait),
            failed => (Some(failed.diagnostic()), tuning.poll_error_delay),
        };
        failures += 1;
        // One failure that is soon retried is no news.
        let failure = failure.filter(|_| failures > 1 || delay > tuning.poll_error_delay);
        if let Some(cause) = &failure {
            tracing::warn!(cause, "polling fails");
        }
        leader.poll_failure.replace(failure);
        // The server may close it meanwhile.
        poller.connection = None;
        env.sleep(delay).await;
    }
}

impl Poller {
    async fn fetch(&mut self, timeout: Duration) -> Outcome<Vec<Box<RawValue>>> {
        let (leader, tuning) = (&self.leader, self.leader.node.tuning());
        let offset = self.offset;
        if leader.env().guard(Guard::ForgetUsedOffset) {
            self.offset = None;
        }
        let method = Method::get_updates(offset, tuning.poll_limit, timeout.as_secs().max(1));
        let poll = async {
            if self.connection.is_none() {
                self.connection = leader.api().connect(tuning.call_timeout).await;
            }
            match &mut self.connection {
                Some(open) if leader.leads() => {
                    leader.api().call(open, &method, timeout + POLL_SLACK).await
                }
                _ => Outcome::NotWritten,
            }
        };
        leader.env().outward(Op::GetUpdates, poll).await
    }

    async fn accept(&mut self, batch: &[Box<RawValue>], short: bool) -> Result<()> {
        #[derive(Deserialize)]
        struct Numbered {
            update_id: UpdateId,
        }
        let leader = self.leader.clone();
        let env = leader.env();
        let (arrived, drained) = (env.now(), batch.len() < leader.node.tuning().poll_limit);
        // A short poll can fit between two of a rival's, so its silence shows nothing.
        if !(short && batch.is_empty()) {
            self.conflicts = 0;
            if !self.untroubled {
                self.untroubled = self.record_trouble(None).await.is_ok();
            }
        }
        let received = |raw: &RawValue| Received {
            // Without an id it is still journaled, as undecodable.
            id: serde_json::from_str(raw.get()).map_or(UpdateId(0), |it: Numbered| it.update_id),
            payload: raw.get().to_owned(),
        };
        let batch: Vec<_> = batch.iter().map(|raw| received(raw)).collect();
        if batch.is_empty() {
            leader.pastes.caught_up(arrived);
            return Ok(());
        }
        let last = batch.iter().rev().find(|update| update.id.0 > 0);
        let offset = last.map(|update| UpdateId(update.id.0.saturating_add(1)));
        if !env.guard(Guard::JournalBeforeConfirm) {
            self.offset = offset;
            self.fetch(Duration::ZERO).await;
        }
        let (limits, guards) = (leader.node.tuning().clone(), env.guards());
        if self.username.is_none() && batch.iter().any(|update| update.payload.contains('@')) {
            self.username = Some(self.ask_username().await?);
        }
        if batch.iter().any(|it| Pastes::may_begin_with(&it.payload)) {
            leader
                .pastes
                .open(Sequence(leader.confirmed.get().0 + 1), arrived);
        }
        let username = self.username.clone();
        let may_overflow = self
            .full_since
            .is_some_and(|since| arrived.since(since) >= FULL_PATIENCE)
            && env.guard(Guard::ReadPastFullJournal);
        let append = move |tx: &Tx| {
            if username.is_some() {
                tx.run(
                    "UPDATE identity SET username = ?1 WHERE username IS NOT ?1",
                    [username],
                )?;
            }
            journal::append(tx, &batch, &limits, may_overflow, guards)
        };
        let appended = leader
            .write(Op::Journal, append)
            .await
            .inspect_err(|refused| {
                // No more will come until a paste that waits for more has made room.
                if refused.refusal == Refusal::QueueFull {
                    self.full_since.get_or_insert(arrived);
                    leader.pastes.caught_up(arrived);
                }
            })?;
        if drained {
            leader.pastes.caught_up(arrived);
        }
        if appended.duplicates > 0 {
            env.probe.recovered(Recovery::DuplicateUpdate);
        }
        if let Some(newest) = appended.newest {
            self.full_since.take_if(|_| !appended.overflows);
            leader.overflows.set(appended.overflows);
            env.window(Window::BusJournaledNotConfirmed).await;
            leader.confirmed.set(newest);
            leader.wake(Job::Route);
        }
        self.offset = offset;
        Ok(())
    }

    /// Asked before the batch is journaled, so that routing never waits for Telegram.
    async fn ask_username(&self) -> Result<String> {
        match self.leader.transmit::<User>(&Method::GetMe {}).await {
            Transmitted::Answered(Outcome::Done(bot)) => Ok(bot.username.unwrap_or_default()),
            _ => Refusal::Unavailable.err("Telegram did not say what the bot is called"),
        }
    }

    async fn record_trouble(&self, trouble: Option<String>) -> Result<()> {
        let write = move |tx: &Tx| {
            tx.run(
                "UPDATE lease SET trouble = ?1 WHERE trouble IS NOT ?1",
                [trouble],
            )?;
            Ok(())
        };
        self.leader.write(Op::RecordTrouble, write).await
    }

    /// Returns how long to back off. The fenced write is also the recheck of the lease.
    async fn conflict(&mut self, error: &ApiError) -> Duration {
        let cause = match error {
            error if error.is_bad_token() => "the token was rejected",
            error if error.description.to_lowercase().contains("webhook") => "a webhook is set",
            _ => "a rival poller is running",
        };
        tracing::warn!(cause, "polling is refused");
        self.conflicts += 1;
        self.untroubled = false;
        drop(
            self.record_trouble(Some(format!("{cause}: {}", error.description)))
                .await,
        );
        let leader = self.leader.clone();
        if self.conflicts >= leader.node.tuning().conflict_limit {
            leader.env().probe.recovered(Recovery::ReleasedOnConflict);
            // Not a leader's task, which stepping down would cancel.
            self.leader.env().spawn(async move {
                let sit_out = || {
                    let until = leader.env().now() + leader.node.tuning().lease_lifetime;
                    leader.node.bus.sits_out_until.set(until);
                };
                sit_out();
                leader.step_down().await;
                sit_out();
            });
        }
        Duration::from_secs(if self.conflicts <= 2 { 1 } else { 3 })
    }
}
