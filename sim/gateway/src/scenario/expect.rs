//! What a scenario expects of a step, and of the whole run.

use std::{collections::BTreeMap, time::Duration};

use pinfall_gateway::env::Recovery;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Count, NodeName, Op, SessionName, StepId};
use crate::telegram::Method;

/// What must hold once the run is over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct FinalExpect {
    /// Topics that Telegram created for each session.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub topics: BTreeMap<SessionName, Count>,
    /// Those of them that the gateway closed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub closed_topics: BTreeMap<SessionName, Count>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub owner: BTreeMap<SessionName, NodeName>,
    /// What each session's newest topic is called.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub title: BTreeMap<SessionName, String>,
    /// Recovery actions that the scripted operator had to take.
    pub operator_actions: Option<Count>,
    pub elections: Option<Count>,
    /// Calls that reached Telegram, by method.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "super::schema::calls")]
    pub calls: BTreeMap<Method, Count>,
    /// Durable writes and outward calls that nodes began, by label.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "super::schema::counts::<Op>")]
    pub operations: BTreeMap<Op, Count>,
    /// How often nodes took each recovery branch.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "super::schema::counts::<Recovery>")]
    pub recoveries: BTreeMap<Recovery, Count>,
}

/// What must come of a step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expect<D = Duration, S = StepId> {
    /// Agent starts, continuations not counted.
    pub runs: Option<Count>,
    /// Parts of its reply that Telegram shows, each counted once.
    pub replies: Option<Count>,
    /// Extra copies of a part or a notice that show, marked as a possible repeat.
    pub repeats: Option<Count>,
    /// Notices about it that Telegram shows, each counted once.
    pub notices: Option<Count>,
    /// What the agent received for its question: a choice, `expired` or `cancelled`.
    pub outcome: Option<String>,
    /// A client's final answer: a result such as `settled` or `blocked`, or a refusal's name.
    pub answer: Option<String>,
    /// From the step to its last reply.
    pub within: Option<D>,
    /// Its turn starts only after that step's turn.
    pub after: Option<S>,
    /// Keyboards of its question that still show at the end.
    pub buttons: Option<Count>,
}
