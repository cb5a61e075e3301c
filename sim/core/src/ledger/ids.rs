//! What events refer to: nodes, boots, stores, steps and points.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A node, by its position in the scenario's `nodes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node(pub u8);

/// As bytes, which unlike a lone `u8` are no part of an event's [shape](super::shape).
impl std::hash::Hash for Node {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write(&[self.0]);
    }
}

/// One life of a node's process, from its start to its death.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Boot {
    /// Unique in the run.
    pub number: u32,
    pub node: Node,
}

/// Somewhere that keeps data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Store {
    /// The one that all nodes share, if the system has one.
    Shared,
    Local(Node),
}

/// A step's identity within a plan. It keys the step's random draws, and outlives the removal of
/// other steps.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(transparent)]
pub struct StepId(pub u64);

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A place in a system where a process can be stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Point {
    Window(&'static str),
    /// About to make a durable write or an outward call.
    Before(&'static str),
    /// Having made it, and not yet acted on its result.
    After(&'static str),
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Window(window) => window.fmt(f),
            Self::Before(op) => write!(f, "before:{op}"),
            Self::After(op) => write!(f, "after:{op}"),
        }
    }
}
