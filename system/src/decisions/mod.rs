//! Decisions: a parked turn asks a person to choose, and the first valid answer wins.

pub(crate) mod answers;
pub(crate) mod delivery;
pub(crate) mod handoff;
mod intent;
mod keyboards;
mod notes;
mod render;
mod request;
pub(crate) mod resolution;

use std::rc::Rc;

pub(crate) use self::request::Request;
use crate::agent::Outcome;
use crate::authority::audit::{self, Action, Actor};
use crate::bus::Job;
use crate::bus::call_log::Place;
use crate::env::{Op, Tx, Window};
use crate::ids::{DecisionId, NodeId, SessionId, WallTime};
use crate::node::Node;
use crate::protocol::Refusal;
use crate::registry::ownership::Session;
use crate::runtime::{Result, TxResult};
use crate::sql::{Json, row};

row! {
    pub(crate) struct Decision {
        id: DecisionId,
        request: Json<Request>,
        recipients: Option<Json<Vec<Place>>>,
        parts: Option<Json<Vec<String>>>,
        handed: bool,
        outcome: Option<Json<Outcome>>,
    }
}

impl Decision {
    pub fn load(tx: &Tx, id: &DecisionId) -> TxResult<Self> {
        let decision = tx.first(
            "SELECT decision, request, recipients, parts, handed, outcome
             FROM decisions LEFT JOIN resolutions USING (decision) WHERE decision = ?",
            [id],
        )?;
        Ok(decision
            .ok_or_else(|| Refusal::NotFound.because(format!("there is no decision {id}")))?)
    }

    fn request(&self) -> &Request {
        &self.request.0
    }

    fn recipients(&self) -> &[Place] {
        self.recipients
            .as_ref()
            .map_or(&[], |recipients| &recipients.0)
    }

    fn is_overdue(&self, now: WallTime) -> bool {
        self.request()
            .deadline
            .is_some_and(|deadline| now >= deadline)
    }

    /// Pending, and not overdue.
    pub fn is_open(&self, now: WallTime) -> bool {
        self.outcome.is_none() && !self.is_overdue(now)
    }

    fn audit(&self, tx: &Tx, action: Action, actor: Actor) -> TxResult<()> {
        audit::append(
            tx,
            self.id.as_str(),
            action,
            actor,
            self.request().question.revision.into(),
        )
    }

    /// Something has come up after the leader had finished with it.
    fn reopen(&self, tx: &Tx) -> TxResult<()> {
        tx.run(
            "UPDATE decisions SET finished = 0 WHERE decision = ? AND finished",
            [&self.id],
        )?;
        Ok(())
    }
}

pub(crate) fn is_pending_for(tx: &Tx, session: &SessionId) -> TxResult<bool> {
    Ok(tx.exists(
        "SELECT 1 FROM decisions LEFT JOIN resolutions USING (decision)
         WHERE session = ? AND finished = 0 AND outcome ISNULL",
        [session],
    )?)
}

/// The leader's unfinished work on decisions, whether or not it was told of it.
pub(crate) fn due(tx: &Tx) -> TxResult<Vec<Job>> {
    let unfinished: Vec<(DecisionId, bool, bool, bool)> = tx.all(
        "SELECT decision, outcome ISNULL AND coalesce(deadline <= ?, 0), outcome NOTNULL AND NOT handed,
             outcome NOTNULL OR queued OR parts ISNULL OR EXISTS (
                 SELECT 1 FROM decision_parts WHERE decision = d.decision AND state = 'intent'
                 UNION ALL SELECT 1 FROM decision_notes WHERE decision = d.decision AND state = 'intent')
         FROM decisions AS d LEFT JOIN resolutions USING (decision) WHERE finished = 0",
        [tx.now],
    )?;
    let jobs = |(id, overdue, unhanded, unsent): (DecisionId, bool, bool, bool)| {
        [
            overdue.then(|| Job::Expire(id.clone())),
            unhanded.then(|| Job::HandOff(id.clone())),
            unsent.then_some(Job::Present(id)),
        ]
    };
    Ok(unfinished.into_iter().flat_map(jobs).flatten().collect())
}

/// Or finds it.
fn create(tx: &Tx, request: &Request, owner: NodeId) -> TxResult<Decision> {
    let id = request.id();
    let inserted = tx.run(
        "INSERT OR IGNORE INTO decisions (decision, session, request, deadline) VALUES (?, ?, ?, ?)",
        (&id, &request.session, Json(request), request.deadline),
    )?;
    let decision = Decision::load(tx, &id)?;
    if inserted == 1 {
        decision.audit(tx, Action::Create, Actor::Owner(owner))?;
    }
    Ok(decision)
}

/// An owner stores its parked turn's request. Says whether it is new.
pub(crate) async fn submit(node: &Rc<Node>, request: &Request) -> Result<bool> {
    let (env, id) = (&node.env, request.id());
    request
        .check()
        .map_err(|problem| Refusal::InvalidParams.because(problem))?;
    let known = id.clone();
    if env
        .authority
        .query(move |tx| Ok(tx.exists("SELECT 1 FROM decisions WHERE decision = ?", [known])?))
        .await?
    {
        return Ok(false);
    }
    env.window(Window::DecisionParkedNotCreated).await;
    let (request, owner) = (request.clone(), node.id().clone());
    let create = move |tx: &Tx| {
        Session::load(tx, &request.session)?.check_open()?;
        create(tx, &request, owner).map(drop)
    };
    env.authority.commit(Op::CreateDecision, create).await?;
    env.window(Window::DecisionCreatedNotAcked).await;
    tracing::info!(decision = %id, "a question is queued");
    env.window(Window::DecisionQueuedNotNotified).await;
    node.nudge(Job::Present(id));
    Ok(true)
}
