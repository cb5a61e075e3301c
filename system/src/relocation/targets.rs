//! Choosing where a session may go.

use crate::authority::nodes::{self, NodeRecord};
use crate::env::Tx;
use crate::ids::NodeId;
use crate::node::Node;
use crate::protocol::{Blocked, DrainPlan, NodeState};

/// What a target must be.
#[derive(Clone)]
pub(super) enum Wanted {
    /// An operator's single move, to any version that can read the session.
    Single(Option<NodeId>),
    Drain(DrainPlan),
}

/// Returns the eligible node with the fewest sessions, counting those on their way to it.
pub(super) async fn choose(node: &Node, wanted: &Wanted) -> Result<NodeRecord, Blocked> {
    let read = |tx: &Tx| {
        let loads: Vec<(NodeId, u32)> = tx.all(
            "SELECT node, (SELECT count(*) FROM sessions WHERE owner = node AND NOT closed)
                 + (SELECT count(*) FROM moves WHERE target = node AND finished = 0 AND phase = 'open') AS load
             FROM nodes ORDER BY load, slot",
            (),
        )?;
        loads
            .into_iter()
            .map(|(id, load)| Ok((nodes::find(tx, &id)?, load)))
            .collect()
    };
    let all: Vec<(NodeRecord, u32)> = node
        .env
        .authority
        .query(read)
        .await
        .or(Err(Blocked::StoreUnavailable))?;
    let lapsed = node.lapsed_nodes();
    let available = |(other, load): &(NodeRecord, u32)| {
        let allowed = match wanted {
            Wanted::Single(to) => to.as_ref().is_none_or(|to| *to == other.node),
            Wanted::Drain(plan) => !plan.wave.contains(&other.node),
        };
        let serves = other.state == NodeState::Serving && !lapsed.contains(&other.node);
        allowed && serves && other.node != *node.id() && *load < other.capacity
    };
    let compatible = |other: &NodeRecord| {
        let version = match wanted {
            Wanted::Single(_) => other.version,
            Wanted::Drain(plan) => plan.upgrade_to.unwrap_or(node.record.version),
        };
        let becomes_an_echo = other.echoes && !node.record.echoes;
        other.version == version && other.schema == node.record.schema && !becomes_an_echo
    };
    let mut candidates = all
        .into_iter()
        .filter(available)
        .map(|(other, _)| other)
        .peekable();
    candidates.peek().ok_or(Blocked::TargetUnavailable)?;
    candidates.find(compatible).ok_or(Blocked::Incompatible)
}
