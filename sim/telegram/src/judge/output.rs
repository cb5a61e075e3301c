//! What the bot shows: each thing once, as it was written, in order, and where it belongs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::notices::{Notice, names_afresh};
use super::{End, Excuse, MessageKey, Moment, People, Source, Text};
use super::{Findings, Invariant};
use super::{progress, rendering};
use crate::{
    Actor, Answer, ApiFault, Call, CallId, Caller, Condition, Event as Said, MessageId, Method,
    Place, Posted,
};
use pinfall_core::ledger::Quoted;
use pinfall_core::require;

/// Begins a message that may have shown already.
pub const REPEAT_MARK: &str = "[possible repeat]\n";
/// The one button under such a message, if it has no room for the mark.
const REPEAT_BUTTON: &str = "Possible repeat";

/// Words of Telegram's refusals that are about the request itself, whatever the state of the chat.
const MALFORMED: [&str; 6] = [
    "too long",
    "TOO_LONG",
    "can't parse",
    "entity",
    "empty",
    "DATA_INVALID",
];

/// What the agent replied, and how much of it the chat has shown.
pub(super) struct Reply {
    pub source: Source,
    session: Text,
    text: Text,
    /// Its parts, by where they stand in `text`.
    parts: BTreeMap<usize, (Range<usize>, Moment)>,
    /// Telegram refused a part, because of a fault or of what a user did to the topic.
    pub refused: bool,
}

impl Reply {
    pub fn new(source: Source, session: Text, text: Text) -> Self {
        Self {
            source,
            session,
            text,
            parts: BTreeMap::new(),
            refused: false,
        }
    }

    /// Where the first thing that has yet to show begins. Telegram trims each message.
    fn gap(&self) -> usize {
        let skip_space = |from: usize| rendering::next_word(&self.text, from);
        let ranges = self.parts.values().map(|(range, _)| range);
        ranges.fold(skip_space(0), |gap, range| match range.start <= gap {
            true => skip_space(gap.max(range.end)),
            false => gap,
        })
    }

    pub fn is_whole(&self) -> bool {
        self.gap() == self.text.len()
    }

    /// Where a message stands in it. One with a file has all of it there, and its opening as a caption.
    fn find(&self, part: &str, file: Option<&[u8]>) -> Option<Range<usize>> {
        let Some(file) = file else {
            let ends = self.parts.values().map(|(range, _)| range.end);
            return rendering::find(
                &self.text,
                ends.filter(|it| *it <= self.gap()).max().unwrap_or(0),
                part,
            );
        };
        let opening = rendering::find(&self.text, 0, part.rsplit_once('\n')?.0.trim_end())?;
        let is_ours =
            file == self.text.as_bytes() && opening.start <= rendering::next_word(&self.text, 0);
        is_ours.then_some(0..file.len())
    }
}

/// What showed for one message.
#[derive(Default)]
pub struct Shown {
    pub replies: Vec<Duration>,
    pub notices: Vec<Duration>,
    pub repeats: usize,
}

struct Send {
    call: Arc<Call>,
    written: Duration,
}

/// One appearance of a text.
struct Copy {
    id: MessageId,
    send: Arc<Send>,
    posted: Moment,
    marked: bool,
    /// The text had shown as often as was due by then.
    is_extra: bool,
}

#[derive(Default)]
pub(super) struct Output {
    pub next_written: Option<Duration>,
    sends: BTreeMap<CallId, Arc<Send>>,
    /// By text, and by the message that it quotes or else the place that it is for.
    copies: BTreeMap<(Text, Option<MessageKey>, Option<Place>), Vec<Copy>>,
    /// For each part that has shown: its reply, and its place in that.
    parts: BTreeMap<Text, (usize, Range<usize>)>,
    /// The latest part, in the agent's order, that each place has shown.
    latest: BTreeMap<Place, ((usize, usize), Moment)>,
    /// When each place last showed a reply, or a notice other than one to wait.
    pub last_word: BTreeMap<Place, Moment>,
    pub prompts: BTreeSet<MessageKey>,
    /// When buttons last appeared in a topic.
    pub buttons: Option<Moment>,
    /// Notices that quote no message. Extra copies are left out.
    pub unquoted: Vec<(Text, Duration)>,
}

