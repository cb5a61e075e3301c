//! Takes from a plan what is the gateway's own, leaving one that still prints as a valid file.

use std::collections::BTreeSet;

use super::{action::Agent, *};

/// Takes out the steps and expectations that name a step or a session which has gone.
pub(super) fn prune(plan: &mut Plan) {
    let (ids, sessions) = loop {
        let ids: BTreeSet<_> = plan.steps.iter().map(|step| step.id).collect();
        let opened = plan.steps.iter().filter_map(|step| step.own()?.opens());
        let sessions: BTreeSet<_> = opened
            .chain(plan.setup.cluster.sessions.keys())
            .cloned()
            .collect();
        plan.steps.retain(|step| {
            let orphan = matches!(step.own(), Some(Action::Press(press)) if press.question.is_some_and(|id| !ids.contains(&id)));
            !orphan && sessions_of(step).iter().all(|session| sessions.contains(session))
        });
        if plan.steps.len() == ids.len() {
            break (ids, sessions);
        }
    };
    for expect in plan.steps.iter_mut().flat_map(|step| &mut step.expect) {
        expect.after.take_if(|id| !ids.contains(id));
    }
    let expect = &mut plan.setup.expect;
    expect
        .topics
        .retain(|session, _| sessions.contains(session));
    expect
        .closed_topics
        .retain(|session, _| sessions.contains(session));
    expect.title.retain(|session, _| sessions.contains(session));
    expect.owner.retain(|session, _| sessions.contains(session));
}

pub(super) fn sessions_of(step: &Step) -> Vec<SessionName> {
    let mut sessions = Vec::new();
    if let Some(mut action) = step.own().cloned() {
        sessions.extend(action.sessions_mut().into_iter().map(|it| it.clone()));
    }
    for node in step.clone().nodes_mut() {
        if let Node::Owner(session) = node {
            sessions.push(session.clone());
        }
    }
    sessions
}

pub(crate) fn smaller(plan: &Plan) -> Vec<Plan> {
    [fewer_sessions(plan), fewer_nodes(plan), plainer(plan)].concat()
}

fn fewer_sessions(plan: &Plan) -> Vec<Plan> {
    let keeping = |kept: &dyn Fn(&SessionName) -> bool| {
        let mut plan = plan.clone();
        plan.setup
            .cluster
            .sessions
            .retain(|session, _| kept(session));
        plan.without(|_| false)
    };
    let used: BTreeSet<_> = plan.steps.iter().flat_map(sessions_of).collect();
    let mut plans = vec![keeping(&|session| used.contains(session))];
    plans.extend(
        plan.setup
            .cluster
            .sessions
            .keys()
            .map(|gone| keeping(&|session| session != gone)),
    );

    // A session that a step opens may do as well if it is there from the start.
    for step in &plan.steps {
        if let Some(Action::Open(open)) = step.own()
            && !plan.setup.cluster.sessions.contains_key(&open.session)
        {
            for node in &plan.setup.cluster.nodes {
                let mut plan = plan.clone();
                plan.setup
                    .cluster
                    .sessions
                    .insert(open.session.clone(), node.clone());
                plans.push(plan.without(|other| other.id == step.id));
            }
        }
    }
    plans
}

fn fewer_nodes(plan: &Plan) -> Vec<Plan> {
    let nodes = &plan.setup.cluster.nodes;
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
    plan.setup.cluster.nodes.retain(|node| node != gone);
    let steps = plan
        .steps
        .iter_mut()
        .flat_map(Step::nodes_mut)
        .filter_map(|node| match node {
            Node::Named(name) => Some(name),
            _ => None,
        });
    let cluster = plan
        .setup
        .cluster
        .sessions
        .values_mut()
        .chain(&mut plan.setup.cluster.leader);
    for name in steps
        .chain(cluster)
        .chain(plan.setup.expect.owner.values_mut())
        .filter(|name| *name == gone)
    {
        *name = heir.clone();
    }
    let heir = Party::Node(Node::Named(heir.clone()));
    plan.without(|step| matches!(step.action.fault(), Some(FaultStep::Partition(cut)) if cut.between.iter().all(|side| side.contains(&heir))))
}

fn plainer(plan: &Plan) -> Vec<Plan> {
    let mut plans = vec![plan.clone(); 2];
    plans[0].setup.gateway.clear();
    plans[1].setup.expect = FinalExpect::default();
    for (position, step) in plan.steps.iter().enumerate() {
        let Some(mut action) = step.own().cloned() else {
            continue;
        };
        let Some(agent) = action.agent_mut().and_then(Option::take) else {
            continue;
        };
        let only_asks = agent.asks.map(|asks| Agent {
            asks: Some(asks),
            ..Agent::default()
        });
        for agent in [None, only_asks] {
            *action.agent_mut().expect("it had one") = agent;
            let mut plan = plan.clone();
            plan.steps[position].action = action.clone().into();
            plans.push(plan);
        }
    }
    plans
}
