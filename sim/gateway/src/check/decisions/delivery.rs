//! `complete-before-buttons`, `no-stranded-decision` and `buttons-cleared`: a question's messages.

use pinfall_gateway::agent::Outcome;

use crate::check::prelude::*;
use crate::telegram::{Answer, Event as Said};

const CLEARING_ATTEMPTS: i64 = 3;

#[derive(Default)]
pub(super) struct Delivery {
    /// The wall clock of the latest commit, in milliseconds.
    wall_ms: i64,
}

impl Checker for Delivery {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        match event {
            Event::Telegram(Said::CallStarted(call)) if has_keyboard(call) => {
                keyboard_sent(facts, out, call)
            }
            Event::Telegram(Said::MessagePosted {
                by: Actor::Bot { call, .. },
                message,
            }) => {
                let Some((part, decision)) = part_behind(facts, *call) else {
                    return;
                };
                let last = part.part as usize + 1 == decision.parts().len();
                let choices = decision.request.question.choices.iter().filter(|_| last);
                let rows = message
                    .buttons
                    .iter()
                    .map(|row| row.iter().map(|b| &*b.label).collect::<Vec<_>>());
                require!(
                    out,
                    CompleteBeforeButtons,
                    rows.eq(choices.map(|choice| vec![&*choice.label])),
                    [decision.born.at],
                    "part {} of question {} has the wrong buttons: only the last has any, one row for each choice",
                    part.part + 1,
                    Short(&decision.decision.0)
                );
            }
            Event::Telegram(Said::MessageEdited {
                by: Actor::Bot { .. },
                message,
            }) if !message.text.contains("[progress] ") => {
                let mut keyboards = facts.authority.keyboards.values();
                let shown =
                    keyboards.find(|k| (k.chat, k.message) == (message.place.chat, message.id));
                require!(
                    out,
                    ButtonsCleared,
                    shown.is_some_and(|k| !facts.is_pending(&k.decision)),
                    [],
                    "the bot edited message {}, which shows no resolved question",
                    message.id
                );
                let claim = outcome_shown(&message.text);
                let resolved = shown.and_then(|k| {
                    facts
                        .authority
                        .decisions
                        .get(&k.decision)
                        .zip(facts.authority.resolutions.get(&k.decision))
                });
                require!(
                    out,
                    ButtonsCleared,
                    claim
                        .zip(resolved)
                        .is_none_or(|(claim, (asked, it))| is_outcome(claim, asked, &it.outcome)),
                    [resolved.map(|(_, it)| it.at)],
                    "message {} shows another outcome than its question had",
                    message.id
                );
            }
            _ => {}
        }
    }

    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        self.wall_ms = tx.wall_ms;
        for (old, new) in written(&tx.decisions) {
            let id = Short(&new.decision.0);
            if new.parts.is_some() && old.is_none_or(|old| old.parts.is_none()) {
                require!(
                    out,
                    NoStrandedDecision,
                    is_rendered_whole(new),
                    [],
                    "question {id} is rendered without its recipients or its words"
                );
            }
        }
        let stored = inserted(&tx.decisions).map(|it| &it.decision);
        for id in stored.chain(inserted(&tx.resolutions).map(|it| &it.decision)) {
            require!(
                out,
                OneOutcome,
                inserted(&tx.audit).any(|it| it.subject == id.0),
                [],
                "question {} is stored or resolved without a line in the audit trail",
                Short(&id.0)
            );
        }
        for part in became(&tx.parts, |it| it.state == PartState::Refused) {
            let decision = facts.authority.decisions.get(&part.decision);
            let arrived =
                decision.and_then(|it| facts.last_arrival(&part_request(&it.session, part)));
            let lacked_rights = matches!(
                arrived.and_then(|it| it.answer.as_ref()),
                Some((answer @ Answer::Error { description, .. }, _))
                    if answer.is_lack_of_rights() && part.problem.as_deref() == Some(description)
            );
            require!(
                out,
                NoStrandedDecision,
                !lacked_rights,
                [arrived.map(|it| it.at)],
                "question {} was given up, though it had only to wait for the bot's rights",
                Short(&part.decision.0)
            );
        }
        for (_, keyboard) in written(&tx.keyboards) {
            let shown = showing_buttons(facts, keyboard.chat, keyboard.message);
            require!(
                out,
                ButtonsCleared,
                !(keyboard.cleared && shown.is_some()),
                [shown],
                "message {}'s buttons are recorded as cleared while they show",
                keyboard.message
            );
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        for (session, owner) in facts.homes().filter(|(session, _)| !session.closed) {
            let (session, local) = (&session.session, facts.local(owner));
            for parked in
                of_session(&local.admissions, session).filter(|a| a.state == Progress::Parked)
            {
                let known = parked.decision.as_ref().is_some_and(|id| {
                    facts.authority.decisions.contains_key(id)
                        || local.outcomes.contains_key(&(session.clone(), id.clone()))
                });
                if !known {
                    owe!(
                        owed,
                        NoStrandedDecision,
                        [parked.at],
                        "{session} is parked on a question that is neither stored nor refused"
                    );
                }
            }
        }
        for decision in facts.authority.decisions.values() {
            let (session, id) = (&decision.session, Short(&decision.decision.0));
            match facts.authority.resolutions.get(&decision.decision) {
                Some(resolution) => uncleared(facts, owed, decision, resolution),
                None if !has_come_to_rest(facts, decision) => owe!(
                    owed,
                    NoStrandedDecision,
                    [decision.born.at],
                    "{session}'s question {id} is neither delivered nor recorded as obstructed"
                ),
                None if decision
                    .deadline
                    .is_some_and(|deadline| deadline <= self.wall_ms) =>
                {
                    owe!(
                        owed,
                        NoStrandedDecision,
                        [decision.born.at],
                        "{session}'s question {id} is overdue and unresolved"
                    );
                }
                None => {}
            }
        }
    }

    fn excused(&self, facts: &Facts, items: &mut Vec<Excused>) {
        for decision in facts.authority.decisions.values() {
            if facts.is_pending(&decision.decision)
                && decision.deadline.is_none()
                && has_come_to_rest(facts, decision)
            {
                items.push(Excused::OpenDecision {
                    session: decision.session.0.clone(),
                    decision: decision.decision.0.clone(),
                });
            }
        }
    }
}

