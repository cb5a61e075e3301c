//! Makes an [`Engine`] of a stock simulator, by laying the faults that it lacks over its sockets.
//!
//! The simulator schedules tasks, keeps time and carries bytes. Stock turmoil cannot hold one
//! direction, madsim retries a blocked link only after a backoff, and neither has power loss. So
//! here bytes always travel, and a fault decides when their reader may see them.

mod links;
mod socket;

use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::sync::mpsc;

use super::executor::Executor;
use super::{Engine, Host, Listener, Stream};
use links::Links;

pub(super) type Task = LocalBoxFuture<'static, ()>;

/// What a stock simulator provides. Socket calls act on the host of the task that makes them.
pub(super) trait Simulator: 'static {
    type Stream: Stream + 'static;
    type Listener;

    fn now(&self) -> Duration;
    fn sleep_until(&self, at: Duration) -> Task;
    /// Starts a task on the current host.
    fn spawn(task: Task);
    async fn bind(port: u16) -> io::Result<Self::Listener>;
    async fn accept(listener: &Self::Listener) -> io::Result<(Self::Stream, SocketAddr)>;
    async fn dial(to: SocketAddr) -> io::Result<Self::Stream>;
}

pub(super) struct Overlay<S> {
    simulator: S,
    /// Polled only by a simulator that can do so outside its runtimes.
    pub drivers: Executor,
    links: Rc<Links>,
    inboxes: Vec<mpsc::UnboundedSender<Task>>,
    unserved: RefCell<Vec<mpsc::UnboundedReceiver<Task>>>,
}

impl<S: Simulator> Overlay<S> {
    pub fn new(simulator: S, hosts: u16) -> Self {
        let channels = (0..hosts).map(|_| mpsc::unbounded_channel());
        let (inboxes, unserved): (_, Vec<_>) = channels.unzip();
        Self {
            simulator,
            drivers: Executor::default(),
            links: Rc::new(Links::new(hosts)),
            inboxes,
            unserved: RefCell::new(unserved),
        }
    }

    /// One task for each host, in order. Run there, it starts what others spawn on that host.
    pub fn take_spawners(&self) -> Vec<Task> {
        let serve = async |mut inbox: mpsc::UnboundedReceiver<Task>| {
            while let Some(task) = inbox.recv().await {
                S::spawn(task);
            }
        };
        let inboxes = self.unserved.take().into_iter();
        inboxes
            .map(|inbox| async move { serve(inbox).await }.boxed_local())
            .collect()
    }
}

impl<S: Simulator> Engine for Overlay<S> {
    fn now(&self) -> Duration {
        self.simulator.now()
    }

    fn sleep_until(&self, at: Duration) -> Task {
        self.simulator.sleep_until(at)
    }

    fn spawn(&self, host: Host, task: Task) {
        // It fails only while the run is being torn down.
        let _ = self.inboxes[usize::from(host.0)].send(task);
    }

    fn spawn_driver(&self, task: Task) {
        self.drivers.spawn(task);
    }

    fn listen(
        &self,
        host: Host,
        port: u16,
    ) -> LocalBoxFuture<'static, io::Result<Box<dyn Listener>>> {
        socket::listen::<S>(self.links.clone(), host, port).boxed_local()
    }

    fn connect(
        &self,
        host: Host,
        to: SocketAddr,
    ) -> LocalBoxFuture<'static, io::Result<Box<dyn Stream>>> {
        socket::connect::<S>(self.links.clone(), host, to).boxed_local()
    }

    fn hold(&self, from: Host, to: Host) {
        self.links.set_held(from, to, true);
    }

    fn release(&self, from: Host, to: Host) {
        self.links.set_held(from, to, false);
    }

    fn reset(&self, host: Host) {
        self.links.reset(host);
    }

    fn power_off(&self, host: Host) {
        self.links.set_powered(host, false);
        self.links.reset(host);
    }

    fn power_on(&self, host: Host) {
        self.links.set_powered(host, true);
    }
}
