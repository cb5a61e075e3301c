//! What really happened in a run, as typed events in the order they happened.
//!
//! The ledger is the only thing that invariants judge and reports show.

mod describe;
mod fault;
mod general;
mod ids;
mod shape;
mod text;

use std::fmt::Debug;
use std::hash::Hash;
use std::time::Duration;

use xxhash_rust::xxh3::Xxh3Default;

pub use self::{
    fault::*,
    general::General,
    ids::*,
    shape::{mix, shape},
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

/// A line of the system's code.
pub type Source = &'static std::panic::Location<'static>;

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
    /// In order. They stay out of the digest, which would otherwise change with every edit.
    sources: Vec<(Index, Source)>,
    /// For each event, whether it came in the same poll of the same task as the one before.
    continues: Vec<bool>,
    in_poll: bool,
}

impl<E: Evidence> Ledger<E> {
    /// An empty ledger for a cluster. A [`Node`] is an index into `nodes`.
    pub fn new(nodes: Vec<String>) -> Self {
        Self {
            nodes,
            entries: Vec::with_capacity(1024),
            sources: Vec::new(),
            continues: Vec::new(),
            in_poll: false,
        }
    }

    /// Appends an event.
    pub fn record(&mut self, at: Duration, event: E) -> Index {
        self.continues
            .push(std::mem::replace(&mut self.in_poll, true));
        self.entries.push(Entry { at, event });
        self.entries.len() - 1
    }

    pub(crate) fn begin_poll(&mut self) {
        self.in_poll = false;
    }

    /// Whether the code went straight from the event before to this one.
    pub(crate) fn continues(&self, index: Index) -> bool {
        self.continues[index]
    }

    /// Says which line caused the events from `first` on.
    pub(crate) fn attribute(&mut self, first: Index, source: Source) {
        self.sources
            .extend((first..self.entries.len()).map(|index| (index, source)));
    }

    /// The line that stood in a window or made a write.
    pub fn source(&self, index: Index) -> Option<Source> {
        let found = self.sources.binary_search_by_key(&index, |(at, _)| *at);
        found.ok().map(|position| self.sources[position].1)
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
