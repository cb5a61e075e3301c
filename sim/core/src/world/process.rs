//! One boot of a node. All its tasks run through here, so that kill and pause stop them together.
//!
//! A step can stop a process in the middle of a poll, and a killed task's destructors still run.
//! So whatever has an effect outside the process first asks [`Process::poll_running`].

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Once;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use tokio::sync::Notify;

use super::{Hosted, World};
use crate::ledger::{Boot, General, StepId, StoreFailure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Running,
    Paused,
    Dead,
}

/// What becomes of the write that a process stands before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum NextWrite {
    #[default]
    NotAtOne,
    Proceeds,
    Fails(StoreFailure),
}

/// One boot of a node.
pub struct Process {
    pub boot: Boot,
    /// The step that started it with a configuration that it must refuse.
    pub must_refuse: Option<StepId>,
    /// What the machine's monotonic clock read at the start.
    pub started: Duration,
    pub shutdown: Notify,
    pub stopping: Cell<bool>,
    /// Draws the delays and orders that vary how its tasks interleave.
    pub scheduling: RefCell<ChaCha8Rng>,
    pub(super) next_write: Cell<NextWrite>,
    ended: Notify,
    state: Cell<State>,
    tasks: RefCell<BTreeMap<u64, Waker>>,
    next_task: Cell<u64>,
    /// Tasks that would have run during the pause.
    frozen: RefCell<Vec<Waker>>,
}

impl Process {
    pub(super) fn new(
        boot: Boot,
        must_refuse: Option<StepId>,
        started: Duration,
        scheduling: ChaCha8Rng,
    ) -> Self {
        Self {
            boot,
            must_refuse,
            started,
            shutdown: Notify::new(),
            stopping: Cell::new(false),
            scheduling: RefCell::new(scheduling),

            next_write: Cell::default(),
            ended: Notify::new(),
            state: Cell::new(State::Running),
            tasks: RefCell::default(),
            next_task: Cell::new(0),
            frozen: RefCell::default(),
        }
    }

    pub fn is_dead(&self) -> bool {
        self.state.get() == State::Dead
    }

    pub fn is_paused(&self) -> bool {
        self.state.get() == State::Paused
    }

    /// Pending throughout a pause, and for ever after a kill.
    pub fn poll_running(&self, cx: &Context<'_>) -> Poll<()> {
        match self.state.get() {
            State::Running => return Poll::Ready(()),
            State::Paused => self.frozen.borrow_mut().push(cx.waker().clone()),
            State::Dead => {}
        }
        Poll::Pending
    }

    pub async fn running(&self) {
        poll_fn(|cx| self.poll_running(cx)).await;
    }

    /// Lets `work` advance only while the process runs.
    pub async fn while_running<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|cx| {
            ready!(self.poll_running(cx));
            work.as_mut().poll(cx)
        })
        .await
    }

    pub(super) fn set_paused(&self, paused: bool) {
        match (self.state.get(), paused) {
            (State::Running, true) => self.state.set(State::Paused),
            (State::Paused, false) => {
                self.state.set(State::Running);
                // Which overdue timer fires first after a pause is anyone's guess.
                let mut frozen = self.frozen.take();
                frozen.shuffle(&mut *self.scheduling.borrow_mut());
                frozen.into_iter().for_each(Waker::wake);
            }
            _ => {}
        }
    }

    /// Its tasks are dropped within this instant.
    pub(super) fn kill(&self) {
        self.state.set(State::Dead);
        self.ended.notify_waiters();
        self.wake_all();
    }

    /// Waits for its end.
    pub async fn ended(&self) {
        if !self.is_dead() {
            self.ended.notified().await;
        }
    }

    pub(super) fn task_count(&self) -> usize {
        self.tasks.borrow().len()
    }

    pub(super) fn wake_all(&self) {
        self.tasks.borrow().values().for_each(Waker::wake_by_ref);
    }
}

impl<S: Hosted> World<S> {
    /// Starts a task that freezes and dies with the process.
    pub fn spawn_in(&self, process: &Rc<Process>, task: LocalBoxFuture<'static, ()>) {
        self.engine
            .spawn(self.host(process.boot.node), self.tie_to(process, task));
    }

    /// Makes `task` freeze and die with the process.
    pub fn tie_to(
        &self,
        process: &Rc<Process>,
        mut task: LocalBoxFuture<'static, ()>,
    ) -> LocalBoxFuture<'static, ()> {
        let (world, process) = (self.clone(), process.clone());
        let node = process.boot.node;
        let id = process.next_task.replace(process.next_task.get() + 1);
        let mut known = false;
        let wrapped = poll_fn(move |cx| {
            if process.is_dead() {
                return Poll::Ready(());
            }
            if !std::mem::replace(&mut known, true) {
                process.tasks.borrow_mut().insert(id, cx.waker().clone());
            }
            ready!(process.poll_running(cx));
            ready!(world.poll_turn(Some(node)));
            if let Some(Poll::Pending) = world.catch_panic(&process, || task.as_mut().poll(cx)) {
                return Poll::Pending;
            }
            process.tasks.borrow_mut().remove(&id);
            Poll::Ready(())
        });
        Box::pin(wrapped)
    }

    /// Runs the system's code. A panic is recorded, and ends its process.
    pub fn catch_panic<T>(&self, process: &Process, code: impl FnOnce() -> T) -> Option<T> {
        let message = match catch_quietly(code) {
            Ok(output) => return Some(output),
            Err(message) => message.into(),
        };
        let boot = process.boot;
        self.process_ended(process, General::Panicked { boot, message });
        None
    }
}

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static CAUGHT: Cell<Option<String>> = const { Cell::new(None) };
}

/// Only a panic hook learns where a panic happened. Other panics still reach the previous hook.
pub fn catch_quietly<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match panic.location() {
            Some(place) if CATCHING.get() => {
                let message = panic.payload_as_str().unwrap_or("no message");
                CAUGHT.set(Some(format!("{message} ({place})")));
            }
            _ => previous(panic),
        }));
    });
    let outer = CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(code));
    CATCHING.set(outer);
    outcome.map_err(|_| CAUGHT.take().unwrap_or_else(|| "no message".to_owned()))
}

/// The message of a panic within [`catch_quietly`] that something else caught, as tokio does.
pub fn take_panic() -> Option<String> {
    CAUGHT.take()
}
