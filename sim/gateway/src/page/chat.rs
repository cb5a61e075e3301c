//! Everything that people saw change in Telegram, from which the page shows the chat at any moment.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    ledger::{self, Index, Ledger, masked},
    telegram::{Actor, ChatId, Content, Event, MessageId, Place, Posted, TopicId},
};

#[derive(Default)]
struct Chat {
    rooms: Vec<Room>,
    positions: BTreeMap<Place, usize>,
}

/// A topic, or a chat without topics.
#[derive(Serialize)]
struct Room {
    /// The last that it had.
    name: String,
    changes: Vec<Change>,
}

#[derive(Serialize)]
struct Change {
    event: Index,
    #[serde(flatten)]
    what: What,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum What {
    /// A new message, or the new state of an edited one.
    Message {
        id: MessageId,
        bot: bool,
        text: String,
        buttons: Vec<String>,
    },
    Deletion {
        id: MessageId,
    },
    Notice {
        text: String,
    },
}

pub(super) fn replay(ledger: &Ledger) -> Vec<serde_json::Value> {
    let mut chat = Chat::default();
    for (index, entry) in ledger.entries().iter().enumerate() {
        let ledger::Event::Telegram(event) = &entry.event else {
            continue;
        };
        let Some((place, what)) = change(event) else {
            continue;
        };
        let room = chat.room(place);
        room.changes.push(Change { event: index, what });
        if let Event::TopicCreated { name, topic, .. } | Event::TopicRenamed { name, topic, .. } =
            event
        {
            room.name = format!("{} (topic {topic})", masked(name));
        }
    }
    chat.rooms
        .iter()
        .map(|room| serde_json::json!(room))
        .collect()
}

impl Chat {
    fn room(&mut self, place: Place) -> &mut Room {
        let position = *self.positions.entry(place).or_insert_with(|| {
            self.rooms.push(Room {
                name: format!("chat {}", place.chat),
                changes: Vec::new(),
            });
            self.rooms.len() - 1
        });
        &mut self.rooms[position]
    }
}

fn change(event: &Event) -> Option<(Place, What)> {
    let notice = |place: Place, text: &str| Some((place, What::Notice { text: masked(text) }));
    let in_topic = |chat: &ChatId, topic: &TopicId, text: &str| {
        let (chat, topic) = (*chat, Some(*topic));
        notice(Place { chat, topic }, text)
    };
    match event {
        Event::MessagePosted { by, message } | Event::MessageEdited { by, message } => {
            Some((message.place, shown(*by, message)))
        }
        Event::MessageDeleted { place, message, .. } => {
            Some((*place, What::Deletion { id: *message }))
        }
        Event::MessagePinned { place, .. } => notice(*place, "Message pinned"),
        Event::MessageUnpinned { place, .. } => notice(*place, "Message unpinned"),
        Event::TopicCreated {
            chat, topic, name, ..
        } => in_topic(chat, topic, &format!("Topic “{name}” created")),
        Event::TopicRenamed {
            chat, topic, name, ..
        } => in_topic(chat, topic, &format!("Renamed to “{name}”")),
        Event::TopicClosed { chat, topic, .. } => in_topic(chat, topic, "Topic closed"),
        Event::TopicReopened { chat, topic, .. } => in_topic(chat, topic, "Topic reopened"),
        Event::TopicDeleted { chat, topic, .. } => in_topic(chat, topic, "Topic deleted"),
        Event::UpdateQueued(update) | Event::UpdateDropped { update, .. } => {
            let Content::Press { label, .. } = &update.content else {
                return None;
            };
            notice(update.place?, &format!("Pressed “{label}”"))
        }
        _ => None,
    }
}

fn shown(by: Actor, message: &Posted) -> What {
    let buttons = message.buttons.iter().flatten();
    What::Message {
        id: message.id,
        bot: matches!(by, Actor::Bot { .. }),
        text: masked(&message.text),
        buttons: buttons.map(|button| masked(&button.label)).collect(),
    }
}
