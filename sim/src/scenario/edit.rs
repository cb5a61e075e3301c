//! Adds to a plan, or takes from it, leaving one that still prints as a valid file.

use std::collections::BTreeSet;

use super::{Action, Armed, FinalExpect, Node, Plan, SessionName, Step, StepId};

impl Plan {
    /// The same plan for invariants alone to judge. Its `check` steps go, and no step has to fire.
    pub(crate) fn without_expectations(mut self) -> Self {
        self.expect = FinalExpect::default();
        for step in &mut self.steps {
            step.expect = None;
            step.optional = true;
        }
        self.without(|step| matches!(step.action, Action::Check(_)))
    }

    pub(crate) fn unused_id(&self) -> StepId {
        let free = (self.steps.len() as u64 + 1..)
            .map(StepId)
            .find(|id| self.step(*id).is_none());
        free.expect("there are more ids than steps")
    }

    /// The plan without some steps, nor those that make no sense without them.
    pub(crate) fn without(&self, unwanted: impl Fn(&Step) -> bool) -> Plan {
        let mut smaller = self.clone();
        smaller.steps.retain(|step| !unwanted(step));
        let (ids, sessions) = loop {
            let ids: BTreeSet<_> = smaller.steps.iter().map(|step| step.id).collect();
            let opened = smaller.steps.iter().filter_map(|step| step.action.opens());
            let sessions: BTreeSet<_> = opened
                .chain(smaller.cluster.sessions.keys())
                .cloned()
                .collect();
            smaller.steps.retain(|step| {
            let orphan = matches!(&step.action, Action::Press(press) if press.question.is_some_and(|id| !ids.contains(&id)));
            !orphan && step.sessions().iter().all(|session| sessions.contains(session))
        });
            if smaller.steps.len() == ids.len() {
                break (ids, sessions);
            }
        };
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
            if let Some(expect) = &mut step.expect {
                expect.after.take_if(|id| !ids.contains(id));
            }
            step.expect.take_if(|expect| *expect == Default::default());
        }
        let expect = &mut smaller.expect;
        expect
            .topics
            .retain(|session, _| sessions.contains(session));
        expect
            .closed_topics
            .retain(|session, _| sessions.contains(session));
        expect.title.retain(|session, _| sessions.contains(session));
        expect.owner.retain(|session, _| sessions.contains(session));
        smaller
    }
}

impl Step {
    pub(crate) fn nodes_mut(&mut self) -> Vec<&mut Node> {
        let mut nodes = self.action.nodes_mut();
        nodes.extend(
            self.trigger
                .watch
                .as_mut()
                .and_then(|watch| watch.on.as_mut()),
        );
        nodes
    }

    pub(crate) fn sessions(&self) -> Vec<SessionName> {
        let mut step = self.clone();
        let mut sessions: Vec<_> = step
            .action
            .sessions_mut()
            .into_iter()
            .map(|session| session.clone())
            .collect();
        sessions.extend(step.nodes_mut().into_iter().filter_map(|node| match node {
            Node::Owner(session) => Some(session.clone()),
            _ => None,
        }));
        sessions
    }
}
