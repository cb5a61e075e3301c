//! `header-pinned`: each live topic ends up with one pinned header.

use crate::check::prelude::*;
use crate::telegram::Event as Said;

pub(super) struct Headers;

impl Checker for Headers {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for record in became(&tx.topics, |record| record.header == Header::Pinned) {
            let header = recorded_header(facts, record);
            let pinned = header
                .is_some_and(|header| header.ever_pinned && header.message.place == record.place());
            require!(
                out,
                HeaderPinned,
                pinned || facts.damaged_records.contains_key(&record.record),
                [header.map(|header| header.at)],
                "{}'s header is stored as pinned, but Telegram has not pinned it in topic {}",
                record.session,
                record.topic
            );
        }
        for (old, new) in
            updated(&tx.topics).filter(|(_, new)| !facts.damaged_records.contains_key(&new.record))
        {
            if new.missing && !old.missing {
                require!(
                    out,
                    HeaderPinned,
                    facts.chat.lacks(new.place()),
                    [],
                    "{}'s topic {} is flagged as missing, but Telegram has it",
                    new.session,
                    new.topic
                );
            }
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        match event {
            Event::Telegram(Said::CallAnswered { call, answer, .. })
                if matches!(call.method, Method::PinChatMessage | Method::EditForumTopic)
                    && answer.is_lack_of_rights() =>
            {
                refusal_was_noted(facts, out, call)
            }
            Event::Telegram(Said::MessagePinned {
                by: Actor::Bot { .. },
                place,
                message,
            }) => {
                let mut records = facts
                    .authority
                    .topics
                    .values()
                    .filter(|record| record.chat == place.chat);
                let recorded = records.any(|record| record.header_message == Some(*message));
                let repaired = facts
                    .records_at(*place)
                    .any(|record| facts.damaged_records.contains_key(&record.record));
                require!(
                    out,
                    HeaderPinned,
                    recorded || repaired,
                    [],
                    "the bot pinned message {message}, which is no recorded header"
                );
            }
            Event::Telegram(
                Said::MessageUnpinned {
                    by: Actor::Bot { .. },
                    message,
                    ..
                }
                | Said::MessageDeleted {
                    by: Actor::Bot { .. },
                    message,
                    ..
                },
            ) => require!(
                out,
                HeaderPinned,
                false,
                [],
                "the bot unpinned or deleted message {message}"
            ),
            _ => {}
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        for record in facts.live_records() {
            if facts.chat.usable(record.place()).is_none() {
                continue;
            }
            let copies = facts.sends.copies(&header_request(record));
            let copies: Vec<_> = copies
                .filter_map(|copy| {
                    facts
                        .chat
                        .messages
                        .get(&(copy.place.chat, MessageId(copy.id)))
                })
                .collect();
            let pinned = copies.iter().filter(|copy| {
                copy.pinned && !copy.deleted && copy.message.place == record.place()
            });
            let pinned: Vec<_> = pinned.map(|copy| Some(copy.message.id)).collect();
            if record.header != Header::Pinned {
                owe!(
                    owed,
                    HeaderPinned,
                    [record.born.at, record.at],
                    "{}'s header is still only {}",
                    record.session,
                    record.header
                );
            } else if pinned != [record.header_message] && !copies.iter().any(|copy| copy.touched) {
                owe!(
                    owed,
                    HeaderPinned,
                    [record.at],
                    "{}'s topic shows {} pinned headers, not just the recorded one",
                    record.session,
                    pinned.len()
                );
            }
        }
    }
}

fn recorded_header<'a>(facts: &'a Facts, record: &Topic) -> Option<&'a Shown> {
    facts
        .chat
        .messages
        .get(&(record.chat, record.header_message?))
}

/// By a second refusal, status has the first.
fn refusal_was_noted(facts: &Facts, out: &mut Findings, call: &Call) {
    let aim = |it: &Call| (it.caller, it.method, it.chat, it.topic);
    let mut earlier = facts.chat.calls.range(..call.id).map(|(_, it)| it);
    let last = earlier.rfind(|it| aim(&it.call) == aim(call));
    let refused = last.and_then(|it| it.answer.as_ref().filter(|_| it.call.fault.is_none()));
    if let Some((_, when)) = refused.filter(|(answer, _)| answer.is_lack_of_rights())
        && let Some((chat, topic)) = call.chat.zip(call.topic)
        && let Some(record) = facts.route_from(place(chat, topic))
    {
        require!(
            out,
            StatusIsTrue,
            record.problem.is_some()
                || record.at > when.at
                || facts.tenures.iter().any(|it| it.ended.is_some())
                || !facts.keeps_up()
                || facts.is_upset(when.time),
            [when.at],
            "status does not show that the bot lacks the rights for {}'s topic",
            record.session
        );
    }
}
