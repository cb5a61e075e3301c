//! `one-outcome`: a decision resolves once, and its turn continues once, with that outcome.

use pinfall_gateway::agent::{Block, Outcome, Question, TurnEnd};

use crate::check::prelude::*;
use crate::ledger::outcome;

/// Below both of a presentation's size limits, whatever its shape.
const SURELY_SMALL_BYTES: usize = 16_000;
/// Telegram shows no more on one message.
const KEYBOARD_BUTTONS: usize = 100;
const BLOCKS: usize = 256;
const LABEL_BYTES: usize = 1_000;
const TYPED_CHARS: usize = 4_000;

#[derive(Default)]
pub(super) struct Outcomes {
    /// Each decision's commit of `started`, after which it continues or is lost with its process.
    resumed: BTreeMap<DecisionId, Index>,
    continued: BTreeMap<DecisionId, Index>,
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
        let earlier = self.continued.insert(next.decision.clone(), facts.index);
        require!(
            out,
            OneOutcome,
            earlier.is_none(),
            [earlier],
            "{session}'s turn continued a second time from question {id}"
        );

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
            Some(TurnEnd::Ask { question, state }) if *state == next.state => Some(question),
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
            Outcome::Refused { .. } => {
                stored.is_none()
                    && (facts.is_closed(session) || !question.is_some_and(is_surely_valid))
            }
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
        for resolution in facts.authority.resolutions.values() {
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

/// Whether no rule for requests could reject the question. It errs towards "no".
fn is_surely_valid(question: &Question) -> bool {
    let mut texts = vec![&question.title, &question.summary];
    for block in &question.blocks {
        match block {
            Block::Paragraph(text) => texts.push(text),
            _ => return false,
        }
    }
    let choices = &question.choices;
    let inputs = || choices.iter().flat_map(|choice| &choice.input);
    let mut lines: Vec<_> = choices.iter().map(|choice| &choice.label).collect();
    lines.extend(inputs().flat_map(|input| [&input.name, &input.prompt]));
    texts.extend(&lines);
    let plain = |text: &&String| !text.trim().is_empty() && !text.chars().any(char::is_control);
    let ids: BTreeSet<_> = choices
        .iter()
        .map(|choice| &choice.id)
        .filter(|id| (1..=128).contains(&id.0.len()))
        .collect();
    let labels: BTreeSet<_> = choices.iter().map(|choice| &choice.label).collect();
    let default_is_valid = question
        .default
        .as_ref()
        .is_none_or(|pick| question.deadline.is_some() && super::answers::is_valid(question, pick));
    texts.iter().all(plain)
        && question.blocks.len() <= BLOCKS
        && lines.iter().all(|line| line.len() <= LABEL_BYTES)
        && inputs().all(|input| (1..=input.max).contains(&input.min) && input.max <= TYPED_CHARS)
        && question.subject.len() <= SURELY_SMALL_BYTES
        && texts.iter().map(|text| text.len()).sum::<usize>() <= SURELY_SMALL_BYTES
        && (1..=KEYBOARD_BUTTONS).contains(&choices.len())
        && (ids.len(), labels.len()) == (choices.len(), choices.len())
        && default_is_valid
        && question.audience.is_none()
}