fn part_behind(facts: &Facts, call: CallId) -> Option<(&Part, &Stored<Decision>)> {
    let part = facts.sends.behind(call)?.1.intent.as_ref()?.part.as_ref()?;
    Some((part, facts.authority.decisions.get(&part.decision)?))
}

fn has_keyboard(call: &Call) -> bool {
    let markup = call.markup.as_deref().unwrap_or_default();
    call.method == Method::SendMessage && markup.contains("inline_keyboard")
}

fn keyboard_sent(facts: &Facts, out: &mut Findings, call: &Call) {
    let Some((part, decision)) = part_behind(facts, call.id) else {
        return;
    };
    let mut previous = None;
    for number in 0..part.part {
        let earlier = Part {
            part: number,
            ..part.clone()
        };
        let request = part_request(&decision.session, &earlier);
        let first = facts.sends.copies(&request).map(|copy| copy.when.at).min();
        let recorded = facts
            .authority
            .parts
            .get(&(part.decision.clone(), part.chat, number, 0));
        require!(
            out,
            CompleteBeforeButtons,
            first > previous,
            [recorded.map(|part| part.at), first],
            "the buttons of question {} were sent, but Telegram has not accepted its part {} in order",
            Short(&part.decision.0),
            number + 1
        );
        previous = first;
    }
}

/// Nothing is truncated: the parts hold the title's and the summary's characters, in order.
fn is_rendered_whole(decision: &Decision) -> bool {
    let question = &decision.request.question;
    let mut shown = decision.parts().iter().flat_map(|part| part.chars());
    let paragraphs = question.blocks.iter().filter_map(|block| match block {
        pinfall_gateway::agent::Block::Paragraph(text) => Some(text),
        _ => None,
    });
    let wanted = [&question.title, &question.summary]
        .into_iter()
        .chain(paragraphs)
        .flat_map(|text| text.chars());
    !decision.recipients().is_empty()
        && wanted
            .filter(|c| !c.is_whitespace())
            .all(|c| shown.any(|other| other == c))
}

