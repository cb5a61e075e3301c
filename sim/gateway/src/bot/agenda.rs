//! Which steps are due: at their time, after one another, or at one of the bot's calls.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use super::script::call_at;
use crate::scenario::{Armed, Step, StepId};
use crate::telegram::Method;

/// Steps are known by their position in the plan.
pub(super) struct Agenda {
    steps: Rc<[Step]>,
    /// Steps that wait only for a time: their own, or their fallback's.
    due: BTreeSet<(Duration, usize)>,
    /// From when each step counts visits, and how many more it waits for.
    watching: BTreeMap<usize, (Duration, u32)>,
    pub fired: BTreeSet<StepId>,
}

impl Agenda {
    pub fn new(steps: Rc<[Step]>) -> Self {
        Self {
            steps,
            due: BTreeSet::new(),
            watching: BTreeMap::new(),
            fired: BTreeSet::new(),
        }
    }

    pub fn begin(&mut self, now: Duration) {
        for (position, step) in Rc::clone(&self.steps).iter().enumerate() {
            if let Armed::At(time) = step.trigger.armed {
                self.arm(position, now + time);
            }
        }
    }

    /// Nothing is due after this.
    pub fn end(&mut self) {
        self.due.clear();
        self.watching.clear();
    }

    fn arm(&mut self, position: usize, time: Duration) {
        let Some(watch) = &self.steps[position].trigger.watch else {
            self.due.insert((time, position));
            return;
        };
        self.watching.insert(position, (time, watch.nth));
        self.due
            .extend(watch.fallback.map(|wait| (time + wait, position)));
    }

    pub fn take_due(&mut self, now: Duration) -> Option<Step> {
        self.due.first().filter(|(time, _)| *time <= now)?;
        let (_, position) = self.due.pop_first()?;
        self.watching.remove(&position);
        Some(self.steps[position].clone())
    }

    /// The steps that were waiting for the bot to stand before, or `after`, this call.
    pub fn visit(&mut self, now: Duration, method: Method, after: bool) -> Vec<Step> {
        let steps = &self.steps;
        let ready = self.watching.extract_if(.., |position, (since, left)| {
            let watch = steps[*position].trigger.watch.as_ref();
            let here = watch.and_then(|watch| call_at(watch.point)) == Some((method, after));
            *left -= u32::from(here && *since <= now);
            *left == 0
        });
        let ready: Vec<usize> = ready.map(|(position, _)| position).collect();
        self.due.retain(|(_, position)| !ready.contains(position));
        ready
            .into_iter()
            .map(|position| steps[position].clone())
            .collect()
    }

    pub fn has_fired(&mut self, fired: StepId, now: Duration) {
        self.fired.insert(fired);
        for (position, follower) in Rc::clone(&self.steps).iter().enumerate() {
            match follower.trigger.armed {
                Armed::After { step, delay } if step == fired => self.arm(position, now + delay),
                _ => {}
            }
        }
    }
}
