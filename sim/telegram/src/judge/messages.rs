//! What people sent, and which of it was meant for the gateway.

use std::cell::LazyCell;

use serde_json::Value;

use super::attachments::Extras;
use super::notices::{Cause, Notice};
use super::{Excuse, MessageKey, Moment, People, Text};
use crate::{
    ANONYMOUS, Actor, Caller, ChatId, Content, Deletion, Event as Said, MessageId, Place, Serial,
    Service, TopicId, Update, UserId, username,
};

/// A message that Telegram handed over.
pub(super) struct Message {
    pub place: Place,
    /// Absent for a payload of the scenario's own, which is owed nothing.
    pub from: Option<UserId>,
    /// It replies to a prompt for a typed answer.
    pub answers: bool,
    /// It has an attachment of a kind that no agent is given, or an anonymous sender.
    pub unfit: bool,
    pub extras: Extras,
    /// The first message of the bot's that answered it, in whole or part.
    pub first_shown: Option<MessageId>,
    pub last_told_to_wait: Option<MessageId>,
    /// In Unix seconds.
    pub date: u64,
    /// The part of a paste that came before it, and the part under which it ran.
    pub continues: Option<MessageKey>,
    pub ran_with: Option<MessageKey>,
    /// Its first text, then each that differed from the one before.
    pub versions: Vec<Version>,
    pub arrival: Arrival,
    /// How many updates were handed over before it.
    pub position: usize,
    /// Extra copies left out.
    pub notices: Vec<(Notice, Moment)>,
    pub repeats: usize,
    /// Something wrong that its sender saw, and the fault that paid for it.
    pub marred: Option<Excuse>,
    /// A fault that deleted it or hid its topic, and pays if it is never served.
    pub struck: Option<Excuse>,
    /// How often Telegram refused a post that quotes it, and whether a fault was ever the cause.
    pub refusals: u32,
    pub rejected: bool,
    /// How often Telegram repeated it past the `tombstones` limit.
    pub forgotten: usize,
}

/// How the message itself came to the gateway.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arrival {
    First,
    /// Only an edit of it has come.
    Missing,
    /// A fault deleted it, and another brought it back.
    BehindItsEdit,
}

pub(super) struct Version {
    pub update: Serial,
    pub text: Text,
    pub handed: Moment,
}

#[derive(Default)]
pub(super) struct Topic {
    /// As its header, or a turn for one of its messages, tells.
    pub session: Option<Text>,
    /// The first message that its session owes an answer.
    pub served_from: Option<MessageId>,
    pub last_restore: Option<MessageId>,
    /// A user closed or deleted it.
    pub shut: bool,
    pub closed_by_bot: bool,
    /// The fault that deleted the update about its creation.
    pub creation_struck: Option<Excuse>,
    /// The update of the latest message to have run. Serials are in the order of sending.
    pub last_run: Option<Serial>,
}

impl Message {
    /// Takes in what only the message itself says, and no edit of it.
    fn arrive(&mut self, arrival: Arrival, body: &Value, answers: bool) {
        let has = |field: &&str| !body[field].is_null();
        self.unfit = ["video", "voice", "location", "sender_chat"]
            .iter()
            .any(has);
        self.date = body["date"].as_u64().unwrap_or_default();
        self.extras = Extras::of(body);
        (self.arrival, self.answers) = (arrival, answers);
    }

    pub fn first(&self) -> &Version {
        &self.versions[0]
    }

    pub fn newest(&self) -> &Version {
        self.versions.last().unwrap_or(self.first())
    }

    pub fn was_stopped(&self) -> bool {
        self.notices
            .iter()
            .any(|(it, _)| matches!(it, Notice::StoppedOnRequest { .. }))
    }

    /// How many times the gateway was given a new text for it.
    pub fn edits(&self) -> usize {
        self.versions.len() - usize::from(self.arrival != Arrival::Missing)
    }
}

impl People {
    pub(super) fn hear(&mut self, event: &Said) {
        match event {
            Said::UpdateQueued(update) => {
                self.updates.insert(update.serial, (update.clone(), None));
            }
            Said::UpdatesDelivered {
                caller: Caller::Client(_),
                updates,
                ..
            } => updates.iter().for_each(|serial| self.hand_over(*serial)),
            Said::IdsRestarted { from, .. } => {
                self.reused_below = self.reused_below.max(Some(*from))
            }
            Said::UpdatesDeleted { updates, why } => {
                updates.iter().for_each(|serial| self.delete(*serial, why))
            }
            Said::TopicCreated {
                by: Actor::Bot { .. },
                chat,
                topic,
                ..
            } => self.topic(*chat, *topic).served_from = Some(MessageId(topic.0)),
            Said::TopicClosed { by, chat, topic } | Said::TopicDeleted { by, chat, topic } => {
                let topic = self.topic(*chat, *topic);
                match by {
                    Actor::User(_) => topic.shut = true,
                    Actor::Bot { .. } => topic.closed_by_bot = true,
                }
            }
            _ => {}
        }
    }

