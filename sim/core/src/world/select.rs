//! Turns a step's way of naming nodes into the nodes that it means right now.

use rand::seq::IndexedRandom;

use super::{Hosted, World};
use crate::ledger::Node;
use crate::scenario::{self, StepId};

impl<S: Hosted> World<S> {
    pub fn nodes(&self) -> impl Iterator<Item = Node> + use<S> {
        (0..self.machines.len() as u8).map(Node)
    }

    pub fn name(&self, node: Node) -> &str {
        &self.plan().nodes()[usize::from(node.0)]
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

    /// As [`Self::resolve`], where a draw falls on one of `candidates`.
    pub fn resolve_among(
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
            scenario::Node::Leader => S::leader(self),
            scenario::Node::Owner(name) => S::owner(self, name),
            scenario::Node::Here => here.or_else(|| draw(candidates)),
            scenario::Node::Any => draw(candidates),
            scenario::Node::Follower => {
                let (leader, mut followers) = (S::leader(self), candidates.to_vec());
                followers.retain(|&node| Some(node) != leader);
                draw(&followers)
            }
        };
        Vec::from_iter(one)
    }

    /// Whether `node` is one of those that `selector` could mean.
    pub fn could_mean(&self, selector: &scenario::Node, node: Node) -> bool {
        match selector {
            scenario::Node::All | scenario::Node::Any | scenario::Node::Here => true,
            scenario::Node::Named(name) => self.name(node) == name.as_str(),
            scenario::Node::Leader => S::leader(self) == Some(node),
            scenario::Node::Follower => S::leader(self) != Some(node),
            scenario::Node::Owner(name) => S::owner(self, name) == Some(node),
        }
    }
}
