//! What scenario files say of Telegram, for whichever bot they are about.

mod faults;
mod people;

use std::collections::BTreeMap;

pub use pinfall_core::scenario::OwnedName as SessionName;
use pinfall_core::scenario::{Draw, NodeName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{faults::*, people::*};

/// What a partition calls Telegram.
pub const TELEGRAM: &str = "telegram";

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

/// Telegram when nothing is wrong with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Telegram {
    pub rate_limit: RateLimit,
}

/// Whether a group takes only 20 messages a minute from the bot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RateLimit {
    #[default]
    On,
    Off,
    /// On for half of the seeds.
    BySeed,
}

impl Telegram {
    pub fn draw_limit(self, draw: &mut Draw) -> bool {
        match self.rate_limit {
            RateLimit::BySeed => draw.percent(50),
            fixed => fixed == RateLimit::On,
        }
    }

    pub fn limited(is_limited: bool) -> Self {
        Self {
            rate_limit: if is_limited {
                RateLimit::On
            } else {
                RateLimit::Off
            },
        }
    }
}

/// Declares an enum whose values a file writes as words in kebab case.
#[macro_export]
macro_rules! words {
    ($declaration:item) => {
        #[derive(
            Clone,
            Copy,
            Debug,
            PartialEq,
            Eq,
            Serialize,
            Deserialize,
            JsonSchema,
            strum::Display,
            strum::VariantArray,
        )]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        $declaration
    };
}

pub fn one() -> u32 {
    1
}

pub fn is_one(count: &u32) -> bool {
    *count == 1
}
