//! What really happened in a run, as typed events in the order they happened.
//!
//! The ledger is the only thing that invariants judge and reports show.

mod describe;
mod fault;
mod general;
mod ids;
mod text;

use std::fmt::Debug;
use std::hash::Hash;
use std::time::Duration;

use xxhash_rust::xxh3::Xxh3Default;

pub use self::{
    fault::*,
    general::General,
    ids::*,
    text::{Quoted, Short, masked},
};

/// A system's events: the general ones, and its own.
pub trait Evidence:
    From<General> + Clone + Debug + PartialEq + Hash + Send + Sync + 'static
{
    /// What reports call [`Party::Service`], if the system has one.
    const SERVICE: Option<&'static str> = None;
    /// What reports call [`Store::Shared`].
    const SHARED_STORE: &'static str = "the shared store";

    fn general(&self) -> Option<General>;

    /// One of its own events, in one line.
    fn describe(ledger: &Ledger<Self>, index: Index) -> String;

    /// Whether a timeline hides one of its own events by default.
    fn is_routine(ledger: &Ledger<Self>, index: Index) -> bool;
}

/// An event's position in its ledger.
pub type Index = usize;

/// An event, and the simulated time since the start at which it happened.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Entry<E> {
    pub at: Duration,
    pub event: E,
}

/// The events of one run.
#[derive(Clone, Debug, PartialEq)]
pub struct Ledger<E> {
    nodes: Vec<String>,
    entries: Vec<Entry<E>>,
}

impl<E: Evidence> Ledger<E> {
    /// An empty ledger for a cluster. A [`Node`] is an index into `nodes`.
    pub fn new(nodes: Vec<String>) -> Self {
        Self {
            nodes,
            entries: Vec::with_capacity(1024),
        }
    }

    /// Appends an event.
    pub fn record(&mut self, at: Duration, event: E) -> Index {
        self.entries.push(Entry { at, event });
        self.entries.len() - 1
    }

    /// Every event so far, oldest first.
    pub fn entries(&self) -> &[Entry<E>] {
        &self.entries
    }

    /// The general events, with their positions.
    pub fn general(&self) -> impl DoubleEndedIterator<Item = (Index, General)> {
        let entries = self.entries.iter().enumerate();
        entries.filter_map(|(index, entry)| Some((index, entry.event.general()?)))
    }

    /// Says what happened at `index`, without the time. Secrets never appear.
    pub fn describe(&self, index: Index) -> String {
        match self.entries[index].event.general() {
            Some(event) => self.describe_general(&event),
            None => E::describe(self, index),
        }
    }

    /// Whether the event at `index` is background noise, which a timeline hides by default.
    pub fn is_routine(&self, index: Index) -> bool {
        match self.entries[index].event.general() {
            Some(event) => event.visit().is_some(),
            None => E::is_routine(self, index),
        }
    }

    /// The names of the cluster's nodes.
    pub fn nodes(&self) -> &[String] {
        &self.nodes
    }

    /// The name that the scenario uses for a node.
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
