//! Smaller versions of a plan, the boldest first. Each still prints as a valid scenario file.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::whole_seconds;
use crate::{
    ledger::{Entry, Event},
    scenario::{
        Action, Armed, Network, Node, NodeName, Party, Plan, Point, SessionName, Step, StepId,
        Trigger,
        action::{Agent, Crash, Pause},
    },
    world::Run,
};

const SECOND: Duration = Duration::from_secs(1);

/// When each step fired, and where in the ledger.
fn firings(run: &Run) -> BTreeMap<StepId, (Duration, usize)> {
    let entries = run.ledger.entries().iter().enumerate();
    let firings = entries.filter_map(|(index, entry)| match entry.event {
        Event::StepFired { step, .. } => Some((step, (entry.at, index))),
        _ => None,
    });
    firings.collect()
}

/// The times of the first and last events behind the violation.
fn evidence(run: &Run) -> (Duration, Duration) {
    let violation = &run.judgement.violations[0];
    let time = |index: Option<&usize>| index.map(|&index| run.ledger.entries()[index].at);
    let first = time(violation.evidence.first()).unwrap_or_default();
    (
        first,
        time(violation.evidence.last()).unwrap_or(violation.at),
    )
}

fn only_fired_between(plan: &Plan, run: &Run, from: Duration, to: Duration) -> Plan {
    let firings = firings(run);
    plan.without(|step| {
        firings
            .get(&step.id)
            .is_none_or(|(at, _)| !(from..=to).contains(at))
    })
}

pub(super) fn what_came_too_late(plan: &Plan, run: &Run) -> Vec<Plan> {
    let (_, last) = evidence(run);
    let ends = [last, last + 15 * SECOND, run.judgement.violations[0].at];
    let cut = |end: Duration| Plan {
        duration: plan.duration.min(whole_seconds(end) + SECOND),
        ..only_fired_between(plan, run, Duration::ZERO, end)
    };
    ends.map(cut).into()
}

