//! The one resolution of a decision, and the ways to reach it outside Telegram.

use std::rc::Rc;

use super::{Decision, Request};
use crate::agent::{Outcome, Pick, Provenance};
use crate::authority::audit::{Action, Actor};
use crate::bus::{Job, Leader, Next};
use crate::env::{Op, Tx};
use crate::ids::{DecisionId, NodeId, Sequence, UserId};
use crate::node::Node;
use crate::protocol::Refusal;
use crate::registry::ownership::Session;
use crate::runtime::{Result, TxResult};
use crate::sql::Json;

pub(super) enum Author {
    User(UserId, Sequence),
    Operator,
    Timeout,
    Owner(NodeId),
}

/// The caller has checked, in this transaction, that the decision is pending.
pub(super) fn store(
    tx: &Tx,
    decision: &Decision,
    outcome: &Outcome,
    author: Author,
) -> TxResult<()> {
    let (actor, user, sequence) = match author {
        Author::User(user, sequence) => (Actor::User(user), Some(user), Some(sequence)),
        Author::Operator => (Actor::Operator, None, None),
        Author::Timeout => (Actor::Timeout, None, None),
        Author::Owner(node) => (Actor::Owner(node), None, None),
    };
    tx.run(
        "REPLACE INTO resolutions VALUES (?, ?, ?, ?, ?)",
        (&decision.id, Json(outcome), user, sequence, tx.now),
    )?;
    decision.audit(tx, Action::Resolve, actor)
}

pub(crate) async fn expire(leader: &Leader, id: &DecisionId) -> Result<Next> {
    let wanted = id.clone();
    let write = move |tx: &Tx| {
        let decision = Decision::load(tx, &wanted)?;
        if decision.outcome.is_some() || !decision.is_overdue(tx.now) {
            return Ok(());
        }
        let outcome = match decision.request().question.default.clone() {
            Some(pick) => Outcome::Answered {
                pick,
                provenance: Provenance::Timeout,
            },
            None => Outcome::Expired,
        };
        store(tx, &decision, &outcome, Author::Timeout)
    };
    leader.write(Op::Resolve, write).await?;
    leader.wake(Job::HandOff(id.clone()));
    leader.wake(Job::Present(id.clone()));
    Ok(Next::Done)
}

/// Answers with `pick`, or cancels without one. Needs no leader, and may be repeated.
pub(crate) async fn by_operator(node: &Rc<Node>, id: DecisionId, pick: Option<Pick>) -> Result<()> {
    let job = Job::HandOff(id.clone());
    let write = move |tx: &Tx| {
        let decision = Decision::load(tx, &id)?;
        let outcome = match pick {
            Some(pick) => {
                decision
                    .request()
                    .check_pick(&pick)
                    .map_err(|problem| Refusal::InvalidParams.because(problem))?;
                Outcome::Answered {
                    pick,
                    provenance: Provenance::Operator,
                }
            }
            None => Outcome::Cancelled,
        };
        match &decision.outcome {
            Some(Json(earlier)) if *earlier == outcome => Ok(()),
            _ if !decision.is_open(tx.now) => Refusal::AlreadyDecided.err("the decision has ended"),
            _ => store(tx, &decision, &outcome, Author::Operator),
        }
    };
    node.env.authority.commit(Op::Resolve, write).await?;
    node.nudge(job);
    Ok(())
}

/// Cancels the question of a turn that is ending, unless it has an outcome. One that is not stored
/// yet is stored for this, since an earlier owner may still be submitting it.
pub(crate) async fn withdraw(node: &Rc<Node>, request: Request) -> Result<()> {
    if request.check().is_err() {
        return Ok(());
    }
    let (job, me) = (Job::HandOff(request.id()), node.id().clone());
    let write = move |tx: &Tx| {
        // It has no open question, and can be given none.
        if Session::load(tx, &request.session)?.closed {
            return Ok(());
        }
        let decision = super::create(tx, &request, me.clone())?;
        match decision.outcome {
            None => store(tx, &decision, &Outcome::Cancelled, Author::Owner(me)),
            Some(_) => Ok(()),
        }
    };
    node.env.authority.commit(Op::Resolve, write).await?;
    node.nudge(job);
    Ok(())
}
