//! Runs a plan once, and forks a branch for each fault as the run comes to it. An early fault gets a
//! run from the start instead.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{
    explore::{Suite, trial::attempt},
    isolation::{self, Forked, Link},
    ledger::Index,
    report::{Origin, Report},
    scenario::{Plan, Step, Trigger},
    world::{Branching, Options, Run},
};

/// Copying the pages that a fork touches costs about as much as making this many events again.
const EVENTS_PER_FORK: Index = 450;

/// A fault to try.
#[derive(Debug)]
pub(super) struct Bud<S: Suite> {
    /// The visit at which it fires.
    pub index: Index,
    pub step: Step<S>,
    /// Of the plan with that step.
    pub duration: Duration,
    /// Whether the branch may end as soon as it has come to rest.
    pub shares_ending: bool,
}

/// What came of a branch that passed. Any other is left to a run of its own.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Passed {
    pub fired: bool,
    pub digest: u64,
    pub report: Report,
    /// The state in which it ended, if it left the watch that follows to another run.
    pub rested: Option<u64>,
}

#[derive(Debug)]
struct Trunk<S: Suite> {
    scenario: String,
    plan: Plan<S>,
    seed: u64,
    patience: Duration,
    state: Mutex<State<S>>,
}

#[derive(Debug)]
struct State<S: Suite> {
    buds: VecDeque<Bud<S>>,
    branches: Vec<Option<Passed>>,
    /// Only in a branch.
    branch: Option<Branch<S>>,
}

#[derive(Debug)]
struct Branch<S: Suite> {
    /// Absent if it began at the start, and not by a fork.
    link: Option<Link>,
    bud: Bud<S>,
    rested: Option<u64>,
}

/// `buds` are in the order of their visits, and so is the result.
pub(super) fn grow<S: Suite>(
    origin: &Origin<S>,
    buds: Vec<Bud<S>>,
    patience: Duration,
) -> Vec<Option<Passed>> {
    let (count, mut plan) = (buds.len(), origin.plan.clone());
    // Systems may look at the plan, so it has a step like theirs, too late to fire.
    let too_late = Trigger::at(plan.duration + Duration::from_secs(1));
    plan.steps.extend(buds.first().map(|bud| Step {
        trigger: too_late,
        ..bud.step.clone()
    }));
    let state = State {
        buds: buds.into(),
        branches: Vec::new(),
        branch: None,
    };
    let trunk = Arc::new(Trunk {
        scenario: origin.scenario.into(),
        plan,
        seed: origin.seed,
        patience,
        state: state.into(),
    });
    let options = Options {
        branching: Some(trunk.clone()),
        ..origin.options.clone()
    };
    let mut left = usize::MAX;
    // It stops short if the run no longer comes to a bud's visit.
    while (1..std::mem::replace(&mut left, trunk.state().buds.len())).contains(&left) {
        drop(attempt(&Origin {
            plan: &trunk.plan,
            options: &options,
            file: None,
            ..*origin
        }));
        // Only a panic leaves a branch unconcluded.
        let mut state = trunk.state();
        match state.branch.take() {
            Some(Branch { link: Some(_), .. }) => isolation::leave(),
            Some(_) => state.branches.push(None),
            None => {}
        }
    }
    let mut branches = std::mem::take(&mut trunk.state().branches);
    branches.resize_with(count, || None);
    branches
}

impl<S: Suite> Trunk<S> {
    fn state(&self) -> MutexGuard<'_, State<S>> {
        self.state
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl<S: Suite> Branching<S> for Trunk<S> {
    fn at_visit(&self, index: Index, before_fork: &dyn Fn()) -> Option<(Step<S>, Duration)> {
        let mut state = self.state();
        let fork = || {
            before_fork();
            isolation::fork(self.patience)
        };
        while state.branch.is_none()
            && let Some(bud) = state.buds.pop_front_if(|bud| bud.index == index)
        {
            let link = match (index >= EVENTS_PER_FORK).then(fork) {
                Some(Forked::Parent(mut child)) => {
                    state.branches.push(child.answer().ok().flatten());
                    continue;
                }
                Some(Forked::Child(link)) => Some(link),
                None => None,
            };
            let added = (bud.step.clone(), bud.duration);
            state.branch = Some(Branch {
                link,
                bud,
                rested: None,
            });
            return Some(added);
        }
        None
    }

    fn ends_at_rest(&self, rest: &dyn Fn() -> u64) -> bool {
        let State { branch, buds, .. } = &mut *self.state();
        match branch {
            // The trunk's own ending is known already.
            None => buds.is_empty(),
            Some(branch) => {
                branch.rested = branch.bud.shares_ending.then(rest);
                branch.rested.is_some()
            }
        }
    }

    fn concluded(&self, run: &Run<S>) {
        let Some(Branch { link, bud, rested }) = self.state().branch.take() else {
            return;
        };
        let passed = run.passed().then(|| {
            let mut plan = self.plan.clone();
            plan.duration = bud.duration;
            plan.steps.pop();
            plan.steps.push(bud.step.clone());
            let (mut report, options) = (Report::default(), &Options::default());
            let origin = Origin {
                program: "",
                scenario: &self.scenario,
                file: None,
                seed: self.seed,
                plan: &plan,
                options,
            };
            report.count_run(&origin, run);
            Passed {
                fired: run.fired.contains(&bud.step.id),
                digest: run.digest,
                report,
                rested,
            }
        });
        match link {
            Some(link) => link.answer(&passed),
            None => self.state().branches.push(passed),
        }
    }
}
