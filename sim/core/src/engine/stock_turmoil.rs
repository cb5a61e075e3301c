//! The stock `turmoil::Sim`: one runtime for each host, stepped every millisecond.

use std::any::Any;
use std::cell::Cell;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use rand::RngExt;
use turmoil::net::{TcpListener, TcpStream};

use super::overlay::{Overlay, Simulator, Task};
use super::timers::Timers;
use super::{Engine, Host, Stream, Topology};

/// Writes that a connection takes before its reader has read any.
const UNREAD_WRITES: usize = 1 << 16;

thread_local! {
    /// tokio would swallow a task's panic; this carries it to the end of the step.
    static PANIC: Cell<Option<Box<dyn Any + Send>>> = const { Cell::new(None) };
}

pub(super) fn run<T: 'static>(
    mut topology: Topology,
    main: impl AsyncFnOnce(Rc<dyn Engine>) -> T + 'static,
) -> T {
    let mut sim = turmoil::Builder::new()
        .rng_seed(topology.rng.random())
        .epoch(SystemTime::UNIX_EPOCH)
        .simulation_duration(Duration::MAX)
        .min_message_latency(*topology.latency.start())
        .max_message_latency(*topology.latency.end())
        .tcp_capacity(UNREAD_WRITES)
        .enable_random_order()
        .build();
    // One clock for all hosts, because a sleep may be created on one and awaited on another.
    let timers = Rc::new(Timers::default());
    let engine = Rc::new(Overlay::new(timers.clone(), topology.hosts));
    for (host, spawner) in (0..).map(Host).zip(engine.take_spawners()) {
        sim.client(host.ip(), spawner.map(Ok));
    }
    let output = Rc::new(Cell::new(None));
    let (slot, for_main) = (output.clone(), engine.clone());
    let main = async move { slot.set(Some(main(for_main).await)) };
    engine.spawn(Host(0), Box::pin(main));
    loop {
        sim.step().expect("a spawner never fails");
        while engine.drivers.poll_next() {}
        if let Some(panic) = PANIC.take() {
            resume_unwind(panic);
        }
        if let Some(output) = output.take() {
            engine.drivers.clear();
            return output;
        }
        timers.advance_to(sim.elapsed());
    }
}

impl Simulator for Rc<Timers> {
    type Stream = TcpStream;
    type Listener = TcpListener;

    fn now(&self) -> Duration {
        Timers::now(self)
    }

    fn sleep_until(&self, at: Duration) -> Task {
        Box::pin(Timers::sleep_until(self, at))
    }

    fn spawn(task: Task) {
        tokio::task::spawn_local(async {
            if let Err(panic) = AssertUnwindSafe(task).catch_unwind().await {
                PANIC.set(PANIC.take().or(Some(panic)));
            }
        });
    }

    async fn bind(port: u16) -> io::Result<TcpListener> {
        TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await
    }

    async fn accept(listener: &TcpListener) -> io::Result<(TcpStream, SocketAddr)> {
        listener.accept().await
    }

    async fn dial(to: SocketAddr) -> io::Result<TcpStream> {
        TcpStream::connect(to).await
    }
}

impl Stream for TcpStream {
    fn local_address(&self) -> SocketAddr {
        self.local_addr().expect("a connection is bound")
    }
}
