//! Plain words for committed transactions.

use pinfall_gateway::agent::Outcome;

use super::{Quoted, Short, Teller};
use crate::ledger::rows::*;
use crate::ledger::{Commit, Event, Index, Store};

/// A move's install can change hundreds of rows.
const CHANGES_SHOWN: usize = 4;

impl Teller<'_> {
    pub(super) fn commit(&self, index: Index, commit: &Commit) -> String {
        let mut said = self.notable(index, commit);
        if said.is_empty() {
            let tables = commit.changes.iter().map(|change| change.row.table());
            said = tables.map(|table| format!("a change to {table}")).collect();
            said.dedup();
        }
        if said.len() > CHANGES_SHOWN {
            let more = said.split_off(CHANGES_SHOWN).len();
            said.push(format!("and {more} more"));
        }
        let who = commit.by.map_or("the harness", |boot| self.name(boot.node));
        format!("{who} commits: {}", said.join("; "))
    }

    /// What the transaction did, leaving out renewals and bookkeeping.
    pub(super) fn notable(&self, index: Index, commit: &Commit) -> Vec<String> {
        let sentences = commit
            .changes
            .iter()
            .filter_map(|change| match change.kind {
                ChangeKind::Insert => written(&change.row, None),
                ChangeKind::Update => {
                    written(&change.row, self.before(index, commit.store, change))
                }
                ChangeKind::Delete => deleted(&change.row),
            });
        let mut sentences: Vec<String> = sentences.collect();
        sentences.dedup();
        sentences
    }

    fn before(&self, index: Index, store: Store, change: &Change) -> Option<&Row> {
        let earlier = self.entries()[..index].iter().rev();
        let commits = earlier.filter_map(|entry| match &entry.event {
            Event::Commit(commit) if commit.store == store => Some(commit),
            _ => None,
        });
        let mut rows = commits.flat_map(|commit| commit.changes.iter().rev().map(|c| &c.row));
        rows.find(|row| row.same_key(&change.row))
    }
}

fn deleted(row: &Row) -> Option<String> {
    Some(match row {
        Row::ChatWait(wait) => format!("the wait on chat {} is over", wait.chat),
        Row::Admission(row) => format!("{}'s admissions are deleted", row.session),
        Row::HoldEntry(row) => format!("delivery {} leaves the hold", Short(&row.delivery.0)),
        Row::Staging(row) => format!("{}'s staging is deleted", row.session),
        _ => return None,
    })
}

