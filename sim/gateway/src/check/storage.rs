//! `old-data-goes`: the stores keep no more than the manual says.

use crate::check::prelude::*;

pub(super) struct Storage;

impl Checker for Storage {
    /// The call log and the journal are tidied as they grow.
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for call in inserted(&tx.calls) {
            let kept = i64::try_from(facts.tuning.kept_settled).unwrap_or(i64::MAX);
            let Some(oldest) = call
                .entry
                .map(|it| it.saturating_sub(kept))
                .filter(|it| *it > 1)
            else {
                continue;
            };
            let old = facts.authority.calls.values().find(|it| {
                it.session == call.session
                    && it.state == CallState::Succeeded
                    && it.entry.is_some_and(|it| it < oldest)
            });
            require!(
                out,
                OldDataGoes,
                old.is_none(),
                [old.map(|it| it.at)],
                "{} keeps more calls than `kept-settled`",
                call.session
            );
        }
        for retired in inserted(&tx.retired).filter(|it| !facts.is_closed(&it.session)) {
            let left = of_session(&facts.local(tx.by.node).admissions, &retired.session);
            let last = left.map(|it| it.sequence).next_back().unwrap_or(0);
            let early = deleted(&tx.admissions).find(|it| {
                it.delivery == retired.delivery
                    && !tx.installs(&it.session)
                    && last - it.sequence < facts.tuning.kept_settled.try_into().unwrap_or(i64::MAX)
            });
            require!(
                out,
                OldDataGoes,
                early.is_none(),
                [early.map(|it| it.at)],
                "{} retired a delivery that is among its newest `kept-settled`",
                retired.session
            );
        }
        if inserted(&tx.journal).next().is_none() {
            return;
        }
        let (mut spent, mut open, mut kept) = (0, 0, None);
        for row in facts.authority.journal.values() {
            if is_spent(row) {
                spent += 1;
                kept = kept.or((!row.payload.is_empty()).then_some(row.at));
            } else {
                open += 1;
            }
        }
        require!(
            out,
            OldDataGoes,
            spent <= facts.tuning.tombstones.saturating_add(open),
            [],
            "the journal keeps {spent} answered updates, which is more than `tombstones`"
        );
        // An edit that is on its way may need its message.
        let kept = kept.filter(|_| open == inserted(&tx.journal).count());
        let mut files = facts.authority.attachments.values();
        let file = files.find(|it| {
            facts
                .authority
                .journal
                .get(&it.turn)
                .is_none_or(|it| is_spent(it))
        });
        let kept = kept.or(file.map(|it| it.at));
        require!(
            out,
            OldDataGoes,
            kept.is_none(),
            [kept],
            "the journal keeps the text or a file of an update that has been answered"
        );
        // The newest stays, so that no id is used twice.
        let mut notices = facts.authority.notices.values().rev().skip(1);
        let notice = notices
            .find(|it| it.done && deleted(&tx.journal).any(|row| row.sequence == it.sequence));
        require!(
            out,
            OldDataGoes,
            notice.is_none(),
            [notice.map(|it| it.at)],
            "a notice is kept, though its update is forgotten"
        );
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        for (session, owner) in facts.homes().filter(|(it, _)| !it.closed) {
            if let Some(turn) = overdue(facts, owner, &session.session) {
                owe!(
                    owed,
                    OldDataGoes,
                    [turn.at],
                    "{} keeps the rows of {}, though far more than `kept-settled` have followed it",
                    session.session,
                    Quoted(&turn.input.text)
                );
            }
        }
    }
}

fn is_spent(row: &JournalEntry) -> bool {
    row.state == JournalState::Settled && !row.awaited
}

/// A turn that needed nothing more before the newest began. Retirement goes in batches, and a
/// delivery can have two turns.
fn overdue<'a>(
    facts: &'a Facts,
    owner: Node,
    session: &'a SessionId,
) -> Option<&'a Stored<Admission>> {
    let local = facts.local(owner);
    let turns = Vec::from_iter(of_session(&local.admissions, session));
    let newest = facts
        .tuning
        .kept_settled
        .saturating_add(1)
        .saturating_mul(4);
    let (older, newer) = turns.split_at(turns.len().checked_sub(newest)?);
    let began = newer[0].born.at;
    // The newest output stays until there is a newer.
    let last_said = of_session(&local.outbox, session).rfind(|it| it.born.at < began);
    older.iter().copied().find(|turn| {
        let mut same = turns.iter().filter(|it| it.delivery == turn.delivery);
        let mut said = of_session(&local.outbox, session).filter(|it| it.delivery == turn.delivery);
        same.all(|it| it.state == Progress::Terminal && it.at < began)
            && said.all(|it| it.state == EntryState::Sent && it.at < began)
            && last_said.is_none_or(|it| it.delivery != turn.delivery)
            && facts
                .clients
                .history(session, &turn.delivery)
                .damaged
                .is_none()
    })
}
