//! A guest's sockets. As with a kernel, the guest has buffers, and a task outside it moves the bytes:
//! so a socket can go between tasks, and what a process wrote just before a crash still arrives.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, VecDeque},
    future::{pending, poll_fn, ready},
    io::{self, ErrorKind, Read},
    marker::PhantomData,
    net::SocketAddr,
    pin::{Pin, pin},
    rc::Rc,
    sync::{Arc, Mutex, MutexGuard},
    task::{Context, Poll, Waker},
};

use futures_util::future::{Either, select};
use pinfall_seam::simulation::{Listener, Pending, Stream};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    sync::{mpsc, oneshot},
};

use super::{System, context::Guest};
use crate::{
    engine,
    ledger::{Node, Point},
};

pub(super) const SEND: &str = "send";
const CLOSED_PORT: u16 = 9;
const FIRST_PORT: u16 = 1000;

type Accepted = (Box<dyn Stream>, SocketAddr);

/// Engines may not free a port, so each bind takes a new one of theirs.
#[derive(Default)]
pub(super) struct Ports {
    bound: RefCell<BTreeMap<(Node, u16), Bound>>,
    used: Cell<u16>,
}

struct Bound {
    port: u16,
    backlog: mpsc::UnboundedSender<Accepted>,
}

fn host_and_port(address: &str) -> io::Result<(&str, u16)> {
    let parts = address
        .rsplit_once(':')
        .and_then(|(host, port)| Some((host, port.parse().ok()?)));
    parts.ok_or_else(|| {
        io::Error::new(
            ErrorKind::InvalidInput,
            format!("`{address}` is not `host:port`"),
        )
    })
}

/// Has `work` done on the guest's host, and wakes the guest with the result.
fn on_host<S: System, T: Send + 'static>(
    guest: &Rc<Guest<S>>,
    work: impl Future<Output = io::Result<T>> + 'static,
) -> Pending<T> {
    let ((mut answer, answered), waiting) = (oneshot::channel(), guest.clone());
    if guest.is_alive() {
        guest.world.spawn_on(guest.host(), async move {
            let result = match select(pin!(answer.closed()), pin!(work)).await {
                Either::Left(_) => return,
                Either::Right((result, _)) => result,
            };
            drop(answer.send(result));
            waiting.stirred.notify_one();
        });
    }
    Box::pin(async {
        answered
            .await
            .unwrap_or(Err(ErrorKind::ConnectionAborted.into()))
    })
}

pub(super) fn listen<S: System>(guest: Rc<Guest<S>>, address: &str) -> Pending<Box<dyn Listener>> {
    let ports = &guest.world.own.ports;
    let key = match (
        guest.node().filter(|_| guest.is_alive()),
        host_and_port(address),
    ) {
        (Some(node), Ok((_, port))) => (node, port),
        (None, _) => {
            return Box::pin(ready(Err(io::Error::other(
                "only a running node can listen",
            ))));
        }
        (_, Err(error)) => return Box::pin(ready(Err(error))),
    };
    if ports
        .bound
        .borrow()
        .get(&key)
        .is_some_and(|bound| !bound.backlog.is_closed())
    {
        return Box::pin(ready(Err(ErrorKind::AddrInUse.into())));
    }
    let port = FIRST_PORT + ports.used.replace((ports.used.get() + 1) % 40_000);
    let (backlog, accepted) = mpsc::unbounded_channel();
    ports.bound.borrow_mut().insert(
        key,
        Bound {
            port,
            backlog: backlog.clone(),
        },
    );
    let owner = guest.clone();
    on_host(&guest, async move {
        let mut listener = owner.world.engine.listen(owner.host(), port).await?;
        owner.clone().world.spawn_on(owner.host(), async move {
            let accept = async {
                while let Ok((stream, peer)) = listener.accept().await {
                    drop(backlog.send((adopt(&owner, stream), peer)));
                    owner.stirred.notify_one();
                }
            };
            select(
                pin!(backlog.closed()),
                select(pin!(ended(&owner)), pin!(accept)),
            )
            .await;
        });
        Ok(Box::new(Backlog(accepted.into())) as _)
    })
}

pub(super) fn connect<S: System>(guest: Rc<Guest<S>>, address: &str) -> Pending<Box<dyn Stream>> {
    let (world, owner) = (guest.world.clone(), guest.clone());
    let to = host_and_port(address).and_then(|(host, port)| {
        let own = guest
            .node()
            .filter(|_| ["localhost", "127.0.0.1"].contains(&host));
        let unknown = || {
            io::Error::new(
                ErrorKind::HostUnreachable,
                format!("no node is named `{host}`"),
            )
        };
        let node = world.node_named(host).or(own).ok_or_else(unknown)?;
        let bound = world.own.ports.bound.borrow();
        Ok(world.host(node).address(
            bound
                .get(&(node, port))
                .map_or(CLOSED_PORT, |bound| bound.port),
        ))
    });
    on_host(&guest, async move {
        Ok(adopt(
            &owner,
            world.engine.connect(owner.host(), to?).await?,
        ))
    })
}

