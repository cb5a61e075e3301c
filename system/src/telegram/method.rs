//! The Bot API methods that the gateway calls, and their parameters.

use serde::Serialize;

use crate::env::Op;
use crate::ids::{ChatId, Digest, MessageId, TopicId, UpdateId, UserId, json};
use crate::markdown::Entity;

/// Named in every poll, because the bot may have inherited a narrower list.
const ALLOWED_UPDATES: &[&str] = &[
    "message",
    "edited_message",
    "callback_query",
    "message_reaction",
];

/// Serialises as the method's parameters. Absent ones are omitted: Telegram reads `null` as a word.
#[derive(Debug, Serialize, strum::IntoStaticStr)]
#[serde(untagged)]
#[strum(serialize_all = "camelCase")]
pub(crate) enum Method<'a> {
    GetMe {},
    GetChat {
        chat_id: ChatId,
    },
    GetChatMember {
        chat_id: ChatId,
        user_id: UserId,
    },
    GetUpdates {
        #[serde(skip_serializing_if = "Option::is_none")]
        offset: Option<UpdateId>,
        limit: usize,
        timeout: u64,
        allowed_updates: &'static [&'static str],
    },
    SendMessage {
        chat_id: ChatId,
        #[serde(skip_serializing_if = "Option::is_none")]
        message_thread_id: Option<TopicId>,
        text: &'a str,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        entities: &'a [Entity],
        #[serde(skip_serializing_if = "Option::is_none")]
        reply_markup: Option<&'a Markup>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reply_parameters: Option<Quote>,
    },
    SendDocument {
        chat_id: ChatId,
        #[serde(skip_serializing_if = "Option::is_none")]
        message_thread_id: Option<TopicId>,
        caption: &'a str,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        caption_entities: &'a [Entity],
        #[serde(skip)]
        document: &'a str,
    },
    SendChatAction {
        chat_id: ChatId,
        #[serde(skip_serializing_if = "Option::is_none")]
        message_thread_id: Option<TopicId>,
        action: &'static str,
    },
    EditMessageText {
        chat_id: ChatId,
        message_id: MessageId,
        text: &'a str,
    },
    SetMyCommands {
        commands: &'a serde_json::Value,
        scope: &'a serde_json::Value,
    },
    GetFile {
        file_id: &'a str,
    },
    CreateForumTopic {
        chat_id: ChatId,
        name: &'a str,
    },
    EditForumTopic {
        chat_id: ChatId,
        message_thread_id: TopicId,
        name: &'a str,
    },
    CloseForumTopic {
        chat_id: ChatId,
        message_thread_id: TopicId,
    },
    PinChatMessage {
        chat_id: ChatId,
        message_id: MessageId,
        disable_notification: bool,
    },
    /// Without a markup, this removes the keyboard.
    EditMessageReplyMarkup {
        chat_id: ChatId,
        message_id: MessageId,
    },
    AnswerCallbackQuery {
        callback_query_id: &'a str,
        text: &'a str,
    },
}

impl Method<'_> {
    pub fn get_updates(offset: Option<UpdateId>, limit: usize, timeout: u64) -> Self {
        Self::GetUpdates {
            offset,
            limit,
            timeout,
            allowed_updates: ALLOWED_UPDATES,
        }
    }

    /// The request's content type and body.
    pub fn encoded(&self) -> (String, String) {
        let Self::SendDocument { document, .. } = self else {
            return ("application/json".into(), json(self));
        };
        // No text holds its own digest.
        let boundary = Digest::of(&(self, document));
        let part = |names: &str, value: &str| {
            format!("--{boundary}\r\nContent-Disposition: form-data; {names}\r\n\r\n{value}\r\n")
        };
        let (fields, mut body) = (serde_json::json!(self), String::new());
        for (name, value) in fields.as_object().into_iter().flatten() {
            let value = value.as_str().map_or_else(|| json(value), Into::into);
            body += &part(&format!("name=\"{name}\""), &value);
        }
        body += &part(r#"name="document"; filename="reply.md""#, document);
        body += &format!("--{boundary}--\r\n");
        (format!("multipart/form-data; boundary={boundary}"), body)
    }

    pub fn op(&self) -> Op {
        match self {
            // Only `setup` asks about a chat, and no node.
            Self::GetMe {} | Self::GetChat { .. } | Self::GetChatMember { .. } => Op::GetMe,
            Self::GetUpdates { .. } => Op::GetUpdates,
            Self::SendMessage { .. } => Op::SendMessage,
            Self::SendDocument { .. } => Op::SendDocument,
            Self::SendChatAction { .. } => Op::SendChatAction,
            Self::EditMessageText { .. } => Op::EditMessageText,
            Self::SetMyCommands { .. } => Op::SetMyCommands,
            Self::GetFile { .. } => Op::GetFile,
            Self::CreateForumTopic { .. } => Op::CreateForumTopic,
            Self::EditForumTopic { .. } => Op::EditForumTopic,
            Self::CloseForumTopic { .. } => Op::CloseForumTopic,
            Self::PinChatMessage { .. } => Op::PinChatMessage,
            Self::EditMessageReplyMarkup { .. } => Op::EditMessageReplyMarkup,
            Self::AnswerCallbackQuery { .. } => Op::AnswerCallbackQuery,
        }
    }

    /// Whether it adds a message to the chat, be it a service message.
    pub fn posts(&self) -> bool {
        matches!(
            self,
            Self::SendMessage { .. }
                | Self::SendDocument { .. }
                | Self::CreateForumTopic { .. }
                | Self::EditForumTopic { .. }
                | Self::CloseForumTopic { .. }
                | Self::PinChatMessage { .. }
        )
    }

    pub fn chat(&self) -> Option<ChatId> {
        match self {
            Self::GetMe {}
            | Self::GetUpdates { .. }
            | Self::AnswerCallbackQuery { .. }
            | Self::SetMyCommands { .. }
            | Self::GetFile { .. } => None,
            Self::GetChat { chat_id }
            | Self::GetChatMember { chat_id, .. }
            | Self::SendMessage { chat_id, .. }
            | Self::SendDocument { chat_id, .. }
            | Self::SendChatAction { chat_id, .. }
            | Self::EditMessageText { chat_id, .. }
            | Self::CreateForumTopic { chat_id, .. }
            | Self::EditForumTopic { chat_id, .. }
            | Self::CloseForumTopic { chat_id, .. }
            | Self::PinChatMessage { chat_id, .. }
            | Self::EditMessageReplyMarkup { chat_id, .. } => Some(*chat_id),
        }
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Quote {
    message_id: MessageId,
    allow_sending_without_reply: bool,
}

impl Quote {
    /// The message may have been deleted since.
    pub fn of(message_id: MessageId) -> Self {
        Self {
            message_id,
            allow_sending_without_reply: true,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Markup {
    InlineKeyboard(Vec<[Button; 1]>),
    ForceReply(bool),
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Button {
    text: String,
    callback_data: String,
}

impl Markup {
    /// One button a row, from labels and their data.
    pub fn keyboard(buttons: impl Iterator<Item = (String, String)>) -> Self {
        let rows = buttons.map(|(text, callback_data)| {
            [Button {
                text,
                callback_data,
            }]
        });
        Self::InlineKeyboard(rows.collect())
    }
}