fn written(row: &Row, old: Option<&Row>) -> Option<String> {
    macro_rules! old {
        ($table:ident) => {
            match old {
                Some(Row::$table(old)) => Some(&**old),
                _ => None,
            }
        };
    }
    Some(match row {
        Row::Lease(lease) => return self::lease(lease, old!(Lease)),
        Row::NodeRecord(node) => match old!(NodeRecord) {
            Some(old) if old.state == node.state && old.run == node.run => {
                let registered = old.registration != node.registration;
                return registered.then(|| format!("{} is registered", node.node));
            }
            _ => format!("{} is {}", node.node, node.state),
        },
        // Erased once nothing needs it.
        Row::JournalEntry(entry) if entry.payload.is_empty() => return None,
        Row::JournalEntry(entry) => {
            let update = format!(
                "update {} (journal row {})",
                entry.update_id, entry.sequence
            );
            match (entry.reason, &entry.session) {
                _ if old!(JournalEntry).is_some_and(|old| old.awaited && !entry.awaited) => {
                    format!("{update} awaits nothing more")
                }
                _ if old!(JournalEntry).is_some_and(|old| !old.whole && entry.whole) => {
                    format!("{update} has all its parts")
                }
                (Some(reason), _) => format!("{update} settles: {reason}"),
                (None, _) if entry.state == JournalState::RetryWait => {
                    format!("{update} will be offered again")
                }
                (None, Some(session)) => format!("{update} is routed to {session}"),
                (None, None) => format!("{update} is journaled"),
            }
        }
        Row::CallRecord(call) => format!("call {} is {}", Short(&call.request), call.state),
        Row::ChatWait(wait) => format!("chat {} must wait {} s", wait.chat, wait.seconds),
        Row::LeaderNotice(notice) if !notice.done => format!("{} is owed", Quoted(&notice.text)),
        Row::Rebind(rebind) => format!(
            "{}'s rebind to topic {} is {}",
            rebind.session,
            rebind.new_topic,
            finished(rebind.finished, rebind.state)
        ),
        Row::Session(session) => return self::session(session, old!(Session)),
        Row::Topic(topic) => return self::topic(topic, old!(Topic)),
        Row::Claim(claim) => format!("{}'s claim on a topic is {}", claim.session, claim.state),
        Row::ArchiveJob(job) => format!(
            "the job to close topic {} ({}) is {} after {} attempts",
            job.topic, job.reason, job.state, job.attempts
        ),
        Row::Decision(decision) => {
            let news = match (old!(Decision), &decision.obstacle) {
                (None, _) => "is stored",
                (Some(old), _) if old.handed != decision.handed => "is handed to its session",
                (Some(old), _) if old.parts != decision.parts => "is rendered",
                (Some(old), Some(_)) if old.obstacle.is_none() => "has no usable channel",
                _ => return None,
            };
            let id = Short(&decision.decision.0);
            format!("{}'s question {id} {news}", decision.session)
        }
        Row::Part(part) => {
            let id = Short(&part.decision.0);
            format!("part {} of question {id}: {}", part.part + 1, part.state)
        }
        Row::Keyboard(keyboard) if keyboard.cleared => {
            format!("message {}'s buttons are cleared", keyboard.message)
        }
        Row::Note(note) => format!("note {}: {}", Quoted(&note.text), note.state),
        Row::Resolution(resolution) => format!(
            "question {} resolves: {}",
            Short(&resolution.decision.0),
            outcome(&resolution.outcome)
        ),
        Row::Move(step) => {
            let state = match (step.activated, step.phase) {
                (true, _) => finished(step.finished, "activated"),
                (_, Phase::Open) if step.deadline.is_some() => "on its deadline".into(),
                (_, phase) => finished(step.finished, phase),
            };
            let (session, source, target) = (&step.session, &step.source, &step.target);
            format!("{session}'s move from {source} to {target} is {state}")
        }
        Row::Mailbox(mailbox) => {
            let flags = [
                (mailbox.cutover, ", cut over"),
                (mailbox.closed, ", closed"),
                (mailbox.deleted, ", deleted"),
                (mailbox.legacy, ", busy with a legacy consumer"),
                (mailbox.gate.is_some(), ", gated"),
            ];
            let flags: String = flags.iter().filter(|f| f.0).map(|f| f.1).collect();
            format!(
                "{}'s mailbox is {}{flags} (generation {}, binding {})",
                mailbox.session, mailbox.fence, mailbox.generation, mailbox.binding
            )
        }
        Row::Admission(admission) => self::admission(admission, old.is_none()),
        Row::StoredOutcome(stored) if !stored.consumed => {
            let outcome = outcome(&stored.outcome);
            format!("{} holds the outcome {outcome}", stored.session)
        }
        Row::Retired(row) => format!(
            "{} retires delivery {}",
            row.session,
            Short(&row.delivery.0)
        ),
        Row::AppliedCommand(row) => format!("{} applies command {}", row.session, Short(&row.id)),
        Row::OutboxEntry(entry) => format!(
            "{} {} for delivery {} is {}",
            entry.kind,
            entry.chunk + 1,
            Short(&entry.delivery.0),
            entry.state
        ),
        Row::HoldEntry(row) => format!("{} holds delivery {}", row.session, Short(&row.delivery.0)),
        Row::Staging(row) if row.verified => format!("{}'s {} is staged", row.session, row.part),
        _ => return None,
    })
}

