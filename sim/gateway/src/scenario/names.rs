//! The names that the gateway's scenarios give to sessions, people and outsiders.

pub use pinfall_core::scenario::OwnedName as SessionName;
use pinfall_core::{
    name,
    scenario::{Node, Party},
};

pub(crate) const TELEGRAM: &str = "telegram";
pub(crate) const AUTHORITY: &str = "authority";

name!(
    /// Who speaks or calls. Everyone is authorised, except `stranger`.
    Person
);

impl Person {
    pub fn stranger() -> Self {
        Self::from("stranger")
    }

    pub fn is_stranger(&self) -> bool {
        self.as_str() == "stranger"
    }
}

/// The nodes that a side of a partition means, unless it means something else.
pub(crate) fn node_of(party: &Party) -> Option<&Node> {
    match party {
        Party::Node(Node::Named(name)) if [TELEGRAM, AUTHORITY].contains(&name.as_str()) => None,
        Party::Node(node) => Some(node),
        Party::Rest => None,
    }
}
