//! The seam: everything the gateway can reach outside itself.
//!
//! Production and simulation differ only in the [`Env`] they pass in. A node is single-threaded,
//! so nothing here is `Send` except transaction bodies, which may run on a disk thread.

mod labels;
mod probe;
pub mod real;

use std::any::Any;
use std::io;
use std::ops::Add;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

pub use futures_util::future::LocalBoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};

pub use self::labels::{Edge, Op, Recovery, Write};
pub use self::probe::{Guard, Guards, Probe, Window};
use crate::agent::{Invocation, TurnEnd};
use crate::ids::{Address, AdmissionKey, ConversationId, SessionId, WallTime};

#[derive(Clone)]
pub struct Env {
    pub clock: Rc<dyn Clock>,
    pub random: Rc<dyn Random>,
    pub tasks: Rc<dyn Tasks>,
    pub network: Rc<dyn Network>,
    /// The database that all nodes share.
    pub authority: Rc<dyn Database>,
    /// This node's own database.
    pub local: Rc<dyn Database>,
    /// This node's receipt directory.
    pub files: Rc<dyn Files>,
    pub agent: Rc<dyn Agent>,
    pub probe: Rc<dyn Probe>,
}

/// A reading of the monotonic clock, comparable only within one process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub Duration);

impl Moment {
    pub fn since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration))
    }
}

pub trait Clock {
    fn now(&self) -> Moment;
    fn wall(&self) -> WallTime;
    /// Ends once [`Clock::now`] has advanced by at least `duration`.
    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()>;
}

pub trait Random {
    fn fill(&self, bytes: &mut [u8]);
}

pub trait Tasks {
    /// The task lives until it ends or the process does.
    fn spawn(&self, task: LocalBoxFuture<'static, ()>);
}

pub trait Io: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Io for T {}

pub type Stream = Box<dyn Io>;

pub trait Network {
    /// Opens this node's one socket.
    fn listen(&self) -> LocalBoxFuture<'_, io::Result<Box<dyn Listener>>>;
    fn connect<'a>(&'a self, node: &'a Address) -> LocalBoxFuture<'a, io::Result<Stream>>;
    /// Connects to the Bot API server, TLS handshake included. An error means nothing was sent.
    fn connect_telegram(&self) -> LocalBoxFuture<'_, io::Result<Stream>>;
}

pub trait Listener {
    /// The address that other nodes can reach.
    fn address(&self) -> Address;
    fn accept(&mut self) -> LocalBoxFuture<'_, io::Result<Stream>>;
}

/// What a transaction body can see.
pub struct Tx<'a> {
    pub sql: &'a rusqlite::Connection,
    /// The calling node's wall clock at the instant the transaction is applied.
    pub now: WallTime,
}

pub type TxOutput = Box<dyn Any + Send>;
/// Commits if it returns `Ok`, and rolls back otherwise.
pub type TxBody = Box<dyn FnOnce(&Tx) -> Result<TxOutput, StoreError> + Send>;
/// Runs outside any transaction, since it begins its own.
pub type Migration = Box<dyn FnOnce(&mut rusqlite::Connection) -> Result<(), StoreError> + Send>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// After this a write may or may not have committed, but it will not commit later.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// The commit does not show, but a restart may bring it back, until a later one succeeds.
    #[error("the store could not sync: {0}")]
    Unsynced(String),
    #[error("the store failed: {0}")]
    Sql(#[from] rusqlite::Error),
    /// The body chose to roll back.
    #[error("{0}")]
    Refused(#[from] crate::protocol::Refused),
}

/// Connections need room for [`CACHED_STATEMENTS`] prepared statements.
pub trait Database {
    /// Called before any write. Changes nothing when the schema is current.
    fn migrate(&self, migration: Migration) -> LocalBoxFuture<'_, Result<(), StoreError>>;
    fn read(&self, body: TxBody) -> LocalBoxFuture<'_, Result<TxOutput, StoreError>>;
    fn write(&self, write: Write, body: TxBody)
    -> LocalBoxFuture<'_, Result<TxOutput, StoreError>>;
    /// Leaves no trace of deleted rows in the store's files.
    fn scrub(&self) -> LocalBoxFuture<'_, Result<(), StoreError>>;
}

pub const CACHED_STATEMENTS: usize = 256;

/// Paths are relative to the receipt directory, which exists and is itself the empty path.
/// A receipt is `<session id>/<delivery id>.json`, first written as `<delivery id>.tmp`.
pub trait Files {
    /// Succeeds if the directory exists already.
    #[track_caller]
    fn create_dir<'a>(&'a self, dir: &'a Path) -> LocalBoxFuture<'a, io::Result<()>>;
    /// The names in a directory, sorted.
    fn list<'a>(&'a self, dir: &'a Path) -> LocalBoxFuture<'a, io::Result<Vec<String>>>;
    fn read<'a>(&'a self, file: &'a Path) -> LocalBoxFuture<'a, io::Result<Vec<u8>>>;
    /// Creates or truncates, without syncing.
    #[track_caller]
    fn write<'a>(&'a self, file: &'a Path, data: &'a [u8]) -> LocalBoxFuture<'a, io::Result<()>>;
    #[track_caller]
    fn sync_file<'a>(&'a self, file: &'a Path) -> LocalBoxFuture<'a, io::Result<()>>;
    #[track_caller]
    fn rename<'a>(&'a self, from: &'a Path, to: &'a Path) -> LocalBoxFuture<'a, io::Result<()>>;
    #[track_caller]
    fn remove<'a>(&'a self, file: &'a Path) -> LocalBoxFuture<'a, io::Result<()>>;
    #[track_caller]
    fn sync_dir<'a>(&'a self, dir: &'a Path) -> LocalBoxFuture<'a, io::Result<()>>;
}

pub trait Agent {
    /// Runs one turn, or one continuation of a parked turn. It may be dropped, and `stop` follows.
    fn invoke<'a>(
        &'a self,
        invocation: Invocation,
        reports: &'a dyn Reports,
    ) -> LocalBoxFuture<'a, TurnEnd>;
    /// Returns once nothing is left running of a turn, be it one that an earlier process invoked.
    fn stop<'a>(&'a self, session: &'a SessionId, key: &'a AdmissionKey) -> LocalBoxFuture<'a, ()>;
    /// Ends whatever lives on between the session's turns. It has closed, or is about to move.
    fn release<'a>(&'a self, _: &'a SessionId) -> LocalBoxFuture<'a, ()> {
        Box::pin(async {})
    }
    /// Removes the files that a deleted session was given.
    fn erase<'a>(&'a self, _: &'a SessionId) -> LocalBoxFuture<'a, io::Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

/// What an agent tells the gateway during a turn.
pub trait Reports {
    /// For the progress message.
    fn doing(&self, what: &str);
    /// It has begun a conversation, in place of any that it was given. Returns once that is stored.
    fn began(&self, conversation: ConversationId) -> LocalBoxFuture<'_, ()>;
}

/// For an invocation that no gateway waits on.
pub struct Unheard;

impl Reports for Unheard {
    fn doing(&self, _: &str) {}

    fn began(&self, _: ConversationId) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }
}
