//! Forum topics, and the service messages that announce changes.

use std::sync::Arc;

use serde_json::{Value, json};

use super::chat::{Body, Chat, ChatKind, Topic};
use super::model::Request;
use super::polling::Arrival;
use super::response::{Failure, Outcome, Success};
use super::{
    Actor, BOT, ChatId, Condition, Content, Event, Method, Model, Place, Service, TopicId, UserId,
    markup, shapes,
};

const MAX_NAME: usize = 128;
const DEFAULT_ICON_COLOR: i64 = 0x6FB9F0;

/// A name as Telegram stores it, unless it is blank.
pub(super) fn clean_name(name: &str) -> Option<Arc<str>> {
    let name = markup::cleaned(name);
    let truncated: String = name.trim().chars().take(MAX_NAME).collect();
    let words: Vec<&str> = truncated
        .split([' ', '\n'])
        .filter(|word| !word.is_empty())
        .collect();
    (!markup::is_empty(&truncated)).then(|| words.join(" ").into())
}

fn required_name(name: Option<&str>) -> Result<Arc<str>, Failure> {
    name.and_then(clean_name)
        .ok_or_else(|| Failure::bad("name must be non-empty"))
}

impl Model {
    pub(super) fn offers_topics(&self, chat: &Chat) -> bool {
        chat.has_topics() && !self.holds(Condition::TopicsOff)
    }

    /// The chat, or a member of it. People are all administrators, and are not told apart.
    pub(super) fn describe_chat(&self, request: &Request) -> Outcome {
        let chat = self.reach(request)?;
        if request.call.method == Method::GetChat {
            return Success::of(shapes::chat_in_full(chat, self.offers_topics(chat)));
        }
        let id = request.params.integer("user_id").map(UserId);
        let id = id.ok_or_else(|| Failure::bad("invalid user_id specified"))?;
        let mut member = shapes::member(match id {
            _ if chat.kind == ChatKind::Private => "member",
            BOT => self.standing(),
            _ => "administrator",
        });
        member["user"] = shapes::user(id);
        Success::of(member)
    }

    pub(super) fn create_forum_topic(&mut self, request: &Request) -> Outcome {
        let chat = self.reach(request)?;
        if !self.offers_topics(chat) {
            return Err(Failure::bad("the chat is not a forum"));
        }
        self.require_rights(chat, "create a topic")?;
        let name = required_name(request.params.text("name"))?;
        let color = request.params.integer("icon_color");
        let topic = self.add_topic(request.actor(), chat.id, name.clone(), color);
        let color = color.unwrap_or(DEFAULT_ICON_COLOR);
        Success::of(json!({"message_thread_id": topic, "name": name, "icon_color": color}))
    }

    /// Edits, closes, reopens or deletes.
    pub(super) fn manage_forum_topic(&mut self, request: &Request) -> Outcome {
        let (method, params) = (request.call.method, &request.params);
        let chat = self.reach(request)?;
        let toggles = matches!(method, Method::CloseForumTopic | Method::ReopenForumTopic);
        if !self.offers_topics(chat) || (toggles && chat.kind == ChatKind::Private) {
            return Err(Failure::bad("the chat is not a forum"));
        }
        let right = match method {
            Method::EditForumTopic => "edit the topic",
            Method::DeleteForumTopic => "delete the topic",
            _ => "close or open the topic",
        };
        let topic = request.call.topic.and_then(|id| chat.topics.get(&id));
        let own = method != Method::DeleteForumTopic && topic.is_some_and(|it| it.made_by_bot);
        if !own || self.holds(Condition::Muted) {
            self.require_rights(chat, right)?;
        }
        let icon = params.text("icon_custom_emoji_id");
        if method == Method::EditForumTopic && params.text("name").or(icon).is_none() {
            return Success::of(true);
        }
        let topic = request.call.topic.filter(|id| chat.topics.contains_key(id));
        let topic = topic.ok_or_else(|| Failure::bad("TOPIC_ID_INVALID"))?;
        let (by, chat) = (request.actor(), chat.id);
        let changed = match (method, params.text("name")) {
            (Method::EditForumTopic, None) => true,
            (Method::EditForumTopic, name) => {
                self.rename_topic(by, chat, topic, required_name(name)?)
            }
            (Method::DeleteForumTopic, _) => self.delete_topic(by, chat, topic),
            _ => self.set_closed(by, chat, topic, method == Method::CloseForumTopic),
        };
        if changed {
            Success::of(true)
        } else {
            Err(Failure::bad("TOPIC_NOT_MODIFIED"))
        }
    }

