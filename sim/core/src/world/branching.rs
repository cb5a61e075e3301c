//! How a sweep branches from a run that is under way, and spares its branches their common ending.

use std::fmt::Debug;

use super::{Hosted, Run, World};
use crate::ledger::{Evidence, General, Index, mix, shape};
use crate::scenario::Step;

/// Follows one run, and may fork the process that makes it.
pub trait Branching<S: Hosted>: Debug + Send + Sync {
    /// A process stands at the visit that the ledger has at `index`. In a branch that begins here,
    /// returns the step to fire.
    fn at_visit(&self, index: Index) -> Option<Step<S>>;

    /// Whether another branch came to rest in this state, and passed to its end.
    fn has_rested(&self, state: &dyn Fn() -> u64) -> bool;

    /// In a forked branch it does not return.
    fn concluded(&self, run: &Run<S>);
}

impl<S: Hosted> World<S> {
    /// For a system that keeps watching after nothing is owed any more, to ask when that begins.
    /// True if a sweep has already watched a run to its end that had seen the same kinds of event
    /// by then, and had as many tasks left on each node.
    pub fn rests_as_another_did(&self) -> bool {
        let state = || {
            let ledger = self.ledger();
            let kinds = ledger
                .entries()
                .iter()
                .filter_map(|entry| match entry.event.general() {
                    None => Some(shape(&entry.event)),
                    Some(General::Recovery { name, .. }) => {
                        Some(xxhash_rust::xxh3::xxh3_64(name.as_bytes()))
                    }
                    Some(_) => None,
                });
            let mut kinds = Vec::from_iter(kinds);
            kinds.sort_unstable();
            kinds.dedup();
            let processes = self.machines.iter().map(|machine| machine.process());
            let tasks = processes.map(|process| process.map_or(0, |it| it.task_count() as u64));
            kinds.into_iter().chain(tasks).fold(0, mix)
        };
        self.options
            .branching
            .as_ref()
            .is_some_and(|it| it.has_rested(&state))
    }
}
