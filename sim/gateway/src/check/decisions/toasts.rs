//! `buttons-cleared`, for whoever presses: the word that pops up says what the agent will get.

use pinfall_gateway::agent::{Choice, Outcome};

use crate::check::prelude::*;
use crate::telegram::Event as Said;

/// The latest press that was dealt with, unless the bot has answered one since.
#[derive(Default)]
pub(super) struct Toasts(Option<Moment>);

impl Checker for Toasts {
    fn commit(&mut self, facts: &Facts, _: &mut Findings, tx: &Tx) {
        if inserted(&tx.attempts).any(|it| it.key.starts_with("press:")) {
            self.0 = Some(facts.moment());
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        if let Some(pressed) = self.0.filter(|it| facts.is_calm(it.time)) {
            owe!(
                owed,
                ButtonsCleared,
                [pressed.at],
                "nothing popped up for whoever pressed"
            );
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        if matches!(event, Event::Telegram(Said::CallStarted(call)) if call.method == Method::AnswerCallbackQuery)
        {
            self.0 = None;
        }
        let Event::Telegram(Said::CallbackAnswered { callback, text, .. }) = event else {
            return;
        };
        let pressed =
            facts
                .chat
                .updates
                .values()
                .rev()
                .find_map(|queued| match &queued.update.content {
                    Content::Press {
                        callback: own,
                        data,
                        label,
                        ..
                    } if own == callback => {
                        Some((queued.queued.at, facts.authority.buttons.get(data), label))
                    }
                    _ => None,
                });
        if let Some((at, Some(button), label)) = pressed
            && let Some(decision) = facts.authority.decisions.get(&button.decision)
        {
            let text = text.as_deref().unwrap_or_default();
            require!(
                out,
                ButtonsCleared,
                is_true(facts, decision, label, text),
                [at],
                "whoever pressed {} was told {}, which is not so",
                Quoted(label),
                Quoted(text)
            );
        }
    }
}

fn is_true(facts: &Facts, decision: &Decision, pressed: &str, text: &str) -> bool {
    let resolution = facts.authority.resolutions.get(&decision.decision);
    let mut choices = decision.request.question.choices.iter();
    match (text, resolution.map(|it| &*it.outcome)) {
        ("Reply to the prompt.", _) => choices.any(|it| it.label == pressed && it.input.is_some()),
        ("This question was cancelled.", outcome) => outcome == Some(&Outcome::Cancelled),
        ("This question has expired.", _) => decision.deadline.is_some(),
        ("This question was answered.", Some(Outcome::Answered { .. })) => {
            facts.erased.contains_key(&decision.decision)
        }
        (_, Some(Outcome::Answered { pick, .. })) => {
            // A long label is cut short.
            let shown = text.strip_prefix("Decided: ").filter(|it| !it.is_empty());
            let is_named = |it: &Choice| shown.is_some_and(|shown| it.label.starts_with(shown));
            choices.any(|it| it.id == pick.choice && is_named(it))
        }
        _ => false,
    }
}
