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
        for (old, new) in written(&tx.topics) {
            self.record(facts, out, tx, old, new);
        }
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
                facts.clients.asked(Instruction::LiftQuarantine(session)) && !tx.audit.is_empty(),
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
