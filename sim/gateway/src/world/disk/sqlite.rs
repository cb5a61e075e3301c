//! Real SQLite in memory, with triggers that report every changed row.
//!
//! A commit is atomic, and durable once it has succeeded, so the database simply outlives its
//! processes. One whose sync failed is kept aside, and a crash can bring it back.
//!
//! To SQLite a whole run is one transaction, and each of the gateway's is a savepoint. That is faster,
//! and a rollback then empties the database for the next run.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex, MutexGuard, Once};

use pinfall_gateway::env::CACHED_STATEMENTS;
use rusqlite::config::DbConfig;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, ffi, params_from_iter};

use crate::ledger::rows::{self, Change, ChangeKind, Table};
use crate::ledger::{Boot, Store};

/// The rows of each table.
type Tables = Vec<(String, Vec<Vec<Value>>)>;

/// A commit that lies in the write-ahead log, unknown to every process, until the next overwrites it.
struct Unsynced {
    by: Boot,
    /// Every table, as it left them.
    tables: Tables,
    changes: Reported,
}

/// A row that cannot be decoded is kept as its error.
type Reported = Vec<Result<Change, String>>;

thread_local! {
    /// Emptied databases of this thread's earlier runs. Creating tables and compiling statements
    /// anew would take a tenth of each run.
    static SPARE: RefCell<Vec<Sqlite>> = const { RefCell::new(Vec::new()) };
}

pub(in crate::world) struct Sqlite {
    connection: RefCell<Connection>,
    store: Store,
    /// Whether a node has migrated it in this run.
    migrated: Cell<bool>,
    has_triggers: Cell<bool>,
    reported: Arc<Mutex<Reported>>,
    unsynced: RefCell<Option<Unsynced>>,
    backup: RefCell<Tables>,
}

impl Sqlite {
    /// A database without rows.
    pub fn new(store: Store) -> Self {
        let spare = SPARE.with_borrow_mut(|spare| {
            let position = spare.iter().position(|sqlite| sqlite.store == store)?;
            Some(spare.swap_remove(position))
        });
        spare.unwrap_or_else(|| Self::open(store).expect("SQLite opens in memory"))
    }

