//! A guest's tokio runtime, which runs only when the world's clock reaches its next timer, or
//! something reaches it.

use std::{
    future::{pending, poll_fn},
    pin::pin,
    rc::Rc,
    task::Poll,
    time::Duration,
};

use futures_util::future::select;
use tokio::runtime::{Builder, LocalOptions, LocalRuntime};

use super::{
    System,
    context::Guest,
    libc_calls::{ON_STOP, POLLS_LEFT, STOP, Stop},
};
use crate::world::{catch_quietly, take_panic};

/// Between two looks at the run's budget.
const POLLS_AT_A_TIME: u32 = 16;

pub(super) struct Runtime<S: System> {
    guest: Rc<Guest<S>>,
    /// Taken to be dropped on the guest's machine.
    tokio: Option<LocalRuntime>,
}

impl<S: System> Runtime<S> {
    pub fn new(guest: Rc<Guest<S>>, main: impl Future<Output = ()> + 'static) -> Self {
        let tokio = guest.enter(|| {
            let mut builder = Builder::new_current_thread();
            // It then calls `epoll_wait` after each task, which is where it can be stopped.
            builder.enable_all().event_interval(1);
            builder.thread_name_fn(|| panic!("`spawn_blocking` and `tokio::fs` need a thread, which no seed controls: use `pinfall_seam::fs`"));
            #[cfg(tokio_unstable)]
            builder.rng_seed(tokio::runtime::RngSeed::from_bytes(&pinfall_seam::random().to_le_bytes()));
            let tokio = builder.build_local(LocalOptions::default()).expect("the system has files to spare");
            tokio.spawn_local(main);
            tokio
        });
        Self {
            guest,
            tokio: Some(tokio),
        }
    }

    /// Keeps it running, until one of its tasks panics. Returns the message.
    pub async fn drive(self) -> String {
        let guest = &self.guest;
        loop {
            let stop = catch_quietly(|| self.step());
            let idle = match (stop, take_panic()) {
                (Err(message), _) | (_, Some(message)) => return message,
                (Ok(Stop::Busy), None) => Some(Duration::ZERO),
                (Ok(Stop::Idle(time)), None) => time,
            };
            let due = idle.map(|idle| guest.monotonic() + idle);
            let stall = guest.stall.take();
            if !stall.is_zero() {
                guest.world.sleep(stall).await;
            }
            let timer = async {
                match (due, guest.node()) {
                    (None, _) => pending().await,
                    (Some(due), Some(node)) => guest.world.sleep_on(node, due).await,
                    (Some(due), None) => guest.world.sleep_until(due).await,
                }
            };
            select(pin!(guest.stirred.notified()), pin!(timer)).await;
            // Each step is a poll of its own, which a pause, a kill or the budget can hold back.
            crate::world::yield_once().await;
        }
    }

    fn step(&self) -> Stop {
        POLLS_LEFT.set(POLLS_AT_A_TIME);
        STOP.set(None);
        let stopped = poll_fn(|cx| {
            ON_STOP.set(Some(cx.waker().clone()));
            STOP.take().map_or(Poll::Pending, Poll::Ready)
        });
        let tokio = self.tokio.as_ref().expect("only dropping takes it");
        self.guest.enter(|| tokio.block_on(stopped))
    }
}

impl<S: System> Drop for Runtime<S> {
    fn drop(&mut self) {
        self.guest.closing.set(true);
        // What a dead process's destructors do, a panic included, never happened.
        drop(catch_quietly(|| {
            self.guest.enter(|| drop(self.tokio.take()))
        }));
        drop((take_panic(), ON_STOP.take()));
    }
}
