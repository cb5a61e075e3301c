//! The shape of a scenario file, before its names are checked against each other.

use pinfall_gateway::env::Guard;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, Chaos, Cluster, Expect, FinalExpect, Network, Node, Span, StepId, Traffic};

const DEFAULT_DURATION: Span = Span::millis(60_000, 60_000);

/// Everything in a file but its steps.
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
    /// No step fires after it. Faults then end, and the run settles. By default 60 s.
    pub duration: Option<Span>,
    /// The guards that the file is written to catch.
    #[serde(
        default,
        deserialize_with = "super::amount::one_or_many",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(schema_with = "super::schema::guards")]
    pub catches: Vec<Guard>,
    pub cluster: Cluster,
    #[serde(default, skip_serializing_if = "toml::Table::is_empty")]
    #[schemars(schema_with = "super::schema::gateway")]
    pub gateway: toml::Table,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub network: Network,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub telegram: Telegram,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub expect: FinalExpect,
    pub traffic: Option<Traffic>,
    pub chaos: Option<Chaos>,
    // Steps are read one by one. The key is listed so that a misspelling of it finds a suggestion.
    #[serde(default, rename = "step", skip_serializing)]
    #[schemars(schema_with = "super::schema::steps")]
    pub _steps: serde::de::IgnoredAny,
}

/// Telegram when nothing is wrong with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub(super) struct Telegram {
    pub rate_limit: RateLimit,
}

/// Whether a group takes only 20 messages a minute from the bot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum RateLimit {
    #[default]
    On,
    Off,
    /// On for half of the seeds.
    BySeed,
}

impl Header {
    pub fn duration(&self) -> Span {
        self.duration.unwrap_or(DEFAULT_DURATION)
    }

    pub fn generates_steps(&self) -> bool {
        self.traffic.is_some() || self.chaos.is_some()
    }
}

/// A step's keys, apart from its action.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct StepKeys {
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
    #[schemars(schema_with = "super::schema::point")]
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
    pub expect: Option<Expect<Span, String>>,
}

impl StepKeys {
    /// In the order they are printed. The action goes before the last.
    pub const NAMES: [&str; 13] = [
        "id", "name", "at", "after", "delay", "when", "nth", "on", "fallback", "repeat", "every",
        "optional", "expect",
    ];
}

/// A step as its file has it.
#[derive(Clone, Debug)]
pub(super) struct WrittenStep {
    pub id: StepId,
    pub keys: StepKeys,
    pub action: Action<Span, String>,
}

impl WrittenStep {
    /// Separates the ids of one step's firings. Every generated step's id is below it.
    const REPEAT_STRIDE: u64 = 100_000_000;

    /// One id for each firing. The first is the step's own.
    pub fn firings(&self) -> impl Iterator<Item = StepId> {
        (0..u64::from(self.keys.repeat.unwrap_or(1)))
            .map(|n| StepId(self.id.0 + n * Self::REPEAT_STRIDE))
    }
}
