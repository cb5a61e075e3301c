//! What goes wrong: with machines, with stores, and at Telegram.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, is_one, one, words};
use crate::scenario::{Jump, Node, Party, SessionName, schema};
use crate::telegram::{ApiFault, Method};

/// A node's process dies, and starts again later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    rename_all = "kebab-case",
    bound(deserialize = "D: Deserialize<'de> + From<Duration>")
)]
#[schemars(bound = "D: JsonSchema + Serialize + From<Duration>")]
pub struct Crash<D = Duration> {
    pub node: Node,
    #[serde(default = "one_second::<D>")]
    pub down: D,
    /// The machine loses power: sockets go silent, and what was not synced is lost.
    #[serde(default, skip_serializing_if = "is_default")]
    pub power: bool,
}

fn one_second<D: From<Duration>>() -> D {
    Duration::from_secs(1).into()
}

/// A node and its agents freeze while clocks run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Pause<D = Duration> {
    pub node: Node,
    #[serde(rename = "for")]
    pub lasts: D,
}

/// Packets between two sides are held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Partition<D = Duration> {
    pub between: [Vec<Party>; 2],
    #[serde(rename = "for")]
    pub lasts: D,
    /// Holds only what the first side sends to the second.
    #[serde(default, skip_serializing_if = "is_default")]
    pub one_way: bool,
}

/// A node's wall clock jumps, or its clocks change pace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    rename_all = "kebab-case",
    bound(
        serialize = "Jump<D>: Serialize",
        deserialize = "Jump<D>: Deserialize<'de>"
    )
)]
#[schemars(bound = "D: JsonSchema, Jump<D>: JsonSchema + Serialize")]
pub struct Clock<D = Duration> {
    pub node: Node,
    pub jump: Option<Jump<D>>,
    /// Seconds on the node per true second.
    pub drift: Option<f64>,
}

/// A node's disk, or the authority, misbehaves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Disk<D = Duration> {
    /// A node or `authority`.
    pub target: Party,
    pub fault: DiskFault,
    /// Without it, until faults end.
    #[serde(rename = "for")]
    pub lasts: Option<D>,
}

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

/// The one write at the step's `when = "before:..."` reports failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct FailWrite {
    /// The write takes effect all the same.
    #[serde(default, skip_serializing_if = "is_default")]
    pub applied: bool,
    /// Its sync fails: the commit does not show, but does after a restart unless another followed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reappears: bool,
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
