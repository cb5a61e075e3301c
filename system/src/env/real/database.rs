//! A SQLite file in WAL mode, synced on every commit.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use super::worker::Worker;
use super::{create_private_dir, private_file, wall_clock};
use crate::env::{
    CACHED_STATEMENTS, Database, LocalBoxFuture, Migration, StoreError, Tx, TxBody, TxOutput, Write,
};

/// How long a transaction waits for another process's write.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// The tables that grow for ever are left out of the check at start-up, so that it stays short.
const CHECKED_TABLES: &str = "SELECT name FROM sqlite_schema WHERE type = 'table'
    AND name NOT IN ('transcript', 'retired', 'commands', 'outcomes', 'messages', 'audit', 'resolutions')
    AND name NOT LIKE 'decision%'";

pub(super) struct SqliteFile {
    path: PathBuf,
    connection: Worker<Connection>,
}

impl SqliteFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        path.parent().map_or(Ok(()), create_private_dir)?;
        // SQLite would create it readable by all. Its side files copy this mode.
        private_file().open(path)?;
        let connection = Connection::open(path).map_err(io::Error::other)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        // Otherwise binding a value can make SQLite compile a cached statement again.
        connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)
            // Closing would otherwise fold a refused store's write-ahead log into its file.
            .and_then(|_| {
                connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
            })
            .and_then(|_| connection.busy_timeout(BUSY_TIMEOUT))
            .map_err(io::Error::other)?;
        if let Some(damage) = damage(&connection) {
            return Err(io::Error::other(damage));
        }
        Ok(Self {
            path: path.into(),
            connection: Worker::start(connection)?,
        })
    }

    fn transact(
        &self,
        behavior: TransactionBehavior,
        body: TxBody,
    ) -> LocalBoxFuture<'_, Result<TxOutput, StoreError>> {
        let path = self.path.clone();
        self.connection.run(move |connection| {
            let transaction = connection
                .transaction_with_behavior(behavior)
                .map_err(unavailable)?;
            let output = body(&Tx {
                sql: &transaction,
                now: wall_clock(),
            });
            if let Err(StoreError::Sql(error)) = &output
                && let Some(damage) = damage_in(error)
            {
                // No retry can mend it, and a node that stayed up would look as if it served.
                eprintln!("error: {}: {damage}", path.display());
                std::process::exit(1);
            }
            let output = output?;
            transaction
                .commit()
                .map_err(|error| match error.sqlite_error_code() {
                    Some(ErrorCode::DatabaseBusy) => unavailable(error),
                    _ => StoreError::Unsynced(error.to_string()),
                })?;
            Ok(output)
        })
    }
}

/// A store that is only busy has none: the node waits for that one.
fn damage(connection: &Connection) -> Option<String> {
    let check = format!(
        "SELECT quick_check FROM ({CHECKED_TABLES}), pragma_quick_check(name)
         WHERE quick_check != 'ok'"
    );
    match connection.query_row(&check, (), |row| row.get::<_, String>(0)) {
        Ok(finding) => Some(damaged(finding.lines().last().unwrap_or_default())),
        Err(error) => damage_in(&error),
    }
}

fn damage_in(error: &rusqlite::Error) -> Option<String> {
    match error.sqlite_error_code()? {
        ErrorCode::NotADatabase => Some(damaged("it is not a SQLite database")),
        ErrorCode::DatabaseCorrupt => Some(damaged(&error.to_string())),
        _ => None,
    }
}

fn damaged(finding: &str) -> String {
    format!("the file is damaged ({finding}); restore all stores from one backup")
}

impl Database for SqliteFile {
    fn migrate(&self, migration: Migration) -> LocalBoxFuture<'_, Result<(), StoreError>> {
        let turnstile = self.path.with_added_extension("lock");
        self.connection.run(move |connection| {
            // Nodes that start together take turns: SQLite does not wait to change journal mode.
            let turn = private_file().open(turnstile).map_err(unavailable)?;
            turn.lock().map_err(unavailable)?;
            connection.pragma_update(None, "synchronous", "FULL")?;
            connection.pragma_update(None, "fullfsync", true)?;
            migration(connection)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
            // Last, so that a store which the migration refuses stays as it was.
            Ok(connection.pragma_update(None, "journal_mode", "WAL")?)
        })
    }

    fn read(&self, body: TxBody) -> LocalBoxFuture<'_, Result<TxOutput, StoreError>> {
        self.transact(TransactionBehavior::Deferred, body)
    }

    fn write(&self, _: Write, body: TxBody) -> LocalBoxFuture<'_, Result<TxOutput, StoreError>> {
        self.transact(TransactionBehavior::Immediate, body)
    }

    fn scrub(&self) -> LocalBoxFuture<'_, Result<(), StoreError>> {
        self.connection.run(|connection| {
            connection.execute_batch("VACUUM")?;
            let emptying = "PRAGMA wal_checkpoint(TRUNCATE)";
            match connection.query_row(emptying, (), |busy| busy.get(0))? {
                true => Err(unavailable("a reader holds on to the write-ahead log")),
                false => Ok(()),
            }
        })
    }
}

fn unavailable(error: impl ToString) -> StoreError {
    StoreError::Unavailable(error.to_string())
}
