//! Brings what happened in real SQLite files and receipt directories into the ledger.
//!
//! A hosted node tells the harness before each write and outward call, and the harness reads every
//! log of changes before it records anything else. So no event precedes a commit that caused it.

use std::cell::{Cell, OnceCell};
use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, Result};

use super::{Real, config};
use crate::ledger::{Boot, Commit, Event, Node, Store};
use crate::real::changes;
use crate::real::link::FileCall;
use crate::scenario::Plan;
use crate::world::World;

pub(super) struct Database {
    store: Store,
    path: PathBuf,
    connection: OnceCell<Connection>,
    /// Where the last transaction in the ledger ended.
    last_change: Cell<i64>,
}

impl Database {
    pub fn all(folder: &Path, plan: &Plan) -> Vec<Self> {
        let local = |node| {
            let path = config::data_dir(folder, node).join("local.db");
            (Store::Local(node), path)
        };
        let locals = (0..plan.setup.cluster.nodes.len() as u8)
            .map(Node)
            .map(local);
        let all = [(Store::Shared, config::authority(folder))].into_iter();
        all.chain(locals)
            .map(|(store, path)| Self {
                store,
                path,
                connection: OnceCell::new(),
                last_change: Cell::new(0),
            })
            .collect()
    }

    /// `None` until a node has made the tables and turned to WAL mode, in which readers hinder
    /// nobody.
    fn connection(&self) -> Option<&Connection> {
        self.connection.get().or_else(|| {
            let mut wal = self.path.clone().into_os_string();
            wal.push("-wal");
            Path::new(&wal).exists().then(|| {
                let open = || Connection::open(&self.path).expect("a node's database opens");
                self.connection.get_or_init(open)
            })
        })
    }
}

impl Real {
    /// Records the transactions that have committed since the last call.
    pub fn catch_up(&self, world: &World) {
        if self.gateway.is_some() {
            return;
        }
        for database in &self.databases {
            let (store, Some(sql)) = (database.store, database.connection()) else {
                continue;
            };
            let logged = changes::since(sql, store, database.last_change.get());
            for logged in logged.expect("a node's database can be read") {
                database.last_change.set(logged.last_change);
                let by = logged.boot.map(|number| {
                    let mut boots = world.nodes().filter_map(|node| world.boot_of(node));
                    let boot = boots.find(|boot| boot.number == number);
                    boot.expect("a boot's commits are recorded before its end")
                });
                world.append(Event::Commit(Commit {
                    store,
                    by,
                    wall_ms: logged.wall_ms,
                    changes: logged.changes,
                }));
            }
        }
    }

    /// The harness's own transaction on the authority. `None` until that has its tables.
    pub fn authority<T>(&self, body: impl FnOnce(&Connection) -> Result<T>) -> Option<T> {
        let sql = self.databases[0].connection()?;
        let transact = || {
            let (before, transaction) = (sql.total_changes(), sql.unchecked_transaction()?);
            let output = body(sql)?;
            if sql.total_changes() > before {
                changes::sign(sql, None, 0)?;
            }
            transaction.commit().map(|()| output)
        };
        Some(transact().expect("no paused node holds the authority's write lock"))
    }

    /// Runs `body` on the authority, then undoes whatever it changed.
    pub fn rehearse<T>(&self, body: impl FnOnce(&Connection) -> T) -> T {
        let sql = self.databases[0].connection();
        let undone = sql.and_then(|sql| sql.unchecked_transaction().ok());
        body(&undone.expect("the authority has its tables"))
    }

    fn receipts(&self, node: Node) -> PathBuf {
        config::data_dir(&self.folder, node).join("receipts")
    }

    /// Replaces one of a node's receipts at a stroke.
    pub fn overwrite(&self, node: Node, path: &str, content: &[u8]) {
        let draft = self.folder.join("draft");
        fs::write(&draft, content)
            .and_then(|()| fs::rename(draft, self.receipts(node).join(path)))
            .expect("the run's folder can be written to");
    }

    /// Repeats a node's call on the world's model of its directory, which tells the ledger what
    /// became visible or durable. Where the call failed or was cut short, the real directory decides.
    pub(super) fn mirror(&self, world: &World, boot: Boot, call: &FileCall, succeeded: bool) {
        let root = self.receipts(boot.node);
        let exists = |path: &Path| root.join(path).exists();
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mirrored = world.with_files(boot.node, Some(boot), |files| match call {
            FileCall::CreateDir(dir) if exists(dir) => files.create_dir(&text(dir)),
            FileCall::Write(file) if exists(file) => {
                files.write(&text(file), &fs::read(root.join(file))?)
            }
            FileCall::Rename(from, to) if !exists(from) => files.rename(&text(from), &text(to)),
            FileCall::Remove(file) if !exists(file) => files.remove(&text(file)),
            FileCall::SyncFile(file) if succeeded => files.sync_file(&text(file)),
            FileCall::SyncDir(dir) if succeeded => files.sync_dir(&text(dir)),
            _ => Ok(()),
        });
        // A call on a file that never was fails in both.
        if succeeded {
            mirrored.expect("the model of the directory agrees with the real one");
        }
    }
}
