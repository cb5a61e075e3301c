//! `old-data-goes`: the stores keep no more than the manual says.

use crate::check::prelude::*;

pub(super) struct Storage;

impl Checker for Storage {
    /// The journal is tidied as it grows.
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        if inserted(&tx.journal).next().is_none() {
            return;
        }
        let rows = || facts.authority.journal.values();
        let is_spent = |row: &JournalEntry| row.state == JournalState::Settled && !row.awaited;
        let (spent, open) = (
            rows().filter(|it| is_spent(it)),
            rows().filter(|it| !is_spent(it)),
        );
        let (spent, open) = (spent.count(), open.count());
        require!(
            out,
            OldDataGoes,
            spent <= facts.tuning.tombstones.saturating_add(open),
            [],
            "the journal keeps {spent} answered updates, which is more than `tombstones`"
        );
        // An edit that is on its way may need its message.
        let is_idle = open == inserted(&tx.journal).count();
        let kept = rows().find(|it| is_idle && is_spent(it) && !it.payload.is_empty());
        require!(
            out,
            OldDataGoes,
            kept.is_none(),
            [kept.map(|it| it.at)],
            "the journal keeps the text of an update that has been answered"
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
