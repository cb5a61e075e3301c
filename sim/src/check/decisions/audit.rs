//! The audit row that commits with a question's resolution (`legitimate-answer`), and with each
//! other step in its life (`no-stranded-decision`).

use crate::check::prelude::*;

pub(super) struct AuditTrail;

impl Checker for AuditTrail {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for (_, resolution) in written(&tx.resolutions) {
            let id = &resolution.decision;
            let names_the_user = |row: &Audit| {
                resolution
                    .actor
                    .is_none_or(|user| *row.actor == *user.to_string())
            };
            require!(
                out,
                LegitimateAnswer,
                audits_of(facts, tx, id).any(names_the_user),
                [],
                "question {} was resolved without a true audit row",
                Short(&id.0)
            );
        }
        for id in advanced(tx) {
            require!(
                out,
                NoStrandedDecision,
                audits_of(facts, tx, id).next().is_some(),
                [],
                "question {} was stored or worked on without a true audit row",
                Short(&id.0)
            );
        }
    }
}

/// The questions that the transaction stores, renders, hands over, or sends or clears a message of.
/// The leader's markers, and a message id that an answer reveals, need no audit.
fn advanced(tx: &Tx) -> impl Iterator<Item = &DecisionId> {
    let decisions = written(&tx.decisions)
        .filter(|(old, new)| {
            old.is_none_or(|old| (&old.parts, old.handed) != (&new.parts, new.handed))
        })
        .map(|(_, new)| &new.decision);
    let parts = written(&tx.parts).map(|(_, new)| &new.decision);
    let notes = written(&tx.notes)
        .filter(|(old, new)| old.is_none_or(|old| old.state != new.state))
        .map(|(_, new)| &new.decision);
    let keyboards = updated(&tx.keyboards)
        .filter(|(old, new)| old.attempts != new.attempts)
        .map(|(_, new)| &new.decision);
    decisions.chain(parts).chain(notes).chain(keyboards)
}

/// The transaction's audit rows that name the question, its revision and the leader epoch.
fn audits_of<'a>(facts: &Facts, tx: &'a Tx, id: &'a DecisionId) -> impl Iterator<Item = &'a Audit> {
    let decision = facts.authority.decisions.get(id);
    let revision = decision.map(|decision| i64::from(decision.request.question.revision));
    let epoch = facts.tenures.last().map_or(0, |tenure| tenure.epoch);
    inserted(&tx.audit).filter(move |row| {
        row.subject == id.0 && Some(row.revision) == revision && row.epoch == epoch
    })
}
