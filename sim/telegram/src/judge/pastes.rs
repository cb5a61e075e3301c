//! An album, or a paste that a client split into several messages, is one prompt with one answer.

use super::messages::{Arrival, Message};
use super::{MessageKey, People, Run, Source, Text};

const LONG_UNITS: usize = 2048;
const GAP_SECONDS: u64 = 2;

/// The longest of the message's texts with which the prompt begins.
fn opening<'a>(prompt: &str, message: &'a Message) -> Option<&'a Text> {
    let texts = message.versions.iter().map(|it| &it.text);
    texts
        .filter(|it| prompt.starts_with(&***it))
        .max_by_key(|it| it.len())
}

impl People {
    /// The message that a new one continues: the last of its album, or else its sender's previous one
    /// outside any album, if that is long and was sent just before. Only those that are `known` count.
    pub(super) fn continued_by(
        &self,
        key: MessageKey,
        new: &Message,
        text: &str,
        known: impl Fn(MessageKey, &Message) -> bool,
    ) -> Option<MessageKey> {
        let earlier = self.messages.range(..key).rev();
        let mut earlier = earlier.filter(|(key, it)| known(**key, it));
        let may_run = |it: &Message| {
            (!it.unfit || it.extras.album.is_some())
                && it.arrival != Arrival::Missing
                && self.is_authorised(it)
        };
        let is_command = |it: &Message, text: &str| {
            it.extras.file.is_none() && !text.is_empty() && self.prompt(text).is_empty()
        };
        let (key, last) = earlier.find(|(_, it)| {
            it.place == new.place
                && it.from == new.from
                && it.extras.album == new.extras.album
                && may_run(it)
                && !it.answers
                && (it.continues.is_some() || !is_command(it, &it.first().text))
        })?;
        let long = last.first().text.encode_utf16().count() > LONG_UNITS;
        let soon = last.date.abs_diff(new.date) <= GAP_SECONDS;
        let is_text = new.extras.file.is_none() && last.extras.file.is_none();
        let joins = match new.extras.album {
            Some(_) => true,
            None => {
                long && soon && is_text && (!is_command(new, text) || text.trim().contains(' '))
            }
        };
        (joins && may_run(new) && !new.answers).then_some(*key)
    }

    fn may_continue(&self, later: MessageKey, part: MessageKey) -> bool {
        let message = &self.messages[&later];
        let came = self.messages[&part].first().handed.at;
        // One in between is no break if Telegram gave it up unread, or handed it over before the part.
        let is_break = |it: &Message| it.struck.is_none() && it.first().handed.at >= came;
        let known = |between, it: &Message| between <= part || is_break(it);
        message.continues == Some(part)
            || self.continued_by(later, message, &message.first().text, known) == Some(part)
    }

    /// The messages that a prompt was made of, each with the text that it gave, if more than one.
    pub(super) fn parts_of(
        &self,
        first: MessageKey,
        prompt: &str,
    ) -> Option<Vec<(MessageKey, Text)>> {
        let (mut rest, mut next, mut parts) = (prompt, Some(first), Vec::new());
        while let Some(key) = next {
            let text = opening(rest, &self.messages[&key])?;
            rest = &rest[text.len()..];
            rest = rest.strip_prefix('\n').unwrap_or(rest);
            parts.push((key, text.clone()));
            if rest.is_empty() {
                return (parts.len() > 1).then_some(parts);
            }
            let follows = |&(later, it): &(&MessageKey, &Message)| {
                // It may have joined an earlier part, before this one came.
                let mut earlier = parts.iter().rev().map(|(part, _)| *part);
                opening(rest, it).is_some() && earlier.any(|part| self.may_continue(*later, part))
            };
            next = (self.messages.range(key..).skip(1).find(follows)).map(|it| *it.0);
        }
        None
    }

    /// The message whose turn was this one's too.
    pub(super) fn turn_of(&self, key: MessageKey) -> MessageKey {
        self.messages
            .get(&key)
            .and_then(|it| it.ran_with)
            .unwrap_or(key)
    }

    /// A message, and then the earlier parts whose answer is its answer too.
    pub(super) fn speaking_for(
        &self,
        key: MessageKey,
    ) -> impl Iterator<Item = (MessageKey, &Message)> {
        let unrun = |key: &MessageKey| self.runs_of(&Source::Message(*key)).is_empty();
        let earlier = move |key: &MessageKey| {
            let message = &self.messages[key];
            (message.ran_with).or(message.continues.filter(|it| unrun(key) && unrun(it)))
        };
        std::iter::successors(Some(key), earlier).map(|part| (part, &self.messages[&part]))
    }

    /// Whether a part runs apart from the one before it, though nothing came between them.
    pub(super) fn is_torn_off(&self, message: &Message, run: &Run) -> bool {
        message.continues.is_some_and(|key| {
            let (last, calm) = (&self.messages[&key], self.faults.calm_since());
            let ran = self.runs_of(&Source::Message(key)).first();
            let gap = message
                .first()
                .handed
                .time
                .saturating_sub(last.first().handed.time);
            ran.is_some_and(|ran| ran.session == run.session)
                && gap.as_secs() < GAP_SECONDS
                && calm.is_some_and(|since| since < last.first().handed.time)
        })
    }
}
