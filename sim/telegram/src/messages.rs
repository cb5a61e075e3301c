//! The methods that send, edit and pin messages and answer presses.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::chat::{Body, Chat, ChatKind, GENERAL, Topic};
use super::model::Request;
use super::response::{Failure, Outcome, Success};
use super::{
    Actor, BOT, ChatId, Condition, Event, MessageId, Method, Model, Params, Place, Posted, Service,
    TopicId, keyboard, markup, shapes,
};

const MAX_CALLBACK_TEXT: usize = 200;
/// How long the server believes that a topic it has seen still exists.
const TOPIC_CACHE: Duration = Duration::from_secs(60);
const NOT_MODIFIED: &str = "message is not modified: specified new message content and reply \
    markup are exactly the same as a current content and reply markup of the message";
const CHAT_ACTIONS: [&str; 11] = [
    "typing",
    "upload_photo",
    "record_video",
    "upload_video",
    "record_voice",
    "upload_voice",
    "upload_document",
    "choose_sticker",
    "find_location",
    "record_video_note",
    "upload_video_note",
];

/// A press that has not been answered.
pub(super) struct Callback {
    pub deadline: Duration,
}

impl Model {
    /// The chat that a call names, if the bot can reach it.
    pub(super) fn reach(&self, request: &Request) -> Result<&Chat, Failure> {
        request
            .params
            .text("chat_id")
            .ok_or_else(|| Failure::bad("chat_id is empty"))?;
        let chat = request.call.chat.and_then(|id| self.chats.get(&id));
        let chat = chat.ok_or_else(|| Failure::bad("chat not found"))?;
        if let Some(successor) = chat.migrated_to {
            return Err(Failure::migrated(successor.0));
        }
        match chat.kind {
            _ if !self.holds(Condition::Kicked) => Ok(chat),
            ChatKind::Private => Err(Failure::forbidden("bot was blocked by the user")),
            ChatKind::Group => Err(Failure::forbidden("bot was kicked from the group chat")),
            _ => Err(Failure::forbidden(
                "bot was kicked from the supergroup chat",
            )),
        }
    }

    /// Refuses with "not enough rights to `what`" unless the bot administers the chat.
    pub(super) fn require_rights(&self, chat: &Chat, what: &str) -> Result<(), Failure> {
        let limited = self.holds(Condition::Demoted) || self.holds(Condition::Muted);
        if limited && chat.kind != ChatKind::Private {
            return Err(Failure::bad(format_args!("not enough rights to {what}")));
        }
        Ok(())
    }

    pub(super) fn chat_mut(&mut self, id: ChatId) -> &mut Chat {
        self.chats
            .get_mut(&id)
            .expect("callers look the chat up first")
    }

    pub(super) fn send_message(&mut self, request: &Request) -> Outcome {
        let params = &request.params;
        let chat = self.reach(request)?;
        let text = markup::of(params, "text", "message is too long")?;
        let markup = keyboard::parse(params.text("reply_markup"))?;
        if self.holds(Condition::Muted) {
            self.require_rights(chat, "send text messages to the chat")?;
        }
        let topic = self.destination(chat, request.call.topic)?;
        let posted = Posted {
            buttons: markup.buttons,
            force_reply: markup.force_reply,
            reply_to: reply_target(chat, params)?,
            ..chat.draft(topic, BOT, &text.text)
        };
        let message = self.post(
            request.actor(),
            posted,
            Body::Text {
                entities: text.entities,
            },
        );
        self.show_keyboard(message.place.chat, message.id, markup.rows)
    }

    /// Puts a keyboard under one of the bot's messages, and answers with that message.
    pub(super) fn show_keyboard(
        &mut self,
        chat: ChatId,
        id: MessageId,
        rows: keyboard::Rows,
    ) -> Outcome {
        let chat = self.chat_mut(chat);
        if let Some(message) = chat.messages.get_mut(&id) {
            message.keyboard = rows;
        }
        Success::of(shapes::message(chat, id))
    }

