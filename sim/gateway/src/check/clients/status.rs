//! `status-is-true`: an operator is told what is wrong and why, and once all is well, that it is.

use pinfall_gateway::protocol::{self, Issue, IssueKind, Role};

use crate::check::prelude::*;
use crate::telegram::{Answer, ApiFault};

#[derive(Default)]
pub(super) struct Status {
    /// The leader's latest polls, if none of them was accepted.
    failed_polls: Vec<(Moment, Answer)>,
    /// What status must say of the leader's latest conflict.
    conflict: Option<&'static str>,
}

impl Checker for Status {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        if facts.has_new_leader() {
            *self = Self::default();
        }
        for (old, new) in updated(&tx.lease).filter(|(old, new)| old.trouble != new.trouble) {
            let named = (new.trouble.as_ref()).and_then(|it| Some(it.split_once(':')?.0));
            require!(
                out,
                StatusIsTrue,
                (named.zip(self.conflict)).is_none_or(|(named, cause)| named.contains(cause))
                    || facts.is_upset(facts.now),
                [old.at],
                "status gives {} as the cause of a conflict, which it is not",
                Quoted(named.unwrap_or_default())
            );
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        if let Some((call, answer)) = facts.leaders_poll(event) {
            self.polled(facts, call, answer);
        }
        let Some((asked, reply)) = facts
            .request_answered(event)
            .filter(|(asked, _)| *asked.request == Request::Operator(Command::Status))
        else {
            return;
        };
        let wrong = match reply {
            Ok(Response::Status(status)) => match self.left_out(facts, asked, status) {
                Some(kind) => Some(format!("does not show {kind}")),
                None if facts.has_rested => wrong_at_rest(facts, asked, status),
                None => None,
            },
            _ => facts.has_rested.then(|| "cannot be had".into()),
        };
        require!(
            out,
            StatusIsTrue,
            wrong.is_none(),
            [asked.sent.at],
            "{}'s status {}",
            facts.name(asked.node),
            wrong.unwrap_or_default()
        );
    }
}

impl Status {
    fn polled(&mut self, facts: &Facts, call: &Call, answer: &Answer) {
        // Nobody knows when, or whether, the caller heard of these.
        if !matches!(answer, Answer::Error { .. }) || call.fault == Some(ApiFault::LateEffect) {
            return self.failed_polls.clear();
        }
        self.failed_polls.push((facts.moment(), answer.clone()));
        self.conflict = conflict_in(answer).or(self.conflict);
    }

    /// An issue that has stood all the while, and that a node which answered must have known of.
    fn left_out(
        &self,
        facts: &Facts,
        asked: &Asked,
        status: &protocol::Status,
    ) -> Option<IssueKind> {
        let lacks = |kind, session: Option<&SessionId>| {
            let mut issues = status.issues.iter();
            let shown = issues.any(|it| (it.kind, it.session.as_ref()) == (kind, session));
            (!shown).then_some(kind)
        };
        let role = |node| {
            let mut nodes = status.nodes.iter();
            nodes.find(|it| it.node == *facts.name(node))?.role
        };
        let is_old = |time: Duration| time + facts.slack < asked.sent.time;
        let polling = || {
            let heard = Vec::from_iter(self.failed_polls.iter().filter(|it| is_old(it.0.time)));
            let conflicts = self.failed_polls.iter().filter_map(|it| conflict_in(&it.1));
            let kind = match conflicts.count() {
                0 if heard.len() > 1 => IssueKind::PollFailing,
                all if all == self.failed_polls.len() && !heard.is_empty() => IssueKind::Conflict,
                _ => return None,
            };
            let leader = facts.leader()?;
            let leads = role(leader.boot.node) == Some(Role::Leader) && !is_leaving(facts, leader);
            lacks(kind, None).filter(|_| leads && !facts.is_upset(heard[0].0.time))
        };
        let of_a_session = |(session, owner): (&Stored<Session>, Node)| {
            let (session, local) = (&session.session, facts.local(owner));
            let mailbox = facts.current_mailbox(owner, session)?;
            if role(owner).is_none()
                || mailbox.fence != Fence::Open
                || !is_old(mailbox.time)
                || facts.is_upset(asked.sent.time)
            {
                return None;
            }
            let (mut turns, mut output) = (
                of_session(&local.admissions, session).filter(|it| is_old(it.time)),
                of_session(&local.outbox, session).filter(|it| is_old(it.time)),
            );
            let kind = if turns.any(|it| it.state == Progress::Unknown) {
                IssueKind::UnknownTurn
            } else if output.any(|it| it.state == EntryState::Refused) {
                IssueKind::RefusedSend
            } else {
                was_found_missing(facts, session, asked.sent.time)
                    .then_some(IssueKind::MissingTopic)?
            };
            lacks(kind, Some(session))
        };
        polling().or_else(|| facts.homes().find_map(of_a_session))
    }
}

/// A leader that is asked to go gives up its poll at once, and its lease when its calls have ended.
fn is_leaving(facts: &Facts, leader: &Tenure) -> bool {
    let mut requests = facts.clients.requests.values();
    (facts.machines.life(leader.boot)).is_some_and(|it| it.asked_to_stop.is_some())
        || requests.any(|it| {
            let may_yet_arrive = it.response().is_none() && it.boot == Some(leader.boot);
            *it.request == Request::Operator(Command::Disconnect)
                && it.node == leader.boot.node
                && (may_yet_arrive || it.ended.is_none_or(|it| it.at > leader.began.at))
        })
}

/// Whether Telegram had told the leader by then that the session's topic is gone.
fn was_found_missing(facts: &Facts, session: &SessionId, then: Duration) -> bool {
    let Some(record) = facts
        .live_record(session)
        .filter(|it| facts.chat.lacks(it.place()))
    else {
        return false;
    };
    facts.chat.calls.values().any(|it| {
        matches!(&it.answer, Some((Answer::Error { description, .. }, when))
            if description.contains("thread not found")
                && when.time + facts.slack < then
                && it.written > record.born.time
                && !facts.is_upset(it.written)
                && it.call.method.posts()
                && it.call.reply_to.is_none()
                && (it.call.chat, it.call.topic) == (Some(record.chat), Some(record.topic)))
    })
}

fn wrong_at_rest(facts: &Facts, asked: &Asked, status: &protocol::Status) -> Option<String> {
    let leader = facts.leader().map(|it| facts.name(it.boot.node));
    let shown = status.sessions.iter().map(|it| (&it.session, &it.owner));
    let open = facts.authority.sessions.values().filter(|it| !it.closed);
    if let Some(issue) = status.issues.iter().find(|it| is_false_alarm(facts, it)) {
        Some(format!("shows {}: {}", issue.kind, issue.detail))
    } else if status.leader.as_ref() != leader
        || (status.role == Role::Leader) != (leader == Some(facts.name(asked.node)))
    {
        Some("is wrong about who leads".into())
    } else {
        let open = BTreeSet::from_iter(open.map(|it| (&it.session, &it.owner)));
        (BTreeSet::from_iter(shown) != open)
            .then(|| "does not list the open sessions with their owners".into())
    }
}

fn is_false_alarm(facts: &Facts, issue: &Issue) -> bool {
    match issue.kind {
        IssueKind::Conflict | IssueKind::PollFailing | IssueKind::UnknownSend => true,
        IssueKind::NoLeader | IssueKind::NodeDown => {
            facts.slack <= MOST_SLACK && facts.all_are_up()
        }
        IssueKind::MissingRights => (issue.session.as_ref())
            .and_then(|it| facts.chat.usable(facts.live_record(it)?.place()))
            .is_some(),
        _ => false,
    }
}
