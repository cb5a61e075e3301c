//! What judging yields: violations, open obligations, and counts.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::ledger::Index;

/// What a violation broke.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Property {
    Invariant(&'static str),
    /// An `expect` or a `check` of the scenario.
    Expectation,
    /// A process panicked.
    Panic,
    /// A process ended without being asked to.
    SelfExit,
    /// A user's own invariant, by name.
    Custom(Arc<str>),
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Invariant(invariant) => invariant,
            Self::Expectation => "expect",
            Self::Panic => "panic",
            Self::SelfExit => "self-exit",
            Self::Custom(name) => name,
        })
    }
}

/// A broken property.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Violation {
    pub property: Property,
    /// The simulated time at which it broke, or at which patience ran out.
    pub at: Duration,
    /// What was seen.
    pub message: String,
    /// The few events behind it, oldest first.
    pub evidence: Vec<Index>,
}

/// Something that must still happen.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Obligation {
    pub invariant: &'static str,
    /// What is still missing.
    pub message: String,
    /// The few events that gave rise to it, oldest first.
    pub evidence: Vec<Index>,
}

/// The outcome of judging a whole run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Judgement {
    /// In the order found, at most one for each property.
    pub violations: Vec<Violation>,
    /// Why the run proves less than it should.
    pub doubts: Vec<String>,
    /// Whether the run gave the system no work to judge it by. That is among the doubts.
    pub is_empty: bool,
    /// How often each invariant had something to judge.
    pub judged: BTreeMap<&'static str, u64>,
    /// How often notable things happened.
    pub seen: BTreeMap<&'static str, u64>,
    pub people: Option<Fared>,
    /// What is still owed at the end of a run that has lost a node.
    pub waiting: Vec<Obligation>,
    /// Each excused message: the cause, the event that handed it over, and its text.
    pub excused: Vec<(&'static str, Index, Arc<str>)>,
}

/// How the people fared whom a system serves. `answered`, `told` and `excused` add up to `messages`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fared {
    pub messages: u64,
    pub answered: u64,
    pub told: u64,
    pub excused: BTreeMap<String, u64>,
    /// Further messages, which a failing run left with none of the three.
    pub unserved: u64,
}
