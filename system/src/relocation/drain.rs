//! Emptying a node for maintenance or an upgrade, and reporting it honestly.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures_util::future::join_all;

use super::source::{self, Slot};
use super::targets::{self, Wanted};
use crate::env::{Guard, Moment, Tx};
use crate::ids::{NodeId, SessionId};
use crate::node::Node;
use crate::protocol::{
    Blocked, DrainPlan, DrainReport, MoveEnding, MoveReport, NodeState, Refusal,
};
use crate::registry::ownership::Session;
use crate::runtime::{Detached, Result, TxResult};

pub(super) struct Operation {
    plan: DrainPlan,
    report: Detached<DrainReport>,
}

/// Identical requests share one operation, which goes on whether or not they keep waiting.
pub(crate) async fn drain(node: &Rc<Node>, plan: DrainPlan) -> Result<DrainReport> {
    if plan
        .upgrade_to
        .is_some_and(|version| version <= node.record.version)
    {
        return Refusal::InvalidParams.err(format!(
            "an upgrade needs a version above {}",
            node.record.version
        ));
    }
    let report = {
        let mut current = node.relocation.draining.borrow_mut();
        let operation = current.get_or_insert_with(|| {
            let (owner, wanted) = (node.clone(), plan.clone());
            let report = node.env.detach(async move {
                let report = run(&owner, wanted).await;
                owner.relocation.draining.take();
                report
            });
            Operation {
                plan: plan.clone(),
                report,
            }
        });
        if operation.plan != plan {
            return Refusal::OperationInProgress
                .err("the node is being drained with other arguments");
        }
        operation.report.clone()
    };
    Ok(report.await)
}

/// Its open sessions, and those that have left but are not yet activated elsewhere.
fn inventory(tx: &Tx, node: &NodeId) -> TxResult<Vec<SessionId>> {
    Ok(tx.values(
        "SELECT session FROM sessions WHERE owner = ?1 AND NOT closed
         UNION SELECT session FROM moves
         WHERE source = ?1 AND finished = 0 AND phase = 'committed' AND NOT activated",
        [node],
    )?)
}

struct Drain<'a> {
    node: &'a Rc<Node>,
    wanted: Wanted,
    deadline: Moment,
    /// The first failure. Once there is one, no move starts.
    failure: Cell<Option<Blocked>>,
    unended: Cell<usize>,
    moves: RefCell<Vec<MoveReport>>,
}

async fn run(node: &Rc<Node>, plan: DrainPlan) -> DrainReport {
    let refused = |blocked| DrainReport {
        blocked: Some(blocked),
        moves: Vec::new(),
    };
    if !node.tuning().relocation {
        return refused(Blocked::RelocationDisabled);
    }
    if node.is_shutting_down() {
        return refused(Blocked::ShutdownRequested);
    }
    if !node.holds_lease() {
        return refused(Blocked::NotReady);
    }
    let (before, me) = (node.state.get(), node.id().clone());
    let Ok(sessions) = node
        .publish_state(NodeState::Relocating, move |tx| inventory(tx, &me))
        .await
    else {
        drop(node.publish_state(before, |_| Ok(())).await);
        return refused(Blocked::StoreUnavailable);
    };
    let drain = Drain {
        node,
        wanted: Wanted::Drain(plan),
        deadline: node.env.now() + node.tuning().drain_deadline,
        failure: Cell::default(),
        unended: Cell::new(sessions.len()),
        moves: RefCell::default(),
    };
    join_all(sessions.iter().map(|session| drain.take_on(session))).await;
    let (moves, failure) = (drain.moves.take(), drain.failure.get());
    let left = |ending| moves.iter().any(|report| report.ending == ending);
    let split = left(MoveEnding::Activated) || left(MoveEnding::Committed);
    let (state, blocked) = match failure {
        None => (NodeState::Relocated, None),
        Some(_) if left(MoveEnding::Discarded) || split && left(MoveEnding::Aborted) => {
            (NodeState::Error, Some(Blocked::RelocationFailed))
        }
        Some(reason) => (NodeState::Serving, Some(reason)),
    };
    drop(node.publish_state(state, |_| Ok(())).await);
    DrainReport { blocked, moves }
}

impl Drain<'_> {
    async fn take_on(&self, session: &SessionId) {
        let _slot = Slot::take(self.node).await;
        let result = self.move_away(session).await;
        self.unended.set(self.unended.get() - 1);
        if self.unended.get() == 0 && !self.node.env.guard(Guard::RecordFailureFirst) {
            return;
        }
        let (report, failure) = match result {
            Ok(None) => return,
            Ok(Some(report)) if report.ending == MoveEnding::Activated => (report, None),
            Ok(Some(report)) => (report, Some(Blocked::RelocationFailed)),
            Err(reason) => {
                let (session, detail) = (session.clone(), Some(reason.to_string()));
                (
                    MoveReport {
                        session,
                        id: None,
                        ending: MoveEnding::NotStarted,
                        detail,
                    },
                    Some(reason),
                )
            }
        };
        // Before the slot is freed, so that no queued move starts in ignorance. A move's failure
        // outranks a reason to stop.
        let stop =
            |it: &Blocked| matches!(it, Blocked::DeadlineExceeded | Blocked::ShutdownRequested);
        let earlier = self.failure.get();
        self.failure
            .set(earlier.filter(|it| !stop(it)).or(failure).or(earlier));
        self.moves.borrow_mut().push(report);
    }

    /// Returns nothing if the session has closed, or has left by another move.
    async fn move_away(&self, session: &SessionId) -> Result<Option<MoveReport>, Blocked> {
        let (node, env, tuning) = (self.node, &self.node.env, self.node.tuning());
        // Long enough for a target that is restarting to come back.
        let patience = env.now() + tuning.node_lease_lifetime;
        loop {
            if let Some(failure) = self.failure.get() {
                return Err(failure);
            }
            if node.is_shutting_down() {
                return Err(Blocked::ShutdownRequested);
            }
            if env.now() >= self.deadline {
                return Err(Blocked::DeadlineExceeded);
            }
            let (id, me) = (session.clone(), node.id().clone());
            let read = move |tx: &Tx| {
                Ok((
                    inventory(tx, &me)?.contains(&id),
                    Session::load(tx, &id)?.owner,
                ))
            };
            let obstacle = match env.authority.query(read).await {
                Ok((false, _)) => return Ok(None),
                Ok((true, owner)) if owner != *node.id() => None,
                Ok(_) => match targets::choose(node, &self.wanted).await {
                    Ok(target) => match source::attempt(&node.owner_of(session), target).await {
                        Ok(report) => return Ok(Some(report)),
                        // Recovery, a rebind or another move has it for now.
                        Err(_) => None,
                    },
                    Err(blocked) => Some(blocked),
                },
                Err(_) => Some(Blocked::StoreUnavailable),
            };
            if let Some(blocked) = obstacle.filter(|_| env.now() >= patience) {
                return Err(blocked);
            }
            env.sleep(tuning.cutover_resend).await;
        }
    }
}
