//! Which of the bot's messages answers which update.
//!
//! A reply names its message, and a quotation narrows the choice. Otherwise only order is left,
//! and a choice that could hide a repeat is marked as a guess.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use pinfall_core::ledger::{General, Index};
use pinfall_telegram::{
    self as telegram, Actor, BOT, Caller, Content, Deletion, Dropped, MessageId, Posted, Serial,
    Update, judge::REPEAT_MARK,
};

use super::Ledger;
use crate::event::Event;

/// How a fault took an update out of the bot's reach.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Theft {
    Dropped,
    Rival,
    ReusedId,
}

/// An update that could make the bot write, and what came of it.
pub struct Prompt {
    pub update: Arc<Update>,
    pub at: Duration,
    /// The start that was given it, from 1, once for each time.
    pub offers: Vec<u32>,
    pub answers: Vec<Answer>,
    pub stolen: Option<Theft>,
    /// Where it was queued, offered and deleted.
    pub evidence: Vec<Index>,
    /// The fewest answers that it should get.
    needs: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Answer {
    pub at_seconds: f64,
    pub text: Arc<str>,
    /// Counts the bot's starts, from 1.
    pub start: u32,
    pub matched_by: Match,
    /// It says that it may repeat an earlier one, does, and a fault has paid for that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_marked_repeat: bool,
    #[serde(skip)]
    pub index: Index,
    #[serde(skip)]
    shown_as: (telegram::ChatId, MessageId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Match {
    Reply,
    Quote,
    Order,
    /// By order, although it could as well repeat the answer to another update.
    Guess,
}

/// Every prompt in the ledger, by serial. `needs` says how many answers each should get.
pub fn gather(ledger: &Ledger, needs: impl Fn(Serial) -> u64) -> BTreeMap<Serial, Prompt> {
    use telegram::Event as Seen;
    let mut prompts = BTreeMap::new();
    let (mut batches, mut reused_below) = (BTreeMap::new(), None);
    for (index, entry) in ledger.entries().iter().enumerate() {
        let Event::Telegram(event) = &entry.event else {
            continue;
        };
        match event {
            Seen::UpdateQueued(update) | Seen::UpdateDropped { update, .. }
                if update.from != Some(BOT) =>
            {
                let is_taken =
                    matches!(event, Seen::UpdateDropped { why, .. } if *why != Dropped::Filtered);
                let prompt = Prompt {
                    update: Arc::clone(update),
                    at: entry.at,
                    offers: Vec::new(),
                    answers: Vec::new(),
                    stolen: is_taken.then_some(Theft::Dropped),
                    evidence: vec![index],
                    needs: needs(update.serial),
                };
                prompts.insert(update.serial, prompt);
            }
            Seen::UpdatesDelivered {
                call,
                caller: Caller::Client(boot),
                updates,
                ..
            } => drop(batches.insert(*call, (*boot, updates, index))),
            Seen::CallAnswered { call, answer, .. } => {
                let batch = batches.remove(&call.id);
                if let Some((boot, updates, offered)) =
                    batch.filter(|_| *answer == telegram::Answer::Ok)
                {
                    change(&mut prompts, updates, |prompt| {
                        prompt.offers.push(boot + 1);
                        prompt.evidence.push(offered);
                    });
                }
            }
            Seen::IdsRestarted { from, .. } => reused_below = reused_below.max(Some(*from)),
            Seen::UpdatesDeleted { updates, why } => change(&mut prompts, updates, |prompt| {
                prompt.evidence.push(index);
                prompt.stolen = match why {
                    _ if !prompt.offers.is_empty() => None,
                    Deletion::Offset {
                        caller: Caller::Rival,
                        ..
                    } => Some(Theft::Rival),
                    Deletion::Offset { .. } if Some(prompt.update.id) < reused_below => {
                        Some(Theft::ReusedId)
                    }
                    _ => None,
                };
            }),
            Seen::MessagePosted {
                by:
                    Actor::Bot {
                        caller: Caller::Client(boot),
                        ..
                    },
                message,
            } => {
                if let Some((prompt, matched_by)) = choose(&mut prompts, message, boot + 1) {
                    let is_marked_repeat = prompt.is_repeated_by(message, ledger, index);
                    prompt.answers.push(Answer {
                        at_seconds: entry.at.as_secs_f64(),
                        text: Arc::clone(&message.text),
                        start: boot + 1,
                        matched_by,
                        is_marked_repeat,
                        index,
                        shown_as: (message.place.chat, message.id),
                    });
                }
            }
            Seen::MessageEdited {
                by: Actor::Bot { .. },
                message,
            } => {
                let answers = prompts.values_mut().flat_map(|prompt| &mut prompt.answers);
                answers
                    .filter(|it| it.shown_as == (message.place.chat, message.id))
                    .for_each(|it| it.text = Arc::clone(&message.text));
            }
            _ => {}
        }
    }
    prompts
}

/// How many faults could have hidden from the bot that what showed at `from` did, up to `to`.
pub fn faults_during(ledger: &Ledger, from: Index, to: Index) -> usize {
    let is_fault = |event: &Event| match event {
        Event::General(event) => matches!(
            event,
            General::Killed { .. }
                | General::Exited { .. }
                | General::FaultBegan { .. }
                | General::FaultEnded(_)
        ),
        Event::Telegram(telegram::Event::CallAnswered { call, .. }) => call.fault.is_some(),
        _ => false,
    };
    ledger.entries()[from..to]
        .iter()
        .filter(|entry| is_fault(&entry.event))
        .count()
}

fn unmarked(text: &str) -> &str {
    text.strip_prefix(REPEAT_MARK.trim()).unwrap_or(text).trim()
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

    /// What reports know it by.
    pub fn words(&self) -> &str {
        match &self.update.content {
            Content::Press { label, .. } => label,
            _ => self.text().unwrap_or(&self.update.json),
        }
    }

    /// Whether `message`, which shows at `index`, is a copy that it may have. A call that a fault held up
    /// can land behind the marked copy.
    fn is_repeated_by(&self, message: &Posted, ledger: &Ledger, index: Index) -> bool {
        let copies = Vec::from_iter(
            self.answers
                .iter()
                .filter(|it| unmarked(&it.text) == unmarked(&message.text)),
        );
        let texts = copies.iter().map(|it| &it.text).chain([&message.text]);
        let plain = texts
            .filter(|text| !text.starts_with(REPEAT_MARK.trim()))
            .count();
        let since = copies.first().map(|first| {
            if plain == 1 && !message.text.starts_with(REPEAT_MARK.trim()) {
                self.evidence[0]
            } else {
                first.index
            }
        });
        plain <= 1 && since.is_some_and(|since| faults_during(ledger, since, index) >= copies.len())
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
        (self
            .answers
            .iter()
            .filter(|it| !it.is_marked_repeat)
            .count() as u64)
            < self.needs
    }

    /// Whether this boot was given it more often than it has answered it.
    fn is_open_to(&self, boot: u32) -> bool {
        let offers = self.offers.iter().filter(|to| **to == boot).count() as u64;
        let answers = self.answers.iter().filter(|it| it.start == boot).count() as u64;
        offers.saturating_mul(self.needs.max(1)) > answers
    }
}
