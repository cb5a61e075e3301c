//! The shape of a scenario file, before its names are checked against each other.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, Drawn, Format, Network, Node, Span, StepId};

const DEFAULT_DURATION: Span = Span::millis(60_000, 60_000);

/// The top-level keys that every system's files have, but for `step`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Header {
    /// The file format.
    pub version: Option<u32>,
    #[serde(default)]
    pub description: String,
    /// How many seeds a plain run tries. By default 20.
    pub seeds: Option<u64>,
    /// A seed that is tried too, and first.
    pub seed: Option<u64>,
    /// No step fires after it. Faults then end, and the run winds down. By default 60 s.
    pub duration: Option<Span>,
    /// The guards that the file is written to catch.
    #[serde(
        default,
        deserialize_with = "super::amount::one_or_many",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub catches: Vec<String>,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub network: Network,
}

impl Header {
    pub fn duration(&self) -> Span {
        self.duration.unwrap_or(DEFAULT_DURATION)
    }
}

/// A step's keys, apart from its action and its `expect`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct StepKeys {
    /// Keys the step's random draws. By default its position, from 1.
    pub id: Option<StepId>,
    /// For other steps to refer to.
    pub name: Option<String>,
    /// Fires at this time since the start.
    pub at: Option<Span>,
    /// Fires once the named step first has, plus `delay`.
    pub after: Option<String>,
    pub delay: Option<Span>,
    /// Fires while a process stands in this window, or at this side of an operation.
    pub when: Option<String>,
    /// Waits for this visit to `when`.
    pub nth: Option<u32>,
    /// Counts only this node's visits.
    pub on: Option<Node>,
    /// Fires anyway, if the visit has not come after this long.
    pub fallback: Option<Span>,
    /// Fires this many times, `every` apart.
    pub repeat: Option<u32>,
    pub every: Option<Span>,
    /// The step need not fire.
    #[serde(skip_serializing_if = "super::is_default")]
    pub optional: bool,
}

/// A step as its file has it.
#[derive(Clone, Debug)]
pub struct WrittenStep<S: Format> {
    pub id: StepId,
    pub keys: StepKeys,
    /// The key of its action.
    pub name: &'static str,
    pub action: Action<<S::Action as Drawn>::Written, Span>,
    pub expect: Option<<S::Expect as Drawn>::Written>,
}

impl<S: Format> WrittenStep<S> {
    /// Separates the ids of one step's firings. Every generated step's id is below it.
    const REPEAT_STRIDE: u64 = 100_000_000;

    /// One id for each firing. The first is the step's own.
    pub fn firings(&self) -> impl Iterator<Item = StepId> {
        (0..u64::from(self.keys.repeat.unwrap_or(1)))
            .map(|n| StepId(self.id.0 + n * Self::REPEAT_STRIDE))
    }
}
