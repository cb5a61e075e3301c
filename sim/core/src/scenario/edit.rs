//! Adds to a plan, or takes from it, leaving one that still prints as a valid file.

use std::collections::BTreeSet;

use super::{Armed, Format, Node, OwnAction, Plan, Step, StepId};

impl<S: Format> Plan<S> {
    /// The same plan for invariants alone to judge. Steps that assert go, and no step has to fire.
    pub fn without_expectations(mut self) -> Self {
        S::forget_expectations(&mut self.setup);
        for step in &mut self.steps {
            step.expect = step.expect.take().and_then(S::lasting);
            step.optional = true;
        }
        self.without(|step| step.own().is_some_and(OwnAction::asserts))
    }

    /// Appends steps that are armed at a time, in the order of their times.
    pub fn add_by_time(&mut self, mut steps: Vec<Step<S>>) {
        steps.sort_by_key(|step| match step.trigger.armed {
            Armed::At(time) => Some(time),
            Armed::After { .. } => None,
        });
        self.steps.extend(steps);
    }

    pub fn unused_id(&self) -> StepId {
        let free = (self.steps.len() as u64 + 1..)
            .map(StepId)
            .find(|id| self.step(*id).is_none());
        free.expect("there are more ids than steps")
    }

    /// The plan without some steps, nor those that make no sense without them.
    pub fn without(&self, unwanted: impl Fn(&Step<S>) -> bool) -> Plan<S> {
        let mut smaller = self.clone();
        smaller.steps.retain(|step| !unwanted(step));
        S::prune(&mut smaller);
        let ids: BTreeSet<_> = smaller.steps.iter().map(|step| step.id).collect();
        for step in &mut smaller.steps {
            // A step that followed a removed one takes its place in time.
            while let Armed::After {
                step: earlier,
                delay,
            } = step.trigger.armed
                && !ids.contains(&earlier)
            {
                step.trigger.armed = match self
                    .step(earlier)
                    .expect("it was in the plan")
                    .trigger
                    .armed
                {
                    Armed::At(at) => Armed::At(at + delay),
                    Armed::After { step, delay: more } => Armed::After {
                        step,
                        delay: delay + more,
                    },
                };
            }
            step.expect.take_if(|expect| *expect == Default::default());
        }
        smaller
    }
}

impl<S: Format> Step<S> {
    pub fn nodes_mut(&mut self) -> Vec<&mut Node> {
        let mut nodes = self.action.nodes_mut();
        nodes.extend(
            self.trigger
                .watch
                .as_mut()
                .and_then(|watch| watch.on.as_mut()),
        );
        nodes
    }
}
