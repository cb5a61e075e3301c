//! Smaller versions of a plan, the boldest first. Each still prints as a valid scenario file.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::whole_seconds;
use crate::{
    explore::Suite,
    ledger::{Entry, Evidence, General},
    scenario::{
        Action, Armed, Drawn, FaultStep, Network, Node, Plan, Point, Step, StepId, Trigger, Watch,
        fault::{Crash, Pause},
    },
    world::Run,
};

const SECOND: Duration = Duration::from_secs(1);

/// When each step fired, and where in the ledger.
fn firings<S: Suite>(run: &Run<S>) -> BTreeMap<StepId, (Duration, usize)> {
    let firings = run
        .ledger
        .general()
        .filter_map(|(index, event)| match event {
            General::StepFired { step, .. } => {
                Some((step, (run.ledger.entries()[index].at, index)))
            }
            _ => None,
        });
    firings.collect()
}

/// The times of the first and last events behind the violation.
fn evidence<S: Suite>(run: &Run<S>) -> (Duration, Duration) {
    let violation = &run.judgement.violations[0];
    let time = |index: Option<&usize>| index.map(|&index| run.ledger.entries()[index].at);
    let first = time(violation.evidence.first()).unwrap_or_default();
    (
        first,
        time(violation.evidence.last()).unwrap_or(violation.at),
    )
}

fn only_fired_between<S: Suite>(
    plan: &Plan<S>,
    run: &Run<S>,
    from: Duration,
    to: Duration,
) -> Plan<S> {
    let firings = firings(run);
    plan.without(|step| {
        firings
            .get(&step.id)
            .is_none_or(|(at, _)| !(from..=to).contains(at))
    })
}

pub(super) fn what_came_too_late<S: Suite>(plan: &Plan<S>, run: &Run<S>) -> Vec<Plan<S>> {
    let (_, last) = evidence(run);
    let ends = [last, last + 15 * SECOND, run.judgement.violations[0].at];
    let cut = |end: Duration| Plan {
        duration: plan.duration.min(whole_seconds(end) + SECOND),
        ..only_fired_between(plan, run, Duration::ZERO, end)
    };
    ends.map(cut).into()
}

pub(super) fn far_from_the_evidence<S: Suite>(plan: &Plan<S>, run: &Run<S>) -> Vec<Plan<S>> {
    let (first, _) = evidence(run);
    let since = |lead| {
        only_fired_between(
            plan,
            run,
            first.saturating_sub(lead * SECOND),
            Duration::MAX,
        )
    };
    [3, 12, 40, 90].map(since).into()
}

pub(super) fn less_time<S: Suite>(plan: &Plan<S>, run: &Run<S>) -> Vec<Plan<S>> {
    let armed_at = |step: &Step<S>| match step.trigger.armed {
        Armed::At(at) => Some(at),
        Armed::After { .. } => None,
    };
    let times: BTreeSet<_> = plan
        .steps
        .iter()
        .filter_map(armed_at)
        .chain([Duration::ZERO])
        .collect();
    let mut plans = Vec::new();
    for (&earlier, &later) in times.iter().zip(times.iter().skip(1)) {
        // Whole seconds keep the steps' places among the system's timers.
        let spare = (later - earlier).as_secs().saturating_sub(2);
        for saved in [spare, spare / 2]
            .map(Duration::from_secs)
            .into_iter()
            .filter(|saved| !saved.is_zero())
        {
            let mut plan = plan.clone();
            plan.duration = plan.duration.saturating_sub(saved).max(earlier);
            for step in &mut plan.steps {
                if let Armed::At(at) = &mut step.trigger.armed
                    && *at >= later
                {
                    *at -= saved;
                }
            }
            plans.push(plan);
        }
    }
    // Some slack, so that the steps still fire when the system's timing changes.
    let last = firings(run)
        .into_values()
        .map(|(at, _)| at)
        .max()
        .unwrap_or_default();
    let ends = [10, 30].map(|slack| whole_seconds(last) + slack * SECOND);
    plans.extend(
        ends.into_iter()
            .filter(|end| *end < plan.duration)
            .map(|duration| Plan {
                duration,
                ..plan.clone()
            }),
    );
    plans
}

pub(super) fn plainer_steps<S: Suite>(plan: &Plan<S>) -> Vec<Plan<S>> {
    let mut plans = vec![Plan {
        network: Network::default(),
        ..plan.clone()
    }];
    let edits: [fn(&mut Step<S>); 6] = [
        |step| step.expect = step.expect.take().and_then(S::lasting),
        |step| {
            if let Action::Fault(FaultStep::Crash(crash)) = &mut step.action {
                crash.power = false;
            }
        },
        |step| {
            step.action = step
                .action
                .clone()
                .edit(&mut |time| time.min(SECOND), &mut |id| id)
        },
        |step| step.action = step.action.clone().edit(&mut whole_seconds, &mut |id| id),
        |step| {
            step.trigger
                .watch
                .iter_mut()
                .for_each(|watch| watch.fallback = None)
        },
        |step| {
            if let Armed::At(at) = &mut step.trigger.armed {
                *at = if step.trigger.watch.is_some() && at.subsec_nanos() == 0 {
                    Duration::ZERO
                } else {
                    Duration::from_secs(at.as_secs())
                };
            }
        },
    ];
    for edit in edits {
        for position in 0..plan.steps.len() {
            let mut step = plan.steps[position].clone();
            edit(&mut step);
            if step != plan.steps[position] {
                plans.push(with_step(plan, position, step));
            }
        }
    }
    plans
}

