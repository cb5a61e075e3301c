//! Turns a step's way of naming nodes into the nodes that it means right now.

use rand::seq::IndexedRandom;
use rusqlite::{OptionalExtension, Params};

use super::World;
use crate::ledger::Node;
use crate::scenario::{self, StepId};

impl World {
    pub fn nodes(&self) -> impl Iterator<Item = Node> + use<> {
        (0..self.machines.len() as u8).map(Node)
    }

    pub fn name(&self, node: Node) -> &str {
        &self.plan().cluster.nodes[usize::from(node.0)]
    }

    pub fn node_named(&self, name: &str) -> Option<Node> {
        self.nodes().find(|&node| self.name(node) == name)
    }

    /// Whether the node has a process, paused or not.
    pub fn is_up(&self, node: Node) -> bool {
        self.boot_of(node).is_some()
    }

    pub fn up(&self) -> Vec<Node> {
        self.nodes().filter(|&node| self.is_up(node)).collect()
    }

    /// The holder of the leader lease, alive or not.
    pub fn leader(&self) -> Option<Node> {
        self.node_in("SELECT holder FROM lease WHERE NOT released", [])
    }

    /// The node in the session's ownership record.
    pub fn owner(&self, session: &str) -> Option<Node> {
        let newest = "SELECT owner FROM sessions WHERE name = ? ORDER BY incarnation DESC";
        self.node_in(newest, [session])
    }

    fn node_in(&self, query: &str, parameters: impl Params) -> Option<Node> {
        let name: String = self.look_up(|sql| {
            let mut query = sql.prepare_cached(query)?;
            query.query_row(parameters, |row| row.get(0)).optional()
        })??;
        self.node_named(&name)
    }

    /// The nodes that `selector` means. Where it leaves a choice, `step` keys the draw, which falls
    /// on a node that is up. A node that it names outright may be down.
    pub fn resolve(
        &self,
        selector: &scenario::Node,
        here: Option<Node>,
        step: StepId,
    ) -> Vec<Node> {
        self.resolve_among(&self.up(), selector, here, step)
    }

    pub(super) fn resolve_among(
        &self,
        candidates: &[Node],
        selector: &scenario::Node,
        here: Option<Node>,
        step: StepId,
    ) -> Vec<Node> {
        let draw = |nodes: &[Node]| nodes.choose(&mut self.rng("selector", step.0)).copied();
        let one = match selector {
            scenario::Node::All => return self.nodes().collect(),
            scenario::Node::Named(name) => self.node_named(name),
            scenario::Node::Leader => self.leader(),
            scenario::Node::Owner(session) => self.owner(session),
            scenario::Node::Here => here.or_else(|| draw(candidates)),
            scenario::Node::Any => draw(candidates),
            scenario::Node::Follower => {
                let (leader, mut followers) = (self.leader(), candidates.to_vec());
                followers.retain(|&node| Some(node) != leader);
                draw(&followers)
            }
        };
        Vec::from_iter(one)
    }

    /// Whether `node` is one of those that `selector` could mean.
    pub(super) fn could_mean(&self, selector: &scenario::Node, node: Node) -> bool {
        match selector {
            scenario::Node::All | scenario::Node::Any | scenario::Node::Here => true,
            scenario::Node::Named(name) => self.name(node) == name.as_str(),
            scenario::Node::Leader => self.leader() == Some(node),
            scenario::Node::Follower => self.leader() != Some(node),
            scenario::Node::Owner(session) => self.owner(session) == Some(node),
        }
    }
}
