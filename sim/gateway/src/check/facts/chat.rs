//! What Telegram holds and shows.

use pinfall_gateway::config::Tuning;

use crate::check::prelude::*;
use crate::telegram::{Answer, Condition, Event as Said, Posted, Service, UpdateId};

/// A minute, and a little for the way there.
const RATE_WINDOW: Duration = Duration::from_secs(61);

pub(in crate::check) struct Queued {
    pub update: Arc<Update>,
    pub queued: Moment,
    pub deleted: bool,
    /// The first journal row that holds it.
    pub sequence: Option<i64>,
}

pub(in crate::check) struct Shown {
    /// As it now stands.
    pub message: Arc<Posted>,
    pub at: Index,
    pub deleted: bool,
    pub pinned: bool,
    pub ever_pinned: bool,
    /// A user pinned, unpinned or deleted it.
    pub touched: bool,
}

pub(in crate::check) struct ShownTopic {
    pub at: Index,
    pub by_bot: bool,
    pub first_name: Text,
    pub name: Text,
    /// Who renamed it last, and the service message that says so.
    pub last_rename: Option<(Actor, MessageId, Index)>,
    pub closed: bool,
    pub ever_closed: bool,
    pub closed_by_bot: bool,
    pub deleted: bool,
}

/// A request that reached Telegram.
pub(in crate::check) struct Arrived {
    pub call: Arc<Call>,
    pub at: Index,
    /// When its caller wrote it.
    pub written: Duration,
    pub answer: Option<(Answer, Moment)>,
}

impl Arrived {
    /// Its answer, or until there is one, its arrival.
    pub fn latest_event(&self) -> Index {
        self.answer.as_ref().map_or(self.at, |(_, when)| when.at)
    }
}

#[derive(Default)]
pub(in crate::check) struct Chat {
    pub updates: BTreeMap<Serial, Queued>,
    pub calls: BTreeMap<CallId, Arrived>,
    pub messages: BTreeMap<(ChatId, MessageId), Shown>,
    pub topics: BTreeMap<Place, ShownTopic>,
    /// Where service messages were queued, and as which update.
    pub services: BTreeMap<(ChatId, MessageId), Serial>,
    pub next_written: Option<Duration>,
    conditions: BTreeSet<Condition>,
    /// The latest fault or refusal, or the end of the wait that it asked for.
    last_trouble: Option<Duration>,
    by_id: BTreeMap<UpdateId, Vec<Serial>>,
    by_sequence: BTreeMap<i64, Serial>,
}

