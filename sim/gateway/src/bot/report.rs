//! What came of a trial, as data. `Display` gives the text, and `Serialize` the JSON.

use std::fmt::{self, Formatter};
use std::time::Duration;

use serde::Serialize;

use super::answers::Answer;
use crate::ledger::Quoted;
use crate::scenario::{Count, StepId};
use pinfall_core::report::{self, Verdict};

/// The version of the JSON layout. Adding a key does not raise it.
const FORMAT: u32 = 1;

#[derive(Default, Serialize)]
pub(crate) struct Report {
    format: u32,
    version: &'static str,
    pub(crate) verdict: Verdict,
    scenario: String,
    seed: u64,
    wall_seconds: f64,
    pub(super) starts: u64,
    pub(super) messages: Vec<Message>,
    /// What broke, other than messages.
    pub(super) failures: Vec<String>,
    pub(super) skipped: Vec<String>,
    pub(super) inconclusive: Vec<String>,
}

/// A message that a step sent, and how the bot answered it.
#[derive(Serialize)]
pub(super) struct Message {
    pub step: StepId,
    pub name: Option<String>,
    #[serde(skip)]
    pub label: String,
    pub text: String,
    pub outcome: Outcome,
    pub expected: Count,
    /// The start of the bot that was given it, once for each time.
    pub offered_to: Vec<u32>,
    pub answers: Vec<Answer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Outcome {
    Answered,
    NeverAnswered,
    PartlyAnswered,
    AnsweredTooOften,
    AnsweredLate,
    /// A fault kept it from the bot.
    Excused,
    /// The run ended before the bot had finished.
    Pending,
}

impl Report {
    pub(super) fn new(scenario: &str, seed: u64, wall: Duration) -> Self {
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION"),
            scenario: scenario.into(),
            seed,
            wall_seconds: wall.as_secs_f64(),
            ..Self::default()
        }
    }

    pub(super) fn conclude(&mut self) {
        let wronged = |message: &Message| {
            use Outcome::{Answered, Excused, Pending};
            !matches!(message.outcome, Answered | Excused | Pending)
        };
        self.verdict = if !self.failures.is_empty() || self.messages.iter().any(wronged) {
            Verdict::Violated
        } else if self.skipped.is_empty() && self.inconclusive.is_empty() {
            Verdict::Pass
        } else {
            Verdict::Inconclusive
        };
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f)?;
        let (answered, others): (Vec<_>, Vec<_>) = self
            .messages
            .iter()
            .partition(|message| message.outcome == Outcome::Answered);
        others.iter().try_for_each(|it| writeln!(f, "{it}"))?;
        for (heading, lines) in [
            ("failed", &self.failures),
            ("skipped", &self.skipped),
            ("in doubt", &self.inconclusive),
        ] {
            for line in lines {
                writeln!(f, "{heading}: {line}")?;
            }
        }
        writeln!(
            f,
            "{}: {} of {} answered as expected, over {} of the bot, in {:.1} s",
            self.verdict,
            answered.len(),
            report::Count(self.messages.len() as u64, "message"),
            report::Count(self.starts, "start"),
            self.wall_seconds
        )
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.outcome, self.answers.len()) {
            (Outcome::NeverAnswered, _) => f.write_str("never answered"),
            (Outcome::AnsweredLate, _) => f.write_str("answered late"),
            (Outcome::Excused, _) => f.write_str("excused, since a fault took it"),
            (Outcome::Pending, _) => f.write_str("not yet answered"),
            (_, 1) => f.write_str("answered once"),
            (_, 2) => f.write_str("answered twice"),
            (_, count) => write!(f, "answered {count} times"),
        }?;
        if self.expected != Count::exactly(1) {
            write!(f, " (expected {})", self.expected)?;
        }
        write!(f, ": {} ({})", Quoted(&self.text), self.label)?;
        let answered_by: Vec<u32> = self.answers.iter().map(|answer| answer.start).collect();
        for (what, starts) in [
            ("given to", &self.offered_to),
            ("answered by", &answered_by),
        ] {
            let mut numbers: Vec<String> = starts.iter().map(u32::to_string).collect();
            numbers.dedup();
            if !numbers.is_empty() {
                write!(f, ", {what} start {}", numbers.join(" and "))?;
            }
        }
        Ok(())
    }
}
