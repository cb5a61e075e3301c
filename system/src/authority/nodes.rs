//! Node records: who is in the cluster, where, and in what state.

use crate::env::Tx;
use crate::ids::{Address, NodeId, RunId};
use crate::protocol::{NodeState, Refusal};
use crate::runtime::TxResult;
use crate::sql::row;

/// A to Z. The lowest live slot campaigns first.
const SLOTS: u8 = 26;

row! {
    pub(crate) struct NodeRecord {
        node: NodeId,
        run: RunId,
        address: Address,
        state: NodeState,
        version: u32,
        schema: u32,
        capacity: u32,
        echoes: bool,
        /// A count that its local database has reached.
        writes: i64,
    }
}

/// Gives the node its slot, which it keeps across restarts.
pub(crate) fn enrol(tx: &Tx, me: &NodeRecord, home: &str) -> TxResult<u8> {
    let slot = match tx.value("SELECT slot FROM nodes WHERE node = ?", [&me.node])? {
        Some(slot) => slot,
        None => tx.one::<(u8,)>("SELECT count(*) FROM nodes", ())?.0,
    };
    if slot >= SLOTS {
        return Refusal::InvalidParams.err(format!("all {SLOTS} node slots are taken"));
    }
    tx.run(
        "INSERT INTO nodes VALUES (?1, ?2, '', '', 'preparing', 0, 0, 0, 0, 0, ?3, 0, 0)
         ON CONFLICT DO UPDATE SET home = ?3",
        (&me.node, slot, home),
    )?;
    renew(tx, me)?;
    Ok(slot)
}

/// Renews the node's lease. Writing the whole record also mends a late write by an earlier run.
pub(crate) fn renew(tx: &Tx, me: &NodeRecord) -> TxResult<()> {
    tx.run(
        "UPDATE nodes SET run = ?, address = ?, state = ?, version = ?, schema = ?, capacity = ?,
             echoes = ?, writes = max(writes, ?), beats = beats + 1
         WHERE node = ?",
        (
            &me.run,
            &me.address,
            me.state,
            me.version,
            me.schema,
            me.capacity,
            me.echoes,
            me.writes,
            &me.node,
        ),
    )?;
    Ok(())
}

pub(crate) fn find(tx: &Tx, node: &NodeId) -> TxResult<NodeRecord> {
    Ok(tx.one(
        "SELECT node, run, address, state, version, schema, capacity, echoes, writes
         FROM nodes WHERE node = ?",
        [node],
    )?)
}

/// Each node with its lease's renewal count.
pub(crate) fn beats(tx: &Tx) -> TxResult<Vec<(NodeId, i64)>> {
    Ok(tx.all("SELECT node, beats FROM nodes", ())?)
}

/// Only a `serving` node takes new or moved sessions.
pub(crate) fn check_serving(tx: &Tx, node: &NodeId) -> TxResult<()> {
    match find(tx, node)?.state {
        NodeState::Serving => Ok(()),
        NodeState::Preparing => Refusal::Unavailable.err(format!("{node} is still starting")),
        state => Refusal::Draining.err(format!("{node} is {state}")),
    }
}
