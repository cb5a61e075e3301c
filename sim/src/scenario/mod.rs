//! Scenario files, and the plans that seeds make of them.

pub mod action;
mod amount;
mod names;
mod plan;

pub use self::{
    action::Action,
    amount::{Count, Jump, Span},
    names::{Node, NodeName, Party, Person, SessionName, StepId},
    plan::{Armed, Cluster, Expect, FinalExpect, Network, Plan, Point, Step, Trigger, Watch},
};

/// Stands in for the gateway's enum of windows.
pub type Window = &'static str;
/// Stands in for the gateway's enum of operation labels.
pub type Op = &'static str;