pub(super) fn far_from_the_evidence(plan: &Plan, run: &Run) -> Vec<Plan> {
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

pub(super) fn fewer_sessions(plan: &Plan) -> Vec<Plan> {
    let keeping = |kept: &dyn Fn(&SessionName) -> bool| {
        let mut plan = plan.clone();
        plan.cluster.sessions.retain(|session, _| kept(session));
        plan.without(|_| false)
    };
    let used: BTreeSet<_> = plan.steps.iter().flat_map(Step::sessions).collect();
    let mut plans = vec![keeping(&|session| used.contains(session))];
    plans.extend(
        plan.cluster
            .sessions
            .keys()
            .map(|gone| keeping(&|session| session != gone)),
    );

    // A session that a step opens may do as well if it is there from the start.
    for step in &plan.steps {
        if let Action::Open(open) = &step.action
            && !plan.cluster.sessions.contains_key(&open.session)
        {
            for node in &plan.cluster.nodes {
                let mut plan = plan.clone();
                plan.cluster
                    .sessions
                    .insert(open.session.clone(), node.clone());
                plans.push(plan.without(|other| other.id == step.id));
            }
        }
    }
    plans
}

pub(super) fn fewer_nodes(plan: &Plan) -> Vec<Plan> {
    let nodes = &plan.cluster.nodes;
    let pairs = nodes.iter().rev().flat_map(|gone| {
        let heirs = nodes.iter().filter(move |heir| *heir != gone).take(2);
        heirs.map(move |heir| (gone, heir))
    });
    pairs
        .map(|(gone, heir)| merge_nodes(plan, gone, heir))
        .collect()
}

fn merge_nodes(plan: &Plan, gone: &NodeName, heir: &NodeName) -> Plan {
    let mut plan = plan.clone();
    plan.cluster.nodes.retain(|node| node != gone);
    let steps = plan
        .steps
        .iter_mut()
        .flat_map(Step::nodes_mut)
        .filter_map(|node| match node {
            Node::Named(name) => Some(name),
            _ => None,
        });
    let cluster = plan
        .cluster
        .sessions
        .values_mut()
        .chain(&mut plan.cluster.leader);
    for name in steps
        .chain(cluster)
        .chain(plan.expect.owner.values_mut())
        .filter(|name| *name == gone)
    {
        *name = heir.clone();
    }
    let heir = Party::Node(Node::Named(heir.clone()));
    plan.without(|step| matches!(&step.action, Action::Partition(cut) if cut.between.iter().all(|side| side.contains(&heir))))
}

pub(super) fn less_time(plan: &Plan, run: &Run) -> Vec<Plan> {
    let armed_at = |step: &Step| match step.trigger.armed {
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
        // Whole seconds keep the steps' places among the gateway's timers.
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
    // Some slack, so that the steps still fire when the gateway's timing changes.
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

pub(super) fn plainer_steps(plan: &Plan) -> Vec<Plan> {
    let mut plans = vec![
        Plan {
            gateway: toml::Table::new(),
            ..plan.clone()
        },
        Plan {
            network: Network::default(),
            ..plan.clone()
        },
        Plan {
            expect: Default::default(),
            ..plan.clone()
        },
    ];
    let edits: [fn(&mut Step); 8] = [
        |step| step.expect = None,
        |step| {
            step.action
                .agent_mut()
                .into_iter()
                .for_each(|agent| *agent = None)
        },
        |step| {
            if let Some(Some(agent)) = step.action.agent_mut()
                && let Some(asks) = agent.asks.take()
            {
                *agent = Agent {
                    asks: Some(asks),
                    ..Agent::default()
                };
            }
        },
        |step| {
            if let Action::Crash(crash) = &mut step.action {
                crash.power = false;
            }
        },
        |step| {
            step.action = step
                .action
                .clone()
                .map(&mut |time: Duration| time.min(SECOND), &mut |id| id)
        },
        |step| step.action = step.action.clone().map(&mut whole_seconds, &mut |id| id),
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

/// A window outlasts changes to the gateway's timing, which a time or a count of operations does not.
pub(super) fn windows_for_times(
    plan: &Plan,
    run: &Run,
    make_run: impl Fn(&Plan) -> Option<Run>,
) -> Vec<Plan> {
    const WINDOWS_EACH_WAY: usize = 3;
    let firings = firings(run);
    let mut plans = Vec::new();
    for (position, step) in plan.steps.iter().enumerate() {
        let in_window = step
            .trigger
            .watch
            .as_ref()
            .is_some_and(|watch| matches!(watch.point, Point::Window(_)));
        let stops_a_node = matches!(step.action, Action::Crash(_) | Action::Pause(_));
        let Some(&(_, index)) = firings.get(&step.id).filter(|_| stops_a_node && !in_window) else {
            continue;
        };
        // Only a run without the fault shows the windows that were about to come.
        let Some(unharmed) = make_run(&plan.without(|other| other.id == step.id)) else {
            continue;
        };
        let entries = unharmed.ledger.entries();
        let (past, coming) = entries.split_at(index.min(entries.len()));
        let window = |entry: &Entry| match Point::visited(&entry.event)? {
            (_, point @ Point::Window(_)) => Some((entry.at, point)),
            _ => None,
        };
        let coming = coming.iter().filter_map(window).take(WINDOWS_EACH_WAY);
        let past = past.iter().rev().filter_map(window).take(WINDOWS_EACH_WAY);
        for (at, point) in coming.chain(past) {
            let mut step = step.clone();
            step.trigger = Trigger::at(Duration::from_secs(at.as_secs())).when(point);
            if let Action::Crash(Crash { node, .. }) | Action::Pause(Pause { node, .. }) =
                &mut step.action
                && *node != Node::All
            {
                *node = Node::Here;
            }
            plans.push(with_step(plan, position, step));
        }
    }
    plans
}

/// Steps numbered by their positions print without an `id`.
pub(super) fn renumbered(plan: &Plan) -> Plan {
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
        step.action = step.action.clone().map(&mut same, &mut renumber);
        step.expect = step
            .expect
            .take()
            .map(|expect| expect.map(&mut same, &mut renumber));
    }
    plan
}

fn with_step(plan: &Plan, position: usize, step: Step) -> Plan {
    let mut plan = plan.clone();
    plan.steps[position] = step;
    plan
}
