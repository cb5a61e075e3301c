//! Every call that the leader makes to a chat passes here, where leadership and waits are checked.

use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::pacing::Slot;
use super::{Job, Leader, Next};
use crate::env::{Guard, Moment, Op, Tx};
use crate::ids::{ChatId, WallTime};
use crate::runtime::{Backoff, Result, TxResult};
use crate::sql::row;
use crate::telegram::{Api, Method, Outcome};

const SAFE_CALL_ATTEMPTS: u32 = 3;
const SAFE_CALL_DELAY: Duration = Duration::from_millis(500);
/// How far apart the clocks of two healthy nodes may be.
const CLOCK_SKEW_MILLIS: i64 = 1000;

row! {
    /// A `retry_after` that Telegram gave for a chat.
    #[derive(Serialize, Deserialize)]
    pub(crate) struct StoredWait {
        chat: ChatId,
        seconds: u32,
        serial: i64,
        until: WallTime,
    }
}

impl StoredWait {
    /// Keeps the longer of two waits. Returns the row.
    pub(super) fn store(&self, tx: &Tx) -> TxResult<Self> {
        Ok(tx.one(
            "INSERT INTO chat_waits VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE
             SET seconds = max(seconds, ?2), serial = ?3, until = max(until, ?4) RETURNING *",
            (self.chat, self.seconds, self.serial, self.until),
        )?)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Wait {
    until: Moment,
    /// The serial of the row that `until` covers, which is the only one that may be deleted.
    timed: Option<i64>,
}

/// Why a call was not made, or what came of it.
pub(super) enum Transmitted<T> {
    Answered(Outcome<T>),
    /// The caller must store this wait.
    Flooded(StoredWait),
}

impl Leader {
    pub(super) fn api(&self) -> Api<'_> {
        let (env, config) = (self.env(), &self.node.config);
        Api {
            clock: &*env.clock,
            network: &*env.network,
            host: &config.api_host,
            token: &config.token,
        }
    }

    /// Holds the chat's calls back from now, whether or not the wait is ever stored.
    pub(super) fn observe_wait(&self, wait: &StoredWait) {
        let (env, mut left) = (self.env(), Duration::from_secs(wait.seconds.into()));
        // A wrong wall clock costs no more than the whole wait again, or another 429.
        if env.guard(Guard::WaitKeepsItsEnd) {
            let millis = wait.until.0.saturating_sub(env.clock.wall().0) + CLOCK_SKEW_MILLIS;
            left = left.min(Duration::from_millis(millis.try_into().unwrap_or(0)));
        }
        let until = env.now() + left;
        let mut waits = self.waits.borrow_mut();
        let known = waits.entry(wait.chat).or_default();
        known.until = known.until.max(until);
        self.wake(Job::EndWait(wait.chat));
    }

    /// Lets a row be deleted once the waits that were observed are over. Each is observed before it
    /// is written: to observe the row too could take the whole wait again, if the clock was set back.
    pub(super) fn mark_timed(&self, row: &StoredWait) {
        self.waits.borrow_mut().entry(row.chat).or_default().timed = Some(row.serial);
        self.wake(Job::EndWait(row.chat));
    }

    /// How long calls to `chat` must still wait.
    pub fn wait_left(&self, chat: ChatId) -> Option<Duration> {
        // A wait binds until its row is gone, so that no later leader's view can differ.
        let until = self.waits.borrow().get(&chat)?.until;
        Some(
            until
                .since(self.env().now())
                .max(Duration::from_millis(100)),
        )
    }

    pub(super) async fn end_wait(&self, chat: ChatId) -> Result<Next> {
        let Some(wait) = self.waits.borrow().get(&chat).copied() else {
            return Ok(Next::Done);
        };
        if self.env().now() < wait.until {
            return Ok(Next::After(wait.until.since(self.env().now())));
        }
        let delete = move |tx: &Tx| {
            let sql = "DELETE FROM chat_waits WHERE chat = ? AND serial = ?";
            tx.run(sql, (chat, wait.timed))?;
            Ok(tx.first("SELECT * FROM chat_waits WHERE chat = ?", [chat])?)
        };
        match self.write(Op::EndWait, delete).await? {
            // Written meanwhile, or by a write whose answer was lost or overtaken.
            Some(row) => self.mark_timed(&row),
            None => self
                .waits
                .borrow_mut()
                .retain(|other, now| (*other, *now) != (chat, wait)),
        }
        Ok(Next::Again)
    }

    /// Transmits at most once, on a fresh connection: on a reused one, a server's earlier close
    /// would look like a lost response.
    pub(super) async fn transmit<T: DeserializeOwned>(
        &self,
        method: &Method<'_>,
    ) -> Transmitted<T> {
        let limit = self.node.tuning().call_timeout;
        let call = async {
            let Some(mut connection) = self.api().connect(limit).await else {
                return Outcome::NotWritten;
            };
            if !self.leads()
                || method
                    .chat()
                    .and_then(|chat| self.wait_left(chat))
                    .is_some()
            {
                return Outcome::NotWritten;
            }
            self.api().call(&mut connection, method, limit).await
        };
        match (self.env().outward(method.op(), call).await, method.chat()) {
            (Outcome::Flood(wait), Some(chat)) => {
                let seconds = wait.as_secs().try_into().unwrap_or(u32::MAX);
                let wait = StoredWait {
                    chat,
                    seconds,
                    serial: self.env().random_number(),
                    until: WallTime(self.env().clock.wall().0 + i64::from(seconds) * 1000),
                };
                self.observe_wait(&wait);
                Transmitted::Flooded(wait)
            }
            (outcome, _) => Transmitted::Answered(outcome),
        }
    }

    /// False too if Telegram does not say.
    pub async fn has_topics(&self, chat_id: ChatId) -> bool {
        #[derive(Deserialize)]
        struct Chat {
            is_forum: Option<bool>,
        }
        let answer = self.transmit::<Chat>(&Method::GetChat { chat_id }).await;
        matches!(
            answer,
            Transmitted::Answered(Outcome::Done(Chat {
                is_forum: Some(true)
            }))
        )
    }

    /// Makes a retry-safe call. [`Outcome::Flood`] says how long the chat must wait.
    pub async fn call_safely(&self, method: &Method<'_>) -> Outcome<IgnoredAny> {
        let mut backoff = Backoff::new(SAFE_CALL_DELAY, self.node.tuning().backoff_limit);
        let mut attempts = 0;
        loop {
            if let Some(left) = method.chat().and_then(|chat| self.wait_left(chat)) {
                return Outcome::Flood(left);
            }
            let slot = method.chat().filter(|_| method.posts());
            let slot = match slot.map(|chat| self.spare_slot(chat)).transpose() {
                Ok(slot) => slot,
                Err(wait) => return Outcome::Flood(wait),
            };
            attempts += 1;
            let transmitted = self.transmit(method).await;
            let may_show = matches!(
                transmitted,
                Transmitted::Answered(Outcome::Done(_) | Outcome::Unknown)
            );
            slot.filter(|_| may_show).into_iter().for_each(Slot::spend);
            match transmitted {
                Transmitted::Flooded(wait) => self.store_wait(wait).await,
                Transmitted::Answered(Outcome::NotWritten | Outcome::Unknown)
                    if attempts < SAFE_CALL_ATTEMPTS =>
                {
                    self.env().sleep(backoff.next(self.env())).await;
                }
                Transmitted::Answered(outcome) => return outcome,
            }
        }
    }

    /// For a call that is not worth repeating.
    pub(super) async fn call_once(&self, method: &Method<'_>) -> Outcome<IgnoredAny> {
        match self.transmit(method).await {
            Transmitted::Answered(outcome) => outcome,
            Transmitted::Flooded(wait) => {
                self.store_wait(wait).await;
                Outcome::NotWritten
            }
        }
    }

    /// If this fails, the wait still binds this leader, and the next one meets a 429 of its own.
    async fn store_wait(&self, wait: StoredWait) {
        if let Ok(row) = self.write(Op::RecordCall, move |tx| wait.store(tx)).await {
            self.mark_timed(&row);
        }
    }
}
