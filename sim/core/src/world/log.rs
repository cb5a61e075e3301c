//! Collects `tracing` output, stamped with simulated time and the node that was running.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tracing::Dispatch;
use tracing::subscriber::{DefaultGuard, NoSubscriber};
use tracing_subscriber::EnvFilter;

use crate::ledger::Node;

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Lines>>);

#[derive(Default)]
struct Lines {
    at: Duration,
    position: usize,
    node: Option<Node>,
    lines: Vec<LogLine>,
}

/// Keeps this thread's events going to the log.
pub struct Subscribed {
    _current: DefaultGuard,
    /// While there is only one dispatcher, `tracing` lets any thread's filter silence a call site
    /// for all threads.
    _second: Dispatch,
}

impl Log {
    pub fn start(filter: &str) -> (Self, Subscribed) {
        let log = Self::default();
        let writer = log.clone();
        let _second = Dispatch::new(NoSubscriber::new());
        let subscriber = tracing_subscriber::fmt()
            .with_env_filter(EnvFilter::builder().parse_lossy(filter))
            .with_writer(move || writer.clone())
            .with_ansi(false)
            .without_time()
            .finish();
        let _current = tracing::subscriber::set_default(subscriber);
        (log, Subscribed { _current, _second })
    }

    /// Says who is about to run, and when.
    pub fn running(&self, node: Option<Node>, at: Duration) {
        let mut lines = self.lines();
        (lines.node, lines.at) = (node, at);
    }

    /// Says how long the ledger now is.
    pub fn recorded(&self, position: usize) {
        self.lines().position = position;
    }

    pub fn take(&self) -> Vec<LogLine> {
        std::mem::take(&mut self.lines().lines)
    }

    fn lines(&self) -> MutexGuard<'_, Lines> {
        self.0.lock().expect("nothing panics while holding the log")
    }
}

/// The formatter writes each event in one piece.
impl io::Write for Log {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let mut lines = self.lines();
        let line = LogLine {
            at: lines.at,
            position: lines.position,
            node: lines.node,
            text: String::from_utf8_lossy(event).trim().to_owned(),
        };
        lines.lines.push(line);
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// One `tracing` event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogLine {
    pub at: Duration,
    /// How many ledger events came before it.
    pub position: usize,
    /// The node that was running, if any.
    pub node: Option<Node>,
    /// Level, target, message and fields.
    pub text: String,
}
