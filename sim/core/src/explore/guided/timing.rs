//! How long a plan and its steps last.

use std::{collections::BTreeSet, time::Duration};

use super::episodes::{shift, start_of};
use crate::{
    explore::Suite,
    scenario::{Draw, Plan, Step},
};

pub(super) const SECOND: Duration = Duration::from_secs(1);

pub(super) fn longest_time<S: Suite>(step: &Step<S>) -> Duration {
    let mut longest = Duration::ZERO;
    step.action.clone().edit(
        &mut |time| {
            longest = longest.max(time);
            time
        },
        &mut |id| id,
    );
    longest
}

fn set_times<S: Suite>(step: &mut Step<S>, mut time: impl FnMut() -> Duration) {
    step.action = step.action.clone().edit(&mut |_| time(), &mut |id| id);
}

pub(super) fn stretch<S: Suite>(step: &mut Step<S>, draw: &mut Draw) {
    set_times(step, || draw.outage() * draw.pick(&[1, 1, 3]));
}

/// Makes a step last for minutes, in which little else happens. Some other episodes come as it ends.
/// Returns how long the plan is to last at least, which may leave the step going on when faults end.
pub(super) fn linger<S: Suite>(plan: &mut Plan<S>, position: usize, draw: &mut Draw) -> Duration {
    let lasts = draw.seconds(60, 120) * draw.pick(&[1, 3, 3, 5]);
    let step = &mut plan.steps[position];
    set_times(step, || lasts);
    let (start, own) = (start_of(step), S::episode(step.id));
    if draw.percent(30) {
        return start;
    }
    let others = BTreeSet::from_iter(plan.steps.iter().map(|it| S::episode(it.id)));
    for other in others {
        if other != own && draw.percent(35) {
            let steps = (plan.steps.iter_mut()).filter(|it| S::episode(it.id) == other);
            shift(steps, Duration::ZERO, lasts - draw.seconds(0, 30));
        }
    }
    start + lasts
}

/// Ends the plan's faults a while after its last step, or after the last of them is over.
pub(super) fn fit_duration<S: Suite>(plan: &mut Plan<S>, least: Duration, draw: &mut Draw) {
    let most = draw.pick(&[0, 45]) * SECOND;
    let ends = (plan.steps.iter()).map(|step| start_of(step) + longest_time(step).min(most));
    plan.duration = ends.fold(least, Duration::max) + draw.pick(&[2, 5, 10, 20]) * SECOND;
}