impl People {
    pub(super) fn watch(&mut self, out: &mut Findings, event: &Said) {
        if let Said::CallAnswered {
            call,
            answer: Answer::Error { description, .. },
            ..
        } = event
        {
            require!(
                out,
                ReplyAccounted,
                !MALFORMED.iter().any(|it| description.contains(it)),
                [],
                "the bot made a {} that Telegram can never take: {description}",
                call.method
            );
        }
        match event {
            Said::CallStarted(call) => {
                let written = self.output.next_written.take().unwrap_or(self.now.time);
                if let (Method::SendChatAction, Some(chat)) = (call.method, call.chat) {
                    let topic = call.topic;
                    self.typing_shown(out, Place { chat, topic }, written);
                }
                if matches!(
                    call.method,
                    Method::SendMessage | Method::SendDocument | Method::EditMessageText
                ) {
                    let blank = call.text.as_ref().is_none_or(|it| it.trim().is_empty());
                    require!(
                        out,
                        ReplyAccounted,
                        !blank,
                        [],
                        "the bot sent a blank message"
                    );
                    let call = call.clone();
                    (self.output.sends).insert(call.id, Arc::new(Send { call, written }));
                }
            }
            Said::MessagePosted {
                by: Actor::Bot { call, .. },
                message,
            } => {
                if let Some(send) = self.output.sends.get(call).cloned() {
                    self.posted(out, send, message);
                }
            }
            Said::MessageEdited {
                by: Actor::Bot { call, .. },
                message,
            } => {
                let own = (message.place.chat, message.id);
                if let Some(send) = self
                    .output
                    .sends
                    .get(call)
                    .filter(|_| self.progress.has(own))
                    .cloned()
                {
                    let hit = self.was_hit(&send, self.now);
                    self.progress.excuse(|it| it == own && hit);
                    return self.progress_edited(out, own, &message.text);
                }
                // A question gains a last line, which says what came of it.
                let asked = message
                    .text
                    .rsplit_once("\n\n")
                    .filter(|(_, it)| it.starts_with(['✓', '✗']));
                let mut texts = self.output.copies.iter();
                let kept = texts.any(|((text, ..), copies)| {
                    (message.text.ends_with(&**text)
                        || text.starts_with('[')
                            && asked.is_some_and(|(it, _)| it.trim_end() == &**text))
                        && copies.iter().any(|it| it.id == message.id)
                });
                let text = Quoted(&message.text);
                require!(
                    out,
                    ReplyAccounted,
                    kept,
                    [],
                    "call {call} changed a message to {text}"
                );
            }
            Said::TopicDeleted { chat, .. } => self.progress.excuse(|it| it.0 == *chat),
            Said::MessageDeleted { place, message, .. } => {
                self.progress.excuse(|it| it == (place.chat, *message));
                for ((.., of), copies) in &mut self.output.copies {
                    copies.retain(|copy| (*of, copy.id) != (Some(*place), *message));
                }
            }
            Said::CallAnswered {
                call,
                answer:
                    Answer::Error {
                        status: status @ (400 | 403),
                        ..
                    },
                ..
            } => match call.method {
                Method::SendMessage | Method::SendDocument if *status == 400 => {
                    self.send_refused(call)
                }
                Method::GetFile | Method::DownloadFile => self.file_refused |= call.fault.is_some(),
                Method::EditMessageText => self
                    .progress
                    .excuse(|it| Some(it) == call.chat.zip(call.message)),
                _ => {}
            },
            _ => {}
        }
    }

    fn send_refused(&mut self, call: &Call) {
        let Some((chat, text)) = call.chat.zip(call.text.as_deref()) else {
            return;
        };
        let topic = call.topic;
        let place = Place { chat, topic };
        let is_shut = self.topics.get(&place).is_some_and(|it| it.shut);
        if is_shut {
            // The post goes elsewhere, and typing may follow it like any other.
            self.progress.cleared.insert(place, self.now.time);
        }
        let rejected = call.fault == Some(ApiFault::Rejected);
        let part = text.strip_prefix(REPEAT_MARK).unwrap_or(text).trim();
        if (rejected || is_shut)
            && let Some((reply, _)) = self.part_of_a_reply(part, call)
        {
            self.replies[reply].refused = true;
        }
        if let Some(message) = (call.reply_to).and_then(|id| self.messages.get_mut(&(chat, id))) {
            message.refusals += 1;
            message.rejected |= rejected;
        }
    }

    /// A reply that has yet to show `text`, or else the one that has.
    fn part_of_a_reply(&self, text: &str, call: &Call) -> Option<(usize, Range<usize>)> {
        let mut replies = self.replies.iter().enumerate().rev();
        (self.output.parts.get(text).cloned()).or_else(|| {
            replies.find_map(|(number, reply)| {
                Some((number, reply.find(text, call.upload.as_deref())?))
            })
        })
    }

