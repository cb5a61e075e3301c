//! What a chat holds: its messages, topics and pins.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::keyboard::Rows;
use super::{Button, ChatId, MessageId, Place, Posted, TopicId, UserId};

/// The topic that every forum has. Its messages name no topic.
pub(super) const GENERAL: TopicId = TopicId(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ChatKind {
    Private,
    Group,
    Supergroup,
    Forum,
}

pub(super) struct Chat {
    pub id: ChatId,
    pub kind: ChatKind,
    pub migrated_to: Option<ChatId>,
    pub messages: BTreeMap<MessageId, Message>,
    pub topics: BTreeMap<TopicId, Topic>,
    /// When each deleted topic went.
    pub deleted_topics: BTreeMap<TopicId, Duration>,
    /// When the bot posted, within the last minute.
    pub bot_posts: Vec<Duration>,
    last_message: i64,
}

pub(super) struct Topic {
    pub name: Arc<str>,
    pub closed: bool,
    pub made_by_bot: bool,
}

#[derive(Clone)]
pub(super) struct Message {
    pub posted: Arc<Posted>,
    pub body: Body,
    /// Unix seconds.
    pub date: u64,
    pub edit_date: Option<u64>,
    pub pinned: bool,
    /// As the bot sent it. Only the buttons that call the bot back are also in `posted`.
    pub keyboard: Rows,
    /// The last keyboard it had, which a slow client may still show.
    pub last_buttons: Vec<Vec<Button>>,
}

#[derive(Clone)]
pub(super) enum Body {
    Text {
        entities: Vec<Value>,
    },
    /// Any other ordinary message, by the fields that it has in place of `text`.
    Other(Value),
    /// `field` and `value` are how the Message object announces it.
    Service {
        field: &'static str,
        value: Value,
    },
}

impl Chat {
    pub fn new(id: ChatId, kind: ChatKind) -> Self {
        Self {
            id,
            kind,
            migrated_to: None,
            messages: BTreeMap::new(),
            topics: BTreeMap::new(),
            deleted_topics: BTreeMap::new(),
            bot_posts: Vec::new(),
            last_message: GENERAL.0,
        }
    }

    pub fn has_topics(&self) -> bool {
        matches!(self.kind, ChatKind::Forum | ChatKind::Private)
    }

    /// The id that the next message will get.
    pub fn next_message(&self) -> MessageId {
        MessageId(self.last_message + 1)
    }

    /// A bare message under the next id, to be filled in and given to [`Chat::add`].
    pub fn draft(&self, topic: Option<TopicId>, from: UserId, text: &str) -> Posted {
        Posted {
            place: Place {
                chat: self.id,
                topic,
            },
            id: self.next_message(),
            from,
            text: text.into(),
            buttons: Vec::new(),
            force_reply: false,
            reply_to: None,
        }
    }

    pub fn add(&mut self, posted: Posted, body: Body, date: u64) -> Arc<Posted> {
        self.last_message = posted.id.0;
        let posted = Arc::new(posted);
        let message = Message {
            posted: posted.clone(),
            body,
            date,
            edit_date: None,
            pinned: false,
            keyboard: Rows::new(),
            last_buttons: posted.buttons.clone(),
        };
        self.messages.insert(posted.id, message);
        posted
    }

    /// The messages of one topic, oldest first.
    pub fn thread(&self, topic: Option<TopicId>) -> impl DoubleEndedIterator<Item = &Message> {
        self.messages
            .values()
            .filter(move |message| message.posted.place.topic == topic)
    }
}
