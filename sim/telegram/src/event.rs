//! What the Telegram model did, as typed evidence for the ledger.
//!
//! Events carry no time: whoever drains them from the model knows when they happened. A call
//! yields `CallStarted`, then its effects (each naming the call), then at most one `CallAnswered`.
//! Under a `late-effect` fault the effects come long after the caller has given up.

use std::sync::Arc;

use serde::Serialize;
use strum::Display;

use super::{Answer, Call, CallId, Caller, ChatId, MessageId, Serial, TopicId, UpdateId, UserId};

/// Who changed a chat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Actor {
    Bot { call: CallId, caller: Caller },
    User(UserId),
}

/// A chat, and a topic in it unless it is General or the chat has no topics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Place {
    pub chat: ChatId,
    pub topic: Option<TopicId>,
}

impl Place {
    pub(super) fn in_topic(chat: ChatId, topic: TopicId) -> Self {
        let topic = Some(topic);
        Self { chat, topic }
    }
}

/// One thing that happened inside Telegram.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Event {
    /// An update joined the bot's queue.
    UpdateQueued(Arc<Update>),
    /// An update never joined the queue. It has a serial; its id was not consumed.
    UpdateDropped { update: Arc<Update>, why: Dropped },
    /// A poll's answer holds these updates, though the answer may yet be lost. `repeated` of them,
    /// at the front, had been confirmed already and are offered again by a fault.
    UpdatesDelivered {
        call: CallId,
        caller: Caller,
        updates: Vec<Serial>,
        repeated: usize,
    },
    /// Updates left the queue.
    UpdatesDeleted { updates: Vec<Serial>, why: Deletion },
    /// The next update id is no longer the last plus one.
    IdsRestarted { from: UpdateId, to: UpdateId },

    /// A request arrived.
    CallStarted(Arc<Call>),
    /// Telegram is done with a request. `applied` says whether it was carried out, whatever the
    /// answer claims.
    CallAnswered {
        call: Arc<Call>,
        applied: bool,
        answer: Answer,
    },
    /// A poll found nothing and waits. Its `CallAnswered` follows its `PollEnded`.
    PollParked { call: CallId, caller: Caller },
    /// A parked poll stopped waiting.
    PollEnded {
        call: CallId,
        caller: Caller,
        why: PollEnd,
    },

    /// An ordinary message appeared. Service messages show only as updates.
    MessagePosted { by: Actor, message: Arc<Posted> },
    /// A message's text or keyboard changed; this is its new state.
    MessageEdited { by: Actor, message: Arc<Posted> },
    MessageDeleted {
        by: Actor,
        place: Place,
        message: MessageId,
    },
    /// Also reported when the message was pinned already.
    MessagePinned {
        by: Actor,
        place: Place,
        message: MessageId,
    },
    MessageUnpinned {
        by: Actor,
        place: Place,
        message: MessageId,
    },
    /// The bot acknowledged a button press.
    CallbackAnswered {
        call: CallId,
        callback: Arc<str>,
        text: Option<Arc<str>>,
    },

    TopicCreated {
        by: Actor,
        chat: ChatId,
        topic: TopicId,
        name: Arc<str>,
    },
    /// `service` is the id of the service message that announces it.
    TopicRenamed {
        by: Actor,
        chat: ChatId,
        topic: TopicId,
        name: Arc<str>,
        service: MessageId,
    },
    TopicClosed {
        by: Actor,
        chat: ChatId,
        topic: TopicId,
    },
    TopicReopened {
        by: Actor,
        chat: ChatId,
        topic: TopicId,
    },
    /// The topic is gone, with all its messages.
    TopicDeleted {
        by: Actor,
        chat: ChatId,
        topic: TopicId,
    },

    /// A lasting obstacle began or ended.
    Condition { condition: Condition, holds: bool },
}

/// An update, as queued.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Update {
    pub serial: Serial,
    pub id: UpdateId,
    /// The bot itself for echoes of its service messages. Absent for raw payloads.
    pub from: Option<UserId>,
    /// Absent for raw payloads.
    pub place: Option<Place>,
    pub content: Content,
    /// The whole Update object, byte for byte as every poll returns it.
    pub json: Arc<str>,
}

/// What an update says.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Content {
    /// `reply_to` is an explicit reply, never the topic's creation message. A photo has no text.
    Message {
        message: MessageId,
        text: Arc<str>,
        reply_to: Option<MessageId>,
    },
    Edit {
        message: MessageId,
        text: Arc<str>,
    },
    /// A button under `message` was pressed.
    Press {
        callback: Arc<str>,
        message: MessageId,
        data: Arc<str>,
        label: Arc<str>,
    },
    /// A service message.
    Service {
        message: MessageId,
        kind: Service,
    },
    /// The bot's standing in a chat changed.
    Membership,
    /// A payload that a scenario supplied.
    Raw,
}

/// What a service message announces.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Service {
    TopicCreated { name: Arc<str> },
    TopicRenamed { name: Arc<str> },
    TopicClosed,
    TopicReopened,
    Pinned { message: MessageId },
    Migrated,
}

/// Why an update was never queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Dropped {
    /// `allowed_updates` excludes its kind.
    Filtered,
    QueueFull,
    /// A scenario asked for it.
    Fault,
}

/// Why updates left the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Deletion {
    /// A poll's offset confirmed them. It may be negative.
    Offset {
        call: CallId,
        caller: Caller,
        offset: i64,
    },
    /// `deleteWebhook` or `setWebhook` with `drop_pending_updates`.
    DropPending {
        call: CallId,
        caller: Caller,
    },
    Expired,
}

/// Why a parked poll stopped waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum PollEnd {
    Woken,
    TimedOut,
    /// Another poll parked, or a webhook was set.
    Displaced,
}

/// A message as the chat shows it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Posted {
    pub place: Place,
    pub id: MessageId,
    pub from: UserId,
    /// Plain text, after markup parsing and trimming.
    pub text: Arc<str>,
    /// The inline keyboard, row by row.
    pub buttons: Vec<Vec<Button>>,
    pub force_reply: bool,
    pub reply_to: Option<MessageId>,
}

/// A button of an inline keyboard.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Button {
    pub label: Arc<str>,
    pub data: Arc<str>,
}

/// An obstacle that lasts until it is lifted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Condition {
    /// Another program polls with the same token.
    RivalPoller,
    /// Polls get 409.
    Webhook,
    /// Every call gets 401.
    TokenRevoked,
    /// The bot may send, but neither pin nor manage topics.
    Demoted,
    /// The bot may not send.
    Muted,
    /// Every call to a chat gets 403.
    Kicked,
    /// The forum's topics are switched off, so none can be created or managed.
    TopicsOff,
}
