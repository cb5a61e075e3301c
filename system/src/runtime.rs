//! Conveniences over the seam: timeouts, backoff, typed transactions and first-sight timing.
//!
//! Whatever wraps a future boxes it first. An `async fn` would hold it twice, and nested wrappers
//! would make futures of many kilobytes, which are copied whole.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, FutureExt, Shared, select};
use tokio::sync::{Notify, oneshot};

use crate::env::{
    Clock, Database, Edge, Env, Guard, Guards, Moment, Op, StoreError, Tx, TxBody, TxOutput,
    Window, Write,
};
use crate::protocol::{Refusal, Refused};

pub(crate) type Result<T, E = Refused> = std::result::Result<T, E>;
pub(crate) type TxResult<T> = Result<T, StoreError>;

/// The result of a task that any number of callers may await, or stop awaiting.
pub(crate) type Detached<T> = Shared<futures_util::future::LocalBoxFuture<'static, T>>;

/// Runs `work` until `stop` ends. `stop` is polled first, so stopped work takes no further step.
pub(crate) fn until<T>(
    stop: impl Future,
    work: impl Future<Output = T>,
) -> impl Future<Output = Option<T>> {
    let work = Box::pin(work);
    async move {
        match select(pin!(stop), work).await {
            Either::Left(_) => None,
            Either::Right((value, _)) => Some(value),
        }
    }
}

impl dyn Clock + '_ {
    /// Work that is ready wins over a timer that is too, as happens when a process was paused.
    pub(crate) fn timeout<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = T>,
    ) -> impl Future<Output = Option<T>> {
        let work = Box::pin(work);
        async move {
            match select(work, self.sleep(limit)).await {
                Either::Left((value, _)) => Some(value),
                Either::Right(_) => None,
            }
        }
    }
}

impl Env {
    pub(crate) fn now(&self) -> Moment {
        self.clock.now()
    }

    pub(crate) async fn sleep(&self, duration: Duration) {
        self.clock.sleep(duration).await;
    }

    /// Sleeps, unless woken first.
    pub(crate) async fn doze(&self, duration: Duration, wake: &Notify) {
        self.clock.timeout(duration, wake.notified()).await;
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.tasks.spawn(task.boxed_local());
    }

    /// Runs `task` to its end, whatever becomes of the caller.
    pub(crate) fn detach<T: Clone + 'static>(
        &self,
        task: impl Future<Output = T> + 'static,
    ) -> Detached<T> {
        let ((sender, receiver), task) = (oneshot::channel(), Box::pin(task));
        self.spawn(async move { drop(sender.send(task.await)) });
        let result = async move {
            match receiver.await {
                Ok(value) => value,
                // Only the end of the process drops a task.
                Err(_) => std::future::pending().await,
            }
        };
        result.boxed_local().shared()
    }

    #[track_caller]
    pub(crate) fn window(&self, window: Window) -> impl Future<Output = ()> {
        self.probe.window(window)
    }

    pub(crate) fn guards(&self) -> Guards {
        self.probe.guards()
    }

    pub(crate) fn guard(&self, guard: Guard) -> bool {
        self.guards().on(guard)
    }

    pub(crate) fn outward<T>(
        &self,
        op: Op,
        call: impl Future<Output = T>,
    ) -> impl Future<Output = T> {
        let call = Box::pin(call);
        async move {
            self.probe.call(op, Edge::Before).await;
            let result = call.await;
            self.probe.call(op, Edge::After).await;
            result
        }
    }

    pub(crate) fn random_hex<const BYTES: usize>(&self) -> String {
        let mut bytes = [0; BYTES];
        self.random.fill(&mut bytes);
        hex::encode(bytes)
    }

    pub(crate) fn random_number(&self) -> i64 {
        let mut bytes = [0; 8];
        self.random.fill(&mut bytes);
        i64::from_le_bytes(bytes) & i64::MAX
    }

    /// Repeats an idempotent write until the store says what became of it.
    pub(crate) async fn insist<T>(&self, mut write: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        let mut backoff = Backoff::quick(Duration::from_secs(4));
        loop {
            match write().await {
                Err(refused) if refused.refusal == Refusal::StoreUnavailable => {
                    tracing::debug!(%refused, "repeating a write");
                    self.sleep(backoff.next(self)).await;
                }
                known => return known,
            }
        }
    }
}

