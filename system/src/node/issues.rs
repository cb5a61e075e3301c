//! The issues that can be read from the authority, and so on any node.

use crate::env::Tx;
use crate::protocol::{Issue, IssueKind};
use crate::runtime::TxResult;

/// Each query yields a session, a subject and a detail.
const CLUSTER_ISSUES: &[(IssueKind, &str)] = &[
    (
        IssueKind::Conflict,
        "SELECT NULL, 'polling', trouble FROM lease WHERE trouble NOTNULL",
    ),
    (
        IssueKind::RefusedClaim,
        "SELECT session, max(nonce), problem FROM claims JOIN sessions USING (session)
         WHERE state = 'refused' AND NOT closed
           AND session NOT IN (SELECT session FROM topics WHERE NOT retired)
         GROUP BY session",
    ),
    (
        IssueKind::MissingTopic,
        "SELECT session, CAST(topic AS TEXT), 'the topic is gone: rebind or close the session'
         FROM topics WHERE missing AND lifecycle IN ('active', 'grace')",
    ),
    (
        IssueKind::MissingRights,
        "SELECT session, CAST(topic AS TEXT), problem FROM topics
         WHERE problem NOTNULL AND NOT missing AND lifecycle IN ('active', 'grace')",
    ),
    (
        IssueKind::ArchiveDeferred,
        "SELECT session, deferred, 'waits for a decision or a move' FROM sessions
         WHERE deferred NOTNULL",
    ),
    (
        IssueKind::ArchiveExhausted,
        "SELECT session, CAST(topic AS TEXT), coalesce(diagnostic, '') FROM archive_jobs
         WHERE state = 'exhausted'",
    ),
    (
        IssueKind::Quarantined,
        "SELECT session, record, 'the topic record is malformed, unversioned or contested'
         FROM topics WHERE lifecycle = 'quarantined'",
    ),
    (
        IssueKind::RebindCancelled,
        "SELECT session, operation, problem FROM rebinds JOIN sessions USING (session)
         WHERE state = 'cancelled' AND NOT closed",
    ),
    (
        IssueKind::PendingDecision,
        "SELECT session, decision, request ->> '$.question.title' FROM decisions
         WHERE finished = 0 AND decision NOT IN (SELECT decision FROM resolutions)",
    ),
    (
        IssueKind::NoChannel,
        "SELECT session, decision, obstacle FROM decisions
         WHERE finished = 0 AND obstacle NOTNULL
           AND decision NOT IN (SELECT decision FROM resolutions)",
    ),
    (
        IssueKind::HaltedDecision,
        "SELECT session, decision, format('part %d for chat %d is %s', part + 1, chat,
             iif(state = 'intent', 'refused, and is sent again: ' || problem, state))
         FROM decisions JOIN decision_parts AS p USING (decision)
         WHERE finished = 0 AND (state IN ('unknown', 'refused') OR state = 'intent' AND problem NOTNULL)
           AND decision NOT IN (SELECT decision FROM resolutions)
           AND NOT EXISTS (SELECT 1 FROM decision_parts WHERE (decision, chat, part)
               = (p.decision, p.chat, p.part) AND resend > p.resend)",
    ),
];

pub(super) fn cluster_issues(tx: &Tx, claim_overdue_millis: i64) -> TxResult<Vec<Issue>> {
    // Only a report, so a wrong wall clock does no harm, and every node can make it.
    let mut issues = Issue::select(
        tx,
        IssueKind::OverdueClaim,
        "SELECT session, nonce, 'a topic may exist: look for \"' || title || '\"' FROM claims
         WHERE state = 'open' AND abs(? - created_at) >= ?",
        (tx.now, claim_overdue_millis),
    )?;
    for (kind, sql) in CLUSTER_ISSUES {
        issues.extend(Issue::select(tx, *kind, sql, ())?);
    }
    Ok(issues)
}

impl Issue {
    /// One that concerns no single session.
    pub(super) fn about(kind: IssueKind, subject: &str, detail: String) -> Self {
        Self {
            kind,
            session: None,
            subject: subject.into(),
            detail,
        }
    }

    /// `sql` yields a session, a subject and a detail.
    pub(crate) fn select(
        tx: &Tx,
        kind: IssueKind,
        sql: &str,
        params: impl rusqlite::Params,
    ) -> TxResult<Vec<Self>> {
        let issue = |(session, subject, detail)| Self {
            kind,
            session,
            subject,
            detail,
        };
        Ok(tx.all(sql, params)?.into_iter().map(issue).collect())
    }
}
