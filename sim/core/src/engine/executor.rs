//! Polls tasks on one thread, in the order in which they were woken.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};

use futures_util::future::LocalBoxFuture;

thread_local! {
    /// The slots of the tasks that are awake. A `Waker` must be `Send`, so a queue that it held
    /// would need a lock. Like turmoil-net, this allows a thread one run at a time.
    static WOKEN: RefCell<VecDeque<usize>> = const { RefCell::new(VecDeque::new()) };
}

#[derive(Default)]
pub(super) struct Executor {
    /// A task is out of its slot while it is polled, so that it can spawn others.
    slots: RefCell<Vec<Option<Task>>>,
    free: RefCell<Vec<usize>>,
}

struct Task {
    future: LocalBoxFuture<'static, ()>,
    wakeup: Arc<Wakeup>,
    waker: Waker,
}

impl Drop for Task {
    fn drop(&mut self) {
        self.wakeup.muted.store(true, Relaxed);
    }
}

struct Wakeup {
    slot: usize,
    /// Set while the task is queued, and for good once it has ended.
    muted: AtomicBool,
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.muted.load(Relaxed) {
            self.muted.store(true, Relaxed);
            WOKEN.with_borrow_mut(|woken| woken.push_back(self.slot));
        }
    }
}

impl Executor {
    pub fn spawn(&self, future: LocalBoxFuture<'static, ()>) {
        let mut slots = self.slots.borrow_mut();
        let slot = self.free.borrow_mut().pop().unwrap_or_else(|| {
            slots.push(None);
            slots.len() - 1
        });
        let wakeup = Arc::new(Wakeup {
            slot,
            muted: AtomicBool::new(false),
        });
        wakeup.wake_by_ref();
        slots[slot] = Some(Task {
            future,
            waker: wakeup.clone().into(),
            wakeup,
        });
    }

    /// Polls the task that has waited longest. False if none is awake.
    pub fn poll_next(&self) -> bool {
        let Some(slot) = WOKEN.with_borrow_mut(VecDeque::pop_front) else {
            return false;
        };
        let Some(mut task) = self.slots.borrow_mut()[slot].take() else {
            return true;
        };
        task.wakeup.muted.store(false, Relaxed);
        let mut cx = Context::from_waker(&task.waker);
        if task.future.as_mut().poll(&mut cx).is_pending() {
            self.slots.borrow_mut()[slot] = Some(task);
        } else {
            self.free.borrow_mut().push(slot);
        }
        true
    }

    /// Drops every task, and those that their destructors spawn.
    pub fn clear(&self) {
        while !self.slots.borrow().is_empty() {
            self.free.take();
            drop(self.slots.take());
        }
        WOKEN.take();
    }
}
