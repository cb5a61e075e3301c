//! The `real` engine: real time, and the inside of the proxy that real processes talk through.
//!
//! A connection between two hosts is a pipe in memory, on which the overlay lays its faults.
#![expect(
    clippy::disallowed_methods,
    reason = "this is where real time comes from"
)]

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{Either, select};
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf};
use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::Instant;

use super::overlay::{Overlay, Simulator, Task};
use super::{Engine, Host, Stream, Topology};

/// What a pipe takes before its reader has read any.
const UNREAD_BYTES: usize = 1 << 20;

type Call = (Pipe, SocketAddr);

struct Switchboard {
    start: Instant,
    listeners: RefCell<BTreeMap<SocketAddr, mpsc::UnboundedSender<Call>>>,
    last_port: Cell<u16>,
    /// tokio would swallow a task's panic; this carries the first one to the caller.
    panicked: Cell<Option<oneshot::Sender<Box<dyn Any + Send>>>>,
}

tokio::task_local! {
    static HERE: (Host, Rc<Switchboard>);
}

pub(super) fn run<T: 'static>(
    topology: Topology,
    main: impl AsyncFnOnce(Rc<dyn Engine>) -> T + 'static,
) -> T {
    let runtime = Builder::new_current_thread()
        .enable_all()
        .build_local(LocalOptions::default());
    runtime
        .expect("the system has files to spare")
        .block_on(async {
            let (panicked, panic) = oneshot::channel();
            let board = Rc::new(Switchboard {
                start: Instant::now(),
                listeners: RefCell::default(),
                last_port: Cell::new(0),
                panicked: Cell::new(Some(panicked)),
            });
            let engine = Rc::new(Overlay::new(board.clone(), topology.hosts));
            for (host, spawner) in (0..).map(Host).zip(engine.take_spawners()) {
                tokio::task::spawn_local(HERE.scope((host, board.clone()), spawner));
            }
            let main = HERE.scope((Host(0), board.clone()), main(engine));
            match select(panic, Box::pin(main)).await {
                Either::Left((panic, _)) => {
                    resume_unwind(panic.expect("the board keeps its sender"))
                }
                Either::Right((output, _)) => output,
            }
        })
}

impl Simulator for Rc<Switchboard> {
    type Stream = Pipe;
    type Listener = Mutex<mpsc::UnboundedReceiver<Call>>;

    fn now(&self) -> Duration {
        Duration::from_millis(self.start.elapsed().as_millis() as u64)
    }

    fn sleep_until(&self, at: Duration) -> Task {
        Box::pin(tokio::time::sleep_until(self.start + at))
    }

    fn spawn(task: Task) {
        let (host, board) = HERE.get();
        tokio::task::spawn_local(HERE.scope((host, board.clone()), async move {
            if let Err(panic) = AssertUnwindSafe(task).catch_unwind().await
                && let Some(panicked) = board.panicked.take()
            {
                let _ = panicked.send(panic);
            }
        }));
    }

    async fn bind(port: u16) -> io::Result<Self::Listener> {
        let (host, board) = HERE.get();
        let (line, calls) = mpsc::unbounded_channel();
        board
            .listeners
            .borrow_mut()
            .insert(host.address(port), line);
        Ok(Mutex::new(calls))
    }

    async fn accept(calls: &Self::Listener) -> io::Result<Call> {
        let call = calls.lock().await.recv().await;
        call.ok_or_else(|| ErrorKind::ConnectionAborted.into())
    }

    async fn dial(to: SocketAddr) -> io::Result<Pipe> {
        let (host, board) = HERE.get();
        board.last_port.update(|port| port.wrapping_add(1));
        let from = host.address(board.last_port.get());
        let (near, far) = tokio::io::duplex(UNREAD_BYTES);
        let listeners = board.listeners.borrow();
        let line = listeners.get(&to).ok_or(ErrorKind::ConnectionRefused)?;
        line.send((Pipe(far, to), from))
            .or(Err(ErrorKind::ConnectionRefused))?;
        Ok(Pipe(near, from))
    }
}

/// One end of a connection, and its address.
struct Pipe(DuplexStream, SocketAddr);

impl Stream for Pipe {
    fn local_address(&self) -> SocketAddr {
        self.1
    }
}

impl AsyncRead for Pipe {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