impl Chat {
    pub fn learn(&mut self, event: &Said, now: Moment) {
        self.last_trouble = (self.last_trouble).max(trouble_in(event).map(|it| now.time + it));
        match event {
            Said::Condition { condition, holds } => drop(match holds {
                true => self.conditions.insert(*condition),
                false => self.conditions.remove(condition),
            }),
            Said::UpdateQueued(update) => self.queue(update, now),
            Said::UpdatesDeleted { updates, .. } => {
                for serial in updates {
                    self.updates
                        .entry(*serial)
                        .and_modify(|queued| queued.deleted = true);
                }
            }
            Said::CallStarted(call) => {
                let arrived = Arrived {
                    call: call.clone(),
                    at: now.at,
                    written: self.next_written.take().unwrap_or(now.time),
                    answer: None,
                };
                self.calls.insert(call.id, arrived);
            }
            Said::CallAnswered { call, answer, .. } => {
                let answer = Some((answer.clone(), now));
                self.calls
                    .entry(call.id)
                    .and_modify(|arrived| arrived.answer = answer);
            }
            Said::MessagePosted { message, .. } => {
                let shown = Shown {
                    message: message.clone(),
                    at: now.at,
                    deleted: false,
                    pinned: false,
                    ever_pinned: false,
                    touched: false,
                };
                self.messages
                    .insert((message.place.chat, message.id), shown);
            }
            Said::MessageEdited { message, .. } => {
                let shown = self.messages.entry((message.place.chat, message.id));
                shown.and_modify(|shown| shown.message = message.clone());
            }
            Said::MessageDeleted { by, place, message }
            | Said::MessagePinned { by, place, message }
            | Said::MessageUnpinned { by, place, message } => {
                if let Some(shown) = self.messages.get_mut(&(place.chat, *message)) {
                    shown.touched |= matches!(by, Actor::User(_));
                    shown.deleted |= matches!(event, Said::MessageDeleted { .. });
                    shown.pinned = matches!(event, Said::MessagePinned { .. });
                    shown.ever_pinned |= shown.pinned;
                }
            }
            Said::TopicCreated {
                by,
                chat,
                topic,
                name,
            } => {
                let shown = ShownTopic {
                    at: now.at,
                    by_bot: matches!(by, Actor::Bot { .. }),
                    first_name: name.clone(),
                    name: name.clone(),
                    last_rename: None,
                    closed: false,
                    ever_closed: false,
                    closed_by_bot: false,
                    deleted: false,
                };
                self.topics.insert(place(*chat, *topic), shown);
            }
            Said::TopicRenamed {
                by,
                chat,
                topic,
                name,
                service,
            } => {
                self.topics.entry(place(*chat, *topic)).and_modify(|shown| {
                    shown.name = name.clone();
                    shown.last_rename = Some((*by, *service, now.at));
                });
            }
            Said::TopicClosed { by, chat, topic } => {
                self.topics.entry(place(*chat, *topic)).and_modify(|shown| {
                    (shown.closed, shown.ever_closed) = (true, true);
                    shown.closed_by_bot |= matches!(by, Actor::Bot { .. });
                });
            }
            Said::TopicReopened { chat, topic, .. } => {
                self.topics
                    .entry(place(*chat, *topic))
                    .and_modify(|shown| shown.closed = false);
            }
            Said::TopicDeleted { chat, topic, .. } => {
                let gone = place(*chat, *topic);
                self.topics
                    .entry(gone)
                    .and_modify(|shown| shown.deleted = true);
                for shown in self.messages.values_mut() {
                    shown.deleted |= shown.message.place == gone;
                }
            }
            _ => {}
        }
    }

    fn queue(&mut self, update: &Arc<Update>, now: Moment) {
        if let (Content::Service { message, .. }, Some(place)) = (&update.content, update.place) {
            self.services.insert((place.chat, *message), update.serial);
        }
        // After ids restart, a payload can repeat to the byte. Nobody could tell the two apart.
        let twin = self.with_payload(update.id, &update.json);
        let queued = Queued {
            update: update.clone(),
            queued: now,
            deleted: false,
            sequence: twin.and_then(|twin| self.updates[&twin].sequence),
        };
        self.updates.insert(update.serial, queued);
        self.by_id.entry(update.id).or_default().push(update.serial);
    }

    pub fn commit(&mut self, tx: &Tx) {
        for entry in inserted(&tx.journal) {
            if let Some(serial) = self.with_payload(entry.update_id, &entry.payload) {
                self.by_sequence.insert(entry.sequence, serial);
                self.updates.entry(serial).and_modify(|queued| {
                    queued.sequence.get_or_insert(entry.sequence);
                });
            }
        }
    }

    fn with_payload(&self, id: UpdateId, payload: &str) -> Option<Serial> {
        let mut serials = self.by_id.get(&id)?.iter().copied();
        serials.rfind(|serial| &*self.updates[serial].update.json == payload)
    }

    /// The update that a journal row holds.
    pub fn journaled(&self, sequence: i64) -> Option<&Queued> {
        self.updates.get(self.by_sequence.get(&sequence)?)
    }

    pub fn service_is_journaled(&self, chat: ChatId, message: MessageId) -> bool {
        let serial = self.services.get(&(chat, message));
        serial.is_some_and(|serial| self.updates[serial].sequence.is_some())
    }

    /// The bot's prompt that the update replies to, or that the message it edits replied to.
    pub fn prompt_behind(&self, update: &Update) -> Option<&Shown> {
        let chat = update.place?.chat;
        let target = match &update.content {
            Content::Message { reply_to, .. } => (*reply_to)?,
            Content::Edit { message, .. } => {
                self.messages.get(&(chat, *message))?.message.reply_to?
            }
            _ => return None,
        };
        self.messages
            .get(&(chat, target))
            .filter(|shown| shown.message.force_reply)
    }

