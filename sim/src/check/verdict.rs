//! What judging yields: violations, open obligations, and items that a fault excuses.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Excuse, Fared, Invariant, Property};
use crate::ledger::{Index, Node, Short};

/// A broken property.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Violation {
    pub property: Property,
    /// The simulated time at which it broke, or at which patience ran out.
    pub at: Duration,
    /// What was seen, in the gateway's terms.
    pub message: String,
    /// The few events behind it, oldest first.
    pub evidence: Vec<Index>,
}

/// Something that must still happen.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Obligation {
    pub invariant: Invariant,
    /// What is still missing, in the gateway's terms.
    pub message: String,
    /// The few events that gave rise to it, oldest first.
    pub evidence: Vec<Index>,
}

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

/// Whether a run whose faults have ended may stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settling {
    /// Something is owed, or was too recently.
    Busy,
    /// Nothing has been owed for a minute, or patience has run out: call [`super::Judge::finish`].
    Over,
}

/// The outcome of judging a whole run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Judgement {
    /// In the order found, at most one for each property.
    pub violations: Vec<Violation>,
    /// How often each invariant had something to judge.
    pub judged: BTreeMap<Invariant, u64>,
    /// How often notable things happened, such as `decisions-answered` or `unknown-turns`.
    pub seen: BTreeMap<&'static str, u64>,
    pub people: Fared,
    /// Each excused message: the cause, the event that handed it over, and its text.
    pub excused: Vec<(Excuse, Index, Arc<str>)>,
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
