//! Checks what a file's shape cannot: that its names agree, and that it keeps within the limits.

mod action;
mod step;

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Node, NodeName, Party, SessionName,
    error::Problem,
    file::{Header, WrittenStep},
    limits,
    read::Place,
};

type Checked = Result<(), Problem>;

/// The names that a file defines.
struct Names<'a> {
    nodes: &'a [NodeName],
    sessions: BTreeSet<&'a str>,
    /// Each named step's position.
    steps: BTreeMap<&'a str, usize>,
}

pub(super) fn file(
    header: &Header,
    file: Place,
    steps: &[WrittenStep],
    places: &[Place],
) -> Checked {
    let mut names = Names {
        nodes: &header.cluster.nodes,
        sessions: header
            .cluster
            .sessions
            .keys()
            .map(SessionName::as_str)
            .collect(),
        steps: BTreeMap::new(),
    };
    for (position, (step, place)) in steps.iter().zip(places).enumerate() {
        if let Some(session) = step.action.opens() {
            well_formed(session, "session", place.key(step.action.name()))?;
            names.sessions.insert(session);
        }
        if let Some(name) = &step.keys.name
            && names.steps.insert(name, position).is_some()
        {
            return Err(place
                .key("name")
                .problem(format!("two steps are named `{name}`")));
        }
    }
    cluster(header, &names, file.key("cluster"))?;
    if header.seeds == Some(0) {
        return Err(file.key("seeds").problem("`seeds` must be at least 1"));
    }
    final_expect(header, &names, file.key("expect"))?;
    generated(header, file)?;
    super::gateway::check(&header.gateway, file.key("gateway"))?;
    step::all(header, &names, steps, places)
}

fn cluster(header: &Header, names: &Names, place: Place) -> Checked {
    let cluster = &header.cluster;
    let nodes = place.key("nodes");
    if cluster.nodes.is_empty() {
        return Err(nodes.problem("a cluster needs at least one node"));
    }
    at_most(cluster.nodes.len() as u64, limits::NODES, "nodes", nodes)?;
    for (position, node) in cluster.nodes.iter().enumerate() {
        well_formed(node, "node", nodes)?;
        if node.parse() != Ok(Party::Node(Node::Named(node.clone()))) {
            let cause = format!(
                "`{node}` has a meaning of its own in steps, so no node can be called that"
            );
            return Err(Problem::new(nodes.find(node), cause));
        }
        if cluster.nodes[..position].contains(node) {
            return Err(Problem::new(
                nodes.find(node),
                format!("two nodes are named `{node}`"),
            ));
        }
    }
    let sessions = place.key("sessions");
    at_most(
        cluster.sessions.len() as u64,
        limits::SESSIONS,
        "sessions",
        sessions,
    )?;
    for (session, node) in &cluster.sessions {
        well_formed(session, "session", sessions)?;
        names.named_node(node, sessions.key(session))?;
    }
    cluster
        .leader
        .iter()
        .try_for_each(|node| names.named_node(node, place.key("leader")))
}

fn final_expect(header: &Header, names: &Names, place: Place) -> Checked {
    let expect = &header.expect;
    let counted = expect.topics.keys().chain(expect.closed_topics.keys());
    for session in counted
        .chain(expect.title.keys())
        .chain(expect.owner.keys())
    {
        names.session(session, place)?;
    }
    expect
        .owner
        .values()
        .try_for_each(|node| names.named_node(node, place.key("owner")))
}

fn generated(header: &Header, file: Place) -> Checked {
    if let Some(traffic) = &header.traffic {
        let place = file.key("traffic");
        at_most(
            traffic.episodes(),
            limits::EPISODES,
            "episodes of traffic",
            place,
        )?;
        if traffic.episodes() > 0 && header.cluster.sessions.is_empty() {
            return Err(place
                .problem("traffic needs a session")
                .help("add one to `cluster.sessions`"));
        }
        if traffic.relocations > 0 && header.cluster.nodes.len() < 2 {
            return Err(place
                .key("relocations")
                .problem("relocations need two nodes"));
        }
    }
    if let Some(chaos) = &header.chaos {
        let every = file.key("chaos").key("every");
        if chaos.every.min.is_zero() {
            return Err(every.problem("`every` must be more than zero"));
        }
        let faults = header.duration().max.div_duration_f64(chaos.every.min) as u64;
        at_most(faults, limits::EPISODES, "generated faults", every)?;
    }
    Ok(())
}

fn at_most(count: u64, limit: u64, what: &str, place: Place) -> Checked {
    if count > limit {
        return Err(place.problem(format!("{count} {what} is more than the limit of {limit}")));
    }
    Ok(())
}

/// Names become host names, folder names and parts of ids.
fn well_formed(name: &str, kind: &str, place: Place) -> Checked {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    if (1..=limits::NAME_CHARS).contains(&name.len()) && name.bytes().all(allowed) {
        return Ok(());
    }
    let help = format!(
        "use 1 to {} ASCII letters, digits, `-` and `_`",
        limits::NAME_CHARS
    );
    Err(Problem::new(place.find(name), format!("`{name}` cannot name a {kind}")).help(help))
}

impl Names<'_> {
    fn named_node(&self, name: &NodeName, place: Place) -> Checked {
        if self.nodes.contains(name) {
            return Ok(());
        }
        Err(Problem::unknown(
            place.find(name),
            "node",
            name,
            self.nodes.iter().map(NodeName::as_str),
        ))
    }

    fn node(&self, node: &Node, place: Place) -> Checked {
        match node {
            Node::Named(name) if !self.nodes.contains(name) => {
                let roles = [
                    "leader",
                    "follower",
                    "owner:<session>",
                    "here",
                    "any",
                    "all",
                ];
                let valid = self.nodes.iter().map(NodeName::as_str).chain(roles);
                Err(Problem::unknown(place.find(name), "node", name, valid))
            }
            Node::Owner(session) if !self.sessions.contains(session.as_str()) => {
                let span = place.find(&node.to_string());
                Err(Problem::unknown(
                    span,
                    "session",
                    session,
                    self.sessions.iter().copied(),
                ))
            }
            _ => Ok(()),
        }
    }

    fn session(&self, name: &str, place: Place) -> Checked {
        if self.sessions.contains(name) {
            return Ok(());
        }
        let problem = Problem::unknown(
            place.find(name),
            "session",
            name,
            self.sessions.iter().copied(),
        );
        Err(if self.sessions.is_empty() {
            problem.help("add it to `cluster.sessions`, or `open` it in a step")
        } else {
            problem
        })
    }

    fn step(&self, name: &str, place: Place) -> Result<usize, Problem> {
        self.steps.get(name).copied().ok_or_else(|| {
            let problem =
                Problem::unknown(place.find(name), "step", name, self.steps.keys().copied());
            if self.steps.is_empty() {
                problem.help("give that step a `name`")
            } else {
                problem
            }
        })
    }
}
