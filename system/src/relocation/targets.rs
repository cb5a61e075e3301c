//! Choosing where a session may go.

use crate::authority::nodes::{self, NodeRecord};
use crate::env::Tx;
use crate::ids::NodeId;
use crate::node::Node;
use crate::protocol::{Blocked, DrainPlan, NodeState};
use crate::runtime::TxResult;

/// What a target must be.
#[derive(Clone)]
pub(super) enum Wanted {
    /// An operator's single move, to any version that can read the session.
    Single(Option<NodeId>),
    Drain(DrainPlan),
}

/// A node's open sessions, counting those on their way to it.
pub(super) fn load(tx: &Tx, node: &NodeId) -> TxResult<u32> {
    let sql = "SELECT (SELECT count(*) FROM sessions WHERE owner = ?1 AND NOT closed)
        + (SELECT count(*) FROM moves WHERE target = ?1 AND finished = 0 AND phase = 'open')";
    Ok(tx.one::<(u32,)>(sql, [node])?.0)
}

/// Returns the eligible node with the least load.
pub(super) async fn choose(node: &Node, wanted: &Wanted) -> Result<NodeRecord, Blocked> {
    let read = |tx: &Tx| {
        let ids = tx.values::<NodeId>("SELECT node FROM nodes ORDER BY slot", ())?;
        let loaded = ids
            .iter()
            .map(|id| Ok((nodes::find(tx, id)?, load(tx, id)?)));
        let mut all = loaded.collect::<TxResult<Vec<_>>>()?;
        all.sort_by_key(|(_, load)| *load);
        Ok(all)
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