    fn delete(&mut self, serial: Serial, why: &Deletion) {
        let Some((update, handed)) = self.updates.get(&serial) else {
            return;
        };
        let excuse = match why {
            Deletion::Offset { caller, .. } if *caller == Caller::Rival => Excuse::Rival,
            Deletion::Offset { .. } if handed.is_none() && Some(update.id) < self.reused_below => {
                Excuse::ReusedId
            }
            Deletion::Expired => Excuse::Expired,
            _ => return,
        };
        if let Content::Service {
            kind: Service::TopicCreated { .. },
            ..
        } = update.content
            && let Some(place) = update.place
        {
            self.topics.entry(place).or_default().creation_struck = Some(excuse);
        }
        let key = self.message_in(serial);
        match key.and_then(|key| self.messages.get_mut(&key)) {
            Some(message) => message.struck = Some(excuse),
            None => drop(self.deleted_unseen.insert(serial, excuse)),
        }
    }

    /// A reply names another message in place of its topic's creation. If that was lost too, and no
    /// session has shown there, nothing tells the bot's topic from one where it must stay silent.
    fn topic_hidden_by(&self, place: Place, update: &Value) -> Option<Excuse> {
        let body = update.get("message").or(update.get("edited_message"))?;
        let shows_creation = !body["reply_to_message"]["forum_topic_created"].is_null();
        let topic = self.topics.get(&place)?;
        (topic.creation_struck).filter(|_| !shows_creation && topic.session.is_none())
    }

    fn topic(&mut self, chat: ChatId, topic: TopicId) -> &mut Topic {
        let topic = Some(topic);
        self.topics.entry(Place { chat, topic }).or_default()
    }

    /// The message that an update brings or edits.
    pub fn message_in(&self, serial: Serial) -> Option<MessageKey> {
        let (place, content) = written(&self.updates.get(&serial)?.0)?;
        match content {
            Content::Message { message, .. } | Content::Edit { message, .. } => {
                Some((place.chat, message))
            }
            _ => None,
        }
    }

    fn hand_over(&mut self, serial: Serial) {
        let Some((update, position)) = self.updates.get_mut(&serial) else {
            return;
        };
        let (update, again) = (update.clone(), *position);
        position.get_or_insert(self.handed);
        self.handed += usize::from(again.is_none());
        self.odd_input |= matches!(update.content, Content::Raw | Content::Press { .. });
        let Some((place, content)) = written(&update) else {
            return;
        };
        let (id, text, reply_to, edit) = match content {
            Content::Message {
                message,
                text,
                reply_to,
            } => (message, text, reply_to, false),
            Content::Edit { message, text } => (message, text, None, true),
            _ => return,
        };
        if let Some(("restore", rest)) = self.command(&text) {
            let name = rest.split_whitespace().next().unwrap_or_default();
            self.causes.insert((name.into(), Cause::Leaving));
            self.topics.entry(place).or_default().last_restore = Some(id);
        }
        let answers = reply_to.is_some_and(|id| self.output.prompts.contains(&(place.chat, id)));
        let key = (place.chat, id);
        let json =
            LazyCell::new(|| serde_json::from_str::<Value>(&update.json).unwrap_or_default());
        let is_new = !self.messages.contains_key(&key);
        if is_new {
            let message = Message {
                place,
                from: update.from,
                answers: false,
                unfit: false,
                date: 0,
                extras: Extras::default(),
                first_shown: None,
                last_told_to_wait: None,
                continues: None,
                ran_with: None,
                versions: Vec::new(),
                arrival: Arrival::Missing,
                position: self.handed,
                notices: Vec::new(),
                repeats: 0,
                marred: None,
                struck: (self.deleted_unseen.remove(&serial))
                    .or(self.topic_hidden_by(place, &json)),
                refusals: 0,
                rejected: false,
                forgotten: 0,
            };
            self.messages.insert(key, message);
        }
        if !edit && self.messages[&key].arrival == Arrival::Missing {
            let arrival = match is_new {
                true => Arrival::First,
                false => Arrival::BehindItsEdit,
            };
            let message = self.messages.get_mut(&key).expect("it has just been added");
            message.arrive(arrival, &json["message"], answers);
            let continues = self.continued_by(key, &self.messages[&key], &text, |_, _| true);
            self.messages
                .entry(key)
                .and_modify(|it| it.continues = continues);
        }
        let message = self.messages.get_mut(&key).expect("it has just been added");
        match again {
            Some(position) if self.handed - position > self.rules.tombstones => {
                message.forgotten += 1;
            }
            Some(_) => {}
            None => {
                // A fault can bring a message back behind its own edit.
                let versions = &mut message.versions;
                let position = versions.partition_point(|it| it.update < serial);
                if versions[..position]
                    .last()
                    .is_none_or(|last| last.text != text)
                {
                    let (update, handed) = (serial, self.now);
                    versions.insert(
                        position,
                        Version {
                            update,
                            text,
                            handed,
                        },
                    );
                }
            }
        }
    }

