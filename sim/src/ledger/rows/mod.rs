//! The stores' rows as the harness reads them, with its own types and decoders.
//!
//! For each [`Table`] the harness installs triggers that report `columns`: the new row after an
//! insert or update, the old one after a delete.

use rusqlite::types::{FromSqlError, ValueRef};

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
pub fn tables(_store: Store) -> &'static [Table] {
    &[]
}

/// A row of any reported table.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Row {}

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
