//! A decision's request, and what makes one valid.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::render;
use crate::agent::{Block, Choice, Pick, Question};
use crate::ids::{ChoiceId, DecisionId, Digest, SessionId, WallTime, millis};
use crate::text::units;

const PRESENTATION_LIMIT_UNITS: usize = 64_000;
const STRING_LIMIT_UNITS: usize = 16_000;
const TYPED_LIMIT_UNITS: usize = 4_000;
const ITEM_LIMIT: usize = 256;
const PART_LIMIT: usize = 20;
/// Telegram's limit for one keyboard.
const CHOICE_LIMIT: usize = 100;
const CHOICE_ID_LIMIT_CHARACTERS: usize = 128;
/// Labels, and the prompts of typed choices, must each fit one message with room to spare.
const LINE_LIMIT_UNITS: usize = 1_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Request {
    pub session: SessionId,
    /// Unique to the invocation that asked.
    pub key: String,
    pub question: Question,
    pub deadline: Option<WallTime>,
}

/// Tabs and newlines are allowed only in prose.
fn check_text(what: &str, text: &str, prose: bool, limit: usize) -> Result<(), String> {
    let forbidden = |it: char| it.is_control() && !(prose && matches!(it, '\n' | '\t'));
    let text = render::normalised(text);
    if text.trim().is_empty() {
        Err(format!("{what} is blank"))
    } else if units(&text) > limit {
        Err(format!("{what} is over {limit} UTF-16 units"))
    } else if text.contains(forbidden) {
        Err(format!("{what} holds a control character"))
    } else {
        Ok(())
    }
}

fn check_block(block: &Block) -> Result<(), String> {
    let prose = |what, text: &str| check_text(what, text, true, STRING_LIMIT_UNITS);
    let line = |what, text: &str| check_text(what, text, false, STRING_LIMIT_UNITS);
    let count = |items: usize| match items {
        1..=ITEM_LIMIT => Ok(()),
        _ => Err(format!("a list needs 1 to {ITEM_LIMIT} items")),
    };
    match block {
        Block::Paragraph(text) | Block::Preformatted(text) => prose("a block", text),
        Block::Section { heading, text } => {
            line("a heading", heading).and(prose("a section", text))
        }
        Block::Bullets(items) => {
            count(items.len()).and(items.iter().try_for_each(|it| prose("a bullet", it)))
        }
        Block::Fields(fields) => {
            count(fields.len()).and(fields.iter().try_for_each(|(name, value)| {
                line("a field's name", name).and(prose("a field", value))
            }))
        }
    }
}

fn check_choice(choice: &Choice) -> Result<(), String> {
    if !(1..=CHOICE_ID_LIMIT_CHARACTERS).contains(&choice.id.as_str().chars().count()) {
        return Err(format!(
            "a choice's id needs 1 to {CHOICE_ID_LIMIT_CHARACTERS} characters"
        ));
    }
    check_text("a label", &choice.label, false, LINE_LIMIT_UNITS)?;
    let Some(input) = &choice.input else {
        return Ok(());
    };
    check_text("an input's name", &input.name, false, LINE_LIMIT_UNITS)?;
    check_text("a prompt", &input.prompt, true, LINE_LIMIT_UNITS)?;
    if input.min < 1 || input.min > input.max || input.max > TYPED_LIMIT_UNITS {
        return Err(format!(
            "an input's bounds must lie within 1 to {TYPED_LIMIT_UNITS}"
        ));
    }
    Ok(())
}

impl Request {
    pub fn new(session: &SessionId, key: String, question: Question, now: WallTime) -> Self {
        let deadline = question
            .deadline
            .map(|after| WallTime(now.0.saturating_add(millis(after))));
        Self {
            session: session.clone(),
            key,
            question,
            deadline,
        }
    }

    pub fn id(&self) -> DecisionId {
        DecisionId(Digest::of(self).0)
    }

