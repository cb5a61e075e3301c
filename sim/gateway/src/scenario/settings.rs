//! The gateway's own tables in a scenario file, and what a seed makes of them.

use std::collections::BTreeMap;

use pinfall_core::scenario::{NodeName, is_default};
use pinfall_gateway::config::Tuning;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::generate::{Chaos, Traffic};
use super::{FinalExpect, SessionName};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub(super) cluster: Cluster,
    #[serde(default, skip_serializing_if = "toml::Table::is_empty")]
    #[schemars(schema_with = "super::schema::gateway")]
    pub(super) gateway: toml::Table,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) telegram: Telegram,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) expect: FinalExpect,
    pub(super) traffic: Option<Traffic>,
    pub(super) chaos: Option<Chaos>,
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

/// The nodes, and the sessions opened on them at the start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    pub nodes: Vec<NodeName>,
    #[serde(default)]
    pub sessions: BTreeMap<SessionName, NodeName>,
    /// Starts first. Otherwise the seed decides.
    pub leader: Option<NodeName>,
}

/// The settings as one seed has them.
#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    pub cluster: Cluster,
    /// Overrides of the gateway's configuration keys.
    pub gateway: toml::Table,
    /// Whether Telegram limits what the bot sends to a group.
    pub rate_limit: bool,
    pub expect: FinalExpect,
}

impl Setup {
    /// Where Telegram has no limit the gateway keeps to none, unless `[gateway]` gives it one.
    pub(crate) fn tuning(&self) -> Tuning {
        let mut table = self.gateway.clone();
        if !self.rate_limit {
            table
                .entry("group-sends-per-minute")
                .or_insert(1_000_000.into());
        }
        (table.try_into()).expect("`[gateway]` was checked when the scenario was read")
    }
}
