//! The parts of an update that the gateway reads. Unknown fields are ignored.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::ids::{ChatId, MessageId, TopicId, UserId};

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
    message_thread_id: Option<TopicId>,
    #[serde(default)]
    is_topic_message: bool,
    pub reply_to_message: Option<Box<Message>>,
    pub forum_topic_created: Option<TopicName>,
    pub forum_topic_edited: Option<TopicName>,
    forum_topic_closed: Option<IgnoredAny>,
    forum_topic_reopened: Option<IgnoredAny>,
    pub pinned_message: Option<Box<Message>>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Chat {
    pub id: ChatId,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct User {
    pub id: UserId,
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

    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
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
    /// Whether `message` existed before: true of edits, presses and reactions.
    pub refers_back: bool,
    pub text: String,
}

impl Update {
    pub fn act(&self) -> Option<Act> {
        let about = |message: &Message, user, refers_back, text| Act {
            user,
            chat: message.chat.id,
            topic: message.topic(),
            message: message.message_id,
            refers_back,
            text,
        };
        if let Some(message) = self.message.as_ref().or(self.edited_message.as_ref()) {
            let text = message.text.clone().or_else(|| message.caption.clone());
            let edited = self.message.is_none();
            return Some(about(
                message,
                message.sender()?,
                edited,
                text.unwrap_or_default(),
            ));
        }
        if let Some(press) = &self.callback_query {
            let text = format!("[pressed] {}", press.data);
            return Some(about(press.message.as_ref()?, press.from.id, true, text));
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
            refers_back: true,
            text: format!("[reacted] {}", emoji.collect::<String>()),
        })
    }
}

impl Act {
    /// What follows `/name` or `/name@bot`, if this is a new message giving that command.
    pub fn command(&self, name: &str) -> Option<&str> {
        let (word, rest) = first_word(&self.text);
        let given = word.strip_prefix('/')?.split('@').next()?;
        (given == name && !self.refers_back).then_some(rest)
    }
}

pub(crate) fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}
