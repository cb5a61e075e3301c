//! The stores' rows as the harness reads them, with its own types and decoders.
//!
//! For each [`Table`] the harness installs triggers that report `columns`: the new row after an
//! insert or update, the old one after a delete.

mod authority;
mod column;
mod local;

use std::sync::Arc;

use rusqlite::types::{FromSqlError, ValueRef};

pub use self::authority::*;
pub use self::column::{Json, Secret, Text};
pub use self::local::*;
use super::Store;

/// A table that triggers report.
#[derive(Debug)]
pub struct Table {
    pub name: &'static str,
    pub columns: &'static [&'static str],
    /// Takes the values of `columns`, in that order.
    pub decode: fn(&[ValueRef<'_>]) -> Result<Row, FromSqlError>,
}

/// The reported tables of a store.
pub fn tables(store: Store) -> &'static [Table] {
    match store {
        Store::Shared => AUTHORITY_TABLES,
        Store::Local(_) => LOCAL_TABLES,
    }
}

/// One changed row.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Change {
    pub kind: ChangeKind,
    /// As it now stands, or as it stood when deleted.
    pub row: Row,
}

/// What a statement did to a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChangeKind {
    Insert,
    Update,
    Delete,
}

impl ChangeKind {
    /// In the order that [`triggers`] numbers them.
    pub(crate) const ALL: [Self; 3] = [Self::Insert, Self::Update, Self::Delete];
}

/// SQL that has each change to a store run one statement. `report` writes that, given the positions
/// of the table and of the kind of change, and the row's values.
pub(crate) fn triggers(store: Store, report: impl Fn(usize, usize, &str) -> String) -> String {
    let mut sql = String::new();
    for (table, Table { name, columns, .. }) in tables(store).iter().enumerate() {
        for (position, kind) in ChangeKind::ALL.into_iter().enumerate() {
            let (statement, row) = match kind {
                ChangeKind::Insert => ("insert", "new"),
                ChangeKind::Update => ("update", "new"),
                ChangeKind::Delete => ("delete", "old"),
            };
            let values = columns.iter().map(|column| format!("{row}.\"{column}\""));
            let report = report(table, position, &Vec::from_iter(values).join(", "));
            sql += &format!(
                "CREATE TRIGGER IF NOT EXISTS report_{statement}_{name} AFTER {statement} ON {name}
                 BEGIN {report}; END;"
            );
        }
    }
    sql
}

/// A row type.
pub(crate) trait Record {
    type Key: Ord + Clone;
    const TABLE: Table;

    fn key(&self) -> Self::Key;
    /// Whether any text in the row passes `test`. The leader's secret is not text.
    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool;
}