    fn open(store: Store) -> rusqlite::Result<Self> {
        turn_off_memory_statistics();
        let connection = Connection::open_in_memory()?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        // As in production: otherwise binding a value can make SQLite compile a statement again.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        // A write copies each page that it touches, and nobody else can want the lock.
        connection.execute_batch(
            "PRAGMA page_size = 1024; PRAGMA locking_mode = EXCLUSIVE; PRAGMA temp_store = MEMORY",
        )?;
        // Otherwise REPLACE would hide the row that it deletes.
        connection.execute_batch("PRAGMA recursive_triggers = ON")?;
        let reported = Arc::<Mutex<Reported>>::default();
        let sink = reported.clone();
        let report = move |call: &mut Context<'_>| {
            lock(&sink).push(decode(rows::tables(store), call));
            Ok(0)
        };
        connection.create_scalar_function("report", -1, FunctionFlags::SQLITE_UTF8, report)?;
        Ok(Self {
            connection: RefCell::new(connection),
            store,
            migrated: Cell::new(false),
            has_triggers: Cell::new(false),
            reported,
            unsynced: RefCell::default(),
            backup: RefCell::default(),
        })
    }

    /// Empties the database, and keeps it for this thread's next run.
    pub fn recycle(self) {
        if self.has_triggers.get() {
            self.run("ROLLBACK");
            self.run("BEGIN");
        }
        lock(&self.reported).clear();
        self.migrated.set(false);
        self.backup.take();
        self.unsynced.take();
        SPARE.with_borrow_mut(|spare| spare.push(self));
    }

    #[cfg(test)]
    pub fn spares() -> usize {
        SPARE.with_borrow(Vec::len)
    }

    /// Whether it has its tables yet.
    pub fn is_migrated(&self) -> bool {
        self.migrated.get()
    }

    pub fn migrate<E>(&self, run: impl FnOnce(&mut Connection) -> Result<(), E>) -> Result<(), E> {
        let mut connection = self.connection.borrow_mut();
        run(&mut connection)?;
        self.migrated.set(true);
        if !self.has_triggers.replace(true) {
            let seeded = connection.total_changes() > 0;
            assert!(
                !seeded,
                "the ledger would miss the rows that a migration wrote"
            );
            let triggers = rows::triggers(self.store, |table, kind, values| {
                format!("SELECT report({table}, {kind}, {values})")
            });
            let installed = connection.execute_batch(&format!("BEGIN; {triggers} COMMIT; BEGIN"));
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
        let undo = self.begin();
        let before = connection.total_changes();
        let output = body(&connection)?;
        std::mem::forget(undo);
        self.run("RELEASE tx");
        if connection.total_changes() > before {
            self.unsynced.take();
        }
        Ok(output)
    }

    /// As [`Self::write`], but the sync fails. Returns nothing then: only a `body` that changes
    /// nothing needs none.
    pub fn write_unsynced<T, E: From<rusqlite::Error>>(
        &self,
        by: Boot,
        body: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<Option<T>, E> {
        self.rehearse(|sql| {
            let before = sql.total_changes();
            let output = body(sql)?;
            if sql.total_changes() == before {
                return Ok(Some(output));
            }
            let (tables, changes) = (dump(sql)?, std::mem::take(&mut *lock(&self.reported)));
            self.unsynced.replace(Some(Unsynced {
                by,
                tables,
                changes,
            }));
            Ok(None)
        })
    }

    /// Every connection has gone, so the next reads the log afresh. Returns whose commit came
    /// back, if one `survives`. Its changes then wait for [`Self::take_changes`].
    pub fn recover(&self, survives: impl FnOnce() -> bool) -> Option<Boot> {
        let Unsynced {
            by,
            tables,
            changes,
        } = self.unsynced.take().filter(|_| survives())?;
        self.replace_rows(&tables);
        *lock(&self.reported) = changes;
        Some(by)
    }

    pub fn back_up(&self) {
        self.backup
            .replace(self.read(dump).expect("tables can be read"));
    }

    /// Nobody deleted the rows that go, so the ledger hears nothing of it.
    pub fn lose(&self, to_backup: bool) {
        self.unsynced.take();
        let backup = self.backup.borrow();
        self.replace_rows(if to_backup { &backup } else { &[] });
    }

    fn replace_rows(&self, tables: &[(String, Vec<Vec<Value>>)]) {
        let restore = |sql: &Connection| {
            for table in table_names(sql)? {
                sql.execute(&format!("DELETE FROM \"{table}\""), [])?;
                let rows = tables
                    .iter()
                    .filter(|(name, _)| *name == table)
                    .flat_map(|(_, rows)| rows);
                for row in rows {
                    let places = vec!["?"; row.len()].join(", ");
                    let insert = format!("INSERT INTO \"{table}\" VALUES ({places})");
                    sql.execute(&insert, params_from_iter(row))?;
                }
            }
            rusqlite::Result::Ok(())
        };
        let triggers = |on| {
            let sql = self.connection.borrow();
            sql.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, on)
        };
        (triggers(false)
            .and_then(|_| self.write(restore))
            .and_then(|()| triggers(true)))
        .expect("a dump fits its own schema");
    }

    /// Runs `body` in a transaction that is rolled back.
    pub fn rehearse<T>(&self, body: impl FnOnce(&Connection) -> T) -> T {
        let _undo = self.begin();
        body(&self.connection.borrow())
    }

    fn begin(&self) -> Rollback<'_> {
        self.run("SAVEPOINT tx");
        Rollback(self)
    }

    fn run(&self, control: &str) {
        let connection = self.connection.borrow();
        let done = connection
            .prepare_cached(control)
            .and_then(|mut it| it.execute([]));
        done.expect("a transaction in memory can begin and end");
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
        lock(&self.0.reported).clear();
        self.0.run("ROLLBACK TO tx");
        self.0.run("RELEASE tx");
    }
}

fn lock(reported: &Mutex<Reported>) -> MutexGuard<'_, Reported> {
    reported.lock().expect("decoders do not panic")
}

fn dump(sql: &Connection) -> rusqlite::Result<Tables> {
    let rows = |table: String| {
        let mut query = sql.prepare(&format!("SELECT * FROM \"{table}\""))?;
        let width = query.column_count();
        let rows = query.query_map([], |row| (0..width).map(|at| row.get(at)).collect())?;
        Ok((table, rows.collect::<rusqlite::Result<_>>()?))
    };
    table_names(sql)?.into_iter().map(rows).collect()
}

/// SQLite's own table of counters is among them.
fn table_names(sql: &Connection) -> rusqlite::Result<Vec<String>> {
    let mut query = sql.prepare_cached("SELECT name FROM sqlite_schema WHERE type = 'table'")?;
    query.query_map([], |row| row.get(0))?.collect()
}

fn decode(tables: &[Table], call: &Context<'_>) -> Result<Change, String> {
    let position = |argument| {
        call.get::<u8>(argument)
            .map(usize::from)
            .expect("a position")
    };
    let (table, kind) = (&tables[position(0)], ChangeKind::ALL[position(1)]);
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
