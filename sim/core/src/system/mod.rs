//! Hosts ordinary tokio code. Each process gets a runtime of its own, which a kill drops.

mod context;
mod files;
mod format;
mod history;
mod hosting;
mod invariant;
mod libc_calls;
pub mod linearizable;
mod program;
mod runtime;
mod sockets;

use std::{error::Error, fmt::Debug, hash::Hash};

pub use self::{
    context::Context,
    history::{Event, History},
    invariant::{Broken, Invariant},
};
use crate::scenario::{Draw, NodeName, Written};

/// A number that the system is configured with, such as a queue's length or a timer's milliseconds.
#[derive(Clone, Debug)]
pub struct Limit {
    /// Its key in a scenario's `[limits]`.
    pub name: &'static str,
    pub usual: u64,
    /// The least with which the system still keeps its promises.
    pub least: u64,
}

/// A system to test. It is implemented on a type without fields.
pub trait System: Clone + Debug + PartialEq + Send + Sync + 'static {
    /// What a step can do to it: an enum, whose variants become keys of scenario files.
    type Action: Written + PartialEq;
    /// What its nodes and clients record for the invariants. Timelines show its `Debug` form.
    type Event: Clone + Debug + PartialEq + Hash + Send + Sync + 'static;

    /// One boot of one node, from its start until it is killed.
    ///
    /// An error or a panic fails the run, unless a fault has made one of this boot's writes fail.
    /// Then the node starts again after a second, as under a supervisor.
    fn node(node: Context<Self>) -> impl Future<Output = Result<(), Box<dyn Error>>>;

    /// Carries out a step, on a machine that no fault touches. Steps run side by side.
    fn act(action: Self::Action, client: Context<Self>) -> impl Future<Output = ()>;

    fn invariants() -> Vec<Invariant<Self>>;

    /// Runs once faults have ended and every step is over: the place to read back what was promised.
    fn after_healing(_client: Context<Self>) -> impl Future<Output = ()> {
        async {}
    }

    /// Makes up the `number`th action of `[traffic]`.
    fn traffic(_number: u64, _nodes: &[NodeName], _draw: &mut Draw) -> Option<Self::Action> {
        None
    }

    /// Its limits and timers, which nodes read with [`Context::limit`], and `explore` tightens.
    fn limits() -> Vec<Limit> {
        Vec::new()
    }

    /// The name of the node that `leader` means in a step.
    fn leader(_history: &History<Self>) -> Option<&str> {
        None
    }
}
