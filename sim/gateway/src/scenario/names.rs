//! The names that the gateway's scenarios give to sessions, people and outsiders.

use pinfall_core::scenario::{Node, Party};
pub use pinfall_telegram::steps::{Person, SessionName, TELEGRAM};

pub(crate) const AUTHORITY: &str = "authority";

/// The nodes that a side of a partition means, unless it means something else.
pub(crate) fn node_of(party: &Party) -> Option<&Node> {
    match party {
        Party::Node(Node::Named(name)) if [TELEGRAM, AUTHORITY].contains(&name.as_str()) => None,
        Party::Node(node) => Some(node),
        Party::Rest => None,
    }
}
