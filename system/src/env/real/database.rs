//! A SQLite file in WAL mode, synced on every commit.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use super::worker::Worker;
use super::{create_private_dir, private_file, wall_clock};
use crate::env::{
    CACHED_STATEMENTS, Database, LocalBoxFuture, Migration, Op, StoreError, Tx, TxBody, TxOutput,
};

/// How long a transaction waits for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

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
        self.connection.run(move |connection| {
            let transaction = connection
                .transaction_with_behavior(behavior)
                .map_err(unavailable)?;
            let output = body(&Tx {
                sql: &transaction,
                now: wall_clock(),
            })?;
            transaction.commit().map_err(unavailable)?;
            Ok(output)
        })
    }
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

    fn write(&self, _: Op, body: TxBody) -> LocalBoxFuture<'_, Result<TxOutput, StoreError>> {
        self.transact(TransactionBehavior::Immediate, body)
    }
}

fn unavailable(error: impl ToString) -> StoreError {
    StoreError::Unavailable(error.to_string())
}