    /// Whether the update is a button press, or a reply to a prompt.
    pub fn is_answer(&self, update: &Update) -> bool {
        matches!(update.content, Content::Press { .. }) || self.prompt_behind(update).is_some()
    }

    /// Whether Telegram has no such topic, or no longer.
    pub fn lacks(&self, place: Place) -> bool {
        self.topics.get(&place).is_none_or(|topic| topic.deleted)
    }

    /// The topic, unless someone has closed or deleted it.
    pub fn usable(&self, place: Place) -> Option<&ShownTopic> {
        self.topics
            .get(&place)
            .filter(|topic| !topic.closed && !topic.deleted)
    }

    pub fn troubled_since(&self, since: Duration) -> bool {
        self.last_trouble >= Some(since) || !self.conditions.is_empty()
    }

    /// The calls since then that may count towards a rate limit, newest first.
    pub fn posts_since(&self, since: Duration) -> impl Iterator<Item = &Arrived> {
        let calls = self.calls.values().rev();
        (calls.take_while(move |it| it.written >= since))
            .filter(|it| it.call.method.posts() || it.call.method == Method::EditMessageText)
    }

    pub fn last_post(&self) -> Option<Duration> {
        self.posts_since(Duration::ZERO).next().map(|it| it.written)
    }

    /// Whether a post that is made `now` may have had to wait for the rate limit.
    pub fn is_near_the_limit(&self, tuning: &Tuning, now: Duration) -> bool {
        let limit = tuning.group_sends_per_minute;
        let posts = self.posts_since(now.saturating_sub(2 * RATE_WINDOW + Duration::from_secs(3)));
        posts.count() >= limit - limit / 4
    }

    /// Whether a call of this kind was hit by a fault, or refused.
    pub fn any_call_failed(&self, method: Method, about: impl Fn(&Call) -> bool) -> bool {
        self.calls.values().any(|arrived| {
            let refused = matches!(arrived.answer, Some((Answer::Error { .. }, _)));
            arrived.call.method == method
                && about(&arrived.call)
                && (arrived.call.fault.is_some() || refused)
        })
    }
}

/// If it is something going wrong: for how long it holds the gateway up by itself.
fn trouble_in(event: &Said) -> Option<Duration> {
    match event {
        Said::CallAnswered {
            answer:
                Answer::Error {
                    description,
                    retry_after,
                    ..
                },
            ..
        } if !description.to_lowercase().contains("modified") => {
            Some(retry_after.unwrap_or_default())
        }
        Said::CallStarted(call) | Said::CallAnswered { call, .. } => {
            call.fault.map(|_| Duration::ZERO)
        }
        Said::UpdatesDelivered { repeated: 1.., .. }
        | Said::IdsRestarted { .. }
        | Said::Condition { .. } => Some(Duration::ZERO),
        _ => None,
    }
}

/// How far apart the posts are that come from the last quarter of the rate limit.
pub(in crate::check) fn reserve_gap(tuning: &Tuning) -> Duration {
    let reserve = (tuning.group_sends_per_minute / 4).max(1);
    RATE_WINDOW / u32::try_from(reserve).unwrap_or(u32::MAX)
}

pub(in crate::check) fn place(chat: ChatId, topic: telegram::TopicId) -> Place {
    Place {
        chat,
        topic: Some(topic),
    }
}

/// What a person wrote, if the update is a message or an edit.
pub(in crate::check) fn text_of(update: &Update) -> Option<&str> {
    match &update.content {
        Content::Message { text, .. } | Content::Edit { text, .. } => Some(text),
        _ => None,
    }
}

/// The service message and new name, if the update announces a rename.
pub(in crate::check) fn rename_in(update: &Update) -> Option<(MessageId, &Text)> {
    match &update.content {
        Content::Service {
            message,
            kind: Service::TopicRenamed { name },
        } => Some((*message, name)),
        _ => None,
    }
}

/// The word that names the cause, if Telegram refused a poll for one that needs an operator.
pub(in crate::check) fn conflict_in(answer: &Answer) -> Option<&'static str> {
    match answer {
        Answer::Error { status: 401, .. } => Some("token"),
        Answer::Error {
            status: 409,
            description,
            ..
        } => Some(if description.contains("ebhook") {
            "webhook"
        } else {
            "rival"
        }),
        _ => None,
    }
}
