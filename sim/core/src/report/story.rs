//! The few events that tell how a violation came about.

use std::collections::{BTreeMap, BTreeSet};

use super::timeline::{Moment, Timeline};
use crate::{
    judge::Violation,
    ledger::{Evidence, General, Index},
    scenario::{Plan, StepId},
    world::{Hosted, Run},
};

/// Where it is not known which steps matter, this many of the last faults are shown.
const FAULTS_SHOWN: usize = 5;

/// The evidence, and the steps before the violation: those that it `needs`, if that is known.
pub(super) fn story<S: Hosted>(
    violation: &Violation,
    plan: &Plan<S>,
    run: &Run<S>,
    needs: Option<&BTreeSet<StepId>>,
) -> BTreeMap<Index, Moment> {
    let (entries, timeline) = (run.ledger.entries(), Timeline::new(plan, run));
    let until = entries.partition_point(|entry| entry.at <= violation.at);
    let steps = (0..until).rev().filter(|&index| {
        timeline
            .step_at(index)
            .is_some_and(|step| needs.map_or(step.action.is_fault(), |ids| ids.contains(&step.id)))
    });
    let steps = steps
        .take(needs.map_or(FAULTS_SHOWN, BTreeSet::len))
        .flat_map(|index| {
            // The step may say `here` or `any`. The next event says whom it hit.
            let effect = entries
                .get(index + 1)
                .and_then(|entry| entry.event.general());
            let named = matches!(
                effect,
                Some(General::Killed { .. } | General::FaultBegan { .. })
            );
            index..=index + usize::from(named)
        });
    let steps = steps.map(|index| {
        (
            index,
            Moment {
                needed: needs.is_some(),
                ..timeline.sourced(index, false)
            },
        )
    });
    let evidence = violation
        .evidence
        .iter()
        .map(|&index| (index, timeline.sourced(index, true)));
    let mut story = BTreeMap::from_iter(steps);
    story.extend(evidence);
    story
}
