//! `no-stale-authority` and `safe-routing`: nothing goes back, and only a sole live record routes.

use crate::check::prelude::*;

#[derive(Default)]
pub(super) struct Authority {
    /// Records that have been archived, whatever they say now.
    archived: BTreeMap<RecordId, Index>,
}

impl Checker for Authority {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for (old, new) in updated(&tx.sessions) {
            let counters = |s: &Session| {
                [
                    ("revision", s.revision),
                    ("generation", s.generation),
                    ("fence", s.fence),
                    ("binding number", s.binding),
                ]
            };
            for ((what, was), (_, is)) in counters(old).into_iter().zip(counters(new)) {
                require!(
                    out,
                    NoStaleAuthority,
                    is >= was,
                    [old.at],
                    "{}'s {what} fell from {was} to {is}",
                    new.session
                );
            }
            require!(
                out,
                NoStaleAuthority,
                new.closed || !old.closed,
                [old.at],
                "the closed session {} is open again",
                new.session
            );
        }
        for old in deleted(&tx.sessions) {
            require!(
                out,
                NoStaleAuthority,
                false,
                [old.at],
                "{}'s ownership record, and its fence, were deleted",
                old.session
            );
        }
        for call in became(&tx.calls, |call| call.state == CallState::Issued) {
            cursor_covers(facts, out, call);
        }
        for (old, new) in updated(&tx.claims) {
            require!(
                out,
                NoStaleAuthority,
                new.state != ClaimState::Open || old.state == ClaimState::Open,
                [old.at],
                "{}'s {} claim is open again",
                new.session,
                old.state
            );
        }
        for (old, new) in written(&tx.topics) {
            self.record(facts, out, tx, old, new);
        }
        revisions_rise(facts, out, tx);
        for entry in became(&tx.journal, |entry| entry.route == Some(Route::Topic)) {
            let queued = facts.chat.journaled(entry.sequence);
            let (Some(session), Some(place)) =
                (&entry.session, queued.and_then(|q| q.update.place))
            else {
                continue;
            };
            let records = || facts.records_at(place);
            let sole = facts
                .route_from(place)
                .is_some_and(|record| record.session == *session);
            require!(
                out,
                SafeRouting,
                sole,
                [
                    records().next().map(|r| r.at),
                    records().nth(1).map(|r| r.at)
                ],
                "update {} was routed to {session} by its topic, which has {}",
                entry.update_id,
                match records().count() {
                    1 => "no live record of that session".into(),
                    count => format!("{count} records"),
                }
            );
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        for (record, damage) in damaged(facts) {
            let sound = facts.route_from(record.place()).is_some();
            if record.is_active() && !sound {
                owe!(
                    owed,
                    SafeRouting,
                    [damage],
                    "{}'s damaged topic record is not quarantined",
                    record.session
                );
            }
        }
    }

    fn excused(&self, facts: &Facts, items: &mut Vec<Excused>) {
        for (record, _) in damaged(facts) {
            if record.lifecycle == Lifecycle::Quarantined && !record.retired {
                let session = record.session.0.clone();
                items.push(Excused::Quarantined { session });
            }
        }
    }
}

/// A write that keeps the revision is invisible to whoever compares it with an earlier reading.
fn revisions_rise(facts: &Facts, out: &mut Findings, tx: &Tx) {
    let owners = updated(&tx.sessions).map(|(_, new)| &new.session);
    let topics = written(&tx.topics).map(|(_, new)| &new.session);
    for session in owners.chain(topics) {
        let write = written(&tx.sessions).find(|(_, new)| new.session == *session);
        let rose =
            write.is_some_and(|(old, new)| old.is_none_or(|old| new.revision > old.revision));
        let before = write.map_or(facts.session(session), |(old, _)| old);
        require!(
            out,
            NoStaleAuthority,
            rose,
            [before.map(|before| before.at)],
            "{session}'s records were written without raising its revision"
        );
    }
}

fn damaged(facts: &Facts) -> impl Iterator<Item = (&Stored<Topic>, Index)> {
    let damaged = facts.damaged_records.iter();
    damaged.filter_map(|(record, at)| Some((facts.authority.topics.get(record)?, *at)))
}

impl Authority {
    fn record(
        &mut self,
        facts: &Facts,
        out: &mut Findings,
        tx: &Tx,
        old: Option<&Stored<Topic>>,
        new: &Topic,
    ) {
        let (session, topic) = (&new.session, new.topic);
        if let Some(old) = old {
            let cursor = |record: &Topic| (record.cursor_generation, record.cursor_sequence);
            require!(
                out,
                NoStaleAuthority,
                cursor(new) >= cursor(old) && new.epoch >= old.epoch,
                [old.at],
                "the cursor or the epoch of {session}'s topic {topic} went back"
            );
        }
        if !new.is_active() {
            if new.retired || new.lifecycle != Lifecycle::Quarantined {
                self.archived
                    .entry(new.record.clone())
                    .or_insert(facts.index);
            }
            return;
        }
        let archived = self.archived.get(&new.record).copied();
        require!(
            out,
            NoStaleAuthority,
            archived.is_none(),
            [archived],
            "{session}'s archived topic {topic} is live again"
        );
        require!(
            out,
            NoStaleAuthority,
            !facts.is_closed(session),
            [facts.session(session).map(|s| s.at)],
            "the closed session {session} has a live topic, {topic}"
        );
        if old.is_some_and(|old| old.lifecycle == Lifecycle::Quarantined) {
            require!(
                out,
                NoStaleAuthority,
                facts.clients.asked(Wish::LiftQuarantine(session)) && !tx.audit.is_empty(),
                [old.map(|old| old.at)],
                "{session}'s topic left quarantine without an audited command"
            );
        }
        let claim = new
            .nonce
            .as_ref()
            .and_then(|nonce| facts.authority.claims.get(nonce));
        if let Some(claim) = claim.filter(|_| old.is_none()) {
            let before = updated(&tx.claims)
                .find(|(_, new)| new.nonce == claim.nonce)
                .map_or(claim, |(old, _)| old);
            let fence = updated(&tx.sessions)
                .find(|(_, new)| new.session == *session)
                .map(|(old, _)| old)
                .or(facts.session(session));
            let current =
                before.state == ClaimState::Open && fence.is_some_and(|s| s.fence == before.epoch);
            require!(
                out,
                NoStaleAuthority,
                current,
                [before.at, fence.map(|session| session.at)],
                "{session}'s revoked claim yielded the live topic {topic}"
            );
        }
    }
}

/// The replay cursor marks how much of a session's output has been handed to Telegram.
fn cursor_covers(facts: &Facts, out: &mut Findings, call: &CallRecord) {
    let purpose = facts
        .sends
        .get(&call.request)
        .and_then(|send| send.purpose());
    if let Some(Purpose::Outbox(entry)) = purpose
        && let Some(session) = facts.session(&call.session)
        && let Some(record) = facts.live_record(&call.session)
    {
        require!(
            out,
            NoStaleAuthority,
            (record.cursor_generation, record.cursor_sequence)
                >= (session.generation, entry.sequence),
            [record.at],
            "{}'s cursor stays behind output that was issued",
            call.session
        );
    }
}
