//! The gateway's part of scenario files: its tables, actions, expectations and generated steps.

pub mod action;
mod built_in;
mod edit;
mod expect;
mod format;
mod gateway;
mod generate;
mod limits;

mod names;
mod schema;
mod settings;
#[cfg(test)]
mod tests;
mod tighten;
mod validate;
mod vary;

use pinfall_core::scenario as core;
pub use pinfall_core::scenario::{
    Armed, Count, FaultStep, Jump, Network, Node, NodeName, OwnAction, Party, Point, Span, StepId,
    Trigger, Watch,
};
pub use pinfall_gateway::env::{Op, Window};

pub use self::{
    action::Action,
    expect::{Expect, FinalExpect},
    names::{Person, SessionName},
    settings::{Cluster, Setup},
};
pub(crate) use self::{
    edit::smaller,
    generate::EPISODE_IDS,
    names::{AUTHORITY, TELEGRAM, node_of},
    tighten::{cramped, tighten},
    vary::{entangle, fit, vary},
};
use crate::Gateway;

pub type Scenario = core::Scenario<Gateway>;
pub type Plan = core::Plan<Gateway>;
pub type Step = core::Step<Gateway>;
/// A general fault, or one of the gateway's own actions.
pub type AnyAction = core::Action<Action>;
