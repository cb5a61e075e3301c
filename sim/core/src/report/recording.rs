//! How a report takes in runs, failures, doubts and other reports.

use std::{collections::BTreeMap, ops::Range};

use super::{Failure, Origin, Outcome, Report, Verdict, tally::Waiting};
use crate::{
    judge::Fared,
    scenario::StepId,
    world::{Hosted, Run},
};

/// Of the failures of one kind in one scenario, those with the lowest seeds are kept.
pub(crate) const FAILURES_KEPT: usize = 100;

impl Report {
    pub(crate) fn count_run<S: Hosted>(&mut self, origin: &Origin<S>, run: &Run<S>) {
        let Origin {
            scenario,
            plan,
            seed,
            ..
        } = *origin;
        self.runs += 1;
        self.simulated += run.simulated;
        self.digest = self.digest.wrapping_add(run.digest);
        self.add_people(run.judgement.people.as_ref());
        self.coverage.add(plan, run);
        for owed in &run.judgement.waiting {
            let example = format!("{} ({scenario}, seed {seed})", owed.message);
            self.add_waiting(owed.invariant.into(), Waiting { count: 1, example });
        }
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
        outcome
            .failed_seeds
            .entry(failure.invariant.clone())
            .or_default()
            .insert(failure.seed);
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
        // Only the first is explained, so that shards add up to the report of one run.
        let kind = self.failures[first_of_kind..]
            .chunk_by_mut(|one, other| one.kind() == other.kind())
            .next();
        kind.into_iter()
            .flat_map(|kind| &mut kind[1..])
            .for_each(Failure::forget_explanation);
        let surplus = first_of_kind + FAILURES_KEPT;
        if self.failures.get(surplus).map(Failure::kind) == Some(self.failures[position].kind()) {
            self.failures.remove(surplus);
        }
    }

    /// A doubt about all of a scenario's runs.
    pub(crate) fn doubt(&mut self, scenario: &str, cause: String) {
        self.outcome(scenario).doubt(cause);
    }

    pub(crate) fn doubt_run<S: Hosted>(&mut self, origin: &Origin<S>, cause: String) {
        self.outcome(origin.scenario).doubt(cause).add_run(origin);
    }

    pub(crate) fn note_new_seeds(&mut self, more: Range<u64>) {
        let seeds = self.new_seeds.get_or_insert(more.clone());
        *seeds = seeds.start.min(more.start)..seeds.end.max(more.end);
    }

    /// What to keep of the report of a saved failure's run: all of it only if it still fails.
    pub(crate) fn of_earlier_failure(self) -> Self {
        let kept = if self.worst() == Verdict::Pass {
            Self::default()
        } else {
            self
        };
        Self {
            earlier_failures: 1,
            ..kept
        }
    }

    /// Notes what a real run left out, and why. That may be the `whole` run.
    pub(crate) fn skip(&mut self, scenario: &str, parts: BTreeMap<String, String>, whole: bool) {
        self.outcome(scenario).skipped.extend(parts);
        if whole {
            self.doubt(scenario, "it cannot be run for real".into());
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
    pub(crate) fn absorb(&mut self, other: Self) {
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
        self.earlier_failures += other.earlier_failures;
        other
            .new_seeds
            .into_iter()
            .for_each(|seeds| self.note_new_seeds(seeds));
        for (invariant, waiting) in other.waiting {
            self.add_waiting(invariant, waiting);
        }
        if let Some(explored) = other.explored {
            self.explored.get_or_insert_default().absorb(explored);
        }
        if let Some(points) = other.sweep {
            self.sweep.get_or_insert_default().absorb(points);
        }
        if let Some(gate) = other.gate {
            self.gate.get_or_insert_default().absorb(gate);
        }
    }

    fn add_waiting(&mut self, invariant: String, more: Waiting) {
        let waiting = self.waiting.entry(invariant).or_insert(Waiting {
            count: 0,
            ..more.clone()
        });
        waiting.count += more.count;
        if more.example < waiting.example {
            waiting.example = more.example;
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