    /// The name and the rest of a command that is not for another bot.
    pub(super) fn command<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str)> {
        let text = text.trim_start().strip_prefix('/')?;
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let (name, bot) = word.split_once('@').unzip();
        let name = name.unwrap_or(word);
        let ours = bot.is_none_or(|bot| bot.eq_ignore_ascii_case(&username(self.rules.bot)));
        (ours && !name.is_empty() && name.chars().all(is_in_a_name))
            .then_some((name, rest.trim_start()))
    }

    /// What the agent is to be given for a text.
    pub(super) fn prompt<'a>(&self, text: &'a str) -> &'a str {
        match self.command(text) {
            Some(("restore", rest)) => rest.split_once(char::is_whitespace).unwrap_or_default().1,
            Some(("continue" | "stop" | "status" | "new" | "help", _)) => "",
            _ => text,
        }
        .trim()
    }

    /// An anonymous administrator may be one, and so is owed a word.
    pub(super) fn is_authorised(&self, message: &Message) -> bool {
        let chat = message.place.chat;
        message.from.is_some_and(|user| {
            (self.rules.users.contains(&user) || user == ANONYMOUS)
                && (chat.0 == user.0 || self.rules.chats.contains(&chat))
        })
    }

    /// Whether an authorised person sent it to the gateway.
    pub(super) fn is_addressed(&self, id: MessageId, message: &Message) -> bool {
        let topic = self.topics.get(&message.place);
        let calls_the_bot = |Version { text, .. }: &Version| {
            let mut names = text.split('@').skip(1);
            self.command(text).is_some()
                || names.any(|rest| {
                    let name = rest
                        .split(|it| !is_in_a_name(it))
                        .next()
                        .unwrap_or_default();
                    name.eq_ignore_ascii_case(&username(self.rules.bot))
                })
        };
        self.is_authorised(message)
            && (topic.is_some_and(|topic| topic.served_from.is_some_and(|first| first <= id))
                || message
                    .from
                    .is_some_and(|user| user.0 == message.place.chat.0)
                || message.answers
                || message.versions.iter().any(calls_the_bot))
    }

    /// Whether the gateway may act on it. It must not in a topic that no session was ever offered.
    pub(super) fn may_answer(&self, id: MessageId, message: &Message) -> bool {
        let (place, topic) = (message.place, self.topics.get(&message.place));
        let offered = topic.is_some_and(|it| it.last_restore.or(it.served_from).is_some())
            || place.topic.is_some_and(|id| self.offered.contains(&id));
        message.from.is_none()
            || self.is_addressed(id, message)
            || self.is_authorised(message) && offered
    }
}

fn is_in_a_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Where an update's message is, and what it says. A scenario's own payload is read as far as it goes.
fn written(update: &Update) -> Option<(Place, Content)> {
    if update.content != Content::Raw {
        return Some((update.place?, update.content.clone()));
    }
    let json: Value = serde_json::from_str(&update.json).ok()?;
    let body = json.get("message").or(json.get("edited_message"))?;
    let place = Place {
        chat: ChatId(body["chat"]["id"].as_i64()?),
        topic: body["message_thread_id"].as_i64().map(TopicId),
    };
    let message = MessageId(body["message_id"].as_i64()?);
    let text = body["text"].as_str().or(body["caption"].as_str());
    let (text, reply_to) = (text.unwrap_or_default().into(), None);
    Some(match json.get("message") {
        Some(_) => (
            place,
            Content::Message {
                message,
                text,
                reply_to,
            },
        ),
        None => (place, Content::Edit { message, text }),
    })
}
