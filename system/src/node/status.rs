//! Gathers what an operator should know, from the authority and from every node that answers.

use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::Node;
use super::issues::cluster_issues;
use super::peers::PeerRequest;
use crate::authority::nodes::{self, NodeRecord};
use crate::bus::lease;
use crate::env::{Op, Tx};
use crate::ids::{DeliveryId, SessionId, millis};
use crate::protocol::{
    Issue, IssueKind, NodeState, NodeStatus, Refusal, Role, SessionStatus, Status,
};
use crate::runtime::{Result, TxResult};

/// How long a node may take to answer before it is shown as down.
const REPORT_TIMEOUT: Duration = Duration::from_millis(1500);

/// What only one node knows.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    role: Role,
    issues: Vec<Issue>,
    /// Each session that has work, with the length of its queue and its running turn.
    work: Vec<(SessionId, usize, Option<DeliveryId>)>,
}

pub(super) async fn report(node: &Rc<Node>) -> Result<Report> {
    let failure = node.leader().ok().and_then(|leader| leader.poll_failure());
    let polling = failure.map(|why| Issue::about(IssueKind::PollFailing, "polling", why));
    let mut issues = Vec::from_iter(polling);
    for found in join_all(node.owners().iter().map(|owner| owner.issues())).await {
        issues.extend(found?);
    }
    let work = |tx: &Tx| {
        let rows: Vec<(SessionId, u32, Option<DeliveryId>)> = tx.all(
            "SELECT session, sum(state = 'queued'), max(iif(state = 'started', delivery, NULL))
             FROM admissions INDEXED BY admissions_open WHERE state != 'terminal' GROUP BY session",
            (),
        )?;
        let rows = rows.into_iter();
        Ok(Vec::from_iter(rows.map(|it| (it.0, it.1 as usize, it.2))))
    };
    Ok(Report {
        role: node.bus.role(),
        issues,
        work: node.env.local.query(work).await?,
    })
}

async fn ask(node: &Rc<Node>, other: &NodeRecord) -> Result<Report> {
    if other.node == *node.id() {
        return report(node).await;
    }
    // The port of a node that has died may have passed to a stranger, who must not get the key.
    if other.state == NodeState::Stopped || node.lapsed_nodes().contains(&other.node) {
        return Refusal::Unavailable.err("it has stopped, or its lease has lapsed");
    }
    let request = PeerRequest::Report;
    (node.call_peer(Op::AskStatus, &other.address, &request, REPORT_TIMEOUT)).await
}

pub(super) async fn gather(node: &Rc<Node>) -> Result<Status> {
    let overdue = millis(node.tuning().claim_overdue);
    let read = move |tx: &Tx| {
        let all = nodes::beats(tx)?.into_iter();
        let all: TxResult<Vec<_>> = all.map(|(id, _)| nodes::find(tx, &id)).collect();
        let issues = cluster_issues(tx, overdue)?;
        Ok((lease::read(tx)?, all?, sessions(tx)?, issues))
    };
    let (lease, records, mut sessions, mut issues) = node.env.authority.query(read).await?;
    // Taken now, since asking the others can take a while.
    let (state, role) = (node.state.get(), node.bus.role());
    let reports = join_all(records.iter().map(|other| ask(node, other))).await;
    let mut nodes = Vec::new();
    for (record, report) in records.into_iter().zip(reports) {
        let role = report.as_ref().ok().map(|report| report.role);
        let mut own: Vec<_> = (sessions.iter_mut().filter(|it| it.owner == record.node)).collect();
        let trouble = match report {
            Ok(report) => {
                issues.extend(report.issues);
                for (id, queued, running) in report.work {
                    if let Some(session) = own.iter_mut().find(|it| it.session == id) {
                        (session.queued, session.running) = (session.queued + queued, running);
                    }
                }
                let joined = matches!(report.role, Role::Leader | Role::Follower);
                (!joined).then(|| format!("it is {}", report.role))
            }
            Err(refused) => Some(refused.detail),
        };
        if let Some(trouble) = trouble.filter(|_| !own.is_empty()) {
            let detail = format!("its open sessions wait: {trouble}");
            issues.push(Issue::about(
                IssueKind::NodeDown,
                record.node.as_str(),
                detail,
            ));
        }
        let (node, state) = (record.node, record.state);
        nodes.push(NodeStatus { node, state, role });
    }
    if nodes.iter().all(|it| it.role != Some(Role::Leader)) {
        let detail = "no node that answers is polling Telegram".into();
        issues.push(Issue::about(IssueKind::NoLeader, "polling", detail));
    }
    let forwarding = node.owners().iter().any(|it| it.follow_route().is_some());
    Ok(Status {
        node: node.id().clone(),
        state,
        role,
        safe_to_shutdown: state == NodeState::Relocated && !forwarding,
        epoch: lease.as_ref().map(|lease| lease.epoch).unwrap_or_default(),
        leader: lease
            .filter(|lease| !lease.released)
            .map(|lease| lease.holder),
        nodes,
        sessions,
        issues,
    })
}

/// Each with the messages that its owner has yet to take.
fn sessions(tx: &Tx) -> TxResult<Vec<SessionStatus>> {
    let rows = tx.all(
        "SELECT s.session, owner, generation, t.topic, client NOTNULL, (
             SELECT count(*) FROM journal INDEXED BY journal_open
             WHERE state != 'settled' AND session = s.session AND lane = 'queue' AND awaited)
         FROM sessions AS s
         LEFT JOIN topics AS t ON t.session = s.session AND lifecycle IN ('active', 'grace')
         WHERE NOT closed",
        (),
    )?;
    let status = |(session, owner, generation, topic, attached, queued)| SessionStatus {
        session,
        owner,
        generation,
        topic,
        attached,
        queued: u32::try_into(queued).unwrap_or(usize::MAX),
        running: None,
    };
    Ok(rows.into_iter().map(status).collect())
}
