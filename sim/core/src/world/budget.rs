//! Ends a run that would never end by itself. Budgets count work, so they replay exactly.

use std::cell::{Cell, OnceCell};
use std::fmt;
use std::time::Duration;

use std::future::poll_fn;
use std::task::Poll;
use tokio::sync::Notify;

/// Not zero, because madsim charges a few nanoseconds for each poll.
const INSTANT_MS: u64 = 100;
const POLLS_PER_INSTANT: u32 = 200_000;
const EVENTS_PER_RUN: usize = 2_000_000;
/// How often a long run is asked whether it has failed: a broken system can write without end.
const EVENTS_PER_REVIEW: usize = 100_000;

/// Why a run was cut short.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unfinished {
    /// Tasks kept running while time stood still. The last was this node's, or else a client's.
    Spinning { node: Option<String> },
    /// The ledger outgrew its limit.
    TooManyEvents,
    /// It had broken an invariant, and went on at length.
    Runaway,
}

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spinning { node } => {
                write!(
                    f,
                    "tasks ran {POLLS_PER_INSTANT} times within {INSTANT_MS} ms"
                )?;
                node.iter()
                    .try_for_each(|node| write!(f, ", last on node {node}"))
            }
            Self::TooManyEvents => write!(f, "the run recorded over {EVENTS_PER_RUN} events"),
            Self::Runaway => write!(
                f,
                "the run had failed, and recorded {EVENTS_PER_REVIEW} events"
            ),
        }
    }
}

#[derive(Default)]
pub struct Budget {
    instant: Cell<u64>,
    polls: Cell<u32>,
    overrun: OnceCell<Unfinished>,
    spent: Notify,
    closed: Cell<bool>,
}

impl Budget {
    /// Whether a task may run.
    pub fn allows_poll(&self, now: Duration, node: Option<&str>) -> bool {
        crate::isolation::note_progress();
        let instant = now.as_millis() as u64 / INSTANT_MS;
        let same_instant = self.instant.replace(instant) == instant;
        self.polls.set(if same_instant {
            self.polls.get() + 1
        } else {
            0
        });
        if self.polls.get() > POLLS_PER_INSTANT {
            let node = node.map(str::to_owned);
            self.exceed(Unfinished::Spinning { node });
        }
        self.overrun.get().is_none() && !self.closed.get()
    }

    /// No task runs after this, although an engine may go on polling them until its step ends.
    pub fn close(&self) {
        self.closed.set(true);
    }

    pub fn count_events(&self, events: usize) {
        if events > EVENTS_PER_RUN {
            self.exceed(Unfinished::TooManyEvents);
        } else if events.is_multiple_of(EVENTS_PER_REVIEW) {
            self.spent.notify_one();
        }
    }

    /// Waits for an overrun.
    pub async fn exceeded(&self, has_failed: impl Fn() -> bool) -> Unfinished {
        loop {
            self.spent.notified().await;
            if self.overrun.get().is_some() || has_failed() {
                return self.overrun.get_or_init(|| Unfinished::Runaway).clone();
            }
        }
    }

    fn exceed(&self, why: Unfinished) {
        self.overrun.get_or_init(|| why);
        self.spent.notify_one();
    }
}

/// Lets other tasks run, and counts as a poll.
pub async fn yield_once() {
    let mut yielded = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
