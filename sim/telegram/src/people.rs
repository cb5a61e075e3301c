//! What people see in the chats and do there. They are all administrators, so a closed topic
//! does not stop them.

use std::sync::Arc;

use rand::RngExt;
use serde_json::{Map, Value, json};

use super::chat::{Body, Chat, ChatKind};
use super::messages::Callback;
use super::polling::Arrival;
use super::{
    ANONYMOUS, Actor, Attachment, BOT, Button, ChatId, Condition, Content, Media, MessageId, Model,
    Place, Posted, Serial, Service, TopicId, UserId, shapes, topics,
};

/// What a person wanted to act on is not there, or is already as they want it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no such chat, topic or message to change")]
pub struct Unavailable;

/// A keyboard that a message has, or once had.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keyboard {
    pub message: Arc<Posted>,
    pub buttons: Vec<Button>,
    /// It has been removed, though a slow client could still show it.
    pub removed: bool,
}

/// What a person can do to a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopicChange<'a> {
    Rename(&'a str),
    Close,
    Reopen,
    Delete,
    /// Unpins every message in it.
    Unpin,
    /// Deletes its newest message.
    DeleteMessage,
}

impl Model {
    /// The topics of `chat` with their names, oldest first.
    pub fn topics(&self, chat: ChatId) -> impl Iterator<Item = (TopicId, &str)> {
        let topics = self
            .chats
            .get(&chat)
            .into_iter()
            .flat_map(|chat| &chat.topics);
        topics.map(|(id, topic)| (*id, &*topic.name))
    }

    /// The ordinary messages shown at `place`, oldest first.
    pub fn messages(&self, place: Place) -> impl DoubleEndedIterator<Item = &Arc<Posted>> {
        let thread = self
            .chats
            .get(&place.chat)
            .into_iter()
            .flat_map(move |chat| chat.thread(place.topic));
        thread
            .filter(|m| !matches!(m.body, Body::Service { .. }))
            .map(|message| &message.posted)
    }

    /// Every keyboard ever shown in `chat` under a message that still exists, oldest first.
    pub fn keyboards(&self, chat: ChatId) -> impl DoubleEndedIterator<Item = Keyboard> {
        let messages = self
            .chats
            .get(&chat)
            .into_iter()
            .flat_map(|chat| chat.messages.values());
        messages
            .filter(|message| !message.last_buttons.is_empty())
            .map(|message| Keyboard {
                message: message.posted.clone(),
                buttons: message.last_buttons.concat(),
                removed: message.posted.buttons.is_empty(),
            })
    }

    /// The newest button with this label that the bot shows at `place` or, if `stale`, has removed.
    pub fn button(
        &self,
        place: Place,
        label: &str,
        stale: bool,
    ) -> Result<(Arc<Posted>, Button), Unavailable> {
        let found = self.keyboards(place.chat).rev().find_map(|keyboard| {
            let message = keyboard.message;
            let fits = message.from == BOT && message.place == place && keyboard.removed == stale;
            let button = keyboard.buttons.into_iter().find(|it| *it.label == *label);
            Some((message, button.filter(|_| fits)?))
        });
        found.ok_or(Unavailable)
    }

    pub(super) fn visit(&self, place: Place) -> Result<&Chat, Unavailable> {
        let chat = self
            .chats
            .get(&place.chat)
            .filter(|chat| chat.migrated_to.is_none());
        chat.filter(|chat| place.topic.is_none_or(|id| chat.topics.contains_key(&id)))
            .ok_or(Unavailable)
    }

    /// Writes a message, perhaps as a reply.
    pub fn say(
        &mut self,
        from: UserId,
        place: Place,
        text: &str,
        reply_to: Option<MessageId>,
    ) -> Result<Serial, Unavailable> {
        let posted = Posted {
            reply_to,
            ..self.visit(place)?.draft(place.topic, from, text)
        };
        Ok(self.write(
            posted,
            Body::Text {
                entities: command_entities(text),
            },
        ))
    }

