//! Every call that the leader makes to a chat passes here, where leadership and waits are checked.

use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::{Job, Leader, Next};
use crate::env::{Moment, Op, Tx};
use crate::ids::ChatId;
use crate::runtime::{Backoff, Result, TxResult};
use crate::sql::row;
use crate::telegram::{Api, Method, Outcome};

const SAFE_CALL_ATTEMPTS: u32 = 3;
const SAFE_CALL_DELAY: Duration = Duration::from_millis(500);

row! {
    /// A `retry_after` that Telegram gave for a chat.
    #[derive(Serialize, Deserialize)]
    pub(crate) struct StoredWait {
        chat: ChatId,
        seconds: u32,
        serial: i64,
    }
}

impl StoredWait {
    /// Keeps the longer of two waits, since a reader times the row from first sight.
    pub(super) fn store(&self, tx: &Tx) -> TxResult<()> {
        tx.run(
            "INSERT INTO chat_waits VALUES (?1, ?2, ?3)
             ON CONFLICT DO UPDATE SET seconds = max(seconds, ?2), serial = ?3",
            (self.chat, self.seconds, self.serial),
        )?;
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Wait {
    until: Moment,
    serial: i64,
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

    /// Starts timing a wait, or starts again now that it has been stored.
    pub(super) fn observe_wait(&self, wait: &StoredWait) {
        let mut until = self.env().now() + Duration::from_secs(wait.seconds.into());
        let mut waits = self.waits.borrow_mut();
        until = until.max(waits.get(&wait.chat).map_or(until, |earlier| earlier.until));
        waits.insert(
            wait.chat,
            Wait {
                until,
                serial: wait.serial,
            },
        );
        self.wake(Job::EndWait(wait.chat));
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
        let delete = move |tx: &Tx| Ok(tx.run("DELETE FROM chat_waits WHERE chat = ?", [chat])?);
        self.write(Op::EndWait, delete).await?;
        let mut waits = self.waits.borrow_mut();
        if waits
            .get(&chat)
            .is_some_and(|now| (now.serial, now.until) == (wait.serial, wait.until))
        {
            waits.remove(&chat);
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
                };
                self.observe_wait(&wait);
                Transmitted::Flooded(wait)
            }
            (outcome, _) => Transmitted::Answered(outcome),
        }
    }

    /// Makes a retry-safe call. [`Outcome::Flood`] says how long the chat must wait.
    pub async fn call_safely(&self, method: &Method<'_>) -> Outcome<IgnoredAny> {
        let mut backoff = Backoff::new(SAFE_CALL_DELAY, self.node.tuning().backoff_limit);
        let mut attempts = 0;
        loop {
            if let Some(left) = method.chat().and_then(|chat| self.wait_left(chat)) {
                return Outcome::Flood(left);
            }
            attempts += 1;
            match self.transmit(method).await {
                Transmitted::Flooded(wait) => self.store_wait(wait).await,
                Transmitted::Answered(Outcome::NotWritten | Outcome::Unknown)
                    if attempts < SAFE_CALL_ATTEMPTS =>
                {
                    self.env().sleep(backoff.next()).await;
                }
                Transmitted::Answered(outcome) => return outcome,
            }
        }
    }

    /// If this fails, the wait still binds this leader, and the next one meets a 429 of its own.
    async fn store_wait(&self, wait: StoredWait) {
        let stored = wait.clone();
        drop(self.write(Op::RecordCall, move |tx| stored.store(tx)).await);
        self.observe_wait(&wait);
    }
}
