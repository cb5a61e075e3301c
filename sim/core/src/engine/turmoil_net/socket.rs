//! turmoil-net's sockets, each tied to its host.
//!
//! turmoil-net sends every socket call, drops included, to whichever kernel is current.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use turmoil_net::shim::tokio::net::{TcpListener, TcpStream};

use super::network::Network;
use crate::engine::{Accepted, Host, Listener, Stream};

/// The most that one read takes: turmoil-net zeroes all the room that it is offered, on every poll.
const READ_BYTES: usize = 1536;

/// Something that makes socket calls when it is used or dropped.
struct OnHost<T> {
    inner: T,
    host: Host,
    network: Rc<Network>,
}

impl<T> OnHost<T> {
    fn new(network: &Rc<Network>, host: Host, inner: T) -> Self {
        let network = network.clone();
        Self {
            inner,
            host,
            network,
        }
    }

    fn receiving(&mut self) -> &mut T {
        self.network.enter(self.host);
        &mut self.inner
    }

    fn sending(&mut self) -> &mut T {
        self.network.stir();
        self.receiving()
    }
}

impl<T> Drop for OnHost<T> {
    fn drop(&mut self) {
        self.sending();
    }
}

pub(super) async fn listen(
    network: Rc<Network>,
    host: Host,
    port: u16,
) -> io::Result<Box<dyn Listener>> {
    network.enter(host);
    let listener = TcpListener::bind(host.address(port)).await?;
    Ok(Box::new(OnHost::new(&network, host, listener)))
}

pub(super) async fn connect(
    network: Rc<Network>,
    host: Host,
    to: SocketAddr,
) -> io::Result<Box<dyn Stream>> {
    let mut attempt = OnHost::new(&network, host, Box::pin(TcpStream::connect(to)));
    let stream = poll_fn(|cx| attempt.sending().as_mut().poll(cx)).await?;
    Ok(Box::new(OnHost::new(&network, host, stream)))
}

impl Listener for OnHost<TcpListener> {
    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Accepted>> {
        let (stream, peer) = ready!(self.receiving().poll_accept(cx))?;
        let stream = OnHost::new(&self.network, self.host, stream);
        Poll::Ready(Ok((Box::new(stream), peer)))
    }
}

impl Stream for OnHost<TcpStream> {
    fn local_address(&self) -> SocketAddr {
        self.network.enter(self.host);
        self.inner.local_addr().expect("a connection is bound")
    }
}

impl AsyncRead for OnHost<TcpStream> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining().min(READ_BYTES);
        let mut offered = ReadBuf::new(buffer.initialize_unfilled_to(room));
        ready!(Pin::new(self.receiving()).poll_read(cx, &mut offered))?;
        let read = offered.filled().len();
        buffer.advance(read);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for OnHost<TcpStream> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(self.sending()).poll_write(cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(self.sending()).poll_shutdown(cx)
    }
}
