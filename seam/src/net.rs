//! TCP. An address is `host:port`, and in simulation a node's name is its host.

use std::{
    io,
    net::SocketAddr,
    pin::Pin,
    task::{Context, Poll},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

#[cfg(feature = "simulation")]
use crate::simulation;

/// A listening port.
pub struct TcpListener(Port);

enum Port {
    Real(tokio::net::TcpListener),
    #[cfg(feature = "simulation")]
    Simulated(Box<dyn simulation::Listener>),
}

impl TcpListener {
    pub async fn bind(address: &str) -> io::Result<Self> {
        #[cfg(feature = "simulation")]
        if let Some(bound) = simulation::current().map(|machine| machine.listen(address)) {
            return bound.await.map(Port::Simulated).map(Self);
        }
        tokio::net::TcpListener::bind(address)
            .await
            .map(Port::Real)
            .map(Self)
    }

    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        match &self.0 {
            Port::Real(port) => {
                let (stream, peer) = port.accept().await?;
                Ok((TcpStream::real(stream)?, peer))
            }
            #[cfg(feature = "simulation")]
            Port::Simulated(port) => {
                let (stream, peer) = std::future::poll_fn(|cx| port.poll_accept(cx)).await?;
                Ok((TcpStream(End::Simulated(stream)), peer))
            }
        }
    }
}

/// One end of a connection. It sends without delay, as with `TCP_NODELAY`.
pub struct TcpStream(End);

enum End {
    Real(tokio::net::TcpStream),
    #[cfg(feature = "simulation")]
    Simulated(Box<dyn simulation::Stream>),
}

impl TcpStream {
    pub async fn connect(address: &str) -> io::Result<Self> {
        #[cfg(feature = "simulation")]
        if let Some(dialled) = simulation::current().map(|machine| machine.connect(address)) {
            return dialled.await.map(End::Simulated).map(Self);
        }
        Self::real(tokio::net::TcpStream::connect(address).await?)
    }

    fn real(stream: tokio::net::TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true).map(|()| Self(End::Real(stream)))
    }
}

macro_rules! either {
    ($this:expr, $method:ident($($argument:expr),*)) => {
        match &mut $this.get_mut().0 {
            End::Real(stream) => Pin::new(stream).$method($($argument),*),
            #[cfg(feature = "simulation")]
            End::Simulated(stream) => Pin::new(stream).$method($($argument),*),
        }
    };
}

impl AsyncRead for TcpStream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        either!(self, poll_read(cx, buffer))
    }
}

impl AsyncWrite for TcpStream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        either!(self, poll_write(cx, bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        either!(self, poll_flush(cx))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        either!(self, poll_shutdown(cx))
    }
}
