//! Scenario + seed -> Plan: draws every range, counts out `repeat`, and adds generated steps.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Action, Armed, Draw, Drawn, Format, Plan, Scenario, Span, Step, StepId, Trigger, Vocabulary,
    Watch, WrittenStep,
};

/// Keys the draws that belong to no step.
const HEADER_KEY: u64 = u64::MAX;

impl<S: Format> Scenario<S> {
    /// What happens in the run with this seed.
    pub fn plan(&self, seed: u64) -> Plan<S> {
        let mut draw = Draw::new(seed, HEADER_KEY);
        let mut plan = Plan {
            duration: draw.within(self.duration()),
            network: self.header.network,
            setup: S::draw(&self.settings, &mut draw),
            steps: Vec::new(),
        };
        let vocabulary = S::vocabulary();
        let named = self
            .steps
            .iter()
            .filter_map(|step| Some((step.keys.name.as_deref()?, step.id)));
        let ids = named.collect();
        for step in &self.steps {
            expand(step, &vocabulary, &ids, seed, &mut plan.steps);
        }
        S::generate(&self.settings, &mut plan, seed);
        plan
    }
}

fn expand<S: Format>(
    written: &WrittenStep<S>,
    vocabulary: &Vocabulary,
    ids: &BTreeMap<&str, StepId>,
    seed: u64,
    steps: &mut Vec<Step<S>>,
) {
    let keys = &written.keys;
    let point = keys
        .when
        .as_deref()
        .map(|name| vocabulary.point(name).expect("checked on reading"));
    let mut previous: Option<(StepId, Armed)> = None;
    for id in written.firings() {
        let mut draw = Draw::new(seed, id.0);
        let mut time = |span: Span| draw.within(span);
        let mut step_id = |name: String| ids[name.as_str()];
        let armed = match (previous, &keys.after) {
            (None, None) => Armed::At(keys.at.map_or(Duration::ZERO, &mut time)),
            (None, Some(name)) => Armed::After {
                step: ids[name.as_str()],
                delay: keys.delay.map_or(Duration::ZERO, &mut time),
            },
            (Some((step, armed)), _) => {
                let delay = keys.every.map_or(Duration::ZERO, &mut time);
                match armed {
                    Armed::At(at) if point.is_none() => Armed::At(at + delay),
                    _ => Armed::After { step, delay },
                }
            }
        };
        let watch = point.map(|point| Watch {
            point,
            nth: keys.nth.unwrap_or(1),
            on: keys.on.clone(),
            fallback: keys.fallback.map(&mut time),
        });
        steps.push(Step {
            id,
            name: keys.name.clone().filter(|_| previous.is_none()),
            trigger: Trigger { armed, watch },
            action: Action::draw(written.action.clone(), &mut time, &mut step_id),
            expect: written
                .expect
                .clone()
                .map(|expect| Drawn::draw(expect, &mut time, &mut step_id)),
            optional: keys.optional,
        });
        previous = Some((id, armed));
    }
}
