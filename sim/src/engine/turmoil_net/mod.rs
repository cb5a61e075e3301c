//! The default engine: turmoil-net's TCP stack on one paused tokio runtime.
//!
//! Nothing ticks. The clock jumps to the next timer, and packets move only after a socket was used
//! or when one is due.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)] // This is where time comes from.

mod network;
mod socket;
mod wires;

use std::any::Any;
use std::cell::Cell;
use std::io;
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{Either, LocalBoxFuture, select};
use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::oneshot;

use super::{Engine, Host, Listener, Stream, Topology};
use network::Network;

type Panic = Box<dyn Any + Send>;

struct TurmoilNet {
    network: Rc<Network>,
    /// tokio would swallow a task's panic; this carries the first one to the caller.
    panicked: Rc<Cell<Option<oneshot::Sender<Panic>>>>,
}

pub(super) fn run<T>(topology: Topology, main: impl AsyncFnOnce(Rc<dyn Engine>) -> T) -> T {
    // Declared first, to outlive the runtime's tasks and their sockets.
    let mut _kernels = None;
    let runtime = Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build_local(LocalOptions::default())
        .expect("a runtime without I/O needs nothing from the system");
    runtime.block_on(async {
        let (panicked, panic) = oneshot::channel();
        let (network, kernels) = Network::new(topology, tokio::time::Instant::now());
        let network = Rc::new(network);
        _kernels = Some(kernels);
        let engine = Rc::new(TurmoilNet {
            network: network.clone(),
            panicked: Rc::new(Cell::new(Some(panicked))),
        });
        engine.spawn(Host(0), network.pump().boxed_local());
        match select(panic, pin!(main(engine))).await {
            Either::Left((panic, _)) => resume_unwind(panic.expect("the pump never ends")),
            Either::Right((output, _)) => output,
        }
    })
}

impl Engine for TurmoilNet {
    fn now(&self) -> Duration {
        self.network.now()
    }

    fn sleep_until(&self, at: Duration) -> LocalBoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep_until(self.network.start + at))
    }

    fn spawn(&self, _: Host, task: LocalBoxFuture<'static, ()>) {
        let panicked = self.panicked.clone();
        tokio::task::spawn_local(async move {
            if let Err(panic) = AssertUnwindSafe(task).catch_unwind().await
                && let Some(panicked) = panicked.take()
            {
                let _ = panicked.send(panic);
            }
        });
    }

    fn listen(
        &self,
        host: Host,
        port: u16,
    ) -> LocalBoxFuture<'static, io::Result<Box<dyn Listener>>> {
        socket::listen(self.network.clone(), host, port).boxed_local()
    }

    fn connect(
        &self,
        host: Host,
        to: SocketAddr,
    ) -> LocalBoxFuture<'static, io::Result<Box<dyn Stream>>> {
        socket::connect(self.network.clone(), host, to).boxed_local()
    }

    fn hold(&self, from: Host, to: Host) {
        self.network.hold(from, to);
    }

    fn release(&self, from: Host, to: Host) {
        self.network.release(from, to);
    }

    fn reset(&self, host: Host) {
        self.network.reset(host);
    }

    fn power_off(&self, host: Host) {
        self.network.power_off(host);
    }

    fn power_on(&self, host: Host) {
        self.network.power_on(host);
    }
}
