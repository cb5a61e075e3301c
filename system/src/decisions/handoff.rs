//! Offering a decision's outcome to whoever owns its session now.

use super::Decision;
use crate::authority::audit::{Action, Actor};
use crate::bus::{Job, Leader, Next};
use crate::env::{Op, Tx, Window};
use crate::ids::DecisionId;
use crate::mailbox::Post;
use crate::registry::ownership::Session;
use crate::runtime::Result;
use crate::sql::Json;

pub(crate) async fn step(leader: &Leader, id: &DecisionId) -> Result<Next> {
    let wanted = id.clone();
    let read = move |tx: &Tx| {
        let decision = Decision::load(tx, &wanted)?;
        Ok((Session::load(tx, &decision.request().session)?, decision))
    };
    let (session, decision) = leader.read(read).await?;
    let Some(Json(outcome)) = decision.outcome.clone().filter(|_| !decision.handed) else {
        return Ok(Next::Done);
    };
    if !session.closed {
        leader.env().window(Window::DecisionResolvedNotHanded).await;
        leader
            .offer(&session, Post::Outcome(id.clone(), outcome))
            .await?;
    }
    let record = move |tx: &Tx| {
        tx.run(
            "UPDATE decisions SET handed = 1 WHERE decision = ?",
            [&decision.id],
        )?;
        decision.audit(tx, Action::HandOff, Actor::Leader)
    };
    leader.write(Op::RecordHandoff, record).await?;
    leader.wake(Job::Present(id.clone()));
    Ok(Next::Done)
}
