//! A process's sockets: the engine's, but still while it is paused and mute once it is dead.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pinfall_gateway::env::{self, LocalBoxFuture};
use pinfall_gateway::ids::Address;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::Seam;
use crate::ledger::Event;
use crate::world::actors;
use crate::world::handle::{TELEGRAM_PORT, Writer, port_of};
use pinfall_core::{engine, world::SERVICE};

const CLOSED_PORT: u16 = 9;

impl Seam {
    async fn dial(&self, to: SocketAddr) -> io::Result<Socket> {
        let host = self.world.host(self.node());
        let connect = self.world.engine.connect(host, to);
        Ok(self.adopt(self.process.while_running(connect).await?))
    }

    fn adopt(&self, stream: Box<dyn engine::Stream>) -> Socket {
        Socket {
            seam: self.clone(),
            stream,
            known_to_telegram_as: None,
        }
    }

    /// Addresses are `<node>:<port>`.
    fn look_up(&self, address: &Address) -> Option<SocketAddr> {
        let (name, port) = address.as_str().rsplit_once(':')?;
        let host = self.world.host(self.world.node_named(name)?);
        Some(host.address(port.parse().ok()?))
    }
}

impl env::Network for Seam {
    fn listen(&self) -> LocalBoxFuture<'_, io::Result<Box<dyn env::Listener>>> {
        Box::pin(self.process.while_running(async {
            let host = self.world.host(self.node());
            let port = port_of(self.process.boot.number);
            let listener = self.world.engine.listen(host, port).await?;
            Ok(Box::new(Port(self.clone(), listener)) as _)
        }))
    }

    fn connect<'a>(&'a self, node: &'a Address) -> LocalBoxFuture<'a, io::Result<env::Stream>> {
        Box::pin(async {
            let to = self.look_up(node).ok_or(io::ErrorKind::HostUnreachable)?;
            Ok(Box::new(self.dial(to).await?) as _)
        })
    }

    fn connect_telegram(&self) -> LocalBoxFuture<'_, io::Result<env::Stream>> {
        Box::pin(async {
            self.process.running().await;
            let calling = self.world.stores(self.node()).calling.take();
            let refused = calling.filter(|op| actors::refuses_connection(&self.world, *op));
            if let Some(op) = refused {
                let (boot, name) = (self.process.boot, op.into());
                self.world.record(Event::ConnectionRefused { boot, name });
            }
            let port = refused.map_or(TELEGRAM_PORT, |_| CLOSED_PORT);
            let mut socket = self.dial(SERVICE.address(port)).await?;
            socket.known_to_telegram_as = Some(socket.stream.local_address());
            Ok(Box::new(socket) as _)
        })
    }
}

struct Port(Seam, Box<dyn engine::Listener>);

impl env::Listener for Port {
    fn address(&self) -> Address {
        let Seam { world, process, .. } = &self.0;
        let (name, port) = (world.name(process.boot.node), port_of(process.boot.number));
        format!("{name}:{port}").as_str().into()
    }

    fn accept(&mut self) -> LocalBoxFuture<'_, io::Result<env::Stream>> {
        Box::pin(async {
            let (stream, _) = self.0.process.while_running(self.1.accept()).await?;
            Ok(Box::new(self.0.adopt(stream)) as _)
        })
    }
}

struct Socket {
    seam: Seam,
    stream: Box<dyn engine::Stream>,
    known_to_telegram_as: Option<SocketAddr>,
}

impl Socket {
    /// A request can reach Telegram long after it was written, and after its writer has died.
    fn sign(&self) {
        let Seam { world, process, .. } = &self.seam;
        if let Some(address) = self.known_to_telegram_as {
            let (boot, at) = (process.boot, world.now());
            world
                .own
                .writers
                .borrow_mut()
                .insert(address, Writer { boot, at });
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.seam.process.poll_running(cx));
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.seam.process.poll_running(cx));
        self.sign();
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.seam.process.poll_running(cx));
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.seam.process.poll_running(cx));
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