fn finished(finished: bool, state: impl std::fmt::Display) -> String {
    format!("{state}{}", if finished { " and finished" } else { "" })
}

fn lease(lease: &Lease, old: Option<&Lease>) -> Option<String> {
    let holder = &lease.holder;
    match old.filter(|old| old.secret == lease.secret) {
        None => Some(format!("{holder} leads, in epoch {}", lease.epoch)),
        Some(old) if old.released != lease.released => Some(format!("{holder} gives up the lead")),
        Some(old) if old.trouble != lease.trouble => Some(match &lease.trouble {
            Some(trouble) => format!("polling fails: {}", Quoted(trouble)),
            None => "polling works again".into(),
        }),
        Some(_) => None,
    }
}

fn session(new: &Session, old: Option<&Session>) -> Option<String> {
    let news = match old {
        None => format!("opens on {}", new.owner),
        Some(old) if old.generation != new.generation || old.owner != new.owner => {
            format!("belongs to {} in generation {}", new.owner, new.generation)
        }
        Some(old) if old.closed != new.closed => {
            format!("is {}", if new.closed { "closed" } else { "open again" })
        }
        Some(old) if old.client != new.client => match new.client {
            Some(_) => "is attached".into(),
            None => "is detached".into(),
        },
        Some(old) if old.subscribed != new.subscribed => {
            format!("wants {} topic", if new.subscribed { "a" } else { "no" })
        }
        Some(old) if old.deferred != new.deferred => format!("defers {}", new.deferred?),
        Some(old) if old.title != new.title => format!("wants the title {}", Quoted(&new.title)),
        Some(old) if old.fence != new.fence => format!("has fence {}", new.fence),
        Some(_) => return None,
    };
    Some(format!("{} {news}", new.session))
}

fn topic(new: &Topic, old: Option<&Topic>) -> Option<String> {
    let news = match old.filter(|old| (old.lifecycle, old.topic) == (new.lifecycle, new.topic)) {
        None => format!("is recorded as {}", new.lifecycle),
        Some(old) if old.missing != new.missing => "is missing".into(),
        Some(old) if (old.header, old.header_resend) != (new.header, new.header_resend) => {
            format!("has its header {}", new.header)
        }
        Some(old) if old.title != new.title => {
            format!(
                "has the {}'s title {}",
                new.title_owner,
                Quoted(new.title.as_ref()?)
            )
        }
        Some(_) => return None,
    };
    Some(format!("{}'s topic {} {news}", new.session, new.topic))
}

fn admission(admission: &Admission, inserted: bool) -> String {
    let retry = if admission.is_retry() {
        "the retry of "
    } else {
        ""
    };
    let (session, id) = (&admission.session, Short(&admission.delivery.0));
    let state = match (admission.state, admission.result.as_deref()) {
        (Progress::Queued, _) if inserted => {
            let text = Quoted(&admission.input.text);
            return format!("{session} admits {retry}delivery {id}, {text}");
        }
        (_, Some(Ending::Reply { .. })) => "complete".into(),
        (_, Some(Ending::Failed { kind, .. })) => format!("failed ({kind})"),
        (_, Some(Ending::Cancelled { reason })) => format!("cancelled ({reason})"),
        (_, Some(Ending::Discarded)) => "discarded".into(),
        (state, None) => state.to_string(),
    };
    format!("{session}'s turn for {retry}delivery {id} is {state}")
}

/// How a question ended, in a few words.
pub(crate) fn outcome(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Answered { pick, provenance } => {
            format!("{} (by {provenance})", Quoted(&pick.choice.0))
        }
        Outcome::Expired => "expired".into(),
        Outcome::Cancelled => "cancelled".into(),
        Outcome::Refused { reason } => format!("refused, {}", Quoted(reason)),
    }
}
