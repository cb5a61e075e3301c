//! What came of `pinfall telegram` with a scenario. `Display` gives the text, and `Serialize` the JSON.

use std::{
    fmt::{self, Formatter},
    time::Duration,
};

use pinfall_core::{
    Verdict,
    cli::output::Rendered,
    judge::Property,
    ledger::General,
    report::{self, junit},
    scenario::{Count, StepId},
    world::Run,
};
use serde::Serialize;

use super::{
    Bot, Plan,
    answers::Answer,
    asked::{Outcome, asked, fair_until},
    judge::Invariant,
};

/// The version of the JSON layout. Adding a key does not raise it.
const FORMAT: u32 = 1;

#[derive(Serialize)]
pub struct Report {
    format: u32,
    version: &'static str,
    verdict: Verdict,
    scenario: String,
    seed: u64,
    wall_seconds: f64,
    simulated_seconds: f64,
    starts: u64,
    messages: Vec<Message>,
    /// What broke, other than messages.
    failures: Vec<String>,
    /// Always empty: what a bot cannot do is refused.
    skipped: [String; 0],
    inconclusive: Vec<String>,
}

/// A message that a step sent, and how the bot answered it.
#[derive(Serialize)]
struct Message {
    step: StepId,
    name: Option<String>,
    text: String,
    outcome: Outcome,
    expected: Count,
    offered_to: Vec<u32>,
    answers: Vec<Answer>,
    #[serde(skip)]
    line: String,
}

impl Report {
    pub fn new(
        scenario: &str,
        seed: u64,
        plan: &Plan,
        run: &Run<Bot>,
        wall: Duration,
        was_interrupted: bool,
    ) -> Self {
        let until = fair_until(&run.ledger)
            .or((run.unfinished.is_some() || was_interrupted).then_some(usize::MAX));
        let messages = asked(plan, &run.ledger).0.into_iter().map(|asked| {
            let outcome = asked.outcome(until);
            Message {
                step: asked.step.id,
                name: asked.step.name.clone(),
                text: asked.prompt.words().into(),
                line: asked.describe(outcome),
                outcome,
                expected: asked.expected,
                offered_to: asked.prompt.offers,
                answers: asked.prompt.answers,
            }
        });
        let of_messages = [
            Property::Invariant(Invariant::AnsweredOrTold.into()),
            Property::Invariant(Invariant::NoDuplicateSend.into()),
            Property::Expectation,
        ];
        let failures = run
            .judgement
            .violations
            .iter()
            .filter(|it| !of_messages.contains(&it.property));
        let missed = plan.steps.iter().filter(|step| {
            !run.fired.contains(&step.id) && (!step.optional || step.expect.is_some())
        });
        let missed = missed.map(|step| format!("{} never fired: {}", step.label(), step.summary()));
        let inconclusive = Vec::from_iter(
            run.judgement
                .doubts
                .iter()
                .cloned()
                .chain(run.unfinished.iter().map(ToString::to_string))
                .chain(missed),
        );
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION"),
            verdict: match (run.judgement.violations.is_empty(), inconclusive.is_empty()) {
                (false, _) => Verdict::Violated,
                (true, false) => Verdict::Inconclusive,
                (true, true) => Verdict::Pass,
            },
            scenario: scenario.into(),
            seed,
            wall_seconds: wall.as_secs_f64(),
            simulated_seconds: run.simulated.as_secs_f64(),
            starts: run
                .ledger
                .general()
                .filter(|(_, event)| matches!(event, General::Booted(_)))
                .count() as u64,
            messages: messages.collect(),
            failures: failures.map(|it| it.message.clone()).collect(),
            skipped: [],
            inconclusive,
        }
    }
}

impl Rendered for Report {
    fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn to_junit(&self) -> String {
        junit(
            "scenarios",
            Duration::from_secs_f64(self.wall_seconds),
            [(&*self.scenario, self.verdict, "", self.to_string())].into_iter(),
        )
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f)?;
        let (answered, others): (Vec<_>, Vec<_>) = self
            .messages
            .iter()
            .partition(|message| message.outcome == Outcome::Answered);
        others
            .iter()
            .try_for_each(|it| writeln!(f, "{}", it.line))?;
        self.failures
            .iter()
            .try_for_each(|line| writeln!(f, "failed: {line}"))?;
        self.inconclusive
            .iter()
            .try_for_each(|line| writeln!(f, "in doubt: {line}"))?;
        let (messages, starts) = (
            report::Count(self.messages.len() as u64, "message"),
            report::Count(self.starts, "start"),
        );
        writeln!(
            f,
            "{}: {} of {messages} answered as expected, over {starts} of the bot, in {:.1} s",
            self.verdict,
            answered.len(),
            self.wall_seconds
        )
    }
}