    pub(super) fn post(&mut self, by: Actor, posted: Posted, body: Body) -> Arc<Posted> {
        let date = self.date();
        let message = self.chat_mut(posted.place.chat).add(posted, body, date);
        self.emit(Event::MessagePosted {
            by,
            message: message.clone(),
        });
        message
    }

    /// The topic that a send lands in.
    pub(super) fn destination(
        &self,
        chat: &Chat,
        asked: Option<TopicId>,
    ) -> Result<Option<TopicId>, Failure> {
        let Some(id) = asked.filter(|_| self.offers_topics(chat)) else {
            return Ok(None);
        };
        let may_intrude = |topic: &Topic| {
            self.setup.writes_in_closed_topics
                && (topic.made_by_bot || !self.holds(Condition::Demoted))
        };
        let orphans_land = chat.kind == ChatKind::Private && self.setup.misplaces_orphans;
        match (chat.topics.get(&id), chat.deleted_topics.get(&id)) {
            (Some(topic), _) if topic.closed && !may_intrude(topic) => {
                Err(Failure::bad("TOPIC_CLOSED"))
            }
            (Some(_), _) => Ok(Some(id)),
            (None, Some(_)) if orphans_land => Ok(None),
            (None, Some(at)) if self.now - *at < TOPIC_CACHE => Err(Failure::bad("TOPIC_DELETED")),
            (None, _) => Err(Failure::bad("message thread not found")),
        }
    }

    pub(super) fn edit_message(&mut self, request: &Request) -> Outcome {
        let params = &request.params;
        let chat = self.reach(request)?;
        let text = (request.call.method == Method::EditMessageText)
            .then(|| markup::of(params, "text", "MESSAGE_TOO_LONG"))
            .transpose()?;
        let markup = keyboard::parse(params.text("reply_markup"))?;
        let found = request.call.message.and_then(|id| chat.messages.get(&id));
        let old = found.ok_or_else(|| Failure::bad("message to edit not found"))?;
        let old_entities = match &old.body {
            Body::Other(_) if text.is_some() => {
                return Err(Failure::bad("there is no text in the message to edit"));
            }
            Body::Text { entities } if old.posted.from == BOT && !old.posted.force_reply => {
                entities
            }
            _ => return Err(Failure::bad("message can't be edited")),
        };
        let (text, entities) = match text {
            Some(new) => (new.text.into(), new.entities),
            None => (old.posted.text.clone(), old_entities.clone()),
        };
        let posted = Posted {
            text,
            buttons: markup.buttons,
            ..Posted::clone(&old.posted)
        };
        if posted == *old.posted && entities == *old_entities && markup.rows == old.keyboard {
            return Err(Failure::bad(NOT_MODIFIED));
        }
        let (chat, id) = (chat.id, posted.id);
        self.rewrite(request.actor(), posted, entities);
        self.show_keyboard(chat, id, markup.rows)
    }

    pub(super) fn rewrite(&mut self, by: Actor, posted: Posted, entities: Vec<Value>) {
        let (date, posted) = (self.date(), Arc::new(posted));
        if let Some(message) = self
            .chat_mut(posted.place.chat)
            .messages
            .get_mut(&posted.id)
        {
            if !posted.buttons.is_empty() {
                message.last_buttons = posted.buttons.clone();
            }
            message.posted = posted.clone();
            message.body = Body::Text { entities };
            message.edit_date = Some(date);
            self.emit(Event::MessageEdited {
                by,
                message: posted,
            });
        }
    }

    /// Where the message that a call names is, or "message to `verb` not found".
    fn locate(&self, request: &Request, verb: &str) -> Result<(Place, MessageId), Failure> {
        let chat = self.reach(request)?;
        let message = match request.call.message {
            Some(id) => chat.messages.get(&id),
            None if verb == "unpin" => chat.messages.values().rfind(|message| message.pinned),
            None => None,
        };
        let message =
            message.ok_or_else(|| Failure::bad(format_args!("message to {verb} not found")))?;
        Ok((message.posted.place, message.posted.id))
    }

    pub(super) fn delete_message(&mut self, request: &Request) -> Outcome {
        let (place, message) = self.locate(request, "delete")?;
        self.remove(request.actor(), place, message);
        Success::of(true)
    }

