//! Which of the bot's messages answers which update.
//!
//! A reply names its message, and a quotation narrows the choice. Otherwise only order is left,
//! and a choice that could hide a repeat is marked as a guess.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::ledger::{Event, Ledger};
use crate::telegram::{
    self, Actor, BOT, Caller, Content, Deletion, Dropped, MessageId, Posted, Serial, Update,
};

/// An update that could make the bot write, and what came of it.
pub(super) struct Prompt {
    pub update: Arc<Update>,
    pub at: Duration,
    /// The boot that was given it, once for each time.
    pub offers: Vec<u32>,
    pub answers: Vec<Answer>,
    /// A fault took it out of the bot's reach.
    pub stolen: bool,
    /// The fewest answers that it should get.
    needs: u64,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Answer {
    pub at_seconds: f64,
    pub text: Arc<str>,
    /// Counts the bot's starts, from 1.
    pub start: u32,
    pub matched_by: Match,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Match {
    Reply,
    Quote,
    Order,
    /// By order, although it could as well repeat the answer to another update.
    Guess,
}

/// Every prompt in the ledger, by serial. `needs` says how many answers each should get.
pub(super) fn gather(ledger: &Ledger, needs: impl Fn(Serial) -> u64) -> BTreeMap<Serial, Prompt> {
    use telegram::Event as Seen;
    let mut prompts = BTreeMap::new();
    let mut batches = BTreeMap::new();
    for entry in ledger.entries() {
        let Event::Telegram(event) = &entry.event else {
            continue;
        };
        match event {
            Seen::UpdateQueued(update) | Seen::UpdateDropped { update, .. }
                if update.from != Some(BOT) =>
            {
                let prompt = Prompt {
                    update: Arc::clone(update),
                    at: entry.at,
                    offers: Vec::new(),
                    answers: Vec::new(),
                    stolen: matches!(event, Seen::UpdateDropped { why, .. } if *why != Dropped::Filtered),
                    needs: needs(update.serial),
                };
                prompts.insert(update.serial, prompt);
            }
            Seen::UpdatesDelivered {
                call,
                caller: Caller::Client(boot),
                updates,
                ..
            } => drop(batches.insert(*call, (*boot, updates))),
            Seen::CallAnswered { call, answer, .. } => {
                let batch = batches.remove(&call.id);
                if let Some((boot, updates)) = batch.filter(|_| *answer == telegram::Answer::Ok) {
                    change(&mut prompts, updates, |prompt| prompt.offers.push(boot));
                }
            }
            Seen::UpdatesDeleted {
                updates,
                why:
                    Deletion::Offset {
                        caller: Caller::Rival,
                        ..
                    },
            } => change(&mut prompts, updates, |prompt| {
                prompt.stolen = prompt.offers.is_empty();
            }),
            Seen::MessagePosted {
                by:
                    Actor::Bot {
                        caller: Caller::Client(boot),
                        ..
                    },
                message,
            } => {
                if let Some((prompt, matched_by)) = choose(&mut prompts, message, *boot) {
                    prompt.answers.push(Answer {
                        at_seconds: entry.at.as_secs_f64(),
                        text: Arc::clone(&message.text),
                        start: *boot,
                        matched_by,
                    });
                }
            }
            _ => {}
        }
    }
    prompts
}

fn change(prompts: &mut BTreeMap<Serial, Prompt>, which: &[Serial], act: impl Fn(&mut Prompt)) {
    for serial in which {
        prompts.get_mut(serial).map(&act);
    }
}

fn choose<'a>(
    prompts: &'a mut BTreeMap<Serial, Prompt>,
    message: &Posted,
    boot: u32,
) -> Option<(&'a mut Prompt, Match)> {
    let mut candidates: Vec<_> = prompts
        .values_mut()
        .filter(|prompt| !prompt.offers.is_empty() && prompt.is_near(message))
        .collect();
    let mut matched_by = Match::Order;
    let is_parent = |prompt: &Prompt| message.reply_to.is_some() && prompt.id() == message.reply_to;
    if candidates.iter().any(|prompt| is_parent(prompt)) {
        candidates.retain(|prompt| is_parent(prompt));
        matched_by = Match::Reply;
    }
    let quoted = |prompt: &Prompt| {
        let text = prompt.text().filter(|text| quotes(&message.text, text));
        text.map(str::len)
    };
    if let Some(longest) = candidates.iter().filter_map(|prompt| quoted(prompt)).max() {
        candidates.retain(|prompt| quoted(prompt) == Some(longest));
        if matched_by == Match::Order {
            matched_by = Match::Quote;
        }
    }
    let owed = candidates.iter().enumerate().filter(|(_, it)| it.is_owed());
    let oldest_owed = owed.min_by_key(|(_, it)| !it.offers.contains(&boot));
    let newest_open = || {
        let all = candidates.iter().enumerate();
        all.min_by_key(|(position, it)| (!it.is_open_to(boot), Reverse(*position)))
    };
    let (position, _) = oldest_owed.or_else(newest_open)?;
    let chosen = candidates.remove(position);
    let repeatable =
        |other: &&mut Prompt| other.needs > 0 && !other.is_owed() && other.is_open_to(boot);
    if candidates.iter().any(repeatable) {
        matched_by = Match::Guess;
    }
    Some((chosen, matched_by))
}

/// Whether `text` holds `words`, and not merely as part of longer ones.
fn quotes(text: &str, words: &str) -> bool {
    let words = words.trim();
    !words.is_empty()
        && text.match_indices(words).any(|(at, _)| {
            !text[..at].ends_with(char::is_alphanumeric)
                && !text[at + words.len()..].starts_with(char::is_alphanumeric)
        })
}

impl Prompt {
    pub fn text(&self) -> Option<&str> {
        match &self.update.content {
            Content::Message { text, .. } | Content::Edit { text, .. } => Some(text),
            _ => None,
        }
    }

    fn id(&self) -> Option<MessageId> {
        match self.update.content {
            Content::Message { message, .. } | Content::Edit { message, .. } => Some(message),
            _ => None,
        }
    }

    /// A bot that knows nothing of topics answers in General.
    fn is_near(&self, message: &Posted) -> bool {
        let at = message.place;
        let place = self.update.place;
        place.is_none_or(|place| place == at || (place.chat == at.chat && at.topic.is_none()))
    }

    fn is_owed(&self) -> bool {
        (self.answers.len() as u64) < self.needs
    }

    /// Whether this boot was given it more often than it has answered it.
    fn is_open_to(&self, boot: u32) -> bool {
        let offers = self.offers.iter().filter(|to| **to == boot).count() as u64;
        let answers = self.answers.iter().filter(|it| it.start == boot).count() as u64;
        offers.saturating_mul(self.needs.max(1)) > answers
    }
}