/// A window outlasts changes to the system's timing, which a time or a count of operations does not.
pub(super) fn windows_for_times<S: Suite>(
    plan: &Plan<S>,
    run: &Run<S>,
    make_run: impl Fn(&Plan<S>) -> Option<Run<S>>,
) -> Vec<Plan<S>> {
    const WINDOWS_EACH_WAY: usize = 3;
    let firings = firings(run);
    let mut plans = Vec::new();
    for (position, step) in plan.steps.iter().enumerate() {
        let in_window = step
            .trigger
            .watch
            .as_ref()
            .is_some_and(|watch| matches!(watch.point, Point::Window(_)));
        let stops_a_node = matches!(
            step.action.fault(),
            Some(FaultStep::Crash(_) | FaultStep::Pause(_))
        );
        let Some(&(_, index)) = firings.get(&step.id).filter(|_| stops_a_node && !in_window) else {
            continue;
        };
        // Only a run without the fault shows the windows that were about to come.
        let Some(unharmed) = make_run(&plan.without(|other| other.id == step.id)) else {
            continue;
        };
        let entries = unharmed.ledger.entries();
        let (past, coming) = entries.split_at(index.min(entries.len()));
        let window = |entry: &Entry<S::Event>| match entry.event.general()?.visit()? {
            (_, point @ Point::Window(_)) => Some((entry.at, point)),
            _ => None,
        };
        let coming = coming.iter().filter_map(window).take(WINDOWS_EACH_WAY);
        let past = past.iter().rev().filter_map(window).take(WINDOWS_EACH_WAY);
        for (at, point) in coming.chain(past) {
            let mut step = step.clone();
            step.trigger = Trigger::at(Duration::from_secs(at.as_secs())).when(point);
            if let Action::Fault(
                FaultStep::Crash(Crash { node, .. }) | FaultStep::Pause(Pause { node, .. }),
            ) = &mut step.action
                && *node != Node::All
            {
                *node = Node::Here;
            }
            plans.push(with_step(plan, position, step));
        }
    }
    plans
}

/// Counts a step's visits from the step before it, so that earlier ones can go. It is for a system
/// that has no windows to wait for.
pub(super) fn anchored<S: Suite>(plan: &Plan<S>, run: &Run<S>) -> Vec<Plan<S>> {
    let firings = firings(run);
    let anchor = |(position, step): (usize, &Step<S>)| {
        let (watch, (_, fired)) = (
            step.trigger.watch.as_ref().filter(|it| it.nth > 1)?,
            firings.get(&step.id)?,
        );
        let earlier = firings.iter().filter(|(_, (_, index))| index < fired);
        let (&before, &(_, since)) = earlier.max_by_key(|(_, (_, index))| *index)?;
        let visits = run.ledger.entries()[since..*fired]
            .iter()
            .filter_map(|entry| entry.event.general()?.visit());
        let nth = visits.filter(|(_, point)| *point == watch.point).count() as u32;
        let trigger = Trigger {
            watch: Some(Watch {
                nth,
                ..watch.clone()
            }),
            ..Trigger::after(before, Duration::ZERO)
        };
        (nth < watch.nth).then(|| {
            with_step(
                plan,
                position,
                Step {
                    trigger,
                    ..step.clone()
                },
            )
        })
    };
    plan.steps.iter().enumerate().filter_map(anchor).collect()
}

/// Steps numbered by their positions print without an `id`.
pub(super) fn renumbered<S: Suite>(plan: &Plan<S>) -> Plan<S> {
    let ids: BTreeMap<_, _> = plan
        .steps
        .iter()
        .map(|step| step.id)
        .zip((1..).map(StepId))
        .collect();
    let (mut same, mut renumber) = (|time: Duration| time, |id| ids[&id]);
    let mut plan = plan.clone();
    for step in &mut plan.steps {
        step.id = renumber(step.id);
        if let Armed::After { step, .. } = &mut step.trigger.armed {
            *step = renumber(*step);
        }
        step.action = step.action.clone().edit(&mut same, &mut renumber);
        step.expect = step
            .expect
            .take()
            .map(|expect| expect.edit(&mut same, &mut renumber));
    }
    plan
}

fn with_step<S: Suite>(plan: &Plan<S>, position: usize, step: Step<S>) -> Plan<S> {
    let mut plan = plan.clone();
    plan.steps[position] = step;
    plan
}
