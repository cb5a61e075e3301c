//! Scenario + seed -> Plan: draws every range, counts out `repeat`, and adds generated steps.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Armed, Plan, Point, Scenario, Span, Step, StepId, Trigger, Watch,
    draw::Draw,
    file::{RateLimit, WrittenStep},
    gateway, generate,
};

/// Keys the draws that belong to no step.
const HEADER_KEY: u64 = u64::MAX;

impl Scenario {
    /// What happens in the run with this seed.
    pub fn plan(&self, seed: u64) -> Plan {
        let header = &self.header;
        let mut draw = Draw::new(seed, HEADER_KEY);
        let mut plan = Plan {
            duration: draw.within(header.duration()),
            cluster: header.cluster.clone(),
            gateway: gateway::drawn(&header.gateway, &mut draw),
            network: header.network,
            rate_limit: match header.telegram.rate_limit {
                RateLimit::BySeed => draw.percent(50),
                fixed => fixed == RateLimit::On,
            },
            expect: header.expect.clone(),
            steps: Vec::new(),
        };
        let named = self
            .steps
            .iter()
            .filter_map(|step| Some((step.keys.name.as_deref()?, step.id)));
        let ids = named.collect();
        for step in &self.steps {
            expand(step, &ids, seed, &mut plan.steps);
        }
        generate::add_steps(
            &mut plan,
            header.traffic.as_ref(),
            header.chaos.as_ref(),
            seed,
        );
        plan
    }
}

fn expand(written: &WrittenStep, ids: &BTreeMap<&str, StepId>, seed: u64, steps: &mut Vec<Step>) {
    let keys = &written.keys;
    let point = keys
        .when
        .as_deref()
        .map(|name| Point::named(name).expect("checked on reading"));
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
            action: written.action.clone().map(&mut time, &mut step_id),
            expect: keys
                .expect
                .clone()
                .map(|expect| expect.map(&mut time, &mut step_id)),
            optional: keys.optional,
        });
        previous = Some((id, armed));
    }
}
