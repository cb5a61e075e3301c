//! The shape of a scenario file, before its names are checked against each other.

use pinfall_gateway::env::Guard;
use serde::{Deserialize, Serialize};

use super::{Action, Chaos, Cluster, Expect, FinalExpect, Network, Node, Span, StepId, Traffic};

/// Everything in a file but its steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Header {
    pub version: Option<u32>,
    #[serde(default)]
    pub description: String,
    pub seeds: Option<u64>,
    pub seed: Option<u64>,
    pub duration: Option<Span>,
    #[serde(
        default,
        deserialize_with = "super::amount::one_or_many",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub catches: Vec<Guard>,
    pub cluster: Cluster,
    #[serde(default, skip_serializing_if = "toml::Table::is_empty")]
    pub gateway: toml::Table,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub network: Network,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub expect: FinalExpect,
    pub traffic: Option<Traffic>,
    pub chaos: Option<Chaos>,
    /// Steps are read one by one. The key is listed so that a misspelling of it finds a suggestion.
    #[serde(default, rename = "step", skip_serializing)]
    pub _steps: serde::de::IgnoredAny,
}

/// A step's keys, apart from its action.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct StepKeys {
    pub id: Option<StepId>,
    pub name: Option<String>,
    pub at: Option<Span>,
    pub after: Option<String>,
    pub delay: Option<Span>,
    pub when: Option<String>,
    pub nth: Option<u32>,
    pub on: Option<Node>,
    pub fallback: Option<Span>,
    pub repeat: Option<u32>,
    pub every: Option<Span>,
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
