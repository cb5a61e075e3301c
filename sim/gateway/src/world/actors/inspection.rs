//! Reading the cluster's status, and the `check` steps that assert on it.

use std::time::Duration;

use futures_util::future::join_all;
use pinfall_gateway::protocol::{Caller, Command, Issue, IssueKind, Request, Response};

use super::client::Client;
use super::{Doing, World, telegram};
use crate::ledger::Event;
use crate::scenario::action::Check;

const STATUS_TIMEOUT: Duration = Duration::from_secs(2);

/// The issues that any node reports, or `None` if no node answers.
pub(super) async fn issues(world: &World) -> Option<Vec<Issue>> {
    let mut client = Client::new(world, None, Caller::Operator);
    client.timeout = STATUS_TIMEOUT;
    let ask = |node| client.ask(node, Request::Operator(Command::Status));
    let replies = join_all(world.up().into_iter().map(ask)).await;
    let reports = replies.into_iter().filter_map(|reply| match reply {
        Ok(Ok(Response::Status(status))) => Some(status.issues),
        _ => None,
    });
    reports.reduce(|mut all, mut more| {
        more.retain(|issue| !all.contains(issue));
        all.append(&mut more);
        all
    })
}

/// Asks one node for its status, if the run has ended at rest. A real run does not rest for long enough.
pub(in crate::world) async fn look_last(world: &World) {
    let has_rested = world.real().is_none() && world.judge(|judge, _| judge.has_rested());
    if let Some(node) = world.up().pop().filter(|_| has_rested) {
        let client = Client::new(world, None, Caller::Operator);
        drop(client.ask(node, Request::Operator(Command::Status)).await);
    }
}

impl Doing {
    /// Leader and pollers are judged at once; status takes a round trip.
    pub(super) fn check(&self, check: &Check) {
        let failure = self
            .wrong_leader(check)
            .or_else(|| self.wrong_pollers(check));
        let kinds = check.status_has.len() + check.status_lacks.len();
        if failure.is_some() || kinds == 0 && check.status_says.is_none() {
            return self.conclude(failure);
        }
        self.spawn(check, async |doing, check| {
            doing.conclude(doing.wrong_status(&check).await)
        });
    }

    fn conclude(&self, failure: Option<String>) {
        self.world.record(Event::Checked {
            step: self.step.id,
            failure: failure.map(Into::into),
        });
    }

    fn wrong_leader(&self, check: &Check) -> Option<String> {
        let (world, expected) = (&self.world, check.leader.as_ref()?);
        let seen = match world.leader() {
            None => "no node holds the lease".to_owned(),
            Some(node) if !world.is_up(node) => {
                format!("{} holds the lease and is down", world.name(node))
            }
            Some(node) if world.could_mean(expected, node) => return None,
            Some(node) => format!("{} leads", world.name(node)),
        };
        Some(format!("the leader should be {expected}, but {seen}"))
    }

    fn wrong_pollers(&self, check: &Check) -> Option<String> {
        let (expected, seen) = (check.pollers?, telegram::pollers(&self.world));
        (!expected.contains(seen as u64))
            .then(|| format!("{seen} nodes are polling, not {expected}"))
    }

    async fn wrong_status(&self, check: &Check) -> Option<String> {
        let Some(issues) = issues(&self.world).await else {
            return Some("no node answered a status request".to_owned());
        };
        let find = |kind: &IssueKind| issues.iter().find(|issue| issue.kind == *kind);
        if let Some(missing) = check.status_has.iter().find(|kind| find(kind).is_none()) {
            let shown: Vec<&str> = issues.iter().map(|issue| issue.kind.into()).collect();
            return Some(format!(
                "status should show {missing}, but shows [{}]",
                shown.join(", ")
            ));
        }
        let details: Vec<_> = issues.iter().map(|issue| issue.detail.as_str()).collect();
        if let Some(words) = &check.status_says
            && !details.iter().any(|detail| detail.contains(words))
        {
            return Some(format!("status should say {words:?}, but says {details:?}"));
        }
        let unwanted = check.status_lacks.iter().find_map(find)?;
        Some(format!(
            "status should not show {}, but says: {}",
            unwanted.kind, unwanted.detail
        ))
    }
}
