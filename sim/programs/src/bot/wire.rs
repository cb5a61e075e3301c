//! A real socket in a simulated world, which looks at it whenever the bot has come to rest.

use std::{
    cell::RefCell,
    io::{self, ErrorKind, Read, Write},
    net::{Shutdown, TcpStream},
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, Waker},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    sync::Notify,
};

/// What all of a bot's connections share.
#[derive(Default)]
pub struct Wires {
    waiting: RefCell<Vec<Waker>>,
    /// Something has happened that may have woken the bot.
    pub stirred: Notify,
}

impl Wires {
    pub fn wake_all(&self) {
        self.waiting.take().into_iter().for_each(Waker::wake);
    }
}

pub struct Wire {
    stream: TcpStream,
    wires: Rc<Wires>,
}

impl Wire {
    pub fn new(stream: TcpStream, wires: Rc<Wires>) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, wires })
    }

    fn attempt(&self, cx: &Context<'_>, outcome: io::Result<usize>) -> Poll<io::Result<usize>> {
        if outcome
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        {
            self.wires.waiting.borrow_mut().push(cx.waker().clone());
            return Poll::Pending;
        }
        self.wires.stirred.notify_one();
        Poll::Ready(outcome)
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let outcome = (&self.stream).read(buffer.initialize_unfilled());
        self.attempt(cx, outcome)
            .map_ok(|length| buffer.advance(length))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.attempt(cx, (&self.stream).write(bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl Drop for Wire {
    /// Closing is not enough: another thread's child may hold a copy until it starts its program.
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Both);
        self.wires.stirred.notify_one();
    }
}
