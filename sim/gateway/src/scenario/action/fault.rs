//! What goes wrong with the gateway's stores.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words;
use crate::scenario::SessionName;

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
