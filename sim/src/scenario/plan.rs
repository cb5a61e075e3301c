//! A plan: one seed's run as a plain list of steps, with nothing left to draw or expand.

use std::{collections::BTreeMap, time::Duration};

use pinfall_gateway::config::Tuning;
use pinfall_gateway::env::Recovery;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, Count, Node, NodeName, Op, Point, SessionName, Span, StepId};
use crate::telegram::Method;

/// Everything that is to happen in one run. With the same seed, an equal plan gives an equal run.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// No step fires after this. Faults then end, and the run settles.
    pub duration: Duration,
    pub cluster: Cluster,
    /// Overrides of the gateway's configuration keys.
    pub gateway: toml::Table,
    pub network: Network,
    /// Whether Telegram limits what the bot sends to a group.
    pub rate_limit: bool,
    pub expect: FinalExpect,
    /// Steps due at the same instant fire in this order.
    pub steps: Vec<Step>,
}

impl Plan {
    /// A plan in which nothing happens to `cluster`.
    pub fn new(cluster: Cluster, duration: Duration) -> Self {
        Self {
            duration,
            cluster,
            gateway: toml::Table::new(),
            network: Network::default(),
            rate_limit: true,
            expect: FinalExpect::default(),
            steps: Vec::new(),
        }
    }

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

    pub fn step(&self, id: StepId) -> Option<&Step> {
        self.steps.iter().find(|step| step.id == id)
    }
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

/// The network when nothing is wrong with it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Network {
    /// Drawn for each packet.
    pub latency: Span,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            latency: Span::millis(1, 10),
        }
    }
}

/// What must hold once the run has settled.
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

/// One action and its trigger. It fires at most once.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub id: StepId,
    /// For people only: a run must not depend on it.
    pub name: Option<String>,
    pub trigger: Trigger,
    pub action: Action,
    pub expect: Option<Expect>,
    /// Whether a run may pass although the step never fires.
    pub optional: bool,
}

impl Step {
    /// A step that must fire, and expects nothing.
    pub fn new(id: StepId, trigger: Trigger, action: Action) -> Self {
        Self {
            id,
            name: None,
            trigger,
            action,
            expect: None,
            optional: false,
        }
    }
}

/// When a step fires: as soon as it is armed or, given a `watch`, at a visit after that.
#[derive(Clone, Debug, PartialEq)]
pub struct Trigger {
    pub armed: Armed,
    pub watch: Option<Watch>,
}

impl Trigger {
    pub fn at(time: Duration) -> Self {
        Self {
            armed: Armed::At(time),
            watch: None,
        }
    }

    pub fn after(step: StepId, delay: Duration) -> Self {
        Self {
            armed: Armed::After { step, delay },
            watch: None,
        }
    }

    /// Waits, once armed, for the first visit to `point` on any node.
    pub fn when(self, point: Point) -> Self {
        Self {
            watch: Some(Watch {
                point,
                nth: 1,
                on: None,
                fallback: None,
            }),
            ..self
        }
    }
}

/// The moment a step is armed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Armed {
    /// Since the start. A bare `when` is armed at zero, before any node boots.
    At(Duration),
    After {
        step: StepId,
        delay: Duration,
    },
}

/// A visit to wait for. The step fires while the process stands there.
#[derive(Clone, Debug, PartialEq)]
pub struct Watch {
    pub point: Point,
    /// Counts visits since arming, from 1.
    pub nth: u32,
    /// Counts only this node's visits, resolved at each one.
    pub on: Option<Node>,
    /// Fires anyway this long after arming, if the visit has not come.
    pub fallback: Option<Duration>,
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
