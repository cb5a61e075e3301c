//! What became of each message that a step sent.

use std::collections::BTreeMap;

use pinfall_core::{
    ledger::{Index, Quoted},
    scenario::Count,
};
use pinfall_telegram::Serial;
use serde::Serialize;

use super::{
    Ledger, Plan, Step,
    answers::{self, Match, Prompt},
};
use crate::{action::Action, event::Event};

/// An update whose answers are counted.
pub struct Asked<'a> {
    pub step: &'a Step,
    pub expected: Count,
    pub prompt: Prompt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Answered,
    NeverAnswered,
    PartlyAnswered,
    AnsweredTooOften,
    AnsweredLate,
    /// The answer lacks what it must contain.
    AnsweredWrongly,
    /// A fault kept it from the bot.
    Excused,
    /// The bot may have had no fair chance to answer.
    Pending,
}

/// Every such update, and the doubts about which answer is whose.
pub fn asked<'a>(plan: &'a Plan, ledger: &Ledger) -> (Vec<Asked<'a>>, Vec<String>) {
    let steps = BTreeMap::from_iter(plan.steps.iter().map(|step| (step.id, step)));
    let sent = ledger.entries().iter().filter_map(|entry| {
        let Event::StepSent { step, update } = entry.event else {
            return None;
        };
        let step = *steps.get(&step)?;
        let default = match step.own() {
            Some(Action::Say(say)) if say.from.as_ref().is_some_and(|from| from.is_stranger()) => {
                Some(Count { min: 0, max: 1 })
            }
            Some(Action::Say(_)) => Some(Count::exactly(1)),
            _ => step.expect.as_ref().map(|_| Count::exactly(1)),
        };
        Some((
            update,
            (
                step,
                step.expect
                    .as_ref()
                    .and_then(|expect| expect.replies)
                    .or(default)?,
            ),
        ))
    });
    let judged: BTreeMap<Serial, _> = sent.collect();
    let prompts = answers::gather(ledger, |serial| {
        judged.get(&serial).map_or(0, |(_, count)| count.min)
    });
    let guesses = prompts
        .values()
        .flat_map(|prompt| &prompt.answers)
        .filter(|answer| answer.matched_by == Match::Guess);
    let doubts = guesses
        .map(|guess| {
            format!(
                "{} may repeat an earlier answer: have the bot reply to messages, or quote them",
                Quoted(&guess.text)
            )
        })
        .collect();
    let asked = prompts.into_iter().filter_map(|(serial, prompt)| {
        judged.get(&serial).map(|&(step, expected)| Asked {
            step,
            expected,
            prompt,
        })
    });
    (asked.collect(), doubts)
}

/// Where the bot first called something that the model lacks. Nothing after that is held against it.
pub fn fair_until(ledger: &Ledger) -> Option<Index> {
    ledger
        .entries()
        .iter()
        .position(|entry| matches!(entry.event, Event::UnknownMethod(_)))
}

impl Asked<'_> {
    /// `until` is where fair play ended, if it did before the bot had had all its time.
    pub fn outcome(&self, until: Option<Index>) -> Outcome {
        let (answers, expect) = (&self.prompt.answers, self.step.expect.as_ref());
        let deadline = expect
            .and_then(|it| it.within)
            .map_or(f64::INFINITY, |within| {
                (self.prompt.at + within).as_secs_f64()
            });
        let is_fair = |index| until.is_none_or(|until| index < until);
        let counted = answers
            .iter()
            .filter(|it| !it.is_marked_repeat && is_fair(it.index));
        match counted.clone().count() as u64 {
            count if count > self.expected.max => Outcome::AnsweredTooOften,
            _ if counted.clone().any(|it| it.at_seconds > deadline) => Outcome::AnsweredLate,
            count if count >= self.expected.min && (count == 0 || self.lacks().is_none()) => {
                Outcome::Answered
            }
            0 if self.prompt.stolen.is_some() && expect.is_none_or(|_| self.step.optional) => {
                Outcome::Excused
            }
            _ if until.is_some() => Outcome::Pending,
            count if count >= self.expected.min => Outcome::AnsweredWrongly,
            0 => Outcome::NeverAnswered,
            _ => Outcome::PartlyAnswered,
        }
    }

    fn lacks(&self) -> Option<&str> {
        let shows = |words: &&String| {
            self.prompt
                .answers
                .iter()
                .any(|answer| answer.text.contains(words.as_str()))
        };
        self.step
            .expect
            .iter()
            .flat_map(|expect| &expect.contains)
            .find(|words| !shows(words))
            .map(String::as_str)
    }

    /// What became of it, in one line.
    pub fn describe(&self, outcome: Outcome) -> String {
        let Prompt {
            answers, offers, ..
        } = &self.prompt;
        let mut line = match (outcome, answers.len()) {
            (Outcome::NeverAnswered, _) => "never answered".into(),
            (Outcome::AnsweredLate, _) => "answered late".into(),
            (Outcome::AnsweredWrongly, _) => format!(
                "answered {}, without {}",
                Quoted(&answers[0].text),
                Quoted(self.lacks().unwrap_or_default())
            ),
            (Outcome::Excused, _) => "excused, since a fault took it".into(),
            (Outcome::Pending, _) => "not yet answered".into(),
            (_, 1) => "answered once".into(),
            (_, 2) => "answered twice".into(),
            (_, count) => format!("answered {count} times"),
        };
        if self.expected != Count::exactly(1) {
            line += &format!(" (expected {})", self.expected);
        }
        line += &format!(": {} ({})", Quoted(self.prompt.words()), self.step.label());
        for (what, starts) in [
            ("given to", offers.clone()),
            (
                "answered by",
                answers.iter().map(|answer| answer.start).collect(),
            ),
        ] {
            let mut numbers = Vec::from_iter(starts.iter().map(u32::to_string));
            numbers.dedup();
            if !numbers.is_empty() {
                line += &format!(", {what} start {}", numbers.join(" and "));
            }
        }
        line
    }
}
