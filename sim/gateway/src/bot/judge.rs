//! What a trial's ledger proves about the bot.

use std::collections::{BTreeMap, BTreeSet};

use super::answers::{self, Match, Prompt};
use super::report::{Message, Outcome, Report};
use super::script::Script;
use crate::ledger::{Event, Ledger, Quoted};
use crate::scenario::{Action, Count, Plan, Step, StepId};
use crate::telegram::{self, Caller, Serial};

/// `unfinished` says why the bot may not have been done, in which case silence proves nothing.
pub(super) fn fill(
    report: &mut Report,
    script: &Script,
    ledger: &Ledger,
    fired: &BTreeSet<StepId>,
    unfinished: Option<String>,
) {
    let (plan, finished) = (&script.plan, unfinished.is_none());
    let judged = judged_steps(plan, ledger);
    let needs = |serial| judged.get(&serial).map_or(0, |(_, count)| count.min);
    for (serial, prompt) in answers::gather(ledger, needs) {
        let guesses = prompt.answers.iter();
        for guess in guesses.filter(|answer| answer.matched_by == Match::Guess) {
            report.inconclusive.push(format!(
                "{} at {:.3} may repeat an earlier answer: have the bot reply to messages",
                Quoted(&guess.text),
                guess.at_seconds
            ));
        }
        if let Some(&(step, expected)) = judged.get(&serial) {
            report.messages.push(Message {
                step: step.id,
                name: step.name.clone(),
                label: step.label(),
                text: prompt.text().unwrap_or(&prompt.update.json).into(),
                outcome: outcome(step, expected, &prompt, finished),
                expected,
                offered_to: prompt.offers,
                answers: prompt.answers,
            });
        }
    }
    processes(report, ledger);
    calls(report, plan, ledger, finished);
    report.skipped.clone_from(&script.skipped);
    report.inconclusive.extend(unfinished);
    let required = |step: &&Step| !step.optional || step.expect.is_some();
    let missed = plan.steps.iter().filter(|step| !fired.contains(&step.id));
    let missed = missed.filter(required).filter(|_| finished);
    report
        .inconclusive
        .extend(missed.map(|step| format!("{} never fired: {}", step.label(), step.summary())));
    let mut outcomes = report.messages.iter().map(|message| message.outcome);
    if outcomes.all(|outcome| outcome == Outcome::Excused) {
        let doubt = "no message reached the bot, so nothing was judged";
        report.inconclusive.push(doubt.into());
    }
    report.conclude();
}

/// The steps whose answers are counted, with how many they should get, by their update.
fn judged_steps<'a>(plan: &'a Plan, ledger: &Ledger) -> BTreeMap<Serial, (&'a Step, Count)> {
    let sent = ledger.entries().iter().filter_map(|entry| {
        let Event::StepSent { step, update } = entry.event else {
            return None;
        };
        let step = plan.step(step)?;
        let default = match step.own() {
            Some(Action::Say(say)) if say.from.as_ref().is_some_and(|from| from.is_stranger()) => {
                Some(Count { min: 0, max: 1 })
            }
            Some(Action::Say(_)) => Some(Count::exactly(1)),
            _ => step.expect.as_ref().map(|_| Count::exactly(1)),
        };
        let stated = step.expect.as_ref().and_then(|expect| expect.replies);
        Some((update, (step, stated.or(default)?)))
    });
    sent.collect()
}

fn outcome(step: &Step, expected: Count, prompt: &Prompt, finished: bool) -> Outcome {
    let within = step.expect.as_ref().and_then(|expect| expect.within);
    let deadline = within.map_or(f64::INFINITY, |within| (prompt.at + within).as_secs_f64());
    match prompt.answers.len() as u64 {
        count if count > expected.max => Outcome::AnsweredTooOften,
        _ if prompt.answers.iter().any(|it| it.at_seconds > deadline) => Outcome::AnsweredLate,
        count if count >= expected.min => Outcome::Answered,
        _ if prompt.stolen && step.expect.is_none() => Outcome::Excused,
        _ if !finished => Outcome::Pending,
        0 => Outcome::NeverAnswered,
        _ => Outcome::PartlyAnswered,
    }
}

fn processes(report: &mut Report, ledger: &Ledger) {
    for entry in ledger.entries() {
        match &entry.event {
            Event::Booted(_) => report.starts += 1,
            Event::Exited {
                error: Some(status),
                ..
            } => report.failures.push(format!(
                "the bot ended by itself at {:.3} ({status})",
                entry.at.as_secs_f64()
            )),
            _ => {}
        }
    }
}

fn calls(report: &mut Report, plan: &Plan, ledger: &Ledger, finished: bool) {
    for (method, expected) in &plan.setup.expect.calls {
        let made = ledger.entries().iter().filter(|entry| {
            matches!(&entry.event, Event::Telegram(telegram::Event::CallStarted(call))
                if call.method == *method && call.caller != Caller::Rival)
        });
        let made = made.count() as u64;
        if made > expected.max || (finished && made < expected.min) {
            let failure = format!("calls of {method}: expected {expected}, and saw {made}");
            report.failures.push(failure);
        }
    }
}