    pub(super) fn remove(&mut self, by: Actor, place: Place, message: MessageId) {
        self.chat_mut(place.chat).messages.remove(&message);
        self.emit(Event::MessageDeleted { by, place, message });
    }

    pub(super) fn pin_message(&mut self, request: &Request) -> Outcome {
        self.require_rights(self.reach(request)?, "manage pinned messages in the chat")?;
        let (place, message) = self.locate(request, "pin")?;
        self.set_pinned(request.actor(), place, message, true);
        Success::of(true)
    }

    pub(super) fn unpin_message(&mut self, request: &Request) -> Outcome {
        self.require_rights(self.reach(request)?, "manage pinned messages in the chat")?;
        let (place, message) = self.locate(request, "unpin")?;
        self.set_pinned(request.actor(), place, message, false);
        Success::of(true)
    }

    pub(super) fn set_pinned(&mut self, by: Actor, place: Place, message: MessageId, pinned: bool) {
        let chat = self.chat_mut(place.chat);
        let Some(stored) = chat.messages.get_mut(&message) else {
            return;
        };
        let was_pinned = std::mem::replace(&mut stored.pinned, pinned);
        if !pinned {
            return self.emit(Event::MessageUnpinned { by, place, message });
        }
        let shape = shapes::bare_message(chat, &chat.messages[&message]);
        self.emit(Event::MessagePinned { by, place, message });
        if !was_pinned {
            self.announce(
                by,
                place,
                Service::Pinned { message },
                "pinned_message",
                shape,
            );
        }
    }

    pub(super) fn answer_callback(&mut self, request: &Request) -> Outcome {
        let text = request.call.text.clone();
        if text
            .as_ref()
            .is_some_and(|text| text.chars().count() > MAX_CALLBACK_TEXT)
        {
            return Err(Failure::bad("MESSAGE_TOO_LONG"));
        }
        let id = request.params.text("callback_query_id").unwrap_or_default();
        let press = self
            .callbacks
            .remove_entry(id)
            .filter(|(_, press)| self.now < press.deadline);
        let (callback, _) = press.ok_or_else(|| {
            Failure::bad("query is too old and response timeout expired or query ID is invalid")
        })?;
        self.emit(Event::CallbackAnswered {
            call: request.call.id,
            callback,
            text,
        });
        Success::of(true)
    }

    /// Succeeds for deleted topics too, so it proves nothing about one.
    pub(super) fn send_chat_action(&self, request: &Request) -> Outcome {
        let chat = self.reach(request)?;
        if !CHAT_ACTIONS.contains(&request.params.text("action").unwrap_or_default()) {
            return Err(Failure::bad("wrong parameter action in request"));
        }
        let existed = |id| {
            id == GENERAL || chat.topics.contains_key(&id) || chat.deleted_topics.contains_key(&id)
        };
        if chat.has_topics() && !request.call.topic.is_none_or(existed) {
            return Err(Failure::bad("message thread not found"));
        }
        Success::of(true)
    }
}

/// The message that a send quotes, and whether it may be missing. Many libraries still send
/// `reply_to_message_id`, which `reply_parameters` replaced.
pub(super) fn quoting(params: &Params) -> Result<Option<(MessageId, bool)>, Failure> {
    let nested = params
        .text("reply_parameters")
        .map(Params::from_json)
        .transpose();
    let nested = nested.map_err(|_| Failure::bad("can't parse reply parameters JSON object"))?;
    let (parameters, target) = match (&nested, params.integer("reply_to_message_id")) {
        (Some(nested), _) => (nested, nested.integer("message_id").unwrap_or(0)),
        (None, None | Some(0)) => return Ok(None),
        (None, Some(id)) => (params, id),
    };
    let optional = parameters.flag("allow_sending_without_reply");
    Ok(Some((MessageId(target), optional)))
}

pub(super) fn reply_target(chat: &Chat, params: &Params) -> Result<Option<MessageId>, Failure> {
    match quoting(params)? {
        Some((id, _)) if chat.messages.contains_key(&id) => Ok(Some(id)),
        Some((_, false)) => Err(Failure::bad("message to be replied not found")),
        _ => Ok(None),
    }
}
