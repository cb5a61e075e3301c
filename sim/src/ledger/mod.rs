//! What really happened in a run, as typed events in the order they happened.
//!
//! The ledger is the only thing that invariants judge and reports show.

mod describe;
mod event;
mod fault;
mod receipt;
pub mod rows;

use std::hash::Hash;
use std::time::Duration;

use xxhash_rust::xxh3::Xxh3Default;

pub(crate) use describe::{Quoted, Short, masked, outcome};
pub use event::*;
pub use fault::*;
pub use receipt::{Receipt, Retry, Ticket};

/// An event's position in its ledger.
pub type Index = usize;

/// An event, and the simulated time since the start at which it happened.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Entry {
    pub at: Duration,
    pub event: Event,
}

/// The events of one run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    nodes: Vec<String>,
    entries: Vec<Entry>,
}

impl Ledger {
    /// An empty ledger for a cluster. A [`Node`] is an index into `nodes`.
    pub fn new(nodes: Vec<String>) -> Self {
        Self {
            nodes,
            entries: Vec::with_capacity(1024),
        }
    }

    /// Appends an event.
    pub fn record(&mut self, at: Duration, event: Event) -> Index {
        self.entries.push(Entry { at, event });
        self.entries.len() - 1
    }

    /// Every event so far, oldest first.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The names of the cluster's nodes.
    pub fn nodes(&self) -> &[String] {
        &self.nodes
    }

    /// The name that the scenario and the gateway use for a node.
    pub fn name(&self, node: Node) -> &str {
        &self.nodes[usize::from(node.0)]
    }

    /// A hash of every event and its time. It depends on the source, not on the process or profile.
    pub fn digest(&self) -> u64 {
        let mut hasher = Xxh3Default::new();
        self.entries.hash(&mut hasher);
        hasher.digest()
    }

    /// Where two runs part ways, if they do. One of them may have no event there.
    pub fn first_difference(&self, other: &Self) -> Option<Index> {
        let longest = self.entries.len().max(other.entries.len());
        (0..longest).find(|&index| self.entries.get(index) != other.entries.get(index))
    }
}
