//! A clock that moves only when it is told to, and the tasks that sleep on it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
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
    /// In order. Disk delays join near the front and timeouts near the back, so few entries move.
    sleepers: RefCell<VecDeque<(Key, Waker)>>,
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
        let ((millis, _), _) = sleepers.front()?;
        Some(Duration::from_millis(*millis))
    }

    pub fn advance_to(&self, now: Duration) {
        self.now.set(now);
        let millis = now.as_millis() as u64;
        let mut sleepers = self.sleepers.borrow_mut();
        while let Some((_, due)) = sleepers.pop_front_if(|((end, _), _)| *end <= millis) {
            due.wake();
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
        match place(&sleepers, self.key) {
            Ok(known) => sleepers[known].1.clone_from(cx.waker()),
            Err(gap) => sleepers.insert(gap, (self.key, cx.waker().clone())),
        }
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if self.waiting && self.timers.now() < self.at {
            let mut sleepers = self.timers.sleepers.borrow_mut();
            if let Ok(known) = place(&sleepers, self.key) {
                sleepers.remove(known);
            }
        }
    }
}

fn place(sleepers: &VecDeque<(Key, Waker)>, key: Key) -> Result<usize, usize> {
    sleepers.binary_search_by_key(&key, |(key, _)| *key)
}
