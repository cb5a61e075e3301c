//! A stock simulator's sockets, seen through the state of the [`Links`].

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use futures_util::future::{Either, select};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::mpsc;

use super::Simulator;
use super::links::Links;
use crate::engine::{Accepted, Host, Listener, Stream};

pub(super) async fn listen<S: Simulator>(
    links: Rc<Links>,
    host: Host,
    port: u16,
) -> io::Result<Box<dyn Listener>> {
    let listener = S::bind(port).await?;
    let (backlog, accepted) = mpsc::unbounded_channel();
    // A kernel completes connections even while the program is too busy, or paused, to accept them.
    S::spawn(Box::pin(async move {
        while let Either::Right((Ok((stream, peer)), _)) =
            select(pin!(backlog.closed()), pin!(S::accept(&listener))).await
        {
            let _ = backlog.send((End::wrap(stream, &links, host, peer), peer));
        }
    }));
    Ok(Box::new(Backlog(accepted)))
}

pub(super) async fn connect<S: Simulator>(
    links: Rc<Links>,
    host: Host,
    to: SocketAddr,
) -> io::Result<Box<dyn Stream>> {
    let peer = Host::at(to.ip());
    links.open_both_ways(host, peer).await;
    let outcome = S::dial(to).await;
    let outcome = outcome.map(|stream| End::wrap(stream, &links, host, to));
    links.open_both_ways(host, peer).await;
    outcome
}

struct Backlog(mpsc::UnboundedReceiver<Accepted>);

impl Listener for Backlog {
    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Accepted>> {
        let accepted = ready!(self.0.poll_recv(cx));
        Poll::Ready(accepted.ok_or_else(|| ErrorKind::ConnectionAborted.into()))
    }
}

struct End<T> {
    stream: T,
    links: Rc<Links>,
    watcher: u64,
    /// Each host, and its count of resets when the connection was made.
    own: (Host, u32),
    peer: (Host, u32),
}

impl<T: Stream + 'static> End<T> {
    fn wrap(stream: T, links: &Rc<Links>, host: Host, peer: SocketAddr) -> Box<dyn Stream> {
        let [own, peer] = [host, Host::at(peer.ip())].map(|host| (host, links.resets(host)));
        Box::new(Self {
            stream,
            links: links.clone(),
            watcher: links.new_watcher(),
            own,
            peer,
        })
    }

    fn hears_peer(&self) -> bool {
        self.links.is_open(self.peer.0, self.own.0)
    }

    fn check_reset(&self) -> io::Result<()> {
        let was_reset = |(host, resets)| self.links.resets(host) != resets;
        if was_reset(self.own) || was_reset(self.peer) && self.hears_peer() {
            return Err(ErrorKind::ConnectionReset.into());
        }
        Ok(())
    }
}

impl<T> Drop for End<T> {
    fn drop(&mut self) {
        self.links.forget(self.watcher);
    }
}

impl<T: Stream + 'static> Stream for End<T> {
    fn local_address(&self) -> SocketAddr {
        self.stream.local_address()
    }
}

impl<T: Stream + 'static> AsyncRead for End<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.check_reset()?;
        self.links.watch(self.watcher, cx);
        if !self.hears_peer() {
            return Poll::Pending;
        }
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl<T: Stream + 'static> AsyncWrite for End<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.check_reset()?;
        // madsim sends at each flush, even an empty one: so flush here, and never on request.
        // A writer learns that its peer has gone by reading, where the links have their say.
        if let Ok(written) = ready!(Pin::new(&mut self.stream).poll_write(cx, bytes)) {
            let _ = Pin::new(&mut self.stream).poll_flush(cx);
            return Poll::Ready(Ok(written));
        }
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// On madsim the peer sees the end only once the stream is dropped.
    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.check_reset()?;
        Pin::new(&mut self.stream).poll_shutdown(cx).map(|_| Ok(()))
    }
}
