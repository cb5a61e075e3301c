//! The parts of an update that the gateway reads. Unknown fields are ignored.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::rich;
use crate::ids::{ChatId, MessageId, TopicId, UserId};

/// The fields of a message that an agent cannot be given, and what a person calls each.
const ATTACHMENTS: [(&str, &str); 14] = [
    ("animation", "an animation"),
    ("voice", "a voice note"),
    ("audio", "an audio file"),
    ("video", "a video"),
    ("video_note", "a video note"),
    ("sticker", "a sticker"),
    ("location", "a location"),
    ("contact", "a contact"),
    ("poll", "a poll"),
    ("checklist", "a checklist"),
    ("dice", "a die"),
    ("game", "a game"),
    ("story", "a story"),
    ("paid_media", "paid media"),
];

#[derive(Debug, Deserialize)]
pub(crate) struct Update {
    pub message: Option<Message>,
    pub edited_message: Option<Message>,
    pub callback_query: Option<Press>,
    message_reaction: Option<Reaction>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Message {
    pub message_id: MessageId,
    pub chat: Chat,
    from: Option<User>,
    text: Option<String>,
    caption: Option<String>,
    rich_message: Option<Value>,
    /// One picture, in rising sizes.
    #[serde(default)]
    photo: Vec<File>,
    document: Option<File>,
    media_group_id: Option<String>,
    quote: Option<TextQuote>,
    #[serde(default)]
    date: i64,
    sender_chat: Option<Chat>,
    message_thread_id: Option<TopicId>,
    #[serde(default)]
    is_topic_message: bool,
    pub reply_to_message: Option<Box<Message>>,
    pub forum_topic_created: Option<TopicName>,
    pub forum_topic_edited: Option<TopicName>,
    forum_topic_closed: Option<IgnoredAny>,
    forum_topic_reopened: Option<IgnoredAny>,
    pub pinned_message: Option<Box<Message>>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

/// A file that Telegram holds.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct File {
    pub file_id: String,
    pub file_size: Option<usize>,
    pub file_name: Option<String>,
    pub mime_type: Option<String>,
    /// Only `getFile` gives it.
    pub file_path: Option<String>,
}

/// The part of a message that a reply singles out.
#[derive(Clone, Debug, Deserialize)]
struct TextQuote {
    text: String,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Chat {
    pub id: ChatId,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct User {
    pub id: UserId,
    pub username: Option<String>,
    #[serde(default)]
    pub has_topics_enabled: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct TopicName {
    pub name: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Press {
    pub id: String,
    from: User,
    pub message: Option<Message>,
    #[serde(default)]
    pub data: String,
}

#[derive(Debug, Deserialize)]
struct Reaction {
    chat: Chat,
    message_id: MessageId,
    user: Option<User>,
    new_reaction: Vec<Emoji>,
}

#[derive(Debug, Deserialize)]
struct Emoji {
    emoji: Option<String>,
}

impl Message {
    /// Ordinary reply threads carry a thread id too, but are not topics.
    pub fn topic(&self) -> Option<TopicId> {
        self.message_thread_id.filter(|_| self.is_topic_message)
    }

    pub fn sender(&self) -> Option<UserId> {
        self.from.as_ref().map(|user| user.id)
    }

    /// Not a caption.
    pub fn text(&self) -> Option<String> {
        (self.text.clone()).or_else(|| self.rich_message.as_ref().map(rich::plain_text))
    }

    fn attachment(&self) -> Option<&'static str> {
        let mut kinds = ATTACHMENTS.into_iter();
        let named = kinds.find_map(|(field, name)| self.others.contains_key(field).then_some(name));
        let embedded = self.rich_message.as_ref().is_some_and(rich::has_media);
        let unknown = self.caption.is_some() && self.file().is_none();
        named.or((embedded || unknown).then_some("media"))
    }

    fn file(&self) -> Option<File> {
        let photo = self.photo.last().map(|largest| File {
            file_name: Some("photo.jpg".into()),
            mime_type: Some("image/jpeg".into()),
            ..largest.clone()
        });
        photo.or_else(|| self.document.clone())
    }

    /// What it replies to. In a topic, a message that replies to nothing quotes the topic's creation.
    fn quoted(&self) -> Option<String> {
        let whole = || {
            let quoted = self
                .reply_to_message
                .as_ref()
                .filter(|it| !it.is_service())?;
            let file = || Some(format!("[{}]", quoted.file()?.file_name?));
            (quoted.text().or_else(|| quoted.caption.clone())).or_else(file)
        };
        self.quote.as_ref().map(|it| it.text.clone()).or_else(whole)
    }

    pub fn is_service(&self) -> bool {
        self.forum_topic_created.is_some()
            || self.forum_topic_edited.is_some()
            || self.forum_topic_closed.is_some()
            || self.forum_topic_reopened.is_some()
            || self.pinned_message.is_some()
    }
}

/// Something a person did, in the form in which a session could receive it.
#[derive(Clone, Debug)]
pub(crate) struct Act {
    pub user: UserId,
    pub chat: ChatId,
    pub topic: Option<TopicId>,
    pub message: MessageId,
    pub kind: ActKind,
    pub text: String,
    /// In Unix seconds, by Telegram's clock.
    pub date: i64,
    /// Of a kind that no agent can be given.
    pub attachment: Option<&'static str>,
    pub file: Option<File>,
    pub album: Option<String>,
    pub quote: Option<String>,
    /// An administrator wrote it in the group's name.
    pub anonymous: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ActKind {
    Message,
    Edit,
    /// A press or a reaction, on a message that may be anyone's.
    Gesture,
}

impl Update {
    pub fn act(&self) -> Option<Act> {
        let about = |message: &Message, user, kind, text| Act {
            user,
            chat: message.chat.id,
            topic: message.topic(),
            message: message.message_id,
            kind,
            text,
            date: message.date,
            attachment: message.attachment().filter(|_| kind == ActKind::Message),
            file: message.file().filter(|_| kind != ActKind::Gesture),
            album: message
                .media_group_id
                .clone()
                .filter(|_| kind == ActKind::Message),
            quote: message.quoted().filter(|_| kind == ActKind::Message),
            anonymous: kind == ActKind::Message
                && (message.sender_chat.as_ref()).is_some_and(|it| it.id == message.chat.id),
        };
        if let Some(message) = self.message.as_ref().or(self.edited_message.as_ref()) {
            let text = message.text().or_else(|| message.caption.clone());
            let kind = match self.message {
                Some(_) => ActKind::Message,
                None => ActKind::Edit,
            };
            return Some(about(
                message,
                message.sender()?,
                kind,
                text.unwrap_or_default(),
            ));
        }
        if let Some(press) = &self.callback_query {
            let text = format!("[pressed] {}", press.data);
            return Some(about(
                press.message.as_ref()?,
                press.from.id,
                ActKind::Gesture,
                text,
            ));
        }
        let reaction = self.message_reaction.as_ref()?;
        let emoji = reaction
            .new_reaction
            .iter()
            .filter_map(|one| one.emoji.as_deref());
        Some(Act {
            user: reaction.user.as_ref()?.id,
            chat: reaction.chat.id,
            topic: None,
            message: reaction.message_id,
            kind: ActKind::Gesture,
            text: format!("[reacted] {}", emoji.collect::<String>()),
            date: 0,
            attachment: None,
            file: None,
            album: None,
            quote: None,
            anonymous: false,
        })
    }
}

impl Act {
    pub fn is_private(&self) -> bool {
        self.chat.0 == self.user.0
    }

    /// The name in `/name` or `/name@bot`, and what follows it, unless it is for another bot.
    pub fn command(&self, bot: &str) -> Option<(&str, &str)> {
        let (word, rest) = first_word(&self.text);
        let word = word.strip_prefix('/')?;
        let (name, to) = word.split_once('@').unwrap_or((word, bot));
        (!name.is_empty() && name.chars().all(is_in_a_name) && to.eq_ignore_ascii_case(bot))
            .then_some((name, rest))
    }

    /// Whether it gives the bot a command, or mentions it.
    pub fn calls(&self, bot: &str) -> bool {
        let names = self.text.split('@').skip(1);
        let mut names = names.filter_map(|rest| rest.split(|it| !is_in_a_name(it)).next());
        self.command(bot).is_some()
            || !bot.is_empty() && names.any(|name| name.eq_ignore_ascii_case(bot))
    }
}

fn is_in_a_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

pub(crate) fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}