    /// Says what is wrong with the request.
    pub(super) fn check(&self) -> Result<(), String> {
        let question = &self.question;
        check_text("the title", &question.title, false, STRING_LIMIT_UNITS)?;
        check_text("the summary", &question.summary, true, STRING_LIMIT_UNITS)?;
        if question.blocks.len() > ITEM_LIMIT || units(&question.subject) > STRING_LIMIT_UNITS {
            return Err(format!(
                "there are over {ITEM_LIMIT} blocks, or the subject is too long"
            ));
        }
        question.blocks.iter().try_for_each(check_block)?;
        let choices = &question.choices;
        choices.iter().try_for_each(check_choice)?;
        let ids: BTreeSet<_> = choices.iter().map(|choice| &choice.id).collect();
        let labels: BTreeSet<_> = choices.iter().map(|choice| &choice.label).collect();
        if !(1..=CHOICE_LIMIT).contains(&choices.len())
            || ids.len().min(labels.len()) < choices.len()
        {
            return Err(format!(
                "there must be 1 to {CHOICE_LIMIT} choices, with unique ids and labels"
            ));
        }
        let size: usize = render::blocks(question)
            .iter()
            .map(|block| units(block))
            .sum();
        if size > PRESENTATION_LIMIT_UNITS || render::parts(question).len() > PART_LIMIT {
            return Err(format!(
                "the question is over {PRESENTATION_LIMIT_UNITS} units or {PART_LIMIT} messages"
            ));
        }
        match &question.default {
            Some(_) if self.deadline.is_none() => Err("a default needs a deadline".into()),
            Some(default) => self
                .check_pick(default)
                .map_err(|problem| format!("the default: {problem}")),
            None => Ok(()),
        }
    }

    pub(super) fn choice(&self, id: &ChoiceId) -> Option<&Choice> {
        self.question.choices.iter().find(|choice| choice.id == *id)
    }

    /// Says what is wrong with an answer, in words fit for the person who gave it.
    pub(super) fn check_pick(&self, pick: &Pick) -> Result<(), String> {
        let choice = self
            .choice(&pick.choice)
            .ok_or(format!("{} is not a choice", pick.choice))?;
        match (&choice.input, &pick.text) {
            (None, None) => Ok(()),
            (None, Some(_)) => Err(format!("{} takes no text", pick.choice)),
            (Some(input), Some(text)) if (input.min..=input.max).contains(&units(text)) => Ok(()),
            (Some(input), _) => Err(format!(
                "reply with text of {} to {} characters",
                input.min, input.max
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::agent::TextInput;

    fn problem(change: impl FnOnce(&mut Question)) -> Option<String> {
        let choice = |id: &str| Choice {
            id: id.into(),
            label: id.into(),
            input: None,
        };
        let mut question = Question {
            title: "Deploy?".into(),
            summary: "Two\r\nlines".into(),
            choices: vec![choice("yes"), choice("no")],
            ..Question::default()
        };
        change(&mut question);
        Request::new(&"a.1".into(), "key".into(), question, WallTime(0))
            .check()
            .err()
    }

    #[test]
    fn each_bad_request_is_refused_with_its_cause() {
        let pick = |choice: &str| {
            Some(Pick {
                choice: choice.into(),
                text: None,
            })
        };
        let unbounded = TextInput {
            name: "why".into(),
            prompt: "Why?".into(),
            min: 1,
            max: 4001,
        };
        assert_eq!(problem(|_| {}), None);
        let cases = [
            (problem(|it| it.choices.clear()), "1 to 100 choices"),
            (problem(|it| it.choices[1].label = "yes".into()), "unique"),
            (problem(|it| it.choices[1].id = "yes".into()), "unique"),
            (
                problem(|it| it.choices[0].input = Some(unbounded)),
                "bounds",
            ),
            (
                problem(|it| it.summary = " \n".into()),
                "the summary is blank",
            ),
            (problem(|it| it.title = "a\nb".into()), "control character"),
            (
                problem(|it| it.blocks = vec![Block::Paragraph("\u{7}".into())]),
                "control character",
            ),
            (
                problem(|it| it.blocks = vec![Block::Bullets(Vec::new())]),
                "1 to 256 items",
            ),
            (
                problem(|it| it.blocks = vec![Block::Paragraph("x".repeat(16_000)); 4]),
                "over 64000",
            ),
            (
                problem(|it| it.blocks = vec![Block::Paragraph("x".repeat(2_100)); 21]),
                "20 messages",
            ),
            (problem(|it| it.default = pick("no")), "needs a deadline"),
            (
                problem(|it| (it.default, it.deadline) = (pick("maybe"), Some(Duration::ZERO))),
                "not a choice",
            ),
        ];
        for (problem, cause) in cases {
            assert!(
                problem.as_ref().is_some_and(|it| it.contains(cause)),
                "{problem:?} lacks {cause}"
            );
        }
    }
}