/// Declares a row type with its key, its trigger columns and its decoder. A field is named after
/// its column, unless it says `as "column"`.
macro_rules! table {
    (@column $field:ident) => { stringify!($field) };
    (@column $field:ident $column:literal) => { $column };
    ($(#[$doc:meta])* $name:ident in $table:literal
     key |$row:pat_param| -> $key:ty { $key_of:expr }
     { $($(#[$field_doc:meta])* $field:ident $(as $column:literal)?: $type:ty,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Hash)]
        #[non_exhaustive]
        pub struct $name { $($(#[$field_doc])* pub $field: $type,)+ }

        impl super::Record for $name {
            type Key = $key;
            const TABLE: super::Table = super::Table {
                name: $table,
                columns: &[$(table!(@column $field $($column)?)),+],
                decode: |values| {
                    let mut values = values.iter().copied();
                    let mut next = || values.next().ok_or(super::FromSqlError::InvalidType);
                    Ok($name { $($field: super::column::Column::read(next()?)?,)+ }.into())
                },
            };

            fn key(&self) -> $key {
                let $row = self;
                $key_of
            }

            fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
                $(super::column::Column::text(&self.$field).is_some_and(test))||+
            }
        }
    };
}
use table;

/// Hands every table, as `field: Type`, to another macro.
macro_rules! with_tables {
    ($then:ident) => {
        $then! {
            authority {
                identity: Identity, lease: Lease, nodes: NodeRecord, journal: JournalEntry,
                calls: CallRecord, waits: ChatWait, messages: OwnedMessage, rebinds: Rebind,
                sessions: Session, topics: Topic, claims: Claim, jobs: ArchiveJob, audit: Audit,
                decisions: Decision, buttons: Button, parts: Part, keyboards: Keyboard,
                notes: Note, attempts: AnswerAttempt, resolutions: Resolution, moves: Move,
                notices: LeaderNotice, places: KnownPlace, attachments: StoredFile,
            }
            local {
                mailboxes: Mailbox, admissions: Admission, transcript: TranscriptLine,
                outcomes: StoredOutcome, commands: AppliedCommand, outbox: OutboxEntry,
                hold: HoldEntry, staging: Staging, chunks: StagedChunk, retired: Retired,
                conversations: Conversation,
            }
        }
    };
}
pub(crate) use with_tables;

macro_rules! row_enum {
    (authority { $($_a:ident: $shared:ident,)+ } local { $($_l:ident: $local:ident,)+ }) => {
        const AUTHORITY_TABLES: &[Table] = &[$($shared::TABLE),+];
        const LOCAL_TABLES: &[Table] = &[$($local::TABLE),+];
        row_enum!($($shared)+ $($local)+);
    };
    ($($name:ident)+) => {
        /// A row of any reported table.
        #[derive(Clone, Debug, PartialEq, Hash)]
        #[non_exhaustive]
        pub enum Row { $($name(Arc<$name>),)+ }

        $(impl From<$name> for Row {
            fn from(row: $name) -> Self {
                Self::$name(Arc::new(row))
            }
        })+

        impl Row {
            /// The name of the row's table.
            pub fn table(&self) -> &'static str {
                match self { $(Self::$name(_) => $name::TABLE.name,)+ }
            }

            pub(crate) fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
                match self { $(Self::$name(row) => row.any_text(test),)+ }
            }

            /// Whether both are versions of one row.
            pub(crate) fn same_key(&self, other: &Self) -> bool {
                match (self, other) {
                    $((Self::$name(ours), Self::$name(theirs)) => ours.key() == theirs.key(),)+
                    _ => false,
                }
            }
        }
    };
}
with_tables!(row_enum);

/// A store with the gateway's tables, and without its rules, so that tests can write wrong rows.
#[cfg(test)]
pub(crate) fn empty_database(store: Store) -> rusqlite::Connection {
    // Links to the gateway's own, which a packaged crate could not reach.
    let versions = match store {
        Store::Shared => [
            include_str!("schemas/authority.sql"),
            include_str!("schemas/authority-2.sql"),
            include_str!("schemas/authority-3.sql"),
        ],
        Store::Local(_) => [
            include_str!("schemas/mailbox.sql"),
            include_str!("schemas/mailbox-2.sql"),
            include_str!("schemas/mailbox-3.sql"),
        ],
    };
    let database = rusqlite::Connection::open_in_memory().unwrap();
    database.execute_batch(&versions.concat()).unwrap();
    let triggers = rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER;
    database.set_db_config(triggers, false).unwrap();
    database
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::Node;

    /// A column that went unreported could hide a write, or a leak, from every checker.
    #[test]
    fn every_column_of_both_schemas_is_reported() {
        for store in [Store::Shared, Store::Local(Node(0))] {
            let database = empty_database(store);
            let mut query = database
                .prepare(
                    "SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c
                     WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' ORDER BY 1",
                )
                .unwrap();
            let stored = query.query_map([], |row| row.get(0)).unwrap();
            let mut stored: Vec<String> = stored.map(Result::unwrap).collect();
            // A copy of rows and files that are judged where they are installed.
            stored.retain(|column| column != "staged_chunks.data");
            // Judged by what the agent is given.
            stored.retain(|column| column != "files.data");
            // Counters, which say nothing of any session.
            stored.retain(|column| !column.starts_with("stamp.") && !column.starts_with("doubts."));

            let mut reported = Vec::new();
            for table in tables(store) {
                let columns = table.columns.iter();
                reported.extend(columns.map(|column| format!("{}.{column}", table.name)));
            }
            reported.sort();
            assert_eq!(reported, stored);
        }
    }
}