    fn posted(&mut self, out: &mut Findings, send: Arc<Send>, posted: &Posted) {
        let (mut place, quoted) = (posted.place, send.call.reply_to);
        // The forum is then one thread, which shows what was meant for any topic.
        if self.faults.holds(Condition::TopicsOff) {
            place.topic = send.call.topic;
        }
        self.progress.cleared.insert(place, self.now.time);
        let plain = posted.text.strip_prefix(REPEAT_MARK);
        let first_button = posted.buttons.iter().flatten().next();
        let marked = plain.is_some() || first_button.is_some_and(|it| *it.label == *REPEAT_BUTTON);
        let text: Text = plain.unwrap_or(&posted.text).trim().into();
        let copy = Copy {
            id: posted.id,
            send,
            posted: self.now,
            marked,
            is_extra: false,
        };
        if let Some(part) = self.part_of_a_reply(&text, &copy.send.call) {
            self.output.last_word.insert(place, self.now);
            return self.reply_shown(out, part, text, place, copy);
        }
        let key = quoted.map(|id| (place.chat, id));
        let about = key.filter(|key| self.messages.contains_key(key));
        if text.starts_with(progress::PREFIX) {
            self.count_copy(out, (text, key, None), copy, 1, about);
            return self.progress_shown(out, (place.chat, posted.id), about);
        }
        if let Some(words) = text.strip_prefix("[notice] ") {
            let notice = Notice::read(words);
            if !matches!(notice, Some(Notice::Waiting(_))) {
                self.output.last_word.insert(place, self.now);
            }
            let edits = about.map(|key| self.messages[&key].edits());
            let edit = notice == Some(Notice::EditNotUsed);
            let fresh_starts = self.forgetful_runs().filter(|(source, run)| {
                names_afresh(words, &run.session)
                    && about.is_none_or(|it| **source == Source::Message(it))
            });
            let due = edits
                .filter(|_| edit)
                .unwrap_or(fresh_starts.count())
                .max(1);
            let at = Some(place).filter(|_| quoted.is_none());
            let is_late = copy.send.written + self.rules.slack < self.now.time
                && self.was_hit(&copy.send, self.now);
            if self.count_copy(out, (text.clone(), key, at), copy, due, about) {
                self.notice_shown(out, words, (place, posted.id), about, is_late);
            }
            return;
        }
        // A header that landed in General is not in its topic once topics are back.
        self.count_copy(out, (text.clone(), None, Some(posted.place)), copy, 1, None);
        if let Some(header) = text.strip_prefix("Session ") {
            let named = header.lines().next().unwrap_or_default();
            let topic = self.topics.entry(place).or_default();
            (topic.served_from).get_or_insert(topic.last_restore.unwrap_or(posted.id));
            let session = topic.session.get_or_insert(named.into());
            return require!(
                out,
                RightRecipient,
                place.topic.is_some() && **session == *named,
                [],
                "the header of {named} shows in the topic of {session}, or in none"
            );
        }
        let is_question = text.starts_with('[') || posted.force_reply;
        let session = self.topics.get(&place).and_then(|it| it.session.as_ref());
        let asked = self.runs.values().flatten().any(|run| {
            run.ending() == Some(&End::Question) && session.is_none_or(|it| *it == run.session)
        });
        require!(
            out,
            ReplyAccounted,
            is_question && asked,
            [],
            "the bot shows {}, which no agent wrote for this place",
            Quoted(&text)
        );
        self.output
            .prompts
            .extend(posted.force_reply.then_some((place.chat, posted.id)));
        if place.topic.is_some() && !posted.buttons.is_empty() {
            self.output.buttons = Some(self.now);
        }
    }