    pub(super) fn add_topic(
        &mut self,
        by: Actor,
        chat: ChatId,
        name: Arc<str>,
        color: Option<i64>,
    ) -> TopicId {
        let stored = self.chat_mut(chat);
        let topic = TopicId(stored.next_message().0);
        stored.topics.insert(
            topic,
            Topic {
                name: name.clone(),
                closed: false,
                made_by_bot: matches!(by, Actor::Bot { .. }),
            },
        );
        self.emit(Event::TopicCreated {
            by,
            chat,
            topic,
            name: name.clone(),
        });
        let shape = json!({"name": name, "icon_color": color.unwrap_or(DEFAULT_ICON_COLOR)});
        let place = Place::in_topic(chat, topic);
        self.announce(
            by,
            place,
            Service::TopicCreated { name },
            "forum_topic_created",
            shape,
        );
        topic
    }

    /// Like the next two, says whether anything changed.
    pub(super) fn rename_topic(
        &mut self,
        by: Actor,
        chat: ChatId,
        topic: TopicId,
        name: Arc<str>,
    ) -> bool {
        let stored = self.chat_mut(chat);
        let service = stored.next_message();
        let Some(stored) = stored
            .topics
            .get_mut(&topic)
            .filter(|stored| stored.name != name)
        else {
            return false;
        };
        stored.name = name.clone();
        self.emit(Event::TopicRenamed {
            by,
            chat,
            topic,
            name: name.clone(),
            service,
        });
        let (place, shape) = (Place::in_topic(chat, topic), json!({"name": name}));
        self.announce(
            by,
            place,
            Service::TopicRenamed { name },
            "forum_topic_edited",
            shape,
        );
        true
    }

    pub(super) fn set_closed(
        &mut self,
        by: Actor,
        chat: ChatId,
        topic: TopicId,
        closed: bool,
    ) -> bool {
        let stored = self.chat_mut(chat).topics.get_mut(&topic);
        let Some(stored) = stored.filter(|stored| stored.closed != closed) else {
            return false;
        };
        stored.closed = closed;
        let (event, kind, field) = if closed {
            (
                Event::TopicClosed { by, chat, topic },
                Service::TopicClosed,
                "forum_topic_closed",
            )
        } else {
            (
                Event::TopicReopened { by, chat, topic },
                Service::TopicReopened,
                "forum_topic_reopened",
            )
        };
        self.emit(event);
        self.announce(by, Place::in_topic(chat, topic), kind, field, json!({}));
        true
    }

    /// No update tells the bot.
    pub(super) fn delete_topic(&mut self, by: Actor, chat: ChatId, topic: TopicId) -> bool {
        let now = self.now;
        let stored = self.chat_mut(chat);
        if stored.topics.remove(&topic).is_none() {
            return false;
        }
        stored.deleted_topics.insert(topic, now);
        stored
            .messages
            .retain(|_, message| message.posted.place.topic != Some(topic));
        self.emit(Event::TopicDeleted { by, chat, topic });
        true
    }

    /// Posts a service message. The bot hears of its own too.
    pub(super) fn announce(
        &mut self,
        by: Actor,
        place: Place,
        kind: Service,
        field: &'static str,
        value: Value,
    ) {
        let from = match by {
            Actor::Bot { .. } => BOT,
            Actor::User(user) => user,
        };
        let date = self.date();
        let chat = self.chat_mut(place.chat);
        let message = chat
            .add(
                chat.draft(place.topic, from, ""),
                Body::Service { field, value },
                date,
            )
            .id;
        let payload = shapes::message(chat, message);
        self.enqueue(Arrival::new(
            from,
            place,
            Content::Service { message, kind },
            "message",
            payload,
        ));
    }
}
