//! A call to the Bot API: who made it, what it asked, what hit it, and how it was answered.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use super::{CallId, ChatId, MessageId, TopicId};

/// Who is at the other end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Caller {
    /// A client, tagged by whoever accepted its connection. A simulation uses the boot's number.
    Client(u32),
    /// The model's own rival poller.
    Rival,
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
    /// `text`, `caption`, or a topic's `name`, as sent.
    pub text: Option<Arc<str>>,
    /// `reply_markup` as sent: JSON text.
    pub markup: Option<Arc<str>>,
    /// The `document` that it uploads.
    #[serde(skip)]
    pub upload: Option<bytes::Bytes>,
    /// The message that it asks to quote.
    pub reply_to: Option<MessageId>,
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
    GetChat,
    GetChatMember,
    SendDocument,
    GetFile,
    /// A GET below `/file/`. No method of the Bot API has this name.
    DownloadFile,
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

impl Answer {
    /// Whether the same call can succeed once the bot has been given its rights.
    pub fn is_lack_of_rights(&self) -> bool {
        matches!(self, Self::Error { status, description, .. } if *status == 403 || description.contains("rights"))
    }
}
