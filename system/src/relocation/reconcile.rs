//! Bringing seals and staging into line with the move records, at every heartbeat.

use std::rc::Rc;

use super::moves::{self, Move, Phase};
use super::{staging, target};
use crate::authority::nodes;
use crate::env::{Guard, Op, Recovery};
use crate::mailbox::{FollowRoute, Owner};
use crate::node::Node;
use crate::runtime::Result;

pub(crate) fn reconcile(node: &Rc<Node>, unfinished: Vec<Move>) {
    for record in unfinished {
        let arriving = record.phase == Phase::Committed && !record.activated;
        let due = record.source == *node.id() || arriving;
        if !due || !node.relocation.busy.borrow_mut().insert(record.id.clone()) {
            continue;
        }
        let node = node.clone();
        node.env.clone().spawn(async move {
            let result = if record.source == *node.id() {
                resume_as_source(&node.owner_of(&record.session), &record).await
            } else {
                target::arrive(&node, &record).await
            };
            node.relocation.busy.borrow_mut().remove(&record.id);
            if let Err(refused) = result {
                tracing::warn!(session = %record.session, %refused, "a move is unfinished");
            }
        });
    }
    if !node.relocation.staging_is_empty.replace(true) {
        let node = node.clone();
        node.env.clone().spawn(async move {
            if drop_spent_staging(&node).await != Ok(true) {
                node.relocation.staging_is_empty.set(false);
            }
        });
    }
}

/// For a move that no attempt of this process is running.
async fn resume_as_source(owner: &Owner, record: &Move) -> Result<()> {
    let (env, id) = (owner.env(), record.id.clone());
    if !env.guard(Guard::ReconcileBeforeDispatch) && !owner.serving.get() {
        owner.unseal(&id).await?;
        owner.lock().await?.recover().await?;
        owner
            .leased_until
            .set(env.now() + owner.node.tuning().node_lease_lifetime);
        owner.serving.set(true);
        owner.wake_all();
    }
    if record.phase != Phase::Open {
        return obey(owner, record, true).await;
    }
    let settled = env
        .authority
        .commit(Op::AbortMove, move |tx| moves::abort(tx, &id))
        .await?;
    env.probe.recovered(Recovery::MoveAborted);
    obey(owner, &settled, true).await
}

/// The source acts on a settled move. Purging waits for a heartbeat, off the move's own path.
pub(super) async fn obey(owner: &Owner, record: &Move, purge: bool) -> Result<()> {
    let env = owner.env();
    if record.phase == Phase::Aborted {
        owner.unseal(&record.id).await?;
    } else {
        leave_follow_route(owner, record).await?;
        if !record.activated || !purge {
            return Ok(());
        }
        owner.purge(record.generation).await?;
    }
    let id = record.id.clone();
    env.authority
        .commit(Op::FinishMove, move |tx| moves::finish(tx, &id))
        .await
}

async fn leave_follow_route(owner: &Owner, record: &Move) -> Result<()> {
    let (env, generation, target) = (owner.env(), record.generation.next(), record.target.clone());
    if owner
        .follow
        .borrow()
        .as_ref()
        .is_some_and(|route| route.generation >= generation)
    {
        return Ok(());
    }
    let to = env
        .authority
        .query(move |tx| nodes::find(tx, &target))
        .await?;
    // Under the lock, since the session may be coming back already.
    let locked = owner.lock().await?;
    if locked.row.is_sealed_by(&record.id) {
        let until = env.now() + owner.node.tuning().follow_duration;
        owner.follow.replace(Some(FollowRoute {
            to,
            generation,
            until,
        }));
    }
    Ok(())
}

/// Deletes the staging of aborted and activated moves. Says whether none is left.
pub(crate) async fn drop_spent_staging(node: &Node) -> Result<bool> {
    let (env, mut none_left) = (&node.env, true);
    for id in env.local.query(staging::moves).await? {
        let record = env.authority.query(move |tx| moves::load(tx, &id)).await?;
        if record.phase != Phase::Aborted && !record.activated {
            none_left = false;
            continue;
        }
        node.relocation
            .incoming_since
            .borrow_mut()
            .remove(&record.id);
        env.local
            .commit(Op::DropStaging, move |tx| staging::delete(tx, &record.id))
            .await?;
        env.probe.recovered(Recovery::StagingDropped);
    }
    Ok(none_left)
}
