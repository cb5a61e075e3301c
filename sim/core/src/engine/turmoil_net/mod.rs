//! The default engine: turmoil-net's TCP stack, under a clock that jumps to the next event.
//!
//! Nothing ticks. Packets move only after a socket was used, or when one is due.

mod network;
mod socket;
mod wires;

use std::cell::Cell;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

use super::executor::Executor;
use super::timers::Timers;
use super::{Engine, Host, Listener, Stream, Topology};
use network::Network;

struct TurmoilNet {
    executor: Executor,
    timers: Rc<Timers>,
    network: Rc<Network>,
}

/// Tasks hold the engine, and it holds them, so they must be dropped even if the run panics.
struct Running(Rc<TurmoilNet>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.executor.clear();
    }
}

pub(super) fn run<T: 'static>(
    topology: Topology,
    main: impl AsyncFnOnce(Rc<dyn Engine>) -> T + 'static,
) -> T {
    let timers = Rc::new(Timers::default());
    // Declared first, to outlive the tasks and their sockets.
    let (network, _kernels) = Network::new(topology, timers.clone());
    let Running(engine) = &Running(Rc::new(TurmoilNet {
        executor: Executor::default(),
        timers,
        network: Rc::new(network),
    }));
    let output = Rc::new(Cell::new(None));
    let (slot, for_main) = (output.clone(), engine.clone());
    let main = async move { slot.set(Some(main(for_main).await)) };
    engine.executor.spawn(Box::pin(main));
    while Rc::strong_count(&output) > 1 {
        if !engine.executor.poll_next() && !engine.network.collect_packets() {
            engine.jump();
        }
    }
    output.take().expect("the main task has ended")
}

impl TurmoilNet {
    fn jump(&self) {
        let events = [self.timers.next_deadline(), self.network.next_arrival()];
        let next = events.into_iter().flatten().min();
        self.timers
            .advance_to(next.expect("some task waits for a timer or a packet"));
        self.network.deliver_packets();
    }
}

impl Engine for TurmoilNet {
    fn now(&self) -> Duration {
        self.timers.now()
    }

    fn sleep_until(&self, at: Duration) -> LocalBoxFuture<'static, ()> {
        Box::pin(self.timers.sleep_until(at))
    }

    fn spawn(&self, _: Host, task: LocalBoxFuture<'static, ()>) {
        self.executor.spawn(task);
    }

    fn spawn_driver(&self, task: LocalBoxFuture<'static, ()>) {
        self.executor.spawn(task);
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

    fn reseed(&self, rng: rand_chacha::ChaCha8Rng) {
        self.network.reseed(rng);
    }

    fn power_off(&self, host: Host) {
        self.network.power_off(host);
    }

    fn power_on(&self, host: Host) {
        self.network.power_on(host);
    }
}
