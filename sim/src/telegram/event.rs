//! What the Telegram model did, as typed evidence for the ledger.
//!
//! Events carry no time: whoever drains them from the model knows when they happened. A call
//! yields `CallStarted`, then its effects (each naming the call), then at most one `CallAnswered`.
//! Under a `late-effect` fault the effects come long after the caller has given up.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $inner);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id!(
    /// The model's own number for an update. Unlike an update id it is never reused.
    Serial(u64)
);
id!(
    /// The `update_id` that bots see.
    UpdateId(i64)
);
id!(
    /// Numbers calls in order of arrival.
    CallId(u64)
);
id!(
    /// A chat's id.
    ChatId(i64)
);
id!(
    /// A person's or a bot's id.
    UserId(i64)
);
id!(
    /// A message's id, unique within its chat.
    MessageId(i64)
);
id!(
    /// A `message_thread_id`: the id of the topic's creation message.
    TopicId(i64)
);

/// Who is at the other end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Caller {
    /// A client, tagged by whoever accepted its connection. A simulation uses the boot's number.
    Client(u32),
    /// The model's own rival poller.
    Rival,
}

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

/// A request, with the parameters that checkers care about.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Call {
    pub id: CallId,
    pub caller: Caller,
    pub method: Method,
    pub chat: Option<ChatId>,
    /// `message_thread_id`, or else the topic that holds `message`.
    pub topic: Option<TopicId>,
    /// `message_id`.
    pub message: Option<MessageId>,
    /// `text`, or a topic's `name`, as sent.
    pub text: Option<Arc<str>>,
    /// `reply_markup` as sent: JSON text.
    pub markup: Option<Arc<str>>,
    pub offset: Option<i64>,
    /// Whether `allowed_updates` was given.
    pub names_updates: bool,
    /// The fault that hit this very call.
    pub fault: Option<ApiFault>,
}

/// The methods that the model serves. Names parse without regard to case.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase", ascii_case_insensitive)]
pub enum Method {
    GetMe,
    GetUpdates,
    GetWebhookInfo,
    SetWebhook,
    DeleteWebhook,
    SendMessage,
    EditMessageText,
    EditMessageReplyMarkup,
    DeleteMessage,
    AnswerCallbackQuery,
    PinChatMessage,
    UnpinChatMessage,
    SendChatAction,
    CreateForumTopic,
    EditForumTopic,
    CloseForumTopic,
    ReopenForumTopic,
    DeleteForumTopic,
    SetMyCommands,
    GetMyCommands,
    DeleteMyCommands,
}

/// A fault that hits single calls.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ApiFault {
    /// The connection is refused, so the request never arrives.
    Refused,
    /// No effect; a definite 400 with a description that no client knows.
    Rejected,
    /// No effect and no answer.
    Hang,
    /// The effect, and no answer.
    LostResponse,
    /// The effect, and an answer that breaks off halfway.
    Truncated,
    /// The effect and its answer, both after the caller's timeout.
    LateEffect,
    /// No effect; a 500 in JSON or a 502 in HTML.
    #[serde(rename = "5xx")]
    #[strum(serialize = "5xx")]
    ServerError,
    #[serde(rename = "5xx-after-effect")]
    #[strum(serialize = "5xx-after-effect")]
    ServerErrorAfterEffect,
    /// No effect; a 429, as for every call to that chat until the wait has passed.
    Flood,
    /// The effect, then a 429 all the same.
    FloodAfterEffect,
}

/// What the caller was told.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Answer {
    Ok,
    /// Any other status. A 429 has `retry_after`.
    Error {
        status: u16,
        description: Arc<str>,
        retry_after: Option<Duration>,
    },
    /// Nothing, or only part of an answer.
    Lost,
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
}
