//! The gateway's own tables in a scenario file, and what a seed makes of them.

use pinfall_core::scenario::is_default;
use pinfall_gateway::config::Tuning;
pub use pinfall_telegram::steps::Cluster;
use pinfall_telegram::steps::Telegram;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::FinalExpect;
use super::generate::{Chaos, Traffic};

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
