//! Hosts, a clock and a TCP network. An engine knows nothing of what runs on it.
//!
//! Everything else in a run (processes, disks, pauses) is built on top of [`Engine`], so it behaves
//! alike on all engines. `conformance` states what each of them must do under faults.

#[cfg(test)]
mod conformance;
mod executor;
mod overlay;
#[cfg(madsim)]
mod stock_madsim;
mod stock_turmoil;
mod switchboard;
mod timers;
mod turmoil_net;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::{Either, LocalBoxFuture, select};
use rand_chacha::ChaCha8Rng;
use tokio::io::{AsyncRead, AsyncWrite};

/// Which simulator provides hosts, time and the network.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum EngineKind {
    /// turmoil's TCP stack, under a clock that jumps to the next event.
    #[default]
    TurmoilNet,
    /// The stock `turmoil::Sim` at its 1 ms tick: slow, and a cross-check.
    Turmoil,
    /// An independent cross-check with a random scheduler. It needs a build of its own.
    Madsim,
    /// Real processes, sockets, files and signals, in real time. Not replayable.
    Real,
}

const MADSIM_MISSING: &str = "this build has no madsim engine. In a checkout, run:\n  \
    RUSTFLAGS='--cfg madsim' cargo run --release --target-dir target/madsim -- run --engine madsim";

impl EngineKind {
    /// If this build lacks the engine, says how to get one that has it. Running it would panic.
    pub fn available(self) -> Result<Self, &'static str> {
        match self {
            Self::Madsim if !cfg!(madsim) => Err(MADSIM_MISSING),
            _ => Ok(self),
        }
    }

    /// Runs `main` to its end on this thread, then drops every task that is still alive.
    pub fn run<T: 'static>(
        self,
        topology: Topology,
        main: impl AsyncFnOnce(Rc<dyn Engine>) -> T + 'static,
    ) -> T {
        match self {
            Self::TurmoilNet => turmoil_net::run(topology, main),
            Self::Turmoil => stock_turmoil::run(topology, main),
            Self::Real => switchboard::run(topology, main),
            #[cfg(madsim)]
            Self::Madsim => stock_madsim::run(topology, main),
            #[cfg(not(madsim))]
            Self::Madsim => panic!("{MADSIM_MISSING}"),
        }
    }
}

/// The machines of one run and the network between them.
pub struct Topology {
    pub hosts: u16,
    /// One-way delay of a packet, drawn in whole milliseconds.
    pub latency: RangeInclusive<Duration>,
    /// The network's own random stream.
    pub rng: ChaCha8Rng,
}

/// A machine, numbered from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Host(pub u16);

impl Host {
    pub fn ip(self) -> IpAddr {
        let [high, low] = (self.0 + 1).to_be_bytes();
        Ipv4Addr::new(10, 0, high, low).into()
    }

    fn at(ip: IpAddr) -> Self {
        let IpAddr::V4(ip) = ip else {
            unreachable!("hosts have IPv4 addresses");
        };
        Self(ip.to_bits() as u16 - 1)
    }

    pub fn address(self, port: u16) -> SocketAddr {
        SocketAddr::new(self.ip(), port)
    }
}

/// One end of a TCP connection. Dropping it closes the connection.
pub trait Stream: AsyncRead + AsyncWrite + Unpin {
    /// The address that the other end knows this one by.
    fn local_address(&self) -> SocketAddr;
}

/// A listening port. Dropping it refuses further connections.
pub trait Listener {
    /// The next connection and its peer's address.
    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Accepted>>;
}

pub type Accepted = (Box<dyn Stream>, SocketAddr);

impl dyn Listener {
    pub async fn accept(&mut self) -> io::Result<Accepted> {
        std::future::poll_fn(|cx| self.poll_accept(cx)).await
    }
}

/// A running simulator. A host's sockets are used only by tasks spawned on that host.
pub trait Engine {
    /// Time since the run began, in whole milliseconds.
    fn now(&self) -> Duration;

    fn sleep_until(&self, at: Duration) -> LocalBoxFuture<'static, ()>;

    /// Starts a task. If it panics, so does the run.
    fn spawn(&self, host: Host, task: LocalBoxFuture<'static, ()>);

    /// Starts a task that uses no socket, and is polled outside any tokio runtime, so that it can
    /// drive one of its own.
    fn spawn_driver(&self, task: LocalBoxFuture<'static, ()>);

    /// A port may stay taken after its listener has gone, so use each one once.
    fn listen(
        &self,
        host: Host,
        port: u16,
    ) -> LocalBoxFuture<'static, io::Result<Box<dyn Listener>>>;

    fn connect(
        &self,
        host: Host,
        to: SocketAddr,
    ) -> LocalBoxFuture<'static, io::Result<Box<dyn Stream>>>;

    /// Holds back everything that travels in this one direction, as retransmission would.
    fn hold(&self, from: Host, to: Host);

    /// Lets held traffic through, each connection's in order.
    fn release(&self, from: Host, to: Host);

    /// Resets both ends of each of the host's connections.
    fn reset(&self, host: Host);

    /// Draws latencies from `rng` from now on, if the engine lets its randomness be replaced.
    fn reseed(&self, _rng: ChaCha8Rng) {}

    /// Silences the host: closing its sockets tells nobody, and nothing reaches it.
    fn power_off(&self, host: Host);

    /// Ends the silence, and resets the connections that the host had.
    fn power_on(&self, host: Host);
}

impl dyn Engine {
    pub fn sleep(&self, time: Duration) -> LocalBoxFuture<'static, ()> {
        self.sleep_until(self.now() + time)
    }

    /// `None` if `limit` passes first.
    pub async fn timeout<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        match select(std::pin::pin!(work), self.sleep(limit)).await {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        }
    }
}
