//! A log of changed rows, kept by triggers inside the very database that it describes.
//!
//! So it commits exactly when its transaction does, wherever a SIGKILL lands.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result, TransactionBehavior};
use serde_json::Value;

use crate::ledger::Store;
use crate::ledger::rows::{self, Change, ChangeKind, Table};

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS logged_changes (position INTEGER PRIMARY KEY, of_table, kind, row);
    CREATE TABLE IF NOT EXISTS logged_commits (last_change INTEGER PRIMARY KEY, boot, wall_ms);";

/// A transaction that changed rows.
pub(crate) struct Logged {
    pub last_change: i64,
    /// Absent for the harness's own.
    pub boot: Option<u32>,
    pub wall_ms: i64,
    pub changes: Vec<Change>,
}

pub(super) fn start_logging(connection: &mut Connection, store: Store) -> Result<()> {
    // Otherwise REPLACE would hide the row that it deletes.
    connection.pragma_update(None, "recursive_triggers", true)?;
    let triggers = rows::triggers(store, |table, kind, values| {
        format!("INSERT INTO logged_changes VALUES (NULL, {table}, {kind}, json_array({values}))")
    });
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute_batch(&format!("{SCHEMA}{triggers}"))?;
    transaction.commit()
}

/// Ends a transaction's entries. It does nothing if there are none.
pub(crate) fn sign(sql: &Connection, boot: Option<u32>, wall_ms: i64) -> Result<()> {
    let mut sign = sql.prepare_cached(
        "INSERT OR IGNORE INTO logged_commits
         SELECT position, ?, ? FROM logged_changes ORDER BY position DESC LIMIT 1",
    )?;
    sign.execute((boot, wall_ms)).map(drop)
}

/// The transactions that followed the one which ended at `last_change`, oldest first.
pub(crate) fn since(sql: &Connection, store: Store, mut last_change: i64) -> Result<Vec<Logged>> {
    let mut commits = sql.prepare_cached("SELECT * FROM logged_commits WHERE last_change > ?")?;
    let commits = commits.query_map([last_change], |commit| {
        let after = std::mem::replace(&mut last_change, commit.get(0)?);
        let mut changes = sql.prepare_cached(
            "SELECT of_table, kind, row FROM logged_changes WHERE position > ? AND position <= ?",
        )?;
        let changes = changes.query_map([after, last_change], |change| {
            let position = |column| change.get::<_, u8>(column).map(usize::from);
            let (table, kind) = (&rows::tables(store)[position(0)?], position(1)?);
            Ok(decode(table, ChangeKind::ALL[kind], change.get(2)?))
        })?;
        Ok(Logged {
            last_change,
            boot: commit.get(1)?,
            wall_ms: commit.get(2)?,
            changes: changes.collect::<Result<_>>()?,
        })
    })?;
    commits.collect()
}

fn decode(table: &Table, kind: ChangeKind, row: String) -> Change {
    let values: Vec<Value> = serde_json::from_str(&row).expect("SQLite wrote an array");
    let values = values.iter().map(|value| match value {
        Value::String(text) => ValueRef::Text(text.as_bytes()),
        other => other.as_i64().map_or(ValueRef::Null, ValueRef::Integer),
    });
    match (table.decode)(&values.collect::<Vec<_>>()) {
        Ok(row) => Change { kind, row },
        Err(error) => panic!("the ledger cannot decode {row} of {}: {error}", table.name),
    }
}