    /// Writes a message of any of the kinds that a scenario can ask for.
    pub fn send_as(
        &mut self,
        form: Form,
        from: UserId,
        place: Place,
        text: &str,
    ) -> Result<Serial, Unavailable> {
        let chat = self.visit(place)?;
        let next = chat.next_message();
        let location =
            |latitude: f64| json!({"latitude": latitude, "longitude": 0.0, "live_period": 900});
        let (from, text, fields) = match form {
            Form::Text => return self.say(from, place, text, None),
            Form::Rich => (
                from,
                text,
                json!({"rich_message": {"blocks": [{"type": "paragraph", "text": text}]}}),
            ),
            Form::Reply => {
                let quoted = self
                    .messages(place)
                    .rfind(|it| !it.force_reply)
                    .map(|it| it.id);
                return self.say(from, place, text, quoted);
            }
            Form::Photo
            | Form::File
            | Form::HugeFile
            | Form::Video
            | Form::Album
            | Form::MixedAlbum => {
                let mut parts = form.attachments(next.0.unsigned_abs()).into_iter();
                let first =
                    self.attach(from, place, text, parts.next().ok_or(Unavailable)?, None)?;
                parts.try_for_each(|it| self.attach(from, place, "", it, None).map(drop))?;
                return Ok(first);
            }
            Form::Voice => (
                from,
                "",
                json!({"voice": {"file_id": "voice", "file_unique_id": "voice", "duration": 3}}),
            ),
            Form::Location => (from, "", json!({"location": location(51.0)})),
            Form::Anonymous => (
                ANONYMOUS,
                text,
                json!({"text": text, "sender_chat": shapes::chat(chat)}),
            ),
        };
        let posted = chat.draft(place.topic, from, text);
        let update = self.write(posted.clone(), Body::Other(fields));
        let (message, date) = (posted.id, self.date());
        if let Some(stored) = self.chat_mut(place.chat).messages.get_mut(&message)
            && form == Form::Location
        {
            stored.body = Body::Other(json!({"location": location(51.1)}));
            stored.edit_date = Some(date);
            let text = posted.text.clone();
            self.tell_bot(&posted, Content::Edit { message, text }, "edited_message");
        }
        Ok(update)
    }

    /// Sends photos. Several make an album, which arrives as separate messages.
    pub fn send_photos(
        &mut self,
        from: UserId,
        place: Place,
        count: usize,
        reply_to: Option<MessageId>,
    ) -> Result<Vec<Serial>, Unavailable> {
        let album = Some(self.visit(place)?.next_message().0.unsigned_abs()).filter(|_| count > 1);
        let send = |number| {
            let (media, data) = (Media::Photo, format!("photo {number} of {album:?}").into());
            self.attach(from, place, "", Attachment { media, data, album }, reply_to)
        };
        (0..count).map(send).collect()
    }

    pub(super) fn write(&mut self, posted: Posted, body: Body) -> Serial {
        let posted = self.post(Actor::User(posted.from), posted, body);
        let Posted { id, reply_to, .. } = *posted;
        let content = Content::Message {
            message: id,
            text: posted.text.clone(),
            reply_to,
        };
        self.tell_bot(&posted, content, "message")
    }

    fn tell_bot(&mut self, posted: &Posted, content: Content, kind: &str) -> Serial {
        let chat = &self.chats[&posted.place.chat];
        let parent = posted.reply_to.and_then(|id| chat.messages.get(&id));
        let for_bot = chat.kind == ChatKind::Private
            || posted.text.starts_with('/')
            || parent.is_some_and(|parent| parent.posted.from == BOT);
        let private = self.setup.privacy_mode && self.holds(Condition::Demoted);
        let payload = shapes::message(chat, posted.id);
        let arrival = Arrival::new(posted.from, posted.place, content, kind, payload);
        self.enqueue(Arrival {
            hidden: private && !for_bot,
            ..arrival
        })
    }

    /// The author changes the text of their message.
    pub fn edit(
        &mut self,
        chat: ChatId,
        message: MessageId,
        text: &str,
    ) -> Result<Serial, Unavailable> {
        let old = self.message(chat, message);
        let old = old.filter(|old| old.posted.from != BOT && matches!(old.body, Body::Text { .. }));
        let posted = Posted {
            text: text.into(),
            ..Posted::clone(&old.ok_or(Unavailable)?.posted)
        };
        self.rewrite(
            Actor::User(posted.from),
            posted.clone(),
            command_entities(text),
        );
        let content = Content::Edit {
            message,
            text: posted.text.clone(),
        };
        Ok(self.tell_bot(&posted, content, "edited_message"))
    }

    /// Deletes anybody's message. No update tells the bot.
    pub fn delete(
        &mut self,
        by: UserId,
        chat: ChatId,
        message: MessageId,
    ) -> Result<(), Unavailable> {
        let stored = self.message(chat, message);
        self.remove(
            Actor::User(by),
            stored.ok_or(Unavailable)?.posted.place,
            message,
        );
        Ok(())
    }

    /// Presses a button that the person's client shows under `message`, whether or not the
    /// message still has it. If the message is gone, the bot gets an inaccessible one.
    pub fn press(
        &mut self,
        from: UserId,
        message: &Posted,
        button: &Button,
    ) -> Result<Serial, Unavailable> {
        let callback: Arc<str> = self
            .rng
            .random_range(1u64 << 60..1 << 63)
            .to_string()
            .into();
        let chat = self.chats.get(&message.place.chat).ok_or(Unavailable)?;
        let payload = json!({
            "id": callback,
            "from": shapes::user(from),
            "chat_instance": chat.id.0.unsigned_abs().to_string(),
            "message": shapes::message(chat, message.id),
            "data": button.data,
        });
        self.callbacks.retain(|_, press| press.deadline > self.now);
        let deadline = self.now + self.setup.callback_deadline;
        self.callbacks
            .insert(callback.clone(), Callback { deadline });
        let Button { label, data } = button.clone();
        let content = Content::Press {
            callback,
            message: message.id,
            data,
            label,
        };
        Ok(self.enqueue(Arrival::new(
            from,
            message.place,
            content,
            "callback_query",
            payload,
        )))
    }