async fn ended<S: System>(guest: &Guest<S>) {
    match &guest.process {
        Some(process) => process.ended().await,
        None => pending().await,
    }
}

struct Backlog(Mutex<mpsc::UnboundedReceiver<Accepted>>);

impl Listener for Backlog {
    fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<Accepted>> {
        lock(&self.0)
            .poll_recv(cx)
            .map(|accepted| accepted.ok_or(ErrorKind::ConnectionAborted.into()))
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().expect("nothing panics while holding it")
}

#[derive(Default)]
struct Buffers {
    incoming: VecDeque<u8>,
    outgoing: Vec<u8>,
    /// How the peer's bytes ended, once they have.
    end: Option<Result<(), ErrorKind>>,
    /// Why no more can be written.
    broken: Option<ErrorKind>,
    wants_shutdown: bool,
    dropped: bool,
    reader: Option<Waker>,
    mover: Option<Waker>,
}

fn wake(waker: &mut Option<Waker>) {
    waker.take().into_iter().for_each(Waker::wake);
}

fn adopt<S: System>(guest: &Rc<Guest<S>>, mut stream: Box<dyn engine::Stream>) -> Box<dyn Stream> {
    let buffers = Arc::<Mutex<Buffers>>::default();
    let (shared, owner) = (buffers.clone(), guest.clone());
    guest.world.spawn_on(guest.host(), async move {
        let moving =
            poll_fn(|cx| move_bytes(&mut lock(&shared), Pin::new(&mut *stream), &owner, cx));
        select(pin!(moving), pin!(ended(&owner))).await;
    });
    Box::new(Socket::<S>(buffers, PhantomData))
}

/// Ready once the guest has dropped its end, and all that it wrote has gone.
fn move_bytes<S: System>(
    buffers: &mut Buffers,
    mut stream: Pin<&mut dyn engine::Stream>,
    guest: &Guest<S>,
    cx: &mut Context<'_>,
) -> Poll<()> {
    buffers.mover = Some(cx.waker().clone());
    while !buffers.outgoing.is_empty()
        && let Poll::Ready(written) = stream.as_mut().poll_write(cx, &buffers.outgoing)
    {
        match written {
            Ok(count) => drop(buffers.outgoing.drain(..count)),
            Err(error) => (buffers.broken, buffers.outgoing) = (Some(error.kind()), Vec::new()),
        }
    }
    if buffers.outgoing.is_empty() && buffers.dropped {
        return Poll::Ready(());
    } else if buffers.outgoing.is_empty() && buffers.wants_shutdown {
        buffers.wants_shutdown = stream.as_mut().poll_shutdown(cx).is_pending();
    }
    let mut room = [0; 1536];
    while buffers.end.is_none() {
        let mut read = ReadBuf::new(&mut room);
        match stream.as_mut().poll_read(cx, &mut read) {
            Poll::Pending => break,
            Poll::Ready(Ok(())) if !read.filled().is_empty() => {
                buffers.incoming.extend(read.filled())
            }
            Poll::Ready(end) => buffers.end = Some(end.map_err(|error| error.kind())),
        }
        if let Some(reader) = buffers.reader.take() {
            reader.wake();
            guest.stirred.notify_one();
        }
    }
    Poll::Pending
}

struct Socket<S>(Arc<Mutex<Buffers>>, PhantomData<fn() -> S>);

impl<S: System> Stream for Socket<S> {}

impl<S> Drop for Socket<S> {
    fn drop(&mut self) {
        let mut buffers = lock(&self.0);
        buffers.dropped = true;
        wake(&mut buffers.mover);
    }
}

impl<S> AsyncRead for Socket<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let mut buffers = lock(&self.0);
        if !buffers.incoming.is_empty() {
            let room =
                buffer.initialize_unfilled_to(buffer.remaining().min(buffers.incoming.len()));
            return Poll::Ready(
                buffers
                    .incoming
                    .read(room)
                    .map(|count| buffer.advance(count)),
            );
        }
        buffers.reader = Some(cx.waker().clone());
        buffers
            .end
            .map_or(Poll::Pending, |end| Poll::Ready(end.map_err(Into::into)))
    }
}

impl<S: System> AsyncWrite for Socket<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if let Some(broken) = lock(&self.0).broken {
            return Poll::Ready(Err(broken.into()));
        }
        Guest::<S>::current().inspect(|guest| guest.stand_at(Point::Before(SEND), None));
        let Some(guest) = Guest::<S>::current() else {
            return Poll::Pending;
        };
        {
            let mut buffers = lock(&self.0);
            buffers.outgoing.extend(bytes);
            wake(&mut buffers.mover);
        }
        guest.stand_at(Point::After(SEND), None);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut buffers = lock(&self.0);
        buffers.wants_shutdown = buffers.broken.replace(ErrorKind::BrokenPipe).is_none();
        wake(&mut buffers.mover);
        Poll::Ready(Ok(()))
    }
}
