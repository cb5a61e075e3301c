//! Shorthand for cached SQLite statements, and for storing enums and JSON in columns.
//!
//! Frequent statements avoid `RETURNING`, `DISTINCT`, `IN (SELECT …)` and sorting. For each of those
//! SQLite builds a scratch table, which costs more than the rest of the statement.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{OptionalExtension, Params, Result, Row, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::env::Tx;
use crate::ids::json;

impl Tx<'_> {
    /// Returns the number of rows changed.
    pub(crate) fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.sql.prepare_cached(sql)?.execute(params)
    }

    pub(crate) fn first<T: FromRow>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.one(sql, params).optional()
    }

    pub(crate) fn one<T: FromRow>(&self, sql: &str, params: impl Params) -> Result<T> {
        self.sql.prepare_cached(sql)?.query_row(params, T::from_row)
    }

    pub(crate) fn all<T: FromRow>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        let mut statement = self.sql.prepare_cached(sql)?;
        statement.query_map(params, T::from_row)?.collect()
    }

    /// The first column of the first row.
    pub(crate) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.first::<(T,)>(sql, params)?.map(|(value,)| value))
    }

    /// The first column of every row.
    pub(crate) fn values<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        let mut statement = self.sql.prepare_cached(sql)?;
        statement.query_map(params, |row| row.get(0))?.collect()
    }

    pub(crate) fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        self.sql.prepare_cached(sql)?.exists(params)
    }
}

pub(crate) trait FromRow: Sized {
    fn from_row(row: &Row) -> Result<Self>;
}

macro_rules! tuple_rows {
    ($(($($field:ident)+))+) => {$(
        impl<$($field: FromSql),+> FromRow for ($($field,)+) {
            fn from_row(row: &Row) -> Result<Self> {
                row.try_into()
            }
        }
    )+};
}
tuple_rows!((A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F));

/// Declares a struct whose fields are a query's columns, in order.
macro_rules! row {
    ($(#[$meta:meta])* $vis:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field:ident: $type:ty,)+
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        $vis struct $name { $($(#[$field_meta])* pub $field: $type,)+ }

        impl $crate::sql::FromRow for $name {
            fn from_row(row: &rusqlite::Row) -> rusqlite::Result<Self> {
                let mut columns = 0_usize..;
                Ok(Self { $($field: row.get(columns.next().unwrap_or_default())?,)+ })
            }
        }
    };
}
pub(crate) use row;

/// Declares an enum that is spelt the same, in kebab case, in SQL, JSON and messages.
macro_rules! words {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($body:tt)* }) => {
        $(#[$meta])*
        #[derive(
            Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash,
            serde::Serialize, serde::Deserialize,
            strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray,
        )]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        $vis enum $name { $($body)* }

        impl rusqlite::ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<rusqlite::types::ToSqlOutput<'_>> {
                Ok(<&'static str>::from(self).into())
            }
        }

        impl rusqlite::types::FromSql for $name {
            fn column_result(
                value: rusqlite::types::ValueRef<'_>,
            ) -> rusqlite::types::FromSqlResult<Self> {
                value.as_str()?.parse().map_err(rusqlite::types::FromSqlError::other)
            }
        }
    };
}
pub(crate) use words;

/// A column that holds `T` as JSON text.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(json(&self.0).into())
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let decoded = serde_json::from_str(value.as_str()?);
        decoded.map(Json).map_err(FromSqlError::other)
    }
}
