//! Checks what a file's shape cannot: that its names agree, and that it keeps within the limits.

mod fault;
mod step;

use std::collections::{BTreeMap, BTreeSet};

use super::{Format, Node, NodeName, Party, Place, Problem, Scenario, StepKeys, limits, outsider};

pub type Checked = Result<(), Problem>;

/// The names that a file defines.
pub struct Names<'a> {
    nodes: &'a [NodeName],
    pub owned: BTreeSet<&'a str>,
    /// Each named step's position.
    steps: BTreeMap<&'a str, usize>,
}

pub(super) fn file<S: Format>(scenario: &Scenario<S>, file: Place, places: &[Place]) -> Checked {
    let mut taken = BTreeSet::new();
    for (step, place) in scenario.steps().iter().zip(places) {
        if let Some(name) = &step.keys.name {
            place.require(
                taken.insert(name),
                "name",
                &format!("two steps are named `{name}`"),
            )?;
        }
    }
    let (names, vocabulary) = (Names::of(scenario), S::vocabulary());
    cluster::<S>(names.nodes, file.key("cluster"))?;
    file.require(
        scenario.header.seeds != Some(0),
        "seeds",
        "`seeds` must be at least 1",
    )?;
    for guard in scenario.catches() {
        let span = file.key("catches").find(guard);
        vocabulary
            .guard(guard)
            .map_err(|cause| Problem::new(span, cause))?;
    }
    S::check(scenario, file, places)?;
    step::all(scenario, &names, &vocabulary, places)
}

fn cluster<S: Format>(all: &[NodeName], place: Place) -> Checked {
    let nodes = place.key("nodes");
    if all.is_empty() {
        return Err(nodes.problem("a cluster needs at least one node"));
    }
    at_most(all.len() as u64, limits::NODES, "nodes", nodes)?;
    for (position, node) in all.iter().enumerate() {
        well_formed(node, "node", nodes)?;
        let named = Node::Named(node.clone());
        if outsider::<S>(&named).is_some() || node.parse() != Ok(Party::Node(named)) {
            let cause = format!(
                "`{node}` has a meaning of its own in steps, so no node can be called that"
            );
            return Err(Problem::new(nodes.find(node), cause));
        }
        if all[..position].contains(node) {
            return Err(Problem::new(
                nodes.find(node),
                format!("two nodes are named `{node}`"),
            ));
        }
    }
    Ok(())
}

pub fn at_most(count: u64, limit: u64, what: &str, place: Place) -> Checked {
    if count > limit {
        return Err(place.problem(format!("{count} {what} is more than the limit of {limit}")));
    }
    Ok(())
}

/// Names become host names, folder names and parts of ids.
pub fn well_formed(name: &str, kind: &str, place: Place) -> Checked {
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

impl Place<'_> {
    /// Blames the value under `key`, unless something `holds`.
    pub fn require(self, holds: bool, key: &str, cause: &str) -> Checked {
        match holds {
            true => Ok(()),
            false => Err(self.key(key).problem(cause)),
        }
    }
}

impl<'a> Names<'a> {
    pub fn of<S: Format>(scenario: &'a Scenario<S>) -> Self {
        let steps = scenario.steps().iter().enumerate();
        let steps =
            steps.filter_map(|(position, step)| Some((step.keys.name.as_deref()?, position)));
        Self {
            nodes: S::written_nodes(scenario.settings()),
            owned: BTreeSet::from_iter(S::owned_names(scenario)),
            steps: steps.collect(),
        }
    }

    pub fn named_node(&self, name: &NodeName, place: Place) -> Checked {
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

    pub fn node(&self, node: &Node, place: Place) -> Checked {
        match node {
            Node::Named(name) if !self.nodes.contains(name) => {
                let roles = ["leader", "follower", "owner:<name>", "here", "any", "all"];
                let valid = self.nodes.iter().map(NodeName::as_str).chain(roles);
                Err(Problem::unknown(place.find(name), "node", name, valid))
            }
            Node::Owner(name) if !self.owned.contains(name.as_str()) => {
                let span = place.find(&node.to_string());
                Err(Problem::unknown(
                    span,
                    "name",
                    name,
                    self.owned.iter().copied(),
                ))
            }
            _ => Ok(()),
        }
    }

    /// A node that a step's action points at.
    pub fn target(&self, node: &Node, keys: &StepKeys, place: Place) -> Checked {
        if *node == Node::Here && keys.when.is_none() {
            return Err(Problem::new(
                place.find("here"),
                "`here` needs a `when` in the same step",
            ));
        }
        self.node(node, place)
    }

    pub fn step(&self, name: &str, place: Place) -> Result<usize, Problem> {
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
