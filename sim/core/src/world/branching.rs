//! How a sweep branches from a run that is under way, and spares its branches their common ending.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::{Hosted, Run, World};
use crate::ledger::{General, Index, mix};
use crate::scenario::Step;

/// Follows one run, and may fork the process that makes it.
pub trait Branching<S: Hosted>: Debug + Send + Sync {
    /// A process stands at the visit that the ledger has at `index`. In a branch that begins here,
    /// returns the step to fire, and the duration of the branch's plan.
    fn at_visit(&self, index: Index, before_fork: &dyn Fn()) -> Option<(Step<S>, Duration)>;

    /// Whether the run may end here, since another that comes to rest in this state is watched to its end.
    fn ends_at_rest(&self, state: &dyn Fn() -> u64) -> bool;

    /// In a forked branch it does not return.
    fn concluded(&self, run: &Run<S>);
}

impl<S: Hosted> World<S> {
    /// For a system that keeps watching after nothing is owed any more, to ask when that begins.
    /// True if a sweep leaves that to another run, which then has the same `stored` state, has
    /// taken the same recovery branches, and has as many tasks left on each node.
    pub fn may_end_at_rest(&self, stored: impl Fn() -> u64) -> bool {
        let state = || {
            let (stored, ledger) = (stored(), self.ledger());
            let branches = ledger.general().filter_map(|(_, event)| match event {
                General::Recovery { name, .. } => Some(xxh3_64(name.as_bytes())),
                _ => None,
            });
            let processes = self.machines.iter().map(|machine| machine.process());
            let tasks = processes.map(|process| process.map_or(0, |it| it.task_count() as u64));
            (BTreeSet::from_iter(branches).into_iter().chain(tasks)).fold(stored, mix)
        };
        self.options
            .branching
            .as_ref()
            .is_some_and(|it| it.ends_at_rest(&state))
    }
}
