//! Follows each unsafe call from its intent, through the call ledger, to its effect in Telegram.
//!
//! Telegram never sees a request id, so a call is matched to an `issued` row by its boot, its
//! place and the text of that row's intent.

use crate::check::people::REPEAT_MARK;
use crate::check::prelude::*;
use crate::telegram::{ApiFault, Event as Said};

pub(in crate::check) struct Intent {
    /// The part of a question that it sends, if any.
    pub part: Option<Arc<Part>>,
    /// Unknown for a header, which the gateway words itself.
    pub text: Option<Text>,
}

/// One commit of `issued`, which entitles its boot to one transmission.
pub(in crate::check) struct Flight {
    pub boot: Boot,
    pub issued: Moment,
    place: Place,
    pub call: Option<CallId>,
}

/// A message or topic that a call made.
pub(in crate::check) struct Effect {
    pub id: i64,
    pub place: Place,
    pub when: Moment,
    /// Telegram went on to answer 429.
    pub before_flood: bool,
}

/// Everything under one request id.
#[derive(Default)]
pub(in crate::check) struct Send {
    pub intent: Option<Intent>,
    pub flights: Vec<Flight>,
    pub effects: Vec<Effect>,
}

#[derive(Default)]
pub(in crate::check) struct Sends {
    pub by_request: BTreeMap<Text, Send>,
    by_call: BTreeMap<CallId, Text>,
    /// Requests whose last flight has yet to reach Telegram, oldest first.
    untransmitted: Vec<Text>,
}

impl Sends {
    pub fn get(&self, request: &str) -> Option<&Send> {
        self.by_request.get(request)
    }

    /// The request that a call transmitted.
    pub fn behind(&self, call: CallId) -> Option<(&Text, &Send)> {
        self.by_request.get_key_value(self.by_call.get(&call)?)
    }

    /// What an intent made under all its resend numbers, given its request id under any.
    pub fn copies(&self, request: &str) -> impl Iterator<Item = &Effect> + use<'_> {
        let stem: Text = request
            .trim_end_matches(|c: char| c.is_ascii_digit())
            .into();
        let later = self.by_request.range(stem.clone()..);
        later
            .take_while(move |(request, _)| request.starts_with(&*stem))
            .flat_map(|(_, send)| &send.effects)
    }

    pub fn commit(&mut self, tx: &Tx, authority: &Tables, now: Moment) {
        self.note_intents(tx, authority);
        for (old, call) in written(&tx.calls) {
            if old.is_some_and(|old| (old.state, old.attempt) == (call.state, call.attempt)) {
                continue;
            }
            self.untransmitted
                .retain(|request| *request != call.request);
            if call.state == CallState::Issued {
                self.untransmitted.push(call.request.clone());
                let send = self.by_request.entry(call.request.clone()).or_default();
                send.flights.push(Flight {
                    boot: tx.by,
                    issued: now,
                    place: Place {
                        chat: call.chat,
                        topic: call.topic,
                    },
                    call: None,
                });
            }
        }
    }

    fn note_intents(&mut self, tx: &Tx, authority: &Tables) {
        let mut intend = |request: String, part, text: Option<&Text>| {
            let send = self.by_request.entry(request.into()).or_default();
            let text = text.cloned();
            send.intent.get_or_insert(Intent { part, text });
        };
        for (_, entry) in written(&tx.outbox).filter(|(_, new)| new.state == EntryState::Sending) {
            intend(entry_request(entry), None, Some(&entry.text));
        }
        for notice in inserted(&tx.notices) {
            intend(format!("/notice:{}/0", notice.id), None, Some(&notice.text));
        }
        for claim in inserted(&tx.claims) {
            intend(claim_request(claim), None, Some(&claim.title));
        }
        for (_, record) in written(&tx.topics).filter(|(_, new)| new.header == Header::Owed) {
            intend(header_request(record), None, None);
        }
        for part in tx.parts.iter().filter_map(|delta| delta.new.as_ref()) {
            if let Some(decision) = authority.decisions.get(&part.decision) {
                let text = decision.parts().get(part.part as usize);
                intend(
                    part_request(&decision.session, part),
                    Some(part.clone()),
                    text,
                );
            }
        }
        for note in tx.notes.iter().filter_map(|delta| delta.new.as_ref()) {
            if let Some(decision) = authority.decisions.get(&note.decision) {
                let request = note_request(&decision.session, note);
                intend(request, None, Some(&note.text));
            }
        }
    }

    pub fn telegram(&mut self, event: &Said, chat: &Chat, now: Moment) {
        let (by, id, place) = match event {
            Said::CallStarted(call) if is_unsafe(call.method) => {
                return self.transmit(call, chat.calls[&call.id].written);
            }
            Said::MessagePosted { by, message } => (by, message.id.0, message.place),
            Said::TopicCreated {
                by, chat, topic, ..
            } => (by, topic.0, place(*chat, *topic)),
            _ => return,
        };
        if let Actor::Bot { call, .. } = by
            && let Some(request) = self.by_call.get(call)
            && let Some(send) = self.by_request.get_mut(request)
        {
            send.effects.push(Effect {
                id,
                place,
                when: now,
                before_flood: chat.calls[call].call.fault == Some(ApiFault::FloodAfterEffect),
            });
        }
    }

    fn transmit(&mut self, call: &Call, written: Duration) {
        let fits = |request: &Text, text: Option<&str>| {
            let send = &self.by_request[request];
            let Some(flight) = send.flights.last() else {
                return false;
            };
            call.caller == telegram::Caller::Client(flight.boot.number)
                && flight.issued.time <= written
                && (call.chat, call.topic) == (Some(flight.place.chat), flight.place.topic)
                && (call.method == Method::CreateForumTopic) == request.contains("/claim:")
                && send
                    .intent
                    .as_ref()
                    .and_then(|intent| intent.text.as_deref())
                    == text
        };
        let newest = |text| {
            self.untransmitted
                .iter()
                .rposition(|request| fits(request, text))
        };
        let text =
            (call.text.as_deref()).map(|text| text.strip_prefix(REPEAT_MARK).unwrap_or(text));
        if let Some(position) = newest(text).or_else(|| newest(None)) {
            let request = self.untransmitted.remove(position);
            let send = self.by_request.get_mut(&request);
            if let Some(flight) = send.and_then(|send| send.flights.last_mut()) {
                flight.call = Some(call.id);
            }
            self.by_call.insert(call.id, request);
        }
    }
}

