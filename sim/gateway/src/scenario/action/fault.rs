//! What goes wrong: with the gateway's stores, and at Telegram.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, is_one, one, words};
use crate::scenario::{SessionName, schema};
use crate::telegram::{ApiFault, Method};

words! {
    /// How a disk misbehaves.
    pub enum DiskFault {
        Full,
        /// Writes fail.
        Error,
        Slow,
        /// Writes take effect, and report failure.
        LostAnswer,
        /// Syncs fail. A commit then does not show, but may after a restart.
        FailedSync,
        /// One receipt file is damaged.
        CorruptReceipt,
    }
}

/// A session's topic record is damaged in the authority.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct DamageRecord {
    pub session: SessionName,
    pub fault: RecordFault,
    /// For `collision`: the session whose topic the record comes to claim.
    pub with: Option<SessionName>,
}

words! {
    /// How a topic record is damaged.
    pub enum RecordFault {
        Collision,
        Unversioned,
        Malformed,
    }
}

/// An action on a number of updates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Updates {
    #[serde(default = "one")]
    pub count: u32,
}

/// Telegram's update ids start again, as after an idle week.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct UpdateIds {
    pub restart: IdRestart,
}

words! {
    /// Where update ids start again.
    pub enum IdRestart {
        Lower,
        Higher,
        /// Just below the offset that the poller last sent.
        JustBelow,
    }
}

/// Another program polls with the same token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RivalPoller<D = Duration> {
    #[serde(rename = "for")]
    pub lasts: D,
    /// It also confirms what it reads, which deletes those updates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub confirms: bool,
}

/// A fault that needs only its length.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Lasting<D = Duration> {
    #[serde(rename = "for")]
    pub lasts: D,
}

/// Calls to one Bot API method go wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Api<D = Duration> {
    #[schemars(schema_with = "schema::method")]
    pub method: Method,
    #[schemars(schema_with = "schema::api_fault")]
    pub fault: ApiFault,
    /// Calls let through first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip: u32,
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub count: u32,
    /// For the two floods.
    pub retry_after: Option<D>,
}

/// The bot loses rights in the chat for a while.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BotRights<D = Duration> {
    #[serde(default, skip_serializing_if = "is_default")]
    pub lost: LostRights,
    #[serde(rename = "for")]
    pub lasts: D,
}

words! {
    /// What the bot may no longer do.
    #[derive(Default)]
    pub enum LostRights {
        /// Manage topics and pin messages.
        #[default]
        Admin,
        /// Send messages.
        Send,
        /// Anything: it has been kicked.
        All,
        /// Create or manage topics: the chat has switched them off.
        Topics,
    }
}