    pub fn create_topic(
        &mut self,
        by: UserId,
        chat: ChatId,
        name: &str,
    ) -> Result<TopicId, Unavailable> {
        self.chats
            .get(&chat)
            .filter(|chat| chat.has_topics())
            .ok_or(Unavailable)?;
        let name = topics::clean_name(name).ok_or(Unavailable)?;
        Ok(self.add_topic(Actor::User(by), chat, name, None))
    }

    pub fn change_topic(
        &mut self,
        by: UserId,
        chat: ChatId,
        topic: TopicId,
        change: TopicChange,
    ) -> Result<(), Unavailable> {
        let (by, place) = (Actor::User(by), Place::in_topic(chat, topic));
        let thread = self.visit(place)?.thread(place.topic);
        let pinned: Vec<_> = thread.filter(|m| m.pinned).map(|m| m.posted.id).collect();
        let changed = match change {
            TopicChange::Rename(name) => self.rename_topic(
                by,
                chat,
                topic,
                topics::clean_name(name).ok_or(Unavailable)?,
            ),
            TopicChange::Close => self.set_closed(by, chat, topic, true),
            TopicChange::Reopen => self.set_closed(by, chat, topic, false),
            TopicChange::Delete => self.delete_topic(by, chat, topic),
            TopicChange::Unpin => {
                for message in &pinned {
                    self.set_pinned(by, place, *message, false);
                }
                !pinned.is_empty()
            }
            TopicChange::DeleteMessage => {
                let newest = self.messages(place).next_back().ok_or(Unavailable)?.id;
                self.remove(by, place, newest);
                true
            }
        };
        changed.then_some(()).ok_or(Unavailable)
    }

    /// Upgrades a basic group to a supergroup, and returns that chat's new id.
    pub fn migrate(&mut self, by: UserId, old: ChatId) -> Result<ChatId, Unavailable> {
        let place = |chat| Place { chat, topic: None };
        if self.visit(place(old))?.kind != ChatKind::Group {
            return Err(Unavailable);
        }
        let (by, new) = (Actor::User(by), ChatId(old.0 - 1_000_000_000_000));
        self.chats.insert(new, Chat::new(new, ChatKind::Supergroup));
        self.announce(
            by,
            place(old),
            Service::Migrated,
            "migrate_to_chat_id",
            new.0.into(),
        );
        self.announce(
            by,
            place(new),
            Service::Migrated,
            "migrate_from_chat_id",
            old.0.into(),
        );
        self.chat_mut(old).migrated_to = Some(new);
        Ok(new)
    }

    /// Queues any Update object at all, under an id of the model's choosing.
    pub fn raw_update(&mut self, mut fields: Map<String, Value>) -> Serial {
        fields.remove("update_id");
        self.enqueue(Arrival {
            from: None,
            place: None,
            content: Content::Raw,
            fields,
            hidden: false,
        })
    }
}

fn command_entities(text: &str) -> Vec<Value> {
    let command = text
        .split(char::is_whitespace)
        .next()
        .filter(|word| word.len() > 1 && word.starts_with('/'));
    let entity = |word: &str| json!({"type": "bot_command", "offset": 0, "length": word.encode_utf16().count()});
    command.map(entity).into_iter().collect()
}

/// What kind of message a user sends.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    #[default]
    Text,
    /// A `rich_message` of one paragraph.
    Rich,
    /// With the text as its caption.
    Photo,
    /// With the text as its caption.
    File,
    /// Without the text.
    Voice,
    /// A live location, without the text. It moves once.
    Location,
    /// Text from an administrator who writes in the group's name.
    Anonymous,
    /// Text that replies to the topic's newest message.
    Reply,
    /// Three photos, of which the first has the text as its caption.
    Album,
    /// An album of a photo, with the text as its caption, and a video.
    MixedAlbum,
    /// With the text as its caption.
    Video,
    /// A file of over 20 MB, with the text as its caption.
    HugeFile,
}

impl Form {
    /// One for each message that it takes. `id` makes them unlike any others.
    pub fn attachments(self, id: u64) -> Vec<Attachment> {
        let media = match self {
            Self::Photo => vec![Media::Photo],
            Self::File => vec![Media::Document("../notes.txt".into())],
            Self::HugeFile => vec![Media::Huge],
            Self::Video => vec![Media::Video],
            Self::Album => vec![Media::Photo; 3],
            Self::MixedAlbum => vec![Media::Photo, Media::Video],
            _ => Vec::new(),
        };
        let album = Some(id).filter(|_| media.len() > 1);
        let attachment = |(number, media)| {
            // It is no text, in any encoding.
            let data = [b"\xff\xd8\0", format!("file {number} of {id}").as_bytes()]
                .concat()
                .into();
            Attachment { media, data, album }
        };
        media.into_iter().enumerate().map(attachment).collect()
    }
}
