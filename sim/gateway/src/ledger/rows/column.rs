//! How SQLite values become the fields of rows.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use pinfall_gateway::ids;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use serde::de::DeserializeOwned;

use crate::telegram;

/// A text column.
pub type Text = Arc<str>;

pub(super) trait Column: Sized {
    fn read(value: ValueRef<'_>) -> FromSqlResult<Self>;

    /// The free text in it, if any.
    fn text(&self) -> Option<&str> {
        None
    }
}

impl<T: Column> Column for Option<T> {
    fn read(value: ValueRef<'_>) -> FromSqlResult<Self> {
        match value {
            ValueRef::Null => Ok(None),
            value => T::read(value).map(Some),
        }
    }

    fn text(&self) -> Option<&str> {
        self.as_ref()?.text()
    }
}

macro_rules! numbers {
    ($($type:ty = $make:expr;)+) => {$(
        impl Column for $type {
            fn read(value: ValueRef<'_>) -> FromSqlResult<Self> {
                i64::column_result(value).map($make)
            }
        }
    )+};
}

numbers! {
    i64 = |number| number;
    bool = |number| number != 0;
    telegram::ChatId = Self;
    telegram::TopicId = Self;
    telegram::MessageId = Self;
    telegram::UserId = Self;
    telegram::UpdateId = Self;
}

macro_rules! texts {
    ($($type:ty => |$this:ident| $text:expr;)+) => {$(
        impl Column for $type {
            fn read(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_str().map(Self::from)
            }

            fn text(&self) -> Option<&str> {
                let $this = self;
                Some($text)
            }
        }
    )+};
}

texts! {
    Text => |text| text;
    ids::SessionId => |id| &id.0;
    ids::DeliveryId => |id| &id.0;
    ids::DecisionId => |id| &id.0;
    ids::NodeId => |id| &id.0;
    ids::MoveId => |id| &id.0;
    ids::RecordId => |id| &id.0;
}

/// The leader's secret. It never prints.
#[derive(Clone, PartialEq, Hash)]
pub struct Secret(pub(crate) Text);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

impl Column for Secret {
    fn read(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Text::read(value).map(Self)
    }
}

/// A JSON column, decoded. It compares and hashes as the text that was stored.
#[derive(Clone, Debug)]
pub struct Json<T> {
    text: Text,
    value: T,
}

impl<T> Deref for Json<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> PartialEq for Json<T> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl<T> Hash for Json<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.text.hash(hasher);
    }
}

impl<T: DeserializeOwned> Column for Json<T> {
    fn read(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let text = Text::read(value)?;
        let value = serde_json::from_str(&text).map_err(FromSqlError::other)?;
        Ok(Self { text, value })
    }

    fn text(&self) -> Option<&str> {
        Some(&self.text)
    }
}

/// Declares enums that a column spells in kebab case.
macro_rules! words {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident),+ $(,)? })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
        #[strum(serialize_all = "kebab-case")]
        pub enum $name { $($variant),+ }

        impl super::column::Column for $name {
            fn read(value: super::ValueRef<'_>) -> Result<Self, super::FromSqlError> {
                let word = value.as_str()?;
                let unknown = |_| format!("`{word}` is no {}", stringify!($name)).into();
                word.parse().map_err(unknown).map_err(super::FromSqlError::Other)
            }
        }
    )+};
}
pub(super) use words;