/// Whether every recipient has the whole question, or a recorded obstacle to it.
fn has_come_to_rest(facts: &Facts, decision: &Decision) -> bool {
    if decision.parts.is_none() {
        let no_channel = decision.request.question.audience.is_some()
            || facts
                .session(&decision.session)
                .is_some_and(|s| !s.subscribed)
            || (facts.live_record(&decision.session)).is_some_and(|record| record.missing);
        return decision.obstacle.is_some() && no_channel;
    }
    decision.recipients().iter().all(|recipient| {
        let latest = |part: i64| {
            let key = |resend| (decision.decision.clone(), recipient.chat, part, resend);
            facts
                .authority
                .parts
                .range(key(0)..=key(i64::MAX))
                .next_back()
                .map(|(_, part)| part)
        };
        let mut parts = (0..decision.parts().len() as i64).map(latest);
        let stop = parts.find(|part| part.is_none_or(|part| part.state != PartState::Sent));
        stop.is_none_or(|part| {
            let refused = part.filter(|part| {
                part.state == PartState::Refused && !was_resent_since(facts, decision, part.at)
            });
            refused.is_some_and(|part| {
                let arrived = facts.last_arrival(&part_request(&decision.session, part));
                matches!(
                    arrived.and_then(|it| it.answer.as_ref()),
                    Some((Answer::Error { .. }, _))
                ) || facts.live_record(&decision.session).is_none()
                    || facts.was_damaged(&decision.session)
            })
        })
    })
}

fn was_resent_since(facts: &Facts, of: &Decision, since: Index) -> bool {
    facts.clients.requests.values().any(|asked| {
        let is_it = matches!(
            &*asked.request,
            Request::Operator(Command::ResendDecision { decision }) if *decision == of.decision
        );
        is_it && asked.sent.at > since && asked.response().is_some()
    })
}

fn uncleared(
    facts: &Facts,
    owed: &mut Vec<Obligation>,
    decision: &Decision,
    resolution: &Stored<Resolution>,
) {
    let id = &decision.decision;
    let parts = facts
        .authority
        .parts
        .values()
        .filter(|part| part.decision == *id);
    let keyboards = facts
        .authority
        .keyboards
        .values()
        .filter(|keyboard| keyboard.decision == *id);
    let recorded = parts
        .filter_map(|part| Some((part.chat, part.message?)))
        .chain(keyboards.map(|k| (k.chat, k.message)));
    for (chat, message) in recorded {
        let keyboard = facts.authority.keyboards.get(&(id.clone(), chat, message));
        let silent = facts.chat.messages.get(&(chat, message));
        // Only the whole text can be replaced, and a `delete` leaves none to add the outcome to.
        let had_words =
            keyboard.is_some_and(|it| facts.erased.get(id).is_none_or(|at| it.born.at < *at));
        let silent = silent
            .filter(|it| had_words && !it.deleted && outcome_shown(&it.message.text).is_none());
        let Some(shown) = showing_buttons(facts, chat, message).or(silent.map(|it| it.at)) else {
            continue;
        };
        let spent = keyboard.is_some_and(|keyboard| keyboard.attempts >= CLEARING_ATTEMPTS);
        let edits = |call: &Call| call.message == Some(message);
        let mut methods = [Method::EditMessageReplyMarkup, Method::EditMessageText].into_iter();
        let hindered = methods.any(|it| facts.hindered(it, edits, resolution.time));
        if !(spent && hindered) {
            owe!(
                owed,
                ButtonsCleared,
                [shown, resolution.at],
                "message {message} still shows the buttons of a resolved question, or not its outcome"
            );
        }
    }
}

fn outcome_shown(text: &str) -> Option<&str> {
    text.lines().last().filter(|it| it.starts_with(['✓', '✗']))
}

/// A label may be cut short, and is on one line.
fn is_outcome(claim: &str, decision: &Decision, outcome: &Outcome) -> bool {
    let Outcome::Answered { pick, .. } = outcome else {
        return claim
            == if *outcome == Outcome::Expired {
                "✗ Expired"
            } else {
                "✗ Cancelled"
            };
    };
    let mut choices = decision.request.question.choices.iter();
    let label = choices
        .find(|it| it.id == pick.choice)
        .map(|it| it.label.split_whitespace());
    let expected = format!(
        "✓ {}",
        Vec::from_iter(label.into_iter().flatten()).join(" ")
    );
    claim.starts_with(&expected)
        || claim
            .strip_suffix('…')
            .is_some_and(|it| expected.starts_with(it))
}

/// Where the message was posted, if it still shows buttons.
fn showing_buttons(facts: &Facts, chat: ChatId, message: MessageId) -> Option<Index> {
    let shown = facts.chat.messages.get(&(chat, message))?;
    (!shown.deleted && !shown.message.buttons.is_empty()).then_some(shown.at)
}
