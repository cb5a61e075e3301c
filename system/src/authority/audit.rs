//! The audit trail: who did what to a session or a decision.

use std::fmt;

use crate::env::Tx;
use crate::ids::{NodeId, UserId};
use crate::runtime::TxResult;
use crate::sql::words;

words! {
    pub(crate) enum Action {
        // On a session.
        ReleaseClaim, BindClaim, RetryArchive, Quarantine, LiftQuarantine, CorrectTopic,
        // On a decision.
        Create, Plan, IntendPart, RecordPart, IntendNote, RecordNote, Resolve, HandOff,
        ClearKeyboard,
    }
}

pub(crate) enum Actor {
    Leader,
    Operator,
    Timeout,
    Owner(NodeId),
    User(UserId),
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Leader => f.write_str("leader"),
            Self::Operator => f.write_str("operator"),
            Self::Timeout => f.write_str("timeout"),
            Self::Owner(node) => node.fmt(f),
            Self::User(user) => user.fmt(f),
        }
    }
}

/// Appends an event under the current leader epoch.
pub(crate) fn append(
    tx: &Tx,
    subject: &str,
    action: Action,
    actor: Actor,
    revision: i64,
) -> TxResult<()> {
    tx.run(
        "INSERT INTO audit (subject, action, actor, revision, epoch)
         VALUES (?, ?, ?, ?, coalesce((SELECT epoch FROM lease), 0))",
        (subject, action, actor.to_string(), revision),
    )?;
    Ok(())
}