impl dyn Database + '_ {
    pub(crate) async fn query<T: Send + 'static>(
        &self,
        body: impl FnOnce(&Tx) -> TxResult<T> + Send + 'static,
    ) -> Result<T> {
        Ok(typed(self.read(erased(body)).await?))
    }

    /// After `store-unavailable`, the write may or may not have committed.
    #[track_caller]
    pub(crate) fn commit<T: Send + 'static>(
        &self,
        op: impl Into<Write>,
        body: impl FnOnce(&Tx) -> TxResult<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        let op = op.into();
        async move {
            let written = self.write(op, erased(body)).await;
            if let Err(StoreError::Sql(error)) = &written {
                let code = error.sqlite_error().map(|error| error.extended_code);
                assert!(
                    code != Some(rusqlite::ffi::SQLITE_CONSTRAINT_TRIGGER),
                    "the write `{}` broke a rule of the store: {error}",
                    op.op
                );
            }
            Ok(typed(written?))
        }
    }
}

fn erased<T: Send + 'static>(body: impl FnOnce(&Tx) -> TxResult<T> + Send + 'static) -> TxBody {
    Box::new(|tx| Ok(Box::new(body(tx)?)))
}

pub(crate) fn typed<T: 'static>(output: TxOutput) -> T {
    *output
        .downcast()
        .expect("a store returns what the body returned")
}

/// The part of a backoff that no waking cuts short, or each new piece of work would repeat a failing call.
pub(crate) const LEAST_BACKOFF: Duration = Duration::from_millis(250);

/// A delay that doubles up to a limit.
pub(crate) struct Backoff {
    first: Duration,
    limit: Duration,
    failures: u32,
    failing_since: Option<Moment>,
}

impl Backoff {
    pub fn new(first: Duration, limit: Duration) -> Self {
        Self {
            first,
            limit,
            failures: 0,
            failing_since: None,
        }
    }

    pub fn quick(limit: Duration) -> Self {
        Self::new(LEAST_BACKOFF, limit)
    }

    /// Tries that a waking brought forward must not make it outgrow the trouble itself.
    pub fn next(&mut self, env: &Env) -> Duration {
        let now = env.now();
        let so_far = now.since(*self.failing_since.get_or_insert(now));
        let delay = self.first.saturating_mul(1 << self.failures.min(20));
        self.failures += 1;
        delay.min(self.first + so_far).min(self.limit)
    }

    /// Sleeps through the part of the next delay that no waking cuts short, and returns the rest.
    pub async fn begin(&mut self, env: &Env) -> Duration {
        env.sleep(LEAST_BACKOFF).await;
        self.next(env).saturating_sub(LEAST_BACKOFF)
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.first, self.limit);
    }
}

/// When each of a changing set of stored things was first seen. Timing them from there needs no
/// trust in anyone's wall clock.
pub(crate) struct Sightings<K>(BTreeMap<K, Moment>);

impl<K> Default for Sightings<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Sightings<K> {
    /// Forgets whatever is no longer in `seen`.
    pub fn observe(&mut self, now: Moment, seen: impl IntoIterator<Item = K>) {
        let first_sight = |key| {
            let at = self.0.get(&key).copied().unwrap_or(now);
            (key, at)
        };
        self.0 = seen.into_iter().map(first_sight).collect();
    }

    pub fn ages(&self, now: Moment) -> impl Iterator<Item = (&K, Duration)> {
        self.0.iter().map(move |(key, at)| (key, now.since(*at)))
    }
}
