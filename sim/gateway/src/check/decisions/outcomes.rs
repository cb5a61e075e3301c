//! `one-outcome`: a decision resolves once, and its turn continues once, with that outcome.

use pinfall_gateway::agent::{Outcome, TurnEnd};

use crate::check::prelude::*;
use crate::ledger::outcome;

#[derive(Default)]
pub(super) struct Outcomes {
    /// Each decision's commit of `started`, after which it continues or is lost with its process.
    resumed: BTreeMap<DecisionId, Index>,
    /// Those whose turn was stopped or interrupted while it was parked.
    abandoned: BTreeMap<DecisionId, Index>,
}

impl Checker for Outcomes {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for delta in &tx.resolutions {
            let Some(old) = &delta.old else { continue };
            require!(
                out,
                OneOutcome,
                delta.new.as_ref() == Some(&old.row),
                [old.born.at],
                "question {} was resolved as {}, and is now {}",
                Short(&old.decision.0),
                outcome(&old.outcome),
                delta
                    .new
                    .as_ref()
                    .map_or("unresolved".into(), |new| outcome(&new.outcome))
            );
        }
        for (old, new) in tx.progressed() {
            let Some(decision) = &old.decision else {
                continue;
            };
            if old.state == Progress::Parked
                && (facts.is_stopped(tx.by.node, new) && new.state == Progress::Terminal
                    || new.state == Progress::Unknown)
            {
                self.abandoned.insert(decision.clone(), facts.index);
            }
            if new.state == Progress::Started {
                let earlier = self.resumed.insert(decision.clone(), facts.index);
                require!(
                    out,
                    OneOutcome,
                    old.state == Progress::Parked && earlier.is_none(),
                    [earlier, old.at],
                    "{}'s turn starts again for question {}, which it has already continued from",
                    new.session,
                    Short(&decision.0)
                );
            }
        }
        for (old, new) in updated(&tx.decisions) {
            if new.handed && !old.handed && !facts.is_closed(&new.session) {
                let key = (new.session.clone(), new.decision.clone());
                let stored = facts
                    .nodes()
                    .any(|node| facts.local(node).outcomes.contains_key(&key));
                require!(
                    out,
                    OneOutcome,
                    stored,
                    [],
                    "the outcome of question {} counts as handed over, but {} has not stored it",
                    Short(&new.decision.0),
                    new.session
                );
            }
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Event::Invoked { boot, turn, .. } = event else {
            return;
        };
        let Some(next) = &turn.continuation else {
            return;
        };
        let (session, id) = (&turn.session, Short(&next.decision.0));
        let mut admissions = facts.admissions(boot.node, session, &turn.delivery);
        let admission = admissions.find(|admission| admission.key == turn.key.0);
        let asking = admission.and_then(|admission| {
            facts
                .clients
                .turns_of(admission)
                .nth_back(1)?
                .ended
                .as_ref()
        });
        let question = match asking.map(|(end, _)| &**end) {
            Some(TurnEnd::Ask {
                question, state, ..
            }) if *state == next.state => Some(question),
            _ => None,
        };
        let resumed = admission.is_some_and(|a| {
            a.state == Progress::Started && a.decision.as_ref() == Some(&next.decision)
        });
        require!(
            out,
            OneOutcome,
            resumed && question.is_some(),
            [asking.map(|(_, when)| when.at)],
            "{session}'s agent continued from question {id}, which is not where that turn had parked"
        );

        let stored = facts.authority.decisions.get(&next.decision);
        let resolution = facts.authority.resolutions.get(&next.decision);
        let true_outcome = match &next.outcome {
            Outcome::Refused { .. } => stored.is_none(),
            given => resolution.is_some_and(|resolution| *resolution.outcome == *given),
        };
        require!(
            out,
            OneOutcome,
            true_outcome,
            [resolution.map(|resolution| resolution.at)],
            "{session}'s turn continued with {}, which is not how question {id} ended",
            outcome(&next.outcome)
        );
        if let Some((asked, stored)) = question.zip(stored) {
            let kept = &stored.request.question;
            let same = (&asked.choices, &asked.default, &asked.subject)
                == (&kept.choices, &kept.default, &kept.subject)
                && asked.deadline.is_some() == stored.deadline.is_some();
            require!(
                out,
                OneOutcome,
                same,
                [stored.born.at],
                "question {id} was not stored as {session}'s agent asked it"
            );
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        for (id, at) in self
            .abandoned
            .iter()
            .filter(|(id, _)| facts.authority.decisions.contains_key(id) && facts.is_pending(id))
        {
            owe!(
                owed,
                OneOutcome,
                [*at],
                "question {} is still open, though its turn has ended",
                Short(&id.0)
            );
        }
        for resolution in facts
            .authority
            .resolutions
            .values()
            .filter(|it| !self.abandoned.contains_key(&it.decision))
        {
            let Some(decision) = facts.authority.decisions.get(&resolution.decision) else {
                continue;
            };
            if !self.resumed.contains_key(&decision.decision) && !facts.is_closed(&decision.session)
            {
                owe!(
                    owed,
                    OneOutcome,
                    [resolution.at],
                    "{}'s turn has not continued with the outcome of question {}",
                    decision.session,
                    Short(&decision.decision.0)
                );
            }
        }
    }
}
