//! Typed identifiers, and the digests that derived ones are made from.

use std::fmt;
use std::sync::Arc;

use rusqlite::ToSql;
use rusqlite::types::{FromSql, FromSqlResult, ToSqlOutput, ValueRef};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

macro_rules! id {
    ($(#[$meta:meta])* $name:ident($inner:ty)) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                self.0.to_sql()
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                FromSql::column_result(value).map(Self)
            }
        }
    };
}

macro_rules! text_ids {
    ($($(#[$meta:meta])* $name:ident,)+) => {$(
        id!($(#[$meta])* $name(Arc<str>));

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }
    )+};
}

macro_rules! number_ids {
    ($($(#[$meta:meta])* $name:ident,)+) => {$(
        id!($(#[$meta])* #[derive(Copy, Default)] $name(i64));
    )+};
}

text_ids! {
    NodeId,
    /// One start of a node's process.
    RunId,
    /// Where a node listens, as `host:port`.
    Address,
    /// What people call a session. Its incarnations share it.
    SessionName,
    /// One incarnation of a session: `<name>.<incarnation>`.
    SessionId,
    /// The client attached to a session.
    ClientId,
    /// An API producer.
    Principal,
    DeliveryId,
    /// `deliver:<id>` or `deliver:<id>:retry`.
    AdmissionKey,
    /// Names one unsafe Telegram call in the call log: `<session>/<intent key>/<resend number>`.
    RequestId,
    /// A topic record.
    RecordId,
    /// Ends a new topic's provisional title, and names its claim.
    Nonce,
    DecisionId,
    ChoiceId,
    MoveId,
    RebindId,
    /// What an agent that keeps its own history calls a session.
    ConversationId,
    /// SHA-256, in hex.
    Digest,
}

number_ids! {
    /// Numbers the leader lease.
    Epoch,
    /// Raised each time a session moves.
    Generation,
    /// Raised each time a session leaves a topic.
    BindingNumber,
    /// A journal row.
    Sequence,
    ChatId,
    UserId,
    TopicId,
    MessageId,
    UpdateId,
    /// Milliseconds since the Unix epoch.
    WallTime,
}

/// A duration as the stores hold it.
pub(crate) fn millis(duration: std::time::Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

impl Generation {
    pub(crate) const FIRST: Self = Self(1);

    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl SessionName {
    /// Names become directory names, so they are kept plain.
    pub(crate) fn is_valid(&self) -> bool {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        (1..=64).contains(&self.0.len()) && self.0.bytes().all(plain)
    }
}

impl SessionId {
    pub fn new(name: &SessionName, incarnation: i64) -> Self {
        format!("{name}.{incarnation}").into()
    }

    pub fn name(&self) -> &str {
        self.0.rsplit_once('.').map_or(&self.0, |(name, _)| name)
    }
}

impl DeliveryId {
    /// Reserved for updates. Sixteen hex digits of the authority's identity follow, then sixteen
    /// of the journal sequence.
    pub const BUS_PREFIX: &str = "b0b5b0b500000000";

    pub(crate) fn of_update(identity: &str, sequence: Sequence) -> Self {
        format!("{}{identity:.16}{:016x}", Self::BUS_PREFIX, sequence.0).into()
    }

    pub fn is_from_bus(&self) -> bool {
        self.0.starts_with(Self::BUS_PREFIX)
    }

    /// The journal row of the update that it delivers.
    pub(crate) fn sequence(&self) -> Option<Sequence> {
        let digits = self.0.strip_prefix(Self::BUS_PREFIX)?.get(16..)?;
        i64::from_str_radix(digits, 16).ok().map(Sequence)
    }

    pub(crate) fn is_valid(&self) -> bool {
        let hex = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        (32..=64).contains(&self.0.len()) && self.0.bytes().all(hex)
    }
}

impl RequestId {
    pub(crate) fn derive(session: &SessionId, key: impl fmt::Display, resend: u32) -> Self {
        format!("{session}/{key}/{resend}").into()
    }

    /// Without the resend number.
    pub(crate) fn stem(&self) -> &str {
        self.0.trim_end_matches(|it: char| it.is_ascii_digit())
    }
}

impl Digest {
    pub(crate) fn of_bytes(bytes: impl AsRef<[u8]>) -> Self {
        hex::encode(Sha256::digest(bytes)).into()
    }

    /// Compares digests, so that the time taken says nothing of how much matched.
    pub(crate) fn same_secret(one: &str, other: &str) -> bool {
        Sha256::digest(one) == Sha256::digest(other)
    }

    pub(crate) fn of(value: &impl Serialize) -> Self {
        Self::of_bytes(json(value))
    }
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types hold only what JSON can represent")
}