    fn reply_shown(
        &mut self,
        out: &mut Findings,
        (number, part): (usize, Range<usize>),
        text: Text,
        place: Place,
        copy: Copy,
    ) {
        let (reply, quoted, start) = (&self.replies[number], Quoted(&text), part.start);
        let flaw = rendering::flaw(&reply.text, &part, &text);
        require!(
            out,
            ReplyAccounted,
            flaw.is_none(),
            [],
            "{quoted} {}",
            flaw.unwrap_or_default()
        );
        let key = match reply.source {
            Source::Message(key) => Some(key),
            Source::Delivery(..) => None,
        };
        let asked_in = key.and_then(|key| Some(self.messages.get(&key)?.place));
        let topic = |place: Place| self.topics.get(&place);
        let own_topic = place.topic.is_some()
            && topic(place).is_none_or(|it| it.session.iter().all(|it| *it == reply.session));
        // Only what can no longer be answered where it was asked may follow its session.
        let belongs = key.is_some()
            && asked_in.is_none_or(|asked_in| {
                asked_in == place || own_topic && topic(asked_in).is_some_and(|it| it.shut)
            });
        require!(
            out,
            RightRecipient,
            belongs,
            [key.and_then(|key| Some(self.messages.get(&key)?.first().handed.at))],
            "{quoted} shows in another place than it was asked for"
        );

        let (latest, ahead) = *(self.output.latest.entry(place)).or_insert(((0, 0), self.now));
        let late = (number, start) < latest;
        let delayed = late && self.was_hit(&copy.send, copy.posted);
        require!(
            out,
            ChunksInOrder,
            if late { delayed } else { start <= reply.gap() } || reply.refused,
            [ahead.at],
            "{quoted} shows out of order"
        );
        match key.and_then(|key| self.messages.get_mut(&key)) {
            Some(message) if delayed => message.marred = Some(Excuse::LateCopy),
            Some(message) if late => message.marred = Some(Excuse::Rejected),
            _ => {}
        }
        if !late {
            (self.output.latest).insert(place, ((number, start), self.now));
        }
        if let Some(message) = key.and_then(|key| self.messages.get_mut(&key)) {
            message.first_shown.get_or_insert(copy.id);
        }
        self.replies[number]
            .parts
            .entry(start)
            .or_insert((part.clone(), self.now));
        self.output.parts.insert(text.clone(), (number, part));
        out.saw("replies");
        self.count_copy(out, (text, None, None), copy, 1, key);
    }

    /// Whether a fault hit a call that took effect at `posted`.
    fn was_hit(&self, send: &Send, posted: Moment) -> bool {
        let slack = self.rules.slack;
        let period = send.written.saturating_sub(slack)..=posted.time + slack;
        send.call.fault.is_some()
            || matches!(send.call.caller, Caller::Client(process) if self.faults.hit(process, period))
    }

    /// Says whether it is one of the `due` copies that the text should have.
    fn count_copy(
        &mut self,
        out: &mut Findings,
        what: (Text, Option<MessageKey>, Option<Place>),
        copy: Copy,
        due: usize,
        about: Option<MessageKey>,
    ) -> bool {
        let mut copies = self.output.copies.remove(&what).unwrap_or_default();
        let forgotten = about.and_then(|key| Some(self.messages.get(&key)?.forgotten));
        let due = due + forgotten.unwrap_or(0);
        let is_extra = copies.iter().filter(|it| !it.is_extra).count() >= due;
        copies.push(Copy { is_extra, ..copy });
        let first = copies[0].posted.at;
        let count = |test: &dyn Fn(&Copy) -> bool| copies.iter().filter(|it| test(it)).count();
        let unmarked = count(&|copy| !copy.marked);
        // Each of these calls pays for one copy, since a call makes at most one.
        let said_not_sent = |copy: &Copy| copy.send.call.fault == Some(ApiFault::FloodAfterEffect);
        let unpaid = count(&|copy| !copy.marked && !said_not_sent(copy));
        let text = Quoted(&what.0);
        require!(
            out,
            NoDuplicateSend,
            unpaid <= due,
            [first],
            "{text} shows twice, unmarked"
        );
        require!(
            out,
            NoDuplicateSend,
            count(&|copy| !self.was_hit(&copy.send, copy.posted)) <= due,
            [first],
            "{text} shows twice, though no fault hit the call that first sent it"
        );
        if let Some(message) = about.and_then(|key| self.messages.get_mut(&key)) {
            message.repeats += usize::from(is_extra && unmarked < copies.len());
            if unmarked > due {
                message.marred = Some(Excuse::FloodAfterEffect);
            }
        }
        if is_extra {
            out.saw("repeats");
        }
        self.output.copies.insert(what, copies);
        !is_extra
    }

    pub(super) fn reply_to(&self, key: MessageKey) -> Option<&Reply> {
        let source = Source::Message(self.turn_of(key));
        self.replies.iter().rfind(|reply| reply.source == source)
    }

    /// When each part of the replies to a message first showed.
    pub(super) fn parts_shown(&self, key: MessageKey) -> impl Iterator<Item = Duration> {
        let replies = self.replies.iter();
        let own = replies.filter(move |reply| reply.source == Source::Message(key));
        own.flat_map(|reply| reply.parts.values().map(|(_, shown)| shown.time))
    }
}
