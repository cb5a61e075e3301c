//! What machines keep across boots: databases and receipt files. Every change reaches the ledger.

mod directory;
mod sqlite;

use bytes::Bytes;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rusqlite::Connection;

pub(super) use self::directory::{Directory, Volatile};
pub(super) use self::sqlite::Sqlite;
use super::World;
use crate::ledger::{Boot, Commit, Event, FileChange, Node, Store};
use crate::scenario::StepId;
use pinfall_core::world::START_UNIX_MS;

/// A receipt that a step has damaged, and its backup.
#[derive(Clone)]
pub(super) struct Damage {
    node: Node,
    path: String,
    sound: Bytes,
}

impl Damage {
    /// A torn write: never valid JSON.
    fn rubbish(&self) -> Bytes {
        self.sound.slice(..self.sound.len() / 2)
    }
}

impl World {
    pub(super) fn sqlite(&self, store: Store) -> &Sqlite {
        match store {
            Store::Shared => &self.own.authority,
            Store::Local(node) => &self.stores(node).database,
        }
    }

    /// The harness's own transaction on the authority, which no fault touches. `None` until a node
    /// has created the tables.
    pub fn authority<T>(&self, body: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Option<T> {
        if let Some(real) = self.real() {
            return real.authority(body);
        }
        let output = self
            .own
            .authority
            .is_migrated()
            .then(|| self.own.authority.write(body))?;
        let wall_ms = START_UNIX_MS + self.now().as_millis() as i64;
        self.record_commit(Store::Shared, None, wall_ms);
        Some(output.expect("the harness's SQL fits the schema"))
    }

    /// As [`Self::authority`], for a `body` that only reads.
    pub fn look_up<T>(&self, body: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Option<T> {
        if let Some(real) = self.real() {
            return real.authority(body);
        }
        let output = (self.own.authority.is_migrated()).then(|| self.own.authority.read(body))?;
        Some(output.expect("the harness's SQL fits the schema"))
    }

    /// Runs `body` on the authority, then undoes whatever it changed.
    pub fn rehearse_on_authority<T>(&self, body: impl FnOnce(&Connection) -> T) -> T {
        match self.real() {
            Some(real) => real.rehearse(body),
            None => self.own.authority.rehearse(body),
        }
    }

    pub(super) fn record_commit(&self, store: Store, by: Option<Boot>, wall_ms: i64) {
        let changes = self.sqlite(store).take_changes();
        if !changes.is_empty() {
            self.record(Event::Commit(Commit {
                store,
                by,
                wall_ms,
                changes,
            }));
        }
    }

    /// The boot is about to die. A commit whose sync failed comes back in each store that no other
    /// process has open, and so is recorded as the last thing to happen before the death.
    pub(super) fn bring_back_unsynced(&self, dying: Boot, power: bool) {
        let mut luck = self.rng("unsynced", dying.number.into());
        let is_last = self.up() == [dying.node];
        for store in [
            Some(Store::Local(dying.node)),
            is_last.then_some(Store::Shared),
        ]
        .into_iter()
        .flatten()
        {
            if let Some(by) = self.sqlite(store).recover(|| !power || luck.random()) {
                self.record_commit(store, Some(by), self.wall_ms(by.node));
            }
        }
    }

    pub(super) fn with_files<T>(
        &self,
        node: Node,
        by: Option<Boot>,
        act: impl FnOnce(&mut Directory) -> T,
    ) -> T {
        let (mut disk, mut volatile) = (
            self.machine(node).disk.borrow_mut(),
            self.stores(node).volatile.borrow_mut(),
        );
        let mut files = Directory {
            disk: &mut disk,
            volatile: &mut volatile,
            changes: Vec::new(),
        };
        let output = act(&mut files);
        for (path, change) in files.changes {
            self.record(Event::File {
                node,
                by,
                path,
                change,
            });
        }
        output
    }

    /// Durably puts a file, such as `<session id>/<delivery id>.json`, among a node's receipts.
    pub fn plant_file(&self, node: Node, path: &str, content: Bytes) {
        self.overwrite(node, path, content, FileChange::Planted);
    }

    fn overwrite(&self, node: Node, path: &str, content: Bytes, how: fn(Bytes) -> FileChange) {
        if let Some(real) = self.real() {
            real.overwrite(node, path, &content);
        }
        let change = how(content.clone());
        self.with_files(node, None, |files| files.overwrite(path, &content, change))
            .expect("no fault touches the harness's own writes");
    }

    /// Picks one of the node's sound receipts, if it has any.
    pub(super) fn choose_damage(&self, node: Node, step: StepId) -> Option<Damage> {
        let disk = self.machine(node).disk.borrow();
        let is_sound =
            |content: &[u8]| serde_json::from_slice::<serde::de::IgnoredAny>(content).is_ok();
        let sound = Vec::from_iter(
            disk.files()
                .filter(|(path, file)| !directory::is_temporary(path) && file.read(is_sound)),
        );
        let &(path, file) = sound.choose(&mut self.rng("damage", step.0))?;
        Some(Damage {
            node,
            path: path.to_owned(),
            sound: file.read(Bytes::copy_from_slice),
        })
    }

    pub(super) fn inflict(&self, damage: &Damage) {
        self.overwrite(
            damage.node,
            &damage.path,
            damage.rubbish(),
            FileChange::Damaged,
        );
    }

    /// Puts the backup in place, unless the damaged file has gone or been rebuilt.
    pub(super) fn restore(&self, damage: &Damage) {
        let found = self.with_files(damage.node, None, |files| files.read(&damage.path));
        if found.is_ok_and(|content| content == damage.rubbish()) {
            self.plant_file(damage.node, &damage.path, damage.sound.clone());
        }
    }
}
