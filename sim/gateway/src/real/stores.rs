//! A hosted node's real stores, wrapped so that the harness learns of every change.

use pinfall_gateway::env::Write;
use std::io;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use pinfall_gateway::env::{
    Clock, Database, Edge, Env, Files, LocalBoxFuture, Migration, Op, StoreError, TxBody, TxOutput,
};
use tokio::sync::Mutex;

use super::changes;
use super::link::{FileCall, Leg, Note};
use crate::ledger::{Node, Store};

/// How long a call waits for a cut link before it fails: as long as it waits for the write lock.
const PATIENCE: Duration = Duration::from_secs(5);
const ASK_EVERY: Duration = Duration::from_millis(50);

type Outcome<T = TxOutput> = Result<T, StoreError>;

pub(super) fn observe(env: Env, boot: u32) -> Env {
    let database = |real: &Rc<dyn Database>, store| {
        Rc::new(Observed {
            real: real.clone(),
            store,
            boot,
            clock: env.clock.clone(),
        })
    };
    Env {
        authority: database(&env.authority, Store::Shared),
        // Every node has the same tables.
        local: database(&env.local, Store::Local(Node(0))),
        files: Rc::new(Receipts {
            real: env.files.clone(),
            turn: Arc::default(),
        }),
        ..env
    }
}

struct Observed {
    real: Rc<dyn Database>,
    store: Store,
    boot: u32,
    clock: Rc<dyn Clock>,
}

impl Observed {
    /// The authority is a file, which no proxy can stand in front of. So its partitions are here.
    async fn reach<T>(&self, call: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        if self.store != Store::Shared {
            return call.await;
        }
        self.travel(Leg::There).await?;
        let outcome = call.await;
        if let Err(StoreError::Unavailable(_)) = outcome {
            Note::AuthorityFailed(Leg::There).tell();
        }
        self.travel(Leg::Back).await?;
        outcome
    }

    async fn travel(&self, leg: Leg) -> Outcome<()> {
        let deadline = self.clock.now() + PATIENCE;
        while Note::IsCut(leg).tell() {
            if self.clock.now() >= deadline {
                Note::AuthorityFailed(leg).tell();
                return Err(StoreError::Unavailable("the authority is cut off".into()));
            }
            self.clock.sleep(ASK_EVERY).await;
        }
        Ok(())
    }
}

impl Database for Observed {
    fn migrate(&self, migration: Migration) -> LocalBoxFuture<'_, Outcome<()>> {
        let store = self.store;
        Box::pin(self.reach(self.real.migrate(Box::new(move |connection| {
            migration(connection)?;
            Ok(changes::start_logging(connection, store)?)
        }))))
    }

    fn read(&self, body: TxBody) -> LocalBoxFuture<'_, Outcome> {
        Box::pin(self.reach(self.real.read(body)))
    }

    fn write(&self, write: Write, body: TxBody) -> LocalBoxFuture<'_, Outcome> {
        let op = write.op;
        let boot = self.boot;
        let signed: TxBody = Box::new(move |tx| {
            let output = body(tx)?;
            changes::sign(tx.sql, Some(boot), tx.now.0)?;
            Ok(output)
        });
        Box::pin(async move {
            Note::Operation(op, Edge::Before).tell();
            let outcome = self.reach(self.real.write(write, signed)).await;
            Note::Operation(op, Edge::After).tell();
            outcome
        })
    }

    fn scrub(&self) -> LocalBoxFuture<'_, Outcome<()>> {
        Box::pin(self.reach(self.real.scrub()))
    }
}

struct Receipts {
    real: Rc<dyn Files>,
    /// The disk thread takes calls singly anyway. This keeps the next from seeing a change that
    /// the harness has not yet been told of.
    turn: Arc<Mutex<()>>,
}

type Pending<'a, T = ()> = LocalBoxFuture<'a, io::Result<T>>;

impl Receipts {
    fn inspect<'a, T: 'a>(&'a self, look: Pending<'a, T>) -> Pending<'a, T> {
        Box::pin(async {
            let _turn = self.turn.lock().await;
            look.await
        })
    }

    fn change(&self, op: Op, call: FileCall, data: &[u8]) -> Pending<'_> {
        let (real, data) = (self.real.clone(), data.to_vec());
        Box::pin(async move {
            Note::Operation(op, Edge::Before).tell();
            let turn = self.turn.clone().lock_owned().await;
            // A call goes on if its caller gives up, so its report must too.
            let outcome = tokio::task::spawn_local(async move {
                Note::Changing(call.clone()).tell();
                let outcome = match &call {
                    FileCall::CreateDir(dir) => real.create_dir(dir).await,
                    FileCall::Write(file) => real.write(file, &data).await,
                    FileCall::SyncFile(file) => real.sync_file(file).await,
                    FileCall::Rename(from, to) => real.rename(from, to).await,
                    FileCall::Remove(file) => real.remove(file).await,
                    FileCall::SyncDir(dir) => real.sync_dir(dir).await,
                };
                Note::Changed(outcome.is_ok()).tell();
                drop(turn);
                outcome
            });
            let outcome = outcome.await?;
            Note::Operation(op, Edge::After).tell();
            outcome
        })
    }
}

impl Files for Receipts {
    fn create_dir<'a>(&'a self, dir: &'a Path) -> Pending<'a> {
        self.change(Op::CreateDir, FileCall::CreateDir(dir.into()), &[])
    }

    fn list<'a>(&'a self, dir: &'a Path) -> Pending<'a, Vec<String>> {
        self.inspect(self.real.list(dir))
    }

    fn read<'a>(&'a self, file: &'a Path) -> Pending<'a, Vec<u8>> {
        self.inspect(self.real.read(file))
    }

    fn write<'a>(&'a self, file: &'a Path, data: &'a [u8]) -> Pending<'a> {
        self.change(Op::WriteFile, FileCall::Write(file.into()), data)
    }

    fn sync_file<'a>(&'a self, file: &'a Path) -> Pending<'a> {
        self.change(Op::SyncFile, FileCall::SyncFile(file.into()), &[])
    }

    fn rename<'a>(&'a self, from: &'a Path, to: &'a Path) -> Pending<'a> {
        let call = FileCall::Rename(from.into(), to.into());
        self.change(Op::RenameFile, call, &[])
    }

    fn remove<'a>(&'a self, file: &'a Path) -> Pending<'a> {
        self.change(Op::RemoveFile, FileCall::Remove(file.into()), &[])
    }

    fn sync_dir<'a>(&'a self, dir: &'a Path) -> Pending<'a> {
        self.change(Op::SyncDir, FileCall::SyncDir(dir.into()), &[])
    }
}
