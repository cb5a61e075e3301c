//! The production [`Env`]: tokio, TCP and TLS, SQLite files, a receipt directory and an agent.
//!
//! It must be used inside a [`tokio::task::LocalSet`].
#![expect(
    clippy::disallowed_methods,
    reason = "this is where real clocks, threads and randomness come in"
)]

mod acp;
mod agent;
mod backup;
mod database;
mod dial;
mod files;
mod inbox;
mod network;
mod processes;
mod serve;
mod worker;

use std::fs::TryLockError;
use std::io;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::FutureExt;

pub(crate) use self::acp::AcpAgent;
pub(crate) use self::agent::AgentCommand;
pub use self::agent::Echo;
pub use self::backup::back_up;
pub use self::files::{create_private_dir, private_file};
pub use self::network::{BotApi, Endpoint, connect, running_node};
pub(crate) use self::processes::Program;
pub use self::serve::{serve, start_logging};
use super::{
    Agent, Clock, Edge, Env, Guards, LocalBoxFuture, Moment, Op, Probe, Random, Recovery, Tasks,
    Window,
};
use crate::ids::{WallTime, millis};

/// Where a node's stores and peers are.
pub struct Host {
    /// Holds the local stores, which one process owns at a time.
    pub data_dir: PathBuf,
    pub authority: PathBuf,
    pub endpoint: Endpoint,
    pub telegram: BotApi,
    pub agent: Rc<dyn Agent>,
}

impl Host {
    /// Creates whichever stores are missing, and locks the local ones until the process ends.
    pub fn open(self) -> io::Result<Env> {
        let receipts = self.data_dir.join("receipts");
        create_private_dir(&receipts).map_err(at(&receipts))?;
        lock_for_life(&self.data_dir).map_err(at(&self.data_dir))?;
        let open = |file: &Path| database::SqliteFile::open(file).map_err(at(file));
        let process = Rc::new(Process {
            started: Instant::now(),
        });
        Ok(Env {
            authority: Rc::new(open(&self.authority)?),
            local: Rc::new(open(&self.data_dir.join("local.db"))?),
            files: Rc::new(files::Directory::new(receipts)?),
            network: Rc::new(network::Tcp {
                endpoint: self.endpoint,
                telegram: self.telegram,
                data_dir: self.data_dir,
            }),
            agent: Rc::new(inbox::Inbox {
                root: self.authority.with_extension("files"),
                agent: self.agent,
            }),
            clock: process.clone(),
            random: process.clone(),
            tasks: process.clone(),
            probe: process,
        })
    }
}

fn lock_for_life(data_dir: &Path) -> io::Result<()> {
    let lock = private_file().open(data_dir.join("lock"))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => io::Error::other("another process is using these stores"),
        TryLockError::Error(error) => error,
    })?;
    // A disk thread may write until the process ends, so only that end may release the lock.
    std::mem::forget(lock);
    Ok(())
}

/// Adds what an error is about to its message.
fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

pub fn fill_random(bytes: &mut [u8]) {
    getrandom::fill(bytes).expect("the operating system supplies randomness");
}

fn wall_clock() -> WallTime {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    WallTime(millis(since_epoch))
}

/// The parts of the seam that need no set-up.
struct Process {
    started: Instant,
}

impl Clock for Process {
    fn now(&self) -> Moment {
        Moment(self.started.elapsed())
    }

    fn wall(&self) -> WallTime {
        wall_clock()
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep(duration))
    }
}

impl Random for Process {
    fn fill(&self, bytes: &mut [u8]) {
        fill_random(bytes);
    }
}

impl Tasks for Process {
    /// A node recovers from a crash, but not from quietly losing one task, so a panic is a crash.
    fn spawn(&self, task: LocalBoxFuture<'static, ()>) {
        const PANICKED: i32 = 101;
        tokio::task::spawn_local(async {
            if AssertUnwindSafe(task).catch_unwind().await.is_err() {
                std::process::exit(PANICKED);
            }
        });
    }
}

impl Probe for Process {
    fn window(&self, _: Window) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }

    fn call(&self, _: Op, _: Edge) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }

    fn recovered(&self, _: Recovery) {}

    fn guards(&self) -> Guards {
        Guards::default()
    }
}
