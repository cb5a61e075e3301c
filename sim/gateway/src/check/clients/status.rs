//! `status-is-true`: once the run has come to rest, an operator is told how things stand.

use pinfall_gateway::protocol::{IssueKind, Role};

use crate::check::prelude::*;

/// On a slower network, a sound node may be too late to be counted.
const MOST_SLACK: Duration = Duration::from_secs(1);

pub(super) struct Status;

impl Checker for Status {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Some((asked, reply)) = facts.request_answered(event).filter(|(asked, _)| {
            facts.has_rested && *asked.request == Request::Operator(Command::Status)
        }) else {
            return;
        };
        let name = facts.name(asked.node);
        let wrong = match reply {
            Ok(Response::Status(status)) => {
                let leader = facts.leader().map(|it| facts.name(it.boot.node));
                let all_answer = facts.slack <= MOST_SLACK
                    && facts.nodes().all(|it| facts.machines.running(it).is_some());
                let false_alarm = status.issues.iter().find(|it| match it.kind {
                    IssueKind::Conflict | IssueKind::PollFailing => true,
                    IssueKind::NoLeader | IssueKind::NodeDown => all_answer,
                    _ => false,
                });
                let shown = status.sessions.iter().map(|it| (&it.session, &it.owner));
                let open = facts.authority.sessions.values().filter(|it| !it.closed);
                if let Some(issue) = false_alarm {
                    Some(format!("shows {}: {}", issue.kind, issue.detail))
                } else if status.leader.as_ref() != leader
                    || (status.role == Role::Leader) != (leader == Some(name))
                {
                    Some("is wrong about who leads".into())
                } else {
                    let open = BTreeSet::from_iter(open.map(|it| (&it.session, &it.owner)));
                    (BTreeSet::from_iter(shown) != open)
                        .then(|| "does not list the open sessions with their owners".into())
                }
            }
            _ => Some("cannot be had".into()),
        };
        require!(
            out,
            StatusIsTrue,
            wrong.is_none(),
            [asked.sent.at],
            "all is well, but {name}'s status {}",
            wrong.unwrap_or_default()
        );
    }
}
