//! What goes wrong at Telegram.

use std::time::Duration;

use pinfall_core::scenario::{is_default, schema::one_of};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::{is_one, one};
use crate::{ApiFault, Condition, Injection, Method, Model, Restart, words};

const DEFAULT_RETRY_AFTER: Duration = Duration::from_secs(3);

/// An action on a number of updates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Updates {
    #[serde(default = "one")]
    pub count: u32,
}

/// Telegram's update ids start again, as after an idle week.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct UpdateIds {
    pub restart: IdRestart,
}

words! {
    /// Where update ids start again.
    pub enum IdRestart {
        Lower,
        Higher,
        /// Just below the offset that the poller last sent.
        JustBelow,
    }
}

/// Another program polls with the same token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RivalPoller<D = Duration> {
    #[serde(rename = "for")]
    pub lasts: D,
    /// It also confirms what it reads, which deletes those updates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub confirms: bool,
}

/// A fault that needs only its length.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Lasting<D = Duration> {
    #[serde(rename = "for")]
    pub lasts: D,
}

/// Calls to one Bot API method go wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Api<D = Duration> {
    #[schemars(schema_with = "methods")]
    pub method: Method,
    #[schemars(schema_with = "api_faults")]
    pub fault: ApiFault,
    /// Calls let through first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip: u32,
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub count: u32,
    /// For the two floods.
    pub retry_after: Option<D>,
}

/// The bot loses rights in the chat for a while.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BotRights<D = Duration> {
    #[serde(default, skip_serializing_if = "is_default")]
    pub lost: LostRights,
    #[serde(rename = "for")]
    pub lasts: D,
}

words! {
    /// What the bot may no longer do.
    #[derive(Default)]
    pub enum LostRights {
        /// Manage topics and pin messages.
        #[default]
        Admin,
        /// Send messages.
        Send,
        /// Anything: it has been kicked.
        All,
        /// Create or manage topics: the chat has switched them off.
        Topics,
    }
}

fn methods(_: &mut SchemaGenerator) -> Schema {
    one_of(Method::iter())
}

fn api_faults(_: &mut SchemaGenerator) -> Schema {
    one_of(ApiFault::iter())
}

impl UpdateIds {
    pub fn inflict(&self, model: &mut Model) {
        model.restart_ids(match self.restart {
            IdRestart::Lower => Restart::Lower,
            IdRestart::Higher => Restart::Higher,
            IdRestart::JustBelow => Restart::JustBelow,
        });
    }
}

impl RivalPoller {
    pub fn inflict(&self, model: &mut Model) {
        model.start_rival(self.confirms);
        model.impose(Condition::RivalPoller, self.lasts);
    }
}

impl Api {
    pub fn inflict(&self, model: &mut Model) {
        let Self {
            method,
            fault,
            skip,
            count,
            retry_after,
        } = *self;
        model.inject(Injection {
            method: Some(method),
            fault,
            skip,
            count,
            retry_after: retry_after.unwrap_or(DEFAULT_RETRY_AFTER),
        });
    }
}

impl BotRights {
    pub fn inflict(&self, model: &mut Model) {
        let condition = match self.lost {
            LostRights::Admin => Condition::Demoted,
            LostRights::Send => Condition::Muted,
            LostRights::All => Condition::Kicked,
            LostRights::Topics => Condition::TopicsOff,
        };
        model.impose(condition, self.lasts);
    }
}

impl<D> RivalPoller<D> {
    pub fn map<E>(self, mut time: impl FnMut(D) -> E) -> RivalPoller<E> {
        RivalPoller {
            lasts: time(self.lasts),
            confirms: self.confirms,
        }
    }
}

impl<D> Lasting<D> {
    pub fn map<E>(self, mut time: impl FnMut(D) -> E) -> Lasting<E> {
        Lasting {
            lasts: time(self.lasts),
        }
    }
}

impl<D> Api<D> {
    pub fn map<E>(self, time: impl FnMut(D) -> E) -> Api<E> {
        let Self {
            method,
            fault,
            skip,
            count,
            retry_after,
        } = self;
        Api {
            method,
            fault,
            skip,
            count,
            retry_after: retry_after.map(time),
        }
    }
}

impl<D> BotRights<D> {
    pub fn map<E>(self, mut time: impl FnMut(D) -> E) -> BotRights<E> {
        BotRights {
            lost: self.lost,
            lasts: time(self.lasts),
        }
    }
}
