//! What the runs of a report reached, and what they never did.

use std::{borrow::Cow, collections::BTreeMap};

use serde::{Deserialize, Serialize};

use super::add_counts;
use crate::{
    scenario::{Plan, Vocabulary},
    world::{self, Hosted, Run},
};

/// Borrowed while runs are counted, and owned once read from a shard's report.
type Name = Cow<'static, str>;
type Counts = BTreeMap<Name, u64>;

/// Every window, operation, branch and invariant is listed, so that a zero shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    pub windows: BTreeMap<Name, Visits>,
    pub operations: BTreeMap<Name, Visits>,
    /// Fault steps that fired, by action.
    pub faults: Counts,
    /// Recovery branches taken.
    pub recoveries: Counts,
    /// How often each invariant had something to judge.
    pub judged: Counts,
    /// Notable happenings.
    pub seen: Counts,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Visits {
    pub reached: u64,
    pub crashed: u64,
}

impl Coverage {
    pub(super) fn of(vocabulary: &Vocabulary) -> Self {
        fn zeros<T: Default>(
            names: impl IntoIterator<Item: Into<&'static str>>,
        ) -> BTreeMap<Name, T> {
            names
                .into_iter()
                .map(|name| (Name::Borrowed(name.into()), T::default()))
                .collect()
        }
        Self {
            windows: zeros(vocabulary.windows.iter().copied()),
            operations: zeros(vocabulary.operations.iter().map(|op| op.name)),
            faults: Counts::new(),
            recoveries: zeros(vocabulary.recoveries.iter().copied()),
            judged: zeros(vocabulary.invariants.iter().map(|(name, _)| *name)),
            seen: Counts::new(),
        }
    }

    pub(super) fn add<S: Hosted>(&mut self, plan: &Plan<S>, run: &Run<S>) {
        add_visits(&mut self.windows, named(&run.coverage.windows));
        add_visits(&mut self.operations, named(&run.coverage.operations));
        add_counts(&mut self.recoveries, named(&run.coverage.recoveries));
        add_counts(&mut self.judged, named(&run.judgement.judged));
        add_counts(&mut self.seen, named(&run.judgement.seen));
        let steps = plan.steps.iter();
        let faults = steps.filter(|step| step.action.is_fault() && run.fired.contains(&step.id));
        add_counts(
            &mut self.faults,
            faults.map(|step| (step.action.name().into(), 1)),
        );
    }

    pub(super) fn absorb(&mut self, other: Self) {
        add_visits(&mut self.windows, other.windows);
        add_visits(&mut self.operations, other.operations);
        add_counts(&mut self.faults, other.faults);
        add_counts(&mut self.recoveries, other.recoveries);
        add_counts(&mut self.judged, other.judged);
        add_counts(&mut self.seen, other.seen);
    }

    pub(super) fn windows_missed(&self) -> Vec<&'static str> {
        let missed = self
            .windows
            .iter()
            .filter(|(_, visits)| visits.crashed == 0);
        // Only a report that was read from JSON has names of its own.
        let names = missed.map(|(name, _)| match name {
            Name::Borrowed(name) => *name,
            Name::Owned(name) => name.clone().leak(),
        });
        names.collect()
    }
}

impl From<world::Visits> for Visits {
    fn from(
        world::Visits {
            reached, crashed, ..
        }: world::Visits,
    ) -> Self {
        Self { reached, crashed }
    }
}

fn named<K: Copy + Into<&'static str>, V: Copy>(
    table: &BTreeMap<K, V>,
) -> impl Iterator<Item = (Name, V)> {
    table
        .iter()
        .map(|(&key, &value)| (Name::Borrowed(key.into()), value))
}

fn add_visits(
    totals: &mut BTreeMap<Name, Visits>,
    more: impl IntoIterator<Item = (Name, impl Into<Visits>)>,
) {
    for (name, visits) in more {
        let (total, visits) = (totals.entry(name).or_default(), visits.into());
        total.reached += visits.reached;
        total.crashed += visits.crashed;
    }
}
