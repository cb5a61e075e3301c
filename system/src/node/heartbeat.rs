//! The lease heartbeat: renews this node's lease, and learns what the authority expects of it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{Mutex, Notify};

use super::Node;
use crate::authority::nodes::{self, NodeRecord};
use crate::env::{Guard, Moment, Op, Tx};
use crate::ids::NodeId;
use crate::protocol::NodeState;
use crate::registry::{attachment, ownership};
use crate::relocation::{self, moves};
use crate::runtime::{Result, Sightings, TxResult};

const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Heartbeat {
    wake: Notify,
    /// Held while the node's record is written, so that an old state cannot land after a new one.
    writing: Mutex<()>,
    leased_until: Cell<Moment>,
    others: RefCell<Sightings<(NodeId, i64)>>,
}

impl Heartbeat {
    /// Beats now, because the authority is known to have news.
    pub fn hurry(&self) {
        self.wake.notify_one();
    }
}

impl Node {
    pub fn holds_lease(&self) -> bool {
        self.env.now() < self.heartbeat.leased_until.get()
    }

    /// Nodes whose leases have been seen unchanged for their lifetime.
    pub fn lapsed_nodes(&self) -> Vec<NodeId> {
        let others = self.heartbeat.others.borrow();
        let ages = others.ages(self.env.now());
        let lapsed = ages.filter(|(_, age)| *age >= self.tuning().node_lease_lifetime);
        lapsed.map(|((node, _), _)| node.clone()).collect()
    }

    /// Enters `state`, and publishes it in one transaction with `body`. If that fails, the next
    /// heartbeat publishes it.
    pub async fn publish_state<T: Send + 'static>(
        &self,
        state: NodeState,
        body: impl FnOnce(&Tx) -> TxResult<T> + Send + 'static,
    ) -> Result<T> {
        if !self.is_shutting_down() || state == NodeState::Stopped {
            self.state.set(state);
        }
        self.write_record(Op::SetNodeState, body).await
    }

    async fn write_record<T: Send + 'static>(
        &self,
        op: Op,
        body: impl FnOnce(&Tx) -> TxResult<T> + Send + 'static,
    ) -> Result<T> {
        let _writing = self.heartbeat.writing.lock().await;
        let record = NodeRecord {
            state: self.state.get(),

            ..self.record.clone()
        };
        let write = move |tx: &Tx| nodes::renew(tx, &record).and_then(|()| body(tx));
        self.env.authority.commit(op, write).await
    }
}

pub(super) async fn keep_beating(node: Rc<Node>) {
    loop {
        let interval = node.tuning().node_lease_heartbeat;
        let delay = match beat(&node).await {
            Ok(()) => interval,
            Err(refused) => {
                tracing::warn!(%refused, "cannot renew the node's lease");
                interval.min(RETRY_DELAY)
            }
        };
        node.env.doze(delay, &node.heartbeat.wake).await;
    }
}

async fn beat(node: &Rc<Node>) -> Result<()> {
    // Counted from before the write, the lease ends here no later than anyone else sees it end.
    let leased_until = node.env.now() + node.tuning().node_lease_lifetime;
    let me = node.id().clone();
    let mut silent = node.lapsed_nodes();
    silent.retain(|_| !node.env.guard(Guard::SilenceIsNotDetach));
    let news = move |tx: &Tx| {
        for owned in silent.iter().map(|silent| ownership::owned_by(tx, silent)) {
            for session in owned?.iter().filter(|owned| !owned.closed) {
                attachment::detach(tx, &session.session)?;
            }
        }
        Ok((
            ownership::owned_by(tx, &me)?,
            moves::unfinished(tx, &me)?,
            nodes::beats(tx)?,
            tx.one("SELECT deletions FROM identity", ())?,
        ))
    };
    let (owned, moves, beats, (deletions,)) = node.write_record(Op::RenewNode, news).await?;
    node.heartbeat.leased_until.set(leased_until);
    if let Some((_, own)) = beats.iter().find(|(other, _)| other == node.id()) {
        node.counts.beats.set(*own);
    }
    node.scrub_if_due(deletions);
    node.heartbeat
        .others
        .borrow_mut()
        .observe(node.env.now(), beats);
    for owned in owned {
        node.owner_of(&owned.session).renew(owned, leased_until);
    }
    relocation::reconcile(node, moves);
    Ok(())
}
