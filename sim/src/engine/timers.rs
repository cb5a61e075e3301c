//! A clock that moves only when it is told to, and the tasks that sleep on it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// The millisecond at which a sleep ends, and a number that breaks ties.
type Key = (u64, u64);

/// The first whole millisecond that is not before `at`.
pub(super) fn millis_up(at: Duration) -> u64 {
    at.as_secs() * 1000 + u64::from(at.subsec_nanos().div_ceil(1_000_000))
}

#[derive(Default)]
pub(super) struct Timers {
    now: Cell<Duration>,
    sleepers: RefCell<BTreeMap<Key, Waker>>,
    sleeps: Cell<u64>,
}

impl Timers {
    pub fn now(&self) -> Duration {
        self.now.get()
    }

    pub fn sleep_until(self: &Rc<Self>, at: Duration) -> Sleep {
        Sleep {
            timers: self.clone(),
            at,
            key: (millis_up(at), self.sleeps.replace(self.sleeps.get() + 1)),
            waiting: false,
        }
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        let sleepers = self.sleepers.borrow();
        let ((millis, _), _) = sleepers.first_key_value()?;
        Some(Duration::from_millis(*millis))
    }

    pub fn advance_to(&self, now: Duration) {
        self.now.set(now);
        let millis = now.as_millis() as u64;
        let mut sleepers = self.sleepers.borrow_mut();
        while let Some(due) = sleepers.first_entry().filter(|next| next.key().0 <= millis) {
            due.remove().wake();
        }
    }
}

pub(super) struct Sleep {
    timers: Rc<Timers>,
    at: Duration,
    key: Key,
    waiting: bool,
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if self.timers.now() >= self.at {
            return Poll::Ready(());
        }
        self.waiting = true;
        let mut sleepers = self.timers.sleepers.borrow_mut();
        sleepers
            .entry(self.key)
            .and_modify(|waker| waker.clone_from(cx.waker()))
            .or_insert_with(|| cx.waker().clone());
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if self.waiting && self.timers.now() < self.at {
            self.timers.sleepers.borrow_mut().remove(&self.key);
        }
    }
}
