//! A session's local state as one value: sealing it, installing it elsewhere, purging it.

use std::collections::BTreeMap;

use rusqlite::types::Value;
use serde::{Deserialize, Serialize};

use super::locked::{Fence, LockedMailbox, MailboxRow};
use super::receipt_files::{disk_error, file_name};
use super::{Mail, Owner, hold};
use crate::env::{Guard, Op, Recovery, Tx, Window};
use crate::ids::{BindingNumber, Generation, MoveId, SessionId};
use crate::protocol::Refusal;
use crate::runtime::{Result, TxResult};

/// Copied row for row, whatever their columns. The hold travels on its own.
const TABLES: [&str; 7] = [
    "admissions",
    "transcript",
    "outcomes",
    "commands",
    "outbox",
    "retired",
    "conversations",
];

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    binding: BindingNumber,
    legacy: bool,
    /// A snapshot that an earlier version staged has fewer tables, and fewer columns.
    tables: Vec<Vec<Vec<Cell>>>,
    files: BTreeMap<String, File>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Cell {
    Null,
    Integer(i64),
    Text(String),
}

/// Byte for byte, since a damaged receipt is evidence too.
#[derive(Debug, Serialize, Deserialize)]
struct File(#[serde(with = "hex")] Vec<u8>);

fn dump(tx: &Tx, session: &SessionId) -> TxResult<Vec<Vec<Vec<Cell>>>> {
    let mut tables = vec![Vec::new(); TABLES.len()];
    for (table, rows) in TABLES.iter().zip(&mut tables) {
        let mut select = tx
            .sql
            .prepare_cached(&format!("SELECT * FROM {table} WHERE session = ?"))?;
        let columns = select.column_count();
        let cell = |row: &rusqlite::Row, column| {
            Ok(match row.get(column)? {
                Value::Null => Cell::Null,
                Value::Integer(number) => Cell::Integer(number),
                _ => Cell::Text(row.get(column)?),
            })
        };
        let cells = select.query_map([session], |row| {
            (0..columns).map(|at| cell(row, at)).collect()
        })?;
        *rows = cells.collect::<rusqlite::Result<_>>()?;
    }
    Ok(tables)
}

fn insert(tx: &Tx, table: &str, mut row: Vec<Cell>) -> TxResult<()> {
    let columns = tx
        .sql
        .prepare_cached(&format!("SELECT * FROM {table}"))?
        .column_count();
    row.resize(columns.max(row.len()), Cell::Null);
    let sql = format!(
        "INSERT INTO {table} VALUES ({})",
        vec!["?"; row.len()].join(", ")
    );
    let values = row.into_iter().map(|cell| match cell {
        Cell::Null => Value::Null,
        Cell::Integer(number) => Value::Integer(number),
        Cell::Text(text) => Value::Text(text),
    });
    tx.run(&sql, rusqlite::params_from_iter(values))?;
    Ok(())
}

fn delete_rows(tx: &Tx, session: &SessionId) -> TxResult<()> {
    for table in TABLES.iter().chain(&["hold"]) {
        tx.run(&format!("DELETE FROM {table} WHERE session = ?"), [session])?;
    }
    Ok(())
}

impl Snapshot {
    /// File names come from another node, and must stay inside the session's directory.
    pub fn is_safe(&self) -> bool {
        self.files
            .keys()
            .all(|name| std::path::Path::new(name).file_name() == Some(name.as_ref()))
    }

    fn drop_finished_deliveries(&mut self) {
        self.tables[0].retain(|row| match row.as_slice() {
            [_, _, _, Cell::Text(id), .., Cell::Text(_result)] => {
                self.files.remove(&file_name(&id.as_str().into()));
                false
            }
            _ => true,
        });
    }
}

impl Owner {
    /// Closes the local fence, and returns what it froze.
    pub async fn seal(&self, id: &MoveId) -> Result<Snapshot> {
        let env = self.env();
        let mut locked = self.lock_open().await?;
        locked.remove_leftovers().await?;
        self.release_agent().await;
        let sealed = MailboxRow {
            fence: Fence::Sealed,
            moving: Some(id.clone()),
            ..locked.row.clone()
        };
        locked.set_row(Op::Seal, sealed).await?;
        let mut files = BTreeMap::new();
        for name in locked.file_names().await? {
            let bytes = env
                .files
                .read(&locked.path(&name))
                .await
                .map_err(disk_error)?;
            files.insert(name, File(bytes));
        }
        let tables = self.read(dump).await?;
        let mut snapshot = Snapshot {
            binding: locked.row.binding,
            legacy: locked.row.legacy,
            tables,
            files,
        };
        if !env.guard(Guard::CarryDedupKeys) {
            snapshot.drop_finished_deliveries();
        }
        if !env.guard(Guard::CarryConversation) {
            snapshot.tables.pop();
        }
        if !env.guard(Guard::CarryPins) {
            snapshot.files.clear();
        }
        Ok(snapshot)
    }

    /// Closes the hold, and returns it.
    pub async fn cut_over(&self, id: &MoveId) -> Result<Vec<Mail>> {
        let mut locked = self.lock().await?;
        if !locked.row.is_sealed_by(id) {
            return Refusal::StaleGeneration.err("the session is no longer sealed for this move");
        }
        locked
            .set_row(
                Op::Cutover,
                MailboxRow {
                    cutover: true,
                    ..locked.row.clone()
                },
            )
            .await?;
        // Waiters must now ask wherever the session ends up.
        self.changed.notify_waiters();
        self.read(hold::all).await
    }

    /// Reopens the fence that `id` closed. The keeper then admits the hold.
    pub async fn unseal(&self, id: &MoveId) -> Result<()> {
        let mut locked = self.lock().await?;
        if locked.row.is_sealed_by(id) {
            self.env()
                .window(Window::RelocationAbortedNotUnsealed)
                .await;
            let open = MailboxRow {
                fence: Fence::Open,
                moving: None,
                cutover: false,
                ..locked.row.clone()
            };
            locked.set_row(Op::Unseal, open).await?;
        }
        self.wake_all();
        Ok(())
    }

    /// Deletes the copy that was sealed at `generation`, and leaves the fence raised past it.
    pub async fn purge(&self, generation: Generation) -> Result<()> {
        let mut locked = self.lock().await?;
        let ours = (locked.row.fence, locked.row.generation) == (Fence::Sealed, generation);
        if !ours && self.env().guard(Guard::PurgeOwnGeneration) {
            return Ok(());
        }
        self.env()
            .window(Window::RelocationActivatedNotPurged)
            .await;
        locked.forget();
        // Files first: the sealed row is what says that this is unfinished.
        locked.remove_all_files().await?;
        locked
            .change_row(Op::Purge, move |tx, session, row| {
                *row = MailboxRow::new(generation.next(), Fence::Gone);
                delete_rows(tx, session)
            })
            .await
    }
}

impl LockedMailbox<'_> {
    pub fn has_installed(&self, generation: Generation) -> bool {
        let row = &self.row;
        row.generation > generation
            || row.generation == generation && row.fence != Fence::Installing
    }

    /// Replaces any older copy. Idempotent until it has opened the fence.
    pub async fn install(
        &mut self,
        id: &MoveId,
        generation: Generation,
        snapshot: Snapshot,
        held: Vec<Mail>,
    ) -> Result<()> {
        let (env, id) = (self.env(), id.clone());
        let Snapshot {
            binding,
            legacy,
            tables,
            files,
        } = snapshot;
        self.forget();
        self.owner.follow.take();
        if self.row.generation < generation {
            env.window(Window::RelocationCommittedNotInstalled).await;
            self.change_row(Op::Install, move |tx, session, row| {
                *row = MailboxRow {
                    moving: Some(id),
                    binding,
                    legacy,
                    ..MailboxRow::new(generation, Fence::Installing)
                };
                delete_rows(tx, session)?;
                for (table, rows) in TABLES.iter().zip(tables) {
                    rows.into_iter()
                        .try_for_each(|row| insert(tx, table, row))?;
                }
                held.iter()
                    .try_for_each(|mail| hold::append(tx, session, mail))
            })
            .await?;
            env.window(Window::RelocationRowsNotReceipts).await;
        } else {
            env.probe.recovered(Recovery::InstallResumed);
        }
        let mut leftovers = self.file_names().await?;
        leftovers.retain(|name| !files.contains_key(name));
        self.remove_files(&leftovers).await?;
        let contents: Vec<_> = files
            .iter()
            .map(|(name, File(bytes))| (&**name, &**bytes))
            .collect();
        self.write_files(&contents).await?;
        self.set_row(
            Op::OpenFence,
            MailboxRow {
                fence: Fence::Open,
                moving: None,
                ..self.row.clone()
            },
        )
        .await
    }
}
