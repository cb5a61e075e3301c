//! Real SQLite in memory, with triggers that report every changed row.
//!
//! A commit is taken to be atomic and durable, so the database simply outlives its processes.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex, MutexGuard, Once};

use pinfall_gateway::env::CACHED_STATEMENTS;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ffi};

use crate::ledger::rows::{Change, ChangeKind, Table};

/// Each kind of change, the statement that makes it, and the row that shows it.
const TRIGGERS: [(ChangeKind, &str, &str); 3] = [
    (ChangeKind::Insert, "insert", "new"),
    (ChangeKind::Update, "update", "new"),
    (ChangeKind::Delete, "delete", "old"),
];

/// A row that cannot be decoded is kept as its error.
type Reported = Vec<Result<Change, String>>;

pub(in crate::world) struct Sqlite {
    connection: RefCell<Connection>,
    tables: &'static [Table],
    migrated: Cell<bool>,
    reported: Arc<Mutex<Reported>>,
}

impl Sqlite {
    pub fn new(tables: &'static [Table]) -> Self {
        turn_off_memory_statistics();
        let connection = Connection::open_in_memory().expect("SQLite opens in memory");
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        let reported = Arc::<Mutex<Reported>>::default();
        let sink = reported.clone();
        let report = move |call: &mut Context<'_>| {
            lock(&sink).push(decode(tables, call));
            Ok(0)
        };
        // Without recursive triggers, REPLACE would hide the row that it deletes.
        connection
            .create_scalar_function("report", -1, FunctionFlags::SQLITE_UTF8, report)
            .and_then(|()| connection.execute_batch("PRAGMA recursive_triggers = ON"))
            .expect("a new connection can be set up");
        Self {
            connection: RefCell::new(connection),
            tables,
            migrated: Cell::new(false),
            reported,
        }
    }

    /// Whether it has its tables yet.
    pub fn is_migrated(&self) -> bool {
        self.migrated.get()
    }

    pub fn migrate<E>(&self, run: impl FnOnce(&mut Connection) -> Result<(), E>) -> Result<(), E> {
        let mut connection = self.connection.borrow_mut();
        run(&mut connection)?;
        if !self.migrated.replace(true) {
            let installed = connection.execute_batch(&triggers(self.tables));
            installed.expect("the schema has every table that the ledger reports");
        }
        Ok(())
    }

    pub fn read<T>(&self, body: impl FnOnce(&Connection) -> T) -> T {
        let connection = self.connection.borrow();
        let before = connection.total_changes();
        let output = body(&connection);
        assert_eq!(connection.total_changes(), before, "a read changed rows");
        output
    }

    /// Commits if `body` returns `Ok`. Its changes then wait for [`Self::take_changes`].
    pub fn write<T, E: From<rusqlite::Error>>(
        &self,
        body: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<T, E> {
        let connection = self.connection.borrow();
        connection.prepare_cached("BEGIN")?.execute([])?;
        let _unless_committed = Rollback(self);
        let output = body(&connection)?;
        connection.prepare_cached("COMMIT")?.execute([])?;
        Ok(output)
    }

    /// The rows that have changed since the last call, in order.
    pub fn take_changes(&self) -> Vec<Change> {
        let reported = std::mem::take(&mut *lock(&self.reported));
        let decoded: Result<_, _> = reported.into_iter().collect();
        decoded.expect("the ledger can decode every row")
    }
}

struct Rollback<'a>(&'a Sqlite);

impl Drop for Rollback<'_> {
    fn drop(&mut self) {
        let connection = self.0.connection.borrow();
        if !connection.is_autocommit() {
            lock(&self.0.reported).clear();
            let undone = connection.execute_batch("ROLLBACK");
            undone.expect("a transaction in memory can be rolled back");
        }
    }
}

fn lock(reported: &Mutex<Reported>) -> MutexGuard<'_, Reported> {
    reported.lock().expect("decoders do not panic")
}

fn triggers(tables: &[Table]) -> String {
    let mut sql = String::from("BEGIN;");
    for (table, Table { name, columns, .. }) in tables.iter().enumerate() {
        for (kind, (_, statement, row)) in TRIGGERS.iter().enumerate() {
            let values = columns.join(&format!("\", {row}.\""));
            sql += &format!(
                "CREATE TRIGGER report_{statement}_{name} AFTER {statement} ON {name}
                 BEGIN SELECT report({table}, {kind}, {row}.\"{values}\"); END;"
            );
        }
    }
    sql + "COMMIT;"
}

fn decode(tables: &[Table], call: &Context<'_>) -> Result<Change, String> {
    let position = |argument| {
        call.get::<u8>(argument)
            .map(usize::from)
            .expect("a position")
    };
    let (table, (kind, ..)) = (&tables[position(0)], TRIGGERS[position(1)]);
    let values: Vec<ValueRef<'_>> = (2..call.len()).map(|index| call.get_raw(index)).collect();
    match (table.decode)(&values) {
        Ok(row) => Ok(Change { kind, row }),
        Err(error) => Err(format!("{error}, in {}: {values:?}", table.name)),
    }
}

/// They take a global lock, which keeps runs on different threads from going any faster than one.
#[allow(unsafe_code)]
fn turn_off_memory_statistics() {
    static ONCE: Once = Once::new();
    // SAFETY: this option takes one int. `Once` puts the call before any connection of ours; if
    // the program has already used SQLite, the call is refused and changes nothing.
    ONCE.call_once(|| unsafe {
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0);
    });
}
