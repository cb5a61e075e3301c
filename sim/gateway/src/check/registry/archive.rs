//! `safe-close` and `archive-converges`: closing a topic takes a job, and a job ends in a closed topic.

use crate::check::prelude::*;

pub(super) struct Archive;

impl Checker for Archive {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let call = match event {
            Event::Telegram(telegram::Event::CallStarted(call)) => call,
            Event::Telegram(telegram::Event::TopicClosed {
                by: Actor::Bot { .. },
                ..
            }) => return out.saw("topics-closed"),
            _ => return,
        };
        let (Some(chat), Some(topic)) = (call.chat, call.topic) else {
            return;
        };
        match call.method {
            Method::DeleteForumTopic => require!(
                out,
                SafeClose,
                false,
                [],
                "the gateway asked to delete topic {topic}"
            ),
            Method::CloseForumTopic => {
                let job = facts
                    .authority
                    .jobs
                    .values()
                    .find(|job| (job.chat, job.topic) == (chat, topic));
                require!(
                    out,
                    SafeClose,
                    job.is_some(),
                    [],
                    "the gateway asked to close topic {topic}, for which it has no job"
                );
                let mut records = facts.records_at(place(chat, topic));
                let kept = records.find(|r| {
                    r.origin == Maker::User
                        || facts.is_live(r) && !facts.damaged_records.contains_key(&r.record)
                });
                require!(
                    out,
                    SafeClose,
                    kept.is_none(),
                    [kept.map(|record| record.at)],
                    "the gateway asked to close topic {topic}, which is adopted or live"
                );
            }
            _ => {}
        }
    }

    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        // A session can leave a topic that is in quarantine. That is the moment to judge, although the
        // job has to wait for the record to be mended.
        let was_put_off = |job_of: &SessionId| {
            updated(&tx.topics)
                .any(|(old, _)| old.session == *job_of && old.lifecycle == Lifecycle::Quarantined)
        };
        let jobs = inserted(&tx.jobs).filter(|job| {
            job.reason != ArchiveReason::CreateCompensation && !was_put_off(&job.session)
        });
        let closed = became(&tx.sessions, |session| session.closed)
            .chain(became(&tx.sessions, |session| !session.subscribed));
        let archived = updated(&tx.topics).filter(|(old, new)| {
            old.is_active() && !new.is_active() && new.lifecycle != Lifecycle::Quarantined
        });
        let sessions = jobs
            .map(|job| &job.session)
            .chain(closed.map(|s| &s.session))
            .chain(archived.map(|(_, r)| &r.session));
        for session in sessions {
            let mut decisions = facts.authority.decisions.values();
            let pending =
                decisions.find(|d| d.session == *session && facts.is_pending(&d.decision));
            require!(
                out,
                SafeClose,
                pending.is_none(),
                [pending.map(|decision| decision.born.at)],
                "{session} was archived while its question was pending"
            );
            let moving = facts
                .authority
                .moves
                .values()
                .find(|m| m.session == *session && m.phase == Phase::Open);
            require!(
                out,
                SafeClose,
                moving.is_none(),
                [moving.map(|step| step.born.at)],
                "{session} was archived while its move was open"
            );
        }
        for decision in inserted(&tx.decisions) {
            let session = facts.session(&decision.session);
            require!(
                out,
                SafeClose,
                session.is_some_and(|session| !session.closed),
                [session.map(|s| s.at)],
                "{} stored a question after it had closed",
                decision.session
            );
        }

        let settled = became(&tx.jobs, |job| job.state == JobState::Settled)
            .filter_map(|job| facts.authority.topics.get(&job.record));
        let inactive = became(&tx.topics, |record| record.lifecycle == Lifecycle::Inactive);
        for record in settled.map(|record| &**record).chain(inactive) {
            let shown = facts.chat.topics.get(&record.place());
            let done = record.origin == Maker::User
                || shown.is_none_or(|topic| topic.ever_closed || topic.deleted)
                || facts.damaged_records.contains_key(&record.record);
            require!(
                out,
                ArchiveConverges,
                done,
                [
                    facts
                        .authority
                        .jobs
                        .get(&record.record)
                        .map(|job| job.born.at),
                    last_close(facts, record)
                ],
                "{}'s topic {} is recorded as closed, but Telegram has it open",
                record.session,
                record.topic
            );
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        let jobs = facts.authority.jobs.values();
        for job in jobs.filter(|job| job.state != JobState::Settled && job.chat == facts.setup.chat)
        {
            owe!(
                owed,
                ArchiveConverges,
                [job.born.at, job.at],
                "the job to close topic {} is still {}",
                job.topic,
                job.state
            );
        }
        for record in facts
            .authority
            .topics
            .values()
            .filter(|record| record.chat == facts.setup.chat)
        {
            if matches!(
                record.lifecycle,
                Lifecycle::ArchivePending | Lifecycle::ArchiveExhausted
            ) {
                owe!(
                    owed,
                    ArchiveConverges,
                    [record.at],
                    "{}'s topic {} is still {}",
                    record.session,
                    record.topic,
                    record.lifecycle
                );
            }
        }
        for session in facts
            .authority
            .sessions
            .values()
            .filter(|session| !session.closed)
        {
            if let Some(reason) = session.deferred {
                owe!(
                    owed,
                    ArchiveConverges,
                    [session.at],
                    "{} still defers archiving ({reason})",
                    session.session
                );
            }
            let promised = facts.clients.requests.values().find(|asked| {
                asked.is_for(Instruction::Close(&session.session))
                    && asked.response().is_some()
                    && asked.sent.at > session.born.at
            });
            if let Some(asked) = promised {
                owe!(
                    owed,
                    ArchiveConverges,
                    [asked.sent.at],
                    "{} accepted a request to close, and is still open",
                    session.session
                );
            }
        }
    }

    fn excused(&self, facts: &Facts, items: &mut Vec<Excused>) {
        for job in facts
            .authority
            .jobs
            .values()
            .filter(|job| job.state == JobState::Exhausted)
        {
            let about = |call: &Call| call.topic == Some(job.topic);
            if facts.hindered(Method::CloseForumTopic, about, job.born.time) {
                items.push(Excused::ExhaustedArchive {
                    session: job.session.0.clone(),
                    topic: job.topic.0,
                });
            }
        }
    }
}

/// Telegram's last word on closing the record's topic.
fn last_close(facts: &Facts, record: &Topic) -> Option<Index> {
    let mut calls = facts.chat.calls.values();
    let last = calls.rfind(|a| {
        a.call.method == Method::CloseForumTopic && a.call.topic == Some(record.topic)
    })?;
    Some(last.latest_event())
}
