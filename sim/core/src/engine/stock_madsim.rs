//! madsim: an executor, clock and network of its own, with a random scheduler.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use madsim::net::{TcpListener, TcpStream};
use madsim::runtime::{Handle, Runtime};
use madsim::time::TimeHandle;
use rand::RngExt;

use super::overlay::{Overlay, Simulator, Task};
use super::timers::millis_up;
use super::{Engine, Host, Stream, Topology};

thread_local! {
    /// A node's first task must be `Send`, so it fetches its spawner from here.
    static SPAWNERS: RefCell<Vec<Option<Task>>> = const { RefCell::new(Vec::new()) };
}

struct Madsim(TimeHandle);

pub(super) fn run<T>(mut topology: Topology, main: impl AsyncFnOnce(Rc<dyn Engine>) -> T) -> T {
    let mut config = madsim::Config::default();
    let (fastest, slowest) = topology.latency.into_inner();
    config.net.send_latency = fastest..slowest + Duration::from_nanos(1);
    let runtime = Runtime::with_seed_and_config(topology.rng.random(), config);
    runtime.block_on(async {
        let engine = Rc::new(Overlay::new(Madsim(TimeHandle::current()), topology.hosts));
        SPAWNERS.set(engine.take_spawners().into_iter().map(Some).collect());
        let handle = Handle::current();
        let start_node = |host: u16| {
            let node = handle.create_node().ip(Host(host).ip()).build();
            node.spawn(async move {
                let spawner = SPAWNERS.with_borrow_mut(|all| all[usize::from(host)].take());
                Madsim::spawn(spawner.expect("each node starts once"));
            });
            node.id()
        };
        let nodes: Vec<_> = (0..topology.hosts).map(start_node).collect();
        let output = main(engine).await;
        // madsim would leak the tasks that are still alive, and the whole world with them.
        nodes.into_iter().for_each(|node| handle.kill(node));
        madsim::time::sleep(Duration::from_millis(1)).await;
        output
    })
}

impl Simulator for Madsim {
    type Stream = TcpStream;
    type Listener = TcpListener;

    fn now(&self) -> Duration {
        Duration::from_millis(self.0.elapsed().as_millis() as u64)
    }

    fn sleep_until(&self, at: Duration) -> Task {
        // Or `now`, which rounds down, could still be before `at` when this ends.
        let at = Duration::from_millis(millis_up(at));
        let time = self.0.clone();
        let mut sleep = time.sleep(at.saturating_sub(time.elapsed()));
        let mut registered: Option<Waker> = None;
        Box::pin(poll_fn(move |cx| {
            if time.elapsed() >= at {
                return Poll::Ready(());
            }
            // Each poll of madsim's sleep sets one more timer.
            if registered
                .as_ref()
                .is_some_and(|waker| waker.will_wake(cx.waker()))
            {
                return Poll::Pending;
            }
            registered = Some(cx.waker().clone());
            Pin::new(&mut sleep).poll(cx)
        }))
    }

    fn spawn(task: Task) {
        madsim::task::spawn_local(task);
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
