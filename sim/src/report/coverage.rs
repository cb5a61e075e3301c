//! What the runs of a report reached, and what they never did.

use std::collections::BTreeMap;

use pinfall_gateway::env::Recovery;
use serde::Serialize;
use strum::{IntoEnumIterator, VariantArray};

use crate::{
    check::Invariant,
    scenario::{Op, Plan, Window},
    world::Run,
};

type Counts = BTreeMap<&'static str, u64>;

/// Every window, operation, branch and invariant is listed, so that a zero shows.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Coverage {
    pub windows: BTreeMap<&'static str, Visits>,
    pub operations: BTreeMap<&'static str, Visits>,
    /// Fault steps that fired, by action.
    pub faults: Counts,
    /// Recovery branches taken.
    pub recoveries: Counts,
    /// How often each invariant had something to judge.
    pub judged: Counts,
    /// Notable happenings, such as `decisions-answered`.
    pub seen: Counts,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Visits {
    pub reached: u64,
    pub crashed: u64,
}

impl Default for Coverage {
    fn default() -> Self {
        fn zeros<T: Default>(
            names: impl IntoIterator<Item: Into<&'static str>>,
        ) -> BTreeMap<&'static str, T> {
            names
                .into_iter()
                .map(|name| (name.into(), T::default()))
                .collect()
        }
        Self {
            windows: zeros(Window::VARIANTS),
            operations: zeros(Op::VARIANTS),
            faults: Counts::new(),
            recoveries: zeros(Recovery::VARIANTS),
            judged: zeros(Invariant::iter()),
            seen: Counts::new(),
        }
    }
}

impl Coverage {
    pub(super) fn add(&mut self, plan: &Plan, run: &Run) {
        fn add_visits<K: Copy + Into<&'static str>>(
            totals: &mut BTreeMap<&'static str, Visits>,
            more: &BTreeMap<K, crate::world::Visits>,
        ) {
            for (&name, visits) in more {
                let total = totals.entry(name.into()).or_default();
                total.reached += visits.reached;
                total.crashed += visits.crashed;
            }
        }
        fn add_counts<K: Copy + Into<&'static str>>(totals: &mut Counts, more: &BTreeMap<K, u64>) {
            for (&name, count) in more {
                *totals.entry(name.into()).or_default() += count;
            }
        }
        add_visits(&mut self.windows, &run.coverage.windows);
        add_visits(&mut self.operations, &run.coverage.operations);
        add_counts(&mut self.recoveries, &run.coverage.recoveries);
        add_counts(&mut self.judged, &run.judgement.judged);
        add_counts(&mut self.seen, &run.judgement.seen);
        for step in &plan.steps {
            if step.action.is_fault() && run.fired.contains(&step.id) {
                *self.faults.entry(step.action.name()).or_default() += 1;
            }
        }
    }

    pub(super) fn windows_missed(&self) -> Vec<&'static str> {
        let missed = self
            .windows
            .iter()
            .filter(|(_, visits)| visits.crashed == 0);
        missed.map(|(name, _)| *name).collect()
    }
}
