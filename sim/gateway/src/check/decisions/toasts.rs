//! `buttons-cleared`, for whoever presses: the word that pops up says what the agent will get.

use pinfall_gateway::agent::{Choice, Outcome};

use crate::check::prelude::*;
use crate::telegram::Event as Said;

pub(super) struct Toasts;

impl Checker for Toasts {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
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
        (_, Some(Outcome::Answered { pick, .. })) => {
            // A long label is cut short.
            let shown = text.strip_prefix("Decided: ");
            let is_named = |it: &Choice| shown.is_some_and(|shown| it.label.starts_with(shown));
            choices.any(|it| it.id == pick.choice && is_named(it))
        }
        _ => false,
    }
}
