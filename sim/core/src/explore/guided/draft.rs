//! A kept plan, cut down to what surrounds the moment that made it worth keeping.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Candidate,
    corpus::Entry,
    episodes::{shift, span, start_of},
    reach::{Millis, Spot},
};
use crate::{
    explore::Suite,
    scenario::{Draw, Plan, Step},
};

/// Before this, a cluster is mostly still starting.
pub(super) const WARM: Duration = Duration::from_secs(2);

/// A plan being changed.
pub(super) struct Draft<S: Suite> {
    pub plan: Plan<S>,
    pub stock: usize,
    pub focus: Duration,
    /// The least that the plan is to last.
    pub lasts: Duration,
    /// As the plan's parent had them.
    pub spots: Vec<Spot>,
}

pub(super) fn millis(time: Duration) -> Millis {
    time.as_millis() as Millis
}

impl<S: Suite> Draft<S> {
    /// The entry without what came long after `focus`, which leaves its run the same until then. With
    /// a `lead`, also without what was over before that, which is cheaper but may lose the moment.
    pub fn of(entry: &Entry<S>, focus: Duration, lead: Option<Duration>, tail: Duration) -> Self {
        let Candidate { plan, stock, .. } = &entry.candidate;
        let focus = focus.min(plan.duration);
        let (from, to) = (
            lead.map_or(0, |lead| millis(focus.saturating_sub(lead))),
            millis(focus + tail),
        );
        let mut lives: BTreeMap<u64, (Millis, Millis)> = BTreeMap::new();
        for (&step, &at) in &entry.fired {
            let (first, last) = lives.entry(S::episode(step)).or_insert((at, at));
            (*first, *last) = (at.min(*first), at.max(*last));
        }
        let mut plan = plan.without(|step| {
            lives
                .get(&S::episode(step.id))
                .is_none_or(|&(first, last)| first > to || last < from)
        });
        let first = if plan.steps.is_empty() {
            focus
        } else {
            span(&plan.steps).0.min(focus)
        };
        // Whole seconds keep the steps' places among the system's timers.
        let saved = lead.map_or(Duration::ZERO, |_| {
            Duration::from_secs(first.saturating_sub(WARM).as_secs())
        });
        shift(&mut plan.steps, saved, Duration::ZERO);
        let spots = entry.spots.iter().filter(|spot| spot.0 >= millis(saved));
        let spots =
            spots.map(|&Spot(at, point, node, path)| Spot(at - millis(saved), point, node, path));
        Self {
            plan,
            stock: *stock,
            focus: focus - saved,
            lasts: focus - saved,
            spots: spots.collect(),
        }
    }

    /// A time around the focus: as often within milliseconds as within seconds.
    pub fn nearby(&self, draw: &mut Draw) -> Duration {
        let reach = draw.pick(&[20, 300, 2000, 2000, 8000]);
        (self.focus + draw.millis(0, 2 * reach)).saturating_sub(Duration::from_millis(reach))
    }

    /// One of the steps that are armed closest to the focus.
    pub fn some_step(&self, draw: &mut Draw, suits: impl Fn(&Step<S>) -> bool) -> Option<usize> {
        let steps = self
            .plan
            .steps
            .iter()
            .enumerate()
            .filter(|(_, step)| suits(step));
        let weighted = steps.map(|(position, step)| {
            let distance = start_of(step).abs_diff(self.focus);
            (1 + 30 / (1 + distance.as_secs()) as u32, position)
        });
        draw.weighted(&Vec::from_iter(weighted))
    }
}
