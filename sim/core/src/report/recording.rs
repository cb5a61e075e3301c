//! How a report takes in runs, failures, doubts and other reports.

use std::collections::BTreeMap;

use super::{Failure, Origin, Outcome, Report, Verdict};
use crate::{
    judge::Fared,
    scenario::{Plan, StepId},
    world::{Hosted, Run},
};

/// Of the failures of one kind in one scenario, those with the lowest seeds are kept.
const FAILURES_KEPT: usize = 3;

impl Report {
    pub(crate) fn count_run<S: Hosted>(&mut self, scenario: &str, plan: &Plan<S>, run: &Run<S>) {
        self.runs += 1;
        self.simulated += run.simulated;
        self.digest = self.digest.wrapping_add(run.digest);
        self.add_people(run.judgement.people.as_ref());
        self.coverage.add(plan, run);
        self.outcome(scenario).runs += 1;
    }

    /// Counts a run that left nothing to look at.
    pub(crate) fn count_wreck(&mut self, scenario: &str) {
        self.runs += 1;
        self.outcome(scenario).runs += 1;
    }

    pub(crate) fn count_rerun(&mut self) {
        self.reruns += 1;
    }

    pub(crate) fn add_failure(&mut self, failure: Failure) {
        let outcome = self.outcome(&failure.scenario);
        outcome.verdict = Verdict::Violated;
        *outcome.failed.entry(failure.invariant.clone()).or_default() += 1;
        self.keep(failure);
    }

    fn keep(&mut self, failure: Failure) {
        let first_of_kind = self
            .failures
            .partition_point(|kept| kept.kind() < failure.kind());
        let position = self
            .failures
            .partition_point(|kept| kept.rank() < failure.rank());
        self.failures.insert(position, failure);
        let surplus = first_of_kind + FAILURES_KEPT;
        if self.failures.get(surplus).map(Failure::kind) == Some(self.failures[position].kind()) {
            self.failures.remove(surplus);
        }
    }

    /// `origin` is the run in question, unless the doubt is about all of them.
    pub(crate) fn add_doubt<S: Hosted>(
        &mut self,
        scenario: &str,
        cause: String,
        origin: Option<&Origin<S>>,
    ) {
        self.outcome(scenario).doubt(cause, origin);
    }

    /// Notes what a real run left out, and why. That may be the `whole` run.
    pub(crate) fn skip(&mut self, scenario: &str, parts: BTreeMap<String, String>, whole: bool) {
        self.outcome(scenario).skipped.extend(parts);
        if whole {
            self.outcome(scenario)
                .doubt_all("it cannot be run for real".into());
        }
    }

    /// Makes it a doubt if this scenario is never run.
    pub(crate) fn await_run(&mut self, scenario: &str) {
        self.outcome(scenario);
    }

    /// Makes it a doubt if this step never fires. `waiting` describes it, if this time it did not.
    pub(crate) fn await_step(&mut self, scenario: &str, step: StepId, waiting: Option<String>) {
        self.outcome(scenario).note_step(step, waiting);
    }

    /// Adds another report's runs to this one's.
    pub(super) fn absorb(&mut self, other: Self) {
        self.interrupted |= other.interrupted;
        self.runs += other.runs;
        self.reruns += other.reruns;
        self.simulated += other.simulated;
        self.digest = self.digest.wrapping_add(other.digest);
        self.add_people(other.people.as_ref());
        self.coverage.absorb(other.coverage);
        self.guards.extend(other.guards);
        for (name, outcome) in other.scenarios {
            self.outcome(&name).absorb(outcome);
        }
        for failure in other.failures {
            self.keep(failure);
        }
        if let Some(points) = other.sweep {
            self.sweep.get_or_insert_default().absorb(points);
        }
        if let Some(gate) = other.gate {
            self.gate.get_or_insert_default().absorb(gate);
        }
    }

    fn add_people(&mut self, more: Option<&Fared>) {
        if let Some(more) = more {
            self.people.get_or_insert_default().add(more);
        }
    }

    fn outcome(&mut self, scenario: &str) -> &mut Outcome {
        self.scenarios.entry(scenario.to_owned()).or_default()
    }
}