/// Whether repeating a call could repeat its effect.
pub(in crate::check) fn is_unsafe(method: Method) -> bool {
    use Method::*;
    !matches!(
        method,
        GetMe
            | GetUpdates
            | GetWebhookInfo
            | GetChat
            | GetChatMember
            | EditMessageText
            | EditMessageReplyMarkup
            | EditForumTopic
            | PinChatMessage
            | CloseForumTopic
            | SendChatAction
            | SetMyCommands
            | GetFile
            | DownloadFile
            | AnswerCallbackQuery
    )
}

/// The word that an intent key begins with.
pub(in crate::check) fn kind_of(request: &str) -> &str {
    request.split(['/', ':']).nth(1).unwrap_or_default()
}

/// The id of the leader's notice that an intent key is for.
pub(in crate::check) fn notice_in(request: &str) -> Option<i64> {
    request
        .strip_prefix("/notice:")?
        .split_once('/')?
        .0
        .parse()
        .ok()
}

pub(in crate::check) fn entry_request(entry: &OutboxEntry) -> String {
    let OutboxEntry {
        session,
        delivery,
        chunk,
        resend,
        ..
    } = entry;
    format!("{session}/out:{delivery}:{chunk}/{resend}")
}

pub(in crate::check) fn claim_request(claim: &Claim) -> String {
    format!("{}/claim:{}/0", claim.session, claim.nonce)
}

pub(in crate::check) fn header_request(record: &Topic) -> String {
    format!(
        "{}/header:{}/{}",
        record.session, record.record, record.header_resend
    )
}

pub(in crate::check) fn part_request(session: &SessionId, part: &Part) -> String {
    let Part {
        decision,
        chat,
        part,
        resend,
        ..
    } = part;
    format!("{session}/part:{decision}:{chat}:{part}/{resend}")
}

pub(in crate::check) fn note_request(session: &SessionId, note: &Note) -> String {
    format!("{session}/note:{}/0", note.key)
}
