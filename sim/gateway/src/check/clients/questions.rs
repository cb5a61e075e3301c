//! `requests-honoured`, for agents: an ordinary question is put, and one that nobody could answer is not.

use pinfall_gateway::agent::{Block, Choice, Outcome, Question, TurnEnd};

use crate::check::prelude::*;

pub(super) struct Questions;

impl Checker for Questions {
    fn commit(&mut self, _: &Facts, out: &mut Findings, tx: &Tx) {
        for decision in inserted(&tx.decisions) {
            require!(
                out,
                RequestsHonoured,
                can_be_answered(&decision.request.question),
                [],
                "question {} was taken, though nobody could answer it",
                Short(&decision.decision.0)
            );
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        if let Event::Invoked { turn, .. } = event
            && let Some(next) = &turn.continuation
            && let Outcome::Refused { reason } = &next.outcome
            && let [.., asker, _] = facts.clients.history(&turn.session, &turn.delivery).turns[..]
            && let Some((end, asked)) = &facts.clients.turns[&asker].ended
            && let TurnEnd::Ask { question, .. } = &**end
        {
            require!(
                out,
                RequestsHonoured,
                !is_ordinary(question),
                [asked.at],
                "{}'s agent asked an ordinary question, which was refused: {reason}",
                turn.session
            );
        }
    }
}

fn can_be_answered(question: &Question) -> bool {
    let choices = &question.choices;
    let ids = BTreeSet::from_iter(choices.iter().map(|it| &it.id));
    let labels = BTreeSet::from_iter(choices.iter().map(|it| it.label.trim()));
    let mut inputs = choices.iter().filter_map(|it| it.input.as_ref());
    !choices.is_empty()
        && (ids.len(), labels.len()) == (choices.len(), choices.len())
        && !labels.contains("")
        && inputs.all(|it| it.min <= it.max)
        && (question.default.as_ref()).is_none_or(|it| ids.contains(&it.choice))
}

/// Well within every limit.
fn is_ordinary(question: &Question) -> bool {
    let is_words = |text: &str, most| {
        !text.trim().is_empty() && text.len() <= most && !text.contains(char::is_control)
    };
    let prose = question.blocks.iter().map(|block| match block {
        Block::Paragraph(text) if is_words(text, 3000) => Some(text.len()),
        _ => None,
    });
    let is_plain = |choice: &Choice| {
        is_words(choice.id.as_str(), 100)
            && is_words(&choice.label, 100)
            && choice.input.as_ref().is_none_or(|it| {
                is_words(&it.name, 100) && is_words(&it.prompt, 100) && it.min > 0 && it.max <= 4000
            })
    };
    let default_suits = question.default.as_ref().is_none_or(|pick| {
        let mut typed = question.choices.iter().filter(|it| it.input.is_some());
        question.deadline.is_some() && pick.text.is_none() && typed.all(|it| it.id != pick.choice)
    });
    can_be_answered(question)
        && is_words(&question.title, 100)
        && is_words(&question.summary, 1000)
        && question.subject.len() <= 1000
        && question.blocks.len().max(question.choices.len()) <= 20
        && prose.sum::<Option<usize>>().is_some_and(|it| it <= 15_000)
        && question.choices.iter().all(is_plain)
        && default_suits
}
