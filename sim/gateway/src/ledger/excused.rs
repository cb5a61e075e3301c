//! What the scripted operator may act on.

use std::{fmt, sync::Arc};

use super::{Node, Short};

/// Something that only an operator can resolve, and that a recorded fault or the script explains.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Excused {
    /// A turn died with its process, and the queue is paused: discard it.
    UnknownTurn { session: Arc<str>, owner: Node },
    /// A topic's creation is in doubt: release the claim once it is overdue.
    StuckClaim { session: Arc<str> },
    /// Faults used up an archive job's retries: retry it.
    ExhaustedArchive { session: Arc<str>, topic: i64 },
    /// A question is open, delivered or obstructed, and has no deadline: cancel it, unless a step
    /// is still going to answer.
    OpenDecision {
        session: Arc<str>,
        decision: Arc<str>,
    },
    /// The harness damaged a receipt: have it rebuilt.
    DamagedReceipt {
        session: Arc<str>,
        delivery: Arc<str>,
        owner: Node,
    },
    /// The harness damaged a topic record, which is now quarantined: lift the quarantine.
    Quarantined { session: Arc<str> },
}

/// What the operator does about it.
impl fmt::Display for Excused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownTurn { session, .. } => write!(f, "discards {session}'s unknown turn"),
            Self::StuckClaim { session } => write!(f, "releases {session}'s topic claim"),
            Self::ExhaustedArchive { session, topic } => {
                write!(f, "retries closing {session}'s topic {topic}")
            }
            Self::OpenDecision { session, decision } => {
                write!(f, "cancels {session}'s question {}", Short(decision))
            }
            Self::DamagedReceipt {
                session, delivery, ..
            } => write!(f, "rebuilds {session}'s receipt {}", Short(delivery)),
            Self::Quarantined { session } => write!(f, "lifts {session}'s quarantine"),
        }
    }
}
